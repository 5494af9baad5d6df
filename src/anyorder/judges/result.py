"""The result of `judge`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from anyorder.core import report
from anyorder.core.cases import Trial
from anyorder.core.policy import Policy
from anyorder.core.quality import cost_of, replay
from anyorder.core.report import StudyReport
from anyorder.core.study import Study
from anyorder.errors import DataError, option
from anyorder.formatting import dollars
from anyorder.judges import leaderboard, measures, tables, wording
from anyorder.judges.pairs import Pair
from anyorder.judges.prompts import NOUNS, Kind
from anyorder.judges.task import SIDES, WINNER, PairTask
from anyorder.judges.verdicts import PairVerdict, preferences, quality_of
from anyorder.reports.blocks import Block, Note, Verdict, provenance


@dataclass(frozen=True, repr=False, eq=False)
class JudgeReport(StudyReport):
    """Printing it shows the verdict and the tables. `verdicts` has one for each pair, in the order given.

    For lists and single answers, it has what `Judge.rank` or `Judge.score` returns, or None for a failure.
    Where `max_calls` ended the run, it lacks the rows that were not reached.
    """

    _SUMMARY = "judge.json"

    verdicts: list[Any]

    @property
    def verdict(self) -> str:
        """One sentence: whether the judge can be trusted on these pairs, and which position it favours."""
        return str(self._data["verdict"])

    def preferences(self) -> list[dict[str, Any]]:
        """The consistent wins as `prompt`, `chosen` and `rejected`, each a list of messages."""
        check_are_pairs(self._data["settings"]["kind"], "Preference data")
        if not self._data["complete"]:
            raise DataError(
                f"{option('max_calls')} ended this run, so its preference data would lack pairs.",
                "run it again with a higher cap, or with none.",
            )
        return preferences(self.verdicts)


def check_are_pairs(kind: Kind, needing: str) -> None:
    if kind != "pairs":
        raise DataError(
            f"{needing} needs pairs, and these rows are {NOUNS[kind]}.", "drop it, or give pairs."
        )


def judge_report(
    study: Study[Any],
    data: Mapping[str, Any],
    policy: Policy,
    summary: Sequence[Block],
    details: Sequence[Block],
    lines: Sequence[Any],
    **own: Any,
) -> JudgeReport:
    """Adds what pairs, lists and single answers share. `lines` are those of verdicts.jsonl."""
    # Of the calls that `Judge` would make.
    costs = [cost for trial in study.trials if (cost := cost_of(replay(study.task, trial, 0))) is not None]
    cost = 1000 * fmean(costs) if costs else None
    notes = [*([] if cost is None else [f"1,000 verdicts cost {dollars(cost)}."]), *data["caveats"]]
    prompt = "\n\n".join(filter(None, map(data["prompt"].get, ("system", "user"))))
    model = ", model=..." if policy.model.flags else ""
    return JudgeReport._of(
        study,
        f"Judge: {data['model']}",
        {**data, "cost_per_1000": cost},
        [*summary, *map(Note, notes)],
        [*details, *provenance(data, {"Prompt": prompt})],
        {"verdicts.jsonl": lines},
        question=lambda case: case.input.question,
        policy=replace(policy, evidence={"verdict": data["verdict"]}),
        use=f'Judge in your own code with `ao.Judge.load("{{policy}}"{model})`.',
        **own,
    )


def pair_report(
    study: Study[Pair],
    task: PairTask,
    pairs: Sequence[Pair],
    baseline: str | None,
    about: Mapping[str, Any],
    policy: Policy,
) -> JudgeReport:
    """`pairs` are in the order given, with those that lack an answer."""
    judged = [task.verdict(trial) for trial in study.trials]
    everything = [*judged, *(PairVerdict(None, "failed", pair, ()) for pair in pairs if pair.failed_calls)]
    effect = study.effects[WINNER]
    rates, grades = measures.rates(study, judged, task.rule, gated=not baseline)
    standings, on_standings = leaderboard.standings(everything, baseline, study.options.seed)
    data = {**about, **measures.counts(everything), **rates, **standings}

    doubt = wording.doubt(data, effect)
    data["verdict"] = wording.advice(data, effect, doubt)
    data["caveats"] = [*report.notes(study), *wording.caveats(data, pairs), *on_standings]
    if baseline:
        # A judge that cannot tell two systems apart gives each a win rate of a half. So do equal answers.
        blind = doubt and any(pair.a != pair.b for pair in pairs)
        grades += [
            replace(grade, doubt=f"the judge cannot be trusted, as {doubt}" if blind else None)
            for grade in leaderboard.candidate_grades(everything, baseline, study.options.seed)
        ]

    finding = report.verdicts(study)
    state = "undecided" if doubt and finding.state == "stable" else finding.state
    by_pair = {id(each._pair): each for each in everything}
    verdicts = [by_pair[id(pair)] for pair in pairs if id(pair) in by_pair]

    def outcome(trial: Trial[Pair], name: str) -> dict[str, Any]:
        line, cost = by_pair[id(trial.case.input)].to_dict(), cost_of(replay(task, trial, 0))
        return {"answer": line["winner"], "quality": quality_of(line, baseline), "cost": cost}

    return judge_report(
        study,
        data,
        policy,
        [Verdict(f"{data['verdict']}\n{finding.text}", state), *tables.overview(data)],
        tables.details(data, study, judged),
        [verdict.to_dict() for verdict in verdicts],
        grades=grades,
        plain=lambda winner: winner if winner == "tie" else SIDES[winner],
        outcome=outcome,
        verdicts=verdicts,
    )
