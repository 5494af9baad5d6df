"""A function's cached replies serve for as long as it is the same function, and no longer."""

import dataclasses
import decimal
import functools
import json
import shutil
import subprocess
import sys
import threading
import types
from pathlib import Path

import httpx
import numpy as np
import openai
import pydantic
import pytest

import anyorder as ao
from tests.support import jsonl
from tests.support.data import row, rows

pytestmark = pytest.mark.filterwarnings("ignore:.*read by the answers that it writes")

HERE = "from pathlib import Path\nHERE = Path(__file__).parent\n"
HELPER = {"helper.py": "REPLY = '@'\ndef ask(messages):\n    return '@'\n"}
# Each is the files of a model, in which @ stands for the letter that it replies with.
PROJECTS = {
    "a module": {"mine.py": "import helper\nask = lambda m: helper.REPLY", **HELPER},
    "a function from a module": {"mine.py": "from helper import ask", **HELPER},
    "a module's module": {
        "mine.py": "from middle import ask",
        "middle.py": "from helper import REPLY\nask = lambda m: REPLY",
        **HELPER,
    },
    "a package": {
        "mine.py": "from kit import ask",
        "kit/__init__.py": "from .deep import ask",
        "kit/deep.py": "ask = lambda m: '@'",
    },
    "a folder with no __init__": {
        "mine.py": "from loose import deep\nask = lambda m: deep.REPLY",
        "loose/deep.py": "REPLY = '@'",
    },
    "an import in the call": {"mine.py": "def ask(m):\n    import helper\n    return helper.REPLY", **HELPER},
    "an import by name in an async call": {
        "mine.py": "import importlib\nasync def ask(m):\n    return importlib.import_module('helper').REPLY",
        **HELPER,
    },
    "a file read at load": {
        "mine.py": f"{HERE}REPLY = (HERE / 'reply.txt').read_text()\nask = lambda m: REPLY",
        "reply.txt": "@",
    },
    "a file read in the call": {
        "mine.py": f"{HERE}ask = lambda m: (HERE / 'prompts' / 'reply.txt').read_text()",
        "prompts/reply.txt": "@",
    },
    "a program that it runs": {
        "mine.py": "import subprocess, sys\n"
        "ask = lambda m: subprocess.check_output([sys.executable, '-SI', 'tool.py'], text=True)",
        "tool.py": "print('@')",
    },
    "a named model": {
        "mine.py": "import anyorder, helper\nask = anyorder.chat_model(helper.ask, name='mine')",
        **HELPER,
    },
}


@pytest.fixture(autouse=True)
def _a_question_in_an_empty_folder(cli, empty_cache, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    ao.write_decisions([row(["x", "y"], ids=["A", "B"])], "question.jsonl")


def write(files, letter=""):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text.replace("@", letter))


def decided(cli, model="mine.py:ask"):
    """The letter, and whether it was paid for."""
    done = cli("decide", "question.jsonl", "--method", "raw", "--model", model)
    assert done.code == 0, done.err
    return jsonl.loads(done.out)[0]["choice"], ": 0 calls" not in done.err


def chosen(model):
    """As `decided`, of a function or a model."""
    model = ao.chat_model(model, name="mine") if callable(model) else model
    before = model.usage.calls
    choice = ao.Decider(model, "raw").choose("Which?", ["A", "B"]).choice
    return choice, model.usage.calls > before


@pytest.mark.parametrize("project", PROJECTS)
def test_a_change_to_what_a_file_imports_or_reads_is_a_new_model(cli, project):
    found = []
    for letter in "AABBA":
        write(PROJECTS[project], letter)
        found.append(decided(cli))
    assert found == [("A", True), ("A", False), ("B", True), ("B", False), ("A", False)]


