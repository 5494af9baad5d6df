"""A policy: all that decides an answer, as it was measured. This is what those of every task share.

It is data, and may have been mailed or edited. It holds no key and no address, and names no code to run.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from anyorder.core import policy_model
from anyorder.core.policy_model import MeasuredModel
from anyorder.errors import DataError, ModelError, brief, option, warn
from anyorder.files import jsons, results, shapes
from anyorder.files.inputs import PathLike, source_name
from anyorder.masking import masked
from anyorder.models.cache.store import digest
from anyorder.models.loading import as_model
from anyorder.models.model import Model
from anyorder.models.reply import OnReply, Reply
from anyorder.models.request import Request
from anyorder.models.spec import ModelSpec

_AGAIN = "use the policy.json that a measurement writes with --out."


def _without_none(data: Mapping[str, Any]) -> dict[str, Any]:
    """So that a release which lacks a setting still opens the policies that do not use it."""
    return {name: each for name, each in data.items() if each is not None}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for inner in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from _texts(inner)


def _checksum(saved: Mapping[str, Any]) -> str:
    """Of the values, however a tool has laid them out or spelt the numbers."""
    decisive = json.loads(json.dumps([saved["model"], saved["rules"]]), parse_int=float)
    return digest(json.dumps(decisive, sort_keys=True)).hex()[:16]


@dataclass(frozen=True)
class Policy:
    """`rules` are the task's own, and decide the answers. `evidence` is for people, and decides nothing."""

    task: str  # the command that measures it
    model: MeasuredModel
    rules: Mapping[str, Any]
    evidence: Mapping[str, Any]
    source: str = "The policy"

    @property
    def holds_a_secret(self) -> bool:
        """Such as a key in the prompt. It can be neither stored nor hidden, since that changes the prompt."""
        return any(masked(text) != text for text in _texts([self.model.name, self.rules]))

    def to_dict(self) -> dict[str, Any]:
        model = {name: each for name, each in asdict(self.model).items() if each}
        decisive = {"model": model, "rules": _without_none(self.rules)}
        return results.envelope("policy") | {
            "task": self.task,
            **decisive,
            "evidence": masked(dict(self.evidence)),
            "checksum": _checksum(decisive),
        }

    def text(self) -> str:
        return jsons.dumps(self.to_dict(), indent=2)

    @classmethod
    def load(cls, path: PathLike, task: str, rules: shapes.Shape) -> "Policy":
        """`rules` is their shape. A field that it lacks is refused, so that no policy is half applied."""
        if not isinstance(path, str | os.PathLike):
            raise DataError(f"The policy is {brief(path)}.", "give the path of a policy.json.")
        name, saved = source_name(path), results.load(path, "policy", _AGAIN)
        if saved.get("task") != task:
            raise DataError(
                f"{name} is a policy of {brief(saved.get('task'))}.", f"use one that `anyorder {task}` wrote."
            )
        envelope = {"format": int, "kind": str, "versions": dict, "task": str}
        own = {"model": policy_model.SHAPE, "rules": rules, "evidence": (dict, None), "checksum": (str, None)}
        try:
            found = shapes.fitted(saved, envelope | own)
        except shapes.UnknownField as error:
            fix = "upgrade anyorder, if a later release wrote it; or else correct that field's name."
            raise DataError(f"{name} cannot be applied in full: {error}.", fix) from None
        except shapes.Misfit as error:
            raise DataError(f"{name} is damaged: {error}.", f"correct that, or {_AGAIN}") from None
        with naming(name):
            model = MeasuredModel.from_dict(found["model"])
        if found["checksum"] != _checksum(saved):
            warn(f"{name} was edited after it was measured, so its evidence and guarantees may not hold.")
        return cls(task, model, found["rules"], found["evidence"] or {}, name)

    def open_model(self, given: Any, spec: ModelSpec | None = None, *, fitted: str = "") -> Any:
        """The measured model where `given` is None, and otherwise the user's: a name, a model or a function.

        `spec` is what a command has made of that name and its flags.
        `fitted` names what in the rules holds for the measured model only, such as "threshold".
        """
        model = given
        if given is None or isinstance(given, str | os.PathLike):
            model = as_model(spec or self.model.spec(None if given is None else os.fspath(given)))
        elif not callable(given):
            model = as_model(given)
        check = partial(self._check, fitted=fitted, was_named=given is not None)
        if isinstance(model, Model) and model.spec and model.spec.kind != "function":
            return _CheckedModel(model, check)
        check(model)
        return model

    def _check(self, model: Any, *, fitted: str, was_named: bool) -> None:
        if not (how := self.model.difference(model)):
            return
        other = f"{self.source} was measured with {brief(self.model.name)}, and this model is another: {how}"
        if fitted:
            raise ModelError(
                f"{other}. The policy's {fitted} cannot pass to it.",
                f"use the model as it was measured, or run `anyorder {self.task}` with this one.",
            )
        if not was_named:
            raise ModelError(
                f"{other}.",
                f"run `anyorder {self.task}` again; or name it with {option('model')}, to use it unmeasured.",
            )
        warn(f"{other}. The policy's evidence does not hold for it.")


class _CheckedModel(Model):
    """Checked again whenever it may be another: a server's can change, and a pickled one is loaded anew."""

    def __init__(self, model: Model, check: Callable[[Model], None]) -> None:
        vars(self).update(vars(model))
        self._model, self._check, self._checked = model, check, object()
        self._check_if_changed()

    def __reduce__(self) -> tuple[Any, ...]:
        return _CheckedModel, (self._model, self._check)

    def _check_if_changed(self) -> None:
        if (now := (self.info, self.identity.signature, self.capabilities.logprobs)) != self._checked:
            self._check(self._model)
            self._checked = now

    def send(self, requests: Sequence[Request], on_reply: OnReply | None = None) -> list[Reply]:
        self._check_if_changed()
        replies = self._model.send(requests, on_reply)
        self._check_if_changed()
        return replies


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Goes round the checks of a policy's values, so that an error names the file."""
    try:
        yield
    except DataError as error:
        raise error._within(source) from None
