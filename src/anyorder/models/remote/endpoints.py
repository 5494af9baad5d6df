"""Where each kind of server is, and which key may be sent there."""

import os
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

from anyorder.errors import DataError
from anyorder.models.spec import ModelSpec


@dataclass(frozen=True)
class _Kind:
    url: str
    key_variable: str
    url_variable: str = ""  # as the vendor's own client reads it
    vendor: str = ""  # the one origin that gets the key unasked; a self-hosted kind has none


_KINDS = {
    "openai": _Kind(
        "https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com"
    ),
    "systemone": _Kind(
        "https://api.typesafe.ai", "TYPESAFE_API_KEY", "TYPESAFE_BASE_URL", "https://api.typesafe.ai"
    ),
    "ollama": _Kind("http://127.0.0.1:11434", "OLLAMA_API_KEY", vendor="https://ollama.com"),
    "vllm": _Kind("http://127.0.0.1:8000", "VLLM_API_KEY"),
    "llamacpp": _Kind("http://127.0.0.1:8080", "LLAMA_API_KEY"),
}


@dataclass(frozen=True)
class Endpoint:
    url: str
    key_variable: str  # what to tell the user to set
    key: str | None = field(repr=False)
    withheld: bool  # there is a vendor's key, and this is not the vendor


def _split(url: str) -> SplitResult:
    """The message leaves the address out: it may hold a secret."""
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in parts.netloc or parts.query or parts.fragment:
        raise DataError(
            "The base URL is not a plain http or https address.",
            "write it as http://127.0.0.1:8000, with no password or query. Keys come from the environment.",
        )
    return parts


def _origin(url: str) -> str:
    parts = _split(url)
    return f"{parts.scheme}://{parts.netloc.lower()}"


def resolve(spec: ModelSpec) -> Endpoint:
    kind = _KINDS[spec.server or ""]
    from_environment = os.environ.get(kind.url_variable) if kind.url_variable else None
    url = spec.base_url or from_environment or kind.url
    path = _split(url).path.rstrip("/")
    # OpenAI's routes hang under a version that differs from host to host. The others' hang under the root.
    path = (path or "/v1") if spec.server == "openai" else path.removesuffix("/v1")
    variable = spec.api_key_env or kind.key_variable
    key = os.environ.get(variable, "").strip() or None
    if spec.api_key_env and not key:
        raise DataError(
            "The variable that --api-key-env names is not set.",
            "give the variable's name, not the key itself.",
        )
    if key and not (key.isascii() and key.isprintable()):
        raise DataError(f"{variable} holds characters that no key has.", "set it again.")
    trusted = not kind.vendor or _origin(url) in (kind.vendor, from_environment and _origin(from_environment))
    sent = trusted or bool(spec.api_key_env)
    return Endpoint(_origin(url) + path, variable, key if sent else None, withheld=bool(key) and not sent)
