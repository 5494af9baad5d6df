"""Flags that several commands share."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from anyorder.cli.output import say
from anyorder.errors import DataError
from anyorder.models.loading import load_model

if TYPE_CHECKING:
    from anyorder.choices.loading import Source
    from anyorder.choices.settings import Settings
    from anyorder.choices.wording import Wording
    from anyorder.models.protocol import Model

InputFile = Annotated[str, Parameter(allow_leading_hyphen=True)]
Text = Annotated[str, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group="Running the model")
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """Precision of the weights; auto is bfloat16 where the hardware has it."""
    device: str = "auto"
    """cpu, cuda, cuda:N or mps."""
    no_cache: bool = False
    """Neither read nor write the cache on disk."""
    trust_remote_code: bool = False
    """Let the model run code of its own."""

    def load(self, name: str) -> "Model":
        say(f"Loading {name}")
        return load_model(
            name,
            dtype=self.dtype,
            device=self.device,
            cache=not self.no_cache,
            trust_remote_code=self.trust_remote_code,
        )


@Parameter(name="*", group="Texts that share one menu")
@dataclass(frozen=True, kw_only=True)
class MenuFlags:
    labels: Path | None = None
    """The menu: a label a line, a JSON list, or a JSON object of descriptions. Default: the label column."""
    question: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """What to ask of each text."""
    field: list[str] | None = None
    """Names a column: state=COLUMN, answer=COLUMN, question=COLUMN or id=COLUMN."""

    def open(self, file: str) -> "Source":
        from anyorder.choices.loading import Source

        pairs = [each.partition("=") for each in self.field or ()]
        if not all(column for _, _, column in pairs):
            raise DataError("--field takes NAME=COLUMN.", "write it as --field state=body.")
        fields = {role: column for role, _, column in pairs}
        return Source(file, labels=self.labels, question=self.question, fields=fields)


@Parameter(name="*", group="Methods")
@dataclass(frozen=True, kw_only=True)
class MethodFlags:
    rounds: int = 20
    """Rounds of ijev."""
    start: Literal["text", "pointwise"] = "text"
    """The order that ijev starts from."""
    average: Literal["geometric", "arithmetic"] = "geometric"
    """The mean over rotations."""
    prior: str = "none"
    """none, batch (couples the rows), or a saved prior's file."""
    layout: Literal["text_first", "menu_first"] | None = None
    """menu_first lists the options before the text. It is cheaper for a fixed menu, and the default there."""
    prompt: Path | None = None
    """A file with a template to use in place of ours."""
    shortlist: Literal["auto", "text", "heats"] = "auto"
    """How ijev and fast screen a menu of over 26 options."""
    abstain_below: float | None = None
    """Give no choice under this probability."""
    seed: int = 0
    """Seeds shuffles, samples and intervals."""

    @cached_property
    def checked(self) -> "tuple[Settings, Wording]":
        """Raises now what would otherwise be raised after the model has loaded."""
        from anyorder.choices.settings import Settings
        from anyorder.choices.wording import Wording

        return Settings(**self._settings()), Wording(self.layout or "text_first", self.prompt)

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name not in ("layout", "prompt")}

    def keywords(self, *, is_menu: bool) -> dict[str, Any]:
        """As `Decider` and `evaluate` take them. The prompt is not read again: it may be a pipe."""
        usual = "menu_first" if is_menu and self.prompt is None else "text_first"
        return self._settings() | {"layout": self.layout or usual, "prompt": self.checked[1].custom}


MENU_DEFAULTS, METHOD_DEFAULTS, MODEL_DEFAULTS = MenuFlags(), MethodFlags(), ModelFlags()
