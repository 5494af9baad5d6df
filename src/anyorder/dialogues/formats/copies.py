"""Fields that repeat a conversation, such as the rendered `text` of a training row, after it was mutated.

A field is searched as JSON text, so that a list of messages in another layout is one more rendering.
"""

import itertools
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from anyorder.chats.messages import Message
from anyorder.dialogues.episodes import Episode
from anyorder.dialogues.formats.layouts import layout_of

_LONG = 12  # characters; a shorter text could be in another field by chance
_LONGEST_JOINT = 100  # characters that a template writes between two messages
_TOKENS = re.compile(r"(\w+_)?(input_ids|token_ids|attention_mask)|(prompt|completion|chosen|rejected)_ids")
_BESIDE_TOKENS = ("labels", "position_ids", "completion_mask", "assistant_masks")
_ONE_WORD = re.compile(r"[\w./-]*", re.ASCII)  # such as an id or a label
_AFTER_PROSE = re.compile(r"(?<!\\)\b\w+,? $")
_AFTER_SPEAKER = re.compile(r"(?i:user|human|\[INST\])(?:\\n|[^\w ]|end_header_id)* ?$")

Spelling = Callable[[str], str]


class _CannotFollow(Exception):
    """The field repeats the conversation in a way that cannot be rebuilt."""


def _escaped(text: str, *, ensure_ascii: bool = False) -> str:
    return json.dumps(text, ensure_ascii=ensure_ascii)[1:-1]


# In the field's JSON text: as it is, and in a field that holds JSON text itself.
_SPELLINGS: tuple[Spelling, ...] = (
    _escaped,
    lambda text: _escaped(_escaped(text)),
    lambda text: _escaped(_escaped(text, ensure_ascii=True)),
)


