import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import jsonl


@pytest.fixture
def run_tools(cli, monkeypatch):
    """Runs `anyorder tools` with `answer(query, names)` as the model.

    It gives a tool's name, (name, arguments), a list of those, None to answer in words, or "" to fail.
    """

    def run(answer, rows, *flags):
        def chat(messages, tools):
            run.seen.append((messages, tools))
            said = answer(messages[-1]["content"], [tool["function"]["name"] for tool in tools])
            if not said:
                return {"content": "Words." if said is None else ""}
            listed = said if isinstance(said, list) else [said]
            calls = [(each, {}) if isinstance(each, str) else each for each in listed]
            functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
            return {"content": None, "tool_calls": [{"function": each} for each in functions]}

        run.seen = []
        monkeypatch.setitem(sys.modules, "planted_agent", SimpleNamespace(chat=chat))
        Path("agent.py").write_text("from planted_agent import chat")
        if isinstance(rows, list):
            jsonl.write("requests.jsonl", rows)
            rows = "requests.jsonl"
        model = ("--model", "agent.py:chat", "--no-cache", "--concurrency", 1)
        done = cli("tools", rows, *model, "--out", "out", *flags)
        done.result = json.loads(Path("out/tools.json").read_text()) if done.code == 0 else None
        return done

    return run
