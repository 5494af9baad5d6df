"""Mutators by name: ours, those that a decorator added, and those of installed packages."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from random import Random
from typing import Any, TypeVar, overload

from anyorder.dialogues.episodes import Episode, Turn
from anyorder.dialogues.mutation.mutators import BUILT_IN, MutatorOptions
from anyorder.errors import AnyOrderError, DataError, brief, check_one_of

ENTRY_POINTS = "anyorder.mutators"

F = TypeVar("F", bound=Callable[..., Any])
Names = str | Callable[..., Any] | Iterable[str | Callable[..., Any]]


@dataclass(frozen=True)
class Mutator:
    name: str
    run: Callable[[Episode, Random, MutatorOptions], Iterable[Episode]]
    description: str
    takes_away: str


def _first_line(function: Callable[..., Any]) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


def _is_sound(episode: Any) -> bool:
    return isinstance(episode, Episode) and all(isinstance(turn, Turn) for turn in episode.turns)


def _of_user(name: str, function: Callable[..., Any]) -> Mutator:
    second = list(inspect.signature(function).parameters.values())[1:2]
    draws = any(p.kind is p.POSITIONAL_OR_KEYWORD and p.default in (p.empty, None) for p in second)

    def run(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
        try:
            result = function(episode, generator) if draws else function(episode)
            made = list(result) if isinstance(result, Iterable) else [result]
        except AnyOrderError:
            raise
        except Exception as error:
            raise DataError(
                f"The mutator {name} raised {error!r} on episode {episode.id}.", "correct that function."
            ) from error
        if not all(map(_is_sound, made)):
            raise DataError(
                f"The mutator {name} returned {brief(result)}.",
                "return an Episode, or a list of them; [] drops it.",
            )
        return (each for each in made if each.turns)

    return Mutator(name, run, _first_line(function), f"what {name} changes")


_ADDED: dict[str, Callable[..., Any]] = {}


def _origin(function: Callable[..., Any]) -> str:
    return f"{getattr(function, '__module__', '')}:{getattr(function, '__qualname__', id(function))}"


def _used_twice(name: str, names: Iterable[str]) -> DataError:
    return DataError(f"Two mutators are named {name!r}.", f"choose a name other than {', '.join(names)}.")


@overload
def mutator(name: F, /) -> F: ...
@overload
def mutator(name: str, /) -> Callable[[F], F]: ...
def mutator(name: Any, /) -> Any:
    """Register a function as a mutator, under its own name or the one given.

    It takes an Episode, and a `random.Random` if it has a second parameter. It returns an Episode or several.
    """

    def register(function: F) -> F:
        chosen = name if isinstance(name, str) else function.__name__
        if not re.fullmatch(r"[\w.-]+", chosen):
            raise DataError(f"A mutator is named {chosen!r}.", "use letters, digits and underscores.")
        names = [*(each.__name__ for each in BUILT_IN), *_ADDED]
        # A notebook's cell may be run again.
        is_again = chosen in _ADDED and _origin(_ADDED[chosen]) == _origin(function)
        if chosen in names and not (is_again and re.fullmatch(r"__main__:\w+", _origin(function))):
            raise _used_twice(chosen, names)
        _ADDED[chosen] = function
        return function

    return register if isinstance(name, str) else register(name)


@lru_cache(maxsize=1)
def _entry_points(search_path: tuple[str, ...]) -> list[metadata.EntryPoint]:
    """Finding them reads every installed package, which is slower than mutating an episode."""
    return list(metadata.entry_points(group=ENTRY_POINTS))


def known() -> dict[str, Callable[..., Any] | metadata.EntryPoint]:
    functions: dict[str, Any] = {function.__name__: function for function in BUILT_IN} | _ADDED
    for point in _entry_points(tuple(sys.path)):
        if point.name in functions and _origin(functions[point.name]) != point.value:
            raise _used_twice(point.name, functions)
        functions[point.name] = point
    return functions


def load(name: str) -> Mutator:
    """A package's mutator is imported only when it is asked for."""
    check_one_of("mutator", name, functions := known())
    if callable(found := functions[name]):  # once imported, importlib_metadata brings its own EntryPoint
        if name in _ADDED:
            return _of_user(name, found)
        return Mutator(name, found, _first_line(found), BUILT_IN[found])
    try:
        return _of_user(name, found.load())
    except (ImportError, AttributeError, TypeError) as error:
        raise DataError(f"Cannot load the mutator {name}: {error}.", "reinstall its package.") from error


def listed(names: Names) -> list[Any]:
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def find(names: Names) -> list[Mutator]:
    """From names joined by commas or plus signs, plain functions, or a list of either."""
    stack = []
    for item in listed(names):
        if callable(item):
            stack.append(_of_user(getattr(item, "__name__", type(item).__name__), item))
        else:
            stack += [load(name.strip()) for name in re.split("[,+]", str(item))]
    if not stack:
        raise DataError("No mutator was named.", f"name some of {', '.join(known())}.")
    return stack
