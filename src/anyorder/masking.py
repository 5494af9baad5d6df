"""The one mask for secrets. Every message, page and result passes through it."""

import os
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import filterfalse
from typing import Any, TypeVar, cast

T = TypeVar("T")
HIDDEN = "[hidden]"
_MOST_REMEMBERED = 256
_SHORTEST = 7  # characters; anything shorter would blot out parts of words
_LONGEST_WORD, _LONGEST_KEY = 16, 4096
_DEEPEST, _WIDEST = 6, 100  # of the arguments that are searched. Larger ones are data, and no settings.

_SURE = (
    r"(?:api|access|secret|private|subscription|auth|account)[ _-]?keys?"
    r"|(?:api|access|auth|bearer|refresh|session|security|hf)[ _-]?token|pass(?:word|wd|phrase)"
)
_NAME = rf"{_SURE}|secret|authorization|credentials?|cookies?"  # the last are also a label's or a flag's name
_SURE_NAME = re.compile(rf"(?:{_SURE})$", re.IGNORECASE)
_SECRET_NAME = re.compile(rf"(?:{_NAME}|^auth)$", re.IGNORECASE)
# As often a dictionary's key or a tokenizer's token, so the value must look random.
_DOUBTFUL_NAME = re.compile(r"(?:key|token|auth|pwd|bearer)$", re.IGNORECASE)
_WITH_DIGITS = r"(?=[\w.+/~-]{0,80}\d)(?=[\w.+/~-]{0,80}[a-z])[\w.+/~-]{8,}(?<!\.)=*"
# An id or a model's name is made of words and short numbers. A key has a stretch that is neither.
_STRETCH = r"(?=[a-z\d]{8})(?:[a-z]{1,13}\d|\d{1,8}[a-z])|[a-z]{14}|\d{9}"
_UUID = r"[\da-f]{8}-[\da-f]{4}-"
_RANDOM = rf"(?!{_UUID})(?=[\w.+/~-]{{16}})(?=[\w.+/~-]{{0,80}}?(?:{_STRETCH})){_WITH_DIGITS}"
_IS_RANDOM = re.compile(_RANDOM, re.IGNORECASE).fullmatch
_IS_PATH = re.compile(r"(?:[.~]{0,2}/|\w:\\).*\.[a-z]+").fullmatch  # of the file that holds the secret
# Each keeps its first group, and hides the rest.
_SHAPES = [
    re.compile(shape, re.IGNORECASE)
    for shape in (
        rf"((?:[?&]|%3F|%26)(?:[\w-]{{0,30}}(?:{_NAME}|signature)|key|token|sig|auth)(?:=|%3D))[\w.%+/~=-]+",
        rf"([?&](?:code|appid)=|://(?={_RANDOM}@)){_RANDOM}",
        r"(://[^\s/:@]{0,200}:)(?!\d+/)[^\s'\"?,]{1,200}(?=@)",
        r"(authorization\W{1,6}(?:bearer|basic|token) )[\w.+/~=-]{6,}",
        rf"((?:{_NAME})\\?['\"]?(?:=|: ?)b?\\?['\"])(?![a-z]+['\"])[^\s'\"\\]+(?=\\?['\"])",
        rf"((?:{_SURE})\\?['\"]?(?:=|: ?)b?\\?['\"])[a-z]+(?=\\?['\"])",
        rf"((?:{_NAME})(?: provided)?['\"]? ?[=:]\W{{0,3}}|(?:{_SURE}) is ){_WITH_DIGITS}",
        rf"((?<!--field )\b(?:key|token)=['\"]?){_WITH_DIGITS}",
        rf"((?:{_NAME}|key|token|bearer|session|pwd)(?: is)?\W{{1,4}}(?:b['\"])?){_RANDOM}",
        r"(\b(?:password|passwd|pwd)=)(?!None\b|password\b|/)[^\s;&'\"(),\[]+",
    )
]
# Every shape holds one of these. Looking for them first keeps long prompts quick.
_HINTS = re.compile("key|token|secret|pass|pwd|auth|credential|cookie|bearer|session|sig|code=|appid|://")
_VENDORS = re.compile(
    r"(?<![\w-])(?:(?:sk|xai|pplx|nvapi|tvly|xox[abp])-(?!learn-)(?=[\w-]{0,80}[\dA-Z])[\w-]{16,}"
    r"|(?:hf|gsk|r8|gh[opsu]|github_pat|sk_live|sk_test)_(?=\w{0,80}[\dA-Z])[A-Za-z\d]{20}\w*)"
    r"|\b(?:AIza[\w-]{30,}|AKIA[A-Z\d]{16}|eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+)"
    r"|(?<=PRIVATE KEY-----)(?:[\s\w+/=]|\\n){16,}"
)
_remembered: dict[str, None] = {}


