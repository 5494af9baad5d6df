"""Stand-ins for hosted models that reason, sample and give no probabilities.

Each refuses what its vendor's newest models refuse, and thinks before it answers, against the cap.
A request must fit the type that the vendor's SDK has for it, and replies and errors are built by its types.

`answer(messages, tools)` takes both in the form of Chat Completions, whatever the route. It returns the
reply's text, or a `Call`, a `Refusal` or a `Filtered`.
"""

import json
import re
from dataclasses import dataclass, field
from pkgutil import resolve_name

from pydantic import TypeAdapter

import anyorder as ao
from tests.support import sdk_types
from tests.support.data import seeded, softmax
from tests.support.stand_in import StandIn, top_tokens


@dataclass
class Call:
    name: str
    arguments: dict = field(default_factory=dict)


@dataclass
class Refusal:
    text: str = "I cannot help with that."


class Filtered:
    """The provider blocks the prompt."""


def last_in_the_alphabet(messages, tools):
    """No position bias: it picks the tool or the option that sorts last."""
    if tools:
        return Call(max(tool["function"]["name"] for tool in tools))
    options = re.findall(r"^([A-Z]+|\d+)[.)] (.*)$", messages[-1]["content"], re.MULTILINE)
    if not options:
        return "A"
    labels = [label for label, _ in sorted(options, key=lambda option: option[1])]
    return f"{labels[0]}) is not it.\n\nANSWER: {labels[-1]}"


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


def _words(messages):
    return sum(len(_text(message.get("content")).split()) for message in messages)


def openai_error(message, param=None, code=None, status=400):
    error = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
    return status, {"error": sdk_types.built("openai.types.shared:ErrorObject", error)}, {}


class Vendor(StandIn):
    kind, path = "openai", ""
    own_fields = ()  # of a request, beyond its SDK's type

    def __init__(self, answer=last_in_the_alphabet, *, thinking=40):
        super().__init__()
        self.answer, self.thinking = answer, thinking
        self.tokens = [0, 0]  # input and output, as billed

    @property
    def flags(self):
        return ["--model", f"{self.kind}:m", "--base-url", self.url + self.path]

    def load(self, **options):
        return ao.load_model(
            f"{self.kind}:m", **{"base_url": self.url + self.path, "cache": False, **options}
        )

    def _refusal(self, message):
        return openai_error(message)

    def _reply(self, route, path, body):
        typed = {name: value for name, value in body.items() if name not in self.own_fields}
        if objection := sdk_types.objection(path, typed):
            return self._refusal(objection)
        reply = route(body)
        return reply if isinstance(reply, tuple) else sdk_types.reply(path, reply)

    def _work(self, messages, tools, cap):
        """The answer (None if the thinking used up the cap), and the input, output and thinking tokens."""
        answer = self.answer(messages, tools)
        if isinstance(answer, Filtered):
            return answer, 0, 0, 0
        read, written = _words(messages), self.thinking + len(str(answer).split())
        if cap is not None and written > cap:
            answer, written = None, cap
        with self._lock:
            self.tokens = [self.tokens[0] + read, self.tokens[1] + written]
        return answer, read, written, min(self.thinking, written)

    def _completion(self, body, cap):
        answer, read, written, thought = self._work(body["messages"], body.get("tools"), cap)
        if isinstance(answer, Filtered):
            return self._filtered()
        message = {"role": "assistant", "content": answer if isinstance(answer, str) else None}
        finish = "length" if answer is None else "stop"
        if isinstance(answer, Refusal):
            message["refusal"] = answer.text
        if isinstance(answer, Call):
            function = {"name": answer.name, "arguments": json.dumps(answer.arguments)}
            message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
            finish = "tool_calls"
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return self._envelope(choice) | {"usage": self._usage(read, written, thought)}

    def _envelope(self, choice):
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": self.revision,
            "choices": [choice],
        }

    def _usage(self, read, written, thought):
        return {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "completion_tokens_details": {"reasoning_tokens": thought},
        }

    def _filtered(self):
        message = "Invalid prompt: your prompt was flagged as potentially violating our usage policy."
        return openai_error(message, code="invalid_prompt")


