import json
import re

import numpy as np
import pytest

import anyorder as ao
from tests.support import tiny
from tests.support.browser import MARKUP
from tests.support.data import SMALL_MODEL
from tests.support.writers import SHAPES, planted, replies_of, solve, tasks_of

FIVE = ["kv_retrieval", "needle", "reasoning", "summarization", "translation"]
PERFECT = planted(lambda depth: 1)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_planted_shapes_come_through_the_whole_pipeline(shape):
    tasks = FIVE if shape == "u_shaped" else FIVE[:2]
    report = ao.measure_positions(
        planted(SHAPES[shape], noisy=shape != "flat"), tasks, num_examples=80, lengths=250
    )
    assert report.verdicts == {"planted": dict.fromkeys(tasks, shape)}
    across = report.to_dict()["models"]["planted"]["cross_task"]
    assert across["same_class"] == 1
    assert across["curve_agreement"] is None if shape == "flat" else across["curve_agreement"] > 0.9


@pytest.mark.slow
def test_tasks_that_differ_are_told_apart():
    falls, rises = planted(SHAPES["primacy"]), planted(SHAPES["recency"])

    def model(prompts):
        return (falls if "key" in prompts[0] else rises)(prompts)

    report = ao.measure_positions(model, "kv_retrieval,needle", num_examples=60)
    across = report.to_dict()["models"]["model"]["cross_task"]
    assert (across["same_class"], across["curve_agreement"] < -0.7) == (0, True)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (lambda prompt: "No idea.", "cannot do this task"),
        (lambda prompt: prompt, "cannot do this task"),
        (lambda prompt: str(solve(prompt)[0]) * (len(prompt) < 300), "fails at every position"),
    ],
)
@pytest.mark.slow
def test_a_failing_model_is_never_called_flat(reply, verdict):
    report = ao.measure_positions(lambda prompts: map(reply, prompts), "needle", num_examples=60)
    assert report.verdicts == {"<lambda>": {"needle": verdict}}
    assert "flat" not in str(report)
    assert report.to_dict()["models"]["<lambda>"]["cross_task"]["left_out"] == ["needle"]


def test_a_task_of_ones_own_that_needs_no_piece_is_found_out():
    def capital(rng):
        return ao.Example(
            "It is Paris.", [f"Line {k}." for k in range(999)], "The capital of France?", "Paris"
        )

    report = ao.measure_positions(lambda prompts: ["Paris"] * len(prompts), capital)
    assert report.verdicts["<lambda>"] == {"capital": "does as well without the piece"}


@pytest.mark.slow
def test_only_the_piece_moves_and_depths_are_in_the_models_tokens(tmp_path):
    tiny.save(tmp_path, "llama", max_position_embeddings=2048)
    tokens = tiny.tokenizer()
    report = ao.measure_positions(
        tmp_path, "needle", num_examples=2, positions=5, lengths=[700, 1200], max_tokens=2
    )
    assert [run["length"] for run in tasks_of(report)["needle"]["by_length"]] == [700, 1200]
    assert tasks_of(report)["needle"]["cut"] == [2] * 5
    rest = {}
    for reply in replies_of(report):
        before, after = reply["prompt"].split("\n\n")[1].split(reply["piece"])
        rest.setdefault((reply["length"], reply["example"]), set()).add(" ".join((before + after).split()))
        sizes = [len(tokens.encode(text.strip())) for text in (before, after)]
        assert reply["depth"] == pytest.approx(sizes[0] / sum(sizes), abs=0.01)
        assert reply["depth"] == pytest.approx(reply["position"], abs=0.07)
        assert reply["tokens"] == len(tokens.encode(f"<|user|>{reply['prompt']}<|end|><|assistant|>"))
        assert reply["length"] - 75 < reply["tokens"] <= reply["length"] + 2
        assert reply["logprob"] < 0
    assert [len(texts) for texts in rest.values()] == [1] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lengths": 600}, "window of 512"),
        ({"lengths": 505}, "a reply of 28 would pass"),
        ({"lengths": 60}, "too short"),
        ({"positions": 4}, "odd number"),
        ({"tasks": "nedle"}, "Did you mean 'needle'"),
        ({"remedy": "prayer"}, "question_first"),
        ({"tasks": lambda rng: "text"}, "return an anyorder.Example"),
        ({"tasks": lambda rng: ao.Example("a", [], "b", "c", lookalike="(")}, "regular expression"),
    ],
)
def test_what_any_model_cannot_run_is_refused_before_one_runs(tmp_path, options, message):
    tiny.save(tmp_path, "llama")
    (tmp_path / "model.safetensors").write_text("Loading these weights would be another error.")
    with pytest.raises(ao.DataError, match=message):
        ao.measure_positions(
            [lambda prompts: pytest.fail("a model ran"), tmp_path], **{"tasks": "kv_retrieval", **options}
        )


