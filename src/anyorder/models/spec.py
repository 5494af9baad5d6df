"""Which model to run and how, checked before anything loads."""

import re
from dataclasses import dataclass
from pathlib import Path

from anyorder.errors import DataError, brief, check_count, check_one_of

DTYPES = ("auto", "float32", "bfloat16", "float16")
SERVERS = ("openai", "vllm", "llamacpp", "ollama", "systemone")


@dataclass(frozen=True)
class ModelSpec:
    name: str
    dtype: str = "auto"
    device: str = "auto"
    cache: bool = True
    trust_remote_code: bool = False
    scheduler: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    concurrency: int = 8
    timeout: float = 300.0
    generated_labels: bool = False

    def __post_init__(self) -> None:
        check_one_of("dtype", self.dtype, DTYPES)
        check_count("concurrency", self.concurrency, least=1)
        if not isinstance(self.timeout, int | float) or not 0 < self.timeout < 1e9:
            raise DataError(f"timeout is {brief(self.timeout)}.", "give a number of seconds above 0.")
        if re.match(r"[\w.-]{2,}:", self.name) and not Path(self.name).exists():
            check_one_of("kind of server", self.name.partition(":")[0], SERVERS)
        if self.server and not self.served_name:
            raise DataError(f"{self.name} names no model.", f"write {self.server}:NAME.")
        for option in self.foreign_options():
            kind = "a model behind a server" if self.server else "a local model"
            fix = "drop it." if self.server else f"drop it, or start the name with {':, '.join(SERVERS)}:."
            raise DataError(
                f"--{option.replace('_', '-')} does not apply to {self.name}, which is {kind}.", fix
            )
        if self.generated_labels and self.server not in ("openai", "ollama"):
            raise DataError(f"{self.name} gives probabilities.", "drop --generated-labels.")

    def foreign_options(self) -> list[str]:
        """Those that are set, but would have no effect."""
        return [
            name for name in options_foreign_to(self.name) if getattr(self, name) != getattr(ModelSpec, name)
        ]

    @property
    def server(self) -> str | None:
        return server_of(self.name)

    @property
    def served_name(self) -> str:
        return self.name.partition(":")[2]


def server_of(name: str) -> str | None:
    kind, colon, _ = name.partition(":")
    return kind if colon and kind in SERVERS else None


def options_foreign_to(name: str) -> tuple[str, ...]:
    if server_of(name):
        return ("dtype", "device", "trust_remote_code", "scheduler")
    return ("base_url", "api_key_env", "generated_labels")
