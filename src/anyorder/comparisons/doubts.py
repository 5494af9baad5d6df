"""What keeps a comparison from passing, whatever its numbers."""

from collections.abc import Iterator, Mapping, Sequence

from anyorder.comparisons.differences import Difference
from anyorder.comparisons.pairing import Paired, Record
from anyorder.comparisons.saved import Saved
from anyorder.comparisons.scans import unpaired_lists
from anyorder.core.task import MARGIN
from anyorder.formatting import percent


def _unscored_change(was: Record, now: Record, outcomes: Sequence[tuple[Record, Record]]) -> str | None:
    """A clause on what may be a loss in quality. An answer that order moved is free to change."""
    noise_before, noise = (each.get("noise_floor") or 0.0 for each in (was, now))
    if noise - noise_before >= MARGIN:
        return f"differs by {percent(noise)} between repeats, up from {percent(noise_before)}"
    if not now.get("picks"):
        return None
    firm = [(one, other) for one, other in outcomes if one["order_effect"] == other["order_effect"] == 0]
    if (changed := sum(one["answer"] != other["answer"] for one, other in firm)) >= MARGIN * len(outcomes):
        return f"has another answer, in every order, in {changed:,} of {len(outcomes):,} cases"
    answers_before, answers = (
        {repr(each["answer"]) for each in side} for side in zip(*outcomes, strict=True)
    )
    return "gives one answer to all" if len(answers_before) > len(answers) == 1 else None


def doubts(
    before: Saved,
    after: Saved,
    pairs: Sequence[Paired],
    outputs: Mapping[str, str],
    differences: Sequence[Difference],
) -> Iterator[str]:
    """`outputs` gives each output's name before, by its name after."""
    compared = {each.output for each in differences}
    scored = {each.output for each in differences if each.measure == "quality"}
    if not compared:
        yield "The two have no case and output in common. Run both on the same file, with the same methods."
    yield from unpaired_lists(before, after, compared)
    for name, now in after.summary.get("outputs", {}).items():
        if name not in compared:
            continue
        was = before.effect(outputs[name])
        both = (
            (pair.before["outputs"].get(outputs[name]), pair.after["outputs"].get(name)) for pair in pairs
        )
        has_labels = name in scored if "lists" in after.summary else bool(scored)
        if now.get("obstacle"):
            yield f"After the change, `{name}` is no evidence ({now['obstacle']}). Its own report says why."
        elif not has_labels and (change := _unscored_change(was, now, list(filter(all, both)))):
            yield f"After the change, `{name}` {change}. Only labels can show whether that is a loss."
    if compared and before.has_quality and not scored:
        yield "Quality was measured before, but cannot be compared. Run both on the same labelled cases."
    if compared and not after.summary.get("complete", True):
        yield "The later study is not complete. Run its command again, until it is."