@pytest.mark.slow
def test_a_remedy_is_measured_in_pairs():
    sagging = planted(SHAPES["u_shaped"])

    def cured(prompts):
        return [(PERFECT if prompt.count("What is") == 2 else sagging)([prompt])[0] for prompt in prompts]

    def remedy(model, examples):
        report = ao.measure_positions(model, "needle", num_examples=examples, remedy="question_first")
        return tasks_of(report)["needle"]["remedies"]["question_first"]

    result = remedy(cured, 20)
    assert (result["verdict"], result["gain"] > 0.35, result["pbi_change"] < -0.5) == ("helps", True, True)
    assert remedy(sagging, 20)["verdict"].startswith("cannot tell")
    assert remedy(PERFECT, 80)["verdict"] == "makes no difference"


@pytest.mark.slow
def test_the_real_model_finds_the_needle_alone_and_not_without_it(small_model):
    report = ao.measure_positions(
        small_model, "needle", num_examples=3, positions=3, lengths=110, max_tokens=16
    )
    assert tasks_of(report)["needle"]["controls"]["without_piece"] == 0
    alone, without = (
        [r["logprob"] for r in replies_of(report, name)] for name in ("piece_alone", "without_piece")
    )
    assert min(alone) > max(without) + 2
    assert any(r["answer"] in r["reply"] and r["score"] for r in report.replies[SMALL_MODEL])


@pytest.mark.slow
def test_saved_results_are_compared_again_with_no_model(tmp_path):
    models = [planted(lambda x, k=k: 1 - k * (0.5 - abs(x - 0.5)) / 2, f"org/m{k}", seed=k) for k in range(4)]
    report = ao.measure_positions(models, FIVE[:2], num_examples=40, lengths=150)
    report.save(tmp_path)
    assert {"taxonomy_org_m0.json", "replies_org_m3.jsonl", "report.html"} <= {
        f.name for f in tmp_path.iterdir()
    }
    again = ao.load_positions(tmp_path)
    assert again.to_dict() == report.to_dict() == json.loads((tmp_path / "positions.json").read_text())
    assert again.to_html() == report.to_html()
    assert again.to_dict()["across_models"][0]["correlation"] > 0.8
    three = ao.load_positions(sorted(tmp_path.glob("taxonomy*"))[:3])
    assert three.to_dict()["across_models"][0]["correlation"] is None
    with pytest.raises(ao.DataError, match="each model once"):
        ao.load_positions([tmp_path, tmp_path / "taxonomy_org_m0.json"])
    (tmp_path / "taxonomy_x.json").write_text('{"format": 1, "kind": "taxonomy"}')
    with pytest.raises(ao.DataError, match="not a whole taxonomy"):
        ao.load_positions(tmp_path)


@pytest.mark.parametrize("width", [1200, 360])
@pytest.mark.slow
def test_the_report_in_a_browser(tmp_path, browse, width):
    def rude(prompts):
        return [reply.replace("I do not know.", MARKUP) for reply in planted(SHAPES["u_shaped"])(prompts)]

    rude.__name__ = MARKUP
    ao.measure_positions([rude, PERFECT], FIVE[:2], lengths=[150, 300], remedy="question_first").save(
        tmp_path
    )
    page = browse(tmp_path / "report.html", width)
    captions = " ".join(page.locator("figure:has(svg) figcaption").all_inner_texts())
    assert "Score by depth: needle" in captions
    assert "Length by depth" in captions
    assert MARKUP in page.locator("article").first.text_content()


