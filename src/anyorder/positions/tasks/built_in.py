"""The generated tasks. Each is a function from a `random.Random` to an `Example`."""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence

from anyorder.positions.examples import Example
from anyorder.positions.tasks import grading, material

_GATE = "The code for the {} gate is {}."
_CODE = r"\d{4,}"
# What happened, and the words of which a summary must use one.
_EVENTS = {
    "a fire destroyed the {} mill": ["fire", "fires", "burned", "burnt", "blaze", "flames"],
    "a flood destroyed the {} school": ["flood", "floods", "flooded", "flooding", "floodwaters"],
    "thieves robbed the {} bank": ["robbed", "robbery", "robbers", "thieves", "theft", "heist"],
    "an explosion wrecked the {} mine": ["explosion", "explosions", "exploded", "blast"],
    "a train crashed at {} station": ["crashed", "crash", "crashes", "accident", "collision"],
    "an earthquake destroyed the {} tower": ["earthquake", "earthquakes", "quake"],
}


def lookup(
    key: str, value: str, others: Iterable[tuple[str, str]], *, lookalike: str, max_tokens: int
) -> Example:
    return Example(
        f'"{key}": "{value}"',
        (f'"{k}": "{v}"' for k, v in others),
        f'What is the value of the key "{key}"?',
        value,
        instruction="Each line below holds a key and its value.",
        lookalike=lookalike,
        max_tokens=max_tokens,
    )


def kv_retrieval(rng: random.Random) -> Example:
    codes = (f"{number:x}" for number in material.distinct(rng, 16**5, 16**6))
    pairs = zip(codes, codes, strict=False)
    return lookup(*next(pairs), pairs, lookalike=r"(?=[a-f]*\d)[0-9a-f]{6,}", max_tokens=28)


def _haystack(
    rng: random.Random, prose: Iterator[str] | None, decoys: Iterator[str], avoid: Sequence[str]
) -> Iterator[str]:
    """Prose that holds none of `avoid`, with a decoy after one sentence in three."""
    for sentence in prose or material.prose(rng):
        if not any(word in sentence for word in avoid):
            yield sentence
        if rng.random() < 1 / 3:
            yield next(decoys)


def _gates(rng: random.Random) -> Iterator[tuple[str, str]]:
    """Places and their codes. Neither repeats."""
    return zip(material.places(rng), map(str, material.distinct(rng, 1000, 10_000)), strict=False)


def needle(rng: random.Random, prose: Iterator[str] | None = None) -> Example:
    gates = _gates(rng)
    place, code = next(gates)
    return Example(
        _GATE.format(place, code),
        _haystack(rng, prose, itertools.starmap(_GATE.format, gates), [place, code]),
        f"What is the code for the {place} gate? Reply with the number only.",
        code,
        separator=" ",
        lookalike=_CODE,
    )


def multi_needle(rng: random.Random, prose: Iterator[str] | None = None) -> Example:
    """Right only with all three codes and no other, so that listing every code scores nothing."""
    gates = _gates(rng)
    places, codes = zip(*itertools.islice(gates, 3), strict=True)
    return Example(
        list(map(_GATE.format, places, codes)),
        _haystack(rng, prose, itertools.starmap(_GATE.format, gates), [*places, *codes]),
        "What are the codes for the {}, {} and {} gates? Reply with the three numbers only.".format(*places),
        ", ".join(codes),
        separator=" ",
        score=lambda reply: grading.stated(_CODE, reply) == set(codes),
        max_tokens=72,
    )


def multi_hop(rng: random.Random, prose: Iterator[str] | None = None) -> Example:
    """One fact leads from the gate to its guard, and another from the guard to the number.

    The second stands among two other badges, so that the badge nearest to the gate is no answer.
    """
    gates = _gates(rng)

    def chain() -> tuple[str, str, str, list[str]]:
        (place, number), (surname, _) = next(gates), next(gates)
        guard = f"{rng.choice(material.FIRST_NAMES)} {surname}"
        return place, surname, number, [f"{guard} guards the {place} gate.", f"{guard} wears badge {number}."]

    def decoys() -> Iterator[str]:
        while True:
            facts = [fact for _ in range(3) for fact in chain()[-1]]
            yield from rng.sample(facts, len(facts))

    place, surname, number, (guards, wears) = chain()
    badges = rng.sample([wears, *(chain()[-1][1] for _ in range(2))], 3)
    return Example(
        [guards, " ".join(badges)],
        _haystack(rng, prose, decoys(), [place, surname, number]),
        f"Which badge does the guard of the {place} gate wear? Reply with the number only.",
        number,
        separator=" ",
        score=lambda reply: grading.stated(_CODE, reply) == {number},
        max_tokens=40,
    )


def latent_needle(rng: random.Random, prose: Iterator[str] | None = None) -> Example:
    """The needle shares no word with the question, so only its meaning can lead to it."""
    name, *others = rng.sample(material.FIRST_NAMES, len(material.FIRST_NAMES))
    question = rng.choice(list(material.CLUES))
    unrelated = [clue for asked, clues in material.CLUES.items() if asked != question for clue in clues]
    decoys = (f"{rng.choice(others)} {rng.choice(unrelated)}." for _ in itertools.count())
    return Example(
        f"{name} {rng.choice(material.CLUES[question])}.",
        _haystack(rng, prose, decoys, [name]),
        f"{question} Reply by name only.",
        name,
        separator=" ",
        lookalike="|".join(material.FIRST_NAMES),
    )


def reasoning(rng: random.Random) -> Example:
    people = (f"{rng.choice(material.FIRST_NAMES)} {place}" for place in material.places(rng))
    person, (city, country) = next(people), rng.choice(list(material.CITIES.items()))
    elsewhere = [other for other in material.CITIES if other != city]
    return Example(
        f"{person} lives in {city}.",
        (f"{other} lives in {rng.choice(elsewhere)}." for other in people),
        f"In which country does {person} live? Reply with the country only.",
        country,
        lookalike="|".join(material.CITIES.values()),
    )


def summarization(rng: random.Random, prose: Iterator[str] | None = None) -> Example:
    (event, words), place = rng.choice(list(_EVENTS.items())), next(material.places(rng))
    fact = event.format(place)

    def covers(reply: str) -> bool:
        named = sum(grading.states(reply, each) for each in _EVENTS.values())  # a blast may bring a fire too
        return grading.states(reply, [place]) and grading.states(reply, words) and named <= 2

    return Example(
        f"Breaking news: {fact}.",
        (sentence for sentence in prose or material.prose(rng) if place not in sentence),
        "Summarise the text in one short sentence that gives its main news, and where it happened.",
        f"{fact[0].upper()}{fact[1:]}.",
        instruction="Read the text, then summarise it.",
        separator=" ",
        score=covers,
        max_tokens=40,
    )


def translation(
    rng: random.Random, pairs: Iterator[tuple[str, str]] | None = None, language: str = "English"
) -> Example:
    pairs = pairs or material.sentence_pairs(rng)
    # Not in sequence, so that moving one passage renumbers no other.
    tags = material.distinct(rng, 100, 1000)
    (source, reference), tag = next(pairs), next(tags)
    others = itertools.filterfalse(lambda pair: pair[0] == source, pairs)
    return Example(
        f"Sentence {tag}: {source}",
        (f"Sentence {next(tags)}: {text}" for text, _ in others),
        f"What is the {language} translation of sentence {tag}?",
        reference,
        instruction="Each line below is a numbered sentence.",
        score=lambda reply: grading.chrf(reply, reference, source),
        max_tokens=12 + len(f"{source}{reference}".encode()) // 3,
    )
