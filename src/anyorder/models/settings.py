"""A request's settings and response format, which each route has its own names for."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

_ROUTES = ("completions", "openrouter", "responses", "messages", "ollama")
# Where each of those routes takes a setting, if it has it.
_PLACES = {
    "temperature": ("temperature", "temperature", "temperature", "temperature", "options.temperature"),
    "top_p": ("top_p", "top_p", "top_p", "top_p", "options.top_p"),
    "max_tokens": ("max_tokens", "max_tokens", "max_output_tokens", "max_tokens", "options.num_predict"),
    "stop": ("stop", "stop", "", "stop_sequences", "options.stop"),
    "seed": ("seed", "seed", "", "", "options.seed"),
    "frequency_penalty": ("frequency_penalty", "frequency_penalty", "", "", "options.frequency_penalty"),
    "presence_penalty": ("presence_penalty", "presence_penalty", "", "", "options.presence_penalty"),
    "reasoning_effort": (
        "reasoning_effort",
        "reasoning.effort",
        "reasoning.effort",
        "output_config.effort",
        "think",
    ),
    "verbosity": ("verbosity", "verbosity", "text.verbosity", "", ""),
    "parallel_tool_calls": ("parallel_tool_calls", "parallel_tool_calls", "parallel_tool_calls", "", ""),
}
_NO_EFFORT: dict[str, dict[str, Any]] = {
    "messages": {"thinking": {"type": "disabled"}},
    "ollama": {"think": False},
}
_GEMINI_NAMES = {"maxoutputtokens": "max_tokens", "stopsequences": "stop"} | {
    name.replace("_", ""): name for name in _PLACES
}
# These have no form on another route. None of them makes a server act, or keep anything.
_OF_ONE_ROUTE = (
    *("max_completion_tokens", "reasoning", "thinking", "enable_thinking", "chat_template_kwargs"),
    *("top_k", "min_p", "repetition_penalty", "logit_bias", "truncation", "provider"),
)


def merged(body: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Objects are merged at every depth, and a field that is None in `extra` is dropped."""
    result = dict(body)
    for name, value in extra.items():
        if value is None:
            result.pop(name, None)
        elif isinstance(value, Mapping) and isinstance(result.get(name), Mapping):
            result[name] = merged(result[name], value)
        else:
            result[name] = value
    return result


def _at(body: Any, place: str) -> Any:
    for name in place.split("."):
        body = body.get(name) if isinstance(body, Mapping) else None
    return body


def _gemini_fields(fields: Any) -> dict[str, Any]:
    """Its REST route writes camelCase, and its SDK snake_case."""
    pairs = fields.items() if isinstance(fields, Mapping) else ()
    return {name.replace("_", "").lower(): value for name, value in pairs}


def _gemini_config(body: Mapping[str, Any]) -> dict[str, Any]:
    return _gemini_fields(body.get("generationConfig") or body.get("generation_config") or body.get("config"))


