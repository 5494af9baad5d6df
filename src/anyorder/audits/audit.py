"""`audit`: reorder a function's input, and see that each output does what its role says."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from anyorder.audits import arguments
from anyorder.audits.arguments import NO_DATA
from anyorder.audits.cures import find_cure
from anyorder.audits.findings import VERDICTS, Coverage, Finding
from anyorder.audits.report import AuditReport, AuditResult
from anyorder.audits.search import sampling as plans
from anyorder.audits.search.examination import UNMOVED, Examination
from anyorder.audits.search.replay import replay_code
from anyorder.audits.search.sampling import AuditTrial, TrialPlan
from anyorder.audits.search.under_test import AllCases, BoundFunction, Declaration, FunctionUnderTest
from anyorder.equivariance.arguments import check_function, roles
from anyorder.equivariance.calling import ByName
from anyorder.equivariance.roles import DEFAULT_INPUT, Downstream, Role, Skip, function_name
from anyorder.equivariance.sets import is_label_set
from anyorder.errors import DataError, check_count, check_one_of, warn
from anyorder.functions.ambiguity.inputs import check_data
from anyorder.reports.progress import Progress, showing

_SHRUNK_CASES = 3  # that fail; the rest keep the witness that was found
_IDENTICAL = (
    "Those elements are identical, so only their positions tell them apart. Break such ties by an id."
)
_EMPTY = (
    "It is None, NaN, empty or an error in every order, which proves nothing. Return what the function "
    "computes, and give it data on which that has content."
)


@dataclass(frozen=True)
class _Auditor:
    declared: Declaration
    sampling: str
    trials: int | None
    orders: Sequence[Any] | None
    seed: int
    strict: bool
    progress: Progress

    def examine(
        self, tested: FunctionUnderTest, data: str, *, simplify: bool
    ) -> tuple[dict[str, Finding], Coverage]:
        """`data` is the code that gives the data, for the replay."""
        plan = TrialPlan(tested.sets, self.sampling, self.trials, self.seed)
        given = None if self.orders is None else arguments.given_moves(self.orders, tested.sets)
        examination = Examination(tested, strict=self.strict)
        if given is None:
            examination.run(plan.trials(tested.keys(examination.baseline)), self.progress)
        else:
            examination.run((AuditTrial(move, False) for move in given), self.progress)
        coverage = examination.coverage("given" if given else plan.sampling, plan.orders)
        findings = examination.findings(coverage, simplify=simplify and given is None)
        for name, finding in findings.items():
            if finding._move and not finding.passed:
                code = replay_code(self.declared, name, finding._move, data, tested.sets, strict=self.strict)
                findings[name] = replace(finding, replay=code)
        return findings, coverage


def _own_part(order: Any, prefix: str) -> dict[str, Any]:
    pairs = order.items() if isinstance(order, Mapping) else ()
    return {name.removeprefix(prefix): part for name, part in pairs if str(name).startswith(prefix)}


def _worst(by_case: Iterable[Mapping[str, Finding]]) -> dict[str, Finding]:
    worst: dict[str, Finding] = {}
    for findings in by_case:
        for name, finding in findings.items():
            both = (worst.get(name, finding), finding)
            worse = max(both, key=lambda f: (not f.passed, VERDICTS.index(f.verdict)))
            gaps = [f.largest_gap for f in both if f.largest_gap is not None]
            worst[name] = replace(worse, largest_gap=max(gaps, default=None))
    return worst


def _unaudited(by_case: Sequence[Mapping[str, Finding]]) -> dict[str, Finding]:
    """The outputs that held nothing in any case."""
    return {
        name: replace(finding, verdict="unaudited", passed=False, notes=(_EMPTY,), case=None)
        for name, finding in by_case[0].items()
        if all(name in findings and findings[name]._is_empty for findings in by_case)
    }


def _is_curable(finding: Finding) -> bool:
    """`order_proof` cures no noise, dependence on names, tie of identical elements or forgotten input."""
    moves_elements = any(not is_label_set(name) for name in finding._move)
    has_other_cause = any(note.startswith((_IDENTICAL, UNMOVED)) for note in finding.notes)
    return not finding.passed and moves_elements and not has_other_cause


def _explained(finding: Finding, case: BoundFunction) -> Finding:
    if finding.passed or not finding._move or not case.trades_identical(finding._move):
        return finding
    return replace(finding, notes=(*finding.notes, _IDENTICAL))


def _excused(findings: Mapping[str, Finding], accepted: Mapping[str, str], *, stale: bool) -> ByName:
    """Only a dependence can be accepted: randomness leaves nothing audited."""
    return ByName(
        (name, finding)
        if name not in accepted or finding.verdict == "nondeterministic" or (finding.passed and not stale)
        else (name, replace(finding, passed=True, accepted=accepted[name], stale=finding.passed))
        for name, finding in findings.items()
    )


def audit(
    function: Callable[..., Any],
    data: Any = NO_DATA,
    *,
    outputs: Role | Mapping[str, Role | Skip] | Sequence[Role | Skip],
    inputs: str | Sequence[str] | Role | Mapping[str, Role] | None = None,
    downstream: Mapping[str, Downstream | Callable[[Any], Any]] | None = None,
    accepted: Mapping[str, str] | None = None,
    within: Any = None,
    fixed: Any = None,
    relabel: bool = False,
    sampling: str = "auto",
    trials: int | None = None,
    key: Any = None,
    orders: Iterable[Any] | None = None,
    sizes: Iterable[int] | None = None,
    cases: Iterable[Any] | Mapping[Any, Any] | None = None,
    strict: bool = False,
    seed: int = 0,
    progress: bool = False,
) -> AuditReport:
    """Check that a deterministic `function` ignores the order of its data, by calling it on reordered copies.

    The function may be async. For one that is noisy or costly, use `sensitivity`.

    - `outputs`: the role of its result, or a role by name for each part of a tuple, dict or dataclass.
    - `inputs`: roles by argument, for `function(**data)`; those not named stay as they are. With one role
      or none (which means `Equivariant()`), the call is `function(data)`. `inputs="x"` is short for
      `{"x": Equivariant()}`.
    - `downstream`: functions of the result, by name. Each is audited as one more output.
    - `accepted`: by output, the reason why its dependence is reported without failing the audit.
    - `within`: a group label for each element. Elements are only reordered within their group.
    - `fixed`: positions whose elements never move.
    - `key`: a value for each element. Elements whose values tie are swapped first.
      Each of these three may also be a dict by set, or a function of the whole data.
    - `relabel`: also shuffle the elements' names (a dict's keys, a graph's nodes, a table's index).
    - `sampling`: "auto", "random", "exhaustive" or "adversarial", with a budget of `trials` orders (120).
      `orders` gives the orders to try instead.
    - `sizes`: audit `data(n)` for each. `cases`: in place of `data`, a list or dict of inputs.
    - `strict`: demand bit-equality, so that rounding fails.
    """
    __tracebackhide__ = True
    check_function(function)
    check_one_of("sampling", sampling, plans.SAMPLINGS)
    check_count("seed", seed, least=0)
    check_count("trials", trials, least=1, optional=True)
    consumers = arguments.consumers(downstream)
    declared = Declaration(
        function,
        DEFAULT_INPUT if inputs is None else roles("inputs", inputs),
        roles("outputs", outputs, Skip),
        consumers,
        within,
        fixed,
        key,
        relabel,
    )
    many = {name: consumer for name, consumer in consumers.items() if consumer.many}
    everything = declared.roles | {name: consumer.role for name, consumer in many.items()}
    if not declared.outputs or not any(isinstance(role, Role) for role in everything.values()):
        raise DataError(
            "No output has a role, so nothing would be audited.",
            "give at least one output a role, such as Invariant().",
        )
    reasons = arguments.accepted_reasons(accepted, everything)
    named = arguments.named_data(data, sizes, cases)
    if inputs is None:
        for value, _ in named.values():
            check_data(value)
    bound = {name: BoundFunction(declared, value) for name, (value, _) in named.items()}
    if not any(each.groups for case in bound.values() for each in case.sets.values()):
        raise DataError(
            "There is nothing to reorder: no two elements can be swapped.",
            "give more elements, or loosen within= and fixed=.",
        )
    if many and "" in named:
        raise DataError(
            "A downstream consumer has many=True, but there is only one input.",
            "give several inputs, as cases=[...].",
        )

    by_case: dict[str, dict[str, Finding]] = {}
    together: dict[str, Finding] = {}
    coverages = []
    with showing("orders", visible=progress) as shown:
        shown.stage("Auditing", work=(trials or plans.DEFAULT_TRIALS) * (len(named) + bool(many)))
        given = None if orders is None else list(orders)
        auditor = _Auditor(declared, sampling, trials, given, seed, strict, shown)
        for name, case in bound.items():
            # With `many`, the orders are for the cases together, and each takes its own part.
            own = [_own_part(order, f"{name}: ") for order in given] if given and many else given
            failed = sum(not all(f.passed for f in findings.values()) for findings in by_case.values())
            findings, coverage = replace(auditor, orders=own).examine(
                case, named[name][1], simplify=failed < _SHRUNK_CASES
            )
            by_case[name] = {
                output: replace(_explained(each, case), case=name or None)
                for output, each in findings.items()
            }
            coverages.append(coverage)
        if many:
            auditor = replace(auditor, sampling=sampling if sampling == "random" else "auto")
            source = "cases=cases" if sizes is None else f"data, sizes=[{', '.join(named)}]"
            tested = AllCases(bound, many, named=isinstance(cases, Mapping))
            together, coverage = auditor.examine(tested, source, simplify=True)
            coverages.append(coverage)

    worst = _excused(_worst(by_case.values()) | together, reasons, stale=True)
    worst |= _unaudited(list(by_case.values()))
    for name, each in worst.items():
        if each.stale:
            warn(f"The accepted dependence of {name!r} no longer shows. Remove it from accepted=.")
    is_curable = any(map(_is_curable, worst.values()))
    cure = find_cure(declared, [(bound[name], by_case[name]) for name in bound]) if is_curable else None
    result = AuditResult(
        function_name(function),
        worst,
        ByName((name, _excused(each, reasons, stale=False)) for name, each in by_case.items() if name),
        coverages,
        int(seed),
        {"strict": bool(strict), "sizes": None if sizes is None else list(named)},
        cure,
        is_curable,
    )
    return AuditReport._of(result)
