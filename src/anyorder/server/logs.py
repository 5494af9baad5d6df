"""Keeping callers' text out of the log. A model's reply and a provider's error may both quote it."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

# Our messages set off what they quote in one of these ways.
_QUOTE = re.compile(r": | \(|\n| \.{0,3}['\"]")
_TELLING = re.compile(r"answered \d{3}(?=:)|raised \w+(?=:)|Trying again in [\d.]+ s(?=\.$)")


def own_words(message: str) -> str:
    """Up to its first quotation, with any status, type of exception or wait that follows."""
    start = _QUOTE.split(message, maxsplit=1)[0].rstrip(".")
    told = ", ".join(each for each in _TELLING.findall(message) if each not in start)
    return f"{start} ({told})." if told else f"{start}."


def _unquote(record: logging.LogRecord) -> bool:
    record.msg, record.args = own_words(record.getMessage()), ()
    return True


@contextmanager
def without_quotations() -> Iterator[None]:
    """Meanwhile, the layers under the server log only their own words."""
    loggers = [logging.getLogger(f"anyorder.{name}") for name in ("choices", "models")]
    for logger in loggers:
        logger.addFilter(_unquote)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(_unquote)