class OpenAI(Vendor):
    """Its reasoning cannot be turned off, and it takes tools only on the Responses route."""

    def _unsupported(self, body, *names):
        for name in names:
            if name in body and (name, body[name]) != ("temperature", 1):
                message = f"Unsupported parameter: '{name}' is not supported with this model."
                if name == "max_tokens":
                    message += " Use 'max_completion_tokens' instead."
                return openai_error(message, name, "unsupported_parameter")
        return None

    def _v1_chat_completions(self, body):
        if refusal := self._unsupported(body, "max_tokens", "temperature", "logprobs", "n", "stop"):
            return refusal
        if body.get("reasoning_effort") == "none":
            message = "Unsupported value: 'reasoning_effort' does not support 'none' with this model."
            return openai_error(message, "reasoning_effort", "unsupported_value")
        if body.get("tools"):
            return openai_error(
                "Function tools are not supported in /v1/chat/completions. Use /v1/responses."
            )
        return self._completion(body, body.get("max_completion_tokens"))

    def _v1_responses(self, body):
        if refusal := self._unsupported(body, "temperature"):
            return refusal
        if body.get("reasoning", {}).get("effort") == "none":
            message = "Unsupported value: 'none' is not supported with this model."
            return openai_error(message, "reasoning.effort", "unsupported_value")
        if body.get("max_output_tokens", 16) < 16:
            return openai_error("Expected a value >= 16.", "max_output_tokens")
        messages = [{**item, "content": _text(item["content"])} for item in body["input"] if "role" in item]
        tools = [{"type": "function", "function": tool} for tool in body.get("tools", ())]
        answer, read, written, thought = self._work(messages, tools, body.get("max_output_tokens"))
        if isinstance(answer, Filtered):
            return self._filtered()
        output = [{"type": "reasoning", "id": "rs_1", "summary": []}]
        if isinstance(answer, Call):
            call = {"name": answer.name, "arguments": json.dumps(answer.arguments), "call_id": "call_1"}
            output.append({"type": "function_call", **call})
        elif answer is not None:
            part = {"type": "output_text", "text": answer, "annotations": []}
            if isinstance(answer, Refusal):
                part = {"type": "refusal", "refusal": answer.text}
            message = {"id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}
            output.append({"type": "message", **message})
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": self.revision,
            "status": "incomplete" if answer is None else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if answer is None else None,
            "error": None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": read,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": thought},
                "total_tokens": read + written,
            },
        }


class ResponsesOnly(OpenAI):
    def _v1_chat_completions(self, body):
        message = "This model is only supported in v1/responses and not in v1/chat/completions."
        return openai_error(message, "model", status=404)


class Azure(OpenAI):
    """A deployment's address, as the portal shows it."""

    path = "/openai/deployments/m/chat/completions?api-version=2026-06-01"
    tokens_a_minute = 10**6  # a request's cap counts against it

    def _route(self, path):
        return self._deployment if path == self.path else None

    def _deployment(self, body):
        refusal = self._unsupported(body, "max_tokens", "temperature", "logprobs")
        if _words(body["messages"]) + body.get("max_completion_tokens", 0) > self.tokens_a_minute:
            message = "Requests have exceeded token rate limit of your current pricing tier."
            refusal = *openai_error(message, code="429", status=429)[:2], {"Retry-After": "60"}
        return refusal or self._completion(body, body.get("max_completion_tokens"))

    def _filtered(self):
        message = "The response was filtered due to the prompt triggering the content management policy."
        return openai_error(message, "prompt", "content_filter")


class OpenRouter(Vendor):
    """It drops the fields that a model does not take, in silence."""

    path, own_fields = "/api/v1", ("provider", "reasoning")
    # What each provider of the model takes. They get its requests in turn.
    providers = ({"temperature", "reasoning"},)

    def _api_v1_chat_completions(self, body):
        is_strict = body.get("provider", {}).get("require_parameters")
        needed = (
            {"temperature", "reasoning", "logprobs", "response_format"} & set(body) if is_strict else set()
        )
        if not (able := [each for each in self.providers if needed <= each]):
            message = "No endpoints found that can handle the requested parameters."
            return 404, {"error": {"code": 404, "message": message}}, {}
        takes = able[len(self.requests) % len(able)]
        is_quiet = "reasoning" in takes and body.get("reasoning") == {"effort": "none"}
        if "logprobs" in takes and "logprobs" in body and (is_quiet or not self.thinking):
            top = top_tokens(str(body["messages"]), body["top_logprobs"])
            logprobs = {"content": [{**top[0], "top_logprobs": top}]}
            message = {"role": "assistant", "content": top[0]["token"]}
            choice = {"index": 0, "message": message, "finish_reason": "length", "logprobs": logprobs}
            return self._envelope(choice) | {"id": "gen-1"}
        reply = self._completion(body, body.get("max_tokens"))
        return reply if isinstance(reply, tuple) else reply | {"id": "gen-1"}

    def _filtered(self):
        message = 'm requires moderation on its provider. Your input was flagged for "harassment".'
        return 403, {"error": {"code": 403, "message": message, "metadata": {"flagged_input": "..."}}}, {}


def gemini_error(message, status=400, name="INVALID_ARGUMENT", **more):
    return status, [{"error": {"code": status, "message": message, "status": name, **more}}], {}


