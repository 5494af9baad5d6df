"""What a server's error means: whether it may pass, how much it fails, and what the user should do."""

import contextlib
import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from anyorder.errors import option
from anyorder.masking import masked
from anyorder.models import retries
from anyorder.models.protocol import ComplaintError, PromptError, Refused, RequestFailed, Unavailable
from anyorder.models.remote.endpoints import Endpoint
from anyorder.models.retries import TransientFault


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


_SHARED_CONTEXT = "Context size has been exceeded"  # by llama-server's slots together
_SPENT = _pattern(
    "insufficient.(quota|credits)",
    "billing_(hard_limit|error|not_active)",
    "credit.balance.(is too low|exhausted)",
    "_(spend|usage)_limit_exceeded",
)
_SPEND_LIMIT = _pattern("spend_limit_reached", "reached your specified .{0,20}usage limits")
# Anthropic's. Most come as a 400, though no request can pass.
_ACCOUNT = _pattern(
    "organization_on_hold",
    "organization has been disabled",
    "cmek_(key_disabled|key_network_blocked|not_approved)",
    "key_creator_not_member",
    "inference_geo_required",
    "user_profile_(required|not_billable|billing_not_authorized)",
    "linked_billing_required",
    "billing_unavailable",
)
_TOKEN_RATE = _pattern("token rate limit")  # Azure's, also through a gateway
NO_PROVIDER = "no endpoints found that can handle the requested parameters"  # OpenRouter's, with a 404
_QUOTA = _pattern("exceeded your current quota")  # final at OpenAI; at Gemini, often a limit by the minute
_PASSING_QUOTA = _pattern("RESOURCE_EXHAUSTED", "PerMinute", "retryDelay", r"retry in \d")
_LASTING_QUOTA = _pattern("PerDay", r"limit: 0\b")
_WAIT_IN_BODY = _pattern(r'(?:"retryDelay": *"|retry in )(\d+(?:\.\d+)?)s')
_TOO_LONG = _pattern(
    "context[ _](length|size|window|limit)",
    "max_tokens_exceeded",
    "maximum model length",
    "max-model-len",
    "prompt (is )?too long",
    "input token count.*exceeds",
    "request too large",
)
_FILTERED = _pattern(
    "content.?(filter|policy|management)", "moderation", "flagged", "ResponsibleAI", "PROHIBITED_CONTENT"
)
_CAP_TOO_HIGH = _pattern(r"max_\w*tokens.{0,40}(too large|>|at most|less than)")
_WRONG_KEY = _pattern("API.KEY.(NOT.VALID|INVALID|EXPIRED)", "pass a valid API key")  # Gemini's, with a 400
_UNKNOWN_MODEL = _pattern("model_not_found", "not a valid model", "model.{0,80}(does not exist|not found)")

_ECHOES = ("input", "flagged_input", "body")


class NotFound(ComplaintError):
    """The server has no such route or model."""


class CapCounted(ComplaintError, Unavailable):
    """A rate limit that counts a request's cap on tokens as if the reply had used it all."""


def _message(body: str) -> str:
    """The server's own words, the field at fault, and at OpenRouter the words of the provider behind it."""
    try:
        inner = json.loads(body)
    except (ValueError, RecursionError):
        return " ".join(body.split())
    inner = inner[0] if isinstance(inner, list) and inner else inner  # Gemini's come in a list
    notes = []
    for key in ("error", "detail", "message"):
        if isinstance(inner, dict):
            metadata = inner.get("metadata")
            notes += [inner.get("param"), metadata.get("raw") if isinstance(metadata, dict) else None]
            inner = inner.get(key) or inner
    said = inner if isinstance(inner, str) else json.dumps(inner)
    about = [f"({note})" for note in notes if isinstance(note, str) and note not in said]
    return " ".join(" ".join([said, *about]).split())


def _asked_wait(body: str, headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        with contextlib.suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * scale)
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return max(map(float, _WAIT_IN_BODY.findall(body)), default=None)


def _without_echo(body: str) -> str:
    """An error may quote the request. A prompt about a credit balance must not read as a spent account."""

    def cleaned(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name not in _ECHOES}

    try:
        return json.dumps(json.loads(body, object_hook=cleaned), ensure_ascii=False)
    except (ValueError, RecursionError):
        return body


