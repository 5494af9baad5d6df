import json
from pathlib import Path

import pytest

import anyorder as ao
from anyorder.cli.flags import ModelFlags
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
        monkeypatch.setattr(ModelFlags, "load_chat", lambda *_: ao.chat_model(chat, concurrency=1))
        if isinstance(rows, list):
            jsonl.write("requests.jsonl", rows)
            rows = "requests.jsonl"
        done = cli("tools", rows, "--model", "openai:planted", "--out", "out", *flags)
        done.result = json.loads(Path("out/tools.json").read_text()) if done.code == 0 else None
        return done

    return run
