"""What a value should do when the elements are reordered. Inputs and outputs take the same roles."""

import math
from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, TypeGuard

from anyorder.errors import DataError, brief, check_count, check_one_of

SetName = str | None
CITATIONS = ("from 1", "from 0", "from A", "none")


class _NotGiven(int):
    """A default, told apart from the same number given by the user."""


def function_name(function: Any) -> str:
    function = getattr(function, "func", function)  # of a functools.partial
    return str(getattr(function, "__name__", type(function).__name__))


def code_of(value: Any) -> str:
    """As it would be written in a call."""
    if not callable(value):
        return repr(value)
    name = getattr(value, "__qualname__", "").rpartition("<locals>.")[2]
    return name if name.replace(".", "").isidentifier() else "..."


@dataclass(frozen=True, kw_only=True, repr=False)
class Role:
    """How an input or an output behaves when the elements are reordered.

    `why` is printed in the report. `atol` and `rtol` replace the default tolerance for rounding.
    With `strict=True` rounding fails too; None follows the audit's own `strict`.
    """

    why: str = ""
    atol: float | None = None
    rtol: float | None = None
    strict: bool | None = None

    def __post_init__(self) -> None:
        for name, value in (("atol", self.atol), ("rtol", self.rtol)):
            if value is not None and not (hasattr(value, "__float__") and 0 <= value < math.inf):
                raise DataError(f"{name} is {brief(value)}.", "give a finite number from 0 up.")

    def __repr__(self) -> str:
        given = [
            f"{field.name}={code_of(value)}"
            for field in fields(self)
            for value in [getattr(self, field.name)]
            if field.name != "why" and (value != field.default or type(value) is not type(field.default))
        ]
        return f"{type(self).__name__}({', '.join(given)})"

    def _moving(self) -> list[tuple[int, SetName]]:
        """The axes along which the container moves, each with the set that it follows."""
        return []

    def _reorder(self) -> Callable[[Any, list[int]], Any] | None:
        """The user's own way to reorder the value."""
        return None

    def _naming(self) -> list[SetName]:
        """The set whose elements its values stand for, if any."""
        return []


def _axes(axis: int | tuple[int, ...] | None) -> tuple[int, ...]:
    axes = () if axis is None else tuple(axis) if isinstance(axis, tuple | list) else (axis,)
    if not all(hasattr(each, "__index__") for each in axes) or len(set(axes)) < len(axes):
        raise DataError(f"axis is {brief(axis)}.", "give a whole number, or distinct ones such as (0, 1).")
    return axes


@dataclass(frozen=True, kw_only=True, repr=False)
class Invariant(Role):
    """It describes the whole set, so it must not change at all.

    With `by`, outputs are compared, and voted on, by `by(output)`: use it to normalise free text.
    With `ordered=False`, it holds the same rows or items, in any order.
    `citations` says how its text numbers the elements of the set `over`, as in "Paris [2]": "from 1",
    "from 0" or "from A". Those numbers follow their elements, as does an output that is only a letter or
    whole numbers, and a field such as "citations". With "none", they are no positions.
    """

    over: SetName = None
    by: Callable[[Any], Any] | None = None
    ordered: bool = True
    citations: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.citations is not None:
            check_one_of("citations", self.citations, CITATIONS)
        if self.by is not None and not callable(self.by):
            raise DataError(f"by is {brief(self.by)}.", "give a function of the output, such as str.lower.")


def is_plain(role: object) -> TypeGuard[Invariant]:
    """An `Invariant` whose value is compared as it is."""
    return isinstance(role, Invariant) and role.by is None and role.ordered


