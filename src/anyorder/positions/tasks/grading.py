"""Whether a reply gives the answer: not merely whether the answer occurs in it."""

import itertools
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
_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an the and or but of in on at to for from by with as is are was were be been being has have had "
        "do does did it its this that these those he she they his her their which who s",
    )
)
_TERM = re.compile(rf"\d+(?:\.\d+)+|{_WORD.pattern}")  # a word, or a number with its decimals
_DENIED_BEFORE = re.compile(
    r"(?:(?:\b(?:not|no|never|neither|nor|cannot|rather than|instead of|anything but)|n't)"
    r"(?: (?!but\b|so\b|and\b|doubt\b|only\b|except\b|other\b)\w+){0,3}"
    r"|(?:\bnot|n't) (?:think|believe)(?: (?!but\b)\w+)*) [\"']*$"
)
_DENIED_AFTER = re.compile(r"[\"']* (?:is|was|would be)(?: not\b|n't| wrong| incorrect)")
_ALTERNATIVES = re.compile(r"(?:[^,.\n]{1,30}, ){2,}(?:[^,.\n]{1,30} )?or [^,.\n]{1,30}")
_LEAD_IN = re.compile(r"(?i)^[^:\n]{0,60}\b(?:translation|translates|sentence \d+)\b[^:\n]{0,40}:")
_MOST_LINES = 4  # of a translation with its greeting, lead-in and sign-off
_RUN = 8  # words in a row that count as copied


def _unaccented(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.replace("\u2019", "'")))


def _plain(text: str) -> str:
    text = re.sub(r"(\*\*?|__|`)(?=\S)([^*`\n]{1,80}?)\1", r"\2", _unaccented(text).casefold())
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


def _is_quoted(text: str, source: str) -> bool:
    return " ".join(_WORD.findall(text)) in " ".join(_WORD.findall(source))


def _asserted(pattern: str, reply: str, source: str = "") -> list[str]:
    """A denial that is quoted from `source`, as "not far from Leeds" may be, is none of the reply's."""
    asserted = []
    for match in re.finditer(pattern, reply):
        before = _DENIED_BEFORE.search(reply[max(0, match.start() - 80) : match.start()])
        after = _DENIED_AFTER.match(reply, match.end())
        denial = "".join(each[0] for each in (before, match, after) if each)
        if not (before or after) or _is_quoted(denial, source):
            asserted.append(match[0])
    return asserted


def states(reply: str, answers: Sequence[str], source: str = "") -> bool:
    """Whether the reply holds one of the answers as whole words, and does not deny it."""
    return any(_asserted(_pattern(answer), _plain(reply), _plain(source)) for answer in answers)


def stated(shape: str, reply: str) -> set[str]:
    """Everything of that shape which the reply holds as whole words, and does not deny."""
    return set(_asserted(lookalikes(shape), _plain(reply)))


def key_words(reference: str, question: str) -> list[str]:
    """The words of a reference answer that carry it: those that neither the question nor grammar gives."""
    words = list(dict.fromkeys(_TERM.findall(_plain(reference))))
    given = _FUNCTION_WORDS | set(_WORD.findall(_plain(question)))
    return [word for word in words if word not in given] or words


def word_recall(text: str, words: Sequence[str]) -> float:
    """The share of `words` that the text holds."""
    held = set(_TERM.findall(_plain(text)))
    return sum(word in held for word in words) / max(1, len(words))


def lookalikes(shape: str) -> str:
    """The pattern that is searched for in a reply, which has lost its case and accents."""
    return "(?i)" + _whole(_unaccented(shape).removeprefix("(?i)"))


