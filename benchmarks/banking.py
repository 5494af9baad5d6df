"""A smaller menu, cut out of BANKING77."""

import random
from dataclasses import replace

import anyorder as ao


def small_menu(path: str, *, labels: int = 12, texts: int = 200, seed: int = 0) -> list[ao.Decision]:
    """A seeded choice of labels, and a seeded sample of the texts that have them."""
    rows, generator = ao.load_decisions(path), random.Random(seed)
    criterion = replace(rows[0].criterion, options=tuple(generator.sample(rows[0].criterion.options, labels)))
    inside = [replace(row, criterion=criterion) for row in rows if row.answer_id in criterion.option_ids]
    return generator.sample(inside, len(inside))[:texts]
