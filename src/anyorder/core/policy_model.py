"""The model that a policy was measured with: what may be stored of it, and how another is told from it."""

import inspect
import os
import platform
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from anyorder.errors import DataError, brief, check_one_of, option
from anyorder.files.shapes import Shape
from anyorder.masking import masked
from anyorder.models.cache.function_parts import FunctionParts, describe_parts
from anyorder.models.cache.store import digest
from anyorder.models.model import Model
from anyorder.models.registry import SERVERS
from anyorder.models.spec import ModelSpec, kind_of, options_foreign_to

# Those of `ModelSpec` that can change an answer.
_SETTINGS: Shape = {
    "dtype": (str, None),
    "generated_labels": (bool, None),
    "max_tokens": (int, None),
    "temperature": (float, None),
    "extra_body": (dict, None),
}
# Any other field may hold a key, or name an address for a gateway to call. Only its name is stored.
_HARMLESS_FIELDS = frozenset(
    "reasoning reasoning_effort thinking think output_config verbosity chat_template_kwargs "  # noqa: SIM905
    "temperature top_p top_k min_p seed stop stop_sequences logit_bias logprobs top_logprobs options "
    "max_tokens max_completion_tokens max_output_tokens frequency_penalty presence_penalty "
    "repetition_penalty repeat_penalty response_format cache_prompt".split()
)
_NEEDS = ("function", "base_url", "trust_remote_code")
SHAPE: Shape = {
    "name": str,
    "revision": (str, None),
    "precision": (str, None),
    "settings": (_SETTINGS, None),
    "needs": ([str], None),
    "withheld_fields": ([str], None),
    "signature": ({str: float}, None),
    "logprobs": (bool, None),
    "python": (str, None),
    "parts": ({str: str}, None),
}


def _short(value: object) -> str:
    return digest(value).hex()[:8]


def _function_of(model: object) -> Any:
    return getattr(model.backend, "function", None) if isinstance(model, Model) else model


def _parts(function: Callable[..., Any]) -> dict[str, tuple[str, str]]:
    """The way to each part and its digest, by a digest of the way, which may quote the user's data."""
    found = FunctionParts(function, with_versions=False).digests()
    return {_short(path): (path, each[:8]) for path, each in found.items()}


def _source_digest(function: Callable[..., Any]) -> str | None:
    with suppress(OSError, TypeError):
        return _short(inspect.getsource(function))
    return None


def _is_harmless(name: str, value: object) -> bool:
    return name in _HARMLESS_FIELDS and masked(value) == value


def _has_address(spec: ModelSpec) -> bool:
    """One that the user gave."""
    variable = spec.server and SERVERS[spec.server].url_variable
    return bool(spec.base_url or (variable and os.environ.get(variable)))


def _settings_of(spec: ModelSpec) -> dict[str, Any]:
    given = {name: getattr(spec, name) for name in _SETTINGS}
    harmless = {name: each for name, each in (spec.extra_body or {}).items() if _is_harmless(name, each)}
    given["extra_body"] = harmless or None
    return {name: each for name, each in given.items() if each != getattr(ModelSpec, name)}


