"""The public surface is supported for good. surface.txt may gain names and options, and must lose none."""

import dataclasses
import inspect
from pathlib import Path

import anyorder as ao
from anyorder.choices.answers import Round
from anyorder.choices.catalogue import METHODS, find_method
from anyorder.choices.settings import Settings
from anyorder.choices.wording import Wording
from anyorder.cli.main import app
from anyorder.dialogues.mutators import BUILT_IN
from anyorder.server.answering import Answerer
from anyorder.server.app import make_app
from tests.support.data import Planted

# Only the library makes these, so their constructors are no part of the surface.
RESULTS = {
    "Answer",
    "AuditReport",
    "Curve",
    "EvaluationReport",
    "Finding",
    "HistoryReport",
    "PositionsReport",
}


def signature(function):
    found = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty, default=... if type(p.default) is object else p.default)
        for p in found.parameters.values()
        if p.name != "self"
    ]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def members(kind):
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    own = [name for base in kind.__mro__ if base.__module__.startswith("anyorder") for name in vars(base)]
    for name in sorted({*fields, *own}):
        if not name.startswith("_"):
            value = getattr(kind, name, None)
            yield name + (signature(value) if inspect.isfunction(value) else "")


def exports():
    for name in ao.__all__:
        value = getattr(ao, name)
        called = callable(value) and name not in RESULTS and name != "AnyOrderWarning"
        yield f"ao.{name}{signature(value) if called else ''}"
        if inspect.isclass(value):
            yield f"  has {', '.join(members(value)) or 'nothing more'}"
    yield f"Answer.trajectory has {', '.join(members(Round))}"


def commands():
    for name in (name for name in app if not name.startswith("-")):
        yield f"anyorder {name}"
        for argument in app[name].assemble_argument_collection(default_parameter=app.default_parameter):
            if not argument.children:
                default = "required" if argument.required else f"= {argument.field_info.default}".rstrip()
                choices = "|".join(argument.get_choices() or ())
                yield "  " + " ".join(filter(None, [*argument.names, choices, default]))


def routes():
    server = make_app(Answerer(Planted(), find_method("fast"), Settings(), Wording()), api_key=None, queue=1)
    for route in server.routes:
        yield f"{min(route.methods)} {route.path}"
    for name, schema in sorted(server.openapi()["components"]["schemas"].items()):
        yield f"  {name}: {', '.join(schema['properties'])}"


def surface():
    names = [f"methods: {', '.join(METHODS)}", f"mutators: {', '.join(m.__name__ for m in BUILT_IN)}"]
    return [*exports(), *names, *commands(), *routes()]


def test_the_surface_is_the_pinned_one():
    assert surface() == Path(__file__).with_name("surface.txt").read_text().splitlines()


def test_a_flag_has_the_default_of_the_argument_of_its_name():
    twins = {
        "evaluate": (ao.evaluate, ao.load_decisions, ao.load_model),
        "decide": (ao.Decider,),
        "history": (ao.measure_history,),
        "mutate": (ao.mutate, ao.load_episodes),
        "positions": (ao.measure_positions,),
    }
    differing = {
        (command, name)
        for command, functions in twins.items()
        for flag in app[command].assemble_argument_collection()
        for function in functions
        for name, parameter in inspect.signature(function).parameters.items()
        if name == flag.field_info.name and parameter.default is not parameter.empty
        if str(parameter.default).lower() != str(flag.field_info.default).lower()
    }
    assert differing == {("evaluate", "layout"), ("decide", "layout")}  # the commands know a shared menu
