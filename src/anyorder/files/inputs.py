"""The bytes of a file or a pipe, which can be gone through more than once. Gzip is unpacked."""

import gzip
import io
import os
import stat
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, BinaryIO, TypeGuard, cast

from anyorder.errors import DataError, brief
from anyorder.files import hub
from anyorder.formatting import shortened

PathLike = str | os.PathLike[str]
MAX_PACKING = 500  # times the packed size; real data stays far below it
_ALWAYS_UNPACKED = 32_000_000  # bytes
_CHUNK = 1 << 16


def is_path(value: object) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike)


def one_or_several(given: Any) -> list[Any]:
    """None is none, and a text or a path is one."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not is_path(given) else [given]


def check_path(path: object) -> None:
    if not is_path(path):
        raise DataError(f"The path is {brief(path)}.", "give a file's path, as a string or a Path.")


def source_name(path: PathLike) -> str:
    check_path(path)
    return "standard input" if path == "-" else os.fspath(path)


def ending(path: PathLike | None) -> str:
    """The format that a name claims: "csv" for `Train.CSV.gz`."""
    return PurePath(str(path).lower().removesuffix(".gz")).suffix[1:]


def check_unpacked(name: str, unpacked: int, packed: int) -> None:
    if unpacked > max(_ALWAYS_UNPACKED, MAX_PACKING * packed):
        raise DataError(
            f"{name} unpacks to over {MAX_PACKING} times its size.",
            "if you trust it, unpack it yourself, or export it as CSV or JSON Lines.",
        )


def _is(path: PathLike, kind: int) -> bool:
    """`Path.is_dir` and its like raise for a text that is too long to be a path."""
    with suppress(OSError, ValueError):
        return stat.S_IFMT(Path(path).stat().st_mode) == kind
    return False


class _Spool:
    """What a pipe has given so far. It asks for more only when a reader needs it."""

    def __init__(self, pipe: io.FileIO) -> None:
        self._pipe, self._ended = pipe, False
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.size = 0
        for file in (pipe, self._file):
            weakref.finalize(self, file.close).atexit = False  # a thread may still be reading at exit

    def pull(self) -> bool:
        chunk = b"" if self._ended else self._pipe.read(_CHUNK)
        self._file.seek(self.size)
        self.size += self._file.write(chunk)
        self._ended = not chunk
        return bool(chunk)

    def read(self, offset: int, size: int) -> bytes:
        while offset >= self.size and self.pull():
            pass
        self._file.seek(offset)
        return self._file.read(size)


class _Seekable(io.RawIOBase):
    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class _Replay(_Seekable):
    def __init__(self, spool: _Spool) -> None:
        self._spool, self._offset = spool, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        while whence == os.SEEK_END and self._spool.pull():
            pass
        self._offset = offset + (0, self._offset, self._spool.size)[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        chunk = self._spool.read(self._offset, len(buffer))
        buffer[: len(chunk)] = chunk
        self._offset += len(chunk)
        return len(chunk)


class _Unpacked(_Seekable):
    def __init__(self, packed: BinaryIO, name: str) -> None:
        self._packed, self._name = packed, name
        self._file = gzip.GzipFile(fileobj=packed)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        while whence == os.SEEK_END and self.read(_CHUNK):  # through the check, not round it
            pass
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._file.readinto1(buffer)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DataError(f"{self._name} is corrupt gzip ({error}).", "get the file again.") from None
        check_unpacked(self._name, self._file.tell(), self._packed.tell())
        return size


class Input:
    """A path, an `hf://` path, or `-` for standard input."""

    def __init__(self, path: PathLike) -> None:
        self.name, self._path = source_name(path), path
        if hub.is_on_hub(path):
            self._path, *others = hub.download(path)
            if others:
                raise DataError(f"{self.name} names {len(others) + 1} files.", "name one of them.")
        self.piped = path == "-" or _is(path, stat.S_IFIFO) or _is(path, stat.S_IFCHR)
        self._spool = _Spool(self._raw()) if self.piped else None

    def _raw(self) -> io.FileIO:
        try:
            # Not sys.stdin's own buffer: Python aborts at exit if a thread is still blocked on that.
            is_stdin = self._path == "-"
            return io.FileIO(sys.stdin.fileno() if is_stdin else self._path, closefd=not is_stdin)
        except (OSError, ValueError) as error:
            fix = "name a file in it." if is_folder(self._path) else "check the path and its permissions."
            cause = f"Cannot read {shortened(self.name, 300)}: {getattr(error, 'strerror', error)}."
            raise DataError(cause, fix) from error

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with io.BufferedReader(_Replay(self._spool) if self._spool else self._raw(), _CHUNK) as file:
            packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            yield cast(BinaryIO, io.BufferedReader(_Unpacked(file, self.name), _CHUNK) if packed else file)

    def start(self) -> bytes:
        """The first four bytes, which tell most formats apart."""
        with self.open() as file:
            return file.read(4)


def is_folder(path: PathLike) -> bool:
    """`Path` would take "" for the current folder. A pattern on the Hub counts as a folder."""
    if hub.is_on_hub(path):
        first, *others = hub.download(path)
        return bool(others) or first.is_dir()
    return os.fspath(path) not in ("", "-") and _is(path, stat.S_IFDIR)


def files_in(folder: PathLike) -> list[Path]:
    """At any depth, sorted, without hidden files and Excel's lock files."""
    if hub.is_on_hub(folder):
        return [
            file for each in hub.download(folder) for file in (files_in(each) if each.is_dir() else [each])
        ]
    files = []
    for parent, folders, names in os.walk(folder, onerror=_unreadable, followlinks=True):
        here = Path(parent).resolve()
        # A link to a folder above would never end.
        folders[:] = [f for f in folders if f[0] != "." and not here.is_relative_to((here / f).resolve())]
        files += [Path(parent, name) for name in names if not name.startswith((".", "~$"))]
    return sorted(files)


def _unreadable(error: OSError) -> None:
    raise DataError(f"Cannot read {error.filename}: {error.strerror}.", "check its permissions.")
