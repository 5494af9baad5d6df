"""Flags that several commands share."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, ArgumentCollection, Parameter

from anyorder.errors import DataError, brief, check_count, option
from anyorder.models.registry import SERVERS
from anyorder.models.spec import ModelSpec, options_foreign_to
from anyorder.models.usage import collecting_meters
from anyorder.reports.progress import say

if TYPE_CHECKING:
    from anyorder.choices.datasets.loading import DecisionSource
    from anyorder.choices.decisions import Decision
    from anyorder.choices.examples import Examples
    from anyorder.choices.methods.settings import Settings
    from anyorder.choices.policy import Rules
    from anyorder.choices.readers.wording import Wording
    from anyorder.models.model import Model

InputFile = Annotated[str, Parameter(allow_leading_hyphen=True)]
OutputFile = Annotated[str | None, Parameter(alias="-o", allow_leading_hyphen=True)]
FreeText = Annotated[str, Parameter(allow_leading_hyphen=True)]
ModelName = Annotated[
    str,
    Parameter(
        help=f"A Hugging Face id or folder; a name after {':, '.join(SERVERS)}:; "
        "or a function, as FILE.py:NAME."
    ),
]
DryRun = Annotated[
    bool, Parameter(help="Print bounds on the requests, tokens and cost, and ask the model nothing.")
]
NoDetect = Annotated[bool, Parameter(help='Let "all of the above" move, and leave "both A and C" as it is.')]

Multiple = Annotated[bool, Parameter(help="Any number of the options may be right, as in billing|card.")]
Scale = Annotated[bool, Parameter(help="The options are levels, from low to high: read them up and down.")]

READING = Parameter(group="Reading the file")
Encoding = Annotated[str | None, Parameter(help="The text's encoding, in place of the one that is detected.")]
SkipBad = Annotated[bool, Parameter(help="List the bad rows and go on without them.")]

_typed = ContextVar("typed", default=frozenset[str]())


def note_typed(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    """Cyclopts calls it before the command, whose arguments cannot tell a default from the same typed."""
    _typed.set(frozenset(name for each in arguments if each.tokens for name in each.names))


def first_typed(*names: str) -> str | None:
    """Of the flags for these arguments, the first that is on the command line, whatever its value."""
    return next((flag for flag in map(option, names) if flag in _typed.get()), None)


def check_limit(limit: int | None) -> None:
    check_count("limit", limit, least=1, optional=True)


@Parameter(name="*", group="Running the model")
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    dtype: Literal["auto", "float32", "bfloat16", "float16", "int8"] = "auto"
    """Precision; auto is bfloat16 where the hardware has it. int8 is faster on a CPU, and less exact."""
    device: str = "auto"
    """cpu, cuda, cuda:N or mps."""
    no_cache: bool = False
    """Neither read nor write the cache on disk."""
    trust_remote_code: bool = False
    """Let the model run code of its own."""
    scheduler: str | None = None
    """The address of a Dask cluster whose workers run a local model."""
    base_url: str | None = None
    """The server's address, where it is not the usual one for its kind."""
    api_key_env: str | None = None
    """The environment variable that holds the server's key."""
    concurrency: int = ModelSpec.concurrency
    """How many requests to send at once."""
    timeout: float = ModelSpec.timeout
    """Seconds that one attempt at a request may take in all."""
    generated_labels: bool = False
    """Read the answer that the model writes, not its log-probabilities. It may then reason first."""
    max_tokens: int | None = None
    """The cap on a written reply, thinking included. The default leaves room to think."""
    temperature: float | None = None
    """For a server. Default: 0 where the model accepts that, and otherwise the model's own."""
    extra_body: str | None = None
    """A JSON object of fields to add to every request. A field set to null is dropped."""
    max_calls: int | None = None
    """Stop after this many calls of the model. Running the command again resumes it."""
    max_cost: float | None = None
    """Start no call once this many dollars are spent. Running the command again resumes it."""
    price: str | None = None
    """IN,OUT: dollars for a million input and output tokens. Default: the vendor's list price, if known."""

    def spec(self, name: str, beside: Sequence[str] = ()) -> ModelSpec:
        """A flag that is for another of the models, `beside`, is left to that one."""
        given = asdict(self)
        given.update(extra_body=self._parsed_extra_body(), price=self._parsed_price())
        for other in beside:
            for each in set(options_foreign_to(name)) - set(options_foreign_to(other)):
                given.pop(each, None)
        return ModelSpec(name, cache=not given.pop("no_cache"), **given)

    def _parsed_price(self) -> list[float] | None:
        try:
            return None if self.price is None else [float(each.strip(" $")) for each in self.price.split(",")]
        except ValueError:
            raise DataError(f"--price is {brief(self.price)}.", "write it as --price 0.15,0.6") from None

    def _parsed_extra_body(self) -> Any:
        try:
            return None if self.extra_body is None else json.loads(self.extra_body)
        except (ValueError, RecursionError) as error:
            raise DataError(
                f"--extra-body is not JSON ({error}).",
                """quote it for the shell: --extra-body '{"reasoning_effort": "low"}'""",
            ) from None

    def load_chat(self, name: str, purpose: str, *, batch: bool = False) -> "Model":
        """Refuses a model that cannot chat. `purpose` ends the sentence "It cannot ..."."""
        from anyorder.models.loading import as_model

        return as_model(announced(self.spec(name)), purpose, batch=batch)

    def load(self, name: str, *, batch: bool = False) -> "Model":
        from anyorder.models.loading import load

        return load(announced(self.spec(name)), batch=batch)


