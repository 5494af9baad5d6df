"""The audit's own cost for each trial on a million elements, against a bare NumPy reorder and compare."""

import argparse
import time

import numpy as np

import anyorder as ao

TURNS = 3


def bare(function, data, trials):
    generator, baseline = np.random.default_rng(0), function(data)
    for _ in range(trials):
        order = generator.permutation(len(data))
        expected, actual = baseline[order], function(data[order])
        assert np.array_equal(expected, actual) or np.allclose(expected, actual)


def audited(function, data, trials):
    assert ao.audit(function, data, outputs=ao.Equivariant(), trials=trials).passed


def own_seconds(run, function, data, trials):
    """For each trial, with everything around the trials, but without the function's own time."""
    inside = 0.0

    def timed(values):
        nonlocal inside
        started = time.perf_counter()
        result = function(values)
        inside += time.perf_counter() - started
        return result

    started = time.perf_counter()
    run(timed, data, trials)
    return (time.perf_counter() - started - inside) / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--elements", type=int, default=1_000_000)
    data = np.random.default_rng(0).normal(size=parser.parse_args().elements)
    print("| output | bare | audit | ratio |\n|---|---|---|---|")
    for name, function in {"exact": np.negative, "rounding": lambda x: x / np.abs(x).sum()}.items():
        times = [[own_seconds(run, function, data, 120) for run in (bare, audited)] for _ in range(TURNS)]
        theirs, ours = np.median(times, axis=0)
        print(f"| {name} | {theirs * 1e3:.1f} ms | {ours * 1e3:.1f} ms | {ours / theirs:.2f}x |")


if __name__ == "__main__":
    main()
