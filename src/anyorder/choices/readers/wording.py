"""How a listing is put to a model: which template, and what stands for each option in the reply."""

import copy
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from anyorder.choices.constraints import phrases
from anyorder.choices.decisions import Decision, anchors_of, right_positions
from anyorder.choices.examples import Examples
from anyorder.choices.methods.canonical import POINTWISE
from anyorder.choices.methods.settings import LARGE_MENU
from anyorder.choices.readers import templates
from anyorder.choices.readers.label_lists import parser_for
from anyorder.choices.readers.templates import LETTERS, Template
from anyorder.errors import DataError, check_one_of, compile_pattern, option
from anyorder.files.inputs import PathLike
from anyorder.models.request import ChatMessage, Request
from anyorder.models.templates import fields_in
from anyorder.orders import common_length

LAYOUTS = ("text_first", "menu_first")
NO_EXAMPLES = "no examples"  # in `meta`: a server takes questions of every kind, and the examples are of one
_WORD = re.compile(r"[^\W_]+")
_as_letter = lru_cache(maxsize=1024)(phrases.as_letter)  # every order of a row has the same texts


@lru_cache(maxsize=16)
def _heads(texts: tuple[str, ...]) -> dict[str, str]:
    """Each of the sorted texts, up to the first word that tells it from all the others.

    Once a model has written that much it only copies the rest from the menu, which costs tokens and
    counts against long options.
    """
    heads = {}
    for index, text in enumerate(texts):
        neighbours = (*texts[max(0, index - 1) : index], *texts[index + 1 : index + 2])
        shared = max((common_length(text, other) for other in neighbours), default=0)
        heads[text] = next((text[: word.end()] for word in _WORD.finditer(text) if word.end() > shared), text)
    return heads


def clashing_letters(texts: Sequence[str]) -> set[str]:
    """The options that are letters, if one of them could be taken for a label."""
    letters = {letter for text in texts if (letter := _as_letter(text))}
    return letters if len(texts) <= LARGE_MENU and letters & set(LETTERS[: len(texts)]) else set()


def _labelled(listing: Decision, texts: list[str]) -> tuple[list[str], list[str]]:
    """Labels, which may run out, and the texts to show beside them. No label is also an option."""
    taken = clashing_letters(texts)
    if taken and anchors_of(listing).doubts:  # it may name the usual labels, so they must stay
        return list(LETTERS[: len(texts)]), [f'the text "{t}"' if _as_letter(t) else t for t in texts]
    return [letter for letter in LETTERS if letter not in taken][: len(texts)], texts


def _numbers(texts: list[str]) -> list[str]:
    """As many as there are options. None is also an option."""
    taken = {text.strip() for text in texts}
    free = (number for number in map(str, itertools.count(1)) if number not in taken)
    return list(itertools.islice(free, len(texts)))


def _lines(labels: Sequence[str], texts: Sequence[str]) -> list[str]:
    return [f"{label}. {text}" for label, text in zip(labels, texts, strict=True)]


@dataclass(frozen=True)
class WordedListing:
    """`replies` has what the model would reply for each position: a label, or the start of its text."""

    request: Request
    replies: Sequence[str]
    template: Template

    @property
    def by_text(self) -> bool:
        return bool(self.request.continuations)


