"""JSON values by key, in one SQLite file that several processes may share."""

import hashlib
import json
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import platformdirs

from anyorder.errors import warn

FORMAT = 1
SIGNATURES = "signatures"  # a kind of entry that holds no result
_PATIENCE = 30  # seconds to wait for another process
_TABLE = (
    "CREATE TABLE IF NOT EXISTS entries "
    "(key BLOB PRIMARY KEY, model TEXT, kind TEXT, value TEXT, checksum BLOB)"
)


def cache_path() -> Path:
    folder = os.environ.get("ANYORDER_CACHE_DIR") or platformdirs.user_cache_dir("anyorder")
    return Path(folder) / f"cache-{FORMAT}.sqlite"


def digest(*parts: object) -> bytes:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=20).digest()


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)  # replies may be private
    db = sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False)
    db.text_factory = lambda raw: raw.decode(errors="replace")  # corruption then fails its checksum
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            db.executescript(f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; {_TABLE}")
            return db
        except sqlite3.Error as error:
            # SQLite does not wait for a process that is switching the same new file to WAL.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                db.close()
                raise
            time.sleep(0.02)


class Store:
    """One model's part of the cache. Trouble brings one warning: it may cost speed, never a result."""

    def __init__(self, model: str) -> None:
        self._model, self._path = model, cache_path()
        self._lock, self._troubled = threading.Lock(), False
        self._db: sqlite3.Connection | None = None
        try:
            self._db = _connect(self._path)
            weakref.finalize(self, self._db.close)
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        if not self._troubled:
            self._troubled = True
            warn(
                f"Going on without the cache at {self._path} ({error}). "
                "If it is corrupt or its disk is full, run `anyorder cache --clear`."
            )

    def _run(self, statement: str, *values: object) -> tuple[object, ...] | None:
        with self._lock:
            try:
                return self._db.execute(statement, values).fetchone() if self._db else None
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_FULL:  # a full one can be read
                    self._db = None
                self._give_up(error)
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


def _files() -> list[Path]:
    paths = (Path(f"{cache_path()}{suffix}") for suffix in ("", "-wal", "-shm"))
    return [path for path in paths if path.exists()]


def describe() -> dict[str, Any]:
    """Where the cache is, its size, and its entries by model and kind."""
    contents: dict[str, Any] = {
        "cache_format": FORMAT,
        "path": str(cache_path()),
        "models": {},
        "damage": None,
    }
    try:
        if cache_path().exists():
            with closing(_connect(cache_path())) as db:
                for model, kind, count in db.execute(
                    "SELECT model, kind, COUNT(*) FROM entries WHERE kind != ? GROUP BY 1, 2", [SIGNATURES]
                ):
                    contents["models"].setdefault(str(model), {})[str(kind)] = count
    except sqlite3.Error as error:
        contents["damage"] = str(error)
    return contents | {"bytes": sum(path.stat().st_size for path in _files())}


def clear(model: str | None = None) -> None:
    """Of one model, or of all. Processes that have the cache open go on unharmed."""
    if not cache_path().exists():
        return
    try:
        with closing(_connect(cache_path())) as db:
            db.execute("DELETE FROM entries WHERE ? IS NULL OR model = ?", (model, model))
            db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.Error:  # corrupt, or no room to rewrite it
        if model is not None:
            raise
        for path in _files():
            path.unlink()
