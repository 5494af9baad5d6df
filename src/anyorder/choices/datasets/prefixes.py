"""Labels that a file writes into its options' texts, such as the "(A) " of "(A) Paris"."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from anyorder import orders
from anyorder.choices.constraints.languages import narrow
from anyorder.choices.constraints.phrases import as_letter
from anyorder.choices.datasets.shapes import OptionList, are_positions
from anyorder.errors import DataError, brief
from anyorder.files.records import Record
from anyorder.orders import Order

# Both are matched after `narrow`. Chinese and Japanese put no space after a label.
_PREFIX = re.compile(r"\s*[(\[]?([A-Za-z]|\d\d?)(?: ?[)\]]\s*|[.:]\s+| - +|(?<=[A-Z])\.(?![A-Z]\b))(?=\S)")
_FULL_WIDTH_PREFIX = re.compile(r"\s*\u3010?([A-Za-z]|\d\d?(?!.\d))[.:\u3001\u3011]\s*(?=\S)")
# What follows the first label in "(a) only" and "(a) and (c)"; and in "B - A", "2: 1" and "A、C".
_GOES_ON = re.compile(r"only\s*(?:$|[,.;])|(?:(?:and|or|[,&<>=+])\s*)+[(\[]\w[)\]]")
_SECOND_LABEL = re.compile(r"(?:[A-Z]|\d+)(?:$|\s*[-:\u3001\u3040-\ud7af])")
_SPECIES = re.compile(r"[A-Z]\. [a-z]+(?:a|ae|is|us|um|ans|ens|i|aster)")
_SURNAME = re.compile(r"[A-Z]\. (?:[A-Z]\. ?)*[A-Z][\w'-]+(?: [A-Z][\w'-]+)?")


def _split(text: str) -> tuple[str, str, str] | None:
    """The label, the prefix that holds it, and the rest."""
    match = _PREFIX.match(narrow(text))
    if not match and (wide := _FULL_WIDTH_PREFIX.match(narrow(text))) and not text[: wide.end()].isascii():
        match = wide
    return (match[1], text[: match.end()], text[match.end() :]) if match else None


def _may_be_initials(texts: Sequence[str]) -> bool:
    species = sum(bool(_SPECIES.fullmatch(text)) for text in texts)
    one_word_each = all(re.fullmatch(r"[A-Z]\. [a-z]+", text) for text in texts)
    return all(map(_SURNAME.fullmatch, texts)) or (one_word_each and 2 * species >= len(texts))


def _speaks_of_label(prefix: str, rest: str) -> bool:
    is_operator = narrow(prefix).rstrip().endswith(("-", ":", "\u3001"))
    same_kind = prefix.strip()[0].isdigit() == rest[0].isdigit()
    return bool(_GOES_ON.match(rest) or (is_operator and same_kind and _SECOND_LABEL.match(rest)))


def speaks_of_labels(prefixes: Sequence[str], rest: Sequence[str]) -> bool:
    """Whether the labels are what most of these options speak of, as in "(a) only"."""
    return 2 * sum(map(_speaks_of_label, prefixes, rest)) > len(rest)


def _are_labels(labels: Sequence[str]) -> bool:
    """For labels that are not simply A, B, C: they may be out of order, or skip a letter."""
    near = ascii_uppercase[: len(labels) + 1]
    skip_one = len(set(labels)) == len(labels) and "A" in labels and set(labels) < set(near)
    return skip_one or are_positions(sorted(labels, key=_rank))


def _check_answer(texts: Sequence[str], letter: str | None) -> None:
    """For labels that stay in the texts, since some are missing, repeated, or at odds with the columns."""
    splits = list(map(_split, texts))
    labelled = [position for position, split in enumerate(splits) if split and split[0].upper() == letter]
    if letter and labelled and ord(letter) - ord("A") not in labelled:
        raise DataError(
            f"The answer {letter} could be the option at position {letter}, or {brief(texts[labelled[0]])}.",
            "label the options A, B, C, in order and once each.",
        )


def _rank(label: str) -> tuple[int, str]:
    return len(label), label.upper()


def stripped(options: OptionList, answer: Any, file_has_labels: Callable[[], bool]) -> OptionList:
    """The options without their labels, in the labels' order. A label must not travel with its text.

    "C. Darwin" keeps its initial if the row's `answer` speaks for that, and the file's other rows agree.
    """
    if not options.texts or (options.ids and not options.labels_stay) or not _split(options.texts[0]):
        return options
    parts = list(filter(None, map(_split, options.texts)))
    if 2 * len(parts) <= len(options.texts) or all(map(_SPECIES.fullmatch, options.texts)):
        return options
    labels, prefixes, rest = zip(*parts, strict=True)
    letter = as_letter(answer) if isinstance(answer, str) else None
    all_labelled = len(parts) == len(options.texts)
    in_order = all_labelled and are_positions(labels)
    if speaks_of_labels(prefixes, rest):
        return options
    if not (in_order or (all_labelled and not options.ids and _are_labels(labels))):
        if "A" in labels and "B" in labels and not _may_be_initials([p + r for _, p, r in parts]):
            _check_answer(options.texts, letter)
        return options
    in_doubt = answer in options.texts or not (in_order or letter)
    if in_doubt and _may_be_initials(options.texts) and not file_has_labels():
        return options
    by_label = tuple(sorted(range(len(labels)), key=lambda k: _rank(labels[k])))

    def in_label_order(values: Sequence[Any]) -> list[Any]:
        return [values[k] for k in by_label] if values else []

    def write(order: Order, texts: Sequence[str]) -> Record:
        labelled = [prefixes[k] + text for k, text in zip(by_label, texts, strict=True)]
        return options.write(tuple(by_label[old] for old in order), labelled)

    return replace(
        options,
        texts=in_label_order(rest),
        write=write,
        ids=options.ids or in_label_order(labels),
        labels_stay=True,
        scores=in_label_order(options.scores),
        marks=in_label_order(options.marks),
        prefixes=in_label_order(prefixes),
        as_written=() if in_order else orders.invert(by_label),
    )
