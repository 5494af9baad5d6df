"""Time and peak memory of one `decide` call on some rows, and on ten times as many."""

import argparse
import random
import warnings

import torch
from meters import Meter, machine

import anyorder as ao


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", required=True)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rows", type=int, default=20)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    device = torch.device(arguments.device)
    model = ao.load_model(arguments.model, dtype=arguments.dtype, device=arguments.device, cache=False)
    many = random.Random(0).sample(ao.load_decisions(arguments.file), 10 * arguments.rows)
    # Every tenth row by length, so that both sets have the same mix.
    many.sort(key=lambda row: len(repr(row.criterion)))
    print(f"{arguments.model}, {model.info.precision}. {machine(device)}.")
    ao.Decider(model, "cyclic").decide(many[:2])  # warms up
    meters = []
    for rows in (many[5::10], many):
        decider, meter, before = ao.Decider(model.fresh(), "cyclic"), Meter(device), model.tokens_computed
        with meter.running():
            decider.decide(rows)
        meters.append(meter)
        tokens = model.tokens_computed - before
        print(f"{len(rows)} rows: {tokens:,} tokens, {meter.seconds:.1f} s, peak {meter.peak / 1e9:.2f} GB")
    few, all_ = meters
    print(f"Time: {all_.seconds / few.seconds:.1f}x. Memory: {all_.peak / few.peak:.2f}x.")


if __name__ == "__main__":
    main()
