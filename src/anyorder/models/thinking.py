"""Separating a model's thinking from its answer, where both come in one text."""

import re

_NAME = "(?:seed:)?(?:think|thinking|thought|reasoning)"
# Tags, Mistral's brackets, Kimi's triangles, then the channels of gpt-oss and Gemma.
_OPEN = (
    rf"<{_NAME}>|\[THINK\]|\u25c1think\u25b7|<\|begin_of_thought\|>"
    r"|<\|channel\|>analysis<\|message\|>|<\|channel>thought"
)
_CLOSE = (
    rf"</{_NAME}>|\[/THINK\]|\u25c1/think\u25b7|<\|end_of_thought\|>"
    r"|<\|channel\|>final<\|message\|>|<channel\|>"
    r"|<\|end\|><\|start\|>assistant<\|channel\|>final<\|message\|>"
    r"|<\|end\|><\|start\|>assistant(?:<\|channel\|>commentary)?(?= to=)"
)
# With no group round them, `re` skips straight to the characters that open a marker.
_MARKER = re.compile(f"{_OPEN}|{_CLOSE}", re.IGNORECASE)
_OPENS_A_LINE = re.compile(rf"^[ \t]*(?:{_OPEN})", re.IGNORECASE | re.MULTILINE)
_opens = re.compile(_OPEN, re.IGNORECASE).fullmatch


def split_thinking(reply: str) -> tuple[str, str]:
    """Returns (thinking, answer): the answer is what follows the last end of a thought.

    A thought needs no opening tag, since some chat templates write that themselves. One that opens the
    rest of the reply and never ends was cut off, and leaves no answer. Where nothing follows the last
    thought, the answer is what came before the first.
    """
    ends = [marker.end() for marker in _MARKER.finditer(reply) if not _opens(marker[0])]
    thinking, answer = (reply[: ends[-1]], reply[ends[-1] :]) if ends else ("", reply)
    if unfinished := _OPENS_A_LINE.search(answer):
        thinking, answer = thinking + answer[unfinished.start() :], answer[: unfinished.start()]
    elif not ends:
        return "", reply
    elif not answer.strip() and (first := _MARKER.search(reply)) and _opens(first[0]):
        thinking, answer = reply[first.start() :], reply[: first.start()]
    return _MARKER.sub("", thinking).strip(), answer.strip()


def strip_thinking(reply: str) -> str:
    """The reply without its thinking. A reply with none is returned unchanged."""
    return split_thinking(reply)[1]


def without_own_thinking(answer: str, question: str) -> str:
    """For an answer that is to be judged. It may speak of such tags, or have been asked to write them."""
    if not (first := _MARKER.search(answer)) or _MARKER.search(question):
        return answer
    before = answer[: first.start()]
    line = before.rpartition("\n")[2]
    in_prose = line.strip() if _opens(first[0]) else line.strip() and line[-1] in " `'\""
    return answer if in_prose or before.count("```") % 2 else strip_thinking(answer)
