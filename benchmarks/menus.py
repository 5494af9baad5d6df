"""What `fast` achieves on BANKING77: on the whole menu, or against `ijev` on twelve of its labels."""

import argparse
import warnings

import numpy as np
from banking import small_menu

import anyorder as ao
from anyorder import stats
from anyorder.choices.evaluation.design import select
from anyorder.core.options import RunOptions


def cell(estimate: stats.Estimate) -> str:
    return "{:.3f} [{:.3f}, {:.3f}]".format(estimate.value, *estimate.interval)


def measure(model, rows: list[ao.Decision], method: str, layout: str) -> stats.Estimate:
    """Prints a line of the table, and returns the NLL."""
    before = model.fresh().tokens_computed
    pairs = list(zip(ao.Decider(model, method, layout=layout).decide(rows, progress=True), rows, strict=True))
    right = stats.rate(np.array([a.choice == row.answer_id for a, row in pairs], float), seed=0)
    nll = stats.mean(-np.log([a.probabilities[row.answer_id] for a, row in pairs]), seed=0)
    recall = np.array([row.answer_id in a.shortlist for a, row in pairs if a.shortlist], float)
    print(
        f"| {method} | {cell(right)} | {cell(nll)} "
        f"| {cell(stats.rate(recall, seed=0)) if len(recall) else ''} "
        f"| {np.mean([a.reads for a, _ in pairs]):.1f} "
        f"| {(model.tokens_computed - before) / len(rows):,.0f} |",
        flush=True,
    )
    return nll


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="BANKING77's test.csv")
    parser.add_argument("--model", required=True)
    parser.add_argument("--texts", type=int, default=200)
    parser.add_argument("--twelve", action="store_true")
    parser.add_argument("--layout", default="menu_first")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    model = ao.load_model(arguments.model, dtype="float32", cache=False)
    print("| | accuracy | NLL | shortlist recall | reads | tokens computed |\n" + "|---" * 6 + "|")
    if arguments.twelve:
        rows = small_menu(arguments.file, texts=arguments.texts)
        fast, ijev = (measure(model, rows, method, arguments.layout) for method in ("fast", "ijev"))
        print(f"\nNLL of fast - ijev: {cell(fast - ijev)}")
    else:
        rows = ao.load_decisions(arguments.file)
        sample = select(rows, RunOptions(sample=arguments.texts))  # as `evaluate --sample` draws it
        measure(model, sample, "fast", arguments.layout)


if __name__ == "__main__":
    main()