@dataclass(frozen=True)
class MeasuredModel:
    """`needs` is what must come from the user, and `withheld_fields` the same of `extra_body`.

    A server is also known by its `signature`. A function is known by its `parts`, which hold for one minor
    version of `python`, and otherwise by the digest of its source, which is its `revision`.
    """

    name: str
    revision: str | None = None
    precision: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    needs: Sequence[str] = ()
    withheld_fields: Sequence[str] = ()
    signature: Mapping[str, float] = field(default_factory=dict)
    logprobs: bool = False  # whether it gave them
    python: str | None = None
    parts: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any) -> "MeasuredModel":
        """Of a loaded model, or of a bare function."""
        if function := _function_of(model):
            name = getattr(function, "__name__", type(function).__name__)
            return cls(
                model.info.name if isinstance(model, Model) else name,
                _source_digest(function),
                needs=("function",),
                python=platform.python_version().rpartition(".")[0],
                parts={key: each for key, (_, each) in _parts(function).items()},
            )
        spec, info = model.spec, model.info
        if spec is None:  # it was made in code, and cannot be loaded by its name
            return cls(info.name, info.revision, needs=("function",))
        settings = _settings_of(spec)
        is_elsewhere = spec.server and not f"{info.endpoint}/".startswith(f"{SERVERS[spec.server].url}/")
        needs = {"base_url": is_elsewhere, "trust_remote_code": spec.trust_remote_code}
        return cls(
            info.name,
            info.revision,
            info.precision,
            settings,
            tuple(name for name, is_needed in needs.items() if is_needed),
            tuple(name for name in spec.extra_body or () if name not in settings.get("extra_body", ())),
            dict(model.identity.signature),
            model.capabilities.logprobs,
        )

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "MeasuredModel":
        """From data of the `SHAPE`."""
        settings = {name: each for name, each in (saved["settings"] or {}).items() if each is not None}
        for name, value in settings.get("extra_body", {}).items():
            if name not in _HARMLESS_FIELDS:
                raise DataError(
                    f"it sets the request field {brief(name)} to {brief(value)}, which no policy may.",
                    f"take that out. If you trust it, give it with {option('extra_body')}.",
                )
        for need in saved["needs"] or ():
            check_one_of("need", need, _NEEDS)
        if not saved["name"].strip() or not all(0 <= p <= 2 for p in (saved["signature"] or {}).values()):
            raise DataError("its model has a blank name or an impossible signature.", "measure it again.")
        given: dict[str, Any] = {name: each for name, each in saved.items() if each} | {"settings": settings}
        return cls(**given)

    def after(self, model: Any) -> "MeasuredModel":
        """As its replies showed it, without the parts of a function that changed, like a counter."""
        now = MeasuredModel.of(model)
        return replace(
            self, logprobs=now.logprobs, parts=dict(sorted(self.parts.items() & now.parts.items()))
        )

    @property
    def is_function(self) -> bool:
        return "function" in self.needs or kind_of(self.name) == "function"

    @property
    def flags(self) -> str:
        """What a command must be given beside the policy."""
        named = shlex.quote(self.name) if kind_of(self.name) == "function" else "FILE.py:NAME"
        wanted = {
            f" --model {named}": self.is_function,
            " --base-url URL": "base_url" in self.needs,
            " --trust-remote-code": "trust_remote_code" in self.needs,
            " --extra-body JSON": self.withheld_fields,
        }
        return "".join(flag for flag, is_wanted in wanted.items() if is_wanted)

    def spec(self, name: str | None, make_spec: Callable[[str], ModelSpec] = ModelSpec) -> ModelSpec:
        """Of the model that the user named, or else of this one. The settings of `make_spec` come first."""
        if name is None and self.is_function:
            raise DataError(
                f"The policy is of the function {brief(self.name)}, and a policy may not run code.",
                f"name that function yourself, with {option('model')}.",
            )
        spec = make_spec(name or self.name)
        if name is None and spec.api_key_env and not _has_address(spec):
            raise DataError(
                f"The key in {option('api_key_env')} would go to the policy's choice, {brief(self.name)}.",
                f"name the model yourself, with {option('model')}.",
            )
        if spec.name == self.name:
            self._check_given(spec)
        if self.is_function or kind_of(spec.name) != kind_of(self.name):
            return spec
        unset: dict[str, Any] = {
            name: each
            for name, each in self.settings.items()
            if getattr(spec, name) == getattr(ModelSpec, name) and name not in options_foreign_to(spec.name)
        }
        body = {**self.settings.get("extra_body", {}), **(spec.extra_body or {})}
        return replace(replace(spec, **unset), extra_body=body or None)

    def _check_given(self, spec: ModelSpec) -> None:
        has = {"base_url": _has_address(spec), "trust_remote_code": spec.trust_remote_code}
        lacking = [option(need) for need in self.needs if not has.get(need, True)]
        if fields := [name for name in self.withheld_fields if name not in (spec.extra_body or ())]:
            lacking.append(f"{brief(fields)} in {option('extra_body')}")
        if lacking:
            raise DataError(
                f"{brief(self.name)} was measured with {' and '.join(lacking)}, which no policy holds.",
                "give that yourself: as a flag, or in Python with model=load_model(...).",
            )

    def difference(self, model: Any) -> str | None:
        """How a loaded model or a bare function differs from this one, as a clause."""
        now = MeasuredModel.of(model)
        if self.is_function and now.is_function:
            return self._function_difference(now, _function_of(model))
        # A local model's revision is a checksum, which holds wherever its folder is moved.
        are_local = kind_of(self.name) == kind_of(now.name) == "local"
        if self.is_function != now.is_function or (self.name != now.name and not are_local):
            return f"it is {brief(now.name)}"
        if self.revision != now.revision:
            return f"it is {brief(now.name)} at revision {now.revision}, and not {brief(self.revision)}"
        for name in _SETTINGS:
            was, given = (each.settings.get(name, getattr(ModelSpec, name)) for each in (self, now))
            if was != given and not (name == "dtype" and self.precision == now.precision):
                return f"its {option(name)} is {brief(given)}, and not {brief(was)}"
        if lacking := [name for name in self.withheld_fields if name not in now.withheld_fields]:
            return f"its {option('extra_body')} lacks {brief(lacking)}"
        if self.logprobs and not now.logprobs:  # a share of votes is on another scale
            return "it has the same name, but gives no probabilities"
        if not model.identity.may_have(self.signature):
            return "it has the same name, but other probabilities on a fixed probe"
        return None

    def _function_difference(self, now: "MeasuredModel", function: Callable[..., Any]) -> str | None:
        if self.parts and now.parts and self.python == now.python:
            parts = _parts(function).items()
            changed = [path for key, (path, each) in parts if self.parts.get(key, each) != each]
            return f"{brief(now.name)} differs in {describe_parts(changed)}" if changed else None
        was, given = ((each.revision or each.name) for each in (self, now))
        return None if was == given else f"{brief(now.name)} differs in its code"
