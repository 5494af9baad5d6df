"""Reading the tool calls in a local model's text.

A chat template shows how its model writes a call. So one known call is put through it, and a reader is
trusted only if it reads that call back. A form that none can read is refused, never taken for "no call".
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from anyorder.models.reply import ToolCall
from anyorder.models.thinking import strip_thinking
from anyorder.orders import common_length

Tools = Sequence[Mapping[str, Any]]
# Takes a reply and the tools offered. Returns the text and the calls, or raises ValueError on a bad call.
CallReader = Callable[[str, Tools], tuple[str, Sequence[ToolCall]]]

_NAME, _ARGUMENTS = "count_herons", {"river": "Wye", "days": 3}
_PROPERTIES = {
    "river": {"type": "string", "description": "Which river."},
    "days": {"type": "integer", "description": "How many days."},
}
_TOOL = {
    "type": "function",
    "function": {
        "name": _NAME,
        "description": "Counts herons.",
        "parameters": {"type": "object", "properties": _PROPERTIES, "required": ["river"]},
    },
}
_QUESTION = {"role": "user", "content": "How many?"}
_CALL = {"id": "call12345", "type": "function", "function": {"name": _NAME, "arguments": _ARGUMENTS}}
_SPECIAL_TOKENS = r"(?:\s*<\|\w+\|>)*\s*"


def _call(name: Any, arguments: Any) -> ToolCall:
    if not isinstance(name, str):
        raise ValueError("a call has no name")
    return ToolCall(
        name, arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    )


def _read_declared(tokenizer: Any, reply: str, tools: Tools) -> tuple[str, list[ToolCall]]:
    """By the `response_template` that newer tokenizers carry."""
    message = tokenizer.parse_response(reply, prefix="", tools=list(tools))
    functions = [call.get("function", call) for call in message.get("tool_calls") or ()]
    return message.get("content") or "", [_call(f.get("name"), f.get("arguments", {})) for f in functions]


def _read_json(opener: str, reply: str, tools: Tools) -> tuple[str, list[ToolCall]]:
    """After each `opener` stands {"name": ..., "arguments": ...}, or a list of those.

    With no opener, as in Llama 3, a call is the whole reply.
    """
    if opener:
        text, *pieces = reply.split(opener)
    elif bare := re.match(rf'{_SPECIAL_TOKENS}(?=[\[\s]*\{{\s*"(name|type)")', reply):
        text, pieces = "", [reply[bare.end() :]]
    else:
        return reply, []
    calls = []
    for piece in pieces:
        value, _ = json.JSONDecoder().raw_decode(piece.lstrip())
        for each in value if isinstance(value, list) else [value]:
            if not isinstance(each, dict):
                raise ValueError("a call is not an object")
            calls.append(_call(each.get("name"), each.get("arguments", each.get("parameters", {}))))
    return text.strip(), calls


def _read_named(opener: str, reply: str, tools: Tools) -> tuple[str, list[ToolCall]]:
    """After each `opener` stand a name and, after some markup, the arguments as JSON."""
    text, *pieces = reply.split(opener)
    calls = []
    for piece in pieces:
        if not (head := re.match(r"\s*([\w.-]+)[^{]*", piece)):
            raise ValueError("a call has no name")
        calls.append(_call(head[1], json.JSONDecoder().raw_decode(piece, head.end())[0]))
    return text.strip(), calls


def _read_xml(reply: str, tools: Tools) -> tuple[str, list[ToolCall]]:
    """<function=NAME><parameter=KEY>VALUE</parameter></function>, as Qwen3.5 writes."""
    functions = re.findall(r"<function=([^>\n]+)>(.*?)</function>", reply, re.DOTALL)
    if len(functions) != max(reply.count("<function="), reply.count("<tool_call>")):
        raise ValueError("a call is not closed")
    schemas = {tool["function"]["name"]: tool["function"].get("parameters") or {} for tool in tools}
    calls = []
    for name, body in functions:
        arguments = dict(re.findall(r"<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>", body, re.DOTALL))
        for key, value in arguments.items():
            if schemas.get(name, {}).get("properties", {}).get(key, {}).get("type") != "string":
                with contextlib.suppress(ValueError):
                    arguments[key] = json.loads(value.lower() if value in ("True", "False") else value)
        calls.append(_call(name, arguments))
    return re.split("<tool_call>|<function=", reply)[0].strip(), calls


def _candidates(example: str, tokenizer: Any) -> Iterator[CallReader]:
    if getattr(tokenizer, "response_template", None):
        yield partial(_read_declared, tokenizer)
    if as_json := re.search(r'(\[\s*)?\{\s*"', example):
        yield partial(_read_json, example[: as_json.start()].strip())
        if opener := example[: as_json.start()].rpartition(_NAME)[0].strip():
            yield partial(_read_named, opener)
    yield _read_xml


def find_call_reader(render: Callable[..., str], tokenizer: Any) -> tuple[CallReader | None, str]:
    """A reader for this model's calls, or else None and the reason."""
    try:
        asked = render([_QUESTION], [_TOOL])
        if _NAME not in asked:
            return None, "its chat template has no place for them"
        called = {"role": "assistant", "content": "", "tool_calls": [_CALL]}
        answered = render([_QUESTION, called], [_TOOL], to_answer=False)
    except Exception as error:  # a template can raise anything
        return None, f"its chat template fails on them ({error})"
    # The prompt may open a thought that the example lacks, so the two can part in the middle of a tag.
    start = len(re.sub(r"<[^<>]*$", "", asked[: common_length(asked, answered)]))
    example = strip_thinking(answered[start:])
    # A template that never writes calls back may still tell the model how to write them.
    if _NAME not in example and "<tool_call>" in asked and '"arguments"' in asked:
        return partial(_read_json, "<tool_call>"), ""
    for reader in _candidates(example, tokenizer):
        with contextlib.suppress(ValueError):
            calls = reader(example, [_TOOL])[1]
            if [(call.name, json.loads(call.arguments)) for call in calls] == [(_NAME, _ARGUMENTS)]:
                return reader, ""
    return None, "it writes calls in a form that anyorder cannot read"
