"""Which of the user's files a piece of their code imports or reads, as Python's audit hook reports them."""

import hashlib
import importlib.util
import inspect
import math
import os
import re
import sys
import sysconfig
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from anyorder.models.cache.store import digest


@dataclass
class FileUse:
    read: dict[str, str] = field(default_factory=dict)  # a digest of each, by its path as it was opened
    written: set[str] = field(default_factory=set)  # absolute paths
    child_started: float = math.inf  # when it first ran another program


_SYSTEM = (sysconfig.get_path("stdlib"), "/proc", "/sys", "/etc", "/bin", "/usr/bin")
_NOT_THE_USERS = tuple(f"{folder}{os.sep}" for folder in (*_SYSTEM, Path(__file__).parents[2]))
_KEY_FILE = re.compile(r"/\.env[^/]*$|/run/secrets/|[/._-](token|secrets|credentials|api.?keys?)(\.\w+)?$")
_EVENTS = {"open", "os.rename", "os.listdir", "os.scandir", "os.system", "subprocess.Popen"}
_LISTERS = ("anyorder", "glob", "os", "pathlib")  # modules that list a folder for their caller
_SHELL = ["/bin/sh", "-c"]
_TICK = 0.01  # seconds by which a file's time can lag the clock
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
    """Of its contents, or a folder's names. It is empty where there is no such file."""
    path, unwatched = Path(path), _watched.set(None)
    try:
        if path.is_dir():
            return digest(sorted(each.name for each in path.glob("[!._]*"))).hex()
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


def absolute(path: str) -> str:
    return os.path.abspath(path)  # noqa: PTH100 - `Path.absolute` keeps "..", and `resolve` asks the disk


def _holds_keys(path: Path) -> bool:
    """By its name, or as hidden at home outside the project. Keys change while the model does not."""
    apart = set(path.parents) - {Path.cwd(), *Path.cwd().parents}
    hidden = (each for each in (path, *apart) if each.name.startswith("."))
    return bool(_KEY_FILE.search(path.as_posix())) or any(each.parent == Path.home() for each in hidden)


def _is_listed_by_user() -> bool:
    """Imports and libraries list folders too, such as the one that results go to."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _LISTERS:
            return is_users(frame.f_code.co_filename)
    return False


def _note_read(use: FileUse, path: str) -> None:
    is_new = is_users(path) and path not in use.read
    if is_new and (path.endswith(".py") or not _holds_keys(Path(path).absolute())):
        use.read[path] = file_digest(path)


def _note_program(use: FileUse, command: Iterable[Any]) -> None:
    """What it reads cannot be seen, so the files that it is given stand for that."""
    use.child_started = min(use.child_started, time.time())
    words = list(map(os.fsdecode, command))
    for path in filter(os.path.isfile, words[-1].split() if words[:2] == _SHELL else words):
        _note_read(use, path)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    # The hook outlives this module, whose names are None while Python exits.
    if not _EVENTS or event not in _EVENTS or (use := _watched.get()) is None:
        return
    if event in ("os.system", "subprocess.Popen"):
        _note_program(use, [*_SHELL, arguments[0]] if event == "os.system" else arguments[1])
        return
    target = arguments[event == "os.rename"]
    if isinstance(target, int) or not is_users(path := os.fsdecode(target or ".")):
        return
    if event == "os.rename" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        use.written.add(absolute(path))
    elif path.endswith(".pyc"):
        with suppress(ValueError):
            _imported.add(importlib.util.source_from_cache(path))
            # Python then reads the source. Its bytecode cache misses an edit made within the same second.
            raise FileNotFoundError(path)
    elif (event == "open" and not Path(path).is_dir()) or _is_listed_by_user():
        _note_read(use, path)


def _is_output(path: str, child_started: float) -> bool:
    """Of a file that was read: whether it is gone again, or was written by a program that the code ran."""
    try:
        return Path(path).stat().st_mtime > child_started - _TICK
    except OSError:
        return True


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
        found = [path for path, content in list(use.read.items()) if content]
        use.written.update(absolute(path) for path in found if _is_output(path, use.child_started))


def forget_imports() -> None:
    """Makes the next model import the user's modules again, as a new process would."""
    for name, module in list(sys.modules.items()):
        if inspect.getattr_static(module, "__file__", None) in _imported:
            del sys.modules[name]
            package, _, child = name.rpartition(".")
            getattr(sys.modules.get(package), "__dict__", {}).pop(child, None)
    _imported.clear()
    importlib.invalidate_caches()
