"""What `sensitivity` and `order_proof` are told about a function, checked before it is first called."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from anyorder.equivariance.arguments import check_function, keyword_names, positional_names, roles
from anyorder.equivariance.calling import Outputs, roles_by_name
from anyorder.equivariance.roles import DEFAULT_INPUT, DEFAULT_OUTPUT, Role, Skip, function_name
from anyorder.errors import DataError, brief, nearest


@dataclass(frozen=True)
class SetDeclaration:
    """With `by_name`, the inputs were named, and `within` and `fixed` get a dict of the arguments."""

    function_name: str
    inputs: Mapping[str, Role]
    outputs: Outputs
    by_name: bool
    within: Any = None
    fixed: Any = None
    sort_key: Any = None

    @property
    def roles(self) -> dict[str, Role]:
        """Of the outputs that are not skipped."""
        return {name: role for name, role in roles_by_name(self.outputs).items() if isinstance(role, Role)}


def _unknown(names: Iterable[str], known: list[str]) -> set[str]:
    """A name may also be that of an entry, "input.context", or of one of `*args`, "argument 1"."""
    return {name.partition(".")[0] for name in names if not name.startswith("argument ")} - set(known)


def set_declaration(
    function: Callable[..., Any], inputs: Any, outputs: Any, within: Any, fixed: Any, sort_key: Any
) -> SetDeclaration:
    check_function(function)
    input_roles = roles("inputs", DEFAULT_INPUT if inputs is None else inputs)
    by_name = not isinstance(input_roles, Role)
    if not by_name:
        names = [name for name in positional_names(function) if name not in ("self", "cls")]
        input_roles = {names[0] if names else "argument 1": input_roles}
    elif (known := keyword_names(function)) is not None and (unknown := _unknown(input_roles, known)):
        raise DataError(
            f"inputs names {min(unknown)!r}, but the function takes {known}.",
            f"name one of its arguments.{nearest(min(unknown), known)}",
        )
    if not any(role._moving() or role._naming() for role in input_roles.values()):
        raise DataError("No input has a role that moves.", 'name the argument that is a set: inputs="items".')
    keys = sort_key.values() if isinstance(sort_key, Mapping) else [sort_key]
    if not all(key is None or callable(key) or isinstance(key, list) for key in keys):
        fix = "give a function of one element, as for sorted, or a list of the elements' names."
        raise DataError(f"sort_key is {brief(sort_key)}.", fix)
    output_roles = roles("outputs", DEFAULT_OUTPUT if outputs is None else outputs, Skip)
    declared = SetDeclaration(
        function_name(function), input_roles, output_roles, by_name, within, fixed, sort_key
    )
    if not declared.roles:
        raise DataError("No output has a role.", "give at least one output a role, such as Invariant().")
    return declared
