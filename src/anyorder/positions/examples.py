"""What a task makes: one needed piece, the context to move it through, and how to judge a reply."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass

from anyorder.errors import DataError, brief, check_count


@dataclass(frozen=True)
class Example:
    """One question whose answer needs `piece`. A task is a function from a `random.Random` to one of these.

    - `filler`: the rest of the context, unit by unit. As many are taken as fit, so it may be endless.
    - `answer`: a right reply, or several. The first is the one whose log-probability is recorded.
    - `lookalike`: a regular expression for anything shaped like an answer. A reply that asserts one, other
      than those in the piece and the question, is a hedge and scores 0. Numbers need none.
    - `score`: from a reply to a number from 0 to 1, in place of looking for the answer in it.
    """

    piece: str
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
        texts = [self.piece, self.question, *self.answers] if isinstance(self.answer, Sequence) else []
        if len(texts) < 3 or not all(isinstance(text, str) and text.strip() for text in texts):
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
    def answers(self) -> Sequence[str]:
        return [self.answer] if isinstance(self.answer, str) else self.answer


TaskFunction = Callable[[random.Random], Example]


@dataclass(frozen=True)
class Task:
    name: str
    make: Callable[[random.Random, int], Example]  # given the example's generator and its number
    metric: str = "accuracy"
    material: str = "generated"
    whole: bool = False  # unless a length is asked for, all of its filler is used
    available: int | None = None  # examples
