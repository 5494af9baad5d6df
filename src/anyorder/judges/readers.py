"""Two ways to get a verdict from a model: by what it writes, or by the probabilities of the markers."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from anyorder.errors import ModelError, brief, option
from anyorder.judges.markers import Favoured, markers_in, parse_verdict, pick_named
from anyorder.judges.prompts import VERDICT_ONLY, WITH_REASONS, JudgePrompt
from anyorder.judges.verdicts import Judgment, PairVerdict
from anyorder.models.blind_reads import too_little_mass
from anyorder.models.model import Model
from anyorder.models.reply import Reply, explain
from anyorder.models.request import Request

PREFILL = "[["
_UNPARSED_BEFORE_STOPPING = 32
_MARKER_TOKENS = 8  # at most


class VerdictReader(Protocol):
    prompt: JudgePrompt

    def read(
        self, prompts: Sequence[Request], questions: Sequence[str], advance: Callable[[int], None]
    ) -> list[Judgment]: ...


def no_verdict(reply: str) -> ModelError:
    ending = " ".join(reply.split()[-15:])[-150:]
    return ModelError(
        f"the reply holds no verdict that anyorder can read. It ends with {brief(ending, 200)}.",
        f"if that is a verdict, set {option('answer_pattern')} to a regular expression whose group is A, B "
        "or tie. If not, try a prompt or a model that ends its replies with [[A]], [[B]] or [[C]].",
    )


class WrittenVerdicts:
    def __init__(self, model: Model, prompt: JudgePrompt | None, pattern: re.Pattern[str] | None) -> None:
        self._model, self._pattern = model, pattern
        self.prompt = prompt or WITH_REASONS
        self._has_voted = False

    def _judgment(self, reply: Reply, question: str) -> Judgment:
        # A reply may hold half of an emoji, which could not be saved.
        text, thinking = (each.encode(errors="replace").decode() for each in (reply.text, reply.thinking))
        if reply.failure:
            return Judgment(None, text, thinking, reply.failure, reply.detail)
        pick, conflicting = parse_verdict(text, self._pattern, question=question)
        return Judgment(pick, text, thinking, None if pick else "unparsed", conflicting=conflicting)

    def read(
        self, prompts: Sequence[Request], questions: Sequence[str], advance: Callable[[int], None]
    ) -> list[Judgment]:
        unparsed = 0

        def on_reply(index: int, reply: Reply) -> None:
            """Stops a long run whose prompt asks for a form that we cannot read, before it is paid for."""
            nonlocal unparsed
            advance(1)
            if self._has_voted or reply.failure:
                return
            if self._judgment(reply, questions[index]).pick:
                self._has_voted = True
            elif (unparsed := unparsed + 1) == _UNPARSED_BEFORE_STOPPING and len(prompts) > 2 * unparsed:
                raise no_verdict(reply.text)._within(
                    f"Stopped, since the first {unparsed} replies could not be read"
                )

        return list(map(self._judgment, self._model.send(prompts, on_reply), questions))


def scorable_markers(prompt: JudgePrompt | None) -> list[str]:
    """The markers that a prompt offers, if each answer has one. A tie is scored only where it is offered."""
    markers = list(dict.fromkeys(markers_in((prompt or VERDICT_ONLY).text)))
    return markers if {"first", "second"} <= set(map(pick_named, markers)) else []


class ScoredVerdicts:
    """Begins the reply with the marker's brackets, and takes the verdict that is likeliest to follow."""

    def __init__(self, model: Model, prompt: JudgePrompt | None) -> None:
        self._model, self._markers = model, scorable_markers(prompt)
        self.prompt = prompt or VERDICT_ONLY

    def _judgment(self, scores: Reply) -> Judgment:
        logprobs = np.array(scores.logprobs)
        if scores.failure:
            return Judgment(None, failure=scores.failure, detail=scores.detail)
        if scant := too_little_mass(float(np.exp(logprobs).sum())):
            return Judgment.blind("low_label_mass", scant)
        weights = np.exp(logprobs - logprobs.max())
        chances: dict[Favoured, float] = {"first": 0.0, "second": 0.0, "tie": 0.0}
        for marker, chance in zip(self._markers, (weights / weights.sum()).tolist(), strict=True):
            chances[pick_named(marker) or "tie"] += chance
        likeliest = [pick for pick, chance in chances.items() if chance == max(chances.values())]
        return Judgment(likeliest[0] if len(likeliest) == 1 else "tie", probabilities=chances)

    def read(
        self, prompts: Sequence[Request], questions: Sequence[str], advance: Callable[[int], None]
    ) -> list[Judgment]:
        begun = [replace(prompt, prefill=PREFILL, labels=self._markers) for prompt in prompts]
        window, lengths = self._model.limits.window, self._model.count_tokens(begun)
        fitting = [index for index, length in enumerate(lengths) if length + _MARKER_TOKENS <= window]
        scores = self._model.send([begun[index] for index in fitting], lambda *_: advance(1))
        scored = dict(zip(fitting, map(self._judgment, scores), strict=True))
        too_long = Judgment(None, failure="too_long", detail=f"the model reads at most {window:,.0f} tokens")
        return [scored.get(index, too_long) for index in range(len(prompts))]


def commonest_failure(verdicts: Sequence[PairVerdict]) -> ModelError:
    """Its cause in one pair, and its fix."""
    failed = [(v._pair.id, game.judgment) for v in verdicts for game in v._games if game.judgment.failure]
    [(commonest, _)] = Counter(judgment.failure for _, judgment in failed).most_common(1)
    pair_id, judgment = next(each for each in failed if each[1].failure == commonest)
    if judgment.failure == "unparsed":
        error = no_verdict(judgment.reasoning)
    elif judgment.failure in ("low_label_mass", "unseen_text"):
        error = ModelError(judgment.detail, judgment.fix)
    else:
        error = explain(judgment.failure or "error", judgment.detail)
    return ModelError(f"In pair {brief(pair_id)}, {error.cause}", error.fix)
