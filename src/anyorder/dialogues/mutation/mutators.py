"""The built-in mutators: ParlAI's seven, and the history perturbations of Sankar et al. 2019."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from anyorder.chats.messages import Message, MessageContent, is_text_part, is_thinking
from anyorder.dialogues.episodes import Episode, Turn
from anyorder.errors import check_count, check_share

Utterance = tuple[Message, ...]  # a message, with the results of its tool calls


@dataclass(frozen=True, kw_only=True)
class MutatorOptions:
    preserve_context: bool = True
    keep: int = 1
    drop_rate: float = 0.3

    def __post_init__(self) -> None:
        check_count("keep", self.keep, least=1)
        check_share("drop_rate", self.drop_rate)


def _shuffled(items: Sequence[Any], generator: Random) -> list[Any]:
    result = list(items)
    generator.shuffle(result)
    return result


def _by_line(change: Callable[[list[str]], list[str]]) -> Callable[[str], str]:
    return lambda text: "\n".join([" ".join(change(line.split(" "))) for line in text.split("\n")])


def word_reverse(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """Reverses the words of each line of the context and the prompts."""
    yield episode.map_text(_by_line(lambda words: words[::-1]))


def word_shuffle(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """Shuffles the words of each line of the context and the prompts."""
    yield episode.map_text(_by_line(lambda words: _shuffled(words, generator)))


def _lines_shuffled(part: Episode, generator: Random) -> Episode:
    """Each text keeps its number of lines, and the prompt its last line."""
    lines: list[str] = []

    def note(text: str) -> str:
        lines.extend(text.split("\n"))
        return text

    part.map_text(note)
    moving = len(lines) - any(m.is_speech and m.content is not None for m in part.turns[0].prompt)
    shuffled = iter(_shuffled(lines[:moving], generator) + lines[moving:])
    return part.map_text(lambda text: "\n".join([next(shuffled) for _ in text.split("\n")]))


def context_shuffle(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """Shuffles the lines of the context, and all but the last line of each prompt."""
    first = _lines_shuffled(Episode(episode.turns[:1], episode.context), generator)
    later = (_lines_shuffled(Episode((turn,)), generator).turns[0] for turn in episode.turns[1:])
    yield Episode((*first.turns, *later), first.context, episode.fields)


def _prompts_moved(
    episode: Episode, move: Callable[[list[Utterance]], list[Utterance]], options: MutatorOptions
) -> Episode:
    prompts, context = [turn.prompt for turn in episode.turns], episode.context
    if not options.preserve_context:
        prompts[0], context = context + prompts[0], ()
    moved = move(prompts)
    if not options.preserve_context and moved[0] is prompts[0]:  # it came out on top again
        moved[0], context = episode.turns[0].prompt, episode.context
    return Episode(tuple(map(Turn, moved, (turn.reply for turn in episode.turns))), context, episode.fields)


def episode_reverse(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """Reverses the prompts; the replies stay, and so answer other prompts."""
    yield _prompts_moved(episode, lambda prompts: prompts[::-1], options)


def episode_shuffle(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """Shuffles the prompts; the replies stay, and so answer other prompts."""
    yield _prompts_moved(episode, lambda prompts: _shuffled(prompts, generator), options)


def last_turn(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """One episode for each turn, with no earlier turns."""
    for index, turn in enumerate(episode.turns):
        yield episode.of_turn(index, turn, None if options.preserve_context or not index else ())


def _with_history(episode: Episode) -> Iterator[tuple[int, list[Message], Turn]]:
    """Each turn, with all that was said before its reply."""
    said: list[Message] = []
    for index, turn in enumerate(episode.turns):
        said += turn.prompt
        yield index, list(said), turn
        said += turn.reply


def _is_plain(message: Message) -> bool:
    return message.is_speech and not message.calls


def _spoken(message: Message) -> MessageContent:
    """Its content for another turn. Servers take a block of thinking only in the turn that it came from."""
    if isinstance(message.content, str | None):
        return message.content
    return [part for part in message.content if is_text_part(part) or not is_thinking(part)]


def _as_one(messages: list[Message], fields: Mapping[str, Any]) -> Message:
    if len(messages) == 1 and messages[0].role == "user":
        return messages[0]
    text = "\n".join(message.text for message in messages)
    pictures = [part for m in messages for part in m.parts if not (is_text_part(part) or is_thinking(part))]
    return Message("user", [*pictures, {"type": "text", "text": text}] if pictures else text, fields)


def flatten(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """One episode for each turn, whose prompt holds all earlier prompts and replies as lines."""
    for index, said, turn in _with_history(episode):
        prompt: list[Message] = []
        # Tool calls and their results stay messages, out of the reach of later mutators.
        for plain, group in itertools.groupby(said, _is_plain):
            run = list(group)
            latest = bool(turn.prompt) and run[-1] is turn.prompt[-1]
            prompt += [_as_one(run, run[-1].fields if latest else {})] if plain else run
        yield episode.of_turn(index, Turn(tuple(prompt), turn.reply))


def _utterances(messages: list[Message]) -> list[Utterance]:
    utterances: list[Utterance] = []
    for message in messages:
        utterances.append((message,))
        if message.kind == "tool":
            calls = [k for k, said in enumerate(utterances[:-1]) if not all(map(_is_plain, said))]
            start = max(calls, default=-2)
            utterances[start:] = [sum(utterances[start:], ())]
    return utterances


def _texts_moved(said: list[Utterance], move: Callable[[list[Message]], list[Message]]) -> list[Utterance]:
    """The speakers keep their turns, or a model would react to a chat that is malformed."""
    slots = [k for k, (m, *more) in enumerate(said[:-1]) if not more and _is_plain(m) and m.kind != "system"]
    result = list(said)
    for slot, message in zip(slots, move([said[k][0] for k in slots]), strict=True):
        if message is not said[slot][0]:
            result[slot] = (replace(said[slot][0], content=_spoken(message)),)
    return result


def _perturbed(episode: Episode, change: Callable[[list[Utterance]], list[Utterance]]) -> Iterator[Episode]:
    for index, said, turn in _with_history(episode):
        prompt = tuple(message for utterance in change(_utterances(said)) for message in utterance)
        yield episode.of_turn(index, Turn(prompt, turn.reply))


def history_shuffle(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """One episode for each turn, with both speakers' utterances before the latest one shuffled."""
    return _perturbed(episode, lambda said: _texts_moved(said, lambda texts: _shuffled(texts, generator)))


