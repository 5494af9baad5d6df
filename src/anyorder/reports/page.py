"""The shell that every HTML report shares. All text is escaped, and the page may load nothing."""

import itertools
from collections.abc import Sequence
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from anyorder.masking import masked
from anyorder.reports.blocks import Block


def _shown(value: Any) -> Any:
    """Markup is made of parts that have passed through here."""
    return value if isinstance(value, Markup) else masked(value)


def render(package: str, template: str, **values: Any) -> str:
    """Fill `template` from the `templates` folder of `package`. It extends our `page.html`."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("anyorder.reports")]),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["zip"] = zip
    return environment.get_template(template).render(**values)


def draw(template: str, title: str, blocks: Sequence[Block]) -> str:
    """Blocks of one kind that follow each other are drawn as one run, so that charts stand side by side."""
    runs = [(kind, list(run)) for kind, run in itertools.groupby(blocks, lambda block: type(block).__name__)]
    return render("anyorder.reports", template, title=title, runs=runs)
