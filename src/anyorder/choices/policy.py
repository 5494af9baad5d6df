"""All that decides an answer beside the model, and how a policy stores it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from operator import attrgetter
from typing import Any, NamedTuple

from anyorder.choices import examples
from anyorder.choices.answer_shapes import NAMES, shaped, unnumbered
from anyorder.choices.datasets.field_map import IN_PROMPT
from anyorder.choices.decisions import DEFAULT_QUESTION, Criterion, Decision, Option, SharedMenu, row_name
from anyorder.choices.methods import priors
from anyorder.choices.methods.registry import METHODS, Method, find_method
from anyorder.choices.methods.settings import Settings
from anyorder.choices.readers.templates import Template
from anyorder.choices.readers.wording import Wording
from anyorder.core.policy import Policy, naming
from anyorder.errors import DataError, brief, check_one_of, option
from anyorder.files.inputs import PathLike
from anyorder.files.shapes import Shape
from anyorder.models.spec import ModelSpec

DEFAULT_METHOD = "fast"
# The fields of `Settings` that a policy holds. A new one must allow None, which stands for its default.
_SETTINGS: Shape = {
    "rounds": int,
    "start": str,
    "average": str,
    "shortlist": str,
    "whole_menus": (bool, None),
    "seed": int,
    "detect": bool,
    "stop_at": (float, None),
    "temperature": (float, None),
    "abstain_below": (float, None),
}
# Those that hold only for the model and the kind of question that they were measured on.
_FITTED = {
    "frozen_prior": "prior",
    "pride_prior": "prior",
    "temperature": "calibration",
    "abstain_below": "threshold",
    "stop_at": "certificate",
}
_GUARANTEES = ("threshold", "certificate")
_OPTION: Shape = {"id": str, "description": str, "fixed": (bool, None)}
_SHAPE: Shape = {
    "method": str,
    "shape": (str, None),
    **_SETTINGS,
    "prior": ({"menus": [{"key": str, "options": [str], "prior": [float]}], "places": [[float]]}, None),
    "pride_prior": ([{"fixed": [int], "prior": [float]}], None),
    "layout": (str, None),
    "prompt": ({"user": str, "system": str, "reply": str}, None),
    "answer_pattern": (str, None),
    "written": (str, None),
    "examples": (examples.SHAPE, None),
    "fields": ({str: str}, None),
    "question": (str, None),
    "menu": ({"key": str, "options": [_OPTION], "fixed": (bool, None), "of_classes": bool}, None),
}


def _menu_to_dict(menu: Criterion) -> dict[str, Any]:
    options = [{key: v for key, v in asdict(each).items() if v is not None} for each in menu.options]
    of_classes = isinstance(menu.options, SharedMenu)
    return {"key": menu.key, "options": options, "fixed": menu.fixed, "of_classes": of_classes}


def _menu_from_dict(saved: Mapping[str, Any]) -> Criterion:
    options = (SharedMenu if saved["of_classes"] else tuple)(Option(**each) for each in saved["options"])
    return Criterion(saved["key"], "", options, saved["fixed"])


def _wording_from_dict(saved: Mapping[str, Any]) -> Wording:
    prompt, layout = saved["prompt"] and Template(**saved["prompt"]), saved["layout"] or "text_first"
    if layout == "custom" and prompt:
        return Wording("text_first", prompt.checked("its prompt"), saved["answer_pattern"])
    wording = Wording(layout, None, saved["answer_pattern"])
    ours = [wording.template_for(saved["shape"], is_written=each) for each in (False, True)]
    if prompt not in (None, *ours):
        raise DataError(
            f"its prompt is not that of the layout {layout}.",
            'to use a prompt of your own, set "layout" to "custom", or better, evaluate that prompt.',
        )
    return wording


def _as_on_menu(given: tuple[Option, ...], menu: Criterion) -> list[Option] | None:
    """The menu under the caller's ids, if that is what the options are: by their texts, or by their names."""
    for name_of in (attrgetter("description"), attrgetter("id"), unnumbered):
        ids = defaultdict(list)
        for each in sorted(given, key=lambda option: option.id, reverse=True):
            ids[each.description].append(each.id)
        by_id = sorted(menu.options, key=lambda option: option.id)
        new = {each.id: ids[name_of(each)].pop() for each in by_id if ids[name_of(each)]}
        if len(new) == len(given) == len(menu.options):
            return [replace(each, id=new[each.id]) for each in menu.options]
    return None


