"""What `--dry-run` prints."""

from collections.abc import Sequence
from typing import Any

from anyorder.cli.output import show_result
from anyorder.files import results
from anyorder.formatting import dollars
from anyorder.models.cache.store import mean_reply_tokens
from anyorder.models.cost_estimate import LABEL_TOKENS, CostEstimate
from anyorder.models.prices import how_to_price, price_of, require_price
from anyorder.models.spec import ModelSpec
from anyorder.reports.progress import say

Part = tuple[CostEstimate, ModelSpec]  # what one model would be asked


def _cost_line(cost: dict[str, float]) -> str:
    return f"Cost: likely {dollars(cost['likely'])}, and at most {dollars(cost['highest'])}"


def _cost(estimate: CostEstimate, spec: ModelSpec) -> tuple[dict[str, float] | None, list[str]]:
    """In dollars, and as lines to print."""
    price = price_of(spec)
    require_price(spec.name, price, spec.max_cost)
    if not price:
        return None, [] if spec.is_local else [f"Cost: unknown. To see it, {how_to_price()}"]
    seen = mean_reply_tokens(spec.name)
    written = estimate.likely_reply_tokens(seen)
    cost = {"likely": estimate.likely_cost(price, written), "highest": estimate.highest_cost(price)}
    lines = [_cost_line(cost)]
    if estimate.outside_batches is not None:
        lines.append("That is at half the price. Only the highest has all that a second round may ask ahead.")
    if seen:
        lines.append(
            f"The likely cost takes {written:,.0f} tokens a reply, as in this model's cached replies."
        )
    elif written > LABEL_TOKENS:
        lines.append(
            f"The likely cost takes {written:,.0f} tokens a reply. A model that reasons may write far more, "
            "and only its replies can tell: run a few rows, and then ask again."
        )
    return cost, lines


def _total_cost(parts: Sequence[Part]) -> tuple[dict[str, float] | None, list[str]]:
    """Unknown unless every model has a price."""
    costs = [_cost(*each) for each in parts]
    if len(parts) == 1:
        return costs[0]
    lines = [f"{spec.name}: {line}" for (_, spec), (_, own) in zip(parts, costs, strict=True) for line in own]
    if len(known := [cost for cost, _ in costs if cost]) < len(parts):
        return None, lines
    total = {name: sum(cost[name] for cost in known) for name in known[0]}
    return total, [_cost_line(total), *lines]


def show_cost_estimate(estimate: CostEstimate, spec: ModelSpec, *others: Part, json: bool) -> None:
    """What any `others` would be asked is added, each at its own price."""
    if estimate.outside_batches is not None:
        from anyorder.models.batch_run import check_takes_batches

        check_takes_batches(spec)
    parts = [(estimate, spec), *others]
    for each, model in parts:
        if model.server:
            each.add_probes(model.kind)
    estimates, servers = [each for each, _ in parts], [model for _, model in parts if model.server]
    saved: dict[str, Any] = {
        "requests": [sum(each.requests[end] for each in estimates) for end in (0, 1)],
        "prompt_tokens": [sum(each.prompt_tokens[end] for each in estimates) for end in (0, 1)],
        "reply_tokens": sum(each.reply_tokens for each in estimates),
        "likely_requests": round(sum(each.likely_requests for each in estimates)),
    }
    lines = [
        "Requests: {requests[0]:,} to {requests[1]:,}".format(**saved),
        "Prompt tokens: {prompt_tokens[0]:,} to {prompt_tokens[1]:,}".format(**saved),
        "Generated tokens: at most {reply_tokens:,}".format(**saved),
    ]
    saved["cost"], on_cost = _total_cost(parts)
    show_result(results.envelope("dry_run") | saved, ["\n".join([*lines, *on_cost])], json=json)
    probes = ", and a few to learn which model the server has, and what it accepts" if servers else ""
    say(f"That is one request for each prompt, with nothing cached{probes}. The model was asked nothing.")
    for kind in sorted({spec.kind for spec in servers if spec.backend.has_tokenizer}):
        say(f"{kind}: may add small requests, to tokenise and to score single tokens.")
