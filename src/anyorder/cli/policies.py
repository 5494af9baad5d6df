"""What `decide` and `serve` share: they answer by a policy, or else by their flags."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from anyorder.cli.flags import MethodFlags, ModelFlags, announced, first_typed
from anyorder.errors import DataError
from anyorder.models.spec import ModelSpec

if TYPE_CHECKING:
    from anyorder.choices.policy import LoadedPolicy, Rules
    from anyorder.models.model import Model

PolicyFile = Annotated[
    Path | None, Parameter(help="A policy.json from `evaluate --out`: answer exactly as was measured.")
]


@dataclass(frozen=True)
class Setup:
    rules: "Rules"
    name: str | None
    flags: ModelFlags
    loaded: "LoadedPolicy | None" = None

    @classmethod
    def of(
        cls, policy: Path | None, name: str | None, method: str | None, how: MethodFlags, flags: ModelFlags
    ) -> "Setup":
        from anyorder.choices.methods.registry import find_method
        from anyorder.choices.policy import DEFAULT_METHOD, Rules, load_policy

        if policy is None:
            if name is None:
                raise DataError("No model was given.", "name one with --model, or give a --policy.")
            return cls(Rules(find_method(method or DEFAULT_METHOD), *how.checked), name, flags)
        if flag := first_typed("method", *(each.name for each in fields(how))):
            raise DataError(f"The policy sets what {flag} would.", f"drop {flag}, or evaluate again with it.")
        loaded = load_policy(policy)
        return cls(loaded.rules, name, flags, loaded)

    @property
    def spec(self) -> ModelSpec:
        if not self.loaded:
            return self.flags.spec(self.name or "")
        spec = self.loaded.policy.model.spec(self.name, self.flags.spec)
        # Of a policy's settings, only this one has a default that can be typed.
        return replace(spec, dtype=self.flags.dtype) if first_typed("dtype") else spec

    def load_model(self) -> "Model":
        if not self.loaded:
            return self.flags.load(self.spec.name)
        model: Model = self.loaded.open_model(self.name, announced(self.spec))
        return model
