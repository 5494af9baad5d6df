"""How far `sensitivity` and `order_proof` can be trusted: false alarms, planted faults and real records."""

import argparse
import json
import random
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import anyorder as ao
from anyorder.core import ranks

# What a ranker adds to an item's merit at each position, from 0 (the first) to 1 (the last).
BIASES = {
    "none": lambda where: 0 * where,
    "early": lambda where: -3 * where,
    "both ends": lambda where: 3 * (2 * where - 1) ** 2,
    "first only": lambda where: 3.0 * (where == 0),
}
ROLES = {"number": ao.Invariant(), "ranking": ao.Ranking()}
RECORDED = ["deepseek", "gpt-4.1-mini", "claude", "qwen-235b"]


def noisy(kind, slope, generator):
    """Items are their own merit. Each loses `slope` for every position, and gets noise."""

    def function(items):
        scores = [item - slope * position + generator.gauss(0, 1) for position, item in enumerate(items)]
        ranking = sorted(range(len(items)), key=lambda position: -scores[position])
        return items[ranking[0]] + generator.gauss(0, 0.1) if kind == "number" else ranking

    return function


def verdicts(kind, slope, runs, cases=30):
    counts = Counter()
    for seed in range(runs):
        generator = random.Random(seed)
        data = [{"items": [generator.gauss(0, 1) for _ in range(5)]} for _ in range(cases)]
        function = noisy(kind, slope, generator)
        report = ao.sensitivity(function, data, outputs=ROLES[kind], concurrency=1, seed=seed)
        counts[report.outputs["output"].verdict] += 1
    return counts


def taus(bias, orders, lists, n=10):
    """Kendall's tau to the true ranking, for each list: from balanced orders, and from random shuffles.

    Both are combined alike.
    """
    generator, merits = np.random.default_rng(0), {}

    def rank(items):
        scores = np.array([merits[item] for item in items]) + BIASES[bias](np.linspace(0, 1, n))
        return np.argsort(-scores - generator.normal(0, 0.3, n))

    steady, rows = ao.order_proof(rank, outputs=ao.Ranking(), orders=orders), []
    for _ in range(lists):
        items, merit = generator.random(n), generator.normal(size=n)
        merits.update(zip(items, merit, strict=True))
        shuffles = [generator.permutation(n) for _ in range(orders)]
        shuffled = ranks.kemeny([order[rank(items[order])].tolist() for order in shuffles], range(n))
        truth = np.argsort(-merit).tolist()
        rows.append(
            [
                1 - 2 * ranks.kendall_distance(list(each), truth, range(n))
                for each in (steady(items), shuffled)
            ]
        )
    return np.array(rows)


def replayed(file, model, step=1):
    """The records hold five rotations, three times each. Each order of a row gets one of its own."""
    rows = [json.loads(line) for line in Path(file).read_text().splitlines()][::step]
    asked, rotations = Counter(), defaultdict(dict)

    def pick(row, tools):
        rotation = rotations[row].setdefault(tuple(tools), (row + len(rotations[row])) % 5)
        picked = rows[row]["tool"][model][asked[row, rotation]][rotation]
        asked[row, rotation] += 1
        return None if picked == "-" else picked

    cases = [{"row": row, "tools": list("12345")} for row in range(len(rows))]
    return ao.sensitivity(pick, cases, inputs="tools", repeats=3, max_calls=None, concurrency=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--records", help="biasbusters_picks.jsonl")
    options = parser.parse_args()
    print("| output | bias for each position | dependent | stable | undecided |\n|---|---|---|---|---|")
    for kind in ROLES:
        for slope in (0, 0.5):
            counts = verdicts(kind, slope, options.runs)
            print(
                f"| {kind} | {slope} | {counts['dependent']} | {counts['stable']} | {counts['undecided']} |"
            )
    print("\n| bias | orders | balanced | shuffled | gain |\n|---|---|---|---|---|")
    for bias in BIASES:
        for orders in (2, 4, 8):
            ours, theirs = taus(bias, orders, options.runs).T
            gain = f"{np.mean(ours - theirs):+.3f} ± {1.96 * np.std(ours - theirs) / len(ours) ** 0.5:.3f}"
            print(f"| {bias} | {orders} | {ours.mean():.3f} | {theirs.mean():.3f} | {gain} |")
    if options.records:
        print("\n| model | flip rate | noise floor | failed | verdict |\n|---|---|---|---|---|")
        for model in RECORDED:
            report = replayed(options.records, model)
            output, failed = report.outputs["output"], report.failed / report.calls
            rates = f"{output.flip_rate:.1%} | {output.noise_floor:.1%} | {failed:.1%}"
            print(f"| {model} | {rates} | {output.verdict} |")


if __name__ == "__main__":
    main()
