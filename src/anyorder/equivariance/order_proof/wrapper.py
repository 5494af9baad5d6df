"""`order_proof`: wrap a function so that its result does not depend on the order of its input."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast, overload

import anyio

from anyorder.core.scheduler import Batch, Plan, Request, Scheduler
from anyorder.equivariance import arguments
from anyorder.equivariance.ambiguity.inputs import check_inputs
from anyorder.equivariance.ambiguity.outputs import check_citations, check_role
from anyorder.equivariance.ambiguity.row_labels import with_clear_labels
from anyorder.equivariance.calling import Values, own_containers, roles_by_name, settled
from anyorder.equivariance.order_proof.consensus import CallResult, Explanation, consensus, read_result
from anyorder.equivariance.order_proof.sorting import canonical_move
from anyorder.equivariance.reordering import Reorderable, SetDeclaration
from anyorder.equivariance.roles import Role, Skip, function_name
from anyorder.equivariance.search.sets import Move
from anyorder.equivariance.values.blanks import is_status
from anyorder.equivariance.values.compare import Raised
from anyorder.equivariance.values.containers import is_pandas
from anyorder.equivariance.values.encoding import has_changed
from anyorder.equivariance.values.frames import is_frame
from anyorder.errors import DataError, brief, check_count


class OrderProofFunction(Protocol):
    """Both take the wrapped function's arguments. For an async function, both are awaited."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def explain(self, *args: Any, **kwargs: Any) -> Any: ...


@dataclass(frozen=True)
class _Wrapped:
    """`optional` names the arguments that have a default, so that a call may leave them out."""

    function: Callable[..., Any]
    declared: SetDeclaration
    orders: int
    positional: list[str]
    optional: set[str]


class _Invocation:
    """One call of the wrapper. Arguments reach the function as they were passed, by position or by name."""

    def __init__(self, wrapped: _Wrapped, args: tuple[Any, ...], kwargs: Values) -> None:
        self._function, names = wrapped.function, wrapped.positional
        self._positional = [names[k] if k < len(names) else f"argument {k}" for k in range(len(args))]
        if repeated := kwargs.keys() & set(self._positional):
            raise TypeError(f"{function_name(self._function)}() got multiple values for {min(repeated)!r}")
        passed = dict(zip(self._positional, args, strict=True)) | kwargs
        self.call = Reorderable(wrapped.declared, passed, optional=wrapped.optional)
        check_inputs(self.call)
        self._first_passed: Values = {}
        self._answers: list[tuple[Move, Any]] = []
        self._calls = 0
        start = canonical_move(self.call)
        self.moves = [start] if wrapped.orders == 1 else self.call.balanced(start, wrapped.orders)

    def _called(self, moved: Values) -> Any:
        self._calls += 1
        self._first_passed = self._first_passed or dict(moved)
        args = [moved.pop(name) for name in self._positional]
        return self._function(*args, **moved)

    def run(self, index: int) -> Any:
        def moved() -> Values:
            arguments = self.call.moved(self.moves[index], sort_neighbours=True)
            return own_containers(arguments) if len(self.moves) > 1 else arguments

        return with_clear_labels(self.call, self._called, moved)

    def read(self, index: int, returned: Any) -> CallResult:
        if inspect.iscoroutine(returned):
            returned.close()
            raise DataError(
                "The function returned a coroutine, but is not declared async.",
                "wrap an `async def` function, or a functools.partial of one.",
            )
        result = read_result(self.call, self.moves[index], returned)
        # A part with no role would be returned in the canonical order, as if it were in the given one.
        if undeclared := result.values.keys() - roles_by_name(self.call.declared.outputs).keys():
            raise DataError(
                f"The output {min(undeclared)!r} has no role.",
                'give it one in outputs=, or Skip("a reason").',
            )
        if result.failure is None:
            check_citations(self.call, result.values)
            self._answers.append((self.moves[index], result.result))
        return result

    def _check_in_place(self, result: Any) -> None:
        """A function that works in place has changed a reordered copy, which the caller never sees."""
        # Beside a result, a list may be scratch space, as in a median that sorts it.
        is_table = any(is_pandas(each) or is_frame(each) for each in self._first_passed.values())
        if result is not None and not (is_table and is_status(result)):
            return
        fresh = self.call.moved(self.moves[0], sort_neighbours=True)
        if changed := [name for name in fresh if has_changed(fresh[name], self._first_passed[name])]:
            raise DataError(
                f"The function returned {brief(result)}, and changed its own copy of {changed[0]!r}.",
                f"end the function with `return {changed[0]}`, and use that; or have it work on a copy.",
            )

    def plan(self) -> Plan[int, CallResult, Explanation]:
        explanation = yield from consensus(self.call, self.moves)
        self._check_in_place(explanation.value)
        trials = list(self._answers)
        while trials and (untried := check_role(self.call, explanation.value, trials)):
            first = len(self.moves)
            self.moves += untried
            arrived = yield [Request(index, [()]) for index in range(first, len(self.moves))]
            trials += [(move, each.result) for move, [each] in zip(untried, arrived, strict=True)]
        return replace(explanation, calls=self._calls)


