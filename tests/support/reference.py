"""The methods as their descriptions state them, one row at a time and with nothing shared."""

import itertools
import math
from dataclasses import replace


def read(reader, row, options):
    listing = replace(row, criterion=replace(row.criterion, options=tuple(options)))
    [line] = reader([listing])
    return {option.id: p / sum(line) for option, p in zip(options, line, strict=True)}


def normalised(weights):
    return {key: value / sum(weights.values()) for key, value in weights.items()}


def average(reads, kind="geometric"):
    if kind == "arithmetic":
        return {key: sum(r[key] for r in reads) / len(reads) for key in reads[0]}
    return normalised({key: math.prod(r[key] for r in reads) ** (1 / len(reads)) for key in reads[0]})


def turns(options):
    return [[*options[shift:], *options[:shift]] for shift in range(len(options))]


def text_order(row):
    return sorted(row.criterion.options, key=lambda option: (option.description, option.id))


def cyclic(reader, row, options=None, kind="geometric"):
    return average([read(reader, row, turn) for turn in turns(options or row.criterion.options)], kind)


def permutations(reader, row, kind="geometric"):
    return average(
        [read(reader, row, order) for order in itertools.permutations(row.criterion.options)], kind
    )


def ijev(reader, row, start=None, kind="geometric", rounds=20):
    order, history = start or text_order(row), []
    for _ in range(rounds):
        history.append(cyclic(reader, row, order, kind))
        order = sorted(order, key=lambda option: -history[-1][option.id])
    return average(history, "arithmetic")


def fast(reader, row):
    """For four options."""
    reads = []
    for pairs, shift in enumerate((0, 2, 1, 3), start=1):
        turn = turns(text_order(row))[shift]
        reads += [read(reader, row, turn), read(reader, row, turn[::-1])]
        second, first = sorted(average(reads).values())[-2:]
        if math.log(first / second) > 2 / pairs:
            break
    return average(reads)
