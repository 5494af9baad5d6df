"""Orders for Hypothesis."""

from typing import TYPE_CHECKING, Any

from anyorder.equivariance.scope import groups_of
from anyorder.errors import AnyOrderError, check_count
from anyorder.orders import Order

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


def order_strategy(n: int, *, within: Any = None, fixed: Any = None) -> "SearchStrategy[Order]":
    """Orders of `n` elements, which shrink towards the identity. `within` and `fixed` are as in `audit`."""
    try:
        from hypothesis import strategies
    except ImportError as error:
        raise AnyOrderError("Hypothesis is not installed.", "pip install hypothesis") from error
    check_count("n", n, least=0)
    groups = [group.tolist() for group in groups_of(n, within, fixed)]

    def joined(parts: tuple[list[int], ...]) -> Order:
        moved = {
            position: old
            for group, part in zip(groups, parts, strict=True)
            for position, old in zip(group, part, strict=True)
        }
        return tuple(moved.get(position, position) for position in range(n))

    return strategies.tuples(*map(strategies.permutations, groups)).map(joined)