def history_reverse(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """One episode for each turn, with both speakers' utterances before the latest one reversed."""
    return _perturbed(episode, lambda said: _texts_moved(said, lambda texts: texts[::-1]))


def history_drop_first(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """One episode for each turn, without the first utterance, unless it is the only one."""
    return _perturbed(episode, lambda said: said[1:] or said)


def history_drop_last(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """One episode for each turn, without the latest utterance, unless it is the only one."""
    return _perturbed(episode, lambda said: said[:-1] or said)


def history_keep_last(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """One episode for each turn, with only the latest utterances (--keep)."""
    return _perturbed(episode, lambda said: said[-options.keep :])


def history_drop_words(episode: Episode, generator: Random, options: MutatorOptions) -> Iterator[Episode]:
    """One episode for each turn, with both speakers' words dropped at random (--drop-rate)."""
    drop = _by_line(lambda words: [word for word in words if generator.random() >= options.drop_rate])
    # Once for each utterance, so that the turns of a conversation still share their start.
    thinned = {id(message): message.map_text(drop) for message in episode.messages[len(episode.context) :]}
    return _perturbed(episode, lambda said: [tuple(thinned[id(m)] for m in utterance) for utterance in said])


# Each with what it takes from a model, as the verdicts of `history` name it.
BUILT_IN = {
    context_shuffle: "the order of the context",
    episode_reverse: "which prompt a reply answers",
    episode_shuffle: "which prompt a reply answers",
    flatten: "who said what",
    last_turn: "the history",
    word_reverse: "word order",
    word_shuffle: "word order",
    history_shuffle: "turn order",
    history_reverse: "turn order",
    history_drop_first: "the first utterance",
    history_drop_last: "the latest utterance",
    history_keep_last: "the history before the last {keep}",
    history_drop_words: "the dropped words",
}
