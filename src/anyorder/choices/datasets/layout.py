"""How one file or sheet lays out its questions. What one record leaves open, the others settle."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from anyorder.choices.datasets import answers, field_map, inline, listed, prefixes
from anyorder.choices.datasets.field_map import FieldMap
from anyorder.choices.datasets.listed import Listed, Mover, is_blank
from anyorder.choices.datasets.parts import QuestionPart
from anyorder.errors import DataError, warn
from anyorder.files import cell_lists
from anyorder.files.fields import Fields, flatten, paths_in
from anyorder.files.records import Record

OnBad = Callable[[str, DataError], None]
Movers = dict[str | None, Mover]

_MOST_SHAPES = 1000  # sets of fields to remember
_SAMPLE = 100  # records that show a part's habits


def is_ai2(record: Record) -> bool:
    """AI2 keeps the options inside the question."""
    inner = record.get("question")
    return type(inner) is dict and inner.keys() >= {"stem", "choices"} and "choices" not in record


def _is_empty(value: Any) -> bool:
    return is_blank(value) or (isinstance(value, list | dict) and not value)


def _answer(record: Record, mapped: FieldMap) -> Any:
    return record[mapped.answers[0][0]] if mapped.answers else None


def _positions(value: Any, options: Listed) -> set[int]:
    """Those that a value could name."""
    try:
        return set(answers.fits(value, options, None).values())
    except DataError:  # it is no text
        return set()


class PartLayout:
    """With `has_menu`, the user gave the options, so a list inside a text is only text."""

    def __init__(self, part: QuestionPart, fields: Fields, *, has_menu: bool) -> None:
        self.part, self._fields, self._has_menu = part, fields, has_menu
        self._paths = field_map.dotted_paths(fields)
        self._entered: set[str] = set()  # the dotted names that flattening made
        self._is_inline = False
        self._maps: dict[tuple[str, ...], FieldMap] = {}
        self._spare_answers: dict[str, bool] = {}
        self._warned: set[str] = set()

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(f"{self.part.name}: {message}")

    def flattened(self, record: Record) -> Record:
        """The record with every field that has a role at its top."""
        if self._paths:
            flat = flatten(record, self._paths)
            self._entered.update(flat.keys() - record.keys())
            record = flat
        if is_ai2(record):
            inner = dict(record["question"])
            stem = inner.pop("stem")
            return inner | record | {"question": stem}
        return record

    def _map_of(self, keys: tuple[str, ...]) -> FieldMap:
        if (mapped := self._maps.get(keys)) is None:
            mapped = field_map.find(keys, self._fields, entered=self._entered, inline=self._is_inline)
            if len(self._maps) < _MOST_SHAPES:
                self._maps[keys] = mapped
        return mapped

    def mapped(self, record: Record) -> FieldMap:
        """Of several fields for one role, an empty one gives way to one that is filled."""
        mapped = self._map_of(tuple(record))
        hidden: list[str] = []
        for role, keys in mapped.rivals.items():
            empty = list(itertools.takewhile(lambda key: _is_empty(record[key]), keys))
            spare = keys[len(empty)] if 0 < len(empty) < len(keys) else None
            if spare in mapped.others and (role != "answer" or self._holds_answers(spare)):
                hidden += empty
        return self._map_of(tuple(key for key in record if key not in hidden)) if hidden else mapped

    def _holds_answers(self, spare: str) -> bool:
        """A `label` beside an `answer` may be a topic. Then it names no option, or not the right one."""
        if spare not in self._spare_answers:
            self._spare_answers[spare] = False  # meanwhile, the records below are mapped without it
            agrees = []
            for record, mapped, options in self._with_options():
                named, right = (
                    _positions(value, options) for value in (record.get(spare), _answer(record, mapped))
                )
                if named:
                    agrees.append(not right or not named.isdisjoint(right))
            self._spare_answers[spare] = bool(agrees) and all(agrees)
        return self._spare_answers[spare]

    def _valid(self, bad: OnBad | None = None) -> Iterator[tuple[Record, FieldMap]]:
        """For evidence. Without `bad`, the bad rows are reported when their turn comes."""
        for where, record in self.part.records():
            try:
                if isinstance(record, DataError):
                    raise record
                yield (flat := self.flattened(record)), self.mapped(flat)
            except DataError as error:
                if bad:
                    bad(where, error)

    def _with_options(self) -> Iterator[tuple[Record, FieldMap, Listed]]:
        for record, mapped in self._valid():
            try:
                options = self.listed(record, mapped)[0]
            except DataError:
                continue
            yield record, mapped, options

    def _writes_options_inline(self) -> bool:
        """A ticket may hold a list too, but then its label is none of the list's items."""
        if self._has_menu:
            return False
        self._is_inline, self._maps = True, {}
        has_list, names_an_item = [], []
        for record, mapped in itertools.islice(self._valid(), _SAMPLE):
            written = self._inline_options(record, mapped) if mapped.is_inline else None
            has_list.append(bool(written))
            if not is_blank(value := _answer(record, mapped)):
                names_an_item.append(bool(written and _positions(value, written[1].listed())))
            elif not mapped.answers:  # a pipe's writer may be waiting for this row's answer
                break
        votes = names_an_item or has_list
        self._is_inline, self._maps = 2 * sum(votes) > len(votes), {}
        return self._is_inline

    def first_map(self, *, lenient: bool) -> FieldMap | None:
        """That of the first record; None if there is none."""
        failure = None
        for count, (where, record) in enumerate(self.part.records()):
            try:
                if isinstance(record, DataError):
                    raise record
                mapped = self.mapped(record := self.flattened(record))
            except DataError as error:
                failure = failure or error._within(where)
            else:
                # This reads on, and a later line's error says where it stands itself.
                if mapped.is_menu and self._writes_options_inline():
                    mapped = self.mapped(record)
                if mapped.by_role.keys() & {"state", "question"}:
                    return mapped
                failure = failure or field_map.unknown_fields(list(paths_in(record)))._within(where)
            if not lenient or count > _SAMPLE:
                break
        if failure:
            raise failure
        return None

    def labels(self, bad: OnBad) -> Iterator[str]:
        for record, mapped in self._valid(bad):
            if not is_blank(value := _answer(record, mapped)) and not isinstance(value, list | dict):
                yield answers.whole_text(value).strip()

    @cached_property
    def _separator(self) -> str:
        return cell_lists.separator_of(
            r.get(mapped.by_role.get("options") or next(iter(mapped.wrong), ""))
            for r, mapped in self._valid()
        )

    @cached_property
    def _has_labels(self) -> bool:
        """Whether most rows write labels such as "A. " before their options. One row shows no habit."""
        labelled: dict[frozenset[str], bool] = {}
        for record, mapped in itertools.islice(self._valid(), _SAMPLE):
            try:
                options = listed.read(record, mapped, lambda: self._separator)[0]
            except DataError:
                continue
            labelled[frozenset(options.texts)] = bool(prefixes.stripped(options, None, lambda: True).prefixes)
        has_labels = len(labelled) > 1 and 2 * sum(labelled.values()) > len(labelled)
        if not has_labels:
            self.warn_once(
                'letters such as the "C." of "C. Darwin" are read as initials, and stay with their options. '
                'If they are labels, write them as "(C)".'
            )
        return has_labels

    def _inline_options(self, record: Record, mapped: FieldMap) -> tuple[str, inline.InlineList] | None:
        return next(((key, each) for key in mapped.stems if (each := inline.options_in(record[key]))), None)

    def listed(self, record: Record, mapped: FieldMap) -> tuple[Listed, Movers]:
        """The options, and for each field that holds them its mover. Under None, one for several fields."""
        if mapped.is_inline:
            if not (written := self._inline_options(record, mapped)):
                raise DataError("The question lists no options.", "write them as (A), (B), a line each.")
            key, inside = written
            if inside.tail:
                self.warn_once("text below the last option's line is read as a part of the question.")
            options = replace(inside.listed(), stems={key: inside.stem})
            return options, {key: options.move}
        options, movers = listed.read(record, mapped, lambda: self._separator)
        if len(movers) == 1 and not mapped.wrong:
            [holder] = movers
            if holder and (cell := inline.split_at_labels(record[holder], options.texts)):
                options = cell.listed()
            else:
                options = prefixes.stripped(options, _answer(record, mapped), lambda: self._has_labels)
            movers[holder] = options.move
        for key in mapped.stems if options.texts else ():
            options = self._without_second_list(record, key, options, movers, mapped.stems[0])
        return options, movers

    def _without_second_list(
        self, record: Record, key: str, options: Listed, movers: Movers, question: str
    ) -> Listed:
        """Takes the options out of the text under `key`, and adds that field to `movers`."""
        is_ours = "answer_id" in record and "group_id" in record  # must read back as it was written
        if not is_ours and len(movers) == 1 and (lettered := inline.behind_letters(options, record[key])):
            options, repeat = lettered
            movers |= dict.fromkeys(movers, options.move)
        elif listed_again := inline.repeat_of(options.texts, record[key]):
            repeat = listed_again
            is_same = inline.are_same(options.texts, repeat.texts)
            ends_the_question = key == question and not repeat.tail
            if is_ours or (repeat.may_be_data and not (is_same and ends_the_question)):
                return options
            if not is_same:
                raise inline.two_lists(f"The field {key!r}", repeat, options.texts)
        else:
            return options
        movers[key] = repeat.mover(options.texts)
        return replace(options, stems={**options.stems, key: repeat.stem})
