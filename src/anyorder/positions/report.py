"""What a study shows, as the blocks of a report. It is made from the taxonomies alone."""

from collections.abc import Iterator, Sequence

from anyorder.positions import charts
from anyorder.positions.analysis import comparison, sentences, tables
from anyorder.positions.analysis.grids import Saved
from anyorder.reports.blocks import Block, Chart, Example, Note, Verdict, provenance, section


def _findings(taxonomy: Saved) -> Iterator[Block]:
    heading = f"{taxonomy['model']}: {sentences.heading(taxonomy)}"
    yield Verdict("\n".join([heading, *sentences.verdicts(taxonomy), *sentences.effective_lengths(taxonomy)]))
    for table in (tables.curves, tables.indices, tables.pieces_apart, tables.question_first):
        yield table(taxonomy)
    yield from tables.as_ranked(taxonomy)
    yield from map(Note, taxonomy["caveats"])
    if len(taxonomy["tasks"]) > 1:
        yield sentences.across_tasks(taxonomy)


def _wrong_answers(taxonomy: Saved) -> Iterator[Example]:
    for name, task in taxonomy["tasks"].items():
        for wrong in task["failures"]:
            title = f"A wrong answer in {name}: example {wrong['example']}, at depth {wrong['depth']:.0%}"
            score = f"scored {wrong['score']:.2f}" + (", cut by the token cap" if wrong["cut"] else "")
            texts = {key.title(): wrong[key] for key in ("piece", "question", "answer", "reply")}
            yield Example(f"{title}, {score}", texts)


def blocks(saved: Saved, scores: Sequence[Sequence[Chart]]) -> tuple[list[Block], list[Block]]:
    """The summary, which opens with each task's first chart (or with two of one task), and the details."""
    taxonomies, leading = list(saved["models"].values()), 2 if len(scores) == 1 else 1
    summary: list[Block] = [chart for of_task in scores for chart in of_task[:leading]]
    summary += [block for taxonomy in taxonomies for block in _findings(taxonomy)]
    if len(taxonomies) > 1:
        summary += section(
            "The models side by side",
            tables.side_by_side(taxonomies, saved["by_length"]),
            tables.effective_lengths(taxonomies),
            *map(Note, saved["caveats"]),
            tables.across_models(saved["across_models"]),
        )
    advice = [
        f"{taxonomy['model']}: {line}" if len(taxonomies) > 1 else line
        for taxonomy in taxonomies
        for line in sentences.advice(taxonomy)
    ]
    summary += section("Which prompt to use", "\n".join(advice))

    details = section(
        "More curves",
        *(chart for of_task in scores for chart in of_task[leading:]),
        *(charts.logprobs(taxonomies, name) for name in comparison.task_names(taxonomies)),
    )
    for taxonomy in taxonomies:
        details += section(taxonomy["model"], *charts.heat_maps(taxonomy), *_wrong_answers(taxonomy))
        details += provenance(taxonomy)
    return summary, details
