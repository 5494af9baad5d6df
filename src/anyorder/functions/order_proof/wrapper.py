"""`order_proof`: wrap a function so that its result does not depend on the order of its input."""

import contextvars
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Protocol, cast, overload

import anyio
import numpy as np

from anyorder.core.scheduler import Batch, Plan, Request, Scheduler
from anyorder.equivariance import arguments
from anyorder.equivariance.calling import Values, materialised, own_containers, roles_by_name
from anyorder.equivariance.roles import Role, Skip, function_name
from anyorder.equivariance.sets import Move
from anyorder.equivariance.values.blanks import is_status
from anyorder.equivariance.values.compare import Raised
from anyorder.equivariance.values.containers import is_table
from anyorder.equivariance.values.encoding import has_changed
from anyorder.errors import DataError, brief, check_count
from anyorder.functions.ambiguity.inputs import check_inputs
from anyorder.functions.ambiguity.outputs import check_citations, check_role
from anyorder.functions.ambiguity.row_labels import has_unclear_labels, numbered_afresh, with_clear_labels
from anyorder.functions.declaration import SetDeclaration, set_declaration
from anyorder.functions.order_proof import consensus, windows
from anyorder.functions.order_proof.consensus import Explanation
from anyorder.functions.order_proof.sorting import canonical_move
from anyorder.functions.reordering import Reorderable
from anyorder.functions.results import CallResult, read_result
from anyorder.orders import Order

_GROUP_CALLS_AT_ONCE = 10