class Wording:
    """Made before the model loads, so that mistakes show at once."""

    def __init__(
        self,
        layout: str = "text_first",
        prompt: PathLike | Template | None = None,
        answer_pattern: str | re.Pattern[str] | None = None,
    ) -> None:
        check_one_of("layout", layout, LAYOUTS)
        if prompt is not None and layout != "text_first":
            raise DataError("Both a prompt and a layout were given.", "drop the layout: the prompt sets it.")
        self.custom = None if prompt is None else templates.load_template(prompt)
        self.layout = "custom" if self.custom else layout
        self.answer_pattern = (
            None if answer_pattern is None else compile_pattern("answer_pattern", answer_pattern)
        )
        self.examples: Examples | None = None
        self._turns: dict[tuple[str, bool, bool, bool], list[ChatMessage]] = {}

    def with_examples(self, examples: Examples | None) -> "Wording":
        if examples is None:
            return self
        other = copy.copy(self)
        other.examples, other._turns = examples, {}
        shared = {"question"} if len({row.criterion.question for row in examples.rows}) == 1 else set()
        if varying := fields_in(self.template.system).keys() - shared:
            raise DataError(
                f"The prompt has {{{min(varying)}}} under [system], where no example can show its own.",
                "put it under [user].",
            )
        for row in examples.rows:
            other._solved(row, is_written=bool(self.answer_pattern), is_large=False)
        return other

    @property
    def answer_text(self) -> str | None:
        """The pattern as text, with any flags that it was compiled with."""
        if not (pattern := self.answer_pattern):
            return None
        flags = "".join(letter for letter in "aimsx" if pattern.flags & re.RegexFlag[letter.upper()])
        return f"(?{flags}){pattern.pattern}" if flags else pattern.pattern

    def in_layout(self, layout: str) -> "Wording":
        other = copy.copy(self)
        other.layout = layout
        return other

    @property
    def template(self) -> Template:
        return self.custom or (templates.MENU_FIRST if self.layout == "menu_first" else templates.TEXT_FIRST)

    @property
    def written_template(self) -> Template:
        return self.custom or Template(self.template.user, templates.WRITE_LETTER)

    def template_for(self, shape: str, *, is_written: bool) -> Template:
        """The one that a policy shows."""
        if self.custom or shape != "multiple":
            return self.written_template if is_written else self.template
        return Template(self.template.user, templates.WRITE_LETTERS) if is_written else templates.YES_OR_NO

    def check(self, decision: Decision) -> None:
        if self.examples and not {NO_EXAMPLES, POINTWISE} & decision.meta.keys():
            self.examples.check(decision)
        if self.custom:
            self.custom.check(decision)

    def _lettered(self, listing: Decision) -> Template:
        is_stateless = self.layout == "menu_first" and not listing.state
        return templates.MENU_FIRST_STATELESS if is_stateless else self.template

    def _large(self, listing: Decision) -> Template:
        template = templates.LARGE_MENU_FIRST if self.layout == "menu_first" else templates.LARGE_TEXT_FIRST
        return template if listing.state else replace(template, reply='The best option is "')

    def _is_yes_or_no(self, listing: Decision) -> bool:
        return listing.criterion.key == POINTWISE and POINTWISE in listing.meta and not self.custom

    def _prompt(self, listing: Decision, template: Template, lines: Sequence[str]) -> Request:
        self.check(listing)  # a yes-or-no listing has a question even where its row has none
        values = {"state": listing.state, "question": listing.criterion.question, "options": "\n".join(lines)}
        return template.render(values, tidy=not self.custom)

    def for_scoring(self, listing: Decision) -> WordedListing:
        """For a model that gives the probabilities of what comes next."""
        return self._after_examples(listing, self._scored(listing), is_written=False)

    def for_writing(self, listing: Decision) -> WordedListing:
        """For a model that writes its answer. Where the letters run out, the options are numbered."""
        return self._after_examples(listing, self._written(listing), is_written=True)

    def right_reply(self, row: Decision, worded: WordedListing, *, is_written: bool) -> str:
        """The model's whole turn."""
        names = [each.description for each in row.criterion.options] if worded.by_text else worded.replies
        reply = ", ".join(names[position] for position in right_positions(row)) or "none"
        if prefill := worded.request.prefill:
            return f'{prefill}{reply}"' if prefill.endswith('"') else f"{prefill} {reply}"
        return f"ANSWER: {reply}" if is_written and not self.custom else reply

    def _solved(self, row: Decision, *, is_written: bool, is_large: bool) -> list[ChatMessage]:
        worded = (self._written if is_written else self._scored)(row, is_large=is_large)
        reply = self.right_reply(row, worded, is_written=is_written)
        if is_written and self.custom and (pattern := self.answer_pattern):
            parser = parser_for(row, worded.replies)
            forms = [
                each for each in (reply, f"ANSWER: {reply}") if parser.by_pattern(each, pattern) is not None
            ]
            if not forms:
                raise DataError(
                    f"An example would be answered {reply!r}, which {option('answer_pattern')} misses.",
                    'let the pattern match that too, or "ANSWER: A".',
                )
            reply = forms[0]
        return [worded.request.messages[-1], {"role": "assistant", "content": reply}]

    def _after_examples(self, listing: Decision, worded: WordedListing, *, is_written: bool) -> WordedListing:
        """They are asked and answered in the listing's form, and nothing else of it shows in them."""
        if not self.examples or NO_EXAMPLES in listing.meta:
            return worded
        is_large, is_yes_or_no = worded.by_text or worded.replies[0].isdigit(), POINTWISE in listing.meta
        if (form := (self.layout, is_written, is_large, is_yes_or_no)) not in self._turns:
            rows = self.examples.as_yes_or_no() if is_yes_or_no else self.examples.rows
            solved = (self._solved(row, is_written=is_written, is_large=is_large) for row in rows)
            self._turns[form] = list(itertools.chain(*solved))
        *system, user = worded.request.messages
        messages = [*system, *self._turns[form], user]
        return replace(worded, request=replace(worded.request, messages=messages, shares_history=True))

    def _scored(self, listing: Decision, *, is_large: bool = False) -> WordedListing:
        texts = [option.description for option in listing.criterion.options]
        template = self._lettered(listing)
        replies, shown = _labelled(listing, texts)
        by_text = is_large or len(replies) < len(texts)
        if by_text:
            heads = _heads(tuple(sorted(set(texts))))
            template = self.custom or self._large(listing)
            replies, lines = [heads[text] for text in texts], [f"- {text}" for text in texts]
        elif self._is_yes_or_no(listing):
            template, replies, lines = templates.YES_OR_NO, texts, []
        else:
            lines = _lines(replies, shown)
        prompt = self._prompt(listing, template, lines)
        request = replace(prompt, continuations=replies) if by_text else replace(prompt, labels=replies)
        return WordedListing(request, replies, template)

    def _written(self, listing: Decision, *, is_large: bool = False) -> WordedListing:
        texts = [option.description for option in listing.criterion.options]
        if self._is_yes_or_no(listing):
            template = replace(templates.YES_OR_NO, system=templates.WRITE_YES_OR_NO)
            return WordedListing(self._prompt(listing, template, []), texts, template)
        (labels, shown), is_set = _labelled(listing, texts), listing.criterion.shape == "multiple"
        instruction = templates.WRITE_LETTERS if is_set else templates.WRITE_LETTER
        if is_large or len(labels) < len(texts):
            labels, shown = _numbers(texts), texts
            instruction = templates.WRITE_NUMBERS if is_set else templates.WRITE_NUMBER
        template = self.custom or Template(self._lettered(listing).user, instruction)
        return WordedListing(self._prompt(listing, template, _lines(labels, shown)), labels, template)
