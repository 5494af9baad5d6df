"""What the released docs show may gain names and options, and loses only what `CHANGED` lists."""

import ast
import inspect
import re
from pathlib import Path

import httpx
import pytest

import anyorder as ao
from anyorder.cli.main import app
from tests.support.api_page import is_result, signature
from tests.support.data import Planted
from tests.support.serving import served

# Facts that were broken on purpose, as `breaks` names them. Each has its upgrade step in the changelog.
CHANGED = {
    " ao.Decider: method='ijev'",
    "anyorder decide --method=ijev",
    "anyorder serve --method=fast",  # it still is, unless a policy has another
    "anyorder evaluate --fresh=20",
    "anyorder evaluate --shuffles=3",  # it still is, but for rows of four options
    " ao.evaluate: shuffles=3",
    " ao.evaluate: fresh=20",
    "anyorder judge --rule=both",  # it still is, unless probabilities are read
    " ao.judge: rule='both'",
}


def members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("anyorder")]
    for name in sorted({name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}):
        if not name.startswith("_"):
            value = getattr(kind, name, None)
            yield name + (signature(value) if inspect.isfunction(value) else "")


def exports():
    for name in ao.__all__:
        value = getattr(ao, name)
        called = callable(value) and not is_result(value)
        yield f"ao.{name}{signature(value) if called else ''}"
        if inspect.isclass(value):
            yield f"  has {', '.join(members(value)) or 'nothing more'}"
    first_round = ao.Decider(Planted(), "ijev").choose("Which?", ["x", "y"]).trajectory[0]
    yield f"Answer.trajectory has {', '.join(members(type(first_round)))}"


def commands():
    for name in (name for name in app if not name.startswith("-")):
        yield f"anyorder {name}"
        for argument in app[name].assemble_argument_collection(default_parameter=app.default_parameter):
            if not argument.children:
                default = "required" if argument.required else f"= {argument.field_info.default}".rstrip()
                choices = "|".join(argument.get_choices() or ())
                yield "  " + " ".join(filter(None, [*argument.names, choices, default]))


def routes():
    with served(Planted()) as url, httpx.Client(base_url=url, trust_env=False) as client:
        described = client.get("/openapi.json").json()
        yield from (f"GET {path}" for path in ("/openapi.json", "/docs") if client.get(path).is_success)
    yield from (f"{verb.upper()} {path}" for path, verbs in described["paths"].items() for verb in verbs)
    for name, schema in sorted(described["components"]["schemas"].items()):
        yield f"  {name}: {', '.join(schema['properties'])}"


def names(cli):
    with pytest.raises(ao.DataError) as unknown:
        ao.Decider(Planted(), "?")
    yield f"methods: {unknown.value.fix.rstrip('.')}"  # which lists them
    yield f"mutators: {', '.join(line.split()[0] for line in cli('mutate', '--list').out.splitlines())}"


def surface(cli):
    return [*exports(), *names(cli), *commands(), *routes()]


def parameter_facts(owner, parameters):
    """What a caller may rely on: each parameter's default, and the position of those that have one."""
    arguments = ast.parse(f"def f({parameters.replace('<factory>', '...')}): ...").body[0].args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    for position, argument in enumerate(positional):
        yield f"{owner} takes {argument.arg} at {position}"
    for argument, default in zip(
        positional + arguments.kwonlyargs, defaults + arguments.kw_defaults, strict=True
    ):
        if argument not in arguments.posonlyargs:
            yield f"{owner} takes {argument.arg}"
        yield (
            f"{owner}: {argument.arg}={ast.unparse(default)}"
            if default
            else f"{owner} requires {argument.arg}"
        )


def member_facts(owner, names):
    for name, parameters in re.findall(r"([\w.]+)(?:\(((?:[^()]|\(\))*)\))?", names):
        yield f"{owner} {name}"
        yield from parameter_facts(f"{owner} {name}", parameters)


def flag_facts(command, line):
    names, _, default = line.removesuffix(" required").partition(" =")
    flag, *others = names.replace("|", " ").split()  # its other names, and its choices
    if not flag.startswith("-"):  # nobody types the name of a positional argument
        return
    yield from (f"{command} {flag} {other}" for other in ("", *others))
    yield (
        f"{command} requires {flag}" if line.endswith(" required") else f"{command} {flag}={default.strip()}"
    )


