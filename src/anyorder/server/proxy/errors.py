"""The proxy's own refusals, in the one shape that OpenAI's and Anthropic's clients both read."""

import json

from anyorder.server.bodies import Rejected
from anyorder.server.proxy.headers import RawHeaders

_TYPES = {401: "authentication_error", 413: "request_too_large", 502: "api_error", 529: "overloaded_error"}


def error_headers(error: Rejected) -> RawHeaders:
    own = [(name.encode(), value.encode()) for name, value in error.headers.items()]
    return [(b"content-type", b"application/json"), *own]


def error_body(error: Rejected) -> bytes:
    kind = _TYPES.get(error.status, "invalid_request_error")
    fields = {"type": kind, "message": f"anyorder proxy: {error.detail}", "param": None, "code": None}
    return json.dumps({"type": "error", "error": fields}).encode()
