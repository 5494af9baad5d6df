"""The solvers, found by their entry point and run by Inspect itself."""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import judges
from tests.support.data import SMALL_MODEL
from tests.support.judges import LEVELS, leaning_writer

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
COLOURS = ["red", "green", "blue", "grey"]


@pytest.fixture
def run(tmp_path):
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import choice
    from inspect_ai.solver import SolverSpec

    def call(solver, reply, count=8, choices=COLOURS, labels="ABCD", **options):
        def output(messages, *_):
            listed = {text: label for label, text in re.findall(r"^(\w)\) (.*)", messages[-1].text, re.M)}
            written = reply(re.search(r"Question (\d+)", messages[-1].text)[1], listed)
            made = written if isinstance(written, ModelOutput) else ModelOutput.from_content("m", written)
            made.usage = ModelUsage(
                input_tokens=1, output_tokens=1, total_tokens=2
            )  # or a tokenizer is fetched
            return made

        rotated = [choices[k % 4 :] + choices[: k % 4] for k in range(count)]
        samples = [
            Sample(f"Question {k}", choices=each, target=labels[each.index("green")], id=k + 1)
            for k, each in enumerate(rotated)
        ]
        [log] = inspect_ai.eval(
            inspect_ai.Task(samples, scorer=choice()),
            model=get_model("mockllm/model", custom_outputs=output, memoize=False),
            solver=SolverSpec(f"anyorder/{solver}"),
            log_dir=str(tmp_path),
            display="none",
            **options,
        )
        assert log.status == "success", log.error
        metrics = {s.name: {name: m.value for name, m in s.metrics.items()} for s in log.results.scores}
        return log.samples, metrics

    return call


def knows_green_unless_last(_, listed):
    return "ANSWER: A" if listed["green"] == "D" else f"ANSWER: {listed['green']}"


def test_the_vote_is_right_in_every_order_and_each_call_is_in_the_log(run):
    samples, metrics = run("order_proof_choice", knows_green_unless_last)
    assert metrics["choice"]["accuracy"] == 1
    assert len({tuple(sorted(sample.metadata["anyorder"]["votes"].values())) for sample in samples}) == 1
    for sample in samples:
        assert sum(event.event == "model" for event in sample.events) == sample.metadata["anyorder"]["reads"]


def test_a_sample_with_no_readable_reply_is_unanswered(run):
    from inspect_ai.model import ModelOutput

    def reply(question, listed):
        cut_off = ModelOutput.from_content("m", "ANSWER: A", stop_reason="max_tokens")
        return {"0": "I cannot say.", "1": cut_off}.get(question, f"ANSWER: {listed['green']}")

    samples, _ = run("order_proof_choice", reply, count=3)
    assert [sample.scores["choice"].value for sample in samples] == ["N", "N", "C"]


def test_replies_are_read_as_a_decider_reads_them(run):
    def reply(question, listed):
        wrong, right = listed["red"], listed["green"]
        return {
            "0": f"ANSWER: {wrong}\nWait, no. The correct answer is {right}.",
            "1": f"ANSWER: {wrong}\nThat is wrong.",
        }[question]

    samples, _ = run("order_proof_choice", reply, count=2)
    assert [sample.scores["choice"].value for sample in samples] == ["C", "N"]
    _, metrics = run("rotated_choice", reply, count=2)
    assert metrics["rotated_accuracy"]["mean"] == metrics["failed_share"]["mean"] == 0.5


def test_tied_votes_are_said_once(run):
    samples, _ = run("order_proof_choice", lambda *_: "ANSWER: A", count=3)
    assert all(sample.metadata["anyorder"]["tied"] for sample in samples)
    logged = [event.message.message for each in samples for event in each.events if event.event == "logger"]
    assert ["Some votes are tied" in message for message in logged] == [True]


def test_the_metrics_of_a_planted_position_bias(run):
    _, metrics = run("rotated_choice", knows_green_unless_last, epochs=2)
    means = {name: values.get("mean") for name, values in metrics.items()}
    assert metrics["choice"]["accuracy"] == means["rotated_accuracy"] == 0.75
    # Where green is given last, all three other rotations flip. Elsewhere one does.
    assert means["flip_rate"] == means["order_effect"] == pytest.approx(0.25 + 0.75 / 3)
    assert means["noise_floor"] == means["circular_accuracy"] == means["failed_share"] == 0
    by_question = [1 / 3] * 6 + [1] * 2
    spread = (sum((each - 0.5) ** 2 for each in by_question) / 7) ** 0.5
    assert metrics["flip_rate"]["stderr"] == pytest.approx(spread / 8**0.5)


def test_a_target_is_read_as_inspect_reads_it(run):
    _, metrics = run("rotated_choice", knows_green_unless_last, count=4, labels="abcd")
    assert metrics["rotated_accuracy"]["mean"] == metrics["choice"]["accuracy"] == 0.75
    with pytest.raises(AssertionError, match="more than one label"):
        run("order_proof_choice", knows_green_unless_last, count=1, labels=["A,B"] * 4)


