"""Tools in any vendor's form, as the function tools of Chat Completions, with valid names and types."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from anyorder.chats.records import decoded, first_filled, snake_cased
from anyorder.errors import DataError, brief
from anyorder.files.fields import snake_case
from anyorder.requests.ordering import CACHE_MARKER, is_function, tool_name, without_marker

_LONGEST_NAME = 64
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
# Every framework has a name of its own for a tool's parameters, and for a call's arguments.
_OF_THE_INPUT = re.compile("param|arg(s|ument)|input|schema|^properties$")
_NOT_THE_INPUT = re.compile("output|return|response|result|example")
_DESCRIPTION_KEYS = ("Description", "desc", "summary", "docstring", "doc")
_JSON_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
# BFCL writes the types of Python, Java and JavaScript.
_TYPES = {
    **dict.fromkeys(("dict", "hashmap", "hashtable"), "object"),
    **dict.fromkeys(("tuple", "list", "arraylist", "queue", "stack"), "array"),
    **dict.fromkeys(("any", "str", "char", ""), "string"),
    **dict.fromkeys(("float", "double"), "number"),
    **dict.fromkeys(("int", "long", "short", "byte", "bigint"), "integer"),
    "bool": "boolean",
    **{name: name for name in _JSON_TYPES},
}
_HOLDS_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_NAMES_SCHEMAS = ("properties", "$defs", "definitions")
_GEMINI_TOOLS = ("google_search", "google_maps", "code_execution", "url_context", "file_search")
_NATIVE = ("defer_loading", "allowed_callers", "input_examples", "eager_input_streaming", "namespace")
_FIX = "give each tool a `name`, in OpenAI's, Anthropic's or MCP's form."


def valid_name(name: str) -> str:
    return re.sub("[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME]


def input_keys(holder: dict[str, Any]) -> list[str]:
    """The keys of a tool or a call that are named as parameters or arguments are, and hold some."""
    return [
        key
        for key, value in holder.items()
        if (_OF_THE_INPUT.search(snake_case(key)) or (isinstance(value, dict) and "properties" in value))
        and not _NOT_THE_INPUT.search(snake_case(key))
        and isinstance(value, dict | list | str)
    ]


def valid_schema(schema: Any) -> Any:
    """A schema that is already valid comes back as it was, with its keys in their order."""
    if isinstance(schema, list):
        return [valid_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    valid = dict(schema)
    for key, value in schema.items():
        if key == "type" and isinstance(value, str):
            valid[key] = _TYPES.get(value.lower(), value)
            if valid[key] == "array" and value != "array":
                valid.setdefault("items", {})
        elif key in _HOLDS_SCHEMAS:
            valid[key] = valid_schema(value)
        elif key in _NAMES_SCHEMAS and isinstance(value, dict):
            valid[key] = {name: valid_schema(inner) for name, inner in value.items()}
    return valid


@dataclass(frozen=True)
class ToolList:
    tools: list[dict[str, Any]]  # as they are sent, in the order given
    names: list[str]  # as the user wrote them
    native: dict[str, Any]  # what only their own route takes: see `models/native.py`
    by_name_alone: bool  # one has neither a description nor parameters

    @property
    def others(self) -> list[dict[str, Any]]:
        """The tools that are not functions."""
        return [tool for _, tool in self.native.get("other_tools", ())]

    def sent_name(self, name: str) -> str:
        """Also for a tool that was called earlier and is no longer listed."""
        return tool_name(self.tools[self.names.index(name)]) if name in self.names else valid_name(name)

    def own_name(self, sent: str) -> str:
        """A name that the model made up stays as it is."""
        pairs = zip(self.names, self.tools, strict=True)
        return next((name for name, tool in pairs if tool_name(tool) == sent), sent)

    def description(self, name: str) -> str:
        return str(self.tools[self.names.index(name)]["function"].get("description", ""))

    def only(self, names: list[str]) -> "ToolList":
        kept = [at for at, name in enumerate(self.names) if name in names]
        return replace(self, tools=[self.tools[at] for at in kept], names=[self.names[at] for at in kept])


def _flattened(
    listed: Any, space: dict[str, Any] | None = None
) -> Iterator[tuple[str | None, dict[str, Any]]]:
    """Each tool, with its name if it is a function."""
    if not isinstance(listed, list):
        raise DataError(f"the tools are {brief(listed)}, not a list.", _FIX)
    for number, tool in enumerate(listed, start=1):
        if not isinstance(tool, dict):
            raise DataError(f"tool {number} is {brief(tool)}.", _FIX)
        kind, fields = tool.get("type"), snake_cased(tool)
        tool = {key: value for key, value in tool.items() if key != "namespace"}
        tool |= {"namespace": space} if space else {}
        built_in = [key for key in fields if key.startswith(_GEMINI_TOOLS) and fields[key] is not None]
        is_gemini = fields.get("function_declarations") or (kind is None and "name" not in tool and built_in)
        if is_gemini:
            yield from _flattened(fields.get("function_declarations") or [])
            yield from ((None, {"type": key}) for key in built_in)
        elif kind == "namespace":
            yield from _flattened(tool.get("tools"), {key: tool[key] for key in tool if key != "tools"})
        elif is_function(tool):
            function = tool | tool["function"] if isinstance(tool.get("function"), dict) else tool
            if not isinstance(function.get("name"), str) or not function["name"].strip():
                raise DataError(f"tool {number} has no name.", _FIX)
            yield (f"{space.get('name')}." if space else "") + function["name"], function
        else:
            yield None, tool


def _distinct_valid_names(names: list[str]) -> dict[str, str]:
    """Valid names are kept. The result does not depend on the order of the list."""
    sent = {name: name for name in names if valid_name(name) == name}
    for name in sorted(set(names) - set(sent)):
        candidate, number = valid_name(name), 1
        while candidate in sent.values():
            number += 1
            candidate = f"{valid_name(name)[: _LONGEST_NAME - len(str(number)) - 1]}_{number}"
        sent[name] = candidate
    return sent


def _of_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    """From each parameter's own schema by name, which may say `"required": true`."""
    required = [name for name, schema in parameters.items() if schema.get("required") is True]
    properties = {
        name: {key: value for key, value in schema.items() if key != "required" or isinstance(value, list)}
        for name, schema in parameters.items()
    }
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _schema(name: str, given: dict[str, Any]) -> dict[str, Any]:
    keys = [key for key in input_keys(given) if given[key]]
    keys = [key for key in _SCHEMA_KEYS if key in keys][:1] or keys
    fix = "give them as one JSON Schema object, under `parameters`."
    if len(keys) > 1:
        raise DataError(f"the parameters of {brief(name)} may be under any of {brief(keys)}.", fix)
    if not keys or not (schema := decoded(given[keys[0]])):
        return {"type": "object", "properties": {}}
    if not isinstance(schema, dict):
        raise DataError(f"the `{keys[0]}` of {brief(name)} are {brief(schema)}.", fix)
    if keys == ["inputSchema"] and list(schema) == ["json"]:  # Amazon Bedrock's
        return _schema(name, {"parameters": schema["json"]})
    is_by_name = "properties" not in schema and all(isinstance(each, dict) for each in schema.values())
    return _of_parameters(schema) if is_by_name else schema


