"""Solvers and scorers for Inspect AI, which finds them by entry point as `anyorder/NAME`."""

import copy
import logging
import math
import warnings
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict
from functools import cache, partial
from statistics import fmean
from typing import Any

from inspect_ai.model import ChatMessageAssistant, ChatMessageSystem, ChatMessageUser, ModelOutput, get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Choices, Generate, Solver, TaskState, multiple_choice, solver
from inspect_ai.util import collect

import anyorder as ao
from anyorder.choices.readers.replies import ReplyParser
from anyorder.models.thinking import strip_thinking

_NO_ANSWER = ("max_tokens", "model_length", "content_filter")  # reasons for which a reply ended
_SCORER = "anyorder/order_dependence"
_UNREADABLE = "Some replies name no one option or were cut off, and cast no vote."
_TIED = 'Some votes are tied, and a hash of the content settles them: see "tied" in metadata["anyorder"].'

logger = logging.getLogger(__name__)


def _label(position: int) -> str:
    """As Inspect labels options: A to Z, and then numbers from 1."""
    return chr(ord("A") + position) if position < 26 else str(position - 25)


def _right_labels(target: Target) -> list[str]:
    """As Inspect's `choice` scorer reads a target: "b", "A,B" and "AB" are all labels."""
    words = " ".join(target).replace(",", " ").upper().split()
    return [label for word in words for label in ([word] if word.isnumeric() else word)]


def _decision(state: TaskState) -> ao.Decision:
    """An option's id is its label in the sample."""
    if not state.choices:
        raise ao.DataError(f"Sample {state.sample_id!r} has no choices.", "use a multiple-choice task.")
    if len(_right_labels(state.target)) > 1:
        raise ao.DataError(
            f"Sample {state.sample_id!r} has the target {list(state.target)}, which is more than one label.",
            "use a task with one right letter for each sample.",
        )
    options = tuple(ao.Option(_label(each.original_position), each.value) for each in state.choices)
    return ao.Decision(str(state.sample_id), "", ao.Criterion("choice", state.user_prompt.text, options))


async def _ask(ask: Solver, state: TaskState, generate: Generate, listing: ao.Decision) -> TaskState:
    """A copy of `state`, answered with its options in the listing's order."""
    shown = copy.deepcopy(state)
    shown.choices = Choices([option.description for option in listing.criterion.options])
    return await ask(shown, generate)


def _position_picked(state: TaskState) -> int | None:
    """Inspect's own reading would count an answer that the reply goes on to take back."""
    if state.output.empty or state.output.stop_reason in _NO_ANSWER:
        return None
    texts = [choice.value for choice in state.choices]
    parser = ReplyParser([_label(position) for position in range(len(texts))], texts)
    return parser.by_rule(strip_thinking(state.output.completion))


@solver
def order_proof_choice(
    *, method: str = "fast", template: str | None = None, cot: bool = False, max_tokens: int | None = None
) -> Solver:
    """In place of `multiple_choice()`: asks in a few orders that ignore the sample's own, and takes the vote.

    `method` is one of anyorder's. The other options are those of `multiple_choice()`. The sample's
    `metadata["anyorder"]` gets the votes. A sample with no readable reply is scored as unanswered.
    """
    ask = multiple_choice(template=template, cot=cot, max_tokens=max_tokens)
    say_once = cache(logger.warning)
    # Each sample would bring its own warning, which speaks of a reader that the user has never seen.
    warnings.filterwarnings("ignore", ".*the reader returned None", ao.AnyOrderWarning)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        async def reader(listings: Sequence[ao.Decision]) -> list[int | None]:
            asked = await collect(*(_ask(ask, state, generate, listing) for listing in listings))
            positions = [_position_picked(each) for each in asked]
            if None in positions:
                say_once(_UNREADABLE)
            return positions

        decision = _decision(state)
        [answer] = await ao.Decider(reader, method, skip_bad=True).adecide([decision])
        state.metadata["anyorder"] = answer.to_dict()
        if answer.tied:
            say_once(_TIED)
        completion = ""  # which Inspect's `choice` scorer takes for no answer
        if answer.choice is not None:
            for position, name in enumerate(decision.criterion.option_ids):
                state.choices.mark_choice(position, name == answer.choice)
            completion = f"ANSWER: {answer.choice}"
        state.output = ModelOutput.from_content(str(state.model), completion)
        state.messages.append(ChatMessageAssistant(content=completion))
        return state

    return solve


@solver
def rotated_choice(
    *, template: str | None = None, cot: bool = False, max_tokens: int | None = None
) -> Solver:
    """In place of `multiple_choice()`: also asks in every other rotation, and again in the order given.

    The task's own scorer sees the first reply alone. The `order_dependence` metrics are added to the log.
    """
    ask = multiple_choice(template=template, cot=cot, max_tokens=max_tokens)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        rotations = ao.all_rotations(_decision(state))
        listings = [*rotations, rotations[0]]
        others = await collect(*map(partial(_ask, ask, state, generate), listings[1:]))
        state = await ask(state, generate)
        positions = [_position_picked(each) for each in (state, *others)]
        *picks, repeat = [
            None if position is None else listing.criterion.option_ids[position]
            for listing, position in zip(listings, positions, strict=True)
        ]
        orders = [list(listing.criterion.option_ids) for listing in rotations]
        state.metadata["anyorder"] = {"orders": orders, "picks": picks, "repeat": repeat}
        state.scores = {**(state.scores or {}), _SCORER: _score(state, state.target)}
        return state

    return solve


