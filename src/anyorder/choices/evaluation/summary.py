"""What an evaluation found: the content of `evaluation.json` and `rows.jsonl`, and what its gates go by."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any

from anyorder import orders, stats
from anyorder.choices.constraints.counts import ConstraintCounts
from anyorder.choices.evaluation import positions, shapes
from anyorder.choices.evaluation.design import Design, Row
from anyorder.choices.evaluation.measures import Measures, differences, results_of, worst_flip_rate
from anyorder.choices.evaluation.sender import AsGiven, FreshSender, MethodSender
from anyorder.choices.inspection.leaks import Leaks
from anyorder.choices.methods.registry import Method
from anyorder.core.cases import Trial, clusters_of
from anyorder.core.gate import Grade
from anyorder.core.study import Study
from anyorder.core.task import Obstacle
from anyorder.core.verdict import OrderEffect
from anyorder.errors import option
from anyorder.files import results
from anyorder.models.usage import CallLimitReached


@dataclass(frozen=True)
class Evaluation:
    design: Design
    sender: MethodSender
    study: Study[Row]
    fresh_sender: FreshSender
    fresh: Study[Row] | None = None
    baselines: Mapping[str, Any] = field(default_factory=dict)

    def with_fresh(self, fresh: Study[Row]) -> "Evaluation":
        """Shared reads make a coin look stable under an order-proof method, and only fresh ones can tell."""
        effects = dict(self.study.effects)
        for name in (method.name for method in self.design.methods if method.invariant):
            obstacle = fresh.effects[name].blocked_by
            if obstacle and obstacle.kind == "noise" and effects[name].verdict != "dependent":
                effects[name] = replace(
                    effects[name], verdict="undecided", blocked_by=obstacle, cases_needed=None
                )
        return replace(self, study=replace(self.study, effects=effects), fresh=fresh)

    def stopped(self, reached: CallLimitReached) -> "Evaluation":
        return replace(self, study=replace(self.study, complete=False, stopped_by=reached))

    @cached_property
    def as_given(self) -> dict[str, list[AsGiven]]:
        rows = [self.sender.as_given[trial.case.input] for trial in self.study.trials]
        return {method.name: [each[method.name] for each in rows] for method in self.design.methods}

    @cached_property
    def clusters(self) -> stats.Clusters:
        return clusters_of([trial.case for trial in self.study.trials], self.study.options.seed)

    @cached_property
    def measures(self) -> list[Measures]:
        trials, rotates = self.study.trials, self.design.rotates
        return [
            Measures.of(method, trials, self.as_given[method.name], self.clusters, rotates=rotates)
            for method in self.design.methods
        ]

    @cached_property
    def constraints(self) -> ConstraintCounts:
        counts = ConstraintCounts()
        for row in (trial.case.input.canonical for trial in self.study.trials):
            counts.add(row.decision, row.anchors)
        return counts

    @property
    def _studies(self) -> list[Study[Row]]:
        return [self.study, self.fresh] if self.fresh else [self.study]

    @cached_property
    def _failed(self) -> dict[str, set[Row]]:
        """By method, the rows that got no answer in some run."""
        failed = defaultdict(set)
        for case, call in (each for study in self._studies for each in study.observations):
            for name, result in call.detail.items():
                if any(each.failure for each in (result, *self.sender.as_given[case.input][name].others)):
                    failed[name].add(case.input)
        return failed

    def gated_effect(self, method: Method) -> OrderEffect:
        """An order-proof method's is that of its fresh calls, unless all the rows show worse."""
        effect, fix = self.study.effects[method.name], f"Raise {option('fresh')}"
        if not method.invariant:
            return effect
        if not self.fresh:
            reason = f"it is gated on fresh calls, and none was made. {fix} above 0"
            return replace(effect, blocked_by=Obstacle("noise", reason))
        fresh = self.fresh.effects[method.name]
        if len(self.fresh.cases) < effect.cases:  # the file has more
            fresh = replace(fresh, more_cases=f"{fix} to that.")
        return max(fresh, effect, key=lambda each: each.at_most)

    def _texts_picked(self, name: str) -> set[str]:
        return {
            trial.case.input.canonical.decision.criterion.options[kept.result.top].description
            for trial, kept in zip(self.study.trials, self.as_given[name], strict=True)
            if kept.result.top is not None
        }

    def grades(self, summary: Mapping[str, Any]) -> list[Grade]:
        grades = []
        for each in self.measures:
            if accuracy := each.estimates.get("shuffled_accuracy"):
                name = each.method.name
                grade = Grade.of(f"Accuracy of `{name}`", accuracy, summary["labelled"], summary["chance"])
                grades.append(grade.if_constant(self._texts_picked(name)))
        return grades

    def _with_changes(self, name: str, saved: dict[str, Any]) -> dict[str, Any]:
        """A method that was not repeated, as an order-proof one is not, has the noise of its fresh calls."""
        effect = self.study.effects[name]
        fresh = self.fresh.effects[name] if self.fresh else OrderEffect(name)
        for key, source, its_key in (
            ("order_effect", effect, "order_effect"),
            ("noise_floor", fresh if effect.noise_floor is None else effect, "noise_floor"),
            ("fresh_flip_rate", fresh, "flip_rate"),
        ):
            saved[key] = getattr(source, its_key)
            if saved[key] is not None:
                saved["intervals"][key] = list(source.intervals[its_key])
        reads = ({each.reads for each in results_of(trial, name)} for trial in self.study.trials)
        return saved | {
            "verdict": effect.verdict,
            "flip_rate_at_most": max(worst_flip_rate(each.trials, name) for each in self._studies),
            "zero_by_construction": effect.flip_rate == 0 and all(len(each) == 1 for each in reads),
        }

    def _method(self, measures: Measures) -> dict[str, Any]:
        method, name, reader = measures.method, measures.method.name, self.sender.runner.reader
        answers = [each.answer for each in self.as_given[name]]
        tokens = [answer.tokens for answer in answers if answer.tokens is not None]
        costs = [each.result.cost for each in self.as_given[name] if each.result.cost is not None]
        takes_layout = method.averages and not all(answer.shortlist for answer in answers)
        saved = self._with_changes(name, measures.to_dict()) | {
            "failed": len(self._failed[name]),
            "tied": sum(bool(answer.tied) for answer in answers),
            "reads_per_question": fmean(answer.reads for answer in answers),
            "tokens_per_question": fmean(tokens) if tokens else None,
            "cost_per_1000": 1000 * fmean(costs) if costs else None,
            "tokens_computed_per_question": self.fresh_sender.tokens_computed.get(name),
            "seconds_per_question": self.fresh_sender.seconds.get(name),
            "layout": (reader if takes_layout else reader.in_layout("text_first")).layout,
            "fair_baseline": self.baselines.get(name),
        }
        own = shapes.figures(self.study.trials, name, self.study.options.seed)
        saved |= own | {"intervals": saved["intervals"] | own["intervals"]}
        if method.is_plain:
            by_position = positions.by_position(self.study, name)
            saved |= {"rstd": by_position[0]["rstd"], "by_place": by_position}
        return saved

    def summary(self) -> dict[str, Any]:
        sender, reader, leaks = self.sender, self.sender.runner.reader, Leaks()
        cases = [trial.case for trial in self.study.trials]
        for case in cases:
            leaks.add(case.input.canonical)
        labelled = [row for case in cases if (row := case.input.canonical).is_labelled]
        methods = {each.method.name: self._method(each) for each in self.measures}
        is_layout_used = any(each["layout"] == reader.layout for each in methods.values())
        accuracy = self.measures[0].estimates.get("accuracy")
        return {
            **results.envelope("evaluation"),
            **(reader if is_layout_used else reader.in_layout("text_first")).provenance(),
            "seed": int(self.study.options.seed),
            "prompt": next(iter(reader.prompts_used), None),
            "other_prompts": reader.prompts_used[1:],
            "settings": sender.runner.settings.to_dict() | {"shuffles": len(cases[0].input.orders) - 1},
            "balanced_questions": sum(case.input.is_balanced for case in cases),
            "shape": cases[0].input.canonical.shape,
            "questions": len(cases),
            "labelled": len(labelled),
            "labelled_groups": accuracy.groups if accuracy else 0,
            "chance": shapes.chance(labelled),
            "fresh_questions": len(self.fresh.trials) if self.fresh else 0,
            "ece_binning": f"{stats.ECE_BINS} equal-width bins of the top choice's probability",
            "label_mass": sender.counts.label_mass,
            "votes": bool(sender.counts.votes),
            "reads": sender.shared_reads,
            "reads_with_missing_labels": sender.shared_reads_with_missing_labels,
            "failed_reads": sender.counts.failed,
            "place_prior": positions.mean_bias(self.as_given),
            "methods": methods,
            "differences": differences(self.measures),
            "leaks": leaks.to_dict(),
            "place_dependent": self.constraints.counts,
            "usage": sender.budget.usage.to_dict(),
        }

    def row_line(self, trial: Trial[Row]) -> dict[str, Any]:
        row, decision, methods = trial.case.input, trial.case.input.canonical.decision, {}
        for name, kept in self.sender.as_given[row].items():
            methods[name] = kept.answer.to_dict() | {
                "right": kept.result.right if row.canonical.is_labelled else None,
                "shuffled_choices": [each.choice for each in results_of(trial, name)[1:]],
                "failed": row in self._failed[name],
            }
            del methods[name]["id"]
        shuffles = [list(orders.apply(order, decision.criterion.option_ids)) for order in row.orders[1:]]
        several = {} if decision.answer_ids is None else {"answer_ids": sorted(decision.answer_ids)}
        return {
            "id": decision.id,
            "answer_id": decision.answer_id,
            **several,
            "shuffles": shuffles,
            "methods": methods,
        }
