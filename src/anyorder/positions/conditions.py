"""The prompts that an example is run under, by the names that the file of replies gives them."""

from collections.abc import Callable, Sequence

PLAIN, QUESTION_FIRST, SORTED = "plain", "question_first", "sorted"
ALONE, WITHOUT, WITHOUT_ONE, APART = "piece_alone", "without_piece", "without_one_piece", "pieces_apart"

# The remedies that reorder a retriever's list, which comes best first.
REORDERINGS: dict[str, Callable[[Sequence[str]], list[str]]] = {
    "best_last": lambda ranked: list(reversed(ranked)),
    "best_at_ends": lambda ranked: [*ranked[0::2], *reversed(ranked[1::2])],  # 1, 3, 5, 4, 2
}
REMEDIES = (QUESTION_FIRST, *REORDERINGS)
# A retriever's list as it came, sorted by text, and under each remedy.
RANKED = {name: f"ranked_{name}" for name in (PLAIN, SORTED, *REMEDIES)}
