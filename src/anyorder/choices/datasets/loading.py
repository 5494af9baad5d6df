"""Decisions from files, folders, pipes and Python objects."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from anyorder.choices.datasets import field_map, menus
from anyorder.choices.datasets.answers import READINGS
from anyorder.choices.datasets.class_names import names_of_numbers
from anyorder.choices.datasets.parser import PartParser
from anyorder.choices.datasets.parts import open_parts
from anyorder.choices.decisions import Decision, SharedMenu
from anyorder.errors import DataError, check_one_of, option, warn
from anyorder.files.fields import check_fields
from anyorder.files.records import Record, skip_or_raise


class Source:
    """Rows, streamed as often as they are asked for. Going through `piped` ones may wait for their writer."""

    def __init__(
        self,
        source: Any,
        *,
        labels: menus.Labels | None = None,
        question: str | None = None,
        fields: Mapping[str, str] | None = None,
        answers: str | None = None,
        encoding: str | None = None,
        skip_bad: bool = False,
    ) -> None:
        check_fields(fields := {} if fields is None else fields, field_map.NAMES)
        if answers is not None:
            check_one_of("kind of answers", answers, READINGS)
        options = None if labels is None else menus.load_labels(labels)
        parts = open_parts(source, fields, encoding, skip_bad=skip_bad)
        self.piped = parts[0].piped
        self.skipped: dict[str, str] = {}  # where, and why
        self._skip_bad = skip_bad
        parsers = (PartParser(part, fields, question, answers, has_menu=bool(options)) for part in parts)
        self.layouts = {
            parser: mapped for parser in parsers if (mapped := parser.first_map(lenient=skip_bad))
        }
        self._name = parts[0].name if len(parts) == 1 else str(source)
        if not self.layouts:
            raise DataError(f"{self._name} holds no rows.", "give at least one question.")
        for parser in self.layouts:
            parser.check_fields()
        if not all(mapped.is_menu for mapped in self.layouts.values()) and not options:
            for parser in [r for r, mapped in self.layouts.items() if mapped.is_menu and not mapped.answers]:
                warn(f"Passed over: {parser.part.name} has neither options nor labels.")
                del self.layouts[parser]
        sharing = [parser for parser, mapped in self.layouts.items() if mapped.is_menu]
        self.is_menu = len(sharing) == len(self.layouts)
        if options and not sharing:
            raise DataError(
                f"The rows of {self._name} have their own questions and options.",
                f"drop {option('labels')}, which is for texts that share one menu.",
            )
        if answers and self.is_menu:
            raise DataError(
                f"The texts of {self._name} share one menu, so their answers are its labels.",
                f"drop {option('answers')}. {menus.name_the_numbers()}",
            )
        if sharing and not options and not any(self.layouts[parser].answers for parser in sharing):
            raise menus.no_menu(self._name, self.layouts[sharing[0]])
        if sharing:
            # The menu is that of the whole source, however few rows are used.
            cells = (cell for parser in sharing for cell in parser.labels(self.bad))
            first = self.layouts[sharing[0]].answers
            named = partial(names_of_numbers, sharing[0], first[0][0]) if first else dict
            menu = options or menus.menu_from(cells, self._name, named)
            for parser in sharing:
                parser.menu = SharedMenu(menu)

    def bad(self, where: str, error: DataError) -> None:
        """The rows are gone through several times, and each is reported once."""
        if where not in self.skipped:
            skip_or_raise(where, error, skip_bad=self._skip_bad)
            self.skipped[where] = error.cause

    def decision(self, where: str, parser: PartParser, record: Record | DataError) -> Decision | None:
        """None for a row that is skipped."""
        try:
            if isinstance(record, DataError):
                raise record
            return parser.decision(record)
        except DataError as error:
            self.bad(where, error)
            return None

    def entries(self) -> Iterator[tuple[str, PartParser, Decision]]:
        """Each row, with where it stands and the parser of its part."""
        any_good = False
        for parser in self.layouts:
            for where, record in parser.part.records():
                if decision := self.decision(where, parser, record):
                    any_good = True
                    yield where, parser, decision
        if not any_good:
            raise DataError(
                f"Every row of {self._name} is bad.", f"drop {option('skip_bad', True)} to see each fix."
            )

    def __iter__(self) -> Iterator[Decision]:
        return (decision for *_, decision in self.entries())


def load_decisions(
    source: Any,
    *,
    labels: menus.Labels | None = None,
    question: str | None = None,
    fields: Mapping[str, str] | None = None,
    answers: str | None = None,
    encoding: str | None = None,
    skip_bad: bool = False,
) -> list[Decision]:
    """Read a file, a folder, `hf://datasets/...`, `-`, a list of dicts, a DataFrame or a `Dataset`.

    The layout is told from the content. A bad row is a `DataError` that names its line. So is a long text
    that may or may not be meant for the model. A question has one right answer at most.

    - `labels`: for texts that share one menu, that menu: a list, `{id: description}` or a file.
      The default is the label column's distinct values.
    - `question`: for rows that have none.
    - `fields`: which field holds what: `{"question": "frage", "options": "a1,a2,a3"}`. A dotted path
      such as "doc.question" reaches inside a record.
    - `answers`: "id", "letter", "text", "from0" or "from1", where the file leaves that open.
    - `encoding`: in place of the one that is detected.
    - `skip_bad`: leave bad rows out, with a warning for each.
    """
    return list(
        Source(
            source,
            labels=labels,
            question=question,
            fields=fields,
            answers=answers,
            encoding=encoding,
            skip_bad=skip_bad,
        )
    )
