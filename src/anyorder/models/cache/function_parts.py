"""What a function is made of, as it stands in memory: its code, and all that the code refers to."""

import dis
import hashlib
import json
import os
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from enum import Enum
from functools import lru_cache, partial
from numbers import Number
from pathlib import PurePath
from types import BuiltinMethodType, CodeType, FunctionType, GenericAlias, MethodType, ModuleType, NoneType
from typing import Any, NamedTuple

import numpy as np

from anyorder.formatting import shortened
from anyorder.masking import is_secret
from anyorder.models.cache.file_reads import absolute, is_users
from anyorder.models.cache.store import digest

_SCALARS = (NoneType, Number, str, bytes, np.generic, PurePath, date, timedelta)
_PLAIN = (*_SCALARS, Enum, re.Pattern, range, GenericAlias)
_COLLECTIONS = (dict, list, tuple, deque, set, frozenset, np.ndarray)
_HOLDERS: dict[type, tuple[str, ...]] = {
    partial: ("func", "args", "keywords"),
    MethodType: ("__func__", "__self__"),
    BuiltinMethodType: ("__qualname__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
}
# The standard library's other objects, such as loggers, locks and generators, belong to the process.
_WITH_SETTINGS = ("argparse", "functools", "string", "types", "typing")
_TELLING = ("__wrapped__", "__args__", "__annotations__", "__doc__", "__pydantic_fields__")
_ADDRESS = ("_base_url", "_uri_reference")  # where httpx and the vendors' clients keep it
_VARIABLE = re.compile(r"[A-Z][A-Z\d_]*")  # a text that may name one in the environment
_LARGE = 64  # items, past which a collection is one part
_MOST_PARTS = 5000
_LONGEST_PATH = 1000
_DAY = 86_400


class _Code(NamedTuple):
    digest: str  # which comments and line numbers leave as it is
    names: frozenset[str]
    texts: frozenset[str]
    imports: frozenset[str]


@lru_cache(maxsize=4096)
def _read_code(code: CodeType) -> _Code:
    inner = [_read_code(each) for each in code.co_consts if isinstance(each, CodeType)]
    constants = [
        sorted(map(repr, each)) if isinstance(each, frozenset) else repr(each)
        for each in code.co_consts
        if not isinstance(each, CodeType)
    ]
    texts = (each for each in code.co_consts if isinstance(each, str))
    imports = (each.argval for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME")
    return _Code(
        digest(code.co_code.hex(), code.co_names, constants, [each.digest for each in inner]).hex(),
        frozenset(code.co_names).union(*(each.names for each in inner)),
        frozenset(texts).union(*(each.texts for each in inner)),
        frozenset(imports).union(*(each.imports for each in inner)),
    )


def _is(value: object, *kinds: type) -> bool:
    """`isinstance` would wake a library's lazy proxy."""
    return issubclass(type(value), kinds)


def _is_users_module(name: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)
    return is_users(file) if file else name not in sys.stdlib_module_names


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names and not _is_users_module(module)


def _attributes(value: object) -> dict[str, Any]:
    """A library keeps its settings under public names, and its connections under private ones."""
    module = str(type(value).__module__)
    if _is_standard(module) and module not in _WITH_SETTINGS:
        return {}
    state: Any = object.__getstate__(value)
    held = {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else dict(state or {})
    if _is_users_module(module):
        return held
    return {
        name: each
        for name, each in held.items()
        if name.endswith(_TELLING + _ADDRESS) or not name.startswith("_")
    }


def _as_json(value: Any) -> object:
    if _is(value, *_PLAIN):
        return repr(value)
    if _is(value, np.ndarray):
        return value.tolist() if value.dtype.hasobject else hashlib.sha256(value.tobytes()).hexdigest()
    return sorted(map(repr, value)) if _is(value, set, frozenset) else _attributes(value)


def _cells(function: FunctionType) -> dict[str, Any]:
    held = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            held[name] = cell.cell_contents
    return held


class FunctionParts:
    """The user's code is followed all the way. A library's counts by its name, and perhaps its version."""

    def __init__(self, function: Callable[..., Any], *, with_versions: bool = True) -> None:
        self._function, self._with_versions = function, with_versions
        self._large: dict[tuple[int, int], tuple[object, str]] = {}
        self._latest: dict[str, str] = {}
        self._state: set[str] = set()  # the parts that the function itself changes
        self.imports: set[str] = set()  # the modules that its code imports only when it runs
        self.paths: dict[str, str] = {}  # the file that each short text would name

    def _version(self, module: object) -> str:
        library = sys.modules.get(str(module).partition(".")[0]) if self._with_versions else None
        return str(getattr(library, "__dict__", {}).get("__version__"))

    def digests(self) -> dict[str, str]:
        """Of each part, by the way to it. A new key, or another time of day, is no new model."""
        keys = {value for name, value in os.environ.items() if _is_key(name, value)}
        found: dict[str, str] = {}
        seen: dict[object, object] = {}  # it holds each value, so that no other can take its id
        waiting = deque[tuple[str, Any, frozenset[str]]]([("", self._function, frozenset())])
        while waiting and len(found) < _MOST_PARTS:
            path, value, words = waiting.popleft()
            if _is(value, str) and (value in keys or _is_key(path.rpartition(".")[2], value)):
                continue
            if _is_clock_reading(value) or (path in self._state and _size(value) > _LARGE):
                continue
            if _is(value, str, PurePath) and len(str(value)) < _LONGEST_PATH:
                self.paths[path] = absolute(str(value))
            if _is(value, FunctionType):
                code = _read_code(value.__code__)
                words = code.names | code.texts
            itself, held = self._open(value, words)
            found[path] = digest(type(value).__qualname__, itself).hex()
            if (visit := (id(value), _is(value, ModuleType) and words)) not in seen:
                seen[visit] = value
                waiting += ((f"{path}.{name}".lstrip("."), each, words) for name, each in held.items())
        self._latest = {path: each for path, each in found.items() if path not in self._state}
        return self._latest

    def own_changes(self) -> set[str]:
        """Call it after the function has run: what has changed since `digests` is its state, from now on."""
        before, after = self._latest, self.digests()
        self._state |= {path for path, was in before.items() if after.get(path, was) != was}
        return self._state

    def _open(self, value: Any, words: frozenset[str]) -> tuple[object, Mapping[str, Any]]:
        """What it is itself, and what it holds. Of a module, that is what the code's `words` name."""
        if _is(value, *_PLAIN):
            return repr(value), {}
        if _is(value, FunctionType):
            return self._open_function(value)
        if _is(value, ModuleType):
            own = {} if _is_standard(value.__name__) else vars(value)
            named = {name: own[name] for name in sorted(words) if name in own and not name.startswith("__")}
            return (value.__name__, self._version(value.__name__)), named
        if _is(value, type):
            return self._open_class(value)
        if _is(value, *_COLLECTIONS):
            return self._open_collection(value)
        if names := _HOLDERS.get(type(value)):
            return None, {name: getattr(value, name) for name in names}
        return None, {"__class__": type(value), **_attributes(value)}

    def _open_function(self, function: FunctionType) -> tuple[object, Mapping[str, Any]]:
        held = _cells(function) | {"defaults": (function.__defaults__, function.__kwdefaults__)}
        if not is_users(function.__code__.co_filename):
            return (function.__qualname__, self._version(function.__globals__.get("__name__"))), held
        code, scope = _read_code(function.__code__), function.__globals__
        self.imports |= code.imports
        return code.digest, {
            **{name: sys.modules[name] for name in sorted(code.imports) if name in sys.modules},
            **{name: scope[name] for name in sorted(code.names) if name in scope and name[:2] != "__"},
            **{f"${name}": os.environ.get(name) for name in sorted(code.texts) if _VARIABLE.fullmatch(name)},
            **held,
        }

    def _open_class(self, kind: type) -> tuple[object, Mapping[str, Any]]:
        if not _is_users_module(str(kind.__module__)):
            return (kind.__qualname__, self._version(kind.__module__)), {}
        members = {
            name: each
            for name, each in list(vars(kind).items())
            if name in _TELLING or _is(each, FunctionType) or not name.startswith("__")
        }
        return kind.__qualname__, {**members, "__bases__": kind.__bases__}

    def _open_collection(self, value: Any) -> tuple[object, Mapping[str, Any]]:
        if (size := _size(value)) > _LARGE:  # read once, since a corpus would slow every batch
            if (id(value), size) not in self._large:
                self._large[id(value), size] = value, _whole(value)
            return (size, self._large[id(value), size][1]), {}
        if _is(value, dict):
            entries = {_step(key): each for key, each in list(value.items())}
            return list(entries), entries
        if _is(value, list, tuple, deque):
            return size, {f"{k}/{size}": each for k, each in enumerate(list(value))}
        return _whole(value), {}


def describe_parts(paths: Iterable[str]) -> str:
    return shortened(", ".join(path or "its code" for path in paths), 100)


def _size(value: Any) -> int:
    if _is(value, np.ndarray):
        return int(value.size)
    return len(value) if _is(value, *_COLLECTIONS) else 0


def _is_clock_reading(value: Any) -> bool:
    """Such as when the run began. Nobody writes a setting with so many digits."""
    if type(value) is datetime and value.microsecond:
        return abs(value.timestamp() - time.time()) < _DAY
    if type(value) is not float or round(value, 4) == value:
        return False
    return any(abs(value - now) < min(_DAY, now / 2) for now in (time.time(), time.monotonic()))


def _is_key(name: str, value: str) -> bool:
    return is_secret(name, value) and bool(re.fullmatch(r"(Bearer )?\S{8,}", value))


def _step(key: object) -> str:
    """The ways to the parts are stored, and a key may be a prompt."""
    text = str(key) if _is(key, *_PLAIN, tuple) else type(key).__qualname__
    return text if re.fullmatch(r"[\w-]{1,24}", text) else digest(text).hex()[:8]


def _whole(value: object) -> str:
    try:
        return digest(json.dumps(value, default=_as_json, skipkeys=True)).hex()
    except (ValueError, RuntimeError):  # it holds itself, or another thread is changing it
        return ""
