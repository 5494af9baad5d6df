"""Whether a reply gives the answer: not merely whether the answer occurs in it."""

import numbers
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

from anyorder.errors import DataError, brief
from anyorder.positions.examples import Example

_NUMBER = r"\d+(?:\.\d+)?"
# Scripts that put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_WORD = re.compile(rf"{_LETTER}+|[{_UNSPACED}]")
_ARTICLES = ("a", "an", "the")
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|no|never|neither|nor|cannot|rather than|instead of|other than|anything but|except)|n't)"
    r"(?: (?!but\b|so\b|and\b|doubt\b|only\b)\w+){0,3} [\"'*`]*$"
)
_DENIED_AFTER = re.compile(r"[\"'*`]* (?:is|was|would be)(?: not\b|n't| wrong| incorrect)")
_LEAD_IN = re.compile(
    r"(?i)[^:\n]{0,60}\b(?:translation|sentence \d+)\b(?:[^:\n\"]{0,40}:|[^:\n\"]{0,40} is(?= \"))"
)
_RUN = 8  # words in a row that count as copied


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKD", text.replace("\u2019", "'")).casefold()
    text = re.sub("[\u0300-\u036f]", "", text)
    return re.sub(r"(?<=\d),(?=\d{3}\b)", "", re.sub(r"[^\S\n]+", " ", text))


def _whole(pattern: str) -> str:
    """4821 is not in 14821, 4821.5 or 0.4821."""
    return rf"(?<!{_LETTER})(?<!\d\.)(?:{pattern})(?!{_LETTER})(?!\.\d)"


def _pattern(answer: str) -> str:
    words = _WORD.findall(_plain(answer))
    kept = [word for word in words if word not in _ARTICLES] or words
    if not kept:  # such as "*", which must not match every reply
        return re.escape(_plain(answer).strip())
    between = r"(?:[\W_]+(?:(?:a|an|the) )?)"
    pattern = kept[0] + "".join(
        between + "?" * (len(word) == 1 and not word.isascii()) + word for word in kept[1:]
    )
    if not re.fullmatch(f"-?{_NUMBER}", number := _plain(answer).strip()):
        return pattern if re.search(f"[{_UNSPACED}]", answer) else _whole(pattern)
    return _whole(re.escape(number) if number[0] == "-" else rf"(?<![\s(]-)(?<!^-){re.escape(number)}")


def _asserted(pattern: str, reply: str) -> list[str]:
    return [
        found[0]
        for found in re.finditer(pattern, reply)
        if not _DENIED_BEFORE.search(reply[max(0, found.start() - 80) : found.start()])
        and not _DENIED_AFTER.match(reply, found.end())
    ]


def states(reply: str, answers: Sequence[str]) -> bool:
    """Whether the reply holds one of the answers as whole words, and does not deny it."""
    return any(_asserted(_pattern(answer), _plain(reply)) for answer in answers)


def _hedges(example: Example, reply: str) -> bool:
    numeric = re.fullmatch(f"-?{_NUMBER}", _plain(example.answers[0]).strip())
    if not (shape := example.lookalike or (numeric and _NUMBER)):
        return False
    pattern = f"(?i){_whole(shape)}"
    given = _plain("\n".join([example.piece, example.question, *example.answers]))
    return not set(_asserted(pattern, _plain(reply))) <= {found[0] for found in re.finditer(pattern, given)}


def _echoes(example: Example, reply: str, prompt: str) -> bool:
    """Quoting the piece is an answer. Copying on past it, or repeating the instruction, is not."""
    said, source, piece, asked, told = (
        _WORD.findall(_plain(text))
        for text in (reply, prompt, example.piece, example.question, example.instruction)
    )

    def holds(words: list[str]) -> bool:
        return f" {' '.join(words)} " in f" {' '.join(said)} "

    if (len(told) > 3 and holds(told)) or (holds(piece) and holds(asked)):
        return True
    runs = {tuple(source[k : k + _RUN]) for k in range(len(source) - _RUN + 1)}
    starts = [k for k in range(len(said)) if tuple(said[k : k + _RUN]) in runs]
    copied = len({k + step for k in starts for step in range(_RUN)})
    return copied >= max(0.8 * len(said), len(piece) + _RUN)


@cache
def _chrf_metric() -> Any:
    from sacrebleu.metrics.chrf import CHRF

    return CHRF()


def chrf(reply: str, reference: str, source: str) -> float:
    """From 0 to 1. A copy of the source, or a reply that runs on through other passages, scores 0."""
    if (lead_in := _LEAD_IN.match(reply)) and not _LEAD_IN.match(reference):
        reply = reply[lead_in.end() :]
    reply = reply.strip().strip('"') if '"' not in reference else reply
    score, copy = (float(_chrf_metric().sentence_score(reply, [text]).score) for text in (reference, source))
    return 0.0 if copy > max(score, 80) or len(reply) > 2 * len(reference) + 80 else score / 100


def grade(example: Example, reply: str, prompt: str) -> float:
    if _echoes(example, reply, prompt):
        return 0.0
    if example.score is None:
        return float(states(reply, example.answers) and not _hedges(example, reply))
    score = example.score(reply)
    score = score.item() if hasattr(score, "item") else score
    if not isinstance(score, numbers.Real) or not 0 <= float(score) <= 1:
        raise DataError(
            f"A task scored the reply {brief(reply)} as {brief(score)}.", "return a number from 0 to 1."
        )
    return float(score)