def _hedges(example: Example, reply: str, prompt: str) -> bool:
    reply, answer = _plain(reply), _plain(example.answers[0]).strip()
    given = _plain("\n".join([*example.pieces, example.question, *example.answers]))
    # Its ends may run into the reply's own words.
    lists = (listed for listed in _ALTERNATIVES.findall(reply) if states(listed, example.answers))
    if any(not _is_quoted(listed.partition(",")[2].rpartition("or ")[0] + "or", given) for listed in lists):
        return True
    if example.lookalike:
        pattern = lookalikes(example.lookalike)
        offered = set(_asserted(pattern, reply))
    elif re.fullmatch(_NUMBER, answer):  # a year or a count in passing is no rival
        pattern = _whole(_NUMBER)
        around = set(re.findall(pattern, _plain(prompt)))
        offered = {
            number
            for number in set(_asserted(pattern, reply))
            if (len(number) == len(answer) and number in around)
            or any(f"{a} or {b}" in reply for a, b in ((number, answer), (answer, number)))
        }
    else:
        return False
    return not offered <= {match[0] for match in re.finditer(pattern, given)}


def _without_the_question(example: Example, reply: str) -> str:
    """A question may hold its own answer."""
    for line in example.question.split("\n"):
        if len(words := _WORD.findall(_plain(line).removeprefix("question:"))) > 3:
            reply = re.sub(r"[\W_]+".join(words), "", _plain(reply))
    return reply


def _copied(said: Sequence[str], source: str) -> set[int]:
    """The places of the words that stand in a run from `source`."""
    words = _WORD.findall(_plain(source))
    size = min(_RUN, len(words))
    runs = {tuple(words[k : k + size]) for k in range(len(words) - size + 1)}
    return {k + step for k in range(len(said)) if tuple(said[k : k + size]) in runs for step in range(size)}


def _without_echo(example: Example, reply: str, prompt: str) -> str:
    """Quoting the piece is an answer. Of a reply that echoes more of the prompt, only its own words count."""
    said = _WORD.findall(_plain(reply))
    quoted = set[int]().union(*(_copied(said, piece) for piece in example.pieces))
    asked, copied = _copied(said, example.question), _copied(said, prompt)
    told = _copied(said, example.instruction) if len(example.instruction.split()) > 3 else set()
    runs_on = len(copied - quoted - asked) >= _RUN and len(copied) >= 0.8 * len(said)
    ends_as_the_prompt = quoted and asked - quoted and max(quoted) < min(asked - quoted)
    if not (runs_on or told - quoted or ends_as_the_prompt):
        return reply
    echoed, places = copied | quoted | asked | told, itertools.count()
    return _WORD.sub(lambda word: "" if next(places) in echoed else word[0], _plain(reply))


@cache
def _chrf_metric() -> Any:
    from sacrebleu.metrics.chrf import CHRF

    return CHRF()


def chrf(reply: str, reference: str, source: str) -> float:
    """From 0 to 1, of the reply's best line or quotation. A copy of the source, or a long list, scores 0."""
    reply = reply if source == reference else reply.replace(source, "")
    lines = [
        line for line in (_LEAD_IN.sub("", line).strip() for line in reply.split("\n")) if _WORD.search(line)
    ]
    quoted = [
        text for text in re.findall('["\u201c]([^"\u201c\u201d]*)["\u201d]', reply) if _WORD.search(text)
    ]
    if max(len(lines), len(quoted)) > _MOST_LINES:
        return 0.0
    best = 0.0
    for text in (reply, *lines, *quoted):
        score, copy = (float(_chrf_metric().sentence_score(text, [t]).score) for t in (reference, source))
        if copy <= max(score, 80) and len(text) <= 2 * len(reference) + 80:
            best = max(best, score / 100)
    return best


def grade(example: Example, reply: str, prompt: str) -> float:
    """From 0 to 1. `reply` has no thinking in it."""
    own = _without_echo(example, reply, prompt)
    if own != reply and not _WORD.search(own):
        return 0.0
    if example.score is None:
        is_stated = states(_without_the_question(example, own), example.answers, "\n".join(example.pieces))
        return float(is_stated and not _hedges(example, own, prompt))
    score = example.score(own)
    score = score.item() if hasattr(score, "item") else score
    if not isinstance(score, numbers.Real) or not 0 <= float(score) <= 1:
        raise DataError(
            f"A task scored the reply {brief(reply)} as {brief(score)}.", "return a number from 0 to 1."
        )
    return float(score)
