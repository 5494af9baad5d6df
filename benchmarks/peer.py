"""anyorder against AnyJev 0.3.0 at its fastest: one process, interleaved, the same rows, model and precision.

The cache on disk is off, and loading is not timed.
"""

import argparse
import statistics
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field

import anyjev
import torch
from anyjev.backends.hf import HFBackend
from banking import small_menu
from meters import Counts, Meter, best_matmul_rate, machine
from random_weights import random_weights

import anyorder as ao

_PEER_BATCH = 16  # its default
_LARGER_BATCHES = (64, 256)  # which a GPU may run faster


@dataclass(eq=False)
class Entry:
    name: str
    choose: Callable[[list[ao.Decision]], list[str]]
    counts: Counts
    meter: Meter
    right: list[bool] = field(default_factory=list)
    tokens: int = 0
    operations: int = 0

    def run(self, rows: list[ao.Decision]) -> None:
        tokens, operations = self.counts.tokens, self.counts.operations
        with self.meter.running():
            chosen = self.choose(rows)
        self.right += [choice == row.answer_id for choice, row in zip(chosen, rows, strict=True)]
        self.tokens += self.counts.tokens - tokens
        self.operations += self.counts.operations - operations


def _question(row: ao.Decision) -> anyjev.Question:
    return anyjev.Question.choice(row.criterion.question, [o.description for o in row.criterion.options])


def _chosen(row: ao.Decision, decision) -> str:
    return row.criterion.option_ids[int(decision.probs.argmax())]


def _load(name: str, dtype: str, device: str) -> tuple[object, Counts]:
    model = ao.load_model(name, dtype=dtype, device=device, cache=False)
    return model, Counts(model.backend._runner.module)


