"""`judge`: every row in several orders, and what that says about the judge."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from anyorder.core.canonical import content_hash
from anyorder.core.cases import Case
from anyorder.core.options import Gate, RunOptions, takes_run_options
from anyorder.core.policy import Policy
from anyorder.core.policy_model import MeasuredModel
from anyorder.core.sender import ModelSender
from anyorder.core.study import Study, study
from anyorder.errors import DataError, ModelError, brief, option, warn
from anyorder.files import results
from anyorder.files.inputs import PathLike
from anyorder.judges.asking import JudgingTask
from anyorder.judges.datasets.loading import load
from anyorder.judges.datasets.systems import find_baseline
from anyorder.judges.item_report import item_report, on_left_out
from anyorder.judges.pairs import Messages, systems_in, transcript
from anyorder.judges.result import JudgeReport, check_are_pairs, pair_report
from anyorder.judges.setup import Setup
from anyorder.judges.task import PairTask
from anyorder.judges.verdicts import PairVerdict
from anyorder.judges.wording import on_failed_calls
from anyorder.models.loading import as_model
from anyorder.models.model import Model
from anyorder.models.usage import Usage, usage_of

PURPOSE = "judge pairs"


def _opening(prompt: Messages) -> Messages:
    """Up to the user's first message. Rows that share it are about the same question."""
    roles = [role for role, _ in prompt]
    return prompt[: roles.index("user") + 1] if "user" in roles else prompt


def _grouped(rows: list[Any]) -> list[Any]:
    """A row with no group of its own is in its question's."""
    # With one question for all, such as "Write a story", the answers are what was sampled.
    if len({_opening(row.prompt) for row in rows}) == 1:
        return rows
    return [replace(row, group=row.group or transcript(_opening(row.prompt)) or None) for row in rows]


class JudgeStudy:
    """Everything that can be prepared, or refused, before a model loads. Its `rows` are pairs or items."""

    def __init__(
        self,
        data: Any,
        options: RunOptions,
        setup: Setup,
        baseline: str | None,
        fields: Mapping[str, str] | None,
        encoding: str | None,
    ) -> None:
        self._options, self._setup, self._baseline = options, setup, baseline
        self.kind, loaded = load(data, setup, baseline, fields, encoding, options)
        if setup.rubric is not None and self.kind != "rubric":
            fix = f"give one answer in each row, or say what to judge by with {option('criteria')}."
            raise DataError(f"{option('rubric')} is for single answers, and these rows hold several.", fix)
        if baseline or setup.rule != "auto":
            check_are_pairs(self.kind, option("baseline" if baseline else "rule"))
        salt = f"sample{options.seed or ''}"
        self.rows = _grouped(options.select(loaded, lambda row: content_hash(salt, row.digest.hex())))
        answered = [
            row for row in self.rows if not row.failed_calls and (self.kind != "lists" or row.distinct[1:])
        ]
        # Sorted, so that not even rounding depends on the file's order.
        answered.sort(key=lambda row: row.digest)
        self.cases = [Case(row.id, row, row.digest, row.group) for row in answered]
        if not answered:
            rows = self.rows
            cause = on_failed_calls(rows) if self.kind == "pairs" else on_left_out(rows, len(rows))
            raise DataError(cause, "run the systems on those questions again.")

    def run(self, model: Model, before: Usage, gate: Gate) -> tuple[Study[Any], JudgeReport]:
        """`before` is what the model had spent before this run."""
        options, measured = self._options, MeasuredModel.of(model)
        sender = ModelSender(model, options, before)
        with sender.budget.enforced():
            task = self._setup.probed(self.kind, self.cases, model).task(self.kind, self.cases, model)
        if task.repeats < self._setup.repeats:
            warn(f"{option('repeats')} is ignored: a model's probabilities are the same on every call.")
        baseline = self._baseline and find_baseline(self._baseline, systems_in(self.rows))

        def report(done: Study[Any]) -> JudgeReport:
            about = results.envelope("judge") | model.info.saved() | self._settings(task, baseline)
            about["usage"] = sender.usage.to_dict()
            policy = Policy("judge", measured.after(model), self._setup.rules(task), {})
            if isinstance(task, PairTask):
                return pair_report(done, task, self.rows, baseline, about, policy)
            return item_report(done, self.rows, about, policy)

        done = study(task, self.cases, sender, options, gate, lambda so_far: report(so_far)._evidence)
        return done, report(done)

    def _settings(self, task: JudgingTask[Any], baseline: str | None) -> dict[str, Any]:
        prompt = task.prompt.with_reference(any(row.extras for row in self.rows))
        settings = {
            "kind": self.kind,
            "rule": task.rule if self.kind == "pairs" else None,
            "repeats": task.repeats,
            "baseline": baseline,
            "criteria": list(self._setup.criteria) or None,
            "answer_pattern": task.pattern and task.pattern.pattern,
            "read_by": "probabilities" if task.is_scored else "text",
            "with_schema": task.has_schema,
        }
        return {"settings": settings, "prompt": {"user": prompt.user, "system": prompt.system}}


