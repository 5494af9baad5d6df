"""From the names of tasks and the user's files to the tasks to run."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anyorder.errors import DataError, brief, check_one_of, option
from anyorder.files.inputs import PathLike, one_or_several
from anyorder.files.text import check_encoding
from anyorder.positions.examples import Example, Task, TaskFunction
from anyorder.positions.tasks import built_in, retrieval, sources

TaskNames = str | TaskFunction | Iterable[str | TaskFunction]

_DEFAULT = ("kv_retrieval", "needle", "reasoning", "summarization", "translation")
_ONLY_BY_NAME = ("multi_needle", "multi_hop", "latent_needle")
_IN_PROSE = ("needle", "summarization", *_ONLY_BY_NAME)
_BUILT_IN: dict[str, Callable[..., Example]] = {
    name: getattr(built_in, name) for name in (*_DEFAULT, *_ONLY_BY_NAME)
}


@dataclass(frozen=True, kw_only=True)
class Material:
    """The user's own files, and how to read them."""

    filler: PathLike | None = None
    corpus: Sequence[PathLike] | None = None
    language: str | None = None
    retrieval: Any = None
    fields: Mapping[str, str] | None = None
    encoding: str | None = None
    own_prompt: bool = False  # passages then go into the prompt without our labels


def _of_function(function: TaskFunction) -> Task:
    name = getattr(function, "__name__", type(function).__name__)
    metric = "chrF" if function is built_in.translation else "accuracy"
    return Task(name, lambda rng, _: function(rng), metric)


def _in_prose(name: str, units: Sequence[str], path: PathLike) -> Task:
    def make(rng: random.Random, _: int) -> Example:
        return _BUILT_IN[name](rng, sources.starting_at(units, rng.randrange(len(units))))

    return Task(name, make, material=Path(path).name)


def _of_corpus(paths: Sequence[PathLike], language: str | None, encoding: str | None, seed: int) -> Task:
    pairs = sources.load_corpus(paths, encoding)
    if not language:
        raise DataError(
            "The language of the corpus's translation is not named.", f"add {option('language', 'German')}."
        )
    order = random.Random(seed).sample(range(len(pairs)), len(pairs))

    def make(rng: random.Random, number: int) -> Example:
        return built_in.translation(rng, sources.starting_at(pairs, order[number]), language)

    names = ", ".join(Path(path).name for path in paths)
    return Task("translation", make, "chrF", names, available=len(pairs))


def _of_material(material: Material, seed: int) -> dict[str, list[Task]]:
    """By the option that brought them."""
    tasks: dict[str, list[Task]] = {}
    check_encoding(material.encoding or "utf-8")
    if material.filler is not None:
        units = sources.load_filler(material.filler, material.encoding)
        tasks["filler"] = [_in_prose(name, units, material.filler) for name in _IN_PROSE]
    if material.corpus is not None:
        tasks["corpus"] = [_of_corpus(material.corpus, material.language, material.encoding, seed)]
    elif material.language:
        corpus = option("corpus", flag="--corpus SOURCE TRANSLATION")
        raise DataError("A language was given without a corpus.", f"add {corpus}.")
    if material.retrieval is not None:
        fields, encoding = material.fields or {}, material.encoding
        task = retrieval.load_task(material.retrieval, fields, encoding, seed, own_prompt=material.own_prompt)
        tasks["retrieval"] = [task]
    elif material.fields:
        raise DataError("Fields were named without retrieval data.", f"add {option('retrieval', 'FILE')}.")
    return tasks


def find_tasks(names: TaskNames | None, material: Material, seed: int) -> list[Task]:
    """With no names: the default tasks that the material is for, or else all five."""
    by_option = _of_material(material, seed)
    own = {task.name: task for group in by_option.values() for task in group}
    known = {name: _of_function(function) for name, function in _BUILT_IN.items()} | own
    if names is None:
        return [task for name, task in (own or known).items() if name not in _ONLY_BY_NAME]
    tasks: list[Task] = []
    for item in one_or_several(names):
        if callable(item):
            tasks.append(_of_function(item))
            continue
        for name in str(item).split(","):
            check_one_of("task", name.strip(), known)
            tasks.append(known[name.strip()])
    listed = [task.name for task in tasks]
    if not listed or len(set(listed)) < len(listed):
        raise DataError(f"The tasks are {brief(listed)}.", "name at least one, and each only once.")
    for name, group in by_option.items():
        if not any(task in tasks for task in group):
            needed = " or ".join(task.name for task in group)
            raise DataError(f"None of these tasks uses the {name} that was given.", f"add the task {needed}.")
    return tasks
