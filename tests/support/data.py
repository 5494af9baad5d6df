"""Rows, and readers with planted faults."""

import hashlib
import random

import numpy as np

import anyorder as ao

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def row(texts, answer=None, *, name="r", state="", question="Which?", ids=None):
    ids = ids or [f"o{index}" for index in range(len(texts))]
    options = tuple(map(ao.Option, ids, texts))
    return ao.Decision(
        name, state, ao.Criterion("k", question, options), None if answer is None else ids[answer]
    )


def rows(count, n=4, *, labelled=True, menu=None):
    """Rows with their own options, or all with one `menu`."""
    generator = random.Random(count)
    made = []
    for index in range(count):
        texts = menu or [f"text {number}" for number in generator.sample(range(10**6), n)]
        answer = generator.randrange(len(texts)) if labelled else None
        made.append(row(texts, answer, name=f"r{index}", state=f"state {index}"))
    return made


def texts(listing):
    return tuple(option.description for option in listing.criterion.options)


def seeded(*parts):
    return np.random.default_rng(list(hashlib.sha256(repr(parts).encode()).digest()))


def softmax(logits):
    weights = np.exp(logits - np.max(logits))
    return weights / weights.sum()


def belief(listing, skill=1.5):
    """What a planted model thinks of each option, wherever it stands."""
    if listing.id == "blank":
        return np.zeros(len(listing.criterion.options))
    return np.array(
        [
            seeded(listing.id, option.description).normal() + skill * (option.id == listing.answer_id)
            for option in listing.criterion.options
        ]
    )


class Planted:
    """A reader with a slope over places, a dependence on the whole listing, and noise between calls."""

    def __init__(self, *, slope=0.0, tangle=0.0, noise=0.0, skill=1.5):
        self.slope, self.tangle, self.noise, self.skill = slope, tangle, noise, skill
        self.batches = []
        self._generator = np.random.default_rng(0)

    def one(self, listing):
        n = len(listing.criterion.options)
        logits = belief(listing, self.skill) - self.slope * np.arange(n)
        logits += self.tangle * seeded(listing.id, texts(listing)).normal(size=n)
        return softmax(logits + self.noise * self._generator.normal(size=n))

    def __call__(self, listings):
        self.batches.append(list(listings))
        return [self.one(listing) for listing in listings]

    @property
    def seen(self):
        return [listing for batch in self.batches for listing in batch]


def right(decision):
    """The right option's text."""
    return {option.id: option.description for option in decision.criterion.options}.get(decision.answer_id)


def gist(decisions):
    return [(d.criterion.question, texts(d), right(d)) for d in decisions]
