"""Which model to run and how, checked before anything loads."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from anyorder.errors import DataError, brief, check_count, check_one_of, option, require
from anyorder.models.prices import check_money, is_amount
from anyorder.models.registry import BACKENDS, SERVERS, BackendKind

DTYPES = ("auto", "float32", "bfloat16", "float16", "int8")
DEFAULT_MAX_TOKENS = 25_000  # of a server's reply. Thinking counts against it.
# Lower for a local model: a small one that decodes greedily can repeat itself until it is stopped.
LOCAL_MAX_TOKENS = 1024
LOCAL_MAX_TOKENS_THINKING = 8192
# Replacing one of these would make every order the same request, or the reply unreadable.
_OUR_FIELDS = ("messages", "input", "prompt", "tools", "state", "questions", "stream", "n")
_OPTIONS = tuple(dict.fromkeys(name for backend in BACKENDS.values() for name in backend.options))


class Default(int):
    """A number that nobody chose. Signatures and help show it as any other, yet a given 8 is told from it."""


@dataclass(frozen=True)
class ModelSpec:
    name: str
    dtype: str = "auto"
    device: str = "auto"
    cache: bool = True
    trust_remote_code: bool = False
    scheduler: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    concurrency: int = Default(8)
    timeout: float = 300.0
    generated_labels: bool = False
    max_tokens: int | None = None
    temperature: float | None = None
    extra_body: Mapping[str, Any] | None = field(default=None, hash=False)
    max_calls: int | None = None
    max_cost: float | None = None
    price: Sequence[float] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        check_one_of("dtype", self.dtype, DTYPES)
        check_count("concurrency", self.concurrency, least=1)
        check_count("max_tokens", self.max_tokens, least=1, optional=True)
        check_count("max_calls", self.max_calls, least=1, optional=True)
        check_money(self.price, self.max_cost)
        if not is_amount(self.timeout) or not 0 < self.timeout < 1e9:
            raise _refused("timeout", self.timeout, "give a number of seconds above 0.")
        if self.temperature is not None and not is_amount(self.temperature):
            raise _refused("temperature", self.temperature, "give a number from 0 up.")
        if self.extra_body is not None:
            _check_extra_body(self.extra_body)
        self._check_name()
        self._check_options_apply()

    def _check_name(self) -> None:
        if self.kind != "function" and re.match(r"[\w.-]{2,}:", self.name) and not Path(self.name).exists():
            check_one_of("kind of server", self.name.partition(":")[0], SERVERS)
        if self.server and not self.served_name:
            raise DataError(f"{self.name} names no model.", f"write {self.server}:NAME.")
        if self.name.endswith(".py") and Path(self.name).is_file():
            raise DataError(f"{self.name} names no function.", f"write {self.name}:NAME.")

    def _check_options_apply(self) -> None:
        for name in options_foreign_to(self.name):
            value = getattr(self, name)
            is_greedy_anyway = name == "temperature" and value == 0 and self.is_local
            if value == getattr(ModelSpec, name) or is_greedy_anyway:
                continue
            if self.kind == "function":
                what, fix = "is a function", "drop it, or set it inside the function."
            elif self.server:
                what, fix = f"runs on a server of the kind {self.server}", "drop it."
            else:
                what = "is a local model" + (" and decodes greedily" if name == "temperature" else "")
                fix = f"drop it, or start the model's name with one of {':, '.join(SERVERS)}:"
            raise DataError(f"{option(name)} does not apply to {self.name}, which {what}.", fix)

    @property
    def kind(self) -> str:
        """Its key in the registry."""
        kind = kind_of(self.name)
        return "cluster" if kind == "local" and self.scheduler else kind

    @property
    def backend(self) -> BackendKind:
        return BACKENDS[self.kind]

    @property
    def is_local(self) -> bool:
        """Whether it is a Hugging Face model, on this machine or on a cluster."""
        return kind_of(self.name) == "local"

    @property
    def reply_cap(self) -> int:
        """The most tokens that one chat reply can have, as far as is known before loading."""
        return self.max_tokens or (LOCAL_MAX_TOKENS_THINKING if self.is_local else DEFAULT_MAX_TOKENS)

    @property
    def server(self) -> str | None:
        return self.kind if self.kind in SERVERS else None

    @property
    def served_name(self) -> str:
        return self.name.partition(":")[2]

    def check_installed(self) -> None:
        if self.kind == "local":
            require(f"Running {self.name} on this machine", "local", "torch", "transformers")
        if self.kind == "cluster":
            require(f"Running {self.name} on a cluster", "cluster", "distributed")

    def open_backend(self) -> Any:
        """The bare back end. `loading.load` adds the cache."""
        self.check_installed()
        return resolve_name(f"anyorder.models.{self.backend.factory}")(self)


def _refused(name: str, value: object, fix: str) -> DataError:
    return DataError(f"{option(name)} is {brief(value)}.", fix)


def _check_extra_body(body: Mapping[str, Any]) -> None:
    try:
        usable = isinstance(body, dict) and json.dumps(body, allow_nan=False)
    except (TypeError, ValueError):
        usable = False
    if not usable:
        fix = 'give a JSON object of request fields, such as {"reasoning_effort": "low"}.'
        raise _refused("extra_body", body, fix)
    for name in _OUR_FIELDS:
        if name in body:
            raise DataError(
                f"{option('extra_body')} sets {name!r}, which anyorder must control.", "take that field out."
            )


def kind_of(name: str) -> str:
    prefix, colon, _ = name.partition(":")
    if colon and prefix in SERVERS:
        return prefix
    return "function" if re.search(r"\.py:\w+$", name) else "local"


def options_foreign_to(name: str) -> tuple[str, ...]:
    """Those that would have no effect on this model."""
    return tuple(each for each in _OPTIONS if each not in BACKENDS[kind_of(name)].options)
