"""Makes docs/api.md from the public docstrings: `python -m tests.support.api_page`."""

import dataclasses
import inspect
import textwrap
from pathlib import Path

import anyorder as ao

PATH = Path(__file__).parents[2] / "docs" / "api.md"
INTRO = """# Python API

Every name here is `anyorder.NAME`.
The page is made from the docstrings, by `python -m tests.support.api_page`.
"""
SECTIONS = {
    "choices": "Questions with options",
    "judges": "Judges",
    "requests": "Logs of requests",
    "equivariance": "Functions of a set",
    "functions": "Functions of a set",
    "audits": "Functions of a set",
    "positions": "Long prompts",
    "dialogues": "Dialogues",
    "chats": "Dialogues",
    "comparisons": "Before and after",
    "models": "Models",
    "errors": "Errors",
}


def signature(function):
    """Without annotations, and with `...` for a default that only marks an argument as not given."""
    whole = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty, default=... if type(each.default) is object else each.default)
        for each in whole.parameters.values()
        if each.name != "self"
    ]
    return str(whole.replace(parameters=bare, return_annotation=whole.empty))


def is_result(value):
    """Only the library makes these, so their constructors are not public."""
    name = value.__name__
    return name.endswith("Report") or name in ("Answer", "Curve", "Finding", "AnyOrderWarning")


def code(text):
    return "```text\n" + textwrap.fill(text, 100, subsequent_indent="    ", break_long_words=False) + "\n```"


def docstring(value):
    """With an empty line before each list, which some Markdown renderers need."""
    lines = []
    for line in (inspect.getdoc(value) or "").splitlines():
        if line.startswith("- ") and lines and lines[-1] and not lines[-1].startswith(("- ", "  ")):
            lines.append("")
        lines.append(line)
    return "\n".join(lines)


def members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("anyorder")]
    for name in dict.fromkeys(name for base in ours for name in vars(base) if not name.startswith("_")):
        member = getattr(kind, name, None)
        if inspect.isfunction(member):
            prefix = "await " if inspect.iscoroutinefunction(member) else ""
            yield f"`{prefix}{name}{signature(member)}`", docstring(member)
        elif isinstance(member, property):
            yield f"`{name}`", docstring(member)


def entry(name, value):
    parts = [f"### {name}"]
    if not is_result(value):
        parts.append(code(name + signature(value)))
    parts.append(docstring(value))
    if inspect.isclass(value):
        if is_result(value) and dataclasses.is_dataclass(value):
            fields = [f"`{each.name}`" for each in dataclasses.fields(value) if not each.name.startswith("_")]
            parts.append(f"Fields: {', '.join(fields)}." if fields else "")
        rows = [f"| {call} | {' '.join(text.split())} |" for call, text in members(value)]
        parts.append("\n".join(["| member | |", "|---|---|", *rows]) if rows else "")
    return "\n\n".join(filter(None, parts))


def page():
    named = {name: value for name in ao.__all__ if callable(value := getattr(ao, name))}
    parts = [INTRO.strip()]
    for title in dict.fromkeys(SECTIONS.values()):
        names = [
            name for name, value in named.items() if SECTIONS.get(value.__module__.split(".")[1]) == title
        ]
        names.sort(key=lambda name: (inspect.isclass(named[name]), name))
        parts += [f"## {title}", *(entry(name, named.pop(name)) for name in names)]
    assert not named, f"SECTIONS has no place for {list(named)}"
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PATH.write_text(page(), "utf-8")