def announced(spec: ModelSpec) -> ModelSpec:
    say(f"{'Asking' if spec.server else 'Loading'} {spec.name}")
    return spec


@contextmanager
def reporting_usage() -> Iterator[None]:
    """Ends a command with what each of its models has really spent, also after an error or Ctrl-C."""
    with collecting_meters() as meters:
        try:
            yield
        finally:
            for meter in meters:
                if meter.usage.calls or meter.usage.cached:
                    say(f"Spent on {meter.name}: {meter.usage}.")


def field_names(given: Sequence[str] | None) -> dict[str, str]:
    """The values of --field, as a name for each role."""
    pairs = [each.partition("=") for each in given or ()]
    if not all(sign for _, sign, _ in pairs) or len({role for role, _, _ in pairs}) < len(pairs):
        raise DataError("--field takes ROLE=NAME, once for each.", "write it as --field question=body.")
    return {role: name for role, _, name in pairs}


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class FileFlags:
    labels: Path | None = None
    """For texts that share one menu: a label a line, or JSON. Default: the label column's values."""
    question: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """What to ask of rows that have no question."""
    field: list[str] | None = None
    """ROLE=NAME, for id, state, question, options, option_ids, answer, key, group or fixed. NAME may be a
    dotted path, such as doc.question. State and options take several, joined by commas."""
    answers: Literal["id", "letter", "text", "from0", "from1"] | None = None
    """What the answers are, where the file leaves that open."""
    encoding: Encoding = None
    skip_bad: bool = False
    """Go on past the rows that cannot be read or that get no answer, and list them."""

    @property
    def how(self) -> dict[str, Any]:
        """As keywords of `load_decisions`."""
        given = asdict(self)
        return {"fields": field_names(given.pop("field")), **given}

    def open(self, file: str, rules: "Rules | None" = None, shape: str = "choice") -> "DecisionSource":
        """A policy's `rules` may have the fields, the question and the menu for texts that come without."""
        from anyorder.choices.datasets.loading import DecisionSource

        return DecisionSource(
            file,
            **self.how,
            multiple=shape == "multiple",
            scale=shape == "scale",
            needs_answers=rules is None,
            usual_question=rules.question if rules else None,
            usual_menu=rules.menu.options if rules and rules.menu else (),
            usual_fields=rules.fields if rules else None,
        )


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
    """Default: text_first, or a saved prior's. menu_first is cheaper, and can be far less accurate."""
    prompt: Path | None = None
    """A file with a template to use in place of ours."""
    examples: str | None = None
    """A file of solved rows, to show as earlier turns. It is read as the questions are."""
    answer_pattern: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """A regular expression whose group is the label in a written reply. Its last match counts."""
    shortlist: Literal["auto", "text", "heats"] = "auto"
    """How ijev and fast screen a menu of over 26 options."""
    abstain_below: float | None = None
    """Give no choice under this probability."""
    seed: int = 0
    """Seeds shuffles, samples and intervals."""
    no_detect: NoDetect = False

    @cached_property
    def checked(self) -> "tuple[Settings, Wording]":
        """Raises now what would otherwise be raised after the model has loaded."""
        from anyorder.choices.methods.settings import Settings
        from anyorder.choices.readers.wording import Wording

        given = asdict(self)
        del given["layout"], given["prompt"], given["examples"], given["answer_pattern"]
        settings = Settings(detect=not given.pop("no_detect"), **given)
        usual = "menu_first" if settings.prior_origin.get("layout") == "menu_first" else "text_first"
        return settings, Wording(self.layout or usual, self.prompt, self.answer_pattern)

    def load_examples(
        self, flags: FileFlags | None = None, asked: "Iterable[Decision]" = ()
    ) -> "Examples | None":
        from anyorder.choices.datasets.examples import load_examples

        return load_examples(self.examples, asked, detect=not self.no_detect, **flags.how if flags else {})


FILE_DEFAULTS, METHOD_DEFAULTS, MODEL_DEFAULTS = FileFlags(), MethodFlags(), ModelFlags()
