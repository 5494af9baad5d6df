"""The fair baseline: voting alone removes noise, so what does reordering add to it?"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.choices.evaluation.design import Design, Row
from anyorder.choices.evaluation.sender import AsGiven, MethodSender
from anyorder.choices.evaluation.task import Request, Result
from anyorder.choices.methods.registry import METHODS
from anyorder.core.cases import Case, clusters_of
from anyorder.core.solve import Vote
from anyorder.reports.progress import showing


def _repeats(reads: Mapping[Row, int], sender: MethodSender, *, visible: bool) -> dict[Row, list[Result]]:
    results = defaultdict(list)
    with showing("calls", visible=visible) as progress:
        progress.stage("Voting in one order", work=sum(reads.values()))
        for repeat in range(1, 1 + max(reads.values())):
            requests = [Request(row, 0, repeat, [METHODS["raw"]]) for row in reads if repeat <= reads[row]]
            for request, reply in zip(requests, sender.send(requests, progress), strict=True):
                results[request.row].append(reply["raw"])
    return results


def _are_right(case: Case[Row], given: AsGiven, repeats: Sequence[Result]) -> tuple[bool, bool]:
    winner = Vote([each.top for each in repeats[: given.answer.reads]]).winner(case.digest.hex())
    return given.result.top_right, winner is not None and repeats[winner].top_right


def fair_baselines(design: Design, sender: MethodSender) -> dict[str, Any]:
    """For each method that votes over orders: its accuracy, and that of as many reads in the order given."""
    cases, given, found = design.baseline, sender.as_given, {}
    voters = [method.name for method in design.methods if method.averages]
    if not (cases and voters):
        return {}
    reads = {case.input: max(given[case.input][name].answer.reads for name in voters) for case in cases}
    repeats = _repeats(reads, sender, visible=design.options.progress)
    clusters = clusters_of(cases, design.options.seed)
    for name in voters:
        lines = [_are_right(case, given[case.input][name], repeats[case.input]) for case in cases]
        consensus, repeated = np.array(lines, dtype=np.float64).T
        rates = clusters.named({"consensus": consensus, "repeated": repeated}, stats.RATE)
        gain = {"consensus_over_repeated": rates["consensus"] - rates["repeated"]}
        found[name] = {"questions": len(cases), **stats.saved(rates | gain)}
    return found
