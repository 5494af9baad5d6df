"""Every kind of model: where its code is, what it can do, which options it takes, and where its server is."""

from dataclasses import dataclass

from anyorder.models.protocol import Capabilities

_SERVER_OPTIONS = ("base_url", "api_key_env")
_CHAT_OPTIONS = (*_SERVER_OPTIONS, "generated_labels", "max_tokens", "temperature", "extra_body")
_LOCAL_OPTIONS = ("dtype", "device", "trust_remote_code", "scheduler", "generated_labels", "max_tokens")


@dataclass(frozen=True)
class Address:
    url: str  # the default
    key_variable: str
    url_variable: str = ""  # as the vendor's own client reads it
    vendor: str = ""  # the one origin that gets the key unasked; a self-hosted kind has none
    # Where the routes hang under a path that differs from host to host: that path, for a bare host.
    default_path: str = ""
    unreachable_hint: str = ""  # for when nothing listens at the default


@dataclass(frozen=True)
class BackendKind:
    """`factory` is "module:Class", imported on first use and called with the `ModelSpec`."""

    factory: str
    capabilities: Capabilities  # at most: a loaded model knows its own
    options: tuple[str, ...]  # those of `ModelSpec` that it takes, beside the ones that every kind does
    address: Address | None = None
    has_tokenizer: bool = False  # counting a prompt's tokens is free
    needs: tuple[str, ...] = ()  # an extra of this package, then the modules that it installs


_EVERYTHING = Capabilities(logprobs=True, scores_text=True)
_TOP_TOKENS = Capabilities(logprobs=True)
_OPENAI = "https://api.openai.com"
_ANTHROPIC = "https://api.anthropic.com"
_GEMINI = "https://generativelanguage.googleapis.com"
_TYPESAFE = "https://api.typesafe.ai"

# A kind with an address is named by its prefix, as in "openai:NAME".
BACKENDS = {
    "local": BackendKind(
        "anyorder.models.local.model:LocalModel",
        _EVERYTHING,
        _LOCAL_OPTIONS,
        has_tokenizer=True,
        needs=("local", "torch", "transformers"),
    ),
    "cluster": BackendKind(
        "anyorder.models.cluster:ClusterModel",
        _EVERYTHING,
        _LOCAL_OPTIONS,
        has_tokenizer=True,
        needs=("cluster", "distributed"),
    ),
    "function": BackendKind(
        "anyorder.models.function:from_file", Capabilities(), ("generated_labels",), has_tokenizer=True
    ),
    "openai": BackendKind(
        "anyorder.models.remote.openai:OpenAI",
        _TOP_TOKENS,
        _CHAT_OPTIONS,
        Address(_OPENAI, "OPENAI_API_KEY", "OPENAI_BASE_URL", _OPENAI, "/v1"),
    ),
    "anthropic": BackendKind(
        "anyorder.models.remote.anthropic:Anthropic",
        Capabilities(),
        _CHAT_OPTIONS,
        Address(_ANTHROPIC, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", _ANTHROPIC),
    ),
    "gemini": BackendKind(
        "anyorder.models.remote.openai:OpenAI",
        _TOP_TOKENS,
        _CHAT_OPTIONS,
        Address(_GEMINI, "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", _GEMINI, "/v1beta/openai"),
    ),
    "vllm": BackendKind(
        "anyorder.models.remote.vllm:Vllm",
        _EVERYTHING,
        _CHAT_OPTIONS,
        Address("http://127.0.0.1:8000", "VLLM_API_KEY"),
        has_tokenizer=True,
    ),
    "llamacpp": BackendKind(
        "anyorder.models.remote.llamacpp:LlamaCpp",
        _EVERYTHING,
        _CHAT_OPTIONS,
        Address(
            "http://127.0.0.1:8080",
            "LLAMA_API_KEY",
            unreachable_hint="Current llama-server listens on port 9931: give http://127.0.0.1:9931.",
        ),
        has_tokenizer=True,
    ),
    "ollama": BackendKind(
        "anyorder.models.remote.ollama:Ollama",
        _TOP_TOKENS,
        _CHAT_OPTIONS,
        Address("http://127.0.0.1:11434", "OLLAMA_API_KEY", vendor="https://ollama.com"),
    ),
    "systemone": BackendKind(
        "anyorder.models.remote.systemone:SystemOne",
        Capabilities(chat=False, tools=False),
        (*_SERVER_OPTIONS, "extra_body"),
        Address(_TYPESAFE, "TYPESAFE_API_KEY", "TYPESAFE_BASE_URL", _TYPESAFE),
    ),
}
SERVERS = tuple(kind for kind, backend in BACKENDS.items() if backend.address)