def test_a_variable_that_it_reads_counts_and_its_key_does_not(cli, monkeypatch):
    code = "import os\nKEY = os.environ['MY_API_KEY']\nask = lambda m: KEY and os.getenv('REPLY', 'A')"
    write({"mine.py": f"open('.env').close()\n{code}", ".env": "MY_API_KEY=the-first-key"})
    monkeypatch.setenv("MY_API_KEY", "the-first-key")
    assert decided(cli) == ("A", True)
    write({".env": "MY_API_KEY=the-second-key"})
    monkeypatch.setenv("MY_API_KEY", "the-second-key")
    assert decided(cli) == ("A", False)
    monkeypatch.setenv("REPLY", "B")
    assert decided(cli) == ("B", True)


def test_its_own_log_and_files_that_it_never_opens_cost_nothing(cli):
    code = f"""{HERE}import helper
def ask(messages):
    count = HERE / "count.txt"
    count.write_text((count.read_text() if count.exists() else "") + "x")
    return helper.REPLY
"""
    write({"mine.py": code, **HELPER}, "A")
    assert decided(cli) == ("A", True)
    write({"other.py": "x = 1", "count.txt": "xxx"})
    assert decided(cli) == ("A", False)
    write(HELPER, "B")
    assert decided(cli) == ("B", True)


def test_a_new_file_in_a_folder_that_it_lists_is_a_new_model(cli):
    code = "ask = lambda m: max((HERE / 'shots').glob('*.txt')).read_text()"
    write({"mine.py": HERE + code, "shots/1.txt": "A"})
    assert [decided(cli), decided(cli)] == [("A", True), ("A", False)]
    write({"shots/2.txt": "B"})
    assert decided(cli) == ("B", True)


# Each is what a function does at load and in a call, and none of it is a change of model.
HABITS = {
    "times itself": ("START = time.time(), time.monotonic()", "str(START)"),
    "notes when it began": ("START = datetime.datetime.now()", "str(START)"),
    "names its log after the run": ("LOG = HERE / f'{time.time_ns()}.log'", "LOG.write_text('x')"),
    "counts its logs": ("", "(HERE / f'{len(os.listdir(HERE))}.log').write_text('x')"),
    "reads a token that expires": (
        "os.system(f'echo {time.time_ns()} > {HERE}/token.txt')",
        "(HERE / 'token.txt').read_text()",
    ),
    "reads what a program wrote": (
        "",
        "os.system(f'echo {time.time_ns()} > {HERE}/reply'); (HERE / 'reply').read_text()",
    ),
    "does so in a temporary folder": (
        "",
        "with tempfile.TemporaryDirectory() as at: os.system(f'echo x > {at}/x'); Path(at, 'x').read_text()",
    ),
}


@pytest.mark.parametrize("habit", HABITS)
def test_an_ordinary_habit_neither_stops_a_run_nor_costs_a_second(cli, habit):
    at_load, in_call = HABITS[habit]
    code = (
        f"import datetime, os, tempfile, time\n{at_load}\ndef ask(messages):\n    {in_call}\n    return 'A'"
    )
    write({"mine.py": HERE + code})
    runs = [cli("decide", "question.jsonl", "--model", "mine.py:ask", "--concurrency", 1) for _ in range(2)]
    assert [(done.code, ": 0 calls" in done.err) for done in runs] == [(0, False), (0, True)]


def test_a_run_from_another_folder_costs_nothing(cli, monkeypatch):
    write(PROJECTS["a file read in the call"], "A")
    assert [decided(cli), decided(cli, "./mine.py:ask")] == [("A", True), ("A", False)]
    shutil.copy("question.jsonl", "prompts")
    monkeypatch.chdir("prompts")
    assert decided(cli, "../mine.py:ask") == ("A", False)


def test_a_killed_run_resumes_though_its_function_keeps_a_tally_on_disk():
    code = """import os
TALLY = [int((HERE / "tally").read_text())]
def ask(messages):
    TALLY[0] += 1
    (HERE / "tally").write_text(str(TALLY[0]))
    if TALLY == [4]:
        os._exit(9)
    return "A"
"""
    write({"mine.py": HERE + code, "tally": "0"})
    ao.write_decisions(rows(6), "questions.jsonl")
    line = "-m anyorder decide questions.jsonl --method raw --concurrency 1 --model mine.py:ask"
    runs = [
        subprocess.run([sys.executable, *line.split()], capture_output=True, check=False) for _ in range(2)
    ]
    assert [done.returncode for done in runs] == [9, 0]
    assert int(Path("tally").read_text()) < 4 + 6


