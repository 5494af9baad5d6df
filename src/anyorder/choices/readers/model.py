"""A Model and a prompt make a reader. It reads label probabilities where it can, and else the reply."""

import contextlib
import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, cast

import numpy as np

from anyorder.choices.decisions import DEFAULT_QUESTION, Criterion, Decision, Option
from anyorder.choices.methods.settings import LARGE_MENU, Settings
from anyorder.choices.readers.base import (
    FailedRead,
    OnRead,
    PricedRead,
    Read,
    Reader,
    ReaderFunction,
    ReaderOfModel,
    Vote,
    Votes,
)
from anyorder.choices.readers.label_lists import parser_for
from anyorder.choices.readers.systemone import SystemOneReader
from anyorder.choices.readers.templates import YES_OR_NO, Template
from anyorder.choices.readers.wording import WordedListing, Wording
from anyorder.core import aggregators
from anyorder.errors import DataError, ModelError, brief, option
from anyorder.files.inputs import PathLike
from anyorder.masking import masked
from anyorder.models.blind_reads import (
    LEAST_LABEL_MASS,
    LEAST_TEXT_MASS,
    label_mass,
    too_little_mass,
    unseen_input,
    writes_first,
)
from anyorder.models.loading import as_model
from anyorder.models.model import Model
from anyorder.models.protocol import NoLogprobs, PromptError
from anyorder.models.reply import Reply
from anyorder.models.request import Request
from anyorder.models.spec import ModelSpec

ModelLike = PathLike | ModelSpec | Model | ReaderFunction
_Deliver = Callable[[int, WordedListing, Reply], None]
_PROBE = Request.of("Reply with the letter A only.", labels=["A"])
_YES_OR_NO_PROBE = Request.of("Is tin a metal?", YES_OR_NO.system, labels=["Yes", "No"])


def _read_scores(scores: Reply, worded: WordedListing) -> PricedRead:
    n = len(worded.replies)
    if len(scores.missing) == n:
        error = ModelError(
            "no label was among the model's likeliest first tokens.",
            f"read what it writes, with {option('generated_labels', True)}; or try another prompt.",
        )
        return FailedRead.of("unparsed", error, n, scores.input_tokens)
    logprobs, mass = np.array(scores.logprobs), label_mass(scores)
    if scant := too_little_mass(mass, LEAST_TEXT_MASS if worded.by_text else LEAST_LABEL_MASS):
        return FailedRead.of("low_label_mass", scant, n, scores.input_tokens)
    weights = np.exp(logprobs - logprobs.max())
    return PricedRead(
        tuple(aggregators.normalise(weights).tolist()), mass, scores.missing, scores.input_tokens
    )


def _plain_row_like(listing: Decision) -> Decision:
    """It has only the texts that the listing has, so the same prompt can show it."""
    asks = listing.criterion.question.strip() not in ("", DEFAULT_QUESTION)
    options = (Option("tin", "tin"), Option("oak", "oak"))
    criterion = Criterion("probe", "Which is a metal?" if asks else DEFAULT_QUESTION, options)
    return Decision("probe", "The cup is of tin." if listing.state.strip() else "", criterion)


@dataclass
class _Reading:
    """Shared by a reader's copies. The first answer settles it, so that no run mixes two ways of reading."""

    by_reply: bool | None = None
    lists_labels: bool | None = None  # of several, since it does not begin with Yes or No


