"""The log-probability of each true reply, under an episode's history or a mutated one."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from anyorder.chats.messages import Message
from anyorder.dialogues.episodes import Episode
from anyorder.errors import DataError, ModelError
from anyorder.models.model import Model
from anyorder.models.protocol import PromptError
from anyorder.models.request import Request
from anyorder.reports.progress import Progress


def _request(messages: Sequence[Message], reply: str) -> Request:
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
    return Request.of(user, "\n".join(system), history=tuple(turns), continuations=[reply])


def _is_scored(message: Message) -> bool:
    return message.kind == "assistant" and message.is_speech and bool(message.text.strip())


def requests_of(source: Episode, made: Sequence[Episode], condition: str) -> list[Request]:
    """One for each true reply of `source`, in its order, with what `made` puts before it."""
    by_reply = defaultdict(list)
    for episode in made:
        said = list(episode.context)
        for turn in episode.turns:
            said += turn.prompt
            for message in turn.reply:
                if _is_scored(message):
                    by_reply[message.text].append(_request(said, message.text))
                said.append(message)
    replies = [message.text for turn in source.turns for message in turn.reply if _is_scored(message)]
    if Counter(replies) != {text: len(requests) for text, requests in by_reply.items()}:
        raise DataError(
            f"{condition} changes the replies of episode {source.id}, so they cannot be compared.",
            "use mutators that keep every reply once, as it is.",
        )
    return [by_reply[text].pop(0) for text in replies]


def score(model: Model, ids: Mapping[Request, str], progress: Progress) -> dict[Request, tuple[float, int]]:
    """Each reply's negative log-likelihood and its tokens. `ids` has each request's episode, for errors."""
    progress.stage("Scoring", work=len(ids))
    try:
        replies = dict(zip(ids, model.send(list(ids), lambda *_: progress.advance(1)), strict=True))
    except PromptError as error:
        raise ModelError(f"Episode {list(ids.values())[error.index]}: {error.cause}", error.fix) from None
    for request, reply in replies.items():
        where = f"Episode {ids[request]}"
        if reply.failure:
            raise reply.error()._within(where)
        if reply.missing or not (reply.lengths and math.isfinite(reply.logprobs[0])):
            raise ModelError(f"{where}: the model gave a reply no finite score.", "use another model.")
    return {request: (-reply.logprobs[0], reply.lengths[0]) for request, reply in replies.items()}
