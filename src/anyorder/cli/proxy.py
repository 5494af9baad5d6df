"""`anyorder proxy`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from anyorder.cli.flags import first_typed
from anyorder.errors import DataError, brief, check_count, require, warn
from anyorder.models.remote.endpoints import named_key
from anyorder.reports.progress import say

if TYPE_CHECKING:
    from anyorder.server.proxy.plans import Rule


def _rule(policy: Path | None, models: list[str], orders: int) -> "tuple[Rule, str]":
    """With what it does, in words."""
    from anyorder.requests.cures import Cures
    from anyorder.server.proxy.by_name import ByName
    from anyorder.server.proxy.by_policy import ByPolicy

    check_count("orders", orders, least=1)
    if policy is None:
        if models:
            raise DataError("--model says whom a policy is for, and there is none.", "add --policy FILE.")
        return ByName(orders), "tools sorted by name" if orders == 1 else f"tools in up to {orders} orders"
    if first_typed("orders"):
        raise DataError("The policy says which lists are voted on, and in how many orders.", "drop --orders.")
    cures = Cures(policy, models)
    source, measured = cures.policy.source, cures.policy.model.name
    counts = Counter(each.cure for each in cures.lists)
    if counts.keys() <= {"none"}:
        warn(f"{source} cures no list of tools and no enum, so every request goes on as it came.")
    elif others := [name for name in models if not cures.measured(name)]:
        warn(f"{source} was measured with {brief(measured)}. Its evidence does not hold for {brief(others)}.")
    lists = f"{counts['pin']} pinned, {counts['vote']} voted on, {counts['none']} left alone"
    return ByPolicy(cures), f"the policy of {brief(measured)} (lists: {lists})"


def proxy(
    *,
    base_url: str,
    policy: Path | None = None,
    model: list[str] | None = None,
    orders: int = 1,
    host: str = "127.0.0.1",
    port: int = 8124,
    queue: int = 256,
    api_key_env: str | None = None,
) -> None:
    """Forward an application's requests to its provider, so that the order of tools or enums changes nothing.

    Args:
        base_url: The provider's base URL, as your client has it now.
        policy: The policy.json of `anyorder scan`. It says which tools and enums to pin or to vote on.
        model: Another model that gets the whole policy, by its name in requests; repeat it for more. Default:
            any but the measured one gets only the application's usual orders.
        orders: With no policy, 1 sorts the tools by name. More asks in up to this many orders, and votes.
        host: Any address but loopback needs a key in ANYORDER_API_KEY.
        port: 0 picks a free one.
        queue: Requests that may be under way at once. More are answered with 529.
        api_key_env: The environment variable with the provider's key, for clients that send ANYORDER_API_KEY
            as their API key. Default: each client's own key is passed on.
    """
    require("The proxy", "serve", "starlette", "uvicorn", "zstandard")
    from anyorder.server import guard, running
    from anyorder.server.proxy.app import make_proxy
    from anyorder.server.proxy.keys import Keys
    from anyorder.server.proxy.replies import summariser_for
    from anyorder.server.proxy.upstream import Upstream

    rule, how = _rule(policy, model or [], orders)
    check_count("queue", queue, least=1)
    keys = Keys(guard.api_key(), None if api_key_env is None else named_key(api_key_env))
    if api_key_env is not None and not keys.own:
        raise DataError(
            "With --api-key-env, anyone who reaches the proxy could spend that key.",
            "set ANYORDER_API_KEY to a secret that clients send as their API key.",
        )
    upstream = Upstream(base_url, keys.provider)
    if summariser_for(upstream.url.path):
        raise DataError(
            "--base-url ends with a route, which the client adds itself.",
            "leave the route out, as in https://api.openai.com/v1.",
        )
    with running.bind(host, port) as listener:
        address = running.url(listener)
        if listener.getsockname()[1] == upstream.url.port and upstream.url.host in (host, "localhost"):
            raise DataError("--base-url is the proxy's own address.", "give the provider's address.")
        listener.listen()
        say(f"Serving {upstream.url} with {how} at {address}")
        say(f"Set OPENAI_BASE_URL={address}/v1 or ANTHROPIC_BASE_URL={address}")
        running.run(make_proxy(upstream, keys, rule, queue=queue), listener, own_headers=False)
    say("Stopped.")
