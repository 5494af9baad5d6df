"""Running a Python file that the user names."""

import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from anyorder.errors import DataError
from anyorder.masking import remember_quoted


def run_file(file: str) -> ModuleType:
    name = f"_anyorder_{Path(file).stem}"
    path = os.path.abspath(file)  # noqa: PTH100 - the same from any folder, which `Path.absolute` is not
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None or not Path(file).is_file():
        raise DataError(f"{file} is not a Python file that exists.", "check the path.")
    sys.path.insert(0, str(Path(file).resolve().parent))  # as `python FILE` would
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # From its source: Python's own bytecode cache misses an edit made within the same second.
        exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    except DataError:
        raise
    except (Exception, SystemExit) as error:
        remember_quoted(error)
        raise DataError(
            f"Running {file} raised {error!r}.", "fix it. The traceback (--debug) shows where."
        ) from error
    return module


def named_in_file(target: str, fix: str) -> Any:
    """`target` is FILE.py:NAME."""
    file, _, name = target.rpartition(":")
    if not hasattr(module := run_file(file), name):
        raise DataError(f"{file} has no {name!r}.", fix)
    return getattr(module, name)