def test_two_folders_may_each_have_a_module_of_one_name(cli):
    for folder, letter in (("one", "A"), ("two", "B")):
        write({f"{folder}/{name}": text for name, text in PROJECTS["a module"].items()}, letter)
    assert [decided(cli, f"{folder}/mine.py:ask")[0] for folder in ("one", "two")] == ["A", "B"]


def test_the_command_says_what_changed(cli):
    for letter in "AB":
        write(PROJECTS["a file read in the call"], letter)
        done = cli("decide", "question.jsonl", "--model", "mine.py:ask")
    assert "reply.txt, so earlier replies are not reused" in done.err


def test_it_says_so_once(cli):
    for letter in "AB":
        write(PROJECTS["a module"], letter)
        done = cli("evaluate", "question.jsonl", "--model", "mine.py:ask")
    assert done.err.count("earlier replies are not reused") == 1


class Client:
    def __init__(self, reply):
        self.reply, self.asked, self.lock = reply, [], threading.Lock()

    def __call__(self, messages):
        self.asked.append(messages)
        return self.reply


@dataclasses.dataclass(slots=True)
class Slotted:
    reply: str

    def ask(self, messages):
        return self.reply


def closing_over(value, pick):
    return lambda messages: pick(value)


def in_a_notebook(code):
    cell = {"__name__": "notebook", "pydantic": pydantic, "functools": functools}
    exec(code, cell)
    return cell["ask"]


def with_counter(letter):
    state = {"calls": 0, "reply": letter}

    def ask(messages):
        state["calls"] += 1
        return state["reply"]

    return ask


FUNCTIONS = {
    "its code": lambda letter: in_a_notebook(f"def ask(m): return '{letter}'"),
    "a global": lambda letter: in_a_notebook(f"REPLY = '{letter}'\ndef ask(m): return REPLY"),
    "a default": lambda letter: in_a_notebook(f"def ask(m, *, reply='{letter}'): return reply"),
    "a decorated helper": lambda letter: in_a_notebook(
        f"@functools.cache\ndef reply(): return '{letter}'\ndef ask(m): return reply()"
    ),
    "a schema": lambda letter: in_a_notebook(
        f"class Reply(pydantic.BaseModel):\n    letter: str = '{letter}'\ndef ask(m): return Reply().letter"
    ),
    "a partial": lambda letter: functools.partial(lambda m, reply: reply, reply=letter),
    "an object that keeps count": Client,
    "a method": lambda letter: Slotted(letter).ask,
    "a dict that keeps count": with_counter,
    "a namespace": lambda letter: closing_over(types.SimpleNamespace(reply=letter), lambda held: held.reply),
    "a library's object": lambda letter: closing_over(
        httpx.Timeout(ord(letter)), lambda held: chr(held.read)
    ),
    "a client's address": lambda letter: closing_over(
        openai.OpenAI(api_key="none", base_url=f"http://127.0.0.1/{letter}/"),
        lambda held: held.base_url.path[1],
    ),
    "a corpus": lambda letter: closing_over([{"text": "x"}] * 999 + [letter], lambda held: held[-1]),
    "a decimal": lambda letter: closing_over(decimal.Decimal(ord(letter)), lambda held: chr(int(held))),
    "an array": lambda letter: closing_over(np.full(99, ord(letter)), lambda held: chr(held[0])),
}


@pytest.mark.parametrize("part", FUNCTIONS)
def test_a_named_function_that_has_changed_is_a_new_model(part):
    make = FUNCTIONS[part]
    first = make("A")
    found = [chosen(each) for each in (first, first, make("A"), make("B"), make("B"), first)]
    assert found == [("A", True), ("A", False), ("A", False), ("B", True), ("B", False), ("A", False)]


