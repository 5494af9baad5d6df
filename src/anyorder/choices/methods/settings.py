"""The options that `Decider`, `evaluate` and their commands share."""

import copy
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anyorder.choices.methods import priors
from anyorder.choices.methods.priors import Prior
from anyorder.errors import DataError, brief, check_count, check_one_of, check_share
from anyorder.files.hub import is_on_hub
from anyorder.files.inputs import PathLike

STARTS = ("text", "pointwise")
SHORTLISTS = ("auto", "text", "heats")
LARGE_MENU = 26  # past this the letters run out
MAX_OPTIONS = 255
MAX_REPEATS = 100_000  # rounds or shuffles
AVERAGES = ("geometric", "arithmetic")
TEMPERATURES = (0.1, 100.0)  # the range in which one is fitted


def _check_number(name: str, value: object, *, least: float) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value < math.inf:
        raise DataError(f"`{name}` is {brief(value)}.", f"give a number from {least:g} up.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    rounds: int = 20
    start: str = "text"
    average: str = "geometric"
    prior: PathLike = "none"
    shortlist: str = "auto"
    abstain_below: float | None = None
    stop_at: float | None = None  # the margin of the stopping rule, from a certificate
    temperature: float = 1.0  # `abstain_below` applies after it
    seed: int = 0
    detect: bool = True
    skip_bad: bool = False
    whole_menus: bool = False  # a model that writes takes a large menu in fewer calls than its heats
    # Several labels: "alone" to a reader that cannot write, "listed" to a model that only does, or "either".
    shows_labels: str = "alone"
    reads_per_pass: int = 1  # up to so many reads take the reader about as long as one
    tokens_kept: float = math.inf  # of rows' texts, which the reader keeps for their next read
    frozen_prior: Prior | None = field(default=None, init=False)
    pride_prior: priors.PridePrior | None = field(default=None, init=False)  # from a policy
    prior_origin: dict[str, Any] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        check_count("rounds", self.rounds, least=1, most=MAX_REPEATS)
        check_count("seed", self.seed, least=0)
        check_one_of("start", self.start, STARTS)
        check_one_of("average", self.average, AVERAGES)
        check_one_of("shortlist", self.shortlist, SHORTLISTS)
        if self.abstain_below is not None:
            check_share("abstain_below", self.abstain_below)
        _check_number("stop_at", self.stop_at or 0, least=0)
        _check_number("temperature", self.temperature, least=TEMPERATURES[0])
        if self.prior in ("none", "batch"):
            return
        if not isinstance(self.prior, str | os.PathLike) or not (
            is_on_hub(self.prior) or Path(self.prior).exists()
        ):
            raise DataError(
                f"Unknown prior {brief(self.prior)}.", "use none, batch, or a saved prior's path."
            )
        frozen, origin = priors.load(self.prior)
        object.__setattr__(self, "frozen_prior", frozen)
        object.__setattr__(self, "prior_origin", origin)

    def changed(self, **values: Any) -> "Settings":
        """`dataclasses.replace` would read a saved prior again."""
        other = copy.copy(self)
        vars(other).update(values)
        return other

    def to_dict(self) -> dict[str, Any]:
        return {
            "rounds": int(self.rounds),
            "start": self.start,
            "average": self.average,
            "prior": os.fspath(self.prior),
            "shortlist": self.shortlist,
            "abstain_below": self.abstain_below,
            "stop_at": self.stop_at,
            "temperature": self.temperature,
            "detect": bool(self.detect),
        }
