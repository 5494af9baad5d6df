"""Replays recorded model output, so that any method runs on real reads with no model."""

import itertools
import json

import numpy as np

from tests.support.data import row

_ORDERS = {order: index for index, order in enumerate(itertools.permutations(range(4)))}


def replay(path):
    """The recorded rows, and a reader for them."""
    records = {record["id"]: record for record in map(json.loads, path.read_text("utf-8").splitlines())}

    def read(listing):
        record = records[listing.id]
        if "pointwise" in listing.meta:
            yes = np.exp(record["logprob_yes"][int(listing.meta["pointwise"])])
            return [yes, 1 - yes]
        return np.exp(record["logprobs"][_ORDERS[tuple(map(int, listing.criterion.option_ids))]])

    rows = [
        row(
            record["options"],
            record["answer_index"],
            name=name,
            question=record["question"],
            ids=list("0123"),
        )
        for name, record in records.items()
    ]
    return rows, lambda listings: [read(listing) for listing in listings]
