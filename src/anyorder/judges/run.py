"""`judge`: every pair in both orders, and what that says about the judge."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from anyorder.errors import DataError, ModelError, check_count, check_one_of, compile_pattern, option, warn
from anyorder.files import results
from anyorder.files.inputs import PathLike
from anyorder.judges.datasets.loading import load_pairs
from anyorder.judges.datasets.systems import find_baseline
from anyorder.judges.games import Tournament
from anyorder.judges.pairs import Pair, systems_in
from anyorder.judges.prompts import VERDICT_ONLY, WITH_REASONS, JudgePrompt, load_prompt
from anyorder.judges.readers import (
    ScoredVerdicts,
    VerdictReader,
    WrittenVerdicts,
    commonest_failure,
    scorable_markers,
)
from anyorder.judges.result import JudgeReport
from anyorder.judges.summary import summarise
from anyorder.judges.verdicts import RULES
from anyorder.judges.wording import on_failed_calls
from anyorder.models.cost_estimate import CostEstimate, token_bounds
from anyorder.models.function import chat_model
from anyorder.models.loading import as_model
from anyorder.models.model import Model
from anyorder.models.usage import Usage, usage_of
from anyorder.reports.progress import showing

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

    @property
    def can_score(self) -> bool:
        """Whether a local model's verdict can be read from the probabilities of the prompt's markers."""
        return self.pattern is None and bool(scorable_markers(self.prompt))

    def tournament(self, pairs: Sequence[Pair], *, scored: bool) -> Tournament:
        if all(pair.failed_calls for pair in pairs):
            raise DataError(on_failed_calls(pairs), "run the systems on those questions again.")
        return Tournament(pairs, 1 if scored else self.repeats, samples=not scored)


def estimate_cost(pairs: Sequence[Pair], settings: JudgeSettings, max_tokens: int | None) -> CostEstimate:
    """`max_tokens` caps each written reply. It is None where the verdicts are read from probabilities."""
    scored, estimate = max_tokens is None, CostEstimate()
    template = settings.prompt or (VERDICT_ONLY if scored else WITH_REASONS)
    for prompt in settings.tournament(pairs, scored=scored).prompts(template):
        estimate.add((1, 1), token_bounds(prompt), max_tokens or 0)
    return estimate


def judge_pairs(
    pairs: Sequence[Pair], loaded: Model, settings: JudgeSettings, *, spent_before: Usage, progress: bool
) -> JudgeReport:
    # A server's model writes its verdict: it may reason first, and few servers take a prefill.
    scored = settings.can_score and loaded.capabilities.logprobs and loaded.info.endpoint is None
    reader: VerdictReader = WrittenVerdicts(loaded, settings.prompt, settings.pattern)
    if scored:
        reader = ScoredVerdicts(loaded, settings.prompt)
        if settings.repeats > 1:
            warn(f"{option('repeats')} is ignored: a model's probabilities are the same on every call.")

    with showing("games", visible=progress) as shown:
        verdicts = settings.tournament(pairs, scored=scored).play(reader, loaded, settings.rule, shown)
    saved = {
        "rule": settings.rule,
        "repeats": 1 if scored else int(settings.repeats),
        "baseline": settings.baseline and find_baseline(settings.baseline, systems_in(pairs)),
        "answer_pattern": settings.pattern.pattern if settings.pattern else None,
        "read_by": "probabilities" if scored else "text",
    }
    summary = {
        **results.envelope("judge"),
        **loaded.info.saved(),
        **summarise(verdicts, saved),
        "prompt": asdict(reader.prompt.for_pairs(pairs)),
        "usage": (loaded.usage - spent_before).to_dict(),
    }
    return JudgeReport(verdicts, summary)


def total_failure(report: JudgeReport) -> ModelError | None:
    if any(verdict.winner for verdict in report.verdicts):
        return None
    error = commonest_failure(report.verdicts)
    return ModelError(f"No pair got a verdict in both orders. {error.cause}", error.fix)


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
    skip_bad: bool = False,
    progress: bool = False,
) -> JudgeReport:
    """Judge each pair in both orders, measure the judge's position bias, and rank the systems.

    - `pairs`: a file, a folder, a DataFrame, or dicts with `question`, `answer_a` and `answer_b`, and perhaps
      `model_a`, `model_b` and `winner` ("a", "b" or "tie"). The layouts of MT-Bench, Arena, JudgeBench,
      LLMBar and `chosen`/`rejected` data are recognised. Or each system's own answers, which are joined by
      question: a folder, a list of files, or `{system: file or dicts}`.
    - `model`: a name, the result of `load_model` or `chat_model`, or a function from messages to text.
    - `prompt`: a template with {question}, {answer_a} and {answer_b}, or its file. [[A]], [[B]], [[C]] and
      the graded [[A>>B]] family are read from the reply. Its conclusion counts, and one in doubt is no vote.
    - `answer_pattern`: for other replies, a regular expression whose group is A, B or tie.
    - `rule`: under "both" a win needs both orders. Under "net" a win and a tie is a win.
    - `repeats`: votes in each order. Each order's most common vote is its verdict.
    - `baseline`: the system that every other is judged against. The default is all against all.
    - `fields`: unusual names, by role: `{"question": "task", "answer_a": "old", "answer_b": "new"}`.
    - `encoding`, `skip_bad`: as in `load_decisions`.

    A local model's verdict is its likeliest marker. Any other model writes its reply.
    A pair fails if one of its orders gives no vote, or if an answer is empty or a failed call's error. It has
    no winner, and is left out of the rates, which are None if every pair fails. A long run whose first
    replies all fail stops with a `ModelError`.
    """
    settings = JudgeSettings.checked(prompt, answer_pattern, rule, repeats, baseline)
    loaded = load_pairs(
        pairs, prompt=settings.prompt, baseline=baseline, fields=fields, encoding=encoding, skip_bad=skip_bad
    )
    if callable(model):
        model = chat_model(model)
    report = judge_pairs(
        loaded, as_model(model, PURPOSE), settings, spent_before=usage_of(model), progress=progress
    )
    if error := total_failure(report):
        warn(str(error))
    return report
