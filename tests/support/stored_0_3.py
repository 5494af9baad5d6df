"""What version 0.3.0 newly stores. tests/stored/0.3.0 holds what these functions made at its release.

The stored policies and cache know the three models by their code, so that must stay as it is.
"""

import re

import anyorder as ao

TEAMS = ["billing", "delivery", "account"]
TICKETS = [{"text": f"Ticket {k} is for {TEAMS[k % 3]}.", "label": TEAMS[k % 3]} for k in range(30)]
PAIRS = [{"question": f"Q{k}", "answer_a": "good", "answer_b": "bad", "winner": "a"} for k in range(3)]
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in "ba"]
LOG = [{"messages": [{"role": "user", "content": f"Hi {k}"}], "tools": TOOLS} for k in range(3)]


def router(messages):
    asked = messages[-1]["content"]
    team = re.search(r"is for (\w+)", asked)[1]
    return "ANSWER: " + re.search(rf"([A-C])\. {team}", asked)[1]


def judge(messages):
    asked = messages[-1]["content"]
    return "[[A]]" if asked.rindex("good") < asked.rindex("bad") else "[[B]]"


def agent(messages, tools):
    return {"content": None, "tool_calls": [{"function": {"name": tools[0]["function"]["name"]}}]}


def model(function):
    return ao.chat_model(function, name=function.__name__)


def write_results(folder):
    """Each result, in a folder of its own."""
    evaluation = ao.evaluate(TICKETS, model(router), "fast", fresh=0, tolerance=0.2, target_accuracy=0.8)
    evaluation.save(folder / "evaluation")
    ao.judge(PAIRS, model(judge)).save(folder / "judge")
    ao.scan(LOG, model(agent)).save(folder / "scan")
    ao.compare(folder / "evaluation", folder / "evaluation").save(folder / "comparison")


def objects():
    """Plain data with fields that are new, by class name."""
    levels = ao.Decider(lambda rows: [[1, 2, 5]] * len(rows)).choose(
        "How?", ["low", "mid", "high"], scale=True
    )
    [row] = ao.load_decisions([{"text": "Late, and charged twice", "labels": TEAMS[:2]}], multiple=True)
    return {
        "Answer": levels,
        "Decision": row,
        "Invariant": ao.Invariant(citations="from 1"),
        "Compared": ao.Judge(judge).compare("Q", "good", "bad"),
        "Ranked": ao.Judge(judge).rank("Q", ["good", "good"]),
        "Scored": ao.Judge(lambda messages: "[[right]]").score("Q", "good", ["wrong", "right"]),
    }
