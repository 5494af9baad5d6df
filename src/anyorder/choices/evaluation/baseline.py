"""The fair baseline: voting alone removes noise, so what does reordering add to it?"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.choices.evaluation import costs, shapes
from anyorder.choices.evaluation.design import REPEATS, Design, Row
from anyorder.choices.evaluation.sender import MethodSender
from anyorder.choices.evaluation.task import Request, Result
from anyorder.choices.methods.registry import METHODS, Method
from anyorder.core.cases import Case, Trial, clusters_of
from anyorder.core.scheduler import Batch, Plan, Scheduler
from anyorder.core.solve import Vote, solve
from anyorder.reports.progress import showing


def _repeats_made(trial: Trial[Row]) -> list[Result]:
    calls = (trial.observations.get((trial.given, 1 + k)) for k in range(REPEATS))
    return [call.detail["raw"] for call in calls if call and "raw" in call.detail]


def _vote(row: Row, repeats: Sequence[Result]) -> Vote:
    return Vote([each.choice if row.canonical.shape == "multiple" else each.top for each in repeats])


def fair_baselines(design: Design, sender: MethodSender, trials: Sequence[Trial[Row]]) -> dict[str, Any]:
    """For each method that votes over orders: its accuracy, and that of as many reads in the order given."""
    made = {trial.case.input: _repeats_made(trial) for trial in trials}
    cases = costs.affordable(
        design.baseline, lambda row: costs.most_in_a_vote(row, design) - len(made[row]), sender.spare
    )

    def plan(row: Row, method: Method) -> Plan[Row, Result, list[Result]]:
        """It may read on until it is sure, as the method may. Its schedule has repeats in place of orders."""
        least = sender.as_given[row][method.name].answer.reads
        repeats = [(1 + k,) for k in range(method.read_bounds(row.canonical, design.settings)[1])]
        return solve(
            row, repeats, lambda own: len(own) >= least and _vote(row, own).is_decided, first=1, step=1
        )

    def ask(batch: Batch[Row]) -> list[Result]:
        _, [repeat] = batch[0]
        if new := [Request(row, 0, repeat, [METHODS["raw"]]) for row, _ in batch if len(made[row]) < repeat]:
            for request, reply in zip(new, sender.send(new, progress), strict=True):
                made[request.row].append(reply["raw"])
        return [made[row][repeat - 1] for row, _ in batch]

    def line(case: Case[Row], method: Method) -> Sequence[float]:
        row, repeats = case.input, voted[case, method]
        given, vote = sender.as_given[row][method.name], _vote(row, repeats)
        winner = vote.winner(case.digest.hex())
        is_right = winner is not None and repeats[winner].top_right
        if row.canonical.shape == "multiple":  # here too, each label has a vote of its own
            is_right = shapes.majority(row.canonical, vote.ballots) == row.canonical.answers
        return given.result.top_right, is_right, given.answer.reads, len(repeats)

    def compared(method: Method) -> dict[str, Any]:
        consensus, repeated, *reads = np.array([line(case, method) for case in cases], dtype=np.float64).T
        columns = {"consensus": consensus, "repeated": repeated}
        rates = clusters_of(cases, design.options.seed).named(columns, stats.RATE)
        gain = {"consensus_over_repeated": rates["consensus"] - rates["repeated"]}
        costs = {f"{way}_reads": float(each.mean()) for way, each in zip(columns, reads, strict=True)}
        return {"questions": len(cases), **stats.saved(rates | gain), **costs}

    if (batch_run := sender.budget.batch_run) and not batch_run.ask([sender.foresight.baseline()]):
        raise sender.budget.limit_reached()
    voters = [method for method in design.methods if method.averages and cases]
    plans = {(case, method): plan(case.input, method) for case in cases for method in voters}
    with showing("calls", visible=design.options.progress) as progress:
        progress.stage("Voting in one order", work=0)
        voted = dict(zip(plans, Scheduler[Row, Result]().run(list(plans.values()), ask), strict=True))
    return {method.name: compared(method) for method in voters}
