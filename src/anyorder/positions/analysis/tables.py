"""Saved taxonomies as tables, for the terminal and the page alike."""

from collections.abc import Sequence

from anyorder.positions import shapes
from anyorder.positions.analysis import comparison, sentences
from anyorder.positions.analysis.grids import Saved
from anyorder.positions.analysis.sentences import runs
from anyorder.positions.conditions import ALONE, PLAIN, QUESTION_FIRST, SORTED, WITHOUT, WITHOUT_ONE
from anyorder.reports.tables import Table, with_interval


def _signed(result: Saved, key: str) -> str:
    return "" if result.get(key) is None else with_interval(result, key, "{:+.2f}".format)


def _percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.0f}"


def short_name(taxonomy: Saved) -> str:
    return str(taxonomy["model"].rpartition("/")[2])


def curves(taxonomy: Saved) -> Table:
    named = runs(taxonomy)
    metrics = "".join(
        f" ({task['metric']} for {name})"
        for name, task in taxonomy["tasks"].items()
        if task["metric"] != "accuracy"
    )
    note = f"Percent right{metrics}. Alone: the piece with no context. Without: the context with no piece."
    if any(WITHOUT_ONE in run["controls"] for _, run in named):
        note += " Less one: with one of the pieces left out."
    if any_cut := any(sum(run["cut"]) for _, run in named):
        note += " Cut: replies that reached the token cap."
    if any_failed := any(run.get("failed") for _, run in named):
        note += " Failed: replies that are no answer, and have no score."
    return Table(
        ["task", "from first to last", "alone", "without", "less one", "cut", "failed"],
        [
            [
                name,
                " ".join(f"{100 * value:3.0f}" for value in run["accuracies"]),
                *(_percent(run["controls"].get(control)) for control in (ALONE, WITHOUT, WITHOUT_ONE)),
                str(sum(run["cut"])) if any_cut else "",
                str(run["failed"]) if any_failed else "",
            ]
            for name, run in named
        ],
        note,
    )


def _strength(run: Saved) -> str:
    if not (run["strong"] and run["can_do"]):
        return ""
    return "strong " if run["biased"] else "strong? "


def indices(taxonomy: Saved) -> Table:
    return Table(
        ["task", "PBI", "weighted PBI", "p"],
        [
            [
                name,
                _strength(run) + _signed(run, "pbi"),
                _signed(run, "weighted_pbi"),
                f"{run['p_value']:.2g}",
            ]
            for name, run in runs(taxonomy)
        ],
        f"PBI, the position bias index, is the mean of the two ends less the middle; above {shapes.STRONG} "
        "it is strong. Brackets are 95% intervals. A curve is called biased where p is at most "
        f"{taxonomy['alarm_level']:.2g}.",
    )


def pieces_apart(taxonomy: Saved) -> Table:
    return Table(
        ["task (examples)", "first piece", "last at the start", "middle", "end"],
        [
            [f"{name} ({apart['examples']:,})", place, *map(_percent, line)]
            for name, run in runs(taxonomy)
            if (apart := run.get("pieces_apart"))
            for place, line in zip(apart["places"], apart["accuracies"], strict=True)
        ],
        "Percent right by where the first and the last piece are. On the diagonal they are together.",
    )


def _gain_verdict(result: Saved) -> str:
    return str(result["verdict"]).removesuffix(" from this many examples")


def question_first(taxonomy: Saved) -> Table:
    return Table(
        [QUESTION_FIRST, "gain", "change in PBI", "verdict"],
        [
            [name, _signed(each, "gain"), _signed(each, "pbi_change"), _gain_verdict(each)]
            for name, run in runs(taxonomy)
            if (each := run["remedies"].get(QUESTION_FIRST))
        ],
        "Gain: in the mean score over all positions, paired against the plain prompt.",
    )


def _ranked_row(prompt: str, result: Saved) -> list[str]:
    against_plain = ["", ""] if prompt == PLAIN else [_signed(result, "gain"), _gain_verdict(result)]
    label = f"{prompt} (baseline)" if prompt in (PLAIN, SORTED) else prompt
    failed = str(result["failed"] or "")
    return [label, _percent(result["accuracy"]), f"{result['tokens']:,.0f}", failed, *against_plain]


def as_ranked(taxonomy: Saved) -> list[Table]:
    return [
        Table(
            [name, "score", "tokens", "failed", "gain", "verdict"],
            [_ranked_row(prompt, result) for prompt, result in run["as_ranked"].items()],
            "Each list as the retriever ranked it (plain)"
            f"{', sorted by text,' if SORTED in run['as_ranked'] else ''} and under each remedy. "
            "Gains are paired against plain.",
        )
        for name, run in runs(taxonomy)
        if run.get("as_ranked")
    ]


def _compared(result: Saved | None) -> str:
    if result is None:
        return ""
    if not result["informative"]:
        shape = "fails"
    elif result["decided"]:
        shape = result["classification"]
    else:
        shape = f"{result['classification']}?" if result["biased"] else "no bias found"
    return f"{_percent(result['accuracy'])} ({_percent(result['worst'])}) {shape}"


def side_by_side(taxonomies: Sequence[Saved], by_length: Sequence[Saved]) -> Table:
    return Table(
        ["task and length", *map(short_name, taxonomies)],
        [
            [
                f"{each['task']} {each['length']:,}" if each["length"] else each["task"],
                *(_compared(each["models"].get(taxonomy["model"])) for taxonomy in taxonomies),
            ]
            for each in by_length
        ],
        "The mean score, in brackets that of the worst position, and the class. ?: biased, but the class is "
        "undecided. Fails: at a control, or at every position.",
    )


def effective_lengths(taxonomies: Sequence[Saved]) -> Table:
    def cell(taxonomy: Saved, name: str) -> str:
        task = taxonomy["tasks"].get(name)
        return sentences.effective_length(task, taxonomy["settings"]["lengths"]) if task else ""

    names = comparison.task_names(taxonomies)
    rows = [[f"{name}, {short_name(each)}", cell(each, name)] for name in names for each in taxonomies]
    return Table(["task and model", "effective length"], [row for row in rows if row[1]])


def across_models(pairs: Sequence[Saved]) -> Table | str:
    def cell(result: Saved) -> str:
        return _signed(result, "correlation") or f"none: {result['reason']}"

    if all(pair["models"] < comparison.FEWEST_MODELS for pair in pairs):
        return f"A correlation of PBI across models needs {comparison.FEWEST_MODELS} models." if pairs else ""
    return Table(
        ["tasks", "all models", "able to do both", "those alone"],
        [
            [
                " and ".join(pair["tasks"]),
                cell(pair),
                f"{pair['among_able']['models']} of {pair['models']}",
                cell(pair["among_able"]),
            ]
            for pair in pairs
        ],
        "Pearson's correlation of PBI across models at the greatest length, with Fisher's 95% interval. "
        "A model that cannot do a task has a PBI near 0 whatever its bias, so trust the last column.",
    )
