"""The records of one part as Decisions."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from anyorder.choices.datasets import answers, classes, listed, own, unshown
from anyorder.choices.datasets.field_map import FieldMap
from anyorder.choices.datasets.layout import PartLayout
from anyorder.choices.datasets.listed import Listed, as_text, is_blank
from anyorder.choices.datasets.parts import QuestionPart
from anyorder.choices.decisions import DEFAULT_KEY, Criterion, Decision, Option
from anyorder.errors import DataError, brief, option
from anyorder.files import tables
from anyorder.files.fields import Fields, field_option, snake_case
from anyorder.files.names import is_placeholder
from anyorder.files.records import Record, ShortRecord


def _text(record: Record, key: str | None) -> str:
    value = record.get(key) if key else None
    if type(value) is list and all(type(line) is str for line in value):  # a passage, as its sentences
        return "\n".join(value)
    return value if type(value) is str else "" if is_blank(value) else as_text(value)


def _state(record: Record, mapped: FieldMap) -> str:
    return "\n".join(filter(None, (unshown.as_shown(record[key]) for key in mapped.texts)))


def _is_no_answer(value: Any) -> bool:
    """For a value that names no option. "None" may stand for "None of the above"."""
    text = answers.whole_text(value) if isinstance(value, str | int | float) else "None"
    return text == classes.NO_CLASS or (is_placeholder(text) and text != "None")


def name_in(record: Record, key: str | None) -> str | None:
    value = record.get(key) if key else None
    return None if is_blank(value) else value if type(value) is str else answers.whole_text(value)


class PartParser(PartLayout):
    """`forced` is the user's word on what the answers are."""

    def __init__(
        self, part: QuestionPart, fields: Fields, question: str | None, forced: str | None, *, has_menu: bool
    ) -> None:
        super().__init__(part, fields, has_menu=has_menu)
        self.menu: tuple[Option, ...] = ()
        self.readings: set[str] = set()  # those used so far
        self._question = question
        self._forced = forced or ("letter" if part.form.headless else None)
        try:
            self._prefix = _text(part.form.shell, "task_prefix")  # BIG-bench's instruction for every row
        except DataError as error:
            raise error._within(f"{part.name}, task_prefix") from None
        self._passage = unshown.shared_passage(part.form.shell)
        try:
            unshown.check_shell(part.form.shell, [self._prefix, self._passage])
        except DataError as error:
            raise error._within(part.name) from None

    @cached_property
    def _evidence(self) -> dict[str, set[str]]:
        """For each answer field, the readings that fit the whole part."""
        seen: dict[str, set[frozenset[str]]] = defaultdict(set)
        for record, mapped, options in self._with_options():
            for key, convention in mapped.answers:
                with suppress(DataError):  # an empty field is no evidence
                    seen[key].add(frozenset(answers.fits(record[key], options, convention)))
        # A row that no reading fits is a bad row, and says nothing about the others.
        return {key: set(answers.READINGS).intersection(*filter(None, rows)) for key, rows in seen.items()}

    def _fitting(self, key: str, usually_from0: bool) -> set[str]:
        alive = self._evidence[key]
        return {"from0"} if usually_from0 and "from0" in alive else alive

    def answers(
        self, record: Record, mapped: FieldMap, options: Listed, *, exact: bool
    ) -> dict[str, tuple[str, int]]:
        """The reading and the position of each field that names the right option. They must agree."""
        read: dict[str, tuple[str, int]] = {}
        position = None if options.scores is None else listed.marked_right(options.scores)
        for key, convention in () if mapped.wrong else mapped.answers:
            if is_blank(value := record[key]):
                continue
            forced = self._forced if position is None else None
            if convention == "id" and not forced and options.ids and value in options.ids:
                fits = {"id": options.ids.index(value)}
            else:
                fits = answers.fits(value, options, forced or convention)
            if forced and forced != "id":
                fits = {forced: fits[forced]} if forced in fits else {}
            if position is not None:  # a second field: it need only be able to mean the same option
                same = [
                    name
                    for name in answers.READINGS
                    if name in fits and options.texts[fits[name]] == options.texts[position]
                ]
                if fits and not same:
                    raise DataError(
                        f"The field {key!r} ({brief(value)}) names another option than the row's answer.",
                        f"fix the row, or name the field to go by: {field_option(answer='NAME')}.",
                    )
                if same:
                    settled = (name for name in same if exact and name in self._evidence[key])
                    read[key] = next(settled, same[0]), position
            elif fits:
                reading = next(iter(fits))
                if not forced and not (convention in answers.READINGS and len(fits) == 1):
                    evidence = partial(self._fitting, key, convention == "usually0" and type(value) is int)
                    reading = answers.settle(value, fits, evidence, exact=exact)
                read[key] = reading, (position := fits[reading])
                self.readings.add(reading)
            elif not _is_no_answer(value):
                raise answers.no_fit(value, options, forced or convention)
        return read

    def _check_one_right_answer(self, record: Record, mapped: FieldMap, right: str) -> None:
        """The wrong answers' separator, inside the right one. A comma is too common to tell."""
        wrong, mark = record[mapped.wrong[0]], self._separator
        in_one_cell = isinstance(wrong, str) and snake_case(mapped.wrong[0]).endswith("s")
        if in_one_cell and mark != "," and mark in right.strip() and mark in wrong:
            raise listed.several_right(f"The right answer {brief(right)} holds {mark!r}, as a list would.")

    def _own_options(
        self, record: Record, mapped: FieldMap, held: Listed
    ) -> tuple[tuple[Option, ...], str | None, list[str]]:
        """The options, the right one's id, and the fields that were no answers after all."""
        options = held.options()
        if mapped.wrong:
            self._check_one_right_answer(record, mapped, held.texts[0])
        unshown.check_options(record, mapped, held.texts)
        if "answer_id" not in record and "meta_option_order" not in record:
            listed.check_references(held)
        lacks_answers = not (mapped.answers or held.scores or "answer" in self._fields)
        if lacks_answers and (message := unshown.unread_answer(record, mapped)):
            self.warn_once(message)
        read = self.answers(record, mapped, held, exact=False)
        position = next(iter(read.values()))[1] if read else listed.marked_right(held.scores or ())
        unused = [key for key, _ in mapped.answers[1:] if key not in read]
        return options, None if position is None else options[position].id, unused

    def _label(self, record: Record, mapped: FieldMap) -> str | None:
        if not mapped.is_menu:
            raise DataError("The row has options of its own, and others share a menu.", "split the file.")
        if not any(
            unshown.as_shown(record[k]).strip() for k in (*mapped.texts, *unshown.beside_state(mapped))
        ):
            raise DataError(
                f"There is no text under {' or '.join(map(repr, mapped.texts or ['text']))}.", "fill it in."
            )
        value = record[mapped.answers[0][0]] if mapped.answers else None
        if isinstance(value, list | dict):
            raise DataError(f"The label is {brief(value)}.", "give each text one label, as a string.")
        cell = "" if is_blank(value) else answers.whole_text(value).strip()
        return classes.class_in(cell, [option.id for option in self.menu])

    def _asked(self, record: Record, mapped: FieldMap) -> str:
        question = _text(record, mapped.by_role.get("question"))
        if question and self._question is not None:
            raise DataError(
                "The row has its own question, and another was given.", f"drop {option('question')}."
            )
        return self._prefix + (question or (mapped.question if self._question is None else self._question))

    def decision(self, record: Record) -> Decision:
        short, record = type(record) is ShortRecord, self.flattened(record)
        mapped = self.mapped(record)
        # A cell left out further left would have pulled the answer into the options.
        if short and mapped.answers and is_blank(record[mapped.answers[0][0]]):
            raise tables.misfit("Too few cells", self.part.form.header)
        if self.menu:
            options, answer, others = self.menu, self._label(record, mapped), mapped.others
        elif mapped.is_menu:
            raise DataError(
                f"No options among the fields {brief(list(record))}.", "give the row its options."
            )
        else:
            held, _ = self.listed(record, mapped)
            options, answer, unused = self._own_options(record, mapped, held)
            record, others = {**record, **held.stems}, mapped.others + unused
        key = mapped.by_role.get
        fixed = record[key("fixed", "")] if key("fixed") else None
        if fixed is not None:
            options, fixed = _marked(options, fixed)
        asked, state = self._asked(record, mapped), _state(record, mapped)
        texts = [option.description for option in options]
        state = unshown.with_fields_beside(state, record, mapped, asked, texts)
        state = "\n\n".join(filter(None, (self._passage, state)))
        unshown.check_texts(record, mapped, others, [state, asked, *texts])
        criterion = Criterion(name_in(record, key("key")) or DEFAULT_KEY, asked, options, fixed)
        meta = own.to_meta(record, others, tabular=self.part.form.tabular) if others else {}
        name = name_in(record, key("id")) or own.content_id(state, criterion)
        return Decision(name, state, criterion, answer, name_in(record, key("group")), meta)


def _marked(options: tuple[Option, ...], fixed: Any) -> tuple[tuple[Option, ...], bool | None]:
    """A row's `fixed` is true, false, or the ids of the options that stay."""
    try:
        if not isinstance(fixed, list):
            return options, listed.as_truth(fixed)
    except DataError as error:
        raise DataError(
            f"`fixed`: {error.cause}", f"if it means something else, add {field_option(fixed='')} ."
        ) from None
    ids = [as_text(name) for name in fixed]
    if unknown := set(ids) - {option.id for option in options}:
        raise DataError(
            f"`fixed` names {brief(min(unknown))}, which is no option's id.", "list options' ids."
        )
    return tuple(replace(option, fixed=True) if option.id in ids else option for option in options), None
