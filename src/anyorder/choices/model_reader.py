"""A Model and a prompt make a reader."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cached_property

import numpy as np

from anyorder.choices import prompts
from anyorder.choices.decisions import Decision
from anyorder.choices.prompts import LETTERS, Template
from anyorder.choices.readers import Advance, Read, Reader, ReaderFunction
from anyorder.choices.rows import POINTWISE
from anyorder.errors import DataError, ModelError, brief, check_one_of
from anyorder.files.text import PathLike
from anyorder.models.loading import load_model
from anyorder.models.protocol import Model, Prompt, PromptError, Scores

LAYOUTS = ("text_first", "menu_first")
ModelLike = PathLike | Model | ReaderFunction


class Wording:
    """How listings are put to a model. Made before the model loads, so that mistakes show at once."""

    def __init__(self, layout: str = "text_first", prompt: PathLike | None = None) -> None:
        check_one_of("layout", layout, LAYOUTS)
        if prompt is not None and layout != "text_first":
            raise DataError("Both a prompt and a layout were given.", "drop the layout: the prompt sets it.")
        self.custom = None if prompt is None else prompts.load_template(prompt)
        self.layout = "custom" if self.custom else layout

    @property
    def template(self) -> Template:
        return self.custom or (prompts.MENU_FIRST if self.layout == "menu_first" else prompts.TEXT_FIRST)

    def check(self, decision: Decision) -> None:
        if (n := len(decision.criterion.options)) > len(LETTERS):
            raise DataError(
                f"Row {brief(decision.id)} has {n} options, and there are {len(LETTERS)} letters.",
                "split the menu into groups.",
            )
        if self.custom:
            self.custom.check(decision)

    def put(self, listing: Decision) -> tuple[Prompt, Sequence[str]]:
        """The prompt, and the label of each place."""
        options = listing.criterion.options
        template: Template = self.template
        labels: Sequence[str] = LETTERS[: len(options)]
        if listing.criterion.key == POINTWISE and POINTWISE in listing.meta and not self.custom:
            template, labels = prompts.YES_OR_NO, [option.description for option in options]
        elif template is prompts.MENU_FIRST and not listing.state:
            template = prompts.MENU_FIRST_STATELESS
        lines = (f"{label}. {option.description}" for label, option in zip(labels, options, strict=True))
        prompt = template.render(
            state=listing.state, question=listing.criterion.question, options="\n".join(lines)
        )
        return prompt, labels


def _to_read(scores: Scores, listing: Decision) -> Read:
    logprobs = np.array(scores.logprobs)
    total = np.logaddexp.reduce(logprobs)
    if not np.isfinite(total):
        raise ModelError(
            f"Row {brief(listing.id)}: the model gave no label any probability.", "try another prompt."
        )
    return Read(
        tuple(np.exp(logprobs - total).tolist()), label_mass=float(np.exp(total)), tokens=scores.tokens
    )


class ModelReader(Reader):
    def __init__(self, model: Model, wording: Wording) -> None:
        self._model = model
        self._wording = wording
        self.info = model.info

    @property
    def prompt(self) -> dict[str, str]:
        return asdict(self._wording.template)

    @property
    def layout(self) -> str:
        return self._wording.layout

    @property
    def tokens_computed(self) -> int:
        return self._model.tokens_computed

    @cached_property
    def _ordinary(self) -> Reader:
        return ModelReader(self._model, Wording())

    @property
    def text_first(self) -> Reader:
        return self._ordinary if self.layout == "menu_first" else self

    def fresh(self) -> Reader:
        return ModelReader(self._model.fresh(), self._wording)

    def check(self, decision: Decision) -> None:
        self._wording.check(decision)

    def read(self, listings: Sequence[Decision], advance: Advance) -> list[Read]:
        texts, labels = zip(*map(self._wording.put, listings), strict=True)
        try:
            found = self._model.label_logprobs(texts, labels, lambda index, scores: advance(1))
        except PromptError as error:
            raise ModelError(f"Row {brief(listings[error.index].id)}: {error.cause}", error.fix) from None
        return [_to_read(scores, listing) for scores, listing in zip(found, listings, strict=True)]


def make_reader(model: ModelLike, wording: Wording, decisions: Iterable[Decision] = ()) -> Reader:
    """`decisions` are checked against the wording before any model loads."""
    if isinstance(model, str | os.PathLike | Model):
        for decision in decisions:
            wording.check(decision)
        return ModelReader(model if isinstance(model, Model) else load_model(model), wording)
    # A torch module or a transformers pipeline is callable too, but takes no listings.
    if not callable(model) or type(model).__module__.startswith("transformers."):
        raise ModelError(
            f"The model is {brief(type(model))}.",
            "give a model's id or folder, the result of load_model, or a function of a list of listings.",
        )
    if wording.custom:
        raise DataError("A prompt was given with a reader function.", "drop it: the function writes its own.")
    return Reader(model)


def provenance(reader: Reader) -> dict[str, object]:
    """What produced a result, as saved with it."""
    info = asdict(reader.info)
    return {"model": info.pop("name"), **info, "layout": reader.layout, "prompt": reader.prompt}
