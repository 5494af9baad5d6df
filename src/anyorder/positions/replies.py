"""Asking a model a cell's prompts, and grading the answers in its replies."""

from collections.abc import Sequence
from dataclasses import replace

from anyorder.errors import ModelError, option
from anyorder.models.protocol import PromptError
from anyorder.models.reply import Reply
from anyorder.models.request import Request
from anyorder.models.thinking import split_thinking, strip_thinking
from anyorder.positions.analysis.grids import GradedReply
from anyorder.positions.analysis.taxonomy import no_answers
from anyorder.positions.conditions import ALONE
from anyorder.positions.models import NamedTokenizer, StudyModel, TextModel
from anyorder.positions.plan import Cell, PlannedPrompt
from anyorder.positions.tasks import grading
from anyorder.reports.progress import Progress

ROOM = 4096  # tokens on top of a task's cap, for a reply that outgrows it
_OFTEN = 0.25  # once this share of a batch needed the room, later prompts get it at once


class Asker:
    """Runs one model's cells. Each distinct prompt is asked once, or twice if its reply needs more room.

    A task's cap is for a bare answer, and one that it cuts is graded as it stands. Thinking must not use the
    cap up, nor a hosted model's preamble: those replies get `ROOM`, and fail if they outgrow that too.
    """

    def __init__(self, study_model: StudyModel, model: TextModel, progress: Progress) -> None:
        self._study_model, self._model, self._progress = study_model, model, progress
        self._hosted = not model.limits.has_tokenizer
        self._always_room = False
        self._thinks_unseen: bool | None = None  # its thoughts have no opening tag; None until it is tried
        self._known: dict[Request, Reply] = {}

    def run(self, cell: Cell) -> list[GradedReply]:
        # The short prompts go first: they show cheaply whether the model needs room, or answers at all.
        short = [trial for trial in cell.prompts if trial.condition == ALONE]
        self._ask(cell, short)
        if self._reveals_thinking(cell, short):
            self._ask_again(cell, {cell.prompts[trial]: trial for trial in short[1:]})
        controls = [self._graded(cell, trial) for trial in short]
        if all(reply["failure"] for reply in controls):
            raise no_answers(self._model.info.name, controls)._within(f"Task {cell.task.name}")
        self._ask(cell, [trial for trial in cell.prompts if trial.condition != ALONE])
        return [self._graded(cell, trial) for trial in cell.prompts]

    def _ask(self, cell: Cell, trials: Sequence[PlannedPrompt]) -> None:
        new = {cell.prompts[trial]: trial for trial in trials if cell.prompts[trial] not in self._known}
        self._progress.advance(len(trials) - len(new))
        self._generate(cell, new, room=self._always_room)
        if not self._always_room:
            self._ask_again(cell, new)

    def _ask_again(self, cell: Cell, asked: dict[Request, PlannedPrompt]) -> None:
        again = {prompt: asked[prompt] for prompt in asked if self._needs_room(cell, self._known[prompt])}
        if again and not self._study_model.is_function:
            self._always_room = len(again) >= _OFTEN * len(asked)
            self._progress.expect(len(again))
            self._generate(cell, again, room=True)

    def _needs_room(self, cell: Cell, generated: Reply) -> bool:
        if not generated.truncated or generated.failure:
            return False
        thinks = self._thinks_unseen or strip_thinking(generated.text) != generated.text
        return thinks or (self._hosted and cell.settings.max_tokens is None)

    def _reveals_thinking(self, cell: Cell, short: Sequence[PlannedPrompt]) -> bool:
        """Some chat templates open the thought themselves, so one that is cut looks like a rambling answer.

        If every short prompt's reply is cut, one of them gets room, once, to see whether a thought ends.
        """
        has_had_room = self._always_room or self._study_model.is_function
        if has_had_room or self._thinks_unseen is not None or cell.settings.max_tokens:
            return False
        if not all(self._known[cell.prompts[trial]].truncated for trial in short):
            return False
        prompt = cell.prompts[short[0]]
        cut = self._known[prompt]
        self._progress.expect(1)
        self._generate(cell, {prompt: short[0]}, room=True)
        self._thinks_unseen = strip_thinking(self._known[prompt].text) != self._known[prompt].text
        if not self._thinks_unseen:
            self._known[prompt] = cut
        return self._thinks_unseen

    def _request(self, cell: Cell, trial: PlannedPrompt, *, room: bool) -> Request:
        context, cap, limits = cell.contexts[trial.number], cell.cap(trial), self._model.limits
        if room:
            free = limits.window - (context.most_tokens if limits.reply_in_window else 0)
            cap = int(max(cap, min(cap + ROOM, free)))
        return replace(cell.prompts[trial], at_once=True, max_tokens=cap, expected=context.example.answers[0])

    def _generate(self, cell: Cell, trials: dict[Request, PlannedPrompt], *, room: bool) -> None:
        if not trials:
            return
        requests = [self._request(cell, trial, room=room) for trial in trials.values()]
        try:
            generated = self._model.send(requests, lambda *_: self._progress.advance(1))
        except PromptError as error:
            number = list(trials.values())[error.index].number
            raise error._within(f"Task {cell.task.name}, example {number}") from None
        self._known.update(zip(trials, generated, strict=True))

    def _failure(self, cell: Cell, generated: Reply, answer: str) -> str | None:
        if generated.failure:
            return generated.failure
        if generated.truncated and (self._study_model.is_function or self._needs_room(cell, generated)):
            return "truncated"
        return "empty" if generated.text.strip() and not answer else None  # it only thought

    def _tokens(self, cell: Cell, trial: PlannedPrompt, generated: Reply) -> int:
        """The prompt's length as the model reports it, or else as it was counted."""
        counter, planned = self._study_model.counter, cell.contexts[trial.number].tokens
        is_named = isinstance(counter, NamedTokenizer)
        if is_named and (self._study_model.is_function or not generated.input_tokens):
            return counter.count_tokens([cell.prompts[trial]])[0]
        if not generated.input_tokens:
            return planned
        # Another model's tokenizer can be a third off without anything having been cut.
        if trial.position is not None and generated.input_tokens < (0.6 if is_named else 0.9) * planned:
            raise ModelError(
                f"The server read {generated.input_tokens:,} of the {planned:,} tokens of a prompt, "
                "so it cut it.",
                "raise its context length"
                + (f", or give a {option('tokenizer')} that is closer to the model's." if is_named else "."),
            )
        return generated.input_tokens

    def _graded(self, cell: Cell, trial: PlannedPrompt) -> GradedReply:
        prompt = cell.prompts[trial]
        generated, context = self._known[prompt], cell.contexts[trial.number]
        example, last = context.example, len(context.slots) - 1
        thinking, answer = split_thinking(generated.text)
        failure = self._failure(cell, generated, answer)
        return {
            "task": cell.task.name,
            "length": cell.length,
            "example": trial.number,
            "condition": trial.condition,
            "position": None if trial.position is None else trial.position / last,
            "depth": None if trial.position is None else context.depths[trial.position],
            "last_position": None if trial.last_position is None else trial.last_position / last,
            "left_out": trial.left_out,
            "tokens": self._tokens(cell, trial, generated),
            "reply": answer,
            "thinking": thinking,
            "score": None if failure else grading.grade(example, answer, prompt.user),
            "failure": failure,
            "detail": generated.detail,
            "cut": generated.truncated,
            "logprob": next(iter(generated.logprobs), None),
            "answer": example.answers[0],
            "piece": example.separator.join(example.pieces),
            "question": example.question,
            "prompt": prompt.user,
        }
