"""Tables with a row for each option: gathered into one record for each question, and split again."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from anyorder.choices.datasets import field_map
from anyorder.errors import DataError, brief
from anyorder.files.fields import Fields, by_snake_case
from anyorder.files.records import Located, Record

_TEXT = ("option", "choice", "option_text", "choice_text", "alternative")
_RIGHT = ("is_correct", "correct", "is_right", "is_answer")
_NUMBER = ("no", "nr", "number", "item", "question_no", "question_number")
_ID = ("option_id", "choice_id", "option_label", "choice_label", "option_letter", "letter")


@dataclass(frozen=True)
class Stacking:
    columns: dict[str, str]  # the keys of an option, and the columns that they come from
    naming: list[str]  # the columns that tell one question from the next
    answers: list[str]

    def _gathered(self, rows: list[Record]) -> Record | DataError:
        own = self.columns.values()
        values = {
            key: {str(r[key]) for r in rows if r[key] not in (None, "")} for key in rows[0] if key not in own
        }
        if mixed := [key for key in self.answers if len(values[key]) > 1]:
            return DataError(f"The rows of one question differ in {mixed[0]!r}.", "give them one answer.")
        shared = {
            key: next((row[key] for row in rows if row[key] not in (None, "")), "")
            for key, distinct in values.items()
            if key in self.naming or key in self.answers or all(row[key] == rows[0][key] for row in rows)
            if len(distinct) < 2
        }
        options = [{name: row[key] for name, key in self.columns.items()} | {"row": row} for row in rows]
        return shared | {"options": options}

    def gather(self, located: Iterable[Located]) -> Iterator[Located]:
        """A row that leaves the question's cells empty goes on with the one above."""
        rows: list[Record] = []
        start, seen = "", set()
        for where, row in located:
            if isinstance(row, DataError):  # skipping it would leave a question short of an option
                raise row._within(where)
            needed = (*self.naming, *self.columns.values(), *(rows[0] if rows else ()))
            if missing := [key for key in needed if key not in row]:
                raise DataError(f"{where}: there is no field {missing[0]!r}.", "give each row all fields.")
            name = [row[key] for key in self.naming]
            if not rows or any(
                v not in (None, "", rows[0][k]) for k, v in zip(self.naming, name, strict=True)
            ):
                if rows:
                    yield start, self._gathered(rows)
                if repr(name) in seen:
                    raise DataError(
                        f"{where}: the rows of {brief(name)} are not together.", "sort the table by question."
                    )
                seen.add(repr(name))
                start, rows = where, []
            rows.append(row)
        if rows:
            yield start, self._gathered(rows)

    def split(self, record: Record) -> Iterator[Record]:
        shared = {key: value for key, value in record.items() if key != "options"}
        for option in record["options"]:
            yield option["row"] | shared | {key: option[name] for name, key in self.columns.items()}


def find(header: Sequence[str], fields: Fields) -> Stacking | None:
    named = by_snake_case(header)
    right = next((named[name] for name in _RIGHT if name in named), None)
    text = next((named[name] for name in ((*_TEXT, "answer") if right else _TEXT) if name in named), None)
    is_free = "options" not in fields and text not in fields.values()
    if text is None or not is_free or not field_map.find(header, fields).is_menu:
        return None
    label = next((named[name] for name in _ID if name in named), None)
    columns = {name: key for name, key in (("text", text), ("correct", right), ("id", label)) if key}
    mapped = field_map.find([*(key for key in header if key not in columns.values()), "options"], fields)
    if not ("question" in mapped.by_role or right):
        return None
    naming = [mapped.by_role[role] for role in ("id", "state", "question") if role in mapped.by_role]
    naming += mapped.texts[1:]
    naming += [named[name] for name in _NUMBER if name in named and naming]
    return Stacking(columns, naming, [key for key, _ in mapped.answers]) if naming else None
