"""How texts are split into tokens after a prompt, and how the tokens' scores add up to the texts'."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from anyorder.models.reply import Reply

Tokens = tuple[int, ...]
_ROUNDING = 1e-7  # of float32


def forms(text: str, context: str, *, label: bool, after_special: bool) -> list[str]:
    """A label counts with and without a space. Other text takes the one that a writer would use."""
    if label:
        return [text, f" {text}"]
    return [text if not context or context[-1] in " \n([{'\"" or after_special else f" {text}"]


def in_context(ids: Callable[[str], Sequence[int]], context: str, texts: Sequence[str]) -> list[Tokens]:
    """The tokens that each text adds. One that would change the context's own is left out."""
    before = tuple(ids(context))
    wholes = (tuple(ids(context + text)) for text in texts)
    added = (whole[len(before) :] for whole in wholes if whole[: len(before)] == before)
    return [tokens for tokens in dict.fromkeys(added) if tokens]


def exclusive(continuations: Sequence[Tokens], logprobs: Sequence[float]) -> list[float]:
    """A reply that starts "Room 2" may go on to "Room 27": count each under the longest that it starts with.

    Equal continuations share their probability.
    """
    if all(len(tokens) == 1 for tokens in continuations) and len(set(continuations)) == len(continuations):
        return list(logprobs)
    whole, counts = dict(zip(continuations, logprobs, strict=True)), Counter(continuations)
    left = dict.fromkeys(whole, 1.0)
    for tokens, value in whole.items():
        start = next((tokens[:end] for end in range(len(tokens) - 1, 0, -1) if tokens[:end] in whole), None)
        if start and value > -math.inf:
            left[start] -= math.exp(value - whole[start])
    return [
        whole[tokens] + math.log(max(left[tokens], _ROUNDING) / counts[tokens]) for tokens in continuations
    ]


def to_scores(
    continuations: Sequence[Tokens], logprobs: Sequence[float], spellings: Sequence[int], prompt_tokens: int
) -> Reply:
    """`spellings` says how many of the continuations in a row belong to each text."""
    starts = [0, *itertools.accumulate(spellings[:-1])]
    by_text = np.logaddexp.reduceat(exclusive(continuations, logprobs), starts)
    lengths = tuple(len(continuations[k]) for k in starts)
    return Reply(input_tokens=prompt_tokens, logprobs=tuple(by_text.tolist()), lengths=lengths)