class Gemini(Vendor):
    """Its OpenAI-style route."""

    kind = "gemini"

    def _refusal(self, message):
        return gemini_error(message)

    def _v1beta_openai_chat_completions(self, body):
        if body.get("logprobs"):
            return gemini_error("Logprobs is not enabled for this model")
        if body.get("reasoning_effort") == "none":
            return gemini_error("Budget 0 is invalid. This model only works in thinking mode.")
        return self._completion(body, body.get("max_tokens"))

    def _usage(self, read, written, thought):
        return {"prompt_tokens": read, "completion_tokens": written - thought, "total_tokens": read + written}

    def _filtered(self):
        choice = {"index": 0, "message": {"role": "assistant"}, "finish_reason": "content_filter"}
        return self._envelope(choice)


def anthropic_error(message, status=400, kind="invalid_request_error", code=None):
    fields = {"type": "error", "error": {"type": kind, "message": message}}
    body = sdk_types.built("anthropic.types.shared:ErrorResponse", fields)
    if code:
        details = TypeAdapter(resolve_name("anthropic.types.shared:ErrorDetails"))
        body["error"]["details"] = details.validate_python({"error_code": code}).model_dump(
            exclude_unset=True
        )
    return status, body, {}


class Anthropic(Vendor):
    kind, largest_cap = "anthropic", 64_000
    own_fields = ("temperature", "top_p")  # of the version that we name, which is older than the SDK's

    def _refusal(self, message):
        return anthropic_error(message)

    def _objection(self, body):
        if "anthropic-version" not in self.requests[-1][2]:
            return "anthropic-version: header is required"
        if "temperature" in body:
            return "`temperature` is deprecated for this model."
        if (cap := body["max_tokens"]) > self.largest_cap:
            return f"max_tokens: {cap} > {self.largest_cap}, the maximum number of output tokens"
        if {message["role"] for message in body["messages"]} - {"user", "assistant"}:
            return "messages: Unexpected role."
        if body["messages"][-1]["role"] != "user":
            return "This model does not support assistant message prefill."
        return None

    def _v1_messages(self, body):
        if objection := self._objection(body):
            return anthropic_error(objection)
        messages = [{"role": "system", "content": body["system"]}] if "system" in body else []
        messages += [{**message, "content": _text(message["content"])} for message in body["messages"]]
        tools = [{"type": "function", "function": tool} for tool in body.get("tools", ())]
        answer, read, written, _ = self._work(messages, tools, body["max_tokens"])
        content = (
            [{"type": "thinking", "thinking": "ANSWER: A? No.", "signature": "s"}] if self.thinking else []
        )
        stop = "max_tokens" if answer is None else "refusal"
        if isinstance(answer, str):
            content, stop = [*content, {"type": "text", "text": answer}], "end_turn"
        elif isinstance(answer, Call):
            call = {"type": "tool_use", "id": "toolu_1", "name": answer.name, "input": answer.arguments}
            content, stop = [*content, call], "tool_use"
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": self.revision,
            "content": content,
            "stop_reason": stop,
            "usage": {
                "input_tokens": read - read // 2,
                "cache_read_input_tokens": read // 2,
                "cache_creation_input_tokens": 0,
                "output_tokens": written,
            },
        }


class Decisions(Vendor):
    """It favours early places, and lists its probabilities from the least to the greatest."""

    kind = "decisions"

    def _v1_decisions(self, body):
        questions = body["questions"]
        if not 1 <= len(questions) <= 400:
            return openai_error("Expected 1 to 400 items.", "questions")
        for question in questions:
            values = [json.dumps(each["value"]) for each in question.get("choices", ())]
            if question["type"] == "choice" and not 2 <= len(set(values)) == len(values) <= 255:
                return openai_error("Expected 2 to 255 unique items.", "choices")
        read = len(json.dumps(body)) // 4
        self.tokens[0] += read
        usage = {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": 0,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read,
        }
        answers = [self._decide(body["input"], each) | {"name": each.get("name")} for each in questions]
        return {"model": self.revision, "answers": answers, "usage": usage}

    def probabilities(self, state, texts):
        return softmax([seeded(str(state), text).normal() - 1.5 * k for k, text in enumerate(texts)])

    def _decide(self, state, question):
        if "declined" in str(question["instructions"]):
            return {"type": "refusal"}
        options = question["choices"]
        values = self.probabilities(state, [each["value"] for each in options])
        listed = [
            each | {"probability": round(p, self.decimals)} for each, p in zip(options, values, strict=True)
        ]
        listed.sort(key=lambda each: each["probability"])
        choice = listed[-1]["value"]
        return {"type": "choice", "choice": choice, "confidence": max(values), "probabilities": listed}


VENDORS = [OpenAI, ResponsesOnly, Azure, OpenRouter, Gemini, Anthropic]