def _function_tool(name: str, given: dict[str, Any]) -> dict[str, Any]:
    function = {
        "name": name,
        "description": given.get("description", first_filled(given, _DESCRIPTION_KEYS)),
        "parameters": valid_schema(_schema(name, given)),
        "strict": given.get("strict"),
    }
    filled = {key: value for key, value in function.items() if value is not None}
    return {"type": "function", "function": filled}


def _native_fields(given: dict[str, Any]) -> dict[str, Any]:
    fields = {key: given[key] for key in _NATIVE if given.get(key) is not None}
    if "namespace" in fields:
        fields["name"] = given["name"]
    if given.get("type") == "function" and "output_schema" in given:
        fields["output_schema"] = given["output_schema"]
    if "function" in given and not input_keys(given["function"]):
        fields["function"] = {"parameters": None}
    return fields


def parse_tools(listed: Any) -> ToolList:
    entries = list(_flattened(listed))
    functions = [(name, given) for name, given in entries if name is not None]
    names = [name for name, _ in functions]
    for name, count in Counter(names).items():
        if count > 1:
            raise DataError(f"{count} tools are named {brief(name)}.", "give each tool its own name.")
    sent = _distinct_valid_names(names)
    tools = [_function_tool(sent[name], given) for name, given in functions]
    loaded = [given for _, given in entries if not given.get("defer_loading")]
    own_fields = {sent[name]: own for name, given in sorted(functions) if (own := _native_fields(given))}
    others = [[at, without_marker(given)] for at, (name, given) in enumerate(entries) if name is None]
    breakpoints = [[at, given[CACHE_MARKER]] for at, given in enumerate(loaded) if given.get(CACHE_MARKER)]
    native = {"tool_fields": own_fields, "other_tools": others, "breakpoints": breakpoints}
    alone = any(not (input_keys(given) or given.get("description")) for _, given in functions)
    return ToolList(tools, names, {key: value for key, value in native.items() if value}, alone)
