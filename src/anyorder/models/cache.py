"""A Model that keeps another's answers on disk, so that nothing is paid for twice."""

import hashlib
import json
import os
import sqlite3
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from anyorder.errors import warn
from anyorder.models.protocol import Model, ModelInfo, OnScores, Prompt, PromptError, Scores

FORMAT = 1


def cache_path() -> Path:
    folder = os.environ.get("ANYORDER_CACHE_DIR") or platformdirs.user_cache_dir("anyorder")
    return Path(folder) / f"scores-{FORMAT}.sqlite"


def _digest(*parts: object) -> bytes:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=20).digest()


class _Store:
    """Keys to scores in SQLite. Trouble turns it off with one warning: it may cost speed, never a result."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            weakref.finalize(self, self._db.close)
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)
        self._run("PRAGMA journal_mode=WAL")
        self._run("PRAGMA synchronous=NORMAL")
        self._run("CREATE TABLE IF NOT EXISTS scores (key BLOB PRIMARY KEY, value TEXT, checksum BLOB)")

    def _give_up(self, error: Exception) -> None:
        self._db = None
        warn(f"Going on without the cache at {self._path} ({error}). If it is damaged, delete that file.")

    def _run(self, statement: str, *values: object) -> tuple[object, ...] | None:
        with self._lock:
            try:
                return self._db.execute(statement, values).fetchone() if self._db else None
            except sqlite3.Error as error:
                self._give_up(error)
                return None

    def get(self, key: bytes) -> Scores | None:
        row = self._run("SELECT value, checksum FROM scores WHERE key = ?", key)
        if row is None or not isinstance(row[0], str) or row[1] != _digest(key.hex(), row[0]):
            return None
        logprobs, tokens, lengths = json.loads(row[0])
        return Scores(tuple(logprobs), tokens, tuple(lengths))

    def put(self, key: bytes, scores: Scores) -> None:
        value = json.dumps([scores.logprobs, scores.tokens, scores.lengths])
        self._run("INSERT OR REPLACE INTO scores VALUES (?, ?, ?)", key, value, _digest(key.hex(), value))


class CachedModel:
    """`fingerprint` must cover everything but the prompt that can change a value."""

    def __init__(self, model: Model, fingerprint: str) -> None:
        self._model = model
        self._fingerprint = fingerprint
        self._store = _Store(cache_path())

    @property
    def info(self) -> ModelInfo:
        return self._model.info

    @property
    def tokens_computed(self) -> int:
        return self._model.tokens_computed

    def fresh(self) -> Model:
        return self._model.fresh()

    def label_logprobs(
        self, prompts: Sequence[Prompt], labels: Sequence[Sequence[str]], on_scores: OnScores | None = None
    ) -> list[Scores]:
        return self._ask("label_logprobs", prompts, labels, on_scores)

    def continuation_logprobs(
        self, prompts: Sequence[Prompt], texts: Sequence[Sequence[str]], on_scores: OnScores | None = None
    ) -> list[Scores]:
        return self._ask("continuation_logprobs", prompts, texts, on_scores)

    def _ask(
        self, verb: str, prompts: Sequence[Prompt], texts: Sequence[Sequence[str]], on_scores: OnScores | None
    ) -> list[Scores]:
        keys = [
            _digest(
                self._fingerprint, verb, prompt.system, prompt.user, prompt.reply, prompt.history, list(asked)
            )
            for prompt, asked in zip(prompts, texts, strict=True)
        ]
        found: dict[int, Scores] = {}
        missed: list[int] = []

        def finish(index: int, scores: Scores) -> None:
            found[index] = scores
            if on_scores:
                on_scores(index, scores)

        def save(place: int, scores: Scores) -> None:
            # At once, so that an interrupted batch keeps what it has paid for.
            self._store.put(keys[missed[place]], scores)
            finish(missed[place], scores)

        for index, key in enumerate(keys):
            if (held := self._store.get(key)) is None:
                missed.append(index)
            else:
                finish(index, held)
        if missed:
            try:
                getattr(self._model, verb)([prompts[i] for i in missed], [texts[i] for i in missed], save)
            except PromptError as error:
                error.at(missed[error.index])
                raise
        return [found[index] for index in range(len(keys))]
