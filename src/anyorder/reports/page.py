"""A report's blocks as HTML. All text is escaped, and the page may load nothing."""

import itertools
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from anyorder.masking import masked
from anyorder.reports.blocks import Block


def _shown(value: Any) -> Any:
    """Markup is made of parts that have passed through here."""
    return value if isinstance(value, Markup) else masked(value)


_TEMPLATES = Environment(
    loader=PackageLoader("anyorder.reports"),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def draw(blocks: Sequence[Block], title: str | None = None) -> str:
    """A whole page; or with no title, a part of one, without the style that would spread over a notebook."""
    # Blocks of one kind that follow each other are one run, so that charts stand side by side.
    runs = [(kind, list(run)) for kind, run in itertools.groupby(blocks, lambda block: type(block).__name__)]
    return _TEMPLATES.get_template("page.html" if title else "blocks.html").render(title=title, runs=runs)