def facts(lines):
    """The lines of a surface as separate facts, so that an addition changes none of the others."""
    found, owner = set(), ""
    for line in lines:
        if line.startswith("  has "):
            found.update(member_facts(owner, line.removeprefix("  has ").replace("nothing more", "")))
        elif line.startswith("  ") and owner.startswith("anyorder "):
            found.update(flag_facts(owner, line))
        elif listed := re.fullmatch(r"\s*([\w.]+)(?::| has) (.*)", line):
            found.update(member_facts(*listed.groups()))
        elif line.startswith("ao."):
            owner = line.partition("(")[0]
            found.update(member_facts("", line))
        else:
            owner = line
            found.add(line)
    return found


def breaks(released, now):
    """What a program written against `released` could miss, or be newly asked for."""
    before, after = facts(released), facts(now)
    # A default of None says that the value is worked out, so the docs promise nothing by it.
    lost = {fact for fact in before - after if " requires " not in fact and not fact.endswith("=None")}
    demanded = {
        fact for fact in after - before if " requires " in fact and fact.split(" requires ")[0] in before
    }
    return lost | demanded


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0", "0.3.0"])
def test_all_of_a_released_surface_is_still_there(cli, release):
    path = Path(__file__).with_name("stored") / f"surface-{release}.txt"
    assert breaks(path.read_text().splitlines(), surface(cli)) - CHANGED == set()


@pytest.mark.parametrize(
    ("released", "now", "broken"),
    [
        ("ao.f(a, b=1)", "ao.f(a, b=1, c=2, *, d=3)", False),
        ("ao.f(a, b=1)", "ao.f(a=0, b=1)", False),
        ("ao.f(a, b=1)", "ao.f(a, b=2)", True),
        ("ao.f(a, b=None)", "ao.f(a, b=2)", False),
        ("ao.f(a, b=None)", "ao.f(a)", True),
        ("ao.f(a, b=1)", "ao.f(a, c=2, b=1)", True),
        ("ao.f(a, b=1)", "ao.f(a, b=1, *, c)", True),
        ("ao.f(a, b=1)", "ao.g(a, b=1)", True),
        ("ao.C\n  has m(x, y=1), z", "ao.C\n  has a, m(x, y=1, w=2), z", False),
        ("ao.C\n  has m(x, y=1), z", "ao.C\n  has m(x, y=1)", True),
        ("anyorder c\n  --x a|b = a", "anyorder c\n  --w = 1\n  --x a|b|c = a", False),
        ("anyorder c\n  --x a|b = a", "anyorder c\n  --x a|b = b", True),
        ("anyorder c\n  --x a|b = a", "anyorder c\n  --x a|c = a", True),
        ("anyorder c\n  --x = 1", "anyorder c\n  --x = 1\n  --y required", True),
        ("anyorder c\n  FILE required", "anyorder c\n  LOGS required", False),
        ("GET /a\n  Body: x, y", "GET /a\n  Body: x", True),
    ],
)
def test_the_check_tells_a_break_from_an_addition(released, now, broken):
    assert bool(breaks(released.splitlines(), now.splitlines())) == broken


def test_a_flag_has_the_default_of_the_argument_of_its_name():
    functions_of = {
        "evaluate": (ao.evaluate, ao.load_decisions, ao.load_model),
        "decide": (ao.Decider,),
        "history": (ao.measure_history,),
        "judge": (ao.judge,),
        "mutate": (ao.mutate, ao.load_episodes),
        "positions": (ao.measure_positions,),
    }
    differing = {
        (command, name)
        for command, functions in functions_of.items()
        for flag in app[command].assemble_argument_collection()
        for function in functions
        for name, parameter in inspect.signature(function).parameters.items()
        if flag.parse and name == flag.field_info.name and parameter.default is not parameter.empty
        if str(parameter.default).lower() != str(flag.field_info.default).lower()
    }
    # None stands for text_first, and for fast.
    assert differing == {
        ("evaluate", "layout"),
        ("decide", "layout"),
        ("decide", "method"),
    }
