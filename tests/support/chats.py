"""Conversations, and models that are known to use or to ignore their history."""

import itertools
import random
import re

import anyorder as ao
from anyorder.models.model import Model
from anyorder.models.reply import Reply
from tests.support.backends import StubBackend

TOOLS = {
    "id": "t",
    "messages": [
        {"role": "system", "content": "Be brief.\nBe kind.\nBe right.\nUse tools."},
        {
            "role": "user",
            "content": [
                {"type": "image_url", "image_url": {"url": "x"}},
                {"type": "text", "text": "What is this town?"},
            ],
        },
        {"role": "user", "content": "And its weather now?", "name": "ann"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "function": {"name": "weather"}}]},
        {"role": "tool", "content": "rain and wind", "tool_call_id": "c1"},
        {"role": "assistant", "content": "It rains.", "weight": 1},
        {"role": "user", "content": "Thanks a lot"},
        {"role": "assistant", "function_call": {"name": "bow"}},
        {"role": "user", "content": "Bye for now"},
    ],
    "tools": [{"name": "weather"}],
}


def chat(*texts, system=None):
    turns = [
        {"role": role, "content": text} for role, text in zip(itertools.cycle(["user", "assistant"]), texts)
    ]
    return ao.load_episodes([{"messages": [{"role": "system", "content": system}] * bool(system) + turns}])[0]


def said(episode):
    return [message.text for message in episode.messages]


def chats(count):
    return [chat(*(f"e{e} says u{k} here" for k in range(8))) for e in range(count)]


class PlantedBackend(StubBackend):
    """A reply costs 2 nats a token, and `cost(prompt)` more."""

    def __init__(self, cost, name="planted"):
        super().__init__(name)
        self.cost = cost

    def reply(self, request):
        loss = 2 + random.Random(request.continuations[0]).random() + self.cost(request)
        return Reply(input_tokens=1, logprobs=(-4 * loss,), lengths=(4,))


def PlantedModel(cost, name="planted"):
    return Model(PlantedBackend(cost, name))


def last_utterance_only(prompt):
    return not re.fullmatch(r"e\d+ says u\d here", prompt.user)


def needs_history(prompt):
    turns = [text.split("u")[-1] for _, text in prompt.history]
    return (turns != sorted(turns)) + (not turns)
