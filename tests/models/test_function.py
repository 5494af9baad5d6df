"""A function as a model. Its cache, budget, failures and cancellation are those of every model."""

import asyncio
import json
import logging
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import anyorder as ao
from anyorder.models.concurrency import in_thread
from anyorder.models.protocol import Unavailable
from anyorder.models.request import Request
from anyorder.models.usage import CallLimitReached, Usage
from tests.support import jsonl, vendors
from tests.support.asking import at_once

TOOLS = [{"type": "function", "function": {"name": "clock"}}]


@pytest.fixture(autouse=True)
def _empty_folder_and_short_waits(empty_cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("anyorder.models.retries.FIRST_WAIT", 0.0001)


def requests(*texts, **more):
    return [Request([{"role": "user", "content": str(text)}], **more) for text in texts]


def texts(replies):
    return [reply.failure or reply.text for reply in replies]


def shout(messages):
    return messages[-1]["content"].upper()


async def shout_later(messages):
    await asyncio.sleep(0)
    return shout(messages)


class Counted:
    def __init__(self, function=shout):
        self.function, self.seen = function, []

    def __call__(self, messages):
        self.seen.append(messages[-1]["content"])
        return self.function(messages)


class StatusError(Exception):
    def __init__(self, status_code):
        self.status_code = status_code


@pytest.mark.parametrize("function", [shout, shout_later, lambda messages: shout_later(messages)])
def test_plain_and_async_functions_from_plain_and_async_code(function):
    model = ao.chat_model(function)

    async def both():
        return await in_thread(model.send, requests("c")) + model.send(
            requests("d")
        )  # the second, as in a notebook

    assert texts(model.send(requests("a", "b")) + asyncio.run(both())) == ["A", "B", "C", "D"]
    assert model.send(at_once([Request.of("e f")], 5))[0].text == "E F"


def test_identical_requests_are_paid_for_once_and_samples_each():
    model = ao.chat_model(function := Counted())
    assert texts(model.send(requests(*"abc" * 64) + requests("a", sample=1))) == [*"ABC" * 64, "A"]
    assert (sorted(function.seen), model.usage) == (["a", "a", "b", "c"], Usage(calls=4, cached=189))


def test_threads_that_ask_the_same_at_once_pay_once():
    model = ao.chat_model(function := Counted(lambda messages: time.sleep(0.05) or "x"), "named")
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: model.send(requests("a"))[0].text, range(6))) == {"x"}
    assert function.seen == ["a"]


def test_only_a_named_function_is_cached_and_each_sample_apart():
    def paid(name, sample=0):
        ao.chat_model(function := Counted(), name).send(requests("a", sample=sample))
        return len(function.seen)

    assert [paid(None), paid(None)] == [1, 1]
    assert not Path("cache").exists()
    assert [paid("v1"), paid("v1"), paid("v1", 1), paid("v1", 1), paid("v2")] == [1, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("returned", "failure"),
    [
        ("", "empty"),
        (None, "empty"),
        ("<think>Let me see", "empty"),
        ({"content": None, "refusal": "No."}, "refused"),
        ({"choices": [{"message": {"content": "The ans"}, "finish_reason": "length"}]}, "truncated"),
        ({"content": [{"type": "text", "text": "A) is"}], "stop_reason": "max_tokens"}, "truncated"),
        ({"content": [{"type": "text", "text": "A pity."}], "stop_reason": "refusal"}, "refused"),
        ({"content": "A) is", "response_metadata": {"finish_reason": "length"}}, "truncated"),
        ({"content": "A) is", "response_metadata": {"stop_reason": "max_tokens"}}, "truncated"),
        ({"content": "A) is", "stop_reason": "max_tokens"}, "truncated"),
        ({"choices": []}, "error"),
        ({"tool_calls": [{"function": {"name": "clock", "arguments": '{"a": '}}]}, "error"),
    ],
)
def test_a_failure_is_no_answer_and_is_never_cached(returned, failure):
    assert texts(ao.chat_model(lambda messages: returned, "same").send(requests("a"))) == [failure]
    assert texts(ao.chat_model(shout, "same").send(requests("a"))) == ["A"]


