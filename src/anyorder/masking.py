"""The one mask for secrets. Every message, page and result passes through it."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import filterfalse
from typing import Any, TypeVar, cast

T = TypeVar("T")
HIDDEN = "[hidden]"
_MOST_REMEMBERED = 256
_SHORTEST = 7  # characters; anything shorter would blot out parts of words
_LONGEST_WORD = 16
_DEEPEST, _WIDEST = 6, 100  # of the arguments that are searched. Larger ones are data, and no settings.

_NAME = (
    r"(?:api|access|secret|private|subscription|auth|account)[ _-]?key"
    r"|(?:api|access|auth|bearer|refresh|session|security|hf)[ _-]?token"
    r"|secret|pass(?:word|wd|phrase)|authorization|credentials?|cookie"
)
_SECRET_NAME = re.compile(rf"(?:{_NAME})$", re.IGNORECASE)
# As often a dictionary's key or a tokenizer's token, so the value decides.
_DOUBTFUL_NAME = re.compile(r"(?:key|token|auth|pwd)$", re.IGNORECASE)
_RANDOM = r"(?=[\w.+/~-]{0,80}\d)(?=[\w.+/~-]{0,80}[a-z])[\w.+/~-]{8,}(?<!\.)=*"
_GENERATED = re.compile(rf"(?![\da-f]{{8}}-[\da-f]{{4}}-)(?=.{{16}}){_RANDOM}", re.IGNORECASE)  # and no UUID
# Each keeps its first group, and hides the rest.
_SHAPES = [
    re.compile(shape, re.IGNORECASE)
    for shape in (
        rf"([?&][\w-]{{0,30}}(?:{_NAME}|key|token|sig|signature|auth)=)[\w.%+/~=-]+",
        r"(://[^\s/:@]{0,200}:)[^\s/@]+(?=@)",
        rf"(\b(?:bearer|token) ){_GENERATED.pattern}",
        r"(authorization\W{1,6}(?:bearer|basic|token) )[\w.+/~=-]+",
        rf"((?:{_NAME})\\?['\"]?(?:=|: ?)b?\\?['\"])[^\s'\"\\]+(?=\\?['\"])",
        rf"((?:{_NAME})(?: provided| is)?\W{{1,4}}|(?<!--field )(?:key|token)=['\"]?){_RANDOM}",
        r"(\b(?:password|passwd|pwd)=)[^\s;&'\"(),\[]+",
    )
]
# Every shape holds one of these. Looking for them first keeps long prompts quick.
_HINTS = ("key", "token", "secret", "pass", "pwd", "auth", "credential", "cookie", "bearer", "sig", "://")
_VENDORS = re.compile(
    r"\b(?:sk-(?=[\w-]{0,80}[\dA-Z])[\w-]{16,}|AIza[\w-]{30,}|AKIA[A-Z\d]{16}|xox[abp]-[\w-]{16,}"
    r"|(?:hf|gsk|gh[opsu]|github_pat|sk_live|sk_test)_(?=\w{0,80}[\dA-Z])[A-Za-z\d]{20}\w*"
    r"|eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+)"
)
_remembered: dict[str, None] = {}


@lru_cache(maxsize=4096)
def _may_name_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _DOUBTFUL_NAME.search(name))


def is_secret(name: object, value: object) -> bool:
    """Whether a variable, an argument or a field of this name holds one."""
    if not (isinstance(name, str) and isinstance(value, str) and value and _may_name_a_secret(name)):
        return False
    return bool(_SECRET_NAME.search(name) or _GENERATED.fullmatch(value))


def remember(secret: str) -> None:
    """From now on it is hidden wherever it is quoted."""
    _remembered[secret] = None
    for oldest in list(_remembered)[:-_MOST_REMEMBERED]:
        _remembered.pop(oldest, None)


def _secrets_in(values: Mapping[Any, Any], depth: int = _DEEPEST) -> Iterator[str]:
    for name, value in values.items():
        if is_secret(name, value):
            yield value.strip().removeprefix("Bearer ")
        elif depth and isinstance(value, Mapping) and len(value) <= _WIDEST:
            yield from _secrets_in(value, depth - 1)


def remember_arguments(arguments: Mapping[Any, Any]) -> None:
    """Those that a user's function is given, and may quote in an exception."""
    for secret in _secrets_in(arguments):
        remember(secret)


def _is_dummy(secret: str) -> bool:
    """Such as "anything", which a local server accepts. Hiding it would blot out ordinary text."""
    return len(secret) < (_LONGEST_WORD if secret.isalpha() or secret.isdigit() else _SHORTEST)


def _known() -> list[str]:
    """Longest first, since one may hold another."""
    variables = {name: os.environ[name] for name in os.environ if _may_name_a_secret(name)}
    secrets = {*_remembered.copy(), *_secrets_in(variables)}
    return sorted(filterfalse(_is_dummy, secrets), key=len, reverse=True)


def _without_shapes(line: str) -> str:
    lowered = line.lower()
    for shape in _SHAPES if any(hint in lowered for hint in _HINTS) else ():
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
