"""A few plain sentences on what was found and what to do, from the saved numbers alone."""

from anyorder.choices.evaluation.advice import (
    FEW_ROWS,
    WORTH_MORE_ROWS,
    Summary,
    accuracy_keys,
    advise,
    leak_in,
    reads_one_sorted_order,
)
from anyorder.choices.inspection.leaks import position_name
from anyorder.choices.methods.registry import METHODS
from anyorder.formatting import percent

_NOISY = 0.02  # the lower end of a noise floor's interval that counts as a noisy model, not as rounding


def _is_noisy(result: Summary) -> bool:
    lows = (each["intervals"].get("noise_floor", [0])[0] for each in result["methods"].values())
    return bool(max(lows) >= _NOISY)


def _favourite(result: Summary) -> str | None:
    for each in result["methods"].values():
        table = each.get("by_place", [{}])[0]
        if (position := table.get("favourite")) is not None and each["flip_rate"]:
            among = f"of {table['options']} options, " if len(each["by_place"]) > 1 else ""
            return (
                f"The model favours position {position_name(position, table['options'])}: {among}it gets "
                f"{percent(table['picks_in_any_order'][position])} of the picks, against "
                f"{percent(table['picks_without_bias'][position])} with no bias."
            )
    return None


def _finding(result: Summary, advice: str) -> str:
    """About the first method, which is the plainest."""
    name, first = next(iter(result["methods"].items()))
    flips, noise = percent(first["flip_rate"]), first["noise_floor"]
    abstained = 1 - first["coverage"] if result["settings"]["abstain_below"] is not None else 0
    aside = f" (it abstains on {percent(abstained)} of the rows)" if abstained else ""
    if first["zero_by_construction"]:
        return f"The flips of `{name}` are zero by construction{aside}: {advice}."
    if not first["flip_rate"]:
        bound = percent(first["intervals"]["flip_rate"][1])
        return (
            f"No shuffle changed a `{name}` answer{aside}, though up to {bound} of such rows might: {advice}."
        )
    if first["order_effect"] is None:
        return (
            f"{flips} of the `{name}` answers differ after a shuffle{aside}, by order or by noise: {advice}."
        )
    rerun = f"{flips} change on a shuffle, and {percent(noise or 0)} on a plain rerun"
    if first["verdict"] == "dependent":
        beyond = f" beyond noise ({rerun})" if noise else ""
        effect = percent(first["order_effect"])
        return f"Shuffling the options changes {effect} of the `{name}` answers{beyond}{aside}: {advice}."
    limit = f"order may still move up to {percent(first['intervals']['order_effect'][1])}"
    if _favourite(result):
        return (
            f"Order matters, though noise hides how much: of the `{name}` answers{aside}, {rerun}; {advice}."
        )
    if advice.startswith("use"):
        advice = f"for order-proof answers all the same, {advice}"
    advice = advice[0].upper() + advice[1:]
    return f"No order effect found: of the `{name}` answers{aside}, {rerun} ({limit}). {advice}."


def _given_order(result: Summary) -> str | None:
    """The given order can be a leak, or it can be evidence."""
    methods = result["methods"]
    dependent = [name for name in methods if not METHODS[name].invariant]
    if not dependent or result["labelled"] < FEW_ROWS:
        return None
    name, (as_given, in_any_order) = dependent[0], accuracy_keys(result)
    given, shuffled = (percent(methods[name][key]) for key in (as_given, in_any_order))
    if leak := leak_in(result, "given_order"):
        position = f"position {leak['position']}" if leak["position"].isdigit() else leak["position"]
        scores = "" if given == shuffled else f", where `{name}` scores {shuffled} and not {given}"
        return (
            f"The given order leaks the answers: {position} holds {percent(leak['share'])} of them, "
            f"and chance gives {percent(leak['chance'])}. Unless real input has that order too, go by "
            f"accuracy over shuffles{scores}."
        )
    if methods[name]["intervals"][as_given][0] > methods[name][in_any_order]:
        return (
            f"The order given helps the model: `{name}` scores {given} in it, and {shuffled} over shuffles. "
            "Rely on that only if real input has it."
        )
    return None


def _threshold(result: Summary, best: str | None) -> str | None:
    threshold = result["settings"]["abstain_below"]
    if threshold is None or best is None:
        return None
    each = result["methods"][best]
    answers = f"`{best}` answers {percent(each['coverage'])} of the rows"
    if (right := each["accuracy_when_answered"]) is not None:
        answers += f", {percent(right)} of them rightly"
    return (
        f"Those accuracies ignore abstaining. At {threshold:g}, {answers}. "
        "Each method's confidence has its own scale, so the threshold does not carry over to another."
    )


def _layout(result: Summary) -> str | None:
    """Only the methods that average are read with the menu first, so a loss may be the layout's."""
    _, shuffled = accuracy_keys(result)
    scores = {
        layout: [each[shuffled] for each in result["methods"].values() if each["layout"] == layout]
        for layout in ("menu_first", "text_first")
    }
    if not (result["labelled"] and all(scores.values())):
        return None
    menu_first, text_first = (max(each) for each in scores.values())
    if text_first - menu_first < WORTH_MORE_ROWS:
        return None
    return (
        f"The methods that list the menu first scored at most {percent(menu_first)}, against "
        f"{percent(text_first)} with the text first: try the layout `text_first` for them too."
    )


def _other_leaks(result: Summary) -> list[str]:
    notes = []
    if leak := leak_in(result, "canonical_order"):
        notes += [
            f"The sorted order leaks the answers ({leak['position']} holds {percent(leak['share'])} of them, "
            f"and chance gives {percent(leak['chance'])}), so the accuracy of `{name}` does not count."
            for name in result["methods"]
            if reads_one_sorted_order(name)
        ]
    if result["leaks"]["white_space"]["flagged"]:
        notes.append("Stray white space marks the right answers, which can inflate any method's accuracy.")
    return notes


def _noise(result: Summary, best: str | None) -> str | None:
    if not _is_noisy(result):
        return None
    methods = result["methods"]
    name = best or max(methods, key=lambda name: methods[name]["noise_floor"] or 0)
    seen = ""
    if rate := methods[name]["noise_floor"]:
        seen = f" ({percent(rate)} of the `{name}` answers changed on a plain rerun)"
    return (
        "The model is noisy, so an order-proof method gives the same chances in every order, not the same "
        f"answer every time{seen}. For that, make the model deterministic."
    )


def _failures(result: Summary) -> str | None:
    name, worst = max(result["methods"].items(), key=lambda item: item[1]["failed"])
    if not worst["failed"]:
        return None
    return (
        f"`{name}` got no answer in some run of {worst['failed']:,} of the {result['questions']:,} rows, and "
        "those runs count in no flip rate."
    )


def verdict(result: Summary) -> str:
    """The first line has the finding and the advice. Each other line adds one point."""
    advice, best = advise(result)
    sentences = (
        _finding(result, advice),
        _favourite(result),
        _layout(result),
        _given_order(result),
        _threshold(result, best),
        *_other_leaks(result),
        _noise(result, best),
        _failures(result),
    )
    return "\n".join(filter(None, sentences))