def test_noise_is_no_order_effect_and_a_failure_is_no_flip(run):
    generator = random.Random(0)

    def reply(question, listed):
        return "No." if question == "0" else f"ANSWER: {listed[generator.choice(['green', 'red'])]}"

    _, metrics = run("rotated_choice", reply, count=40, max_samples=1)
    assert metrics["flip_rate"]["mean"] > 0.3
    assert abs(metrics["order_effect"]["mean"]) < 3 * metrics["order_effect"]["stderr"]
    assert metrics["failed_share"]["mean"] == pytest.approx(1 / 40)


TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import choice
from inspect_ai.solver import multiple_choice

@task
def sky():
    sample = Sample("What colour is the sky?", choices=["green", "blue"], target="B")
    return Task([sample], solver=multiple_choice(), scorer=choice())
"""


def test_inspect_eval_runs_a_real_model(tmp_path):
    (tmp_path / "sky.py").write_text(TASK)
    options = f"--model hf/{SMALL_MODEL} -M do_sample=false --max-tokens 8 --log-format json --display none"
    command = f"eval sky.py --solver anyorder/order_proof_choice {options}"
    environment = os.environ | {"XDG_DATA_HOME": str(tmp_path)}
    program = Path(sys.executable).with_name("inspect")
    subprocess.run([program, *command.split()], cwd=tmp_path, env=environment, check=True)
    [path] = (tmp_path / "logs").glob("*.json")
    [sample] = json.loads(path.read_text())["samples"]
    assert sample["metadata"]["anyorder"]["reads"] == 2
    assert sum(event["event"] == "model" for event in sample["events"]) == 2


def test_the_example_task_takes_the_names_of_fields():
    from examples import inspect_task

    tickets = Path(inspect_task.__file__).with_name("tickets.csv")
    sample = inspect_task.questions(str(tickets), fields={"state": "Message", "answer": "Team"}).dataset[1]
    assert sample.input.startswith("My parcel has not arrived")
    assert (sample.choices[1], sample.target) == ("delivery", "B")
    with pytest.raises(ValueError, match="no answer"):
        inspect_task.questions(str(tickets), fields={"state": "Message"}, labels=["billing", "delivery"])


@pytest.fixture
def scored(tmp_path):
    """The outputs have the qualities 1, 2, 3 and none that the judge can read. Each target has 2.5."""
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    def model(reply):
        def output(messages, *_):
            made = ModelOutput.from_content("m", reply([{"content": each.text} for each in messages]))
            made.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
            return made

        return get_model("mockllm/model", custom_outputs=output, memoize=False)

    def call(scorer, judge):
        samples = [Sample(text, target="quality 2.5", id=text) for text in "123x"]
        [log] = inspect_ai.eval(
            inspect_ai.Task(samples, scorer=scorer),
            model=model(lambda messages: f"quality {messages[-1]['content']}"),
            model_roles={"grader": model(lambda m: "Hm." if "quality x" in m[-1]["content"] else judge(m))},
            log_dir=str(tmp_path),
            display="none",
        )
        assert log.status == "success", log.error
        [result] = log.results.scores
        values = [next(iter(each.scores.values())).value for each in log.samples[:3]]
        assert sum(event.event == "model" for event in log.samples[0].events) == 3
        return values, result.metrics["mean"].value, result.unscored_samples

    return call


def test_the_scorers_remove_a_graders_lean(scored):
    from anyorder.integrations.inspect_ai import order_proof_compare, order_proof_score

    def leaning(messages):
        first, second = map(judges.quality, judges.listed(messages[-1]["content"]))
        return "[[A]]" if first + 1 > second else "[[B]]"

    assert scored(order_proof_compare(), leaning) == ([0, 0.5, 0.5], pytest.approx(1 / 3), 1)
    assert scored(order_proof_score(LEVELS, criteria="Right"), leaning_writer) == ([1, 2, 3], 2, 1)


@pytest.mark.parametrize(
    ("reason", "cause"), [("content_filter", "content filter"), ("max_tokens", "cut off")]
)
def test_a_sample_left_unscored_says_why_its_grader_stopped(tmp_path, reason, cause):
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    from anyorder.integrations.inspect_ai import order_proof_compare

    def output(*_):
        made = ModelOutput.from_content("m", "[[A]]", stop_reason=reason)
        made.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
        return made

    task = inspect_ai.Task([Sample("Add 2 and 2.", target="Four.")], scorer=order_proof_compare())
    model = get_model("mockllm/model", custom_outputs=output, memoize=False)
    [log] = inspect_ai.eval(task, model=model, log_dir=str(tmp_path), display="none")
    [score] = log.samples[0].scores.values()
    assert cause in score.explanation
