"""The envelope that every saved JSON result shares."""

import platform
import sys
from typing import Any

from anyorder._version import __version__
from anyorder.errors import DataError
from anyorder.files import jsons
from anyorder.files.inputs import PathLike, source_name
from anyorder.files.text import read_text

FORMAT = 1


def envelope(kind: str) -> dict[str, Any]:
    loaded = {name: sys.modules.get(name) for name in ("numpy", "torch", "transformers")}
    versions = {name: str(module.__version__) for name, module in loaded.items() if module}
    return {
        "format": FORMAT,
        "kind": kind,
        "versions": {"anyorder": __version__, "python": platform.python_version(), **versions},
    }


def load(path: PathLike, kind: str, fix: str, *, or_kind: str = "") -> dict[str, Any]:
    name = source_name(path)
    saved = jsons.parse(read_text(path), name, fix)
    if not isinstance(saved, dict) or saved.get("kind") not in (kind, or_kind or kind):
        raise DataError(f"{name} is not a saved {kind}.", fix)
    if saved.get("format") != FORMAT:
        raise DataError(
            f"{name} has format {saved.get('format')!r}, and this version reads format {FORMAT}.",
            "upgrade anyorder.",
        )
    return saved
