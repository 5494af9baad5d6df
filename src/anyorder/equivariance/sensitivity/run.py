"""`sensitivity`: how much a noisy or costly function depends on the order of its input."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from anyorder import effects
from anyorder.equivariance import arguments
from anyorder.equivariance.calling import roles_by_name
from anyorder.equivariance.report import ByName
from anyorder.equivariance.roles import Role, Skip, function_name
from anyorder.equivariance.search.replay import order_proof_code
from anyorder.equivariance.sensitivity import budget, examples, wording
from anyorder.equivariance.sensitivity.calls import make_calls
from anyorder.equivariance.sensitivity.outputs import OutputSensitivity, measure_outputs
from anyorder.equivariance.sensitivity.quality import ScoreFunction, measure_quality
from anyorder.equivariance.sensitivity.report import SensitivityReport
from anyorder.equivariance.sensitivity.study import Study, plan_study
from anyorder.errors import DataError, brief, check_count
from anyorder.reports.progress import showing


def _check_options(score: Any, name: Any, margin: Any) -> None:
    if score is not None and not (callable(score) and arguments.takes_positional(score, 2)):
        raise DataError(
            f"score is {function_name(score) if callable(score) else brief(score)}, which cannot be called "
            "as score(output, case).",
            "give a function of those two, which returns a number; higher is better.",
        )
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise DataError(f"name is {brief(name)}.", 'give a name for the cached calls, such as "rerank-v1".')
    if not isinstance(margin, float) or not 0 < margin < 0.5:
        raise DataError(
            f"margin is {brief(margin)}.", "give a number between 0 and 0.5, such as 0.05 for 5%."
        )


def _undeclared(study: Study) -> list[str]:
    returned = {name for case in study.cases for result in case.results.values() for name in result.values}
    return sorted(returned - roles_by_name(study.cases[0].call.declared.outputs).keys())


def _notes(
    study: Study, failures: list[BaseException], outputs: Mapping[str, OutputSensitivity]
) -> list[str]:
    notes = []
    if failures:
        notes.append(
            f"{len(failures):,} of the calls failed. The first: {examples.failure_text(failures[0])}"
        )
    if undeclared := _undeclared(study):
        notes.append(f"Not measured, since they have no role in outputs=: {', '.join(undeclared)}.")
    measures = [measure for output in outputs.values() for measure in output.measures.values()]
    if any(each.verdict == "dependent" for each in measures) and not any(
        each.noise_floor for each in measures
    ):
        notes.append(
            "Repeats never differed. If the function caches a sampled reply, its noise counts as order."
        )
    return notes


def sensitivity(
    function: Callable[..., Any],
    cases: Iterable[Mapping[str, Any]],
    *,
    inputs: str | Sequence[str] | Role | Mapping[str, Role] | None = None,
    outputs: Role | Mapping[str, Role | Skip] | Sequence[Role | Skip] | None = None,
    score: ScoreFunction | None = None,
    max_calls: int | None = 500,
    concurrency: int = 8,
    name: str | None = None,
    orders: int = budget.ORDERS,
    repeats: int = budget.REPEATS,
    margin: float = effects.MARGIN,
    sort_key: Any = None,
    within: Any = None,
    fixed: Any = None,
    seed: int = 0,
    progress: bool = False,
) -> SensitivityReport:
    """Measure how much `function`, plain or async, depends on order, apart from its own noise.

    Each case is run in `orders` orders of its own, `repeats` times each. A call that raises, or that returns
    None, NaN, blank text, an error's text or a malformed ranking, is counted as failed and left out. A large
    study stops after eight cases if all their calls failed.

    - `cases`: dicts of keyword arguments, or a table of them. Keys that the function does not take, such as
      the right answer, are only seen by `score`.
    - `inputs`, `outputs`, `sort_key`, `within`, `fixed`: as in `order_proof`.
    - `score(output, case)`: a number, higher for better. It gets the output mapped back to the case's own
      order. With it, the report compares the given order with what `order_proof` would return.
    - `max_calls`: a hard cap, or None. Repeats are cut first, and then a random sample of the cases is taken.
    - `concurrency`: calls at once. A plain function runs in threads, unless this is 1.
    - `name`: keeps the results on disk under this name, so that a run resumes. They serve until the
      function changes.
    - `margin`: an output is "stable" if no order effect shows, and its interval stays under this.
    """
    __tracebackhide__ = True
    declared = arguments.set_declaration(function, inputs, outputs, within, fixed, sort_key)
    _check_options(score, name, margin)
    check_count("max_calls", max_calls, least=3, optional=True)
    check_count("concurrency", concurrency, least=1)
    check_count("orders", orders, least=2)
    check_count("repeats", repeats, least=2)
    check_count("seed", seed, least=0)
    study = plan_study(
        function,
        cases,
        declared,
        from_canonical=score is not None,
        orders=orders,
        repeats=repeats,
        max_calls=max_calls,
        seed=int(seed),
    )
    with showing("calls", visible=progress) as shown:
        cached = make_calls(function, study, name=name, concurrency=concurrency, progress=shown)

    results = [case.results[call] for case in study.cases for call in case.calls]
    failures = [result.failure for result in results if result.failure is not None]
    failed_share = len(failures) / len(results)
    measured = measure_outputs(
        declared.roles, study.cases, margin=margin, failed_share=failed_share, seed=seed
    )
    quality, quality_notes = (None, []) if score is None else measure_quality(score, study.cases, seed)
    advice, is_dependent = "", any(output.verdict == "dependent" for output in measured.values())
    if score is not None and quality is None:
        advice = "No case could be scored, so there is no advice on a remedy. The notes say why."
    elif is_dependent and quality and (undeclared := _undeclared(study)):
        advice = f"Give {undeclared[0]!r} a role in outputs=, without which no remedy can return it."
    elif is_dependent:
        named_inputs = declared.inputs if declared.by_name else next(iter(declared.inputs.values()))
        limits = {"within": within, "fixed": fixed, "sort_key": sort_key}
        advice = wording.advice(
            quality, order_proof_code(function, named_inputs, declared.outputs, limits), orders
        )
    counts = {"orders": orders, "repeats": repeats, "max_calls": max_calls, "seed": seed}
    return SensitivityReport(
        function_name(function),
        ByName(measured),
        len(study.cases),
        len(results),
        cached,
        len(failures),
        quality,
        advice,
        [*_notes(study, failures, measured), *quality_notes, *study.notes],
        {key: value and int(value) for key, value in counts.items()} | {"margin": margin, "name": name},
        examples.worst_cases(study.cases, measured, from_canonical=study.from_canonical),
        examples.call_records(study.cases),
    )
