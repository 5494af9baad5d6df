"""A Model and a prompt make a reader. It reads label probabilities where it can, and else the reply."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from anyorder.choices.decisions import Decision
from anyorder.choices.methods.settings import LARGE_MENU
from anyorder.choices.readers.base import (
    FailedRead,
    OnRead,
    Read,
    Reader,
    ReaderFunction,
    ReaderOfModel,
    Vote,
)
from anyorder.choices.readers.replies import ReplyParser
from anyorder.choices.readers.systemone import SystemOneReader
from anyorder.choices.readers.templates import Template
from anyorder.choices.readers.wording import Put, Wording
from anyorder.core import aggregators
from anyorder.errors import DataError, ModelError, brief, option
from anyorder.files.inputs import PathLike
from anyorder.masking import masked
from anyorder.models.blind_reads import LEAST_LABEL_MASS, LEAST_TEXT_MASS, too_little_mass, unseen_input
from anyorder.models.loading import load_model
from anyorder.models.model import Model
from anyorder.models.protocol import NoLogprobs, PromptError, check_scoring
from anyorder.models.reply import Reply
from anyorder.models.request import Request
from anyorder.models.usage import Usage

ModelLike = PathLike | Model | ReaderFunction
_PROBE = Request.of("Reply with the letter A only.", labels=["A"])


def _read_scores(scores: Reply, put: Put) -> Read:
    n = len(put.replies)
    if scores.failure:
        return FailedRead.of(scores.failure, scores.error(), n, scores.input_tokens or None)
    if len(scores.missing) == n:
        error = ModelError(
            "no label was among the model's likeliest first tokens.",
            f"read what it writes, with {option('generated_labels', True)}; or try another prompt.",
        )
        return FailedRead.of("unparsed", error, n, scores.input_tokens)
    logprobs = np.array(scores.logprobs)
    mass = float(np.exp(np.delete(logprobs, list(scores.missing))).sum())
    if scant := too_little_mass(mass, LEAST_TEXT_MASS if put.by_text else LEAST_LABEL_MASS):
        return FailedRead.of("low_label_mass", scant, n, scores.input_tokens)
    weights = np.exp(logprobs - logprobs.max())
    return Read(tuple(aggregators.normalise(weights).tolist()), mass, scores.missing, scores.input_tokens)


class ModelReader(ReaderOfModel):
    def __init__(
        self, model: Model, wording: Wording, used: Counter[Template] | None = None, sample: int = 0
    ) -> None:
        self._used = Counter() if used is None else used
        self._model = model
        self._wording = wording
        self._sample = sample
        self._others: dict[str, Reader] = {}
        self._probed = False
        self.info, self._identity = model.info, model.identity

    @property
    def prompt(self) -> dict[str, str]:
        return asdict(self._wording.written_template if self.reads_replies else self._wording.template)

    @property
    def prompts_used(self) -> list[dict[str, str]]:
        return [asdict(template) for template, _ in self._used.most_common()]

    @property
    def layout(self) -> str:
        return self._wording.layout

    @property
    def tokens_computed(self) -> int:
        return self._model.tokens_computed

    @property
    def usage(self) -> Usage:
        return self._model.usage

    @property
    def reads_per_pass(self) -> int:
        return self._model.limits.prompts_per_pass

    @property
    def scores_text(self) -> bool:
        # A user's prompt asks for a letter, an encoder would read the whole menu again for every row,
        # and a server would need a request for every option.
        is_costly = self.info.engine == "encoder-decoder" or self.info.endpoint
        return not (self._wording.custom or is_costly or self.reads_replies)

    @property
    def reads_replies(self) -> bool:
        return self._wording.answer_pattern is not None or not self._model.capabilities.logprobs

    def in_layout(self, layout: str) -> Reader:
        if self.layout in (layout, "custom"):
            return self
        other = ModelReader(self._model, self._wording.in_layout(layout), self._used, self._sample)
        return self._others.setdefault(layout, other)

    def fresh(self) -> Reader:
        return ModelReader(self._model.fresh(), self._wording, sample=self._sample)

    def sampled(self, sample: int) -> Reader:
        return ModelReader(self._model, self._wording, sample=sample)

    def check(self, decision: Decision) -> None:
        self._wording.check(decision)

    def probe(self) -> None:
        if self.info.endpoint and not self.reads_replies and not self._probed:
            with contextlib.suppress(NoLogprobs):
                self._model.send([_PROBE])
            self._probed = True

    def check_scores_whole_menus(self) -> None:
        purpose, fix = (
            f"score a menu of over {LARGE_MENU} options by its text",
            f"drop {option('shortlist')}.",
        )
        if self.reads_replies:
            raise ModelError(f"{self.info.name} cannot {purpose}: it is read by what it writes.", fix)
        check_scoring(self._model, purpose, fix)

    def read(self, listings: Sequence[Decision], on_read: OnRead) -> None:
        unseen = {index: error for index, each in enumerate(listings) if (error := self._unseen(each))}
        unread = {index: listing for index, listing in enumerate(listings) if index not in unseen}

        def deliver(index: int, put: Put, read: Read) -> None:
            del unread[index]
            self._used[put.template] += 1
            on_read(index, read)

        if not self.reads_replies:
            with contextlib.suppress(NoLogprobs):
                self._score(dict(unread), deliver)
        if unread:
            self._chat(dict(unread), deliver)
        # Last, since a run stops when its first reads all fail.
        for index, error in unseen.items():
            on_read(index, FailedRead.of("unseen_text", error, len(listings[index].criterion.options)))

    def _unseen(self, listing: Decision) -> ModelError | None:
        options = [each.description for each in listing.criterion.options]
        return unseen_input(self._model, (listing.state, listing.criterion.question), options)

    def _score(self, listings: dict[int, Decision], deliver: Callable[[int, Put, Read], None]) -> None:
        """Leaves the large menus unread where the model cannot score their texts."""
        puts = {index: self._wording.put(listing) for index, listing in listings.items()}

        def score(indices: list[int], field: str, advice: str = "") -> None:
            def on_scores(k: int, scores: Reply) -> None:
                deliver(indices[k], puts[indices[k]], _read_scores(scores, puts[indices[k]]))

            asked: list[dict[str, Any]] = [{field: puts[index].replies} for index in indices]
            requests = [
                replace(puts[k].prompt, sample=self._sample, **each)
                for k, each in zip(indices, asked, strict=True)
            ]
            try:
                self._model.send(requests, on_scores)
            except PromptError as error:
                raise PromptError(error.cause, error.fix + advice).at(indices[error.index]) from None

        if lettered := [index for index, put in puts.items() if not put.by_text]:
            score(lettered, "labels")
        if (
            large := [index for index, put in puts.items() if put.by_text]
        ) and not self._model.limits.no_scoring:
            advice = f" `fast` with {option('shortlist', 'heats')} never shows the whole menu."
            score(large, "continuations", advice)

    def _chat(self, listings: dict[int, Decision], deliver: Callable[[int, Put, Read], None]) -> None:
        indices, puts = list(listings), [self._wording.put_written(each) for each in listings.values()]

        def on_reply(k: int, reply: Reply) -> None:
            deliver(indices[k], puts[k], self._read_reply(reply, puts[k], listings[indices[k]]))

        try:
            self._model.send([replace(put.prompt, sample=self._sample) for put in puts], on_reply)
        except PromptError as error:
            raise error.at(indices[error.index]) from None

    def _read_reply(self, reply: Reply, put: Put, listing: Decision) -> Read:
        n, tokens = len(put.replies), reply.input_tokens or None
        if reply.failure:
            return FailedRead.of(reply.failure, reply.error(), n, tokens)
        parser = ReplyParser(put.replies, [each.description for each in listing.criterion.options])
        pattern = self._wording.answer_pattern
        position = parser.by_pattern(reply.text, pattern) if pattern else parser.by_rule(reply.text)
        if position is not None:
            return Vote.of(position, n, tokens)
        text = masked(reply.text.strip())
        ending = repr(text) if len(text) <= 80 else f"...{text[-80:]!r}"
        if pattern:
            fix = f"make the group of {option('answer_pattern')} match the label in such a reply."
        else:
            fix = f"if that is an answer, give {option('answer_pattern')} a pattern that finds its label."
        fix += f" A reply is cached: to sample another, use {option('cache', False)}."
        return FailedRead.of("unparsed", ModelError(f"the reply names no option: {ending}.", fix), n, tokens)


def make_reader(model: ModelLike, wording: Wording, decisions: Iterable[Decision] = ()) -> Reader:
    """`decisions` are checked against the wording before any model loads."""
    for decision in decisions:
        wording.check(decision)
    if isinstance(model, str | os.PathLike):
        model = load_model(model)
    if isinstance(model, Model) and model.capabilities.chat:
        return ModelReader(model, wording)
    if wording.custom:
        raise DataError(
            "A prompt was given with a reader function or a System One server.",
            "drop it: those write their own.",
        )
    if wording.answer_pattern:
        raise DataError(
            f"{option('answer_pattern')} was given with a reader function or a System One server.",
            "drop it: those return no text. A function that does goes through chat_model.",
        )
    if isinstance(model, Model):
        return SystemOneReader(model)
    # A torch module or a transformers pipeline is callable too, but takes no listings.
    if not callable(model) or type(model).__module__.startswith("transformers."):
        raise ModelError(
            f"The model is {brief(type(model))}.",
            "give a model's id or folder, the result of load_model or chat_model, or a function of listings.",
        )
    return Reader(model)


def provenance(reader: Reader) -> dict[str, object]:
    """What produced a result, as saved with it."""
    return {**reader.info.saved(), "layout": reader.layout, "prompt": reader.prompt}