def _loose(text: str) -> str:
    """JSON text, whatever its white space and its Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", re.sub(r"\\[nrt]", " ", text)).split())


def _loosely(text: str) -> str:
    return _loose(_escaped(text))


def _spoken(episode: Episode) -> list[Message]:
    return [message for message in episode.messages if message.text.strip()]


def _views(messages: Sequence[Message]) -> Iterator[list[int]]:
    """The parts of a conversation that a field may hold, by their indices."""
    kinds = [message.kind for message in messages]
    prompts = [index for index, kind in enumerate(kinds) if kind == "user"]
    context = len(list(itertools.takewhile("system".__eq__, kinds)))
    yield from (list(range(context)), prompts[:1], prompts[-1:])
    for start, end in itertools.product((0, context), (len(kinds), max(prompts, default=-1) + 1)):
        yield list(range(start, end))


def _find(text: str, said: str, start: int) -> int:
    """A short one must stand as whole words."""
    if len(said) >= _LONG or said not in text:
        return text.find(said, start)
    match = re.compile(rf"(?:(?<![\w\\])|(?<=\\[nt])){re.escape(said)}(?!\w)").search(text, start)
    return match.start() if match else -1


def _split(text: str, messages: Sequence[Message], spell: Spelling) -> tuple[list[int], list[str]]:
    """The messages that the text holds in their order, and what stands before, between and after them."""
    found, gaps, at = [], [], 0
    for index, message in enumerate(messages):
        said = spell(message.text.strip())
        if (start := _find(text, said, at)) >= 0:
            found.append(index)
            gaps.append(text[at:start])
            at = start + len(said)
    return found, [*gaps, text[at:]]


def _is_copy(found: Sequence[int], gaps: Sequence[str], messages: Sequence[Message]) -> bool:
    """A reference answer that works the question into a sentence is none."""
    for place, index in enumerate(found):
        said, lead = messages[index].text.strip(), gaps[place][-_LONGEST_JOINT:]
        if messages[index].kind in ("user", "system") and (
            (index + 1 in found and len(gaps[place + 1]) < _LONGEST_JOINT)
            or (len(said) >= _LONG and not _AFTER_PROSE.search(lead))
            or (" " in said and list(gaps) == ['"', '"'])
            or _AFTER_SPEAKER.search(lead)
        ):
            return True
    return False


def _joints(messages: Sequence[Message]) -> list[tuple[str, str]]:
    return list(itertools.pairwise(["start", *(message.kind for message in messages), "end"]))


def _rebuilt(
    found: list[int], gaps: list[str], before: Sequence[Message], after: Sequence[Message]
) -> tuple[list[Message], list[str]]:
    """The messages that take the place of those found, and the gaps around them."""
    views = [new for old, new in zip(_views(before), _views(after), strict=True) if old == found]
    if _joints(before) == _joints(after):
        changed = {index for index, old in enumerate(before) if old.text != after[index].text}
        if len(found) > 1 and not views and not changed <= set(found):
            raise _CannotFollow
        return [after[index] for index in found], gaps
    # Between two speakers, a template always writes the same.
    written = set(zip(_joints([before[index] for index in found]), gaps, strict=True))
    held, template = [after[index] for index in views[0]] if views else [], dict(written)
    if len(template) < len(written) or not template.keys() >= set(_joints(held)):
        raise _CannotFollow
    return held, [template[joint] for joint in _joints(held)]


def _rendering(value: Any, messages: Sequence[Message]) -> tuple[Spelling, list[int], list[str]] | None:
    """None where the value is no copy."""
    if not isinstance(value, str | list) or (isinstance(value, str) and _ONE_WORD.fullmatch(value)):
        return None
    text = json.dumps(value, ensure_ascii=False, default=str)
    splits = [(spell, *_split(text, messages, spell)) for spell in _SPELLINGS]
    splits.append((_loosely, *_split(_loose(text), messages, _loosely)))
    spell, found, gaps = max(splits, key=lambda split: len(split[1]))
    return (spell, found, gaps) if _is_copy(found, gaps, messages) else None


def _holds_a_copy(value: Any, messages: Sequence[Message]) -> bool:
    if isinstance(value, dict):
        return any(_holds_a_copy(inner, messages) for inner in value.values())
    return _rendering(value, messages) is not None


def _followed(value: Any, before: Sequence[Message], after: Sequence[Message]) -> Any:
    if isinstance(value, dict):
        return {key: _followed(inner, before, after) for key, inner in value.items()}
    if (rendering := _rendering(value, before)) is None:
        return value
    spell, found, gaps = rendering
    if spell is _loosely:
        raise _CannotFollow
    held, joints = _rebuilt(found, gaps, before, after)
    texts = [*(spell(message.text.strip()) for message in held), ""]
    # A second copy in the same text would stay as it was.
    gone = {message.text.strip() for message in before} - {message.text.strip() for message in after}
    if any(len(said) >= _LONG and spell(said) in gap for said in gone for gap in gaps):
        raise _CannotFollow
    try:
        return json.loads("".join(itertools.chain(*zip(joints, texts, strict=True))))
    except ValueError:
        raise _CannotFollow from None


def with_copies_following(source: Episode, made: list[Episode], dropped: Counter[str]) -> Iterator[Episode]:
    """`made` came from `source`. `dropped` counts each copy that could not be rewritten."""
    layout, before = layout_of(source), _spoken(source)
    own = {"id", "tools", "functions", *layout.holders, *layout.verdict}
    others = {name: value for name, value in source.fields.items() if name not in own}
    tokens = [name for name in others if _TOKENS.fullmatch(name)]
    tokens += [name for name in _BESIDE_TOKENS if tokens and name in others]
    copies = [name for name, value in others.items() if name in tokens or _holds_a_copy(value, before)]
    for episode in made:
        # A mutator may have seen to a field itself.
        stale = [name for name in copies if episode.fields.get(name) is others[name]]
        if not stale or episode.messages == source.messages:
            yield episode
            continue
        fields = {name: value for name, value in episode.fields.items() if name not in stale}
        for name in stale:
            with suppress(_CannotFollow):
                if name not in tokens:
                    fields[name] = _followed(others[name], before, _spoken(episode))
            if name not in fields:
                dropped[name] += 1
                if "." in name and name not in layout.record:  # a nested field is emptied, not removed
                    fields[name] = None
        yield replace(episode, fields={name: fields[name] for name in episode.fields if name in fields})