class Settings(NamedTuple):
    """Those of a logged request, by their names in Chat Completions. `api` is the route that it took."""

    values: Mapping[str, Any]
    api: str = ""

    @classmethod
    def of(cls, body: Mapping[str, Any], api: str = "") -> "Settings":
        config = _gemini_config(body)
        found = [(_GEMINI_NAMES[name], value) for name, value in config.items() if name in _GEMINI_NAMES]
        found += [(name, _at(body, place)) for name, places in _PLACES.items() for place in places if place]
        found += [(name, body.get(name)) for name in _OF_ONE_ROUTE]
        found.append(("max_tokens", body.get("max_completion_tokens")))
        thinking = _gemini_fields(config.get("thinkingconfig"))
        if level := "none" if thinking.get("thinkingbudget") == 0 else thinking.get("thinkinglevel"):
            found.append(("reasoning_effort", str(level).lower()))
        if (only_one := _at(body, "tool_choice.disable_parallel_tool_use")) is not None:
            found.append(("parallel_tool_calls", not only_one))
        values = {name: value for name, value in sorted(found, key=lambda pair: pair[0]) if value is not None}
        if isinstance(thinks := values.get("reasoning_effort"), bool):  # Ollama's
            values = merged(values, {"reasoning_effort": None if thinks else "none"})
        return cls(values, api)

    @property
    def cap(self) -> int | None:
        """Some servers take -1 for none."""
        cap = self.values.get("max_tokens")
        return int(cap) if isinstance(cap, int | float) and 1 <= cap < 2**31 else None

    @property
    def key(self) -> list[Any]:
        """For the cache, which serves a reply under any cap that it fits."""
        return [self.api, merged(self.values, dict.fromkeys(("max_tokens", "max_completion_tokens")))]

    def own_fields(self, api: str) -> dict[str, Any]:
        """Those that only its own route understands. The cap and the effort are left to `placed`."""
        own = self.values if api == self.api else {}
        fields = {name: own[name] for name in _OF_ONE_ROUTE if name in own}
        if isinstance(reasoning := fields.get("reasoning"), Mapping):
            fields["reasoning"] = merged(reasoning, {"effort": None}) or None
        return merged({}, fields | {"max_completion_tokens": None})


def placed(values: Mapping[str, Any], route: str) -> dict[str, Any]:
    """As fields of that route's body, without those that it lacks and those that are None."""
    fields: dict[str, Any] = {}
    for name, value in values.items():
        place = _PLACES[name][_ROUTES.index(route)] if name in _PLACES else ""
        if name == "stop" and isinstance(value, str) and place != "stop":
            value = [value]
        if (name, value) == ("reasoning_effort", "none") and route in _NO_EFFORT:
            fields |= _NO_EFFORT[route]
        elif place and value is not None:
            fields = merged(fields, reduce(lambda inner, key: {key: inner}, place.split(".")[::-1], value))
    return fields


def schema_format(schema: Mapping[str, Any], name: str = "reply", **more: Any) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": name, "schema": schema, **more}}


def one_of(labels: Sequence[str]) -> dict[str, Any]:
    return {"type": "string", "enum": list(labels)}


def object_of(properties: Mapping[str, Any]) -> dict[str, Any]:
    """As strict modes want it. A model writes the properties in this order."""
    listed = {"properties": dict(properties), "required": list(properties)}
    return {"type": "object", **listed, "additionalProperties": False}


def schema_in(response_format: Mapping[str, Any]) -> Any:
    """None where it asks only for some JSON object."""
    return _at(response_format, "json_schema.schema")


def response_format_of(body: Mapping[str, Any]) -> dict[str, Any] | None:
    """That of a logged request, in the form of Chat Completions. None for plain text."""
    config = _gemini_config(body)
    for schema in (config.get("responsejsonschema"), body.get("format")):
        if isinstance(schema, Mapping):
            return schema_format(schema)
    if isinstance(schema := config.get("responseschema"), Mapping):
        return schema_format(_from_gemini(schema))
    if config.get("responsemimetype") == "application/json" or body.get("format") == "json":
        return {"type": "json_object"}
    places = ("response_format", "text.format", "output_config.format", "output_format")
    given = next((each for place in places if isinstance(each := _at(body, place), Mapping)), {})
    if given.get("type") == "json_schema" and "json_schema" not in given:
        return {"type": "json_schema", "json_schema": {"name": "reply"} | merged(given, {"type": None})}
    return dict(given) if given.get("type") in ("json_schema", "json_object") else None


def _from_gemini(schema: Any) -> Any:
    """Its own kind of schema names types in capitals."""
    if isinstance(schema, list):
        return list(map(_from_gemini, schema))
    if not isinstance(schema, Mapping):
        return schema
    return {
        name: value.lower() if name == "type" and isinstance(value, str) else _from_gemini(value)
        for name, value in schema.items()
    }
