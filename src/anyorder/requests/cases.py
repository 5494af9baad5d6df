"""One logged call, as a request that can be sent in any order."""

from dataclasses import dataclass, replace
from typing import Any

from anyorder.files.records import Record
from anyorder.models.request import Request
from anyorder.models.settings import Settings
from anyorder.requests.expected import ExpectedCall
from anyorder.requests.schemas import ToolList


@dataclass(frozen=True)
class LoggedCall:
    """One call to a model, in the form of Chat Completions, whichever API or logger it came from."""

    id: str
    messages: list[Record]  # a content is a text, a list of parts, or None
    tools: ToolList
    tool_choice: str | Record | None = None
    response_format: Record | None = None  # a schema stands under ["json_schema"]["schema"]
    settings: Settings | None = None  # None for a row that is no logged request
    reply: Record | None = None  # the assistant's message
    expected: tuple[ExpectedCall, ...] | None = None  # the right calls
    answer: Any = None  # the right answer, where it is no call: a text, or a reply's fields
    group: str | None = None  # related requests share one, and are resampled together
    unsent: str | None = None  # why it cannot be replayed, in words that follow "3 requests"
    reply_removed: bool = False  # the record ended with the assistant's turn
    sent_once: bool = False  # the proxy would send it sorted, and hold no vote
    never_voted: bool = False  # on an enum either
    native: Record | None = None  # as in `Request`

    def replay(self, sample: int = 0, **changes: Any) -> Request:
        """The request as it was logged, but for the `messages`, `tools` or `response_format` given."""
        if self.unsent:
            raise ValueError(f"a request {self.unsent} must not be sent")
        logged = Request(
            self.messages,
            self.tools.tools,
            sample,
            self.tool_choice,
            response_format=self.response_format,
            settings=self.settings,
            native=self.native,
        )
        return replace(logged, **changes)