class Contest:
    def __init__(self, name: str, dtype: str, device: str, *, int8: bool, turns: int) -> None:
        self.turns = turns  # so that a drift in the machine's speed falls on all alike
        self.device, self.dtype = torch.device(device), getattr(torch, dtype)
        self.models = {each: _load(name, each, device) for each in ([dtype, "int8"] if int8 else [dtype])}
        self.backend = HFBackend(name, device=device, dtype=dtype)
        self.peer = anyjev.Decider(self.backend, prior="none", shared_prefix=True)
        self.peer_counts = Counts(self.backend.model)

    def ours(self, methods: list[str], *, layout: str = "text_first") -> list[Entry]:
        return [
            self._entry(dtype, method, ao.Decider(model, method, layout=layout), layout)
            for dtype, (model, _) in self.models.items()
            for method in methods
        ]

    def by_policy(self, path: str) -> Entry:
        dtype, (model, _) = list(self.models.items())[-1]
        return self._entry(dtype, "the policy", ao.Decider.load(path, model))

    def _entry(self, dtype: str, name: str, decider: ao.Decider, layout: str = "text_first") -> Entry:
        model, counts = self.models[dtype]

        def choose(rows):
            if layout == "text_first":
                model.fresh()  # or it would find the questions that the method before it left
            return [answer.choice for answer in decider.decide(rows)]

        return Entry(f"{name}, {dtype}", choose, counts, Meter(self.device))

    def one_at_a_time(self, rows: list[ao.Decision]) -> None:
        """The wait for one question, against that for a single read of it."""
        seconds = {entry.name: (entry, []) for entry in self.ours(["sorted", "fast"])}
        for row in rows:
            for entry, waits in seconds.values():
                before = entry.meter.seconds
                entry.run([row])
                waits.append(entry.meter.seconds - before)
        print(f"\nOne question, the median of {len(rows)}:")
        for name, (_, waits) in seconds.items():
            print(f"{name}: {1000 * statistics.median(waits):.0f} ms")

    def theirs(self, how: str, batch: int = _PEER_BATCH) -> Entry:
        ways = {
            "row by row": lambda rows: [self.peer.decide("", [_question(row)])[0] for row in rows],
            "batched": lambda rows: list(self.peer.decide("", [_question(row) for row in rows])),
            "decide_batch": lambda rows: self.peer.decide_batch(
                [row.state for row in rows], _question(rows[0])
            ),
        }

        def choose(rows):
            self.backend.batch_size = batch
            return [_chosen(*pair) for pair in zip(rows, ways[how](rows), strict=True)]

        name = how if batch == _PEER_BATCH else f"{how}, {batch} at once"
        return Entry(f"AnyJev, {name}", choose, self.peer_counts, Meter(self.device))

    def race(
        self,
        title: str,
        rows: list[ao.Decision],
        peers: list[Entry],
        ours: list[Entry],
        peer_rows: int | None = None,
    ) -> None:
        """The peer shares nothing between rows, so it can be timed on the first `peer_rows`."""
        entries, best = peers + ours, 0.0
        for entry in entries:
            entry.choose(rows[:1])  # warms up
        for model, _ in self.models.values():
            model.fresh()
        for turn in range(self.turns):
            best = max(best, best_matmul_rate(self.device, self.dtype))
            for entry in entries[:: -1 if turn % 2 else 1]:
                entry.run(rows[turn : peer_rows if entry in peers else None : self.turns])
        fastest = min(entry.meter.seconds / len(entry.right) for entry in peers)
        print(f"\n{title}, {len(rows)} rows. Best matrix-multiply rate: {best / 1e9:,.0f} GFLOPS.\n")
        print("| | speed | seconds a row | accuracy | tokens a row | peak memory rise | of best rate |")
        print("|---" * 7 + "|")
        for entry in entries:
            seconds, count = entry.meter.seconds, len(entry.right)
            print(
                f"| {entry.name}, {count} rows | {fastest * count / seconds:.2f}x | {seconds / count:.3g} "
                f"| {sum(entry.right) / count:.3f} | {entry.tokens / count:,.0f} "
                f"| {entry.meter.rise / 1e6:,.0f} MB | {entry.operations / seconds / best:.0%} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--int8", action="store_true", help="also run ours in int8")
    parser.add_argument("--random-weights", action="store_true", help="time the model's shape alone")
    parser.add_argument("--methods", nargs="+", default=["cyclic", "fast", "ijev"])
    parser.add_argument("--policy", help="one that was fitted on other ARC rows; with --int8, in int8")
    parser.add_argument("--turns", type=int, default=2)
    parser.add_argument("--one-by-one", type=int, default=0, help="how many ARC rows to ask singly")
    parser.add_argument("--arc", help="an ARC file")
    parser.add_argument("--rows", type=int, default=60)
    parser.add_argument("--banking", help="BANKING77's test.csv")
    parser.add_argument("--texts", type=int, default=200)
    parser.add_argument("--peer-texts", type=int, help="fewer for the peer, which is slow")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    with random_weights(arguments.device) if arguments.random_weights else nullcontext():
        contest = Contest(
            arguments.model, arguments.dtype, arguments.device, int8=arguments.int8, turns=arguments.turns
        )
    print(f"{arguments.model}, {arguments.dtype}. {machine(contest.device)}.")
    larger = _LARGER_BATCHES if contest.device.type == "cuda" else ()
    if arguments.arc:
        # The peer refuses a repeated option.
        rows = [
            r
            for r in ao.load_decisions(arguments.arc)
            if len({o.description for o in r.criterion.options}) == 4
        ]
        peers = [contest.theirs("row by row"), contest.theirs("batched")]
        peers += [contest.theirs("batched", batch) for batch in larger]
        ours = contest.ours(arguments.methods)
        ours += [contest.by_policy(arguments.policy)] if arguments.policy else []
        contest.race("ARC", rows[: arguments.rows], peers, ours)
        if arguments.one_by_one:
            contest.one_at_a_time(rows[: arguments.one_by_one])
    if arguments.banking:
        rows = small_menu(arguments.banking, texts=arguments.texts)
        ours = contest.ours(["cyclic"], layout="menu_first")
        peers = [contest.theirs("decide_batch", batch) for batch in (_PEER_BATCH, *larger)]
        contest.race("One menu of 12", rows, peers, ours, arguments.peer_texts)


if __name__ == "__main__":
    main()
