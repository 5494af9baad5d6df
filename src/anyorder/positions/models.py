"""The models of a study. A local one is measured by its tokenizer first, and loaded only for its turn."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from anyorder.errors import DataError, ModelError, brief, option, require
from anyorder.files.inputs import PathLike
from anyorder.models.loading import as_model, local_token_counter
from anyorder.models.model import Model
from anyorder.models.protocol import Limits, ModelInfo, TokenCounter
from anyorder.models.reply import OnReply, Reply
from anyorder.models.request import Request
from anyorder.models.spec import ModelSpec
from anyorder.models.usage import Usage, usage_of

BatchFunction = Callable[[list[str]], Iterable[str]]
StudyModelLike = PathLike | Model | BatchFunction

_USE_CHAT_MODEL = (
    "take one chat's messages, return its reply, and wrap the function in anyorder.chat_model()."
)


class _BatchModel:
    """A user's function from a list of prompts to their replies. Its tokens are words."""

    limits = Limits()

    def __init__(self, function: BatchFunction) -> None:
        if inspect.iscoroutinefunction(function):
            raise ModelError("A function of a list of prompts cannot be async.", _USE_CHAT_MODEL)
        self._function = function
        self.info = ModelInfo(getattr(function, "__name__", type(function).__name__), engine="function")
        self.usage = Usage()

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        return [len(prompt.user.split()) for prompt in requests]

    def send(self, requests: Sequence[Request], on_reply: OnReply) -> list[Reply]:
        given: Any = self._function(prompts := [request.user for request in requests])
        texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
        if len(texts) != len(prompts) or not all(isinstance(text, str) for text in texts):
            raise ModelError(
                f"{self.info.name} returned {brief(texts or given)} for {len(prompts)} prompts.",
                f"take a list of prompts, and return one text for each. Or {_USE_CHAT_MODEL}",
            )
        self.usage += Usage(calls=len(prompts))
        sizes = self.count_tokens(requests)
        replies = [Reply(text, input_tokens=size) for text, size in zip(texts, sizes, strict=True)]
        for index, reply in enumerate(replies):
            on_reply(index, reply)
        return replies


TextModel = Model | _BatchModel


@cache
def _load_tokenizer(name: str) -> Any:
    require("Counting tokens on this machine", "tokenizer", "tokenizers")
    from tokenizers import Tokenizer

    path = Path(name) / "tokenizer.json" if Path(name).is_dir() else Path(name)
    try:
        tokenizer = Tokenizer.from_file(str(path)) if Path(name).exists() else Tokenizer.from_pretrained(name)
    except Exception as error:  # the library raises no narrower class
        raise DataError(
            f"Cannot load the tokenizer {name}: {brief(str(error), 200)}.",
            "give a Hugging Face id or a folder that has a tokenizer.json, or that file.",
        ) from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


class NamedTokenizer:
    """Counts on this machine for a model that has no tokenizer to ask. It leaves out the chat template."""

    def __init__(self, name: str, limits: Limits) -> None:
        self._tokenizer = _load_tokenizer(name)
        self.limits = replace(limits, has_tokenizer=True)

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        texts = [prompt.user for prompt in requests]
        return [len(each) for each in self._tokenizer.encode_batch(texts, add_special_tokens=False)]


@dataclass(frozen=True)
class StudyModel:
    name: str
    counter: TokenCounter
    load: Callable[[], TextModel]
    usage_before: Usage  # before the requests that only count tokens
    is_function: bool = False


def check_tokenizer_is_used(tokenizer: str | None, needed: Iterable[bool]) -> None:
    if tokenizer is not None and not any(needed):
        raise DataError(
            "A tokenizer was given, but every model has its own.",
            f"drop {option('tokenizer')}, which is for hosted models and functions.",
        )


def file_stem(name: str) -> str:
    """<org>_<model>. Of a folder, its last two parts."""
    parts = Path(name).parts[-2:] if name.startswith((".", "/", "~")) else [name]
    return re.sub(r"[^\w.-]+", "_", "_".join(parts)).strip("._")[-150:] or "model"


def study_model(model: StudyModelLike | ModelSpec, tokenizer: str | None) -> StudyModel:
    """A model that has a tokenizer of its own keeps it."""
    given = ModelSpec(os.fspath(model)) if isinstance(model, str | os.PathLike) else model
    if isinstance(given, ModelSpec) and given.kind == "local":
        return StudyModel(given.name, local_token_counter(given), lambda: as_model(given), Usage())
    loaded: TextModel = _BatchModel(given) if callable(given) else as_model(given, "write a reply")
    is_function = loaded.info.engine == "function"
    counter: TokenCounter = loaded
    if tokenizer is not None and (is_function or not loaded.limits.has_tokenizer):
        counter = NamedTokenizer(tokenizer, loaded.limits)
    return StudyModel(loaded.info.name, counter, lambda: loaded, usage_of(given), is_function)
