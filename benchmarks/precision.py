"""How far bfloat16 arithmetic moves `cyclic`'s answers from float32's. A CPU without it emulates it."""

import argparse
import warnings
from unittest import mock

import numpy as np

import anyorder as ao
from anyorder.models.local import hardware


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", required=True)
    parser.add_argument("--rows", type=int, default=20)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    rows, found = ao.load_decisions(arguments.file)[: arguments.rows], []
    for dtype in ("float32", "bfloat16"):
        with mock.patch.object(hardware, "is_native", return_value=True):
            model = ao.load_model(arguments.model, dtype=dtype, cache=False)
        found.append(ao.Decider(model, "cyclic").decide(rows))
    pairs = list(zip(*found, strict=True))
    gaps = [max(abs(p - b.probabilities[name]) for name, p in a.probabilities.items()) for a, b in pairs]
    print(f"A row's largest gap in probability: {np.mean(gaps):.4f} on average, {max(gaps):.4f} at most.")
    print(f"Choices that differ: {sum(a.choice != b.choice for a, b in pairs)} of {len(rows)}.")


if __name__ == "__main__":
    main()