@dataclass(eq=False, kw_only=True)
class ModelReader(ReaderOfModel):
    wording: Wording
    reading: _Reading = field(default_factory=_Reading)

    def __post_init__(self) -> None:
        self.info, self.layout = self.model.info, self.wording.layout
        self._used: Counter[Template] = Counter()
        self._others: dict[str, Reader] = {}
        self._probed = False

    def provenance(self) -> dict[str, Any]:
        template = self.wording.written_template if self.reads_replies else self.wording.template
        examples = {"examples": self.wording.examples.marks()} if self.wording.examples else {}
        return super().provenance() | {"prompt": asdict(template)} | examples

    @property
    def prompts_used(self) -> list[dict[str, str]]:
        return [asdict(template) for template, _ in self._used.most_common()]

    @property
    def reads_replies(self) -> bool:
        """Whether it is known to go by what the model writes."""
        has_pattern = self.wording.answer_pattern is not None
        return has_pattern or not self.model.capabilities.logprobs or bool(self.reading.by_reply)

    def resolved(self, settings: Settings) -> Settings:
        is_listed = self.reads_replies or self.wording.custom or self.reading.lists_labels
        settings = settings.changed(
            reads_per_pass=self.model.limits.prompts_per_pass,
            tokens_kept=math.inf if self.layout == "menu_first" else self.model.limits.tokens_kept,
            shows_labels="listed" if is_listed else "either",
        )
        if settings.shortlist != "auto":
            return settings
        # A user's prompt asks for a letter, an encoder would read the whole menu again for every row,
        # and a server would need a request for every option.
        is_costly = self.info.engine == "encoder-decoder" or self.info.endpoint
        shortlist = "heats" if self.wording.custom or is_costly or self.reads_replies else "text"
        return settings.changed(shortlist=shortlist, whole_menus=self.reads_replies)

    def in_layout(self, layout: str) -> Reader:
        if self.layout in (layout, "custom"):
            return self
        if layout not in self._others:
            other = replace(self, wording=self.wording.in_layout(layout))
            other._used = self._used
            self._others.setdefault(layout, other)  # another thread may have come first
        return self._others[layout]

    def prepare_large_menus(self, *, by_text: bool) -> None:
        reason = "it is read by what it writes" if self.reads_replies else self.model.limits.no_scoring
        if by_text and reason:
            raise ModelError(
                f"{self.info.name} cannot score a menu of over {LARGE_MENU} options by its text: {reason}.",
                f"drop {option('shortlist')}.",
            )
        if self.info.endpoint and not self.reads_replies and not self._probed:
            with contextlib.suppress(NoLogprobs):
                self.model.send([_PROBE])
            self._probed = True

    def settle(self, listings: Sequence[Decision]) -> None:
        """Reads until it is known whether it goes by labels or by replies."""
        for listing in listings:
            if self.reading.by_reply is None and not self.reads_replies:
                with contextlib.suppress(PromptError):
                    self.read([listing], lambda index, read: None)

    def foresee(self, listing: Decision, layout: str | None) -> tuple[Request, Callable[[Reply], Read]]:
        """What `read` would send, once that is settled, and how it would read the reply."""
        wording = cast(ModelReader, self.in_layout(layout) if layout else self).wording
        is_written = self.reads_replies or listing.criterion.shape == "multiple"
        scored = None if is_written else wording.for_scoring(listing)
        can_score = scored and not (scored.by_text and self.model.limits.no_scoring)
        worded = scored if scored and can_score else wording.for_writing(listing)
        return worded.request, lambda reply: self._to_read(reply, worded, listing)

    def prepare_sets(self) -> None:
        if self.reading.lists_labels is None and not (self.reads_replies or self.wording.custom):
            with contextlib.suppress(NoLogprobs):
                self.reading.lists_labels = writes_first(self.model, [_YES_OR_NO_PROBE])

    def read(self, listings: Sequence[Decision], on_read: OnRead) -> None:
        unseen = {index: error for index, each in enumerate(listings) if (error := self._unseen(each))}
        unread = {index: listing for index, listing in enumerate(listings) if index not in unseen}

        def deliver(index: int, worded: WordedListing, reply: Reply) -> None:
            self._used[worded.template] += 1
            on_read(index, self.priced(self._to_read(reply, worded, unread.pop(index)), reply))

        if not self.reads_replies:
            scored = {
                index: self.wording.for_scoring(each)
                for index, each in unread.items()
                if each.criterion.shape != "multiple"
            }
            if self.model.limits.no_scoring:  # it will write its answers to the large menus
                scored = {index: worded for index, worded in scored.items() if not worded.by_text}
            with contextlib.suppress(NoLogprobs):
                self._score(listings, scored, deliver)
        self._send({index: self.wording.for_writing(listing) for index, listing in unread.items()}, deliver)
        # Last, since a run stops when its first reads all fail.
        for index, error in unseen.items():
            on_read(index, FailedRead.of("unseen_text", error, len(listings[index].criterion.options)))

    def _score(
        self, listings: Sequence[Decision], scored: dict[int, WordedListing], deliver: _Deliver
    ) -> None:
        """Delivers nothing if the model turns out never to begin with a label."""
        scant: dict[int, Reply] = {}

        def hold_or_deliver(index: int, worded: WordedListing, reply: Reply) -> None:
            if reply.logprobs and self.reading.by_reply is None:
                if not worded.by_text and label_mass(reply) < LEAST_LABEL_MASS:
                    scant[index] = reply
                    return
                self.reading.by_reply = False
            deliver(index, worded, reply)

        self._send(scored, hold_or_deliver)
        if scant and self.reading.by_reply is None:
            # A plain row decides, or one odd row could change how all the later ones are read.
            probe = self.wording.for_scoring(_plain_row_like(listings[min(scant)]))
            self.reading.by_reply = writes_first(self.model, [probe.request])
        if not self.reading.by_reply:
            for index, reply in scant.items():
                deliver(index, scored[index], reply)

    def _unseen(self, listing: Decision) -> ModelError | None:
        options = [each.description for each in listing.criterion.options]
        return unseen_input(self.model, (listing.state, listing.criterion.question), options)

    def _send(self, listings: dict[int, WordedListing], deliver: _Deliver) -> None:
        if not listings:
            return
        indices = list(listings)
        requests = [worded.request for worded in listings.values()]
        if self.sample:
            requests = [replace(each, sample=self.sample) for each in requests]
        try:
            self.model.send(requests, lambda k, reply: deliver(indices[k], listings[indices[k]], reply))
        except PromptError as error:
            index, fix = indices[error.index], error.fix
            if listings[index].by_text:
                fix += f" `fast` with {option('shortlist', 'heats')} never shows the whole menu."
            raise PromptError(error.cause, fix).at(index) from None

    def _to_read(self, reply: Reply, worded: WordedListing, listing: Decision) -> PricedRead:
        n, tokens = len(worded.replies), reply.input_tokens or None
        if reply.failure:
            return FailedRead.of_reply(reply, n)
        if reply.logprobs:
            return _read_scores(reply, worded)
        parser = parser_for(listing, worded.replies)
        pattern = self.wording.answer_pattern
        named = parser.by_pattern(reply.text, pattern) if pattern else parser.by_rule(reply.text)
        if isinstance(named, set):
            return Votes(tuple(float(position in named) for position in range(n)), tokens=tokens)
        if named is not None:
            return Vote.of(named, n, tokens)
        text = masked(reply.text.strip())
        ending = repr(text) if len(text) <= 80 else f"...{text[-80:]!r}"
        if pattern:
            fix = f"make the group of {option('answer_pattern')} match the label in such a reply."
        else:
            fix = f"if that is an answer, give {option('answer_pattern')} a pattern that finds its label."
        fix += f" A reply is cached: to sample another, use {option('cache', False)}."
        return FailedRead.of("unparsed", ModelError(f"the reply names no option: {ending}.", fix), n, tokens)


def make_reader(model: ModelLike, wording: Wording) -> Reader:
    if isinstance(model, str | os.PathLike | ModelSpec):
        model = as_model(model)
    if isinstance(model, Model) and model.capabilities.chat:
        return ModelReader(model, wording=wording)
    if wording.custom:
        raise DataError(
            "A prompt was given with a reader function or a decision model.",
            "drop it: those write their own.",
        )
    if wording.examples:
        raise DataError(
            "Examples were given with a reader function or a decision model.",
            "drop them: those take no turns. A function of messages goes through chat_model.",
        )
    if wording.answer_pattern:
        raise DataError(
            f"{option('answer_pattern')} was given with a reader function or a decision model.",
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