@dataclass(frozen=True)
class Rules:
    """`question` and `menu` are those that all the measured rows shared. The menu's own question is blank.

    `written` says where the model was read by what it writes: "always", or on "large_menus".
    """

    method: Method = METHODS[DEFAULT_METHOD]
    settings: Settings = field(default_factory=Settings)
    wording: Wording = field(default_factory=Wording)
    question: str | None = None
    menu: Criterion | None = None
    written: str | None = None
    is_measured: bool = False
    shape: str = "choice"  # of the answers that were measured
    fields: Mapping[str, str] = field(default_factory=dict)  # of a file, as the user named them

    @property
    def fitted(self) -> list[str]:
        found = (name for name in _FITTED if getattr(self.settings, name) != getattr(Settings, name))
        return [_FITTED[name] for name in found] if self.is_measured else []

    @property
    def by_reply(self) -> bool | None:
        """Left to the first rows, a model that only sometimes begins with a label could go either way."""
        return self.written == "always" if self.is_measured and self.shape != "multiple" else None

    def unfitted(self, settings: Settings) -> Settings:
        """For another kind of question than a choice, to which a threshold or a policy's prior is foreign."""
        if not self.is_measured:
            return settings.changed(abstain_below=None)
        return settings.changed(prior="none", **{name: getattr(Settings, name) for name in _FITTED})

    @property
    def usual_question(self) -> str:
        """For a text that comes with none."""
        return DEFAULT_QUESTION if self.question is None else self.question

    def changed(self, **settings: Any) -> "Rules":
        return replace(self, settings=self.settings.changed(**settings))

    def with_examples(self, shown: examples.Examples | None) -> "Rules":
        return replace(self, wording=self.wording.with_examples(shown))

    def on_menu(self, row: Decision, *, pinned: bool) -> Decision | None:
        """The row with the menu's texts and marks, if it has that menu. `pinned` takes its order too."""
        given = row.criterion
        if not (self.menu and (options := _as_on_menu(given.options, self.menu))):
            return None
        if not pinned:
            options.sort(key=lambda option: given.option_ids.index(option.id))
        menu = type(self.menu.options)(options)
        return replace(
            row, criterion=replace(self.menu, question=given.question, options=menu, shape=given.shape)
        )

    def applied(self, row: Decision) -> tuple[Decision, dict[str, str]]:
        """The row as it would have been measured; and a warning, if it asks something else."""
        row = shaped(row, self.shape)
        given, other = row.criterion, ""
        if measured := self.on_menu(row, pinned=True):
            row = measured
        elif self.menu:
            other = f"menu than {brief([each.description for each in self.menu.options], 100)}"
        if self.question not in (None, given.question):
            other = f"question than {brief(self.question, 100)}"
        if self.is_measured and given.shape != self.shape:
            raise DataError(
                f"{row_name(row)} asks for {NAMES[given.shape]}, and the policy was measured on one choice.",
                f"evaluate with {option(given.shape, True)}, and use that policy.",
            )
        if not other:
            return row, {}
        if guarantees := [name for name in self.fitted if name in _GUARANTEES]:
            raise DataError(
                f"{row_name(row)} has another {other}, so the policy's {guarantees[0]} does not hold for it.",
                "leave the question and the options to the policy, or evaluate the new ones.",
            )
        return row, {"unmeasured": f"A row has another {other}, so the policy's evidence does not cover it."}

    def to_dict(self) -> dict[str, Any]:
        settings, wording, pride = self.settings, self.wording, self.settings.pride_prior
        values = {name: getattr(settings, name) for name in _SETTINGS}
        optional = (name for name, shape in _SETTINGS.items() if isinstance(shape, tuple))
        unused = [name for name in optional if values[name] == getattr(Settings, name)]
        template = wording.template_for(self.shape, is_written=self.written == "always")
        return {
            "method": self.method.name,
            "shape": None if self.shape == "choice" else self.shape,
            "fields": dict(self.fields) or None,
            "question": self.question,
            "menu": self.menu and _menu_to_dict(self.menu),
            "layout": wording.layout,
            "prompt": asdict(template),
            "answer_pattern": wording.answer_text,
            "written": self.written,
            "examples": wording.examples and wording.examples.to_list(),
            **values | dict.fromkeys(unused),
            "prior": settings.frozen_prior and settings.frozen_prior.to_dict(),
            "pride_prior": None if pride is None else priors.pride_to_list(pride),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Rules":
        settings = Settings(**{name: saved[name] for name in _SETTINGS if saved[name] is not None})
        try:
            if saved["prior"]:
                settings = settings.changed(prior="policy", frozen_prior=priors.from_dict(saved["prior"]))
            if saved["pride_prior"] is not None:
                settings = settings.changed(pride_prior=priors.pride_from_list(saved["pride_prior"]))
        except ValueError as error:
            raise DataError(f"its prior is corrupt ({error}).", "measure it again.") from None
        if saved["written"] is not None:
            check_one_of("value of `written`", saved["written"], ("always", "large_menus"))
        check_one_of("shape", shape := saved["shape"] or "choice", NAMES)
        menu = saved["menu"] and _menu_from_dict(saved["menu"])
        method, wording = find_method(saved["method"]), _wording_from_dict(saved)
        if saved["examples"]:
            wording = wording.with_examples(examples.Examples.from_list(saved["examples"], shape))
        for role in (fields := saved["fields"] or {}):
            check_one_of("role of a field", role, IN_PROMPT)
        return cls(
            method,
            settings,
            wording,
            saved["question"],
            menu,
            saved["written"],
            is_measured=True,
            shape=shape,
            fields=fields,
        )


class LoadedPolicy(NamedTuple):
    policy: Policy
    rules: Rules

    def open_model(self, given: Any, spec: ModelSpec | None = None) -> Any:
        return self.policy.open_model(given, spec, fitted=" and ".join(self.rules.fitted))


def load_policy(path: PathLike) -> LoadedPolicy:
    policy = Policy.load(path, "evaluate", _SHAPE)
    with naming(policy.source):
        return LoadedPolicy(policy, Rules.from_dict(policy.rules))
