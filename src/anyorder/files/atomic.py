"""Writes that leave either the old file or the whole new one."""

import gzip
import io
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from anyorder.errors import DataError
from anyorder.files.inputs import PathLike, check_path, files_in

_PROBE = 16_384  # bytes: a full disk still takes an empty file


@contextmanager
def writable(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = "choose a path that you can write to, on a disk with free space."
        raise DataError(f"Cannot write {os.fspath(path)}: {error.strerror}.", fix) from error


def _is_special(path: PathLike) -> bool:
    """A device or a pipe cannot be replaced, only written to."""
    return Path(path).exists() and not Path(path).is_file()


def refuse_folder(path: PathLike) -> None:
    if Path(path).is_dir():
        raise DataError(f"Cannot write {os.fspath(path)}: it is a folder.", "choose another path.")


@contextmanager
def writing_bytes(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends without an error. `.gz` is packed."""
    check_path(path)
    refuse_folder(path)
    target = Path(path).resolve()
    special = _is_special(path)
    draft = Path(path) if special else target.with_name(f".{uuid.uuid4().hex}.part")
    with writable(path), ExitStack() as cleanup:
        if not special:
            cleanup.callback(draft.unlink, missing_ok=True)
        with draft.open("wb") as file:
            if Path(path).suffix.lower() == ".gz":
                with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                    yield cast(BinaryIO, packed)
            else:
                yield file
        if not special:
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


@contextmanager
def writing(path: PathLike) -> Iterator[TextIO]:
    with writing_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8", newline="\n") as file:
        yield file


def write_text(path: PathLike, text: str) -> None:
    with writing(path) as file:
        file.write(text)


def _probe(folder: Path) -> None:
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(bytes(_PROBE))


def check_room(path: PathLike) -> None:
    """Before the work whose results go to this file."""
    with writable(path):
        if not _is_special(path):
            _probe(Path(path).resolve().parent)


def prepare_folder(path: PathLike) -> Path:
    """Make a folder and prove that it takes files, before the work whose results go there."""
    folder = Path(path)
    with writable(path):
        folder.mkdir(parents=True, exist_ok=True)
        _probe(folder)
    return folder


def _is_standard_input(path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(0), path.stat())
    except OSError:
        return False


def refuse_overwrite(
    output: PathLike | None, *others: PathLike | None, fix: str = "choose another output."
) -> None:
    """`others` are the files that the same command reads or writes."""
    target = Path(output or "")
    if "-" in others and target.is_file() and _is_standard_input(target):
        raise DataError(f"Writing {target} would overwrite standard input, which is in use.", fix)
    named = [Path(path) for path in others if output and output != "-" and path]
    members = [file for path in named if target.is_file() and path.is_dir() for file in files_in(path)]
    for other in named + members:
        if target.is_file() and other.is_file():
            clash = target.samefile(other)
        else:
            clash = not target.exists() and target.resolve() == other.resolve()
        if clash:
            raise DataError(f"Writing {target} would overwrite {other}, which is in use.", fix)
