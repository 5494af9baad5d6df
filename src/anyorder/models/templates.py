"""The syntax that all of users' prompts share: {fields}, and sections under headings such as [system]."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from anyorder.errors import DataError, brief, nearest, option
from anyorder.files.inputs import PathLike, source_name
from anyorder.files.text import MAX_SMALL, read_text

_FIELD = re.compile(r"\{\{(\w+)\}\}|\{([A-Za-z_]\w*)\}")
# What a slip or another template language makes of a field, and ours would send as it is.
_NEAR_MISS = re.compile(
    r"\{\{ +[\w.]+ *(?:\|[^{}]+)?\}\}"  # {{ tone }}, {{ tone | upper }}
    r"|(?<!\{)\{ *[^\W\d][\w.\[\]-]*(?:![rsa]|:[<>^.\d]\S*)? *\}(?!\})"  # { tone }, {doc.title}, {tone:>9}
    r"|(?<![{}\w^])\{\d\}"  # {0}, but not LaTeX's x^{2}
    r"|(?<!\{)\{(?!your )[^\W\d]\w+ \w+\}"  # {right answer}, but not {A or B} or {your reasons}
)


def undoubled(text: str) -> str:
    """A template for Python's `format`, such as LangChain's, doubles every brace that is no field."""
    braces = re.compile(rf"{_FIELD.pattern}|(?P<doubled>\{{\{{|\}}\}})|(?P<single>[{{}}])")
    if any(match["single"] for match in braces.finditer(text)):
        return text
    return braces.sub(lambda match: match[0][0] if match["doubled"] else match[0], text)


def fields_in(text: str) -> Counter[str]:
    """How often each occurs. `{{name}}` is no field. It stands for the text `{name}`."""
    return Counter(name for _, name in _FIELD.findall(text) if name)


def check_placeholders(text: str, name: str, known: Collection[str], fix: str) -> None:
    """Refuses a field that is not `known`, and a slip that would reach the model as it is written."""
    for field in fields_in(text):
        if field not in known:
            literal = f"write {{{{{field}}}}} for the text itself.{nearest(field.lower(), known)}"
            raise DataError(f"{name} has the unknown field {{{field}}}.", f"{fix}; {literal}")
    if slip := _NEAR_MISS.search(_FIELD.sub("{}", text)):
        literal = f"put other text in <angle brackets>.{nearest(slip[0].strip('{ }').lower(), known)}"
        raise DataError(f"{name} has the unknown field {slip[0]}.", f"{fix}; {literal}")


def fill(text: str, value_of: Callable[[str], str]) -> str:
    """In one pass, so that braces in a value stay text."""
    return _FIELD.sub(lambda match: value_of(match[2]) if match[2] else f"{{{match[1]}}}", text)


def sections(text: str, roles: Sequence[str]) -> list[tuple[str, str]]:
    """Each is (role, text). Any text above the first heading is the user's."""
    heading = re.compile(rf"^\[({'|'.join(roles)})\][ \t]*$", re.MULTILINE | re.IGNORECASE)
    first, *rest = heading.split(text)
    named = [("user", first)] if first.strip() else []
    named += zip(rest[::2], rest[1::2], strict=True)
    return [(role.lower(), body.strip("\n")) for role, body in named]


def read_template(prompt: PathLike, encoding: str | None = None) -> tuple[str, str]:
    """From a template's own text, or from the path of its file: the text, and what errors call it."""
    if not isinstance(prompt, str | os.PathLike):
        raise DataError(
            f"{option('prompt')} is {brief(prompt)}.", "give a template, or the path of its file."
        )
    if isinstance(prompt, str) and (fields_in(prompt) or "\n" in prompt):
        return prompt, "The prompt"
    return read_text(prompt, encoding, most=MAX_SMALL), f"The prompt in {source_name(prompt)}"
