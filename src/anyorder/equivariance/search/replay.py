"""Code for the user to paste: an audit of the witness alone, and a call of `order_proof`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from anyorder.equivariance.calling import Outputs
from anyorder.equivariance.roles import DEFAULT_INPUT, Downstream, Role, Skip, code_of
from anyorder.equivariance.search.sets import Move, displaced
from anyorder.equivariance.search.under_test import Declaration

_SHORT, _LONGEST = 24, 1000  # elements


def roles_code(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {roles_code(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, Downstream):
        many = ", many=True" if value.many else ""
        return f"ao.Downstream({code_of(value.function)}, ao.{value.role!r}{many})"
    return f"ao.{value!r}" if isinstance(value, Role | Skip) else code_of(value)


def _order_lines(variable: str, name: str, over: str, move: Move) -> list[str]:
    order = move[over]
    positions = displaced(order).tolist()
    if len(order) <= _SHORT:
        return [f"{variable} = {order.tolist()}"]
    if len(positions) > _LONGEST:
        return [f"{variable} = report.outputs[{name!r}].orders[{over!r}]"]
    targets = ", ".join(f"{variable}[{position}]" for position in positions)
    return [f"{variable} = list(range({len(order)}))", f"{targets} = {', '.join(map(str, order[positions]))}"]


def _inputs_code(inputs: Role | Mapping[str, Role]) -> list[str]:
    if inputs is DEFAULT_INPUT:
        return []
    if isinstance(inputs, Mapping) and {repr(role) for role in inputs.values()} == {repr(DEFAULT_INPUT)}:
        names = list(inputs)
        return [f"inputs={names[0] if len(names) == 1 else names!r}"]
    code = roles_code(inputs)
    return ["inputs=inputs" if "reorder=" in code else f"inputs={code}"]


def _function_code(function: Callable[..., Any]) -> str:
    """A lambda, a method or a callable object has no name that the user could paste."""
    return (
        code_of(function).replace("...", "function")
        if inspect.isfunction(function) or inspect.isbuiltin(function)
        else "function"
    )


def order_proof_code(
    function: Callable[..., Any],
    inputs: Role | Mapping[str, Role],
    outputs: Outputs,
    options: Mapping[str, Any],
) -> str:
    """The call of `order_proof`, without its closing bracket. A long option is given by its own name."""
    arguments = [_function_code(function), *_inputs_code(inputs), f"outputs={roles_code(outputs)}"]
    for name, value in options.items():
        if value is not None:
            is_short = isinstance(value, list | tuple | str) and len(value) <= _SHORT
            arguments.append(f"{name}={value!r}" if is_short else f"{name}={name}")
    return f"ao.order_proof({', '.join(arguments)}"


def replay_code(
    declared: Declaration, name: str, move: Move, data: str, *, strict: bool, one_set: bool
) -> str:
    """`data` is the argument that gives the data. A function with no name shows as `function`."""
    variables = {over: f"order{number if len(move) > 1 else ''}" for number, over in enumerate(move, start=1)}
    lines = [
        line for over, variable in variables.items() for line in _order_lines(variable, name, over, move)
    ]
    orders = "order" if one_set else "{" + ", ".join(f"{over!r}: {v}" for over, v in variables.items()) + "}"
    arguments = [_function_code(declared.function), data, *_inputs_code(declared.inputs)]
    arguments.append(f"outputs={roles_code(declared.outputs)}")
    if name in declared.downstream:
        arguments.append(f"downstream={roles_code({name: declared.downstream[name]})}")
    if declared.relabel:
        arguments.append("relabel=True")
    if strict:
        arguments.append("strict=True")
    return "\n".join([*lines, f"ao.audit({', '.join(arguments)}, orders=[{orders}]).assert_passed()"])
