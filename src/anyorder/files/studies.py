"""A folder of results. It shows one study of each kind, and keeps earlier ones in numbered folders."""

import itertools
import json
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from anyorder.files import atomic
from anyorder.files.inputs import PathLike

PAGE = "report.html"
POLICY = "policy.json"
EARLIER = "earlier"


def cases_file(summary: str) -> str:
    """Where a study keeps each case's outcome."""
    return summary.replace(".json", "_cases.jsonl")


# Each kind's summary, and the files that belong with it.
STUDIES = {
    "evaluation.json": ("rows.jsonl", POLICY),
    "judge.json": ("verdicts.jsonl", "preferences.jsonl", POLICY),
    "scan.json": ("calls.jsonl", POLICY),
    "tools.json": ("calls.jsonl",),
    "sensitivity.json": ("calls.jsonl",),
}
_KINDS = {
    **{summary: (*files, cases_file(summary)) for summary, files in STUDIES.items()},
    "comparison.json": ("changed.jsonl",),
    "audit.json": (),
    "history.json": (),
    "positions.json": ("curves.csv", "curves_*.svg"),
}
# These change when a study is run again from the cache.
_SPENT = {"usage", "cached", "tokens_computed", "tokens_computed_per_question", "seconds_per_question"}
# An evaluation reruns a few rows past the cache, which moves these where the model is noisy.
_FROM_ROWS = {
    "evaluation.json": {
        *("methods", "differences", "verdict", "warnings"),
        *("caveats", "outputs", "order_dependence", "passed"),
    }
}
_ADDRESS = re.compile(rb" at 0x[\da-fA-F]+>")  # in an object's repr


def _content(path: Path) -> bytes:
    return _ADDRESS.sub(b">", path.read_bytes())


def _loaded(path: Path) -> dict[str, Any]:
    """Nothing for a file that is no result, such as a user's own `tools.json`."""
    try:
        saved = json.loads(_content(path))
    except (OSError, ValueError, RecursionError):
        return {}
    return saved if isinstance(saved, dict) and {"format", "kind"} <= saved.keys() else {}


def _other_kinds(folder: Path, summary: str) -> list[str]:
    return [name for name in _KINDS if name != summary and _loaded(folder / name)]


def _shown_study(folder: Path, summary: str) -> list[Path]:
    """The files that would be wrong or lost beside a new `summary`."""
    # A policy goes with its own study, which must stay in the folder only if the policy does.
    own = set(_KINDS[summary]) - (set() if (folder / POLICY).exists() else {POLICY})
    kinds = [summary, *(name for name in _other_kinds(folder, summary) if own & set(_KINDS[name]))]
    patterns = [PAGE, *kinds, *(pattern for name in kinds for pattern in _KINDS[name])]
    return sorted({path for pattern in patterns for path in folder.glob(pattern)})


def _parts(folder: Path, summary: str, names: Collection[str]) -> Iterator[tuple[str, list[Path]]]:
    """Each summary to be written, with the files that it displaces. `positions` has one for each model."""
    yield summary, _shown_study(folder, summary)
    for name in names:
        if name.startswith("taxonomy_"):
            model = Path(name).stem.removeprefix("taxonomy_")
            yield name, [path for path in (folder / name, folder / f"replies_{model}.jsonl") if path.exists()]


def prepare(folder: Path, summary: str, *inputs: PathLike | None, names: Collection[str] = ()) -> None:
    """Before the work. `names` are the files of each model, which a kind's own names do not cover."""
    for _, files in _parts(folder, summary, names):
        for path in files:
            atomic.refuse_overwrite(path, *inputs)
            atomic.refuse_folder(path)
    atomic.prepare_folder(folder)


def _holds(new: Any, old: Any) -> bool:
    if isinstance(new, dict) and isinstance(old, dict):
        return all(key in new and _holds(new[key], old[key]) for key in old.keys() - _SPENT)
    return bool(new == old)


def _is_same_policy(old: Path, new: Path) -> bool:
    """One that is in use may have been edited, and must never stand beside a study that gave another."""
    rules = _loaded(new).get("rules")
    return rules is not None and rules == _loaded(old).get("rules")


def _is_same_study(summary: str, files: list[Path], drafts: Path, folder: Path) -> bool:
    old, new = _loaded(folder / summary), _loaded(drafts / summary)
    # Beside another kind of result, the page may be that one's.
    endings = (".jsonl", ".html") if _other_kinds(folder, summary) else (".jsonl",)
    compared = [path for path in files if path.suffix in endings and (drafts / path.name).exists()]
    old = {key: old[key] for key in old.keys() - _FROM_ROWS.get(summary, set())}
    # The rest of `positions.json` is worked out from its models, and changes as more of them finish.
    return (
        bool(old)
        and _holds(new.get("models", new), old.get("models", old))
        and (folder / POLICY not in files or _is_same_policy(folder / POLICY, drafts / POLICY))
        and all(_content(path) == _content(drafts / path.name) for path in compared)
    )


def _move_aside(files: list[Path], folder: Path) -> Path:
    places = (folder / EARLIER / str(number) for number in itertools.count(1))
    place = next(place for place in places if not place.exists())
    place.mkdir(parents=True)
    for path in files:
        path.rename(place / path.name)
    return place


def save(path: PathLike, summary: str, files: Mapping[str, Iterable[str]], *, so_far: bool) -> Path | None:
    """Write all of `files`, or change nothing. Returns where a different study was moved to.

    With `so_far`, more models are to come, and a folder that has these models' results stays as it is.
    """
    folder = atomic.prepare_folder(path)
    with atomic.writable(folder), tempfile.TemporaryDirectory(".part", ".", folder) as hidden:
        drafts = Path(hidden)
        for name, pieces in files.items():
            atomic.refuse_folder(folder / name)
            with (
                atomic.writable(folder / name),
                (drafts / name).open("w", encoding="utf-8", newline="\n") as file,
            ):
                file.writelines(pieces)
            if (folder / name).exists():
                shutil.copymode(folder / name, drafts / name)
        parts = dict(_parts(folder, summary, files))
        differing = [name for name, olds in parts.items() if not _is_same_study(name, olds, drafts, folder)]
        if so_far and set(differing) <= {summary}:
            return None
        displaced = [old for name in differing for old in parts[name]]
        place = _move_aside(displaced, folder) if displaced else None
        for name in files:
            (drafts / name).replace(folder / name)
    return place
