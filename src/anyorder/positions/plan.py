"""Every prompt of a study, settled or refused before a model runs."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from anyorder import orders
from anyorder.errors import AnyOrderError, DataError, brief, check_count, check_one_of, check_share, option
from anyorder.formatting import counted
from anyorder.models.protocol import TokenCounter
from anyorder.models.request import Request
from anyorder.positions import conditions, shapes
from anyorder.positions.conditions import ALONE, PLAIN, QUESTION_FIRST, RANKED, REORDERINGS, SORTED, WITHOUT
from anyorder.positions.examples import Example, Task
from anyorder.positions.tasks import contexts, grading
from anyorder.positions.tasks.contexts import Context, Supply
from anyorder.positions.tasks.prompts import prompt_for

EXAMPLES, POSITIONS, LENGTH = 10, 9, 400
MAX_POSITIONS = 201
_SUFFIXES = {"": 1, "k": 1000, "m": 1_000_000}


def _parse_lengths(given: Iterable[int | str]) -> list[int]:
    """Numbers, or texts such as "4k" and "500,2k". Sorted, and each once."""
    lengths = set()
    for item in given:
        if not isinstance(item, str):
            check_count("A length", item, least=1)
            lengths.add(int(item))
            continue
        for part in item.split(","):
            # No leading zero: "32,000" must not be read as two lengths.
            match = re.fullmatch(r"(?!0\d)(\d{1,9}(?:\.\d{1,3}(?=[km]))?)([km]?)", part.strip().lower())
            if not match or not float(match[1]):
                raise DataError(
                    f"{brief(item)} is not a length.",
                    "give whole numbers of tokens, such as 500, or thousands, such as 4k.",
                )
            lengths.add(round(float(match[1]) * _SUFFIXES[match[2]]))
    return sorted(lengths)


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    num_examples: int = EXAMPLES
    positions: int = POSITIONS
    lengths: Sequence[Any] = ()  # given as numbers or as texts such as "4k", and kept as numbers
    remedies: Sequence[str] = ()
    max_tokens: int | None = None
    margin: float = shapes.MARGIN
    seed: int = 0
    prompt: str | None = None  # the user's template
    tokenizer: str | None = None

    def __post_init__(self) -> None:
        check_count("num_examples", self.num_examples, least=2)
        check_count("positions", self.positions, least=3, most=MAX_POSITIONS)
        if not self.positions % 2:
            raise DataError(
                f"{self.positions} positions have no middle one.", "give an odd number from 3 up."
            )
        check_count("max_tokens", self.max_tokens, least=1, optional=True)
        check_count("seed", self.seed, least=0)
        check_share("margin", self.margin)
        remedies = [part.strip() for remedy in self.remedies for part in str(remedy).split(",")]
        for remedy in remedies:
            check_one_of("remedy", remedy, conditions.REMEDIES)
        object.__setattr__(self, "lengths", _parse_lengths(self.lengths))
        object.__setattr__(self, "remedies", list(dict.fromkeys(remedies)))

    def lengths_of(self, task: Task) -> Sequence[int | None]:
        return self.lengths or [None if task.whole else LENGTH]

    def positions_of(self, task: Task) -> int:
        """A short list that is used whole has fewer positions. One too short for three is padded instead."""
        if self.lengths or task.distractors is None or task.distractors < 2:
            return self.positions
        return min(self.positions, task.distractors // 2 * 2 + 1)

    def cap(self, example: Example) -> int:
        return self.max_tokens or example.max_tokens

    def check_tasks(self, tasks: Sequence[Task]) -> None:
        reorderings = [name for name in self.remedies if name in REORDERINGS]
        if reorderings and not any(task.ranked for task in tasks):
            raise DataError(
                f"{reorderings[0]} reorders passages by a retriever's ranking, and these tasks have none.",
                f"give your questions and their retrieved passages with {option('retrieval', 'FILE')}.",
            )
        for task in tasks:
            if task.available is not None and task.available < self.num_examples:
                raise DataError(
                    f"{task.material} has {counted(task.available, 'example')}, not {self.num_examples}.",
                    f"use {option('num_examples', task.available)}, or give more."
                    if task.available > 1
                    else "give at least two.",
                )


@dataclass(frozen=True)
class PlannedPrompt:
    """One prompt of one example."""

    number: int  # of the example
    condition: str
    position: int | None = None  # of the piece; of the first one, where they are apart
    last_position: int | None = None  # of the last piece, where they are apart
    left_out: int | None = None  # the piece that a control lacks


def trials_of(number: int, example: Example, task: Task, settings: StudySettings) -> Iterator[PlannedPrompt]:
    positions = settings.positions_of(task)
    for condition in (PLAIN, QUESTION_FIRST) if QUESTION_FIRST in settings.remedies else (PLAIN,):
        yield from (PlannedPrompt(number, condition, position) for position in range(positions))
    yield from (PlannedPrompt(number, control) for control in (ALONE, WITHOUT))
    if len(example.pieces) > 1:
        for first, last in itertools.permutations((0, positions // 2, positions - 1), 2):
            yield PlannedPrompt(number, conditions.APART, first, last)
        if not task.ranked:  # any one of several gold passages may be enough
            for piece in range(len(example.pieces)):
                yield PlannedPrompt(number, conditions.WITHOUT_ONE, left_out=piece)
    if task.ranked and settings.remedies:
        baselines = [PLAIN, SORTED] if any(name in REORDERINGS for name in settings.remedies) else [PLAIN]
        yield from (PlannedPrompt(number, RANKED[name]) for name in (*baselines, *settings.remedies))


def _prompt_of(trial: PlannedPrompt, context: Context) -> Request:
    pieces = context.example.pieces
    if trial.position is not None:
        units = context.units(trial.position, trial.last_position)
    elif trial.condition == ALONE:
        units = list(pieces)
    elif trial.condition == WITHOUT:
        units = list(context.filler)
    elif trial.left_out is not None:
        units = [*context.filler, *pieces[: trial.left_out], *pieces[trial.left_out + 1 :]]
    elif trial.condition == RANKED[SORTED]:
        units = sorted(context.as_ranked())
    else:
        reorderings = {RANKED[name]: reorder for name, reorder in REORDERINGS.items()}
        units = reorderings.get(trial.condition, list)(context.as_ranked())
    question_first = trial.condition in (QUESTION_FIRST, RANKED[QUESTION_FIRST])
    return prompt_for(context.example, units, context.template, question_first=question_first)


@dataclass(frozen=True)
class Cell:
    """One task at one length. With no length, its material is used whole."""

    task: Task
    length: int | None
    contexts: Sequence[Context]
    settings: StudySettings

    @cached_property
    def prompts(self) -> dict[PlannedPrompt, Request]:
        return {
            trial: _prompt_of(trial, context)
            for number, context in enumerate(self.contexts)
            for trial in trials_of(number, context.example, self.task, self.settings)
        }

    def cap(self, trial: PlannedPrompt) -> int:
        return self.settings.cap(self.contexts[trial.number].example)


def make_example(task: Task, number: int, seed: int) -> Example:
    example = task.make(orders.row_random(seed, f"{task.name}:{number}"), number)
    if not isinstance(example, Example):
        raise DataError(f"the task returned {brief(example)}.", "return an anyorder.Example.")
    try:
        re.compile(grading.lookalikes(example.lookalike or ""))
    except (re.error, TypeError, AttributeError) as error:
        raise DataError(
            f"its lookalike is {brief(example.lookalike)}: {error}.", "give a regular expression."
        ) from None
    return example


def _check_window(context: Context, counter: TokenCounter, task: Task, settings: StudySettings) -> None:
    """Near the window, every prompt is counted."""
    limits, example = counter.limits, context.example
    reply = settings.cap(example) if limits.reply_in_window else 0
    longest = context.tokens
    if context.most_tokens + reply > limits.window:
        prompts = [_prompt_of(trial, context) for trial in trials_of(0, example, task, settings)]
        longest = max(counter.count_tokens(prompts))
    if longest + reply > limits.window:
        raise _past_the_window(longest, reply, limits.window)


def _past_the_window(prompt: int, reply: int, window: float) -> DataError:
    with_reply = f" and a reply of {reply}" if reply else ""
    return DataError(
        f"a prompt of {prompt:,} tokens{with_reply} would pass the model's context window of {window:,.0f}.",
        f"give smaller {option('lengths')}.",
    )


def make_cells(
    name: str, counter: TokenCounter, tasks: Iterable[Task], settings: StudySettings
) -> list[Cell]:
    """`name` is the model's. A task's cells come by rising length."""
    if max(settings.lengths, default=0) > counter.limits.window:
        raise _past_the_window(max(settings.lengths), 0, counter.limits.window)._within(name)
    cells = []
    for task in tasks:
        by_length: dict[int | None, list[Context]] = {length: [] for length in settings.lengths_of(task)}
        for number in range(settings.num_examples):
            try:
                supply = Supply(make_example(task, number, settings.seed), settings.prompt)
                for length, built in by_length.items():
                    built.append(contexts.build(supply, counter, length, settings.positions_of(task)))
                    _check_window(built[-1], counter, task, settings)
            except AnyOrderError as error:
                raise error._within(f"{name}, task {task.name}, example {number}") from None
        cells += [Cell(task, length, built, settings) for length, built in by_length.items()]
    return cells
