"""What a task makes: the needed piece, the context to move it through, and how to grade a reply."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass

from anyorder.errors import DataError, brief, check_count


def are_texts(value: object) -> bool:
    return (
        isinstance(value, Sequence) and bool(value) and all(isinstance(t, str) and t.strip() for t in value)
    )


@dataclass(frozen=True)
class Example:
    """One question whose answer needs `piece`. A task is a function from a `random.Random` to one of these.

    - `piece`: the text that is moved through the context. Give a list where the answer needs several: they
      are moved together and apart, and a control checks that each one is needed.
    - `filler`: the rest of the context, unit by unit. As many are taken as fit, so it may be endless.
    - `answer`: a right reply, or several. The first is the one whose log-probability is recorded.
    - `lookalike`: a regular expression for anything shaped like an answer. A reply that asserts one, other
      than those in the piece and the question, is a hedge and scores 0. Numbers need none.
    - `score`: a function from a reply to a number from 0 to 1, used instead of looking for the answer.
    - `max_tokens`: the longest answer. A model that thinks gets room for that on top.
    """

    piece: str | Sequence[str]
    filler: Iterable[str]
    question: str
    answer: str | Sequence[str]
    _: KW_ONLY
    instruction: str = "Read the text, then answer the question."
    separator: str = "\n"
    lookalike: str | None = None
    score: Callable[[str], float] | None = None
    max_tokens: int = 24

    def __post_init__(self) -> None:
        if not all(map(are_texts, (self.pieces, [self.question], self.answers))):
            raise DataError(
                f"An example has the piece {brief(self.piece)}, the question {brief(self.question)} "
                f"and the answer {brief(self.answer)}.",
                "give each as text that is not blank.",
            )
        if isinstance(self.filler, str) or not isinstance(self.filler, Iterable):
            raise DataError(
                f"An example's filler is {brief(self.filler)}.", "give a list or generator of texts."
            )
        check_count("max_tokens", self.max_tokens, least=1)

    @property
    def pieces(self) -> Sequence[str]:
        """`piece` as a list."""
        return [self.piece] if isinstance(self.piece, str) else self.piece

    @property
    def answers(self) -> Sequence[str]:
        """`answer` as a list."""
        return [self.answer] if isinstance(self.answer, str) else self.answer


@dataclass(frozen=True, kw_only=True)
class RetrievedExample(Example):
    """A retriever's list. The pieces are its gold passages; the filler is the rest of it, then padding."""

    distractors: int  # how much of the filler the retriever returned
    ranks: Sequence[int | None]  # for each piece, the distractors ranked above it; None if not retrieved


TaskFunction = Callable[[random.Random], Example]


@dataclass(frozen=True)
class Task:
    name: str
    make: Callable[[random.Random, int], Example]  # given the example's generator and its number
    metric: str = "accuracy"
    material: str = "generated"
    whole: bool = False  # unless a length is asked for, all of its filler is used
    available: int | None = None  # examples
    ranked: bool = False  # its examples are `RetrievedExample`s
    distractors: int | None = None  # in a typical retrieved list
