"""What each kind of model has to provide. `Model` adds the rest."""

from collections.abc import Mapping, Sequence

from anyorder.models.cache.identity import Identity
from anyorder.models.concurrency import for_each
from anyorder.models.protocol import Capabilities, Limits, ModelInfo
from anyorder.models.reply import OnReply, Reply
from anyorder.models.request import Request, prefix_order
from anyorder.models.usage import Meter


class Backend:
    """A subclass writes `answer`, or else `send`, to take several requests together."""

    info: ModelInfo
    limits: Limits
    capabilities: Capabilities
    meter: Meter
    identity: Identity
    concurrency = 0  # requests at once, where each is sent alone
    tokens_computed = 0  # those of the prompts that ran through the network since it was loaded

    async def answer(self, request: Request) -> Reply:
        raise NotImplementedError

    async def send(self, requests: Mapping[int, Request], on_reply: OnReply) -> None:
        """The requests are of one kind. Each reply, and any `PromptError`, goes by its request's number."""

        async def ask(index: int) -> None:
            on_reply(index, await self.answer(requests[index]))

        await for_each(prefix_order(requests), ask, concurrency=self.concurrency)

    def count_tokens(self, requests: Sequence[Request]) -> list[int]:
        """Needed only where `limits.has_tokenizer`."""
        raise NotImplementedError

    def fresh(self) -> None:
        """Forgets any prefixes that it keeps."""
