"""The code of an audit of the witness alone."""

from anyorder.audits.search.under_test import Declaration
from anyorder.equivariance.code import SHORT, function_code, inputs_code, roles_code
from anyorder.equivariance.sets import Move, Sets, displaced

_LONGEST = 1000  # elements


def _order_lines(variable: str, name: str, over: str, move: Move) -> list[str]:
    order = move[over]
    positions = displaced(order).tolist()
    if len(order) <= SHORT:
        return [f"{variable} = {order.tolist()}"]
    if len(positions) > _LONGEST:
        return [f"{variable} = report.outputs[{name!r}].orders[{over!r}]"]
    targets = ", ".join(f"{variable}[{position}]" for position in positions)
    return [f"{variable} = list(range({len(order)}))", f"{targets} = {', '.join(map(str, order[positions]))}"]


def replay_code(declared: Declaration, name: str, move: Move, data: str, sets: Sets, *, strict: bool) -> str:
    """`data` is the argument that gives the data. A function with no name shows as `function`."""
    variables = {over: f"order{number if len(move) > 1 else ''}" for number, over in enumerate(move, start=1)}
    lines = [
        line for over, variable in variables.items() for line in _order_lines(variable, name, over, move)
    ]
    by_set = ", ".join(f"{over!r}: {variable}" for over, variable in variables.items())
    orders = "order" if len(sets) == 1 else "{" + by_set + "}"
    arguments = [function_code(declared.function), data, *inputs_code(declared.inputs)]
    arguments.append(f"outputs={roles_code(declared.outputs)}")
    if name in declared.downstream:
        arguments.append(f"downstream={roles_code({name: declared.downstream[name]})}")
    if declared.relabel:
        arguments.append("relabel=True")
    if strict:
        arguments.append("strict=True")
    return "\n".join([*lines, f"ao.audit({', '.join(arguments)}, orders=[{orders}]).assert_passed()"])