def no_verdict(done: Study[Any], report: JudgeReport) -> ModelError | None:
    """The error of a run in which every row failed, in one order or in both."""
    if any(each.winner if isinstance(each, PairVerdict) else each for each in report.verdicts):
        return None
    (case, failure), unit = done.failures[0], done.task.unit
    cause = f"No {unit} got a verdict in both orders. In {unit} {brief(case.id)}, {failure.cause}"
    return ModelError(cause, failure.fix)


@takes_run_options
def judge(
    pairs: Any,
    model: Any,
    *,
    prompt: PathLike | None = None,
    answer_pattern: str | re.Pattern[str] | None = None,
    criteria: str | Iterable[str] | None = None,
    rubric: Any = None,
    rule: str = "auto",
    repeats: int = 1,
    baseline: str | None = None,
    fields: Mapping[str, str] | None = None,
    encoding: str | None = None,
    **options: Any,
) -> JudgeReport:
    """Judge each pair in both orders, measure the judge's position bias, and rank the systems.

    - `pairs`: a file, a folder, a DataFrame, or dicts with `question`, `answer_a` and `answer_b`, and perhaps
      `model_a`, `model_b` and `winner` ("a", "b" or "tie"). The layouts of MT-Bench, Arena, JudgeBench,
      LLMBar and `chosen`/`rejected` data are recognised. Or each system's own answers, which are joined by
      question: a folder, a list of files, or `{system: file or dicts}`. Rows with a list of `answers` are
      ranked, and rows with one `response` and a rubric are scored.
    - `model`: a name, the result of `load_model` or `chat_model`, or a function from messages to text,
      plain or async.
    - `prompt`: a template with {question}, {answer_a} and {answer_b}, or its file. [[A]], [[B]], [[C]], the
      graded [[A>>B]] family, "Final answer: B" and JSON are read from the reply. One in doubt is no vote.
    - `answer_pattern`: for other replies, a regular expression whose group is A, B or tie.
    - `criteria`: what to judge by, as a text or a list of texts.
    - `rubric`: the levels to score single answers by, perhaps with criteria; or its file.
    - `rule`: under "both" a win needs both orders. Under "net" a win and a tie is a win. Under "odds" the two
      orders' log-odds are averaged. "auto" is "odds" where probabilities are read, and otherwise "both".
    - `repeats`: votes in each order. Each order's most common vote is its verdict.
    - `baseline`: the system that every other is judged against. The default is all against all.
    - `fields`: unusual names, by role: `{"question": "task", "answer_a": "old", "answer_b": "new"}`.
    - `encoding`: as in `load_decisions`.

    A local model is read by the probabilities of the markers. Any other model writes its reply.
    A pair fails if one of its orders gives no vote, or if an answer is empty or a failed call's error. It has
    no winner, and is left out of the rates, which are None if every pair fails. A long run whose first
    replies all fail stops with a `ModelError`.
    """
    run, before = RunOptions.of(options), usage_of(model)
    setup = Setup.of(prompt, criteria, rubric, answer_pattern, rule, repeats)
    judging = JudgeStudy(pairs, run, setup, baseline, fields, encoding)
    loaded = as_model(model, PURPOSE, takes_function=True, **run.of_model)
    done, report = judging.run(loaded, before, Gate())
    if error := no_verdict(done, report):
        if not (done.complete or done.has_answers):
            raise error
        warn(str(error))
    return report
