"""Code for the user to paste."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from anyorder.equivariance.calling import Outputs
from anyorder.equivariance.roles import DEFAULT_INPUT, Downstream, Role, Skip, code_of

SHORT = 24  # elements, which are written out


def roles_code(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {roles_code(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, Downstream):
        many = ", many=True" if value.many else ""
        return f"ao.Downstream({code_of(value.function)}, ao.{value.role!r}{many})"
    return f"ao.{value!r}" if isinstance(value, Role | Skip) else code_of(value)


def inputs_code(inputs: Role | Mapping[str, Role]) -> list[str]:
    if inputs is DEFAULT_INPUT:
        return []
    if isinstance(inputs, Mapping) and {repr(role) for role in inputs.values()} == {repr(DEFAULT_INPUT)}:
        names = list(inputs)
        return [f"inputs={names[0] if len(names) == 1 else names!r}"]
    code = roles_code(inputs)
    return ["inputs=inputs" if "reorder=" in code else f"inputs={code}"]


def function_code(function: Callable[..., Any]) -> str:
    """A lambda, a method or a callable object has no name that the user could paste."""
    has_name = inspect.isfunction(function) or inspect.isbuiltin(function)
    return code_of(function).replace("...", "function") if has_name else "function"


def order_proof_code(
    function: Callable[..., Any],
    inputs: Role | Mapping[str, Role],
    outputs: Outputs,
    options: Mapping[str, Any],
) -> str:
    """The call of `order_proof`, without its closing bracket. A long option is given by its own name."""
    arguments = [function_code(function), *inputs_code(inputs), f"outputs={roles_code(outputs)}"]
    for name, value in options.items():
        if value is not None:
            is_short = isinstance(value, list | tuple | str) and len(value) <= SHORT
            arguments.append(f"{name}={value!r}" if is_short else f"{name}={name}")
    return f"ao.order_proof({', '.join(arguments)}"
