"""Models that solve the five tasks by reading the prompt, and fail at planted depths."""

import random
import re

import numpy as np

from anyorder.models.model import Model
from anyorder.models.protocol import Limits
from anyorder.models.reply import written_at_once
from anyorder.positions.tasks import material
from tests.support.backends import StubBackend

SHAPES = {
    "primacy": lambda x: 0.95 - 0.7 * x,
    "recency": lambda x: 0.25 + 0.7 * x,
    "u_shaped": lambda x: 0.2 + 3 * (x - 0.5) ** 2,
    "middle_sag": lambda x: 0.2 if abs(x - 0.5) < 0.19 else 0.95,
    "inverted_u": lambda x: 0.95 - 3 * (x - 0.5) ** 2,
    "flat": lambda x: 0.8,
}
CLUES = material.CLUES  # like the cities and the phrases, what a model must know of the world
_PHRASES = material._SUBJECTS + material._VERBS + material._OBJECTS + material._TIMES


def _english(french):
    found = sorted((french.index(phrase), english) for phrase, english in _PHRASES if phrase in french)
    return " ".join(english for _, english in found) + "."


# From the question, a pattern for the piece; and from the piece, the reply.
_SOLVERS = [
    (r'the key "(\w+)"', r'"{}": "(\w+)"', "It is {}.".format),
    (r"for the (\w+) gate\?", r"The code for the {} gate is (\d+)\.", str),
    (r"does (\w+ \w+) live", r"{} lives in (\w+)\.", material.CITIES.get),
    (r"of sentence (\d+)", r"Sentence {}: (.*)", _english),
    (r"Summarise the text()", r"Breaking news: (.*?)\.", "In short, {}.".format),
]


def solve(prompt):
    """The right reply, and the piece's depth in characters. Both are None without the piece."""
    _, context, question = prompt.split("\n\n")
    for asks, piece, reply in _SOLVERS:
        if (asked := re.search(asks, question)) and (found := re.search(piece.format(asked[1]), context)):
            rest = len(context) - len(found[0])
            return reply(found[1]), found.start() / rest if rest else None
    return None, None


def planted(chance, name="planted", *, seed=0, noisy=True):
    """Right with probability `chance(depth)`. If not `noisy`, an example's luck is the same everywhere."""

    def one(prompt):
        reply, depth = solve(prompt)
        luck = random.Random(f"{seed}{prompt if noisy else reply}").random()
        return reply if reply and (depth is None or luck < chance(depth)) else "I do not know."

    def model(prompts):
        return [one(prompt) for prompt in prompts]

    model.__name__ = name
    return model


class _Local(StubBackend):
    """Writes `words(prompt)`, one token each, up to the cap."""

    limits = Limits(window=1000)

    def __init__(self, words):
        super().__init__("local")
        self.words, self.caps = words, []

    def count_tokens(self, prompts):
        return [len(prompt.user.split()) for prompt in prompts]

    def reply(self, request):
        [size] = self.count_tokens([request])
        self.caps.append(cap := request.max_tokens)
        assert size + cap <= self.limits.window
        words = self.words(solve(request.user)[0] or "Unknown")
        return written_at_once(" ".join(words[:cap]), truncated=len(words) > cap, input_tokens=size)


def local_model(words):
    """A model with a tokenizer and a window of its own."""
    return Model(_Local(words))


def draws(curve, examples, seed):
    return (np.random.default_rng(seed).random((examples, len(curve))) < curve).astype(float)


def tasks_of(report):
    [taxonomy] = report.to_dict()["models"].values()
    return taxonomy["tasks"]


def replies_of(report, condition="plain"):
    [replies] = report.replies.values()
    return [reply for reply in replies if reply["condition"] == condition]
