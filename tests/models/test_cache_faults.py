"""A cache that is full, damaged or someone else's."""

import base64
import hashlib
import json
import os
import pickle
import sqlite3
import stat
import subprocess
import sys
import threading
import warnings
from contextlib import closing
from datetime import date
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import anyorder as ao
from anyorder.models.cache.database import Database
from anyorder.models.cache.store import Store
from anyorder.models.request import Request
from tests.support.jobs import COMMANDS, model

pytestmark = pytest.mark.usefixtures("empty_cache")
PAGE = 4096


@pytest.fixture
def file(tmp_path):
    return tmp_path / "cache" / "cache-1.sqlite"


def paid(name="mine", count=300, words=20):
    chat = ao.chat_model(lambda messages: f"{'word ' * words}ANSWER: A", name=name, concurrency=1)
    chat.send([Request.of(f"Question {k}?") for k in range(count)])
    return chat.usage.calls


def zero_page(file, number):
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with file.open("r+b") as opened:
        opened.seek(PAGE * number)
        opened.write(bytes(PAGE))


@pytest.fixture
def copied(file, monkeypatch, tmp_path):
    """Moves on to a copy of the cache, which no open connection has read."""

    def copy(name="copy"):
        (tmp_path / name).mkdir()
        with closing(sqlite3.connect(file)) as db:
            db.execute("VACUUM INTO ?", [str(tmp_path / name / file.name)])
        monkeypatch.setenv("ANYORDER_CACHE_DIR", str(tmp_path / name))
        return tmp_path / name / file.name

    return copy


