"""What the result of every part can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

from anyorder.files import atomic, jsons
from anyorder.files.inputs import PathLike
from anyorder.reports.tables import Block, as_text

PAGE = "report.html"


class Report(ABC):
    _SUMMARY: ClassVar[str]  # the name of the JSON file

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The content of the JSON file that `save` writes."""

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
        """Write the result as JSON, any rows or replies behind it, and `report.html` into `folder`."""
        out = atomic.prepare_folder(folder)
        for name, pieces in self._other_files():
            with atomic.writing(out / name) as file:
                file.writelines(pieces)
        atomic.write_text(out / self._SUMMARY, jsons.dumps(self.to_dict(), indent=2))
        atomic.write_text(out / PAGE, self.to_html())

    def __repr__(self) -> str:
        return as_text(self._blocks())
