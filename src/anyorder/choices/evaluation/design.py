"""What an evaluation will run, from the rows alone: the methods, each row's orders, and the samples."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from anyorder import orders
from anyorder.choices.answer_shapes import check_one_shape, with_whole_sets
from anyorder.choices.datasets.field_map import in_prompt
from anyorder.choices.decisions import Decision, SharedMenu, moved_criterion
from anyorder.choices.methods.canonical import CanonicalRow
from anyorder.choices.methods.fast import schedule_of
from anyorder.choices.methods.registry import METHODS, Method, find_methods
from anyorder.choices.methods.settings import LARGE_MENU, MAX_REPEATS, Settings
from anyorder.choices.readers.wording import Wording
from anyorder.choices.runner import check_rows
from anyorder.core.canonical import content_hash
from anyorder.core.cases import Case, clusters_of
from anyorder.core.options import RunOptions
from anyorder.errors import DataError, brief, check_count, option
from anyorder.orders import Order

DEFAULT_METHODS = ("raw", "sorted", "fast")  # the reads of the last hold those of the others
FRESH = 20  # rows
REPEATS = 3  # further calls of a row in the order given, where the model may be noisy
_SHUFFLES = 3
_SQUARE = 4  # the one number of options for which as many orders of `fast` show each option at each position
_CALLS_A_ROW, _LEAST_ROWS = 12, 100  # the allowance of a default run
_BASELINE_ROWS = 50
_ROTATED_MENU = 10  # classes in a shared menu, past which rotating it would cost more than all the rest


@dataclass(frozen=True, eq=False)
class Row:
    """`orders` are the given one and its shuffles. `name` seeds whatever is drawn for it.

    If it `is_balanced`, the shuffles are orders of `fast`, and not random ones.
    """

    name: str
    canonical: CanonicalRow
    orders: Sequence[Order]
    rotations: Sequence[Order]
    is_balanced: bool

    def variant(self, number: int, *, detect: bool) -> CanonicalRow:
        """In that one of its orders, and then of its rotations. It is made on demand, since it is large."""
        row, variants = self.canonical, [*self.orders, *self.rotations]
        if not 0 < number < len(variants):
            return row
        criterion = moved_criterion(row.decision.criterion, row.anchors, variants[number])
        return CanonicalRow(replace(row.decision, criterion=criterion), detect=detect)


def _named(decisions: Iterable[Decision]) -> Iterator[tuple[str, Decision]]:
    """By their ids, told apart where they repeat: such rows must not all draw the same."""
    seen: Counter[str] = Counter()
    for decision in decisions:
        yield f"{decision.id}#{seen[decision.id]}" if seen[decision.id] else decision.id, decision
        seen[decision.id] += 1


def select(decisions: Iterable[Decision], options: RunOptions) -> list[Decision]:
    def draw(named: tuple[str, Decision]) -> float:
        return orders.row_random(options.seed, f"{named[0]}:sample").random()

    return [decision for _, decision in options.select(_named(decisions), draw)]


def _shuffles(row: CanonicalRow, name: str, count: int, seed: int) -> list[Order]:
    """A row that cannot move stands for its own shuffles, and counts in no flip rate."""
    if row.shape == "scale":
        return [orders.identity(row.n)[::-1]]
    if not row.can_move:
        return [orders.identity(row.n)] * count
    generator, positions = orders.row_random(seed, name), row.anchors.shuffled
    drawn = (orders.sample_moved(len(positions), generator) for _ in range(count))
    return [row.anchors.spread(orders.apply(order, positions), row.n) for order in drawn]


def _has_square(row: CanonicalRow) -> bool:
    """`fast` pins a catch-all that a shuffle must move, and reads a large menu in parts."""
    is_square = len(row.anchors.shuffled) == len(row.anchors.movable) == _SQUARE
    return is_square and row.n <= LARGE_MENU and row.shape == "choice"


def _square(row: CanonicalRow, name: str, seed: int) -> list[Order]:
    """A Latin square of the orders of `fast`: its first four, or its next four if one of those is given.

    To leave out only the given order would unbalance the rest, and skew the flips of a sorted file.
    """
    schedule = schedule_of(row, row.canonical_order())
    square = schedule[_SQUARE:] if row.given in schedule[:_SQUARE] else schedule[:_SQUARE]
    orders.row_random(seed, name).shuffle(square)
    return [tuple(map(row.given.index, order)) for order in square]


def _can_rotate(decision: Decision) -> bool:
    """Whether reading every rotation is affordable."""
    menu = decision.criterion.options
    if decision.criterion.shape != "choice":
        return False
    return len(menu) <= (_ROTATED_MENU if isinstance(menu, SharedMenu) else LARGE_MENU)


def _case(
    name: str, row: CanonicalRow, seed: int, shuffles: int, *, balances: bool, rotates: bool
) -> Case[Row]:
    decision, is_balanced = row.decision, balances and _has_square(row)
    shuffled = _square(row, name, seed) if is_balanced else _shuffles(row, name, shuffles, seed)
    tried = [orders.identity(row.n), *shuffled]
    # Rotations only serve accuracy.
    shifts = orders.rotations(row.anchors.movable)[1:] if rotates and row.answer is not None else []
    rotations = [row.anchors.spread(shift, row.n) for shift in shifts]
    answer = "" if row.answer is None else row.texts[row.answer]
    answer += "\n".join(row.texts[k] for k in sorted(row.answers or ()))
    digest = content_hash(decision.state, decision.criterion.question, answer, *row.texts)
    return Case(decision.id, Row(name, row, tried, rotations, is_balanced), digest, decision.group_id)


def _fresh_sample(moving: Sequence[Case[Row]], size: int, seed: int) -> list[Case[Row]]:
    """It takes a row of each group before a second of any, which would add less."""
    drawn = sorted(moving, key=lambda case: orders.row_random(seed, f"{case.input.name}:fresh").random())
    taken, turns = Counter[int](), {}
    for case, group in zip(drawn, clusters_of(drawn, seed).of_row.tolist(), strict=True):
        taken[group] += 1
        turns[case] = taken[group]
    return sorted(drawn, key=turns.__getitem__)[:size]


def _check_limit(name: str, value: object, example: str) -> None:
    """No number of rows can show a limit of 0 or 1."""
    if value is not None and not (isinstance(value, float) and 1e-9 < value < 1 - 1e-9):
        raise DataError(
            f"{option(name)} is {brief(value)}.", f"give a number between 0 and 1, such as {example}."
        )


def _check_batches(methods: Sequence[Method]) -> None:
    for method in methods:
        if method.follows_replies:
            raise DataError(
                f"`{method.name}` takes its next orders from its replies, and each batch could take a day.",
                f"drop it, or drop {option('batch', True)}.",
            )


@dataclass(frozen=True)
class Design:
    """Only methods that the user named get the dear measures: rotations, and a run from another start."""

    cases: Sequence[Case[Row]]
    fresh: Sequence[Case[Row]]
    methods: Sequence[Method]
    is_named: bool
    rotates: bool
    has_allowance: bool
    settings: Settings
    wording: Wording
    options: RunOptions
    tolerance: float | None
    target_accuracy: float | None
    fields: Mapping[str, str]  # those that the user named, and that decide the prompt
    given_away: Sequence[Decision] = ()  # the rows that were left out for being examples

    def __post_init__(self) -> None:
        if self.options.until_decided and (self.tolerance or self.target_accuracy):
            raise DataError(
                f"{option('until_decided')} stops by what the rows show, which would void a guarantee.",
                f"take fewer rows with {option('sample')}.",
            )
        if self.tolerance and not self.main_method.can_stop:
            raise DataError(
                f"{option('tolerance')} cuts short an order-proof method of several reads, and none is run.",
                "add `fast` to the methods.",
            )
        if not self.target_accuracy:
            return
        if not self.labelled:
            raise DataError(
                f"{option('target_accuracy')} needs labels.", "give the rows their right answers."
            )
        if self.settings.abstain_below is not None:
            raise DataError(
                f"{option('target_accuracy')} finds the threshold that {option('abstain_below')} gives.",
                "keep one of the two.",
            )

    @classmethod
    def of(
        cls,
        source: Iterable[Decision],
        names: Iterable[str] | None,
        settings: Settings,
        wording: Wording,
        options: RunOptions,
        *,
        shuffles: int | None,
        fresh: int | None,
        tolerance: float | None = None,
        target_accuracy: float | None = None,
        fields: Mapping[str, str] | None = None,
    ) -> "Design":
        """Refuses what can be refused without a model."""
        methods = find_methods(DEFAULT_METHODS if names is None else names)
        if options.batch:
            _check_batches(methods)
        check_count("shuffles", shuffles, least=1, most=MAX_REPEATS, optional=True)
        check_count("fresh", fresh, least=0, optional=True)
        _check_limit("tolerance", tolerance, "0.02 for 2%")
        _check_limit("target_accuracy", target_accuracy, "0.95 for 95%")
        given_away: list[Decision] = []
        source = with_whole_sets(source)
        source = wording.examples.unseen(source, given_away) if wording.examples else source
        decisions = []
        # A row that cannot be used is refused before the rest is read.
        for decision in select(source, options) if options.sample else islice(source, options.limit):
            check_rows([decision], methods, settings, wording)
            decisions.append(decision)
        check_one_shape(decisions, tolerance=tolerance, target_accuracy=target_accuracy)
        rows = [(name, CanonicalRow(each, detect=settings.detect)) for name, each in _named(decisions)]
        # A method that rotates would find its own rotations in a square, and seem steadier than it is.
        shares = METHODS["fast"] in methods and all(each.invariant or each.is_plain for each in methods)
        balances = shuffles is None and shares and any(_has_square(row) for _, row in rows)
        count = shuffles or (_SQUARE if balances else _SHUFFLES)
        rotates = names is not None and all(map(_can_rotate, decisions))
        cases = [
            _case(name, row, settings.seed, count, balances=balances, rotates=rotates) for name, row in rows
        ]
        if not (moving := [case for case in cases if case.input.canonical.can_move]):
            raise DataError(
                "No row has two options that can move, so there is no other order to try.",
                f"remove the `fixed` marks, or turn detection off with {option('detect', False)}.",
            )
        # A batch pays ahead for reads that may not be needed, and `fast` shares none if the menu comes first.
        is_dearer = options.batch or wording.layout == "menu_first" or wording.examples
        is_default = all(each is None for each in (names, shuffles, fresh)) and not is_dearer
        return cls(
            cases,
            _fresh_sample(moving, FRESH if fresh is None else fresh, options.seed),
            methods,
            is_named=names is not None,
            rotates=rotates,
            has_allowance=is_default and all(row.n <= _SQUARE and row.shape == "choice" for _, row in rows),
            settings=settings,
            wording=wording,
            options=options,
            tolerance=tolerance,
            target_accuracy=target_accuracy,
            fields=in_prompt(fields or {}),
            given_away=given_away,
        )

    @property
    def allowance(self) -> float:
        """The most calls to make. The samples of the last two stages are cut down to fit it."""
        return _CALLS_A_ROW * max(_LEAST_ROWS, len(self.cases)) if self.has_allowance else math.inf

    @cached_property
    def main_method(self) -> Method:
        """The one to certify where no result may choose: `fast`, or the nearest that is run."""
        return min(self.methods, key=lambda each: not each.can_stop)

    @cached_property
    def example_method(self) -> Method | None:
        """The one that is run on other orders of the examples, if they have any."""
        if not (self.wording.examples and len(self.wording.examples.rows) > 1):
            return None
        return METHODS["raw"] if self.methods[0].couples_rows(self.settings) else self.methods[0]

    def cut_to(self, cases: Sequence[Case[Row]]) -> "Design":
        """The part of it that was asked, where the study was decided early."""
        moving = [case for case in cases if case.input.canonical.can_move]
        # By default the fresh rows are fewer too, or they would cost more than all the rest.
        size = min(FRESH, FRESH * len(cases) // _LEAST_ROWS) if self.has_allowance else len(self.fresh)
        return replace(self, cases=cases, fresh=_fresh_sample(moving, size, self.options.seed))

    @cached_property
    def labelled(self) -> list[Case[Row]]:
        return [case for case in self.cases if case.input.canonical.is_labelled]

    @cached_property
    def baseline(self) -> list[Case[Row]]:
        """The rows on which a vote in the given order may be tried. Any first few are a fair sample."""
        size = max(_BASELINE_ROWS, len(self.labelled) // 10) if self.fresh else 0
        seed = str(self.options.seed)
        return sorted(self.labelled, key=lambda case: content_hash(seed, case.digest.hex()))[:size]

    def prior_rows(self) -> dict[tuple[str, int], list[Row]]:
        """By method and variant, the rows on which a prior is estimated."""
        rows, found = [case.input for case in self.cases], {}
        coupled = [method for method in self.methods if method.couples_rows(self.settings)]
        for number in range(max(len(row.orders) + len(row.rotations) for row in rows) if coupled else 0):
            shown = [row.variant(number, detect=self.settings.detect) for row in rows]
            for method in coupled:
                found[method.name, number] = [rows[k] for k in method.prior_rows(shown, self.settings)]
        return found
