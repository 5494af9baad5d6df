"""Decisions from files, folders, pipes and Python objects."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, cast

from anyorder.choices.datasets import menus
from anyorder.choices.datasets.answers import READINGS
from anyorder.choices.datasets.class_names import names_of_numbers
from anyorder.choices.datasets.parser import PartParser
from anyorder.choices.datasets.parts import QuestionPart, QuestionSchema
from anyorder.choices.decisions import Decision, SharedMenu, checked_rows
from anyorder.errors import DataError, check_one_of, option, warn
from anyorder.files import objects
from anyorder.files.inputs import is_path
from anyorder.files.records import Record
from anyorder.files.sources import open_source


class DecisionSource:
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
        schema = QuestionSchema(fields)
        if answers is not None:
            check_one_of("kind of answers", answers, READINGS)
        options = None if labels is None else menus.load_labels(labels)
        opened = open_source(source, schema, encoding=encoding, skip_bad=skip_bad)
        parts = cast(list[QuestionPart], opened.parts)
        self.piped, self.skipped, self.bad = opened.piped, opened.skipped, opened.reject
        parsers = (
            PartParser(part, schema.fields, question, answers, has_menu=bool(options)) for part in parts
        )
        self.layouts = {
            parser: mapped for parser in parsers if (mapped := parser.first_map(lenient=skip_bad))
        }
        self._name = parts[0].name if len(parts) == 1 else opened.name
        if not self.layouts:
            raise DataError(f"{self._name} holds no rows.", "give at least one question.")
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
    """Read files, a folder, `hf://datasets/...`, `-`, a list of dicts, a DataFrame or a `Dataset`.

    The layout is told from the content. A bad row is a `DataError` that names its line. So is a long text
    that may or may not be meant for the model. A question has one right answer at most. Rows that are
    already `Decision`s come back as they are.

    - `labels`: for texts that share one menu, that menu: a list, `{id: description}` or a file.
      The default is the label column's distinct values.
    - `question`: for rows that have none.
    - `fields`: which field holds what: `{"question": "frage", "options": "a1,a2,a3"}`. A dotted path
      such as "doc.question" reaches inside a record.
    - `answers`: "id", "letter", "text", "from0" or "from1", where the file leaves that open.
    - `encoding`: in place of the one that is detected.
    - `skip_bad`: leave bad rows out, with a warning for each.
    """
    if not is_path(source):
        source = objects.listed(source)
        if source and isinstance(source[0], Decision):
            if any(each is not None for each in (labels, question, fields or None, answers)):
                raise DataError(
                    "The rows are already Decisions.", "drop the options that say how to read them."
                )
            return list(checked_rows(source))
    return list(
        DecisionSource(
            source,
            labels=labels,
            question=question,
            fields=fields,
            answers=answers,
            encoding=encoding,
            skip_bad=skip_bad,
        )
    )
