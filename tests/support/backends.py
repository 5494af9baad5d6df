"""A back end that a test writes: it needs only `reply`."""

from anyorder.models.backend import Backend
from anyorder.models.cache.identity import Identity
from anyorder.models.protocol import Capabilities, Limits, ModelInfo
from anyorder.models.usage import Meter


class StubBackend(Backend):
    limits, capabilities, identity = Limits(), Capabilities(), Identity(None, "")

    def __init__(self, name):
        self.info, self.meter = ModelInfo(name), Meter(name)

    async def send(self, requests, on_reply):
        for index, request in requests.items():
            on_reply(index, self.reply(request))
