"""Pairs from each system's own answers, joined by question."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from anyorder.errors import DataError, brief, nearest, option, warn
from anyorder.files.fields import squeezed
from anyorder.judges.datasets.conversations import split_shared
from anyorder.judges.pairs import Messages, Pair


@dataclass(frozen=True)
class SystemAnswer:
    where: str
    question_id: str | None
    messages: Messages
    conversational: bool
    extras: Mapping[str, str]

    @property
    def asked(self) -> tuple[str, ...]:
        return tuple(" ".join(text.split()) for role, text in self.messages if role == "user")


def check_baseline(baseline: str, systems: Sequence[str]) -> None:
    if baseline not in systems:
        known = f"use one of {brief(sorted(systems), 500)}.{nearest(baseline, systems)}"
        raise DataError(
            f"{option('baseline')} is {brief(baseline)}, and no system has that name.",
            known if systems else "name each pair's systems in model_a and model_b, or drop the baseline.",
        )


def warn_of_similar_names(pairs: Sequence[Pair]) -> None:
    spellings: dict[str, set[str]] = {}
    for name in {name for pair in pairs for name in (pair.model_a, pair.model_b) if name}:
        spellings.setdefault(squeezed(unicodedata.normalize("NFKC", name)), set()).add(name)
    for names in sorted(sorted(names) for names in spellings.values() if len(names) > 1):
        warn(f"{brief(names, 200)} are ranked as separate systems. If they are one, spell it one way.")


def _by_question(answers: Mapping[str, Sequence[SystemAnswer]]) -> dict[str, dict[Hashable, SystemAnswer]]:
    """By the question's text, since ids are often row numbers. They only tell equal texts apart."""
    repeated = {
        asked
        for own in answers.values()
        for asked, count in Counter(answer.asked for answer in own).items()
        if count > 1 or not asked
    }
    tables: dict[str, dict[Hashable, SystemAnswer]] = {system: {} for system in answers}
    for system, own in answers.items():
        for answer in own:
            key = (answer.asked, answer.question_id if answer.asked in repeated else None)
            if (earlier := tables[system].setdefault(key, answer)) is not answer:
                raise DataError(
                    f"{answer.where}: {brief(system)} already answered this question ({earlier.where}).",
                    "keep one answer from each system, or give the two questions different ids.",
                )
    return tables


def _pair(number: int, systems: tuple[str, str], a: SystemAnswer, b: SystemAnswer) -> Pair:
    # The two may differ in white space.
    asked = min([text for role, text in side.messages if role == "user"] for side in (a, b))

    def shown(messages: Messages) -> Messages:
        """Instructions that only one system had are part of that system, not of the question."""
        kept = (m for m in messages if m[0] != "system" or (m in a.messages and m in b.messages))
        questions = iter(asked)
        return tuple((role, next(questions) if role == "user" else text) for role, text in kept)

    prompt, side_a, side_b = split_shared(shown(a.messages), shown(b.messages))
    return Pair(
        f"{a.question_id or number}:{systems[0]}:{systems[1]}",
        prompt,
        side_a,
        side_b,
        *systems,
        conversational=a.conversational or b.conversational,
        extras={**b.extras, **a.extras},
    )


def join(answers: Mapping[str, Sequence[SystemAnswer]], baseline: str | None) -> list[Pair]:
    """Each system against the baseline, or else all against all."""
    systems = sorted(answers)
    if baseline is None:
        matches = list(itertools.combinations(systems, 2))
    else:
        check_baseline(baseline, systems)
        matches = [(system, baseline) for system in systems if system != baseline]
    tables = _by_question(answers)
    questions = list(dict.fromkeys(key for system in systems for key in tables[system]))
    pairs = [
        _pair(number, (a, b), tables[a][key], tables[b][key])
        for number, key in enumerate(questions, start=1)
        for a, b in matches
        if key in tables[a] and key in tables[b]
    ]
    if not pairs:
        raise DataError(
            f"No question was answered by two of the systems {brief(systems, 500)}.",
            "give each system's answers to the same questions, with the same text.",
        )
    for system in systems:
        if missing := len(questions) - len(tables[system]):
            warn(f"{brief(system)} has no answer to {missing:,} of the {len(questions):,} questions.")
    return pairs
