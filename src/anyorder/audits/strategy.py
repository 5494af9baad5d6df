"""Orders for Hypothesis."""

from typing import TYPE_CHECKING, Any

from anyorder.equivariance.scope import groups_of
from anyorder.equivariance.sets import ElementSet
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
    elements = ElementSet(n, groups_of(n, within, fixed))
    parts = strategies.tuples(*(strategies.permutations(group.tolist()) for group in elements.groups))
    return parts.map(lambda drawn: tuple(elements.arranged(drawn).tolist()))
