"""Gemini's contents. Their parts have no type, so each is read as the block that Anthropic has for it."""

import json
from typing import Any

from anyorder.chats import objects
from anyorder.chats.messages import Message, MessageContent, is_text_part
from anyorder.chats.objects import GEMINI
from anyorder.chats.records import snake_cased
from anyorder.files.records import Record


class _Block(dict[str, Any]):
    """No mutator changes a call, a result or a picture, so it is written back as the part that it was."""

    part: Record


def is_content(item: Any) -> bool:
    parts = item.get("parts") if isinstance(item, dict) and "content" not in item else None
    return isinstance(parts, list) and not any(isinstance(part, dict) and "type" in part for part in parts)


def _translated(part: Record) -> Record | None:
    """The API writes its keys in camel case, and its SDKs in snake case."""
    if call := snake_cased(part.get("function_call")):
        block = {"id": call.get("id"), "name": call.get("name"), "input": call.get("args") or {}}
        if part.get("thought_signature"):
            block["extra_content"] = {"google": {"thought_signature": part["thought_signature"]}}
        return {"type": "tool_use", **block}
    if result := snake_cased(part.get("function_response")):
        text = json.dumps(result.get("response") or {}, ensure_ascii=False, default=str)
        return {"type": "tool_result", "tool_use_id": result.get("id"), "content": text}
    data = snake_cased(part.get("inline_data"))
    if str(data.get("mime_type")).startswith("image/") and "data" in data:
        source = {"type": "base64", "media_type": data["mime_type"], "data": data["data"]}
        return {"type": "image", "source": source}
    return None


def _block(part: Any) -> Any:
    if is_text_part(part):
        return {"type": "text", **part}
    if (translated := _translated(snake_cased(part))) is None:
        return part
    block = _Block(translated)
    block.part = part
    return block


def _part(block: Any) -> Any:
    if isinstance(block, _Block):
        return block.part
    return {key: value for key, value in block.items() if key != "type"} if is_text_part(block) else block


def read_parts(parts: Any) -> Any:
    return list(map(_block, parts)) if isinstance(parts, list) else parts


def write_parts(content: MessageContent) -> list[Any]:
    return [{"text": content}] if isinstance(content, str) else list(map(_part, content or ()))


def read(item: Any) -> Message:
    """A content may leave its role out, and is then the user's."""
    message = objects.read({"role": "user", **item} if isinstance(item, dict) else item, GEMINI)
    return Message(message.role, read_parts(message.content), message.fields)


def write(message: Message) -> Record:
    role = "model" if message.role == "assistant" else message.role
    return objects.write(message, GEMINI) | {"role": role, "parts": write_parts(message.content)}
