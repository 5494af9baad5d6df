"""What a call costs, in dollars: by the user's price, or by the list of genai-prices. Else it is unknown."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from anyorder.errors import DataError, brief, option

if TYPE_CHECKING:
    from anyorder.models.spec import ModelSpec

Price = Callable[[int, int], float]  # of one call, from its input and output tokens
_PROVIDERS = {"openai": "openai", "decisions": "openai", "anthropic": "anthropic", "gemini": "google"}


def is_amount(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


def check_money(price: Any, max_cost: Any) -> None:
    is_pair = isinstance(price, Sequence) and len(price) == 2 and all(map(is_amount, price))
    if price is not None and not is_pair:
        fix = "give two numbers: the dollars for a million input tokens, and for a million output tokens."
        raise DataError(f"{option('price')} is {brief(price)}.", fix)
    if max_cost is not None and not (is_amount(max_cost) and max_cost > 0):
        raise DataError(f"{option('max_cost')} is {brief(max_cost)}.", "give a number of dollars above 0.")


def given_price(price: Sequence[float]) -> Price:
    return lambda read, written: (read * price[0] + written * price[1]) / 1e6


def _listed_cost(model: str, provider: dict[str, Any], read: int, written: int) -> float:
    import genai_prices

    tokens = genai_prices.Usage(input_tokens=read, output_tokens=written)
    return float(genai_prices.calc_price(tokens, model, **provider).total_price)


def _listed_price(spec: "ModelSpec") -> Price | None:
    """That of the host at its address. A host that is not listed is taken for a gateway to the vendor."""
    from anyorder.models.remote.endpoints import address_of

    for provider in ({"provider_api_url": address_of(spec)}, {"provider_id": _PROVIDERS[spec.kind]}):
        price = partial(_listed_cost, spec.served_name, provider)
        try:
            return price if price(1000, 1000) else None  # the list has models with no price for tokens
        except LookupError:
            continue
    return None


def price_of(spec: "ModelSpec") -> Price | None:
    if spec.price:
        return given_price(spec.price)
    return _listed_price(spec) if spec.kind in _PROVIDERS and find_spec("genai_prices") else None


def how_to_price() -> str:
    listed = (
        "" if find_spec("genai_prices") else ', or install the list of prices: pip install "anyorder[prices]"'
    )
    return f"give {option('price')}, in dollars for a million input and output tokens{listed}."


def require_price(name: str, price: Price | None, max_cost: float | None) -> None:
    if max_cost and not price:
        raise DataError(
            f"The price of {name} is unknown, so {option('max_cost')} cannot hold.", how_to_price()
        )
