"""What each kind of model has to provide. `Model` adds the rest."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from anyorder.models.cache.identity import Identity
from anyorder.models.protocol import Capabilities, Limits, ModelInfo
from anyorder.models.reply import OnReply
from anyorder.models.request import Request
from anyorder.models.usage import Meter


class Backend(ABC):
    info: ModelInfo
    limits: Limits
    capabilities: Capabilities
    meter: Meter
    identity: Identity
    concurrency = 0  # requests at once, where each is sent alone

    @abstractmethod
    async def send(self, requests: Mapping[int, Request], on_reply: OnReply) -> None:
        """The requests are of one kind. Each reply, and any `PromptError`, goes by its request's number."""

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        """Needed only where `limits.has_tokenizer`."""
        raise NotImplementedError

    @property
    def tokens_computed(self) -> int:
        """Those of the prompts that ran through the network since it was loaded."""
        return 0

    def fresh(self) -> None:  # noqa: B027
        """Forgets any prefixes that it keeps."""
