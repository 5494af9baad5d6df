"""What a study will ask of a model: for `--dry-run`, and to announce before it starts."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from anyorder.models.cost_estimate import CostEstimate, token_bounds
from anyorder.models.model import Model
from anyorder.models.protocol import Limits, TokenCounter
from anyorder.models.request import Request
from anyorder.models.spec import DEFAULT_MAX_TOKENS, ModelSpec
from anyorder.models.usage import Usage
from anyorder.positions import plan
from anyorder.positions.conditions import ALONE, PLAIN, QUESTION_FIRST, RANKED
from anyorder.positions.examples import Task
from anyorder.positions.models import NamedTokenizer, TextModel, check_tokenizer_is_used
from anyorder.positions.plan import Cell, StudySettings
from anyorder.positions.tasks.prompts import prompt_for
from anyorder.reports.progress import duration

_STEP_COST = 3.0  # a generated token, in prompt tokens: a step reads all the weights for a dozen of them
_FILL = 0.9  # the share of its length that a prompt reaches at least, on average: it is made of whole lines
_COUNTS = (3, 7)  # the requests that fit one example to one length; the first is short
# About what a tokenizer cuts: a short word, two digits, two signs, or a character of another script.
_TOKEN = re.compile(r"[A-Za-z]{1,7}|\d{1,2}|[!-/:-@\[-`{-~]{1,2}|[\u0080-\u07ff]{1,2}|[^ ]")


class _RoughCounter:
    """For when there is no tokenizer."""

    limits = Limits()

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        return [len(_TOKEN.findall(prompt.user)) for prompt in requests]


def _needs_tokenizer(spec: ModelSpec) -> bool:
    return not spec.backend.has_tokenizer or spec.kind == "function"


class _Estimator:
    def __init__(self, spec: ModelSpec, settings: StudySettings) -> None:
        self._total, self._spec, self._settings = CostEstimate(), spec, settings
        self._hosted = not spec.backend.has_tokenizer
        self._room = (spec.max_tokens or DEFAULT_MAX_TOKENS) if self._hosted else 0  # to think

    def of(self, tasks: Sequence[Task]) -> CostEstimate:
        for task in tasks:
            self._add(task)
        return self._total

    def _add(self, task: Task) -> None:
        settings = self._settings
        if settings.tokenizer and _needs_tokenizer(self._spec):
            self._counted(task, NamedTokenizer(settings.tokenizer, Limits()), error=0.15)
        elif settings.lengths_of(task) == [None]:
            self._counted(task, _RoughCounter(), error=0.3)
        else:
            self._by_length(task)
        if self._spec.server and self._spec.backend.capabilities.scores_text:
            self._scoring(task)

    def _scoring(self, task: Task) -> None:
        """The right answer is scored after a prompt that the server has just read, perhaps token by token."""
        for number in range(self._settings.num_examples):
            example = plan.make_example(task, number, self._settings.seed)
            prompts = sum(1 for _ in plan.trials_of(number, example, task, self._settings))
            most = prompts * len(self._settings.lengths_of(task)) * len(example.answers[0].encode())
            self._total.add((0, most), (0, 0), 0)

    def _counted(self, task: Task, counter: TokenCounter, *, error: float) -> None:
        """`error` is how far the model's own count may be from the counter's."""
        cells = plan.make_cells(self._spec.name, counter, [task], self._settings)
        prompts = {prompt: cell.cap(trial) for cell in cells for trial, prompt in cell.prompts.items()}
        sizes = zip(counter.count_tokens(list(prompts)), prompts.values(), strict=True)
        requests = [(size, cap + self._room) for size, cap in sizes]
        if self._hosted and not self._settings.tokenizer:
            requests += [(context.tokens, 1) for cell in cells for context in cell.contexts]
        for size, reply in requests:
            self._total.add((1, 1), (int(size * (1 - error)), int(size * (1 + error)) + 8), reply)

    def _by_length(self, task: Task) -> None:
        settings, total = self._settings, self._total
        for number in range(settings.num_examples):
            example = plan.make_example(task, number, settings.seed)
            reply = settings.cap(example) + self._room
            alone = prompt_for(example, example.pieces, settings.prompt)
            words, _ = token_bounds(alone)
            total.add((1, 1), (words, 2 * _RoughCounter().count_tokens([alone])[0]), reply)
            conditions = Counter(each.condition for each in plan.trials_of(number, example, task, settings))
            long = conditions.total() - conditions[ALONE]
            # A list in its own order may be one of the prompts that run anyway.
            requests = (long - conditions[RANKED[PLAIN]] - conditions[RANKED[QUESTION_FIRST]], long)
            for length in filter(None, settings.lengths_of(task)):
                tokens = (int(_FILL * length), length + (words if settings.remedies else 0))
                total.add(requests, tokens, reply)
                if self._hosted:
                    total.add((1, 1), (words, min(length, settings.positions * 4 * words) // 2))
                    total.add((_COUNTS[0] - 1, _COUNTS[1] - 1), tokens)


def estimates(
    specs: Sequence[ModelSpec], tasks: Sequence[Task], settings: StudySettings
) -> list[tuple[CostEstimate, ModelSpec]]:
    """With no request. The range is an estimate: without a model's tokenizer, no narrow bound is sure."""
    check_tokenizer_is_used(settings.tokenizer, map(_needs_tokenizer, specs))
    return [(_Estimator(spec, settings).of(tasks), spec) for spec in specs]


def announcement(cells: Sequence[Cell], model: TextModel, spent: Usage) -> str:
    """The size of one model's run, and for a local model how long it may take. `spent` is on sizing it."""
    trials = [(trial, cell) for cell in cells for trial in cell.prompts]
    long = [(trial, cell) for trial, cell in trials if trial.condition != ALONE]
    tokens = sum(cell.contexts[trial.number].tokens for trial, cell in long)
    size = f"{model.info.name}: {len(trials):,} prompts, about {tokens:,} tokens"
    if spent.input_tokens:
        size += f", on top of {spent.input_tokens:,} sent so far to set up and to count"
    if not isinstance(model, Model) or model.info.endpoint or model.info.engine == "function":
        return f"{size}."  # a timing would be paid for
    work = 0.0
    for trial, cell in long:
        context = cell.contexts[trial.number]
        shared = context.depths[trial.position or 0] if model.info.engine == "trie" else -1.0
        work += context.tokens * (1 - 0.8 * shared) + _STEP_COST * cell.cap(trial)
    fresh, started = model.fresh(), time.perf_counter()
    [timed] = fresh.send([replace(cells[0].prompts[trials[0][0]], at_once=True, max_tokens=1)])
    seconds = work * (time.perf_counter() - started) / timed.input_tokens
    return f"{size}. Roughly {duration(seconds)}, less what the cache holds."
