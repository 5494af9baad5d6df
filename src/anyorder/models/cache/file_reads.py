"""Which of the user's files a piece of their code imports or reads, as Python's audit hook reports them."""

import hashlib
import importlib.util
import inspect
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any


@dataclass
class FileUse:
    read: dict[str, str] = field(default_factory=dict)  # a digest of each, by its path as it was opened
    written: set[Path] = field(default_factory=set)


_NOT_THE_USERS = tuple(
    f"{folder}{os.sep}"
    for folder in (sysconfig.get_path("stdlib"), Path(__file__).parents[2], "/proc", "/sys", "/etc")
)
_watched: ContextVar[FileUse | None] = ContextVar("watched", default=None)
_imported: set[str] = set()  # the files of the modules that watched code was the first to import


def is_users(path: str) -> bool:
    """Whether it is no part of Python, of an installed library or of the system."""
    is_installed = "site-packages" in path or "dist-packages" in path
    return not (is_installed or path.startswith((*_NOT_THE_USERS, "<frozen")))


@lru_cache(maxsize=1024)
def _digest(path: Path, *marks: int) -> str:
    """`marks` change whenever the file does."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_digest(path: str | Path) -> str:
    """Of its contents. It is empty where there is no such file."""
    path, unwatched = Path(path), _watched.set(None)
    try:
        stat = path.stat()
        marks = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        return _digest(path.resolve(), *marks) if path.is_file() else ""
    except (OSError, ValueError):
        return ""
    finally:
        _watched.reset(unwatched)


def sources_of(modules: Iterable[str]) -> dict[str, str]:
    """Those that are the user's own, without importing them."""
    specs = (PathFinder.find_spec(name.partition(".")[0]) for name in modules if name)
    return {
        each.origin: file_digest(each.origin)
        for each in specs
        if each and each.origin and is_users(each.origin)
    }


def _holds_keys(path: Path) -> bool:
    """A .env file, or what is hidden at home outside the project. Keys change while the model does not."""
    apart = set(path.parents) - {Path.cwd(), *Path.cwd().parents}
    hidden = (each for each in (path, *apart) if each.name.startswith("."))
    return path.name.startswith(".env") or any(each.parent == Path.home() for each in hidden)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.rename") or (use := _watched.get()) is None:
        return
    target = arguments[event == "os.rename"]
    if isinstance(target, int) or not is_users(path := os.fsdecode(target)):
        return
    if event == "os.rename" or arguments[2] & (os.O_WRONLY | os.O_RDWR):
        use.written.add(Path(path).absolute())
    elif path.endswith(".pyc"):
        with suppress(ValueError):
            _imported.add(importlib.util.source_from_cache(path))
            # Python then reads the source. Its bytecode cache misses an edit made within the same second.
            raise FileNotFoundError(path)
    elif path not in use.read and (path.endswith(".py") or not _holds_keys(Path(path).absolute())):
        use.read[path] = file_digest(path)


@cache
def _install_hook() -> None:
    sys.addaudithook(_note)


@contextmanager
def watching(use: FileUse) -> Iterator[None]:
    """Notes what this thread or task opens meanwhile."""
    _install_hook()
    before = _watched.set(use)
    try:
        yield
    finally:
        _watched.reset(before)


def forget_imports() -> None:
    """Makes the next model import the user's modules again, as a new process would."""
    for name, module in list(sys.modules.items()):
        if inspect.getattr_static(module, "__file__", None) in _imported:
            del sys.modules[name]
            package, _, child = name.rpartition(".")
            getattr(sys.modules.get(package), "__dict__", {}).pop(child, None)
    _imported.clear()
    importlib.invalidate_caches()