@pytest.mark.parametrize(
    ("error", "attempts", "failure"),
    [
        (ConnectionError("reset"), 3, "error"),
        (TimeoutError(), 3, "timeout"),
        (KeyError("a bug"), 1, "error"),
        (StatusError(400), 1, "rejected"),
        (StatusError(500), 3, "error"),
    ],
)
def test_an_exception_fails_one_request_and_is_retried_unless_it_would_recur(
    error, attempts, failure, caplog
):
    def answer(messages):
        if messages[-1]["content"] == "bad":
            raise error
        return "fine"

    with caplog.at_level(logging.DEBUG, "anyorder"):
        replies = ao.chat_model(function := Counted(answer)).send(requests("good", "bad"))
    assert (texts(replies), function.seen.count("bad")) == (["fine", failure], attempts)
    assert type(error).__name__ in replies[1].error().cause
    assert "raise error" in caplog.text  # the traceback


def test_a_wrong_key_inside_the_function_stops_the_run():
    def answer(messages):
        raise StatusError(401)

    with pytest.raises(Unavailable, match="StatusError"):
        ao.chat_model(function := Counted(answer), concurrency=2).send(requests(*range(50)))
    assert len(function.seen) <= 2


def test_a_run_in_which_everything_fails_stops_early():
    with pytest.raises(ao.ModelError, match=r"failed all of its first 16 requests.*empty"):
        ao.chat_model(function := Counted(lambda messages: "")).send(requests(*range(1000)))
    assert len(function.seen) == 16


def test_a_model_that_breaks_down_midway_stops_the_run():
    def answer(messages):
        return {0: "fine"}[len(function.seen) // 20]

    with pytest.raises(Unavailable, match=r"64 requests in a row.*KeyError"):
        ao.chat_model(function := Counted(answer), concurrency=1).send(requests(*range(500)))


def test_a_bad_row_at_the_start_does_not_stop_the_run():
    model = ao.chat_model(lambda messages: "" if int(messages[-1]["content"]) < 24 else "x")
    assert texts(model.send(requests(*range(100)))) == ["empty"] * 24 + ["x"] * 76


def test_max_calls_is_a_hard_cap_and_a_second_run_resumes():
    function = Counted(lambda messages: time.sleep(0.001) or "x")
    for spent in (40, 80):
        with pytest.raises(CallLimitReached, match=r"max_calls=40.*\nFix: run it again"):
            ao.chat_model(function, "capped", max_calls=40).send(requests(*range(100)))
        assert len(function.seen) == spent
    assert texts(ao.chat_model(function, "capped", max_calls=20).send(requests(*range(100)))) == ["x"] * 100
    assert sorted(map(int, function.seen)) == list(range(100))


def test_calls_at_once_are_capped_across_threads():
    busy, lock, counts = [], threading.Lock(), []

    def answer(messages):
        with lock:
            busy.append(1)
            counts.append(len(busy))
        time.sleep(0.01)
        busy.pop()
        return "x"

    model = ao.chat_model(answer, concurrency=3)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda first: model.send(requests(*range(first, first + 12))), (0, 100)))
    assert max(counts) == 3


def test_an_async_function_runs_on_its_callers_loop_and_is_cancelled_with_it():
    loops, ended = [], []

    async def main():
        started, all_ended = asyncio.Event(), asyncio.Event()

        async def answer(messages):
            loops.append(asyncio.get_running_loop())
            if len(loops) == 2:
                started.set()
            try:
                await asyncio.sleep(60)
            finally:
                ended.append(1)
                if len(ended) == 2:
                    all_ended.set()

        task = asyncio.create_task(in_thread(ao.chat_model(answer, concurrency=2).send, requests(*range(20))))
        await asyncio.wait_for(started.wait(), 10)  # which a blocked loop would never see
        task.cancel()
        await asyncio.wait_for(all_ended.wait(), 10)
        await asyncio.sleep(0.05)
        assert (loops, task.cancelled()) == ([asyncio.get_running_loop()] * 2, True)

    asyncio.run(main())


def test_an_async_function_may_block_on_another_model(start):
    inner = start(vendors.OpenRouter()).load()

    async def answer(messages):
        return inner.send([Request(messages)])[0].text

    assert texts(ao.chat_model(answer).send(requests("a"))) == ["A"]


def test_tools_go_to_a_function_that_takes_them():
    def agent(messages, tools):
        messages.append("changed")
        return {"tool_calls": [{"function": {"name": tools[0]["function"]["name"], "arguments": {"a": 1}}}]}

    asked = requests("?", tools=TOOLS)
    [call] = ao.chat_model(agent).send(asked)[0].tool_calls
    assert (call.name, call.arguments, len(asked[0].messages)) == ("clock", '{"a": 1}', 1)
    with pytest.raises(ao.ModelError, match=r"fn\(messages, tools\)"):
        ao.chat_model(shout).send(asked)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["gpt"], "`fn` is 'gpt'"), ([shout, ""], "`name` is ''"), ([shout, None, 0], "concurrency is 0")],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ao.DataError, match=message):
        ao.chat_model(*arguments)


