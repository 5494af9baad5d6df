"""A Model that keeps another's answers on disk, so that nothing is paid for twice."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from typing import Any, TypeVar

from anyorder.models.protocol import Generated, Model, OnGenerated, OnScores, Prompt, Scores, Wish
from anyorder.models.store import Done, Store

T = TypeVar("T")


def _scores(logprobs: list[float], tokens: int, lengths: list[int], missing: list[int]) -> Scores:
    return Scores(tuple(logprobs), tokens, tuple(lengths), tuple(missing))


class CachedModel:
    def __init__(self, model: Model, fingerprint: str) -> None:
        self._model = model
        self._store = Store(model.info.name, fingerprint)
        self.info, self.limits = model.info, model.limits

    @property
    def tokens_computed(self) -> int:
        return self._model.tokens_computed

    def fresh(self) -> Model:
        return self._model.fresh()

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        if self.limits.has_tokenizer:
            return self._model.count_tokens(prompts)
        return [reply.tokens for reply in self.generate(prompts, [Wish(1)] * len(prompts))]

    def label_logprobs(
        self, prompts: Sequence[Prompt], labels: Sequence[Sequence[str]], on_scores: OnScores | None = None
    ) -> list[Scores]:
        return self._ask("reads", self._model.label_logprobs, _scores, prompts, labels, on_scores)

    def continuation_logprobs(
        self, prompts: Sequence[Prompt], texts: Sequence[Sequence[str]], on_scores: OnScores | None = None
    ) -> list[Scores]:
        return self._ask("scores", self._model.continuation_logprobs, _scores, prompts, texts, on_scores)

    def generate(
        self, prompts: Sequence[Prompt], wishes: Sequence[Wish], on_generated: OnGenerated | None = None
    ) -> list[Generated]:
        return self._ask("generations", self._model.generate, Generated, prompts, wishes, on_generated)

    def _ask(
        self,
        kind: str,
        verb: Callable[..., object],
        revive: Callable[..., T],
        prompts: Sequence[Prompt],
        asked: Sequence[Any],
        on_done: Done[T] | None,
    ) -> list[T]:
        found: dict[int, T] = {}

        def compute(missed: list[int], save: Done[Any]) -> None:
            verb([prompts[i] for i in missed], [asked[i] for i in missed], lambda k, v: save(k, astuple(v)))

        def finish(index: int, value: Any) -> None:
            found[index] = revive(*value)
            if on_done:
                on_done(index, found[index])

        requests = [
            (astuple(prompt), astuple(each) if isinstance(each, Wish) else list(each))
            for prompt, each in zip(prompts, asked, strict=True)
        ]
        self._store.through(kind, requests, compute, finish)
        return [found[index] for index in range(len(prompts))]
