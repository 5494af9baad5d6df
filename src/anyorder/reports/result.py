"""What the result of every part can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from anyorder.files import jsons, studies
from anyorder.files.inputs import PathLike
from anyorder.masking import masked
from anyorder.reports.progress import say
from anyorder.reports.tables import Block, as_text


def json_lines(records: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    return (jsons.dumps(masked(record)) for record in records)


class Report(ABC):
    _SUMMARY: ClassVar[str]  # the name of the JSON file

    @abstractmethod
    def _content(self) -> dict[str, Any]:
        """As plain data."""

    def to_dict(self) -> dict[str, Any]:
        """The content of the JSON file that `save` writes."""
        return masked(self._content())

    @abstractmethod
    def to_html(self) -> str:
        """The report, as one self-contained page."""

    @abstractmethod
    def _blocks(self) -> list[Block]:
        """What a terminal shows."""

    def _other_files(self) -> Iterable[tuple[str, Iterable[str]]]:
        """Each one's name, and its text in pieces."""
        return ()

    def save(self, folder: PathLike) -> None:
        """Write the result as JSON, any rows or replies behind it, and `report.html` into `folder`.

        A different study that is there already moves to a numbered folder under `earlier`.
        """
        self._save(folder, {})

    def _save(self, folder: PathLike, more: Mapping[str, Iterable[str]], *, so_far: bool = False) -> None:
        files = {
            **more,
            **dict(self._other_files()),
            self._SUMMARY: [jsons.dumps(self.to_dict(), indent=2)],
            studies.PAGE: [self.to_html()],
        }
        if place := studies.save(folder, self._SUMMARY, files, so_far=so_far):
            say(f"Moved the earlier results to {place}.")

    def __repr__(self) -> str:
        return as_text(self._blocks())
