"""Who may call a model, and where the user's own code then runs."""

import asyncio
import contextvars
import gc
import os
import subprocess
import sys
import threading

import pytest

import anyorder as ao
from anyorder.models.caller import Caller, Failed
from anyorder.models.concurrency import in_thread
from anyorder.models.usage import CallLimitReached

pytestmark = pytest.mark.filterwarnings("ignore::anyorder.AnyOrderWarning")
OPTIONS = ["apple", "pear"]


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("anyorder.models.retries.FIRST_WAIT", 0.0001)


def choose(function, **options):
    return ao.Decider(ao.chat_model(function, **options), "raw").choose("Which?", OPTIONS).choice


def run_program(code):
    return subprocess.run(
        [sys.executable, "-W", "ignore:hang", "-c", code],
        capture_output=True,
        text=True,
        timeout=100,
        check=False,
    )


async def first(messages):
    await asyncio.sleep(0)
    return "A"


def test_an_async_function_may_block_on_another_async_function():
    async def outer(messages):
        return "AB"[OPTIONS.index(choose(first))]

    async def main():
        return await ao.Decider(ao.chat_model(outer), "raw").achoose("Which?", OPTIONS)

    assert (choose(outer), asyncio.run(main()).choice) == ("apple", "apple")


def test_blocking_calls_of_an_async_function_share_one_loop():
    loops = set()

    async def answer(messages):
        loops.add(asyncio.get_running_loop())
        return "A"

    assert ([choose(answer), choose(answer)], len(loops)) == (["apple"] * 2, 1)


@pytest.mark.parametrize("kind", [SystemExit, KeyboardInterrupt, asyncio.CancelledError])
@pytest.mark.parametrize("concurrency", [1, 2])
def test_a_function_that_ends_the_program_reaches_the_caller_and_leaves_models_working(kind, concurrency):
    def plain(messages):
        raise kind

    async def later(messages):
        raise kind

    for function in (plain, later):
        with pytest.raises(kind):
            choose(function, concurrency=concurrency)
    assert choose(first) == "apple"


def test_a_function_sees_its_callers_context():
    letter = contextvars.ContextVar("letter")

    async def later(messages):
        return letter.get()

    letter.set("B")
    assert [choose(lambda messages: letter.get()), choose(later)] == ["pear", "pear"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_goes_on_with_its_parents_models(stand_in):
    done = run_program(f"""
import os, anyorder as ao
server = ao.load_model("openai:m", base_url={stand_in.url!r}, cache=False)
models = server, ao.chat_model(lambda messages: "A")
def choices(question):
    return [ao.Decider(model, "raw").choose(question, ["x", "y"]).choice for model in models]
choices("In the parent?")
if os.fork() == 0:
    os._exit(7 if all(choices("In the child?")) else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]), all(choices("In the parent again?")))
""")
    assert done.stdout == "7 True\n", done.stderr


def test_ctrl_c_does_not_wait_for_a_function_that_hangs():
    done = run_program("""
import signal, threading, anyorder as ao
signal.signal(signal.SIGINT, signal.default_int_handler)
def hang(messages):
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    threading.Event().wait()
try:
    ao.Decider(ao.chat_model(hang), "raw").choose("Which?", ["x", "y"])
except KeyboardInterrupt:
    print("interrupted")
""")
    assert (done.returncode, done.stdout, done.stderr) == (0, "interrupted\n", "")


@pytest.mark.parametrize("count", [0, 1, 7, 100])
def test_a_caller_calls_each_item_once_and_reports_in_its_own_thread(count):
    seen, caller = {}, Caller(lambda item: 2 * item, "double", 4)
    results = caller.map(range(count), lambda index, result: seen.update({index: threading.current_thread()}))
    assert (results, caller.usage.calls) == ([2 * item for item in range(count)], count)
    assert seen == dict.fromkeys(range(count), threading.current_thread())


def test_one_call_at_a_time_stays_in_the_callers_thread():
    threads = Caller(lambda item: threading.current_thread(), "where", 1).map(range(3))
    assert threads == [threading.current_thread()] * 3


@pytest.mark.parametrize("concurrency", [1, 3])
def test_a_caller_retries_what_may_pass_and_keeps_what_was_raised(concurrency):
    bug, lost = KeyError("a bug"), [ConnectionError(), ConnectionError()]

    def function(item):
        if item == "bug" or (item == "flaky" and lost):
            raise bug if item == "bug" else lost.pop()
        return next(iter(item))

    caller = Caller(function, "f", concurrency)
    *results, exhausted = caller.map(["good", "flaky", "bug", ""])
    assert (results, type(exhausted)) == (["g", "f", Failed(bug)], Failed)
    assert caller.usage.calls == 1 + 3 + 1 + 3


def test_cancelling_just_as_an_async_function_is_called_brings_no_warning(recwarn):
    cancelled, gone = threading.Event(), threading.Event()

    async def main():
        called, loop = asyncio.Event(), asyncio.get_running_loop()

        def late(item):
            loop.call_soon_threadsafe(called.set)
            cancelled.wait()
            return first(item)

        class Item:
            __del__ = gone.set  # only once the coroutine that holds it is gone

        task = asyncio.create_task(in_thread(Caller(lambda _: late(Item()), "f").map, [0]))
        await called.wait()
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    cancelled.set()
    while not gone.wait(0.01):
        gc.collect()
    assert [str(each.message) for each in recwarn] == []


def test_a_callers_cap_delivers_what_was_paid_for():
    async def function(item):
        return item

    delivered = {}
    with pytest.raises(CallLimitReached):
        Caller(function, "f", 4, max_calls=10).map(range(50), delivered.__setitem__)
    assert len(delivered) == 10
