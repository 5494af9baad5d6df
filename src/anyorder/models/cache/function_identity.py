"""Telling the user's function from another under the same name.

Its record has a digest of each of its parts and of each file that it was seen to read, and the snapshots that
its replies named. What the function itself changes, such as a counter or a log, is None there.
"""

import contextlib
import os
import re
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any

from anyorder.models.cache.file_reads import FileUse, absolute, file_digest, sources_of, watching
from anyorder.models.cache.function_parts import FunctionParts, describe_parts
from anyorder.models.cache.identity import Batch, Identity, bind, record_key
from anyorder.models.cache.store import SIGNATURES, Store, digest
from anyorder.models.protocol import ModelChanged
from anyorder.models.retries import logger

_FILE, _SNAPSHOT = "the file ", "the snapshot of "
_DATE = r"[-@_]\d[\d-]{2,}$"  # as in gpt-4o-2024-08-06. One function may well call several models.
_UNKNOWN = "unknown"  # a file has changed, and the function may or may not read it again

_Record = dict[str, str | None]


def _of_files(reads: Mapping[str, str]) -> dict[str, str]:
    return {_FILE + path: content for path, content in reads.items()}


def _inputs(use: FileUse) -> dict[str, str]:
    return _of_files(
        {path: each for path, each in list(use.read.items()) if absolute(path) not in use.written}
    )


class FunctionIdentity(Identity):
    """`loaded` has the files that were read to make the function, as they were then."""

    def __init__(
        self, function: Callable[..., Any], name: str, fingerprint: str | None, loaded: FileUse
    ) -> None:
        super().__init__(None if fingerprint is None else Store(name), fingerprint or "")
        self._name, self._bare, self._parts = name, self.fingerprint, FunctionParts(function)
        self._loaded, self._used, self._written = _inputs(loaded), dict[str, str](), set[str]()
        self._number, self._record, self._new_snapshots = 0, _Record(), _Record()
        self._lock, self._batches = threading.Lock(), 0

    @contextlib.asynccontextmanager
    async def batch(self, kind: str) -> AsyncIterator[Batch]:
        with self.calls() as batch:
            yield batch

    @contextlib.contextmanager
    def calls(self) -> Iterator[Batch]:
        """Goes round a batch of calls. Which function it is can be told only while no call runs."""
        with self._lock:
            if not self._batches:
                self._record |= self._new_snapshots
                self._new_snapshots.clear()
                if self.store:
                    self._recognise(self.store)
            self._batches += 1
        try:
            yield Batch(self.fingerprint)
        finally:
            with self._lock:
                self._batches -= 1
                if self.store and not self._batches:
                    self._note_own_changes()

    def _note_own_changes(self) -> None:
        state = self._parts.own_changes()
        self._note({key: None for key in self._record if key in state or self._is_own(key)})

    def files(self) -> list[str]:
        known = self._loaded | self._used | self._record
        return [key.removeprefix(_FILE) for key in known if key.startswith(_FILE)]

    def _is_own(self, key: str) -> bool:
        """Whether it is a file that the calls write, that file's folder, or a value that names the file."""
        if not key.startswith(_FILE):
            return self._parts.paths.get(key) in self._written
        return not self._written.isdisjoint({path := absolute(key.removeprefix(_FILE)), path + os.sep})

    @contextlib.contextmanager
    def call(self) -> Iterator[None]:
        """Goes round each call of the function."""
        use = FileUse()
        try:
            with watching(use) if self.store else contextlib.nullcontext():
                yield
        finally:
            if not use.written <= self._written:
                self._add_written(use.written)
            for key, content in _inputs(use).items():
                if not self._is_own(key):
                    self._used[key] = content
                    self._confirm(key, content)

    def _add_written(self, paths: set[str]) -> None:
        """Noted at once, since the run may be killed, and the next would find those files changed."""
        with self._lock:
            self._written |= paths | {os.path.split(path)[0] + os.sep for path in paths}
            if any(was and self._is_own(key) for key, was in self._record.items()):
                self._note_own_changes()

    def answered_by(self, snapshot: str) -> None:
        """No call can ask for the snapshot beforehand, so a new one is kept for the next run."""
        key = _SNAPSHOT + re.sub(_DATE, "", snapshot)
        try:
            self._confirm(key, snapshot)
        except ModelChanged:
            if self.store:
                self.store.put(digest(self._bare, key), SIGNATURES, snapshot)
            else:
                self._new_snapshots[key] = snapshot
            raise

    def _confirm(self, key: str, value: str) -> None:
        with self._lock:
            if (was := self._record.get(key, _UNKNOWN)) == _UNKNOWN:
                self._note({key: value})
            elif was not in (None, value):
                raise ModelChanged.of(self._name, f"{key} is another")

    def _note(self, news: Mapping[str, str | None]) -> None:
        if news.items() <= self._record.items():
            return
        self._record.update(news)
        if self.store:  # another process may have added to it
            key = record_key(self._bare, self._number)
            self.store.put(key, SIGNATURES, (self.store.get(key) or {}) | self._record)

    def _recognise(self, store: Store) -> None:
        parts = self._parts.digests()
        for key, content in self._used.items():
            if not key.endswith(".py") and file_digest(key.removeprefix(_FILE)) != content:
                self._used[key] = _UNKNOWN
        self._loaded = _of_files(sources_of(self._parts.imports)) | self._loaded
        now, changes = parts | self._loaded | self._used, list[str]()

        def present(key: str) -> Any:
            if key in now:
                return now[key]
            if key.startswith(_FILE):
                return file_digest(key.removeprefix(_FILE))
            return store.get(digest(self._bare, key)) if key.startswith(_SNAPSHOT) else None

        def matches(seen: _Record) -> bool:
            changes[:] = [
                key for key, was in seen.items() if was is not None and present(key) not in (None, was)
            ]
            return not changes

        before = self._number
        self._number, self._record = bind(store, self._bare, now, matches)
        self.fingerprint = self._bare + (f" {self._number}" if self._number else "")
        if self._number != before and changes and self._record == now:
            what = describe_parts(changes)
            logger.warning(
                "%s differs from its last version in %s, so earlier replies are not reused.", self._name, what
            )