def error_inside(reply: Any) -> tuple[int, str] | None:
    """The status and body of an error that came with a 200, as OpenRouter's can."""
    reply = reply[0] if isinstance(reply, list) and reply else reply
    if not isinstance(reply, dict):
        return None
    choices = reply.get("choices")
    first = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
    error = reply.get("error") or first.get("error")
    if not error and first.get("finish_reason") == "error":
        error = "the reply ended in an error"
    if not error:
        return None
    code = error.get("code") if isinstance(error, dict) else None
    status = int(str(code)) if re.fullmatch(r"[45]\d\d", str(code)) else 500
    return status, json.dumps({"error": error})


def diagnose(status: int, body: str, headers: Mapping[str, str], route: str, endpoint: Endpoint) -> Exception:
    text = masked(_without_echo(body), endpoint.key)
    message, wait = _message(text), _asked_wait(text, headers)
    said = message[:300].rstrip(".")
    cause = f"{endpoint.url}{route} answered {status}: {said}."
    crowded = status == 429 or (status == 402 and wait is not None) or _SHARED_CONTEXT in said
    if status == 401 or (status == 400 and _WRONG_KEY.search(text)):
        return _wrong_key(endpoint)
    if fix := fix_for_account(status, text, has_wait=wait is not None):
        return Unavailable(cause, fix)
    if status in (400, 403, 422, 451, 500) and _FILTERED.search(text):
        return RequestFailed(cause, "reword the text, or use another provider.").of_kind("filtered")
    if status == 403 and "logprobs" not in said:
        if re.search(r"\bkey\b|token|auth|credential", said, re.IGNORECASE) or not endpoint.key:
            return _wrong_key(endpoint)
        return Unavailable(cause, "check that this account may use this model, from this region.")
    if status == 413 or "request too large" in said.lower() or (not crowded and _TOO_LONG.search(text)):
        setting = " (OLLAMA_CONTEXT_LENGTH)" if endpoint.kind == "ollama" else ""
        fix = f"shorten it, or raise the context length{setting}."
        return PromptError(f"its prompt is too long for the server: {said}.", fix).saying(said)
    if status == 500 and "Jinja Exception" in text:  # llama-server's template would refuse the chat again
        return Refused(cause, "change the messages, which the model's chat template refuses.").saying(message)
    if crowded or status in (408, 409) or status >= 500:
        if wait and wait > retries.LONGEST_WAIT:
            cause += f" It asks for a wait of {wait:,.0f} seconds."
        kind = Unavailable if status in (402, 429, 502, 503, 529) else RequestFailed
        error = kind(cause, f"run it again later, or with a lower {option('concurrency')}.")
        if status == 429 and (endpoint.is_azure or _TOKEN_RATE.search(said)):
            fix = f"lower {option('max_tokens')}, which counts against the limit, or {option('concurrency')}."
            error = CapCounted(cause, fix)
        waits = retries.RATE_LIMITED if status == 429 else retries.USUAL
        return TransientFault(error, () if headers.get("x-should-retry") == "false" else waits, wait, crowded)
    if (status not in (400, 403, 422) and NO_PROVIDER not in said.lower()) or _UNKNOWN_MODEL.search(text):
        return NotFound(cause, f"check the model's name and {option('base_url')}.").saying(message)
    if _CAP_TOO_HIGH.search(said):
        return Refused(cause, f"lower {option('max_tokens')}.").saying(message)
    fix = f"change what it objects to. {option('extra_body')} adds or drops a field."
    return Refused(cause, fix).saying(message)


def _wrong_key(endpoint: Endpoint) -> Unavailable:
    """Without the server's own text, which may hold a part of the key."""
    fix = f"set {endpoint.key_variable} to a key that it accepts."
    if endpoint.withheld:
        fix = f"name its key with {option('api_key_env')}. {endpoint.key_variable} goes to its vendor alone."
    return Unavailable(
        f"{endpoint.url} refused {'the key' if endpoint.key else 'a request with no key'}.", fix
    )


def fix_for_account(status: int, text: str, *, has_wait: bool = False) -> str | None:
    """For money, a quota or an account's state, which neither a short wait nor another request will mend."""
    if _SPEND_LIMIT.search(text):
        return "raise the account's spend limit, or run it again when that is renewed."
    if _ACCOUNT.search(text):
        return "settle that in the account's settings, and run it again."
    if status == 402 and has_wait:  # for credit that the requests in flight hold
        return None
    if status == 429 and _LASTING_QUOTA.search(text):
        return "run it again when the day's quota is renewed, or raise the quota."
    if status == 402 or (_QUOTA.search(text) and not _PASSING_QUOTA.search(text)) or _SPENT.search(text):
        lower = f" or lower {option('max_tokens')}," if "max_tokens" in text else ""
        return f"add credit to the account,{lower} and run it again."
    return None
