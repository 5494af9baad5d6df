"""The calls as plain data: all of them for a file, and the worst cases side by side."""

import math
from collections.abc import Mapping
from typing import Any

from anyorder.core import report
from anyorder.core.cases import Observation, Trial
from anyorder.core.study import Study
from anyorder.equivariance.values import containers
from anyorder.errors import brief
from anyorder.formatting import shortened
from anyorder.functions.sensitivity.cases import FunctionCase
from anyorder.functions.sensitivity.distances import Measure
from anyorder.masking import masked
from anyorder.orders import Order
from anyorder.reports.blocks import Example

_ELEMENTS_SAVED = 30


def _text(value: Any, limit: int) -> str:
    if isinstance(value, Mapping) and (texts := [each for each in value.values() if isinstance(each, str)]):
        value = " | ".join(texts)
    return shortened(value, limit) if isinstance(value, str) else brief(containers.as_list(value), limit)


def plain(value: Any) -> Any:
    """What JSON can hold, and a description of anything else."""
    value = value.item() if getattr(value, "shape", None) == () else value
    if containers.is_shaped(value) and not containers.is_sparse(value):
        value = containers.as_list(value)
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value)
    return value if isinstance(value, str | int | float | None) else brief(value, 1000)


def call_records(study: Study[FunctionCase]) -> list[dict[str, Any]]:
    return [
        {
            "case": case.input.index,
            "orders": {name: order.tolist() for name, order in case.input.call.move_of(each.order).items()},
            "repeat": each.repeat,
            "outputs": plain(each.detail.values),
            "error": each.failure and each.failure.cause,
        }
        for case, each in study.observations
    ]


def worst_case(
    study: Study[FunctionCase], trial: Trial[FunctionCase], measure: Measure, effect: float
) -> tuple[Example, dict[str, Any]]:
    """For the page, and for the JSON. An element has its number in the given order, as outputs name it."""
    case, call = trial.case.input, trial.case.input.call
    listed = call.listed.get(measure.key)

    def shown(order: Order) -> list[tuple[int, str]]:
        indices = call.move_of(order)[listed.set].tolist() if listed else []
        return [(index, _text(listed.elements[index], 70)) for index in indices if listed]

    def numbered(order: Order) -> list[tuple[int, str]]:
        return [(index, f"[{index}] {text}") for index, text in shown(order)]

    def said(answer: Observation) -> str:
        value = plain(answer.detail.values[measure.key])
        return shortened(value, 400) if isinstance(value, str) else brief(value, 400)

    others = masked({name: value for name, value in case.record.items() if name not in call.inputs})
    texts = {name: _text(value, 300) for name, value in others.items()}
    elements = numbered if measure.role._naming() else shown
    example = report.side_by_side(study, trial, measure.title, texts, elements, said)
    orders = [
        {
            "title": listing.title,
            "elements": [
                {"index": index, "text": text, "picked": bool(mark)}
                for (index, text), (_, mark) in zip(
                    shown(order)[:_ELEMENTS_SAVED], listing.elements, strict=False
                )
            ],
            "more": max(0, len(listing.elements) - _ELEMENTS_SAVED),
            "outputs": list(listing.texts.values()),
        }
        for order, listing in zip(trial.orders, example.listings, strict=False)
    ]
    saved = {"case": case.index, "output": measure.key, "order_effect": effect, "arguments": texts}
    return example, saved | {"orders": orders}
