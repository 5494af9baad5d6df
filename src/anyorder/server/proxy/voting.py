"""Asking the provider in several orders, and choosing one of its replies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import anyio
import httpx

from anyorder.core.scheduler import Batch, Scheduler
from anyorder.core.schedules import balanced_orders
from anyorder.core.solve import Vote, solve
from anyorder.orders import Order
from anyorder.requests import restraints
from anyorder.requests.voting import FIRST, tie_salt
from anyorder.server.bodies import MAX_BODY, Rejected
from anyorder.server.proxy.client import WholeReply, refusal
from anyorder.server.proxy.headers import RawHeaders, end_to_end, notes, unpacked, without
from anyorder.server.proxy.replies import ReplySummary, Summariser, summarise
from anyorder.server.proxy.rewriting import ToolRequest
from anyorder.server.proxy.upstream import Upstream

_UPSTREAM_ERROR = "upstream-error"
_NO_ANSWER = "no-answer"


@dataclass(frozen=True)
class VotedRequest:
    """One client's request, ready to be sent in any order."""

    upstream: Upstream
    url: httpx.URL
    headers: RawHeaders
    request: ToolRequest
    summariser: Summariser

    async def ask(self, order: Order) -> WholeReply:
        try:
            return await self._fetch(order)
        except Rejected as error:
            return refusal(error)

    async def _fetch(self, order: Order) -> WholeReply:
        headers, body = unpacked(self.headers), bytearray()
        async with self.upstream.exchange("POST", self.url, headers, self.request.body(order)) as response:
            self.upstream.refuse_redirect(response)
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_BODY:
                    raise Rejected(502, f"The provider's reply is over {MAX_BODY:,} bytes.")
        kept = without(end_to_end(response.headers.raw), b"content-length", b"content-encoding")
        summary = summarise(bytes(body), self.summariser) if response.is_success else ReplySummary(None)
        return WholeReply(response.status_code, kept, bytes(body), summary)


async def _ask_together(batch: Batch[VotedRequest]) -> list[WholeReply]:
    replies: dict[Order, WholeReply] = {}

    async def ask(voted: VotedRequest, order: Order) -> None:
        replies[order] = await voted.ask(order)

    async with anyio.create_task_group() as group:
        for voted, order in batch:
            group.start_soon(ask, voted, order)
    return [replies[order] for _, order in batch]


def _reason_to_stop(replies: Sequence[WholeReply]) -> str | None:
    """Some models think without being asked to, which shows only in a reply."""
    if not httpx.codes.is_success(replies[0].status):
        return _UPSTREAM_ERROR
    if any(reply.summary.bound_thinking for reply in replies):
        return restraints.BOUND_THINKING
    return None


def _vote(replies: Sequence[WholeReply]) -> Vote:
    return Vote([reply.summary.called for reply in replies])


def _is_enough(replies: Sequence[WholeReply]) -> bool:
    return bool(_reason_to_stop(replies)) or _vote(replies).is_decided


async def choose_reply(voted: VotedRequest, orders: int) -> WholeReply:
    """With headers that say how it was chosen."""
    plan = solve(voted, balanced_orders(len(voted.request.tools), orders), _is_enough, first=FIRST)
    [replies] = await Scheduler[VotedRequest, WholeReply](key=id).arun([plan], _ask_together)
    vote, calls, reason = _vote(replies), len(replies), _reason_to_stop(replies)
    turns = voted.request.fields.get("messages") or voted.request.fields.get("input")
    winner = vote.winner(tie_salt(voted.request.tools, turns))
    if reason or winner is None:
        chosen = replies[0]
        added = notes(order="canonical", calls=calls, failed=vote.failed, reason=reason or _NO_ANSWER)
    else:
        chosen = replies[winner]
        agreement, tied = f"{vote.votes / calls:.2f}", str(len(vote.leaders) > 1).lower()
        added = notes(order="voted", calls=calls, failed=vote.failed, agreement=agreement, tied=tied)
    return replace(chosen, headers=chosen.headers + added)