def _explain(invocation: _Invocation) -> Explanation:
    def attempt(index: int) -> CallResult:
        try:
            returned = settled(invocation.run(index))
        except Exception as error:
            returned = Raised(error)
        return invocation.read(index, returned)

    [explanation] = Scheduler[int, CallResult]().run(
        [invocation.plan()], lambda batch: [attempt(index) for index, _ in batch]
    )
    return explanation


async def _explain_async(invocation: _Invocation) -> Explanation:
    returned: dict[int, Any] = {}

    async def attempt(index: int) -> None:
        try:
            returned[index] = settled(await invocation.run(index))
        except Exception as error:
            returned[index] = Raised(error)

    async def execute(batch: Batch[int]) -> list[CallResult]:
        async with anyio.create_task_group() as tasks:
            for index, _ in batch:
                tasks.start_soon(attempt, index)
        return [invocation.read(index, returned[index]) for index, _ in batch]

    [explanation] = await Scheduler[int, CallResult]().arun([invocation.plan()], execute)
    return explanation


def _wrapper(function: Callable[..., Any], declared: SetDeclaration, orders: int) -> OrderProofFunction:
    optional = {each.name for each in arguments.parameters(function) or [] if each.default is not each.empty}
    wrapped = _Wrapped(function, declared, orders, arguments.positional_names(function), optional)

    def explain(*args: Any, **kwargs: Any) -> Explanation:
        return _explain(_Invocation(wrapped, args, kwargs))

    def call(*args: Any, **kwargs: Any) -> Any:
        return explain(*args, **kwargs).value

    async def explain_async(*args: Any, **kwargs: Any) -> Explanation:
        return await _explain_async(_Invocation(wrapped, args, kwargs))

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return (await explain_async(*args, **kwargs)).value

    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
    # A callable object's attributes, such as a model's weights, are not copied to the wrapper.
    wrapper: Any = functools.wraps(function, updated=())(call_async if is_async else call)
    wrapper.explain = explain_async if is_async else explain
    return cast(OrderProofFunction, wrapper)


@overload
def order_proof(function: Callable[..., Any], **options: Any) -> OrderProofFunction: ...


@overload
def order_proof(**options: Any) -> Callable[[Callable[..., Any]], OrderProofFunction]: ...


def order_proof(  # type: ignore[misc]
    function: Callable[..., Any] | None = None,
    *,
    inputs: str | Sequence[str] | Role | Mapping[str, Role] | None = None,
    outputs: Role | Mapping[str, Role | Skip] | Sequence[Role | Skip] | None = None,
    orders: int = 1,
    sort_key: Any = None,
    within: Any = None,
    fixed: Any = None,
) -> Any:
    """A function like `function`, plain or async, whose result does not depend on the order of its input.

    It also works as a decorator. The wrapper's `explain` takes the same arguments, and returns the `value`
    with its `agreement`, `tied`, `calls` and `failed`.

    - `inputs`: the argument that is a set, several that move together, or roles by argument. "input.context"
      names an entry of a dict. The default is the first argument. `outputs`: as in `audit`. The default is
      `Invariant()`. Where a default could give a wrong result, the call is refused, with what to declare.
      With no `outputs`, a result that looks like a position, such as 2, is checked by more calls.
    - `orders=1` puts the elements in the canonical order, which comes from a hash of their content, calls
      the function once, and maps its outputs back to the given order. With more, it runs balanced orders and
      combines them: by a vote that stops at a lead of two, by the lower median for whole numbers, by the
      mean for floats, and by Borda and Kemeny for a `Ranking()`. A call that raises, or returns None, NaN,
      blank text or an error's text, casts no vote. If all do, the first one's result or exception is
      passed on.
    - `sort_key`: a function of one element (of the first input) that returns a number, a text or a tuple of
      them, lowest first. The hash breaks its ties. Or a list of the names of a table's columns or a dict's
      keys. A graph must have one. For networkx it gets a node. For other graphs it gets the whole input (or,
      with several inputs, a dict of the arguments), and returns a distinct key for each node.
    - `within`, `fixed`: as in `audit`.

    In several orders, each call gets its own copies of the lists and dicts among the arguments.
    Ties between results go to the one from the earliest order, which is the canonical one.
    Identical elements keep their given order among themselves, so if the function treats two of them
    differently, which one gets which output still follows that order.
    """
    check_count("orders", orders, least=1)

    def wrap(function: Callable[..., Any]) -> OrderProofFunction:
        declared = arguments.set_declaration(function, inputs, outputs, within, fixed, sort_key)
        return _wrapper(function, declared, orders)

    return wrap if function is None else wrap(function)
