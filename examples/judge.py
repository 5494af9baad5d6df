"""Does an LLM judge favour a place? python examples/judge.py llmbar_natural.json MODEL [PAIRS]

The file holds pairs as LLMBar does: input, output_1, output_2, and a label of 1 or 2.
"""

import sys

import anyorder as ao


def check(file, model, limit=None):
    pairs = ao.load_decisions(file)[:limit]
    # With two options, `fast` reads both orders, so nothing costlier can add to it.
    return ao.evaluate(pairs, model, methods=["raw", "fast"], shuffles=1, fresh=1, progress=True)


if __name__ == "__main__":
    result = check(*sys.argv[1:3], *map(int, sys.argv[3:]))
    print(result)
    result.save("results")
