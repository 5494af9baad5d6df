"""Errors that state a cause and a fix, and the one warning class."""

import difflib
import json
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Self, TypeVar

from anyorder.formatting import shortened
from anyorder.masking import masked

T = TypeVar("T")
_on_command_line = False  # for the whole process, since a command's threads raise errors too


@contextmanager
def naming_flags() -> Iterator[None]:
    """Meanwhile, `option` gives the command line's flags in place of Python's arguments."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


def option(name: str, value: object = None, *, flag: str | None = None) -> str:
    """An option as this user would write it: `skip_bad=True` in Python, `--skip-bad` on the command line.

    `flag` is the whole command-line form, where it does not follow from the name and the value.
    Call it when the message is made, never at import.
    """
    if not _on_command_line:
        shown = json.dumps(value, ensure_ascii=False) if isinstance(value, str | dict) else repr(value)
        return f"`{name}`" if value is None else f"{name}={shown}"
    if flag:
        return flag
    dashed = name.replace("_", "-")
    if value is False:
        return f"--no-{dashed}"
    return f"--{dashed}" if value is None or value is True else f"--{dashed} {value}"


class AnyOrderError(Exception):
    """Base of every error that anyorder raises on purpose. Its text ends with a `Fix:` line."""

    def __init__(self, cause: str, fix: str) -> None:
        self.cause, self.fix = masked((cause, fix))
        super().__init__(self.cause, self.fix)

    def __str__(self) -> str:
        return f"{self.cause}\nFix: {self.fix}"

    def _skippable(self) -> Self:
        """The same error, saying how to go on without the row."""
        skip = option("skip_bad", True)
        return (
            self if skip in self.fix else type(self)(self.cause, f"{self.fix} {skip} leaves such rows out.")
        )

    def _within(self, where: str) -> Self:
        """The same error, saying where it arose."""
        return type(self)(f"{where}: {self.cause}", self.fix)


class DataError(AnyOrderError, ValueError):
    """A file, a row or an argument cannot be used as given."""


class ModelError(AnyOrderError):
    """A model or a reader could not be loaded, or gave something unusable."""


class AnyOrderWarning(UserWarning):
    """The run finished, but something about it weakens the result."""


def warn(message: str) -> None:
    warnings.warn(masked(message), AnyOrderWarning, stacklevel=3)


def require(purpose: str, extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise ModelError(
            f"{purpose} needs {' and '.join(modules)}.",
            f'in this environment, run: pip install "anyorder[{extra}]"',
        )


def brief(value: object, limit: int = 60) -> str:
    """A value's repr, short enough for one line of a message."""
    return shortened(repr(value), limit)


def nearest(word: str, known: Collection[str]) -> str:
    """A sentence to add to a fix, or nothing."""
    close = difflib.get_close_matches(word, known, n=1) or [name for name in known if word and word in name]
    return f" Did you mean {close[0]!r}?" if close else ""


def check_one_of(name: str, value: object, allowed: Collection[str]) -> None:
    if isinstance(value, str) and value in allowed:
        return
    raise DataError(
        f"Unknown {name} {brief(value)}.", f"use one of {', '.join(allowed)}.{nearest(str(value), allowed)}"
    )


def _named(name: str) -> str:
    """An argument's name, as its flag on the command line."""
    return option(name) if _on_command_line and name.isidentifier() else name


def check_count(
    name: str, value: object, *, least: int, most: int | None = None, optional: bool = False
) -> None:
    if optional and value is None:
        return
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise DataError(f"{_named(name)} is {brief(value)}.", f"give a whole number from {least} up.")
    if most is not None and value.__index__() > most:
        raise DataError(
            f"{_named(name)} is {brief(value)}.", f"give a whole number from {least} to {most:,}."
        )


def check_share(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise DataError(
            f"{_named(name)} is {brief(value)}.", "give a number from 0 to 1, such as 0.05 for 5%."
        )


def compile_pattern(name: str, pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise DataError(
            f"{_named(name)} is not a regular expression: {error}.",
            r"give one whose group is the label, such as 'Verdict: (\w)'.",
        ) from None


def each_checked(items: Iterable[T], kind: type[T], noun: str, loader: str) -> Iterator[T]:
    fix = f"give a list of {kind.__name__} objects, such as {loader}(path) returns."
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise DataError(f"The {noun}s are {brief(items)}.", fix)
    for index, item in enumerate(items):
        if not isinstance(item, kind):
            raise DataError(f"{noun.title()} {index} is {brief(item)}.", fix)
        yield item
