"""Which of several systems answers best? python examples/judge.py MODEL [FILE]

MODEL is the judge. FILE holds pairs, such as LLMBar's. Without one, three toy systems answer some sums.
"""

import sys

import anyorder as ao

SYSTEMS = {
    "exact": lambda a, b: a + b,
    "rounds": lambda a, b: round(a + b, -1),
    "subtracts": lambda a, b: a - b,
}


def toy_answers(count=20):
    sums = [(11 + 3 * k, 4 + k) for k in range(count)]
    return {
        name: [{"question": f"What is {a} + {b}?", "answer": f"It is {system(a, b)}."} for a, b in sums]
        for name, system in SYSTEMS.items()
    }


def compare(model, file=None):
    """`model` is a name, or a function from messages to the reply, plain or async."""
    return ao.judge(file or toy_answers(), model, progress=True)


if __name__ == "__main__":
    report = compare(*sys.argv[1:3])
    print(report)
    print(f"{len(report.preferences())} wins held in both orders, and can be used for training.")
    report.save("results")
