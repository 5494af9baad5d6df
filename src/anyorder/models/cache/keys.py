"""What the cache keys on, field by field.

Users have paid for what is in their cache. So nothing here follows from a class's own fields: a new field
must leave the key of an old request as it was.
"""

import json

from anyorder.models.protocol import ModelInfo
from anyorder.models.request import Request
from anyorder.models.spec import ModelSpec

# Raise one only when a change alters values, since every result under the old one is then computed again.
REMOTE_VALUES_VERSION = 1
LOCAL_VALUES_VERSION = "0.1.0"
REPLIES_VERSION = 1


def fingerprint(info: ModelInfo, *details: object) -> str:
    """A model's part of every key. `details` are whatever else can change a value."""
    model = (
        f"ModelInfo(name={info.name!r}, precision={info.precision!r}, device={info.device!r}, "
        f"revision={info.revision!r}, engine={info.engine!r}, endpoint={info.endpoint!r})"
    )
    return f"({', '.join([model, *map(repr, details)])})"


def request_settings(spec: ModelSpec) -> list[str]:
    """The details that the user adds to every request. With none, the fingerprint stays as it was."""
    if spec.temperature is None and not spec.extra_body:
        return []
    temperature = None if spec.temperature is None else float(spec.temperature)
    return [json.dumps([temperature, spec.extra_body or {}], sort_keys=True)]


def sample_key(sample: int) -> list[int]:
    """The first sample is the request as it was before there were samples."""
    return [sample] if sample else []


def request_key(request: Request) -> list[object]:
    if request.question:
        return [*request.question, *sample_key(request.sample)]
    if request.kind == "chat":
        return [REPLIES_VERSION, request.as_chat().key]
    prompt = [request.user, request.system, request.prefill, request.history, *sample_key(request.sample)]
    if request.kind == "length":
        return [prompt, [1, None]]
    if request.kind == "at_once":
        return [prompt, [request.max_tokens, request.expected]]
    return [prompt, list(request.labels or request.continuations)]
