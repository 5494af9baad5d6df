"""A stream of reordered rows, in our layout, as chats, or in the layout that they came in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from anyorder.choices.augment.messages import chat
from anyorder.choices.augment.variants import variants
from anyorder.choices.datasets import aiken, rewriting
from anyorder.choices.datasets.loading import DecisionSource
from anyorder.choices.datasets.parser import PartParser
from anyorder.choices.datasets.writing import own_layout
from anyorder.choices.decisions import Decision
from anyorder.choices.readers.wording import Wording
from anyorder.errors import DataError, option
from anyorder.files.records import Form, Record
from anyorder.files.writers import write_records
from anyorder.orders import Order


def _input_form(source: DecisionSource) -> Form:
    first, *rest = (parser.part for parser in source.layouts)
    for parser, mapped in source.layouts.items():
        rewriting.check(parser, mapped)
    for part in rest:
        ours, theirs = ((p.form.kind, p.form.header, p.form.headless, p.form.shell) for p in (first, part))
        if ours != theirs:
            raise DataError(
                f"{first.name} and {part.name} differ in layout.", "take one at a time, or another --format."
            )
    return first.form


@dataclass
class Augmenter:
    """`format` is one of `writing.FORMATS`, "messages" or "input"."""

    source: DecisionSource
    kind: str
    seed: int
    detect: bool
    format: str
    wording: Wording
    read: int = 0
    written: int = 0

    def __post_init__(self) -> None:
        self.form, self._own = own_layout("jsonl" if self.format in ("messages", "input") else self.format)
        if self.format == "input":
            self.form = _input_form(self.source)

    def _converted(
        self, parser: PartParser, record: Record, variant: Decision, order: Order
    ) -> Iterable[Record]:
        if self.format == "messages":
            return [{"messages": chat(variant, self.wording)}]
        if self.format != "input":
            return [self._own(variant)]
        if self.kind != "given":
            return rewriting.rewritten(parser, record, variant, order)
        return parser.part.stacking.split(record) if parser.part.stacking else [record]

    def _variants_of(self, where: str, parser: PartParser, record: Record | DataError) -> list[Record]:
        if (decision := self.source.decision(where, parser, record)) is None or isinstance(record, DataError):
            return []
        try:
            made = [
                self._converted(parser, record, variant, order)
                for variant, order in variants(decision, self.kind, self.seed, self.detect)
            ]
        except DataError as error:
            self.source.bad(where, error)
            return []
        self.read += 1
        self.written += len(made)
        return [each for records in made for each in records]

    def _records(self) -> Iterator[Record]:
        for parser in self.source.layouts:
            for where, record in parser.part.records():
                yield from self._variants_of(where, parser, record)
        if not self.written:
            raise DataError("Every row was skipped.", f"drop {option('skip_bad', True)} to see each fix.")

    def write(self, file: BinaryIO) -> None:
        if self.form.kind == "aiken":
            aiken.write(self._records(), file)
        else:
            write_records(self._records(), self.form, file)
