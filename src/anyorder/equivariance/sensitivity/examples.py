"""The calls as plain data: all of them for a file, and the worst cases side by side for the page."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from anyorder.equivariance.order_proof.consensus import CallResult
from anyorder.equivariance.sensitivity.outputs import OutputSensitivity, first_input, picked
from anyorder.equivariance.sensitivity.study import StudyCase
from anyorder.equivariance.values import containers
from anyorder.errors import AnyOrderError, brief
from anyorder.formatting import shortened
from anyorder.masking import masked

_CASES, _ORDERS, _ELEMENTS = 5, 6, 30  # shown at most


def failure_text(error: BaseException) -> str:
    if isinstance(error, AnyOrderError):
        return f"{error.cause} Fix: {error.fix}"
    return _text(f"{type(error).__name__}: {error}", 300)


def _text(value: Any, limit: int) -> str:
    if isinstance(value, Mapping) and (texts := [each for each in value.values() if isinstance(each, str)]):
        value = " | ".join(texts)
    if not isinstance(value, str):
        return brief(containers.as_list(value), limit)
    return shortened(value, limit)


def _plain(value: Any) -> Any:
    """What JSON can hold, and a description of anything else."""
    value = value.item() if getattr(value, "shape", None) == () else value
    if containers.is_shaped(value) and not containers.is_sparse(value):
        value = containers.as_list(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value)
    return value if isinstance(value, str | int | float | None) else brief(value, 1000)


def call_records(cases: Sequence[StudyCase]) -> list[dict[str, Any]]:
    return [
        {
            "case": case.index,
            "orders": {name: each.tolist() for name, each in case.moves[order].items()},
            "repeat": repeat,
            "outputs": _plain(result.values),
            "error": None if result.failure is None else failure_text(result.failure),
        }
        for case in cases
        for (order, repeat), result in sorted(case.results.items())
    ]


def _shown(result: CallResult, name: str) -> str:
    if result.failure is not None:
        return f"failed: {failure_text(result.failure)}"
    value = result.values[name]
    return _text(value, 400) if isinstance(value, str) else brief(_plain(value), 400)


def _side_by_side(case: StudyCase, name: str, from_canonical: bool) -> list[dict[str, Any]]:
    role = case.call.declared.roles[name]
    set_name, elements = first_input(case, role) or ("", [])
    listings = []
    for order in sorted({order for order, _ in case.calls})[:_ORDERS]:
        results = [result for (index, _), result in sorted(case.results.items()) if index == order]
        picks = {picked(each.values[name], role, elements) for each in results if each.failure is None}
        shown = case.moves[order][set_name][:_ELEMENTS].tolist() if elements else []
        title = "canonical order" if from_canonical and order == case.balanced[0] else f"order {order + 1}"
        listings.append(
            {
                "title": title if order else "given order",
                "elements": [
                    {"index": k, "text": _text(elements[k], 70), "picked": k in picks} for k in shown
                ],
                "more": len(elements) - len(shown),
                "outputs": [_shown(result, name) for result in results],
            }
        )
    return listings


def _arguments(case: StudyCase) -> dict[str, str]:
    others = {name: value for name, value in case.case.items() if name not in case.call.inputs}
    return {name: _text(value, 300) for name, value in masked(others).items()}


def worst_cases(
    cases: Sequence[StudyCase], outputs: Mapping[str, OutputSensitivity], *, from_canonical: bool
) -> list[dict[str, Any]]:
    """Those whose own order effect is largest, in any output."""
    worst = []
    for case in cases:
        effects = {name: output.case_effects.get(case.index, 0.0) for name, output in outputs.items()}
        name = max(effects, key=effects.__getitem__)
        if effects[name] > 1e-9:
            worst.append((effects[name], name, case))
    return [
        {
            "case": case.index,
            "output": name,
            "order_effect": effect,
            "arguments": _arguments(case),
            "orders": _side_by_side(case, name, from_canonical),
        }
        for effect, name, case in sorted(worst, key=lambda each: -each[0])[:_CASES]
    ]
