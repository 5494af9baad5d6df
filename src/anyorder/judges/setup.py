"""All that decides a judge's verdicts but its model. A measurement and a `Judge` make their tasks of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from anyorder.core.cases import Case
from anyorder.errors import DataError, check_count, check_one_of, compile_pattern, option
from anyorder.files.inputs import PathLike
from anyorder.judges import prompts
from anyorder.judges.asking import JudgingTask
from anyorder.judges.datasets.rubrics import load_rubric, read_criteria, read_rubric
from anyorder.judges.markers import scorable_markers
from anyorder.judges.prompts import JudgePrompt, Kind
from anyorder.judges.ranking import RankTask
from anyorder.judges.scoring import ScoreTask
from anyorder.judges.task import PairTask
from anyorder.judges.verdicts import RULES
from anyorder.models.blind_reads import writes_first
from anyorder.models.model import Model
from anyorder.models.request import Request

_TASKS: dict[Kind, type[JudgingTask[Any]]] = {"pairs": PairTask, "lists": RankTask, "rubric": ScoreTask}
_MOST_REPEATS = 100
_PROBED = 8  # cases
SHAPE = {  # of a policy's rules
    "prompt": {"user": str, "system": str, "is_ours": bool},
    "criteria": [str],
    "rubric": (object, None),
    "answer_pattern": (str, None),
    "pattern_flags": (int, None),
    "rule": str,
    "repeats": int,
    "by_probabilities": bool,
    "with_schema": bool,
}
_FLAGS = re.ASCII | re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE


def gives_probabilities(model: Model) -> bool:
    """A server's model writes its verdict: it may reason first, and few servers take a prefill."""
    return model.capabilities.logprobs and model.info.endpoint is None


@dataclass(frozen=True)
class Setup:
    """`rubric` is plain data. A policy forbids the ways of reading that its measurement did not use."""

    prompt: JudgePrompt | None = None
    criteria: tuple[str, ...] = ()
    rubric: Any = None
    pattern: re.Pattern[str] | None = None
    rule: str = "auto"
    repeats: int = 1
    may_score: bool = True
    may_use_schema: bool = True

    def __post_init__(self) -> None:
        check_one_of("rule", self.rule, ("auto", *RULES))
        check_count("repeats", self.repeats, least=1, most=_MOST_REPEATS)
        if self.rubric is not None:
            read_rubric(self.rubric, self.criteria)
        must_show_them = self.criteria and self.own_kind in ("pairs", "lists")
        if must_show_them and self.prompt and "criteria" not in self.prompt.fields:
            raise DataError("The prompt has no place for the criteria.", "put {criteria} in it.")

    @classmethod
    def of(
        cls,
        prompt: PathLike | None,
        criteria: Any,
        rubric: Any = None,
        answer_pattern: str | re.Pattern[str] | None = None,
        rule: str = "auto",
        repeats: int = 1,
    ) -> "Setup":
        """From what a user gave."""
        return cls(
            None if prompt is None else prompts.load_prompt(prompt),
            read_criteria(sorted(criteria) if isinstance(criteria, set) else criteria),
            None if rubric is None else load_rubric(rubric),
            None if answer_pattern is None else compile_pattern("answer_pattern", answer_pattern),
            rule,
            repeats,
        )

    @classmethod
    def from_rules(cls, rules: Mapping[str, Any]) -> "Setup":
        pattern = rules["answer_pattern"] and compile_pattern("answer_pattern", rules["answer_pattern"])
        return cls(
            JudgePrompt(**rules["prompt"]).checked("The prompt"),
            tuple(rules["criteria"]),
            rules["rubric"],
            re.compile(pattern.pattern, (rules["pattern_flags"] or 0) & _FLAGS) if pattern else None,
            "auto" if rules["rule"] == "odds" else rules["rule"],  # another model may only write
            rules["repeats"],
            rules["by_probabilities"],
            rules["with_schema"],
        )

    def rules(self, task: JudgingTask[Any]) -> dict[str, Any]:
        """Of the `SHAPE`, as this task applied them."""
        return {
            "prompt": {name: each for name, each in asdict(task.prompt).items() if name != "criteria"},
            "criteria": list(self.criteria),
            "rubric": self.rubric,
            "answer_pattern": self.pattern and self.pattern.pattern,
            "pattern_flags": self.pattern and int(self.pattern.flags & _FLAGS),
            "rule": task.rule,
            "repeats": task.repeats,
            "by_probabilities": task.is_scored,
            "with_schema": task.has_schema,
        }

    @property
    def own_kind(self) -> Kind | None:
        """What the user's own prompt is for."""
        return self.prompt.kind if self.prompt and not self.prompt.is_ours else None

    def prompt_for(self, kind: Kind, *, is_scored: bool = False) -> JudgePrompt:
        if self.own_kind not in (None, kind):
            raise DataError(
                f"The prompt is for {prompts.NOUNS[self.own_kind]}, and this asks for {prompts.NOUNS[kind]}.",
                f"use a prompt with {prompts.needed(kind)}, or none.",
            )
        criteria = () if kind == "rubric" else self.criteria  # a rubric shows them itself
        if self.prompt and self.prompt.kind == kind:
            return replace(self.prompt, criteria=criteria)
        return prompts.ours(kind, criteria, is_scored=is_scored)

    def planned_task(
        self, kind: Kind, cases: Sequence[Case[Any]], model: Model | None, *, has_probabilities: bool
    ) -> JudgingTask[Any]:
        """As far as can be known with no call."""
        prompt = self.prompt_for(kind, is_scored=True)
        has_markers = bool(scorable_markers(prompt.text)) if kind == "pairs" else prompt.is_ours
        has_one_label = kind != "rubric" or all(case.input.rubric.is_overall for case in cases)
        can_score = has_probabilities and has_markers and has_one_label
        is_scored = can_score and self.may_score and not self.pattern
        if self.rule == "odds" and not is_scored:
            raise DataError(
                f"{option('rule', 'odds')} needs probabilities, and this judge writes its verdicts.",
                "drop it, or use a local model with a prompt that offers [[A]] and [[B]].",
            )
        rule = self.rule if self.rule != "auto" else "odds" if is_scored else "both"
        prompt = self.prompt_for(kind, is_scored=is_scored)
        return _TASKS[kind](prompt, self.pattern, rule, model, is_scored, self.repeats)

    def probed(self, kind: Kind, cases: Sequence[Case[Any]], model: Model) -> "Setup":
        """For a model that never begins with a marker, one that reads what it writes."""
        task = self.planned_task(kind, cases, model, has_probabilities=gives_probabilities(model))
        asked = (task.request(case, task.schedule(case)[0], 0) for case in cases[:_PROBED] if task.is_scored)
        probes = [each for each in asked if isinstance(each, Request)]
        return replace(self, may_score=False) if probes and writes_first(model, probes) else self

    def task(self, kind: Kind, cases: Sequence[Case[Any]], model: Model) -> JudgingTask[Any]:
        task = self.planned_task(kind, cases, model, has_probabilities=gives_probabilities(model))
        # A prompt or a pattern of the user's expects its own form of reply.
        is_free = task.prompt.is_ours and not (task.pattern or task.is_scored)
        task.has_schema = self.may_use_schema and is_free and model.enforces_schema()
        return task