def test_a_model_follows_a_change_made_after_it_was_wrapped():
    model = ao.chat_model(client := Client("A"), name="mine")
    assert chosen(model) == ("A", True)
    client.reply = "B"
    assert [chosen(model), chosen(Client("A")), chosen(Client("B"))] == [
        ("B", True),
        ("A", False),
        ("B", False),
    ]


@pytest.mark.parametrize(("reads_once", "second"), [(False, "B"), (True, "A")])
def test_a_file_that_changes_under_a_loaded_model(reads_once, second):
    def make():
        read = Path("reply.txt").read_text
        return closing_over(functools.cache(read) if reads_once else read, lambda held: held())

    write({"reply.txt": "A"})
    assert chosen(model := ao.chat_model(make(), name="mine")) == ("A", True)
    write({"reply.txt": "B"})
    assert (chosen(model)[0], chosen(make())[0]) == (second, "B")


def test_a_file_that_changes_in_mid_run_stops_it():
    def ask(messages):
        reply = Path("reply.txt").read_text()
        editor = threading.Thread(target=write, args=({"reply.txt": "B"},))
        editor.start()
        editor.join()
        return reply

    write({"reply.txt": "A"})
    with pytest.raises(ao.ModelError, match=r"changed while it was in use.*reply\.txt"):
        ao.Decider(ao.chat_model(ask, "mine", 1), "cyclic").choose("Which?", ["A", "B"])


def completion(snapshot, text):
    return {"model": snapshot, "choices": [{"message": {"content": text}, "finish_reason": "stop"}]}


@pytest.mark.parametrize("name", ["mine", None])
def test_a_snapshot_that_changes_behind_a_function_stops_the_run_and_the_next_is_whole(name):
    replies = iter([completion("m-2025-01-01", "A")] * 3 + [completion("m-2025-06-01", "B")] * 99)
    questions = [row(["x", "y"], ids=["A", "B"], name=f"r{k}", state=f"state {k}") for k in range(6)]

    def run():
        return ao.Decider(ao.chat_model(lambda m: next(replies), name, 1), "raw").decide(questions)

    with pytest.raises(ao.ModelError, match="changed while it was in use"):
        run()
    assert {answer.choice for answer in run()} == {"B"}


def test_a_function_may_call_several_models():
    replies = iter([completion("small-4", "A"), completion("small-5", "A"), completion("large", "A")])
    model = ao.chat_model(lambda m: next(replies), "mine", 1)
    assert ao.Decider(model, "cyclic").choose("Which?", ["x", "y", "z"]).reads == 3


SCRIPT = """
import json, logging, random, httpx, anyorder as ao
client, log, LETTERS = httpx.Client(), logging.getLogger("mine"), {"A", "B", "C"}
def ask(messages):
    log.debug("%s %s", client, random.random())
    return "@" if "@" in LETTERS and "@" in {"A", "B"} else ""
model = ao.chat_model(ask, name="mine")
print(json.dumps([ao.Decider(model, "raw").choose("Which?", ["A", "B"]).choice, model.usage.calls]))
"""


@pytest.mark.slow
def test_a_script_pays_again_only_when_its_function_is_edited():
    def run(letter, above):
        write({"script.py": above + SCRIPT}, letter)
        return json.loads(
            subprocess.run([sys.executable, "script.py"], capture_output=True, check=True).stdout
        )

    assert [run("A", ""), run("A", "unrelated = 1\n\n"), run("B", "")] == [["A", 1], ["A", 0], ["B", 1]]


def test_a_released_entry_serves_and_is_bound_to_the_first_function_that_uses_it():
    Path("cache").mkdir()
    shutil.copy(Path(__file__).parents[1] / "stored" / "0.2.0" / "cache-1.sqlite", "cache")

    def choose(reply):
        model = ao.chat_model(Client(reply), name="stored")
        return ao.Decider(model, "raw").choose("Which?", ["a", "b"]).choice, model.usage.calls

    assert [choose("B"), choose("A"), choose("B")] == [("b", 0), ("a", 1), ("b", 0)]