def test_a_function_that_returns_no_text_is_one_error():
    with pytest.raises(ao.ModelError, match=r"returned 3\.\nFix: return the reply's text"):
        ao.chat_model(lambda messages: 3).send(requests("a"))


def test_a_function_in_a_file_is_cached_until_the_file_changes():
    def run(reply):
        Path("mine.py").write_text(f"def answer(messages):\n    return {reply!r}\n")
        model = ao.load_model("mine.py:answer")
        return model.send(requests("a"))[0].text, model.usage.calls

    assert [run("x"), run("x"), run("y")] == [("x", 1), ("x", 0), ("y", 1)]


def test_a_file_may_hold_a_model_and_the_commands_limits_apply_to_it():
    code = "import time, anyorder\nslow = anyorder.chat_model(lambda messages: time.sleep(5))\nthree = 3\n"
    Path("mine.py").write_text(code)
    assert texts(ao.load_model("mine.py:slow", timeout=0.01).send(requests("a"))) == ["timeout"]
    for name, options, message in (
        ("mine.py:three", {}, "is 3"),
        ("mine.py", {}, r"write mine\.py:NAME"),
        ("mine.py:slow", {"temperature": 1}, "set it inside the function"),
    ):
        with pytest.raises(ao.DataError, match=message):
            ao.load_model(name, **options)


ONE_AT_A_TIME = """import threading, anyorder
both = threading.Barrier(2, timeout={seconds})
def ask(messages):
    try:
        both.wait()
    except threading.BrokenBarrierError:
        return "ANSWER: A"
    return "ANSWER: B"
model = anyorder.chat_model(ask, concurrency=1)
"""


@pytest.mark.filterwarnings("ignore:.*read by the answers that it writes")
@pytest.mark.parametrize("given", [{}, {"concurrency": 2}, {"concurrency": 8}])
def test_a_files_model_keeps_its_concurrency_unless_one_is_given_even_the_default(cli, given):
    Path("mine.py").write_text(ONE_AT_A_TIME.format(seconds=10 if given else 0.2))
    rows = [{"question": question, "options": ["alone", "together"]} for question in ("One?", "Two?")]
    jsonl.write("rows.jsonl", rows)
    expected = ["together" if given else "alone"] * 2

    flags = [word for count in given.values() for word in ("--concurrency", count)]
    done = cli("decide", "rows.jsonl", "--model", "mine.py:model", "--method", "raw", *flags)
    assert [json.loads(line)["choice"] for line in done.out.splitlines()] == expected
    loaded = pickle.loads(pickle.dumps(ao.load_model("mine.py:model", **given)))
    assert [each.choice for each in ao.Decider(loaded, "raw").decide(ao.load_decisions(rows))] == expected
    report = ao.evaluate(rows, "mine.py:model", ["raw"], shuffles=1, fresh=0, **given)
    assert [each.choice for each in report.answers["raw"]] == expected


def test_it_can_be_pickled():
    twin = pickle.loads(pickle.dumps(ao.chat_model(shout, "named", 3)))
    assert (texts(twin.send(requests("a"))), twin.info.name, twin.backend.concurrency) == (["A"], "named", 3)


def test_the_calls_and_tokens_of_an_anthropic_message_are_read():
    call = {"type": "tool_use", "id": "1", "name": "clock", "input": {}}
    content, usage = [{"type": "text", "text": "One moment."}, call], {"input_tokens": 7, "output_tokens": 3}
    model = ao.chat_model(lambda messages: {"content": content, "stop_reason": "tool_use", "usage": usage})
    [reply] = model.send(requests("a"))
    assert ([each.name for each in reply.tool_calls], model.usage) == (["clock"], Usage(1, 0, 7, 3))


@pytest.mark.parametrize(("thinking", "failure"), [("", None), ("Let me see.", "truncated")])
def test_a_generation_that_was_cut_after_thinking_is_no_answer_and_is_not_cached(thinking, failure):
    message = {"content": "The number is 4", "reasoning_content": thinking}
    model = ao.chat_model(lambda _: {"choices": [{"message": message, "finish_reason": "length"}]}, "same")
    for _ in range(2):
        assert model.send(at_once([Request.of("a")], 8))[0].failure == failure
    assert model.usage.calls == (2 if failure else 1)