@dataclass(frozen=True, repr=False)
class Equivariant(Role):
    """One entry for each element along `axis`: it must move with the elements.

    `over` names the set, or one for each axis. For a type that we cannot reorder, give
    `reorder(value, order)`, and `size` (a number, or a function of the value) if it has no `len`.
    """

    axis: int | tuple[int, ...] = 0
    _: KW_ONLY
    over: SetName | tuple[SetName, ...] = None
    reorder: Callable[[Any, list[int]], Any] | None = None
    size: int | Callable[[Any], int] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        axes = _axes(self.axis)
        if not axes or (isinstance(self.over, tuple | list) and len(self.over) != len(axes)):
            raise DataError(
                f"axis is {self.axis} and over is {self.over!r}.",
                "give over= one name, or a name for each axis.",
            )
        if self.reorder is not None and (not callable(self.reorder) or len(axes) > 1):
            raise DataError(
                "reorder is not a function, or comes with several axes.",
                "give a function of (value, order), and one axis.",
            )
        if self.size is not None and not callable(self.size):
            check_count("size", self.size, least=0)

    def _moving(self) -> list[tuple[int, SetName]]:
        axes = _axes(self.axis)
        sets = self.over if isinstance(self.over, tuple | list) else [self.over] * len(axes)
        return list(zip(axes, sets, strict=True))

    def _reorder(self) -> Callable[[Any, list[int]], Any] | None:
        return self.reorder


@dataclass(frozen=True, repr=False)
class _Pointing(Role):
    axis: int | None = None
    _: KW_ONLY
    over: SetName = None
    along: SetName = None
    ordered: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(_axes(self.axis)) > 1 or (self.along is not None and self.axis is None):
            raise DataError(f"axis is {self.axis} and along is {self.along!r}.", "give one axis, such as 0.")

    def _moving(self) -> list[tuple[int, SetName]]:
        return [] if self.axis is None else [(self.axis, self.along or self.over)]

    def _naming(self) -> list[SetName]:
        return [self.over]


@dataclass(frozen=True, repr=False)
class Indices(_Pointing):
    """Its values are positions in the set `over`. A negative value means "no element", and never changes.

    With `axis`, the container moves too: with that set, or with the set named by `along`.
    With `ordered=False`, an output's entries may come in any order; with `axis`, those inside each entry may.
    """


@dataclass(frozen=True, repr=False)
class Ids(_Pointing):
    """Its values are elements' names, which relabelling changes. The options are those of `Indices`."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Ranking(Role):
    """Positions in the set `over`, counted from 0 and best first. It may hold only the top few.

    Where `top` is given, what lies past it does not count. `sensitivity` compares rankings by their winner,
    their first `top` entries, and Kendall's tau.
    """

    over: SetName = None
    top: int = _NotGiven(3)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("top", self.top, least=1)

    def _naming(self) -> list[SetName]:
        return [self.over]

    def _counted(self, ranking: list[int]) -> list[int]:
        return ranking if isinstance(self.top, _NotGiven) else ranking[: self.top]


@dataclass(frozen=True, kw_only=True, repr=False)
class Partition(Role):
    """A label for each element, up to renaming; or a list of groups. The label `noise` is never renamed."""

    over: SetName = None
    noise: Hashable = -1

    def _moving(self) -> list[tuple[int, SetName]]:
        return [(0, self.over)]


# Told from the same roles given by the user, since only those settle what is ambiguous.
DEFAULT_INPUT, DEFAULT_OUTPUT = Equivariant(), Invariant()


@dataclass(frozen=True)
class Skip:
    """In place of an output's role: leave it out, for this reason."""

    why: str

    def __post_init__(self) -> None:
        if not isinstance(self.why, str) or not self.why.strip():
            raise DataError("Skip has no reason.", 'say why: Skip("a timing").')


@dataclass(frozen=True)
class Downstream:
    """A consumer of the function's result, audited as one more output.

    With `many`, it gets the results of all the cases together (a list, or a dict if they have names),
    and must be `Invariant`.
    """

    function: Callable[[Any], Any]
    role: Role = Invariant()
    _: KW_ONLY
    many: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function) or not isinstance(self.role, Invariant if self.many else Role):
            raise DataError(
                f"Downstream got {brief(self.function)} and {brief(self.role)}.",
                "give a function and a role, which with many=True must be Invariant().",
            )
