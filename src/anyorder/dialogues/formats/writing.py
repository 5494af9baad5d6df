"""Episodes to files, in any of the formats."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from anyorder.chats import objects, responses
from anyorder.dialogues.episodes import Episode, checked_episodes
from anyorder.dialogues.formats import chats, parlai_writing
from anyorder.dialogues.formats.layouts import layout_of
from anyorder.errors import DataError, check_one_of, warn
from anyorder.files import atomic
from anyorder.files.inputs import PathLike, ending
from anyorder.files.records import Form, Record
from anyorder.files.text import is_text
from anyorder.files.writers import write_records
from anyorder.formatting import counted

FORMATS = ("messages", "sharegpt", "parlai", "input")


def _write_parlai(file: BinaryIO, episodes: Iterable[Episode], *, from_parlai: bool) -> None:
    lost: Counter[str] = Counter()
    for episode in episodes:
        own: set[str] = set()
        try:
            text = parlai_writing.write(episode, own.add)
        except DataError as error:
            raise error._within(f"Episode {episode.id}") from None
        if not is_text(text):
            raise DataError(f"Episode {episode.id} holds half of a surrogate pair.", "remove that character.")
        file.write(text.encode())
        if from_parlai:  # there, a history is lines with no speakers, and the first lines are context
            own -= {parlai_writing.LINES_AS_CONTEXT, parlai_writing.SPEAKERS}
        lost.update(sorted(own))
    for what, count in lost.items():
        warn(f"ParlAI text cannot hold {what}: lost in {counted(count, 'episode')}.")


def _as_chats(episodes: Iterable[Episode], format: str) -> Iterator[Record]:
    renamed: set[str] = set()
    key, keys = ("conversations", objects.SHAREGPT) if format == "sharegpt" else ("messages", objects.CHAT)
    foreign = 0
    for episode in episodes:
        if format == "sharegpt":
            foreign += any(m.calls or not isinstance(m.content, str) for m in episode.messages)
        else:
            foreign += any(m.fields.get("from") == "function_call" for m in episode.messages)
        if key in episode.fields:
            raise DataError(f"Episode {episode.id} has a field {key!r} of its own.", "rename that field.")
        first = {"id": episode.fields["id"]} if "id" in episode.fields else {}
        messages = map(responses.with_opaque_items, chats.in_order(episode))
        yield {**first, key: [objects.write(each, keys, renamed.add) for each in messages], **episode.fields}
    for key in sorted(renamed):
        warn(f"The format needs the name {key!r}, so messages' fields of that name became 'original_{key}'.")
    if foreign:
        warn(
            f"The {format} format spells tool calls and parts differently. They were kept as they are, in "
            f"{counted(foreign, 'episode')}."
        )


def _as_read(episodes: Iterable[Episode]) -> Iterator[Record]:
    """An episode that was not read from a JSON record is written as messages."""
    unjudged = 0
    for episode in episodes:
        layout = layout_of(episode)
        if not layout.holders:
            yield from _as_chats([episode], "messages")
        elif (record := layout.write(episode)) is None:
            unjudged += 1
        else:
            yield record
    if unjudged:
        left_out = counted(unjudged, "episode")
        warn(f"Left out {left_out} of earlier turns: a row's preference is about its last reply.")


def write_to(
    file: BinaryIO, episodes: Iterable[Episode], format: str, form: Form, *, from_parlai: bool = False
) -> None:
    """`form` says whether JSON comes in lines or as one list."""
    if format == "parlai":
        _write_parlai(file, episodes, from_parlai=from_parlai)
    else:
        write_records(_as_read(episodes) if format == "input" else _as_chats(episodes, format), form, file)


def names_lines(path: PathLike | None) -> bool:
    """Whether the file is named as JSON Lines."""
    return ending(path) in ("jsonl", "ndjson")


def form_for(format: str, path: PathLike | None, like: Form | None = None) -> Form:
    """A file named as JSON Lines gets lines. Otherwise it is `like` the input, or else as its name says.

    Failing all that, ShareGPT is one list and the others come in lines.
    """
    if names_lines(path):
        return Form("jsonl")
    return like or Form("json" if ending(path) == "json" or format == "sharegpt" else "jsonl")


def write_episodes(episodes: Iterable[Episode], path: PathLike, *, format: str = "messages") -> None:
    """Write "messages", "sharegpt", "parlai", or "input" for the layout that each episode was read from.

    ParlAI text has no place for most fields, which a warning names. With "input", ParlAI's logged
    conversations and episodes that you built yourself are written as messages, and FbDialog as ParlAI text.
    """
    check_one_of("format", format, FORMATS)
    rest = checked_episodes(episodes)
    first = list(itertools.islice(rest, 1))
    if format == "input" and first and layout_of(first[0]).format == "parlai":
        format = "parlai"
    with atomic.writing_bytes(path) as file:
        write_to(file, itertools.chain(first, rest), format, form_for(format, path))