@pytest.mark.parametrize("text", ["word{} ", "词{}"], ids=["no full stops", "no spaces"])
def test_filler_with_no_sentences_still_reaches_each_depth(tmp_path, text):
    (tmp_path / "filler.txt").write_text("".join(map(text.format, range(20_000))), encoding="utf-8")
    report = ao.measure_positions(
        PERFECT, "needle", filler=tmp_path / "filler.txt", lengths=900, num_examples=3
    )
    for reply in replies_of(report):
        assert reply["depth"] == pytest.approx(reply["position"], abs=0.07)
        assert reply["score"] == 1


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"a": "One. Two. " * 20}, {"filler": "a"}, "material ends"),
        ({"a": " \n"}, {"filler": "a"}, "has no text"),
        ({"a": "One."}, {"filler": "a", "tasks": "reasoning"}, "None of these tasks uses the filler"),
        ({"a": "x\ny\n", "b": "u\n"}, {"corpus": ["a", "b"]}, "a has 2 lines, and b has 1"),
        ({"a": "x\n\nz", "b": "u\nv\nw"}, {"corpus": ["a", "b"]}, "a, line 2: blank"),
        ({"a": "x\ny", "b": "u\nv"}, {"corpus": ["a", "b"]}, 'language="German"'),
        ({"a": "x\ny", "b": "u\nv"}, {"corpus": ["a", "b"], "language": "Dutch"}, "num_examples=2"),
        ({"a": "plain text"}, {"retrieval": "a"}, "holds no rows"),
        (
            {"a": '{"ordered_kv_records": [["k", "v"]], "key": "k", "value": "w"}'},
            {"retrieval": "a"},
            "line 1",
        ),
        (
            {"a": '{"question": "q", "answers": ["a"], "ctxs": [{"text": "t"}]}'},
            {"retrieval": "a"},
            "0 documents",
        ),
    ],
)
def test_bad_material(tmp_path, monkeypatch, files, options, message):
    monkeypatch.chdir(tmp_path)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(ao.DataError, match=message):
        ao.measure_positions(PERFECT, **options)


def test_filler_in_a_named_encoding(tmp_path):
    (tmp_path / "filler.txt").write_text("Шёл тёплый дождь. " * 300, encoding="cp1251")
    report = ao.measure_positions(PERFECT, "needle", filler=tmp_path / "filler.txt", encoding="cp1251")
    assert "Шёл тёплый дождь." in replies_of(report)[0]["prompt"]


@pytest.mark.slow
def test_public_prose_and_corpus(shared):
    folder = shared / "positions"
    paths = [folder / "ntrex" / name for name in ("newstest2019-src.eng.txt", "newstest2019-ref.deu.txt")]
    german = dict(zip(*(map(str.strip, path.read_text("utf-8").split("\n")) for path in paths), strict=True))

    def model(prompts):
        if "German" not in prompts[0]:
            return PERFECT(prompts)
        found = (re.search(r"Sentence {}: (.*)".format(*re.findall(r"(\d+)\?$", p)), p) for p in prompts)
        return [german[each[1]] if each else "" for each in found]

    filler = folder / "pride_and_prejudice.txt"
    tasks = tasks_of(
        ao.measure_positions(model, filler=filler, corpus=paths, language="German", lengths=2000)
    )
    assert {name: task["accuracies"] for name, task in tasks.items()} == {
        name: [1] * 9 for name in ("needle", "summarization", "translation")
    }
    assert np.allclose([task["depths"] for task in tasks.values()], np.linspace(0, 1, 9), atol=0.01)


@pytest.mark.filterwarnings("ignore:.*also occurs outside")
@pytest.mark.parametrize(
    ("name", "task", "units"),
    [("kv-retrieval-75_keys.jsonl", "kv_retrieval", 75), ("nq_10_documents.jsonl", "document_qa", 10)],
)
@pytest.mark.slow
def test_public_retrieval_data_runs_whole(shared, name, task, units):
    rows = [json.loads(line) for line in (shared / "positions" / name).read_text("utf-8").split("\n") if line]
    right = {row.get("key") or row["question"]: row.get("value") or row["answers"][-1] for row in rows}

    def model(prompts):
        return [next(f"It is {a}." for q, a in right.items() if q in p.split("\n\n")[-1]) for p in prompts]

    report = ao.measure_positions(model, retrieval=shared / "positions" / name, num_examples=30)
    assert tasks_of(report)[task]["accuracies"] == [1] * 9
    assert {reply["prompt"].split("\n\n")[1].count("\n") + 1 for reply in replies_of(report)} == {units}
