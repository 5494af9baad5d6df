"""JSON values by key, in one file that several processes may share."""

import hashlib
import json
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from anyorder.errors import DataError, warn
from anyorder.models.cache import entries
from anyorder.models.cache.database import FORMAT, Database, cache_path, files_of

SIGNATURES = "signatures"  # a kind of entry that holds no result
_TRIAL_ENTRY = " " * 16_384  # more than is left free in a page


def digest(*parts: object) -> bytes:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=20).digest()


def _close(database: Database, lock: AbstractContextManager[object]) -> None:
    """At exit after Ctrl-C, another thread may still be storing a reply."""
    with lock:
        database.close()


class Store:
    """One model's part of the cache. Trouble brings one warning: it may cost calls, never a result.

    `keeps` is false once a write has failed. One is tried at the start, before anything is paid for.
    """

    def __init__(self, model: str) -> None:
        self._model, self._database = model, Database(cache_path())
        self._lock, self.keeps = threading.Lock(), True
        self.close = weakref.finalize(self, _close, self._database, self._lock)
        self.put(b"trial", SIGNATURES, _TRIAL_ENTRY)
        self.delete([b"trial"])

    def _run(self, statement: str, *values: object) -> tuple[object, ...] | None:
        if not (self.keeps or statement.startswith("SELECT")):
            return None
        with self._lock:
            try:
                return next(iter(self._database.execute(statement, *values)), None)
            except (OSError, sqlite3.Error) as error:
                if self.keeps:
                    self.keeps = False
                    warn(
                        f"The cache at {self._database.path} cannot be written ({error}). This run's results "
                        "will not be kept, so a second run pays for them again. Make room for it, or set "
                        "ANYORDER_CACHE_DIR to a folder that can be written."
                    )
                return None

    def get(self, key: bytes) -> Any:
        """The value, or None."""
        row = self._run("SELECT value, checksum FROM entries WHERE key = ?", key)
        if row and isinstance(row[0], str) and row[1] == digest(key.hex(), row[0]):
            return json.loads(row[0])
        return None

    def _insert(self, on_conflict: str, key: bytes, kind: str, value: Any) -> None:
        text = json.dumps(value)
        entry = (key, self._model, kind, text, digest(key.hex(), text))
        self._run(f"INSERT OR {on_conflict} INTO entries VALUES (?, ?, ?, ?, ?)", *entry)

    def put(self, key: bytes, kind: str, value: Any) -> None:
        self._insert("REPLACE", key, kind, value)

    def setdefault(self, key: bytes, kind: str, value: Any) -> Any:
        """Of several processes that get here at once, one sets the value, and all are given it."""
        if (stored := self.get(key)) is None:
            self._insert("IGNORE", key, kind, value)
            stored = self.get(key)
        return value if stored is None else stored

    def delete(self, keys: Iterable[bytes]) -> None:
        for key in keys:
            self._run("DELETE FROM entries WHERE key = ?", key)


def describe() -> dict[str, Any]:
    """Where the cache is, its size, and its entries by model and kind. `damage` is what had to be mended."""
    path, models = cache_path(), dict[str, dict[str, int]]()
    with closing(Database(path)) as database:
        counts = "SELECT model, kind, COUNT(*) FROM entries WHERE kind != ? GROUP BY 1, 2"
        with _explained(path):
            for model, kind, count in database.execute(counts, SIGNATURES) if path.exists() else ():
                models.setdefault(str(model), {})[str(kind)] = count
    return {
        "cache_format": FORMAT,
        "path": str(path),
        "models": models,
        "damage": database.damage or None,
        "bytes": sum(each.stat().st_size for each in files_of(path)),
    }


def mean_reply_tokens(model: str) -> float | None:
    """The output tokens of the model's latest written replies, with their thinking."""
    latest = "SELECT value FROM entries WHERE model = ? AND kind = 'replies' ORDER BY rowid DESC LIMIT 200"
    with closing(Database(cache_path())) as database, suppress(OSError, sqlite3.Error, ValueError):
        rows = database.execute(latest, model) if cache_path().exists() else []
        return fmean(entries.decode("chat", json.loads(value)).output_tokens for [value] in rows) or None
    return None


def clear(model: str | None = None) -> None:
    """Of one model, or of all. Processes that have the cache open go on unharmed."""
    if not cache_path().exists():
        return
    with closing(Database(cache_path())) as database, _explained(cache_path()):
        try:
            database.execute("DELETE FROM entries WHERE ? IS NULL OR model = ?", model, model)
            database.execute("VACUUM")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.Error:  # no room to rewrite it
            if model is not None:
                raise
            database.delete()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise DataError(
            f"The cache at {path} cannot be used ({error}).",
            "make room for it and let it be written, or delete it with `anyorder cache --clear`.",
        ) from None