@pytest.mark.filterwarnings("ignore:.*was mended")
@pytest.mark.parametrize(("count", "words", "most"), [(100, 20, 25), (4, 2000, 1)], ids=["short", "long"])
def test_any_damaged_page_costs_only_its_own_entries_and_only_once(copied, count, words, most):
    assert paid(count=count, words=words) == count
    lost = []
    for page in range(copied().stat().st_size // PAGE):
        with copied(str(page)).open("r+b") as opened:
            opened.seek(PAGE * page)
            opened.write(bytes(PAGE))
        lost.append(paid(count=count, words=words))
        assert paid(count=count, words=words) == 0
    assert lost[0] == lost[2] == 0  # the header and the index hold no entry
    assert 0 < sorted(lost)[-2] <= most


def test_a_file_that_was_cut_short_keeps_the_rest(copied):
    paid()
    copy = copied()
    os.truncate(copy, copy.stat().st_size // 2 + 100)
    with pytest.warns(ao.AnyOrderWarning, match="was mended"):
        assert 50 < paid() < 200
    assert paid() == 0


@pytest.mark.skipif(os.name != "posix", reason="it limits the size of files")
def test_a_disk_with_no_byte_left_still_serves_what_it_holds():
    script = (
        "import resource, sys, anyorder as ao; from anyorder.models.request import Request;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2);"
        "chat = ao.chat_model(str, name='mine'); chat.send([Request.of('Well?')]); print(chat.usage.calls)"
    )
    first, second = (
        subprocess.run([sys.executable, "-Bc", script, size], capture_output=True, text=True, check=True)
        for size in ("1000000", "0")
    )
    assert (first.stdout, second.stdout) == ("1\n", "0\n")
    assert "cannot be written" in second.stderr


def test_one_model_can_be_cleared_from_a_damaged_cache(cli, file):
    paid(), paid("other", 20)
    zero_page(file, 12)
    assert cli("cache", "--clear", "--model", "mine").code == 0
    assert list(json.loads(cli("cache", "--json").out)["models"]) == ["other"]


@pytest.mark.parametrize("job", COMMANDS, ids=str)
@pytest.mark.parametrize("pragma", ["query_only = 1", "max_page_count = 1"], ids=["read-only", "full"])
def test_a_cache_that_cannot_be_written_says_so_first_and_promises_no_resuming(
    job, pragma, tmp_path, monkeypatch, file
):
    def run():
        return job(model(), job.rows(40), tmp_path, save=False, cache=True, max_calls=40)

    first, connect = run(), sqlite3.connect
    assert "run it again" in first.said
    with closing(connect(file)) as db:
        db.execute("VACUUM")

    def restricted(path, **options):
        db = connect(path, **options)
        if file.name in str(path):  # logs are joined in a database too
            db.execute(f"PRAGMA {pragma}")
        return db

    monkeypatch.setattr(sqlite3, "connect", restricted)
    second = run()
    assert second.said.count("cannot be written") == 1
    assert (second.code, "run it again" in second.said) == (2, False)
    assert second.result["usage"]["cached"] >= first.calls / 2


def test_the_warning_comes_before_any_call(file):
    file.parent.write_text("a file, where the folder should be")
    with pytest.warns(ao.AnyOrderWarning, match="a second run pays for them again"):
        chat = ao.chat_model(str, name="mine")
    assert chat.usage.calls == 0


def test_the_file_is_its_owners(file):
    file.parent.mkdir(mode=0o755)
    paid(count=2)
    assert {stat.S_IMODE(each.stat().st_mode) for each in file.parent.iterdir()} == {0o600}
    file.chmod(0o644)  # as earlier releases left it
    paid(count=2)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def measure(function):
    cases = [{"items": [f"a{k}", f"b{k}"]} for k in range(3)]
    return ao.sensitivity(function, cases, inputs="items", name="kept", concurrency=1).to_dict()


class Reduced:
    def __init__(self, *parts):
        self.parts = parts

    def __reduce__(self):
        return self.parts


NEW_ARRAY = np.empty(0).__reduce__()[:2]
PLANTED = {
    "a call": lambda path: pickle.dumps(Reduced(open, (str(path), "w"))),
    "a change to a class": lambda _: b"cfractions\nFraction\n(N}Vplanted\nI1\nstb0Va0\n.",
    "bytes as addresses": lambda _: pickle.dumps(Reduced(np.ndarray, ((1,), np.dtype("O"), bytes(8)))),
    "too few objects": lambda _: pickle.dumps(Reduced(*NEW_ARRAY, (1, (9,), np.dtype("O"), False, []))),
}


def least(items):
    return min(items)


@pytest.mark.parametrize("kind", PLANTED)
def test_reading_a_cache_runs_no_code(file, tmp_path, kind):
    measure(least)
    planted = json.dumps(base64.b64encode(PLANTED[kind](tmp_path / "ran")).decode())
    with closing(sqlite3.connect(file)) as db, db:
        keys = db.execute("SELECT key FROM entries WHERE kind = 'function calls'").fetchall()
        for [key] in keys:
            checksum = hashlib.blake2b(json.dumps([key.hex(), planted]).encode(), digest_size=20).digest()
            db.execute("UPDATE entries SET value = ?, checksum = ? WHERE key = ?", [planted, checksum, key])
    assert keys and measure(least)["cached"] == 0
    assert not (tmp_path / "ran").exists()
    assert not hasattr(Fraction, "planted")


def plain(items):
    arrays = np.arange(3.0), np.array(["a", "bc"]), np.array(["a", 1], object)
    return {"pick": min(items), "more": ({1}, *arrays, np.float32(2), date(2020, 1, 1), Decimal(1))}


def test_plain_data_is_served_and_other_results_are_named():
    with warnings.catch_warnings(action="error"):
        measure(plain)
    again = measure(plain)
    assert again["cached"] == again["calls"] > 0
    with pytest.warns(ao.AnyOrderWarning, match="not plain data"):
        measure(lambda items: ao.Option(min(items), "text"))


def test_closing_at_exit_waits_for_a_reply_that_is_being_stored(empty_cache, monkeypatch):
    store, connection = Store("m"), Database._connection
    closer = threading.Thread(target=store.close)

    def closed_meanwhile(database):
        db = connection(database)
        closer.start()
        closer.join(0.2)
        return db

    with monkeypatch.context() as patched:
        patched.setattr(Database, "_connection", closed_meanwhile)
        store.put(b"key", "replies", "paid for")
    closer.join()
    assert Store("m").get(b"key") == "paid for"
