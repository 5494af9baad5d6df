"""`judge`: every pair in both orders, and what that says about the judge."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from anyorder.core.canonical import content_hash
from anyorder.core.cases import Case
from anyorder.core.options import Gate, RunOptions, takes_run_options
from anyorder.core.sender import ModelSender
from anyorder.core.study import Study, study
from anyorder.errors import (
    DataError,
    ModelError,
    brief,
    check_count,
    check_one_of,
    compile_pattern,
    option,
    warn,
)
from anyorder.files import results
from anyorder.files.inputs import PathLike
from anyorder.judges.datasets.loading import load_pairs
from anyorder.judges.datasets.systems import find_baseline
from anyorder.judges.pairs import Pair, systems_in
from anyorder.judges.prompts import VERDICT_ONLY, WITH_REASONS, JudgePrompt, load_prompt
from anyorder.judges.readers import ScoredVerdicts, WrittenVerdicts, scorable_markers
from anyorder.judges.result import JudgeReport, judge_report
from anyorder.judges.task import JudgeTask, grouped
from anyorder.judges.verdicts import RULES
from anyorder.judges.wording import on_failed_calls
from anyorder.models.loading import as_model
from anyorder.models.model import Model
from anyorder.models.usage import Usage, usage_of

PURPOSE = "judge pairs"
_MOST_REPEATS = 100


@dataclass(frozen=True)
class JudgeSettings:
    prompt: JudgePrompt | None
    pattern: re.Pattern[str] | None
    rule: str
    repeats: int
    baseline: str | None

    @classmethod
    def checked(
        cls,
        prompt: PathLike | None,
        answer_pattern: str | re.Pattern[str] | None,
        rule: str,
        repeats: int,
        baseline: str | None,
    ) -> "JudgeSettings":
        check_one_of("rule", rule, RULES)
        check_count("repeats", repeats, least=1, most=_MOST_REPEATS)
        pattern = None if answer_pattern is None else compile_pattern("answer_pattern", answer_pattern)
        return cls(load_prompt(prompt), pattern, rule, repeats, baseline)

    def task(self, model: Model | None, *, has_probabilities: bool) -> JudgeTask:
        markers = scorable_markers(self.prompt or VERDICT_ONLY)
        reader = (
            ScoredVerdicts(self.prompt or VERDICT_ONLY, markers)
            if has_probabilities and markers and not self.pattern
            else WrittenVerdicts(self.prompt or WITH_REASONS, self.pattern)
        )
        return JudgeTask(reader, self.rule, self.repeats, model)


def select(pairs: Sequence[Pair], run: RunOptions) -> list[Pair]:
    taken = run.select(pairs, lambda pair: content_hash(f"sample{run.seed or ''}", pair.digest.hex()))
    if all(pair.failed_calls for pair in taken):
        raise DataError(on_failed_calls(taken), "run the systems on those questions again.")
    return grouped(taken)


def cases_of(pairs: Sequence[Pair]) -> list[Case[Pair]]:
    """Sorted, so that not even rounding depends on the file's order."""
    cases = [Case(pair.id, pair, pair.digest, pair.group) for pair in pairs if not pair.failed_calls]
    return sorted(cases, key=lambda case: case.digest)


def judge_pairs(
    pairs: Sequence[Pair], model: Model, before: Usage, settings: JudgeSettings, run: RunOptions, gate: Gate
) -> tuple[Study[Pair], JudgeReport]:
    """`before` is what the model had spent before this run."""
    # A server's model writes its verdict: it may reason first, and few servers take a prefill.
    task = settings.task(model, has_probabilities=model.capabilities.logprobs and model.info.endpoint is None)
    if task.repeats < settings.repeats:
        warn(f"{option('repeats')} is ignored: a model's probabilities are the same on every call.")
    sender = ModelSender(model, run, before)
    done = study(task, cases_of(pairs), sender, run, gate)
    known = {
        **results.envelope("judge"),
        **model.info.saved(),
        "settings": {
            "rule": task.rule,
            "repeats": task.repeats,
            "baseline": settings.baseline and find_baseline(settings.baseline, systems_in(pairs)),
            "answer_pattern": settings.pattern.pattern if settings.pattern else None,
            "read_by": "probabilities" if task.is_deterministic else "text",
        },
        "prompt": asdict(task.reader.prompt.for_pairs(pairs)),
        "usage": sender.usage.to_dict(),
    }
    return done, judge_report(done, task, pairs, known)


def no_verdict(done: Study[Pair], report: JudgeReport) -> ModelError | None:
    """The error of a run in which every pair failed, in one order or in both."""
    if any(verdict.winner for verdict in report.verdicts):
        return None
    case, failure = done.failures[0]
    cause = f"No pair got a verdict in both orders. In pair {brief(case.id)}, {failure.cause}"
    return ModelError(cause, failure.fix)


@takes_run_options
def judge(
    pairs: Any,
    model: Any,
    *,
    prompt: PathLike | None = None,
    answer_pattern: str | re.Pattern[str] | None = None,
    rule: str = "both",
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
      question: a folder, a list of files, or `{system: file or dicts}`.
    - `model`: a name, the result of `load_model` or `chat_model`, or a function from messages to text,
      plain or async.
    - `prompt`: a template with {question}, {answer_a} and {answer_b}, or its file. [[A]], [[B]], [[C]] and
      the graded [[A>>B]] family are read from the reply. Its conclusion counts, and one in doubt is no vote.
    - `answer_pattern`: for other replies, a regular expression whose group is A, B or tie.
    - `rule`: under "both" a win needs both orders. Under "net" a win and a tie is a win.
    - `repeats`: votes in each order. Each order's most common vote is its verdict.
    - `baseline`: the system that every other is judged against. The default is all against all.
    - `fields`: unusual names, by role: `{"question": "task", "answer_a": "old", "answer_b": "new"}`.
    - `encoding`: as in `load_decisions`.

    A local model's verdict is its likeliest marker. Any other model writes its reply.
    A pair fails if one of its orders gives no vote, or if an answer is empty or a failed call's error. It has
    no winner, and is left out of the rates, which are None if every pair fails. A long run whose first
    replies all fail stops with a `ModelError`.
    """
    settings = JudgeSettings.checked(prompt, answer_pattern, rule, repeats, baseline)
    run = RunOptions.of(options)
    loaded = load_pairs(
        pairs,
        prompt=settings.prompt,
        baseline=baseline,
        fields=fields,
        encoding=encoding,
        skip_bad=run.skip_bad,
    )
    taken, before = select(loaded, run), usage_of(model)
    model = as_model(model, PURPOSE, concurrency=run.concurrency, takes_function=True)
    done, report = judge_pairs(taken, model, before, settings, run, Gate())
    if error := no_verdict(done, report):
        if not (done.complete or done.has_answers):
            raise error
        warn(str(error))
    return report
