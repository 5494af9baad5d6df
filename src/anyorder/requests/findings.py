"""What a study shows of one list, for `tools` and `scan`. `noun` is what its items are called."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from anyorder import orders
from anyorder.core import report, wording
from anyorder.core.cases import Case, Observation, Trial
from anyorder.core.gate import Grade
from anyorder.core.study import Study
from anyorder.core.verdict import OrderEffect
from anyorder.formatting import percent, shortened
from anyorder.reports.blocks import Example
from anyorder.reports.tables import Table
from anyorder.requests.moving import ListCase, bare_query
from anyorder.requests.trades import Trade
from anyorder.requests.voting import latest_query

_NO_CALL = "no call"
_TRADES_SHOWN = 8
_TEXT_SHOWN = 400  # characters


def _pair_name(trade: Trade, noun: str) -> str:
    return f"{trade.items[0]} / {trade.items[1] or (_NO_CALL if noun == 'tools' else 'none')}"


def trades_table(
    trades: Sequence[Trade], effect: OrderEffect, noun: str, file: str, shown: int = _TRADES_SHOWN
) -> Table:
    rows = [
        [
            _pair_name(trade, noun),
            f"{trade.cases_traded:,} of {trade.cases:,}",
            percent(trade.flip_rate),
            percent(trade.noise_floor),
        ]
        for trade in trades[:shown]
    ]
    note = "Over the requests that list both."
    if len(trades) > shown:
        note += f" {file} has all {len(trades):,} pairs."
    if effect.verdict != "dependent" and effect.noise_floor:
        note += " With no clear order effect, these may be noise."
    return Table([f"{noun} that trade places", "requests", "flip rate", "noise floor"], rows, note)


def descriptions(trades: Sequence[Trade], noun: str) -> Iterator[Example]:
    for trade in trades[:_TRADES_SHOWN]:
        texts = zip(filter(None, trade.items), trade.descriptions, strict=True)
        yield Example(_pair_name(trade, noun), {name: text or "(no description)" for name, text in texts})


def quality_tables(study: Study[ListCase]) -> list[Table]:
    """One for all scores, or none."""
    qualities = list(filter(None, study.qualities))
    return [wording.quality_table(each, study.task.unit, qualities[1:]) for each in qualities[:1]]


def saved_quality(study: Study[ListCase]) -> dict[str, Any] | None:
    tool, call = study.qualities or (None, None)
    return tool.to_dict() | {"with_arguments": call and call.to_dict()} if tool else None


def _said(noun: str, observation: Observation) -> str:
    answer = observation.detail.answer
    calls = [f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}" for call in answer.calls]
    return shortened("\n".join(calls) or (_NO_CALL if noun == "tools" else answer.text), _TEXT_SHOWN)


def _worst_case(
    study: Study[ListCase], noun: str, trial: Trial[ListCase], output: str, effect: float
) -> tuple[Example, dict[str, Any]]:
    case, choice = trial.case.input, next(iter(study.effects))
    expected = None if case.call.expected is None else [call.name for call in case.call.expected]
    texts = {"query": shortened(latest_query(case.call.messages), _TEXT_SHOWN)}
    if expected is not None:
        texts["right"] = ", ".join(expected) or _NO_CALL
    elif case.call.answer is not None:
        texts["right"] = shortened(str(case.call.answer), _TEXT_SHOWN)
    example = report.side_by_side(
        study, trial, choice, texts, lambda order: [(k, case.names[k]) for k in order], partial(_said, noun)
    )
    listings = [
        {
            "title": listing.title,
            noun: [name for name, _ in listing.elements],
            "picked": [name for name, mark in listing.elements if mark],
            "outputs": list(listing.texts.values()),
        }
        for listing in example.listings
    ]
    saved = {"case": case.call.id, "output": output, "order_effect": effect, "query": texts["query"]}
    other = noun if output == choice else "arguments" if noun == "tools" else "details"
    title = f"Request {case.call.id}: other {'answers' if other == 'items' else other}"
    return replace(example, title=title), saved | {"expected": expected, "orders": listings}


def worst_cases(study: Study[ListCase], noun: str) -> list[tuple[Example, dict[str, Any]]]:
    """Each for the page, and for the JSON."""
    return [_worst_case(study, noun, *each) for each in report.worst_trials(study)]


def records(study: Study[ListCase], noun: str) -> Iterator[dict[str, Any]]:
    for trial in study.trials:
        case = trial.case.input
        for (order, repeat), each in trial.every_call.items():
            answer = each.detail.answer
            of_a_scan = {"list": case.list_id, "text": each.detail.reply.text, "outputs": dict(each.outputs)}
            yield {
                "case": case.call.id,
                "orders": {case.list_id or noun: list(order)},
                "repeat": repeat,
                "follow_up": (order, repeat) in trial.follow_ups,
                noun: orders.apply(order, case.names),
                "calls": answer and [vars(call) for call in answer.calls],
                "error": each.failure and each.failure.cause,
                **(of_a_scan if case.list_id else {}),
            }


def grades(study: Study[ListCase]) -> list[Grade]:
    """What the gates go by. In a scan, each is named for its list."""
    picked = {each.detail.answer.choice for trial in study.trials for each in trial.answers}
    found = [quality.grade.if_constant(picked) for quality in study.qualities[:1] if quality]
    name = study.cases[0].input.list_id
    return [replace(grade, title=f"{grade.title} with `{name}`") if name else grade for grade in found]


def _own_parts(queries: Sequence[str]) -> list[str]:
    """Without the lines that all of them have, and the words that all open and close with."""
    shared = set.intersection(*(set(query.splitlines()) for query in queries))
    own = ("\n".join(line for line in query.splitlines() if line not in shared) for query in queries)
    split = [re.findall(r"\w+|\W", text) for text in own]
    start = min(orders.common_length(each, split[0]) for each in split)
    split = [each[start:][::-1] for each in split]
    end = min(orders.common_length(each, split[0]) for each in split)
    return ["".join(each[end:][::-1]) for each in split]


def inputs_of(cases: Sequence[Case[ListCase]]) -> dict[Case[ListCase], str]:
    """What each of one list's requests asks, without its template, which may be reworded."""
    own = _own_parts([bare_query(case.input.call, case.input.lists) for case in cases])
    return {case: text or query_of(case) for case, text in zip(cases, own, strict=True)}


def query_of(case: Case[ListCase]) -> str:
    return latest_query(case.input.call.messages)
