"""Fuzz one parser with atheris, in the `fuzz` extra: python -m tests.fuzz.run questions -max_total_time=60

The targets are the functions in targets.py. Further arguments go to libFuzzer.
"""

import random
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["anyorder"]):
    from tests.fuzz import mutation, targets


def mutate(data, most, seed):
    generator = random.Random(seed)
    return mutation.mutated(data, generator)[:most] if seed % 2 else atheris.Mutate(data, most)


if __name__ == "__main__":
    run, seeds, _ = targets.TARGETS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        arguments = [sys.argv[0], corpus, "-timeout=10", *sys.argv[2:]]
        atheris.Setup(arguments, lambda data: run(data, Path(scratch)), custom_mutator=mutate)
        atheris.Fuzz()
