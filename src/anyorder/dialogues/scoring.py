"""The log-probability of each true reply, under an episode's history or a mutated one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from anyorder.chats.messages import Message
from anyorder.dialogues.episodes import Episode
from anyorder.errors import DataError, ModelError
from anyorder.models.model import Model
from anyorder.models.protocol import PromptError
from anyorder.models.reply import Reply
from anyorder.models.request import Request
from anyorder.reports.progress import Progress
from anyorder.stats import Floats

ScoringRequest = tuple[Request, str]  # and the reply to score


def _prompt(messages: Sequence[Message]) -> Request:
    """Many chat templates want the speakers in turn, so neighbours of one kind are joined."""
    system: list[str] = []
    turns: list[tuple[str, str]] = []
    for message in messages:
        role = "assistant" if message.kind == "assistant" else "user"
        if message.kind == "system" and not turns:
            system.append(message.transcript)
        elif turns and turns[-1][0] == role:
            turns[-1] = role, f"{turns[-1][1]}\n{message.transcript}"
        else:
            turns.append((role, message.transcript))
    user = turns.pop()[1] if turns and turns[-1][0] == "user" else ""
    return Request.of(user, "\n".join(system), history=tuple(turns))


def is_scored(message: Message) -> bool:
    return message.kind == "assistant" and message.is_speech and bool(message.text.strip())


def requests_of(source: Episode, made: Sequence[Episode], condition: str) -> list[ScoringRequest]:
    """One for each true reply of `source`, in its order, with what `made` puts before it."""
    prompted: list[tuple[str, Request]] = []
    for episode in made:
        said = list(episode.context)
        for turn in episode.turns:
            said += turn.prompt
            for message in turn.reply:
                prompted += [(message.text, _prompt(said))] if is_scored(message) else []
                said.append(message)
    replies = [message.text for turn in source.turns for message in turn.reply if is_scored(message)]
    if sorted(text for text, _ in prompted) != sorted(replies):
        raise DataError(
            f"{condition} changes the replies of episode {source.id}, so they cannot be compared.",
            "use mutators that keep every reply once, as it is.",
        )
    prompts: dict[str, list[Request]] = {}
    for text, prompt in reversed(prompted):
        prompts.setdefault(text, []).append(prompt)
    return [(prompts[text].pop(), text) for text in replies]


@dataclass(frozen=True)
class ReplyLosses:
    """For each reply, through all episodes."""

    nll: Floats
    tokens: Floats


def score(
    model: Model,
    conditions: Sequence[Sequence[Sequence[ScoringRequest]]],
    names: Sequence[str],
    progress: Progress,
) -> list[ReplyLosses]:
    """`conditions` hold each episode's requests. One batch, in which equal requests are asked once."""
    owners = {
        q: name for episodes in conditions for name, asked in zip(names, episodes, strict=True) for q in asked
    }
    distinct = list(owners)
    progress.stage("Scoring", work=len(distinct))
    try:
        results = model.send(
            [replace(prompt, continuations=[reply]) for prompt, reply in distinct],
            lambda *_: progress.advance(1),
        )
    except PromptError as error:
        raise ModelError(f"Episode {owners[distinct[error.index]]}: {error.cause}", error.fix) from None
    scores: dict[ScoringRequest, Reply] = dict(zip(distinct, results, strict=True))
    for request, result in scores.items():
        if result.failure:
            raise result.error()._within(f"Episode {owners[request]}")
        if result.missing or not (result.lengths and np.isfinite(result.logprobs[0])):
            raise ModelError(
                f"Episode {owners[request]}: the model gave a reply no finite score.", "use another model."
            )
    return [
        ReplyLosses(
            np.array([-scores[q].logprobs[0] for asked in episodes for q in asked]),
            np.array([scores[q].lengths[0] for asked in episodes for q in asked], dtype=np.float64),
        )
        for episodes in conditions
    ]