def _score(state: TaskState, target: Target) -> Score:
    """NaN leaves a sample out of a metric. Options with the same text count as one."""
    asked: dict[str, Any] = state.metadata.get("anyorder", {})
    if "picks" not in asked:
        raise ao.DataError("The sample was not asked in several orders.", "use the solver `rotated_choice`.")
    texts = {_label(choice.original_position): choice.value for choice in state.choices}
    given, *rotated, repeat = [texts.get(pick) for pick in (*asked["picks"], asked["repeat"])]
    flips = [text != given for text in rotated if text is not None]
    is_paired = flips and given is not None and repeat is not None
    flip_rate, noise_floor = (fmean(flips), float(repeat != given)) if is_paired else (math.nan, math.nan)
    right = texts.get("".join(_right_labels(target)))
    hits = [text == right for text in (given, *rotated)]
    value = {
        "flip_rate": flip_rate,
        "noise_floor": noise_floor,
        "order_effect": flip_rate - noise_floor,
        "rotated_accuracy": math.nan if right is None else fmean(hits),
        "circular_accuracy": math.nan if right is None else float(all(hits)),
        "failed_share": fmean(text is None for text in (given, *rotated, repeat)),
    }
    return Score(value=value, explanation=f"Picked {asked['picks']}, and {asked['repeat']} on the repeat.")


@scorer(metrics={"*": [mean(), stderr()]})
def order_dependence() -> Scorer:
    """The metrics of `rotated_choice`. A question gives one value, so errors are clustered by it."""

    async def score(state: TaskState, target: Target) -> Score:
        return _score(state, target)

    return score


def _judge(model: str | None, criteria: str | list[str] | None, policy: str | None) -> ao.Judge:
    """With no policy, it asks an Inspect model: `model`, else the role "grader", else the one under test."""

    async def grader(messages: Sequence[dict[str, str]]) -> dict[str, Any]:
        kinds = {"system": ChatMessageSystem, "user": ChatMessageUser}
        asked: list[Any] = [kinds[each["role"]](content=each["content"]) for each in messages]
        output = await (get_model(model) if model else get_model(role="grader")).generate(asked)
        return {"content": output.completion, "finish_reason": output.stop_reason}

    if policy and criteria:
        raise ao.DataError(
            "Both a policy and criteria were given.", "keep one: a policy has its own criteria."
        )
    return ao.Judge.load(policy, model) if policy else ao.Judge(grader, criteria)


async def _judged(verdict: Awaitable[Any], value: Callable[[Any], float]) -> Score:
    """With no verdict, the sample is in no metric."""
    try:
        result = await verdict
    except ao.ModelError as error:
        logger.warning("A sample is left unscored. %s", error)
        return Score.unscored(explanation=str(error))
    return Score(value=value(result), metadata={"anyorder": asdict(result)})


def _question(state: TaskState) -> Any:
    if isinstance(state.input, str):
        return state.input
    return [{"role": message.role, "content": message.text} for message in state.input]


@scorer(metrics=[mean(), stderr()])
def order_proof_compare(
    *, criteria: str | list[str] | None = None, model: str | None = None, policy: str | None = None
) -> Scorer:
    """The output against the target, in both orders: 1 for a win, a half for a tie, and 0 for a loss."""
    judge, points = _judge(model, criteria, policy), {"a": 1.0, "tie": 0.5, "b": 0.0}

    async def score(state: TaskState, target: Target) -> Score:
        if not target.text.strip():
            raise ao.DataError(f"Sample {state.sample_id!r} has no target.", "give it an answer to beat.")
        verdict = judge.acompare(_question(state), state.output.completion, target.text)
        return await _judged(verdict, lambda compared: points[compared.winner])

    return score


@scorer(metrics=[mean(), stderr()])
def order_proof_score(
    levels: Any = None,
    *,
    criteria: str | list[str] | None = None,
    model: str | None = None,
    policy: str | None = None,
) -> Scorer:
    """The output's expected level, from 0, with the levels read up and down. A target is its reference.

    `levels` is a list from the worst, or a rubric. By default it is the sample's `metadata["rubric"]`, or
    else the policy's.
    """
    judge = _judge(model, criteria, policy)

    async def score(state: TaskState, target: Target) -> Score:
        rubric = levels or state.metadata.get("rubric")
        verdict = judge.ascore(
            _question(state), state.output.completion, rubric, reference=target.text or None
        )
        return await _judged(verdict, lambda scored: scored.score)

    return score