class OrderProofFunction(Protocol):
    """Both take the wrapped function's arguments. For an async function, both are awaited."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def explain(self, *args: Any, **kwargs: Any) -> Any: ...


class _Wrapped:
    """`optional` names the arguments that have a default, so that a call may leave them out."""

    def __init__(
        self, function: Callable[..., Any], declared: SetDeclaration, orders: int, window: int | None
    ) -> None:
        self.function, self.declared, self.orders, self.window = function, declared, orders, window
        self.positional = arguments.positional_names(function)
        self.optional = {p.name for p in arguments.parameters(function) or [] if p.default is not p.empty}


def _refuse_coroutine(returned: Any) -> None:
    if inspect.iscoroutine(returned):
        returned.close()
        raise DataError(
            "The function returned a coroutine, but is not declared async.",
            "wrap an `async def` function, or a functools.partial of one.",
        )


class _Invocation:
    """One call of the wrapper. Arguments reach the function as they were passed, by position or by name."""

    def __init__(self, wrapped: _Wrapped, call: Reorderable, positional: list[str]) -> None:
        self._wrapped, self.call, self._positional = wrapped, call, positional
        self._passed: list[tuple[Order, Values]] = []  # one for each call
        self._answers: list[tuple[Move, Any]] = []
        self._start = canonical_move(self.call)
        moves = [self._start] if wrapped.orders == 1 else self.call.balanced(self._start, wrapped.orders)
        self._schedule = list(map(self.call.order_of, moves))
        self._moves = dict(zip(self._schedule, moves, strict=True))

    def _arguments(self, order: Order) -> Values:
        arguments = self.call.moved(self._moves[order], sort_neighbours=True)
        return own_containers(arguments) if len(self._moves) > 1 else arguments

    def run(self, order: Order, *, afresh: bool = False) -> Any:
        """With `afresh`, the rows of its tables are numbered from 0."""
        arguments = numbered_afresh(self.call, self._arguments(order)) if afresh else self._arguments(order)
        self._passed.append((order, dict(arguments)))
        return self._wrapped.function(*[arguments.pop(name) for name in self._positional], **arguments)

    def clarified(self, order: Order, result: Any, second: Any) -> Any:
        return with_clear_labels(self.call, self._arguments(order), result, second)

    def read(self, order: Order, returned: Any) -> CallResult:
        _refuse_coroutine(returned)
        result = read_result(self.call, self._moves[order], returned)
        # A part with no role would be returned in the canonical order, as if it were in the given one.
        if undeclared := result.values.keys() - roles_by_name(self.call.declared.outputs).keys():
            raise DataError(
                f"The output {min(undeclared)!r} has no role.",
                'give it one in outputs=, or Skip("a reason").',
            )
        if result.failure is None:
            check_citations(self.call, result.values)
            self._answers.append((self._moves[order], result.result))
        return result

    def _check_in_place(self, result: Any) -> None:
        """A function that works in place has changed a reordered copy, which the caller never sees."""
        passed = next((arguments for order, arguments in self._passed if order == self._schedule[0]), {})
        # Beside a result, a list may be scratch space, as in a median that sorts it.
        if result is not None and not (any(map(is_table, passed.values())) and is_status(result)):
            return
        fresh = self.call.moved(self._start, sort_neighbours=True)
        if changed := [name for name in passed if has_changed(fresh[name], passed[name])]:
            raise DataError(
                f"The function returned {brief(result)}, and changed its own copy of {changed[0]!r}.",
                f"end the function with `return {changed[0]}`, and use that; or have it work on a copy.",
            )

    def plan(self) -> Plan[None, CallResult, Explanation]:
        results = yield from consensus.ask(self.call, self._schedule)
        explanation = consensus.combine(self.call, self._start, results)
        self._check_in_place(explanation.value)
        seen = list(self._answers)
        while seen and (untried := check_role(self.call, explanation.value, seen)):
            orders = list(map(self.call.order_of, untried))
            self._moves |= zip(orders, untried, strict=True)
            [results] = yield [Request(None, orders)]
            seen += [(move, each.result) for move, each in zip(untried, results, strict=True)]
        return replace(explanation, calls=len(self._passed))


class _InGroups(_Invocation):
    """Of a list that is longer than the window. An order holds the positions of one group."""

    def _arguments(self, order: Order) -> Values:
        move = self._start | {windows.ranked_set(self.call): np.array(order)}
        arguments: Values = own_containers(self.call.moved(move, sort_neighbours=False))
        return arguments

    def read(self, order: Order, returned: Any) -> CallResult:
        _refuse_coroutine(returned)
        group = Reorderable(self.call.declared, self._arguments(order), optional=self._wrapped.optional)
        return read_result(group, group.given, returned)

    def plan(self) -> Plan[None, CallResult, Explanation]:
        assert self._wrapped.window
        return windows.rank(self.call, self._start, self._wrapped.window, self._wrapped.orders)


def _invocation(wrapped: _Wrapped, args: tuple[Any, ...], kwargs: Values) -> _Invocation:
    names = wrapped.positional
    positional = [names[k] if k < len(names) else f"argument {k}" for k in range(len(args))]
    if repeated := kwargs.keys() & set(positional):
        raise TypeError(f"{function_name(wrapped.function)}() got multiple values for {min(repeated)!r}")
    passed = dict(zip(positional, args, strict=True)) | kwargs
    call = Reorderable(wrapped.declared, passed, optional=wrapped.optional)
    check_inputs(call)
    is_long = wrapped.window and call.sets and call.sets[windows.ranked_set(call)].n > wrapped.window
    return (_InGroups if is_long else _Invocation)(wrapped, call, positional)


def _explain(invocation: _Invocation, concurrency: int) -> Explanation:
    def attempt(order: Order) -> Any:
        try:
            if has_unclear_labels(invocation.call, result := invocation.run(order)):
                result = invocation.clarified(order, result, invocation.run(order, afresh=True))
            return materialised(result)
        except Exception as error:
            return Raised(error)

    def execute(batch: Batch[None]) -> list[CallResult]:
        orders = [order for _, order in batch]
        if concurrency == 1 or len(orders) == 1:
            return [invocation.read(order, attempt(order)) for order in orders]
        with ThreadPoolExecutor(concurrency) as threads:
            calls = {
                order: threads.submit(contextvars.copy_context().run, attempt, order) for order in orders
            }
        return [invocation.read(order, call.result()) for order, call in calls.items()]

    [explanation] = Scheduler[None, CallResult]().run([invocation.plan()], execute)
    return explanation


async def _explain_async(invocation: _Invocation, concurrency: int) -> Explanation:
    returned, slots = dict[Order, Any](), anyio.Semaphore(concurrency)

    async def attempt(order: Order) -> None:
        try:
            async with slots:
                if has_unclear_labels(invocation.call, result := await invocation.run(order)):
                    result = invocation.clarified(order, result, await invocation.run(order, afresh=True))
                returned[order] = materialised(result)
        except Exception as error:
            returned[order] = Raised(error)

    async def execute(batch: Batch[None]) -> list[CallResult]:
        async with anyio.create_task_group() as tasks:
            for _, order in batch:
                tasks.start_soon(attempt, order)
        return [invocation.read(order, returned[order]) for _, order in batch]

    [explanation] = await Scheduler[None, CallResult]().arun([invocation.plan()], execute)
    return explanation


def _wrapper(wrapped: _Wrapped, concurrency: int | None) -> OrderProofFunction:
    function = wrapped.function
    together = max(wrapped.orders, _GROUP_CALLS_AT_ONCE) if wrapped.window else wrapped.orders

    def explain(*args: Any, **kwargs: Any) -> Explanation:
        # Threads must be asked for: a function that cannot take them would just lose votes, or race.
        return _explain(_invocation(wrapped, args, kwargs), concurrency or 1)

    def call(*args: Any, **kwargs: Any) -> Any:
        return explain(*args, **kwargs).value

    async def explain_async(*args: Any, **kwargs: Any) -> Explanation:
        return await _explain_async(_invocation(wrapped, args, kwargs), concurrency or together)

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
    window: int | None = None,
    concurrency: int | None = None,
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
    - `window`: the most elements that a function with `outputs=Ranking()` gets. A longer list is ranked
      whole, by groups that are each asked both ways, or in `orders` orders: 38 calls for 100 with 20.
      The order of a `sort_key` then counts as evidence, best first.
    - `concurrency`: how many orders run at once. Above 1, a plain function runs in threads. By default it
      stays in the caller's thread, and an async function's orders all run together, or ten of its groups.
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
    check_count("window", window, least=2, optional=True)
    check_count("concurrency", concurrency, least=1, optional=True)

    def wrap(function: Callable[..., Any]) -> OrderProofFunction:
        declared = set_declaration(function, inputs, outputs, within, fixed, sort_key)
        if window:
            windows.ranking_role(declared)
        return _wrapper(_Wrapped(function, declared, orders, window), concurrency)

    return wrap if function is None else wrap(function)