@lru_cache(maxsize=4096)
def _may_name_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _DOUBTFUL_NAME.search(name))


def is_secret(name: object, value: object) -> bool:
    """Whether a variable, an argument or a field of this name holds one."""
    if not (isinstance(name, str) and isinstance(value, str) and value and _may_name_a_secret(name)):
        return False
    if _IS_PATH(value):
        return False
    if not _SECRET_NAME.search(name):
        return bool(_IS_RANDOM(value.strip()))
    return bool(_SURE_NAME.search(name)) or not (value.isalpha() and len(value) < _LONGEST_WORD)


def remember(secret: str) -> None:
    """From now on it is hidden wherever it is quoted."""
    _remembered[secret] = None
    for oldest in list(_remembered)[:-_MOST_REMEMBERED]:
        _remembered.pop(oldest, None)


def _fields(value: Any) -> list[tuple[object, object]]:
    """A dict's items, or an object's texts. `isinstance` and `getattr` would wake a lazy proxy."""
    if issubclass(type(value), dict):
        return list(dict.items(value)) if len(value) <= _WIDEST else []
    with suppress(AttributeError):
        attributes = object.__getattribute__(value, "__dict__")
        if len(attributes) <= _WIDEST:
            return [(name, each) for name, each in list(attributes.items()) if type(each) is str]
    return []


def _secrets_in(values: Iterable[tuple[object, Any]], depth: int) -> Iterator[str]:
    for name, value in values:
        text = value[:_LONGEST_KEY].decode(errors="replace") if type(value) is bytes else value
        if type(text) is str:
            if is_secret(name, text):
                yield text.strip().removeprefix("Bearer ")
        elif depth:
            fields = _fields(value)
            yield from _secrets_in(fields, depth - 1)
            if isinstance(name, str) and _SECRET_NAME.search(name):  # such as auth=(user, password)
                parts = value if type(value) in (list, tuple) else [part for _, part in fields]
                yield from _secrets_in((("key", part) for part in parts), 0)


def remember_arguments(arguments: Mapping[Any, Any]) -> None:
    """Those that a user's function is given, and may quote in an exception."""
    for secret in _secrets_in(arguments.items(), _DEEPEST):
        remember(secret)


def remember_quoted(error: BaseException) -> None:
    """The secrets in an exception's text that the code which raised it had in a variable."""
    text = "".join(traceback.format_exception_only(error))
    for frame, _ in traceback.walk_tb(error.__traceback__):
        for secret in _secrets_in([*frame.f_globals.items(), *frame.f_locals.items()], 1):
            if secret in text:
                remember(secret)


def is_dummy(secret: str) -> bool:
    """Such as "anything", which a local server accepts. Hiding it would blot out ordinary text."""
    return len(secret) < (_LONGEST_WORD if secret.isalpha() or secret.isdigit() else _SHORTEST)


def _known() -> list[str]:
    """Longest first, since one may hold another."""
    variables = {name: os.environ[name] for name in os.environ if _may_name_a_secret(name)}
    secrets = {*_remembered.copy(), *_secrets_in(variables.items(), 0)}
    return sorted(filterfalse(is_dummy, secrets), key=len, reverse=True)


def _without_shapes(line: str) -> str:
    for shape in _SHAPES if _HINTS.search(line.lower()) else ():
        line = shape.sub(rf"\1{HIDDEN}", line)
    return line


def _masked(value: Any, known: list[str]) -> Any:
    if isinstance(value, str):
        for secret in known:
            value = value.replace(secret, HIDDEN)
        return _VENDORS.sub(HIDDEN, "".join(map(_without_shapes, value.splitlines(keepends=True))))
    if isinstance(value, Mapping):
        # A text with spaces under such a name is prose, as in an option "password".
        hidden = {
            name: HIDDEN for name, inner in value.items() if is_secret(name, inner) and " " not in inner
        }
        return {_masked(name, known): _masked(inner, known) for name, inner in {**value, **hidden}.items()}
    if type(value) in (list, tuple):
        return type(value)(_masked(inner, known) for inner in value)
    return value


def masked(value: T, key: str | None = None) -> T:
    """A text, or plain data, without `key` or any secret that can be told by its value, name or shape."""
    given = [key] if key and len(key) >= _SHORTEST else []
    return cast(T, _masked(value, given + _known()))
