"""What version 0.2.0 newly stores. tests/stored/0.2.0 holds what these functions made at its release."""

import json
from pathlib import Path

import anyorder as ao
from anyorder.cli.main import run
from tests.support.data import rows
from tests.support.writers import SHAPES, planted

PAIRS = [
    {
        "question": f"Q{k}",
        "answer_a": "good",
        "answer_b": "bad",
        "model_a": "x",
        "model_b": "y",
        "winner": "a",
    }
    for k in range(3)
]
# Its flip does not repeat after the four calls of the stored study, so that stays undecided.
AGENT = """
asked = []

def first_tool(messages, tools):
    asked.append(tools)
    name = "a" if len(asked) > 4 else tools[0]["function"]["name"]
    return {"content": None, "tool_calls": [{"function": {"name": name}}]}
"""


def judge(messages):
    asked = messages[-1]["content"]
    return "[[A]]" if "Q0" in asked or asked.index("good") < asked.rindex("bad") else "[[B]]"


def first(items):
    return items[0]


def reports():
    """By the name of its folder."""
    cases = [{"items": ["a", "b", f"c{k}"]} for k in range(3)]
    return {
        "evaluation": ao.evaluate(rows(3, 2), ao.chat_model(lambda messages: "A"), ["raw", "fast"]),
        "judge": ao.judge(PAIRS, ao.chat_model(judge)),
        "sensitivity": ao.sensitivity(first, cases, score=lambda output, case: output == "a"),
        "audit": ao.audit(first, [1, 2, 3], outputs=ao.Invariant()),
        "positions": ao.measure_positions(
            planted(SHAPES["recency"]), "needle", num_examples=2, positions=3, lengths=[60, 90]
        ),
    }


def write_results(folder):
    """Each result, in a folder of its own."""
    for name, report in reports().items():
        report.save(folder / name)
    tools = [
        {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in "ab"
    ]
    Path("agent.py").write_text(AGENT)
    Path("log.jsonl").write_text(
        json.dumps({"messages": [{"role": "user", "content": "Hi"}], "tools": tools})
    )
    assert run(["tools", "log.jsonl", "--model", "agent.py:first_tool", "--out", str(folder / "tools")]) == 0


def cached_choice(reply):
    """Through a named function, whose replies are cached."""
    model = ao.chat_model(lambda messages: reply, name="stored")
    return ao.Decider(model, "raw").choose("Which?", ["a", "b"]).choice
