"""A few plain sentences on what was found and what to do, from the saved numbers alone."""

from collections.abc import Sequence
from typing import Any

from anyorder.choices.inspection.leaks import position_name
from anyorder.choices.methods.registry import METHODS
from anyorder.formatting import counted, percent

FEW_ROWS = 20  # resampling fewer gives intervals that are too narrow to rank methods by
_NOISY = 0.02  # the lower end of a noise floor's interval that counts as a noisy model, not as rounding
_LEAK = 0.05  # a smaller skew of the answers, which a large file can prove, decides no comparison
_WORTH_MORE_ROWS = 0.03  # a lead in accuracy

Summary = dict[str, Any]


def _leak(result: Summary, order: str) -> Summary | None:
    test = result["leaks"][order]
    return test if test and test["flagged"] and abs(test["share"] - test["chance"]) >= _LEAK else None


def _reads_one_sorted_order(name: str) -> bool:
    return METHODS[name].invariant and not METHODS[name].averages


def _trusted(result: Summary) -> list[str]:
    """The methods whose accuracy over shuffles cannot come from where the answers stand."""
    leaks = _leak(result, "canonical_order")
    return [name for name in result["methods"] if not (leaks and _reads_one_sorted_order(name))]


def _is_noisy(result: Summary) -> bool:
    lows = (each["intervals"].get("noise_floor", [0])[0] for each in result["methods"].values())
    return bool(max(lows) >= _NOISY)


def _gain(result: Summary, one: str, other: str, measure: str) -> Sequence[float]:
    """The interval of `one` minus `other`."""
    if forward := result["differences"].get(f"{one} - {other}"):
        return list(forward["intervals"][measure])
    return [-end for end in reversed(result["differences"][f"{other} - {one}"]["intervals"][measure])]


def _beats(result: Summary, one: str, other: str) -> bool:
    """Over shuffles: measurably better in accuracy or NLL, and measurably worse in neither.

    The NLL of votes mostly says how many there were, so it does not count.
    """
    accuracy = _gain(result, one, other, "shuffled_accuracy")
    gains = [accuracy] if result["votes"] else [accuracy, _gain(result, other, one, "shuffled_nll")]
    return any(low > 1e-9 for low, _ in gains) and not any(high < -1e-9 for _, high in gains)


def _best(result: Summary, steady: list[str]) -> tuple[str, str]:
    """Of the order-proof methods, cheapest first: the one to use, and why."""
    if result["labelled"] < FEW_ROWS:
        best = next((name for name in steady if METHODS[name].averages), steady[0])
        if not result["labelled"]:
            return best, "; without labels its accuracy is unknown"
        if _is_near_chance(result, best):
            return best, "; these rows are too few to tell whether it beats guessing"
        return best, "; these rows are too few to rank the methods"
    best, methods = steady[0], result["methods"]
    for name in steady[1:]:
        best = name if _beats(result, name, best) else best
    better = [name for name in methods if not METHODS[name].invariant and _beats(result, name, best)]
    if better:
        rival = max(better, key=lambda name: methods[name]["shuffled_accuracy"])
        scores = " against ".join(percent(methods[name]["shuffled_accuracy"]) for name in (rival, best))
        if _gain(result, rival, best, "shuffled_accuracy")[0] <= 0:
            losses = " against ".join(f"{methods[name]['shuffled_nll']:.2f}" for name in (rival, best))
            return best, f"; `{rival}` flips, but is better calibrated (NLL {losses})"
        return best, (
            f" only if steady answers matter most, since `{rival}` was measurably better over shuffles "
            f"(accuracy {scores})"
        )
    if best != steady[0]:
        return best, f", since it measurably beat `{steady[0]}` on these rows"
    if len(steady) == 1:
        return best, ""
    why = ", since no costlier order-proof method beat it measurably"
    top = max(steady, key=lambda name: methods[name]["accuracy"])
    if methods[top]["accuracy"] - methods[best]["accuracy"] >= _WORTH_MORE_ROWS:
        scores = " against ".join(percent(methods[name]["accuracy"]) for name in (top, best))
        why += f" (but `{top}` scored {scores}, which more rows may confirm)"
    return best, why


def _is_near_chance(result: Summary, name: str) -> bool:
    measure = "shuffled_accuracy" if result["settings"]["abstain_below"] is None else "top_accuracy"
    return bool(result["methods"][name]["intervals"][measure][0] <= result["chance"])


def _may_be_guessing(result: Summary, names: Sequence[str]) -> bool:
    """Whether none of these methods is measurably better than chance, on enough rows to tell."""
    return result["labelled"] >= FEW_ROWS and bool(names) and all(_is_near_chance(result, n) for n in names)


def _advice(result: Summary) -> tuple[str, str | None]:
    """A clause, and the method that it recommends."""
    methods = result["methods"]
    if _may_be_guessing(result, _trusted(result)):
        return (
            f"no method is measurably better than guessing ({percent(result['chance'])}), so try more rows, "
            "a stronger model or another prompt"
        ), None
    invariant = [name for name in methods if METHODS[name].invariant]
    if faulty := [name for name in invariant if methods[name]["flip_rate"]]:
        rate = percent(methods[faulty[0]]["flip_rate"])
        return (
            f"`{faulty[0]}` should be order-proof and was not ({rate} flips), so report that as a bug",
            None,
        )
    steady = [name for name in _trusted(result) if name in invariant]
    if not steady:
        return "add `fast` to the methods to see what order-proof answers cost", None
    if _may_be_guessing(result, steady):
        return (
            "no order-proof method that was tried is measurably better than guessing "
            f"({percent(result['chance'])}), so try more rows or another prompt before you use one"
        ), None
    steady = [name for name in steady if not _may_be_guessing(result, [name])]
    best, why = _best(result, sorted(steady, key=lambda name: methods[name]["reads_per_question"]))
    reads = methods[best]["reads_per_question"]
    cost = "1 read" if reads == 1 else f"{reads:.3g} reads"
    flips = f"{percent(methods[best]['flip_rate'])} flips"
    if _is_noisy(result):
        flips += " from order"
    return f"use `{best}` ({flips}, {cost} a question){why}", best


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


def _given_order(result: Summary, best: str | None) -> str | None:
    """The given order can be a leak, or it can be evidence."""
    methods = result["methods"]
    dependent = [name for name in methods if not METHODS[name].invariant]
    if not dependent or result["labelled"] < FEW_ROWS:
        return None
    name = dependent[0]
    given, shuffled = (percent(methods[name][key]) for key in ("accuracy", "shuffled_accuracy"))
    if leak := _leak(result, "given_order"):
        position = f"position {leak['position']}" if leak["position"].isdigit() else leak["position"]
        scores = "" if given == shuffled else f", where `{name}` scores {shuffled} and not {given}"
        return (
            f"The given order leaks the answers: {position} holds {percent(leak['share'])} of them, "
            f"and chance gives {percent(leak['chance'])}. So go by accuracy over shuffles{scores}."
        )
    rival = best or next((other for other in _trusted(result) if METHODS[other].invariant), None)
    helps = methods[name]["intervals"]["accuracy"][0] > methods[name]["shuffled_accuracy"]
    if rival and helps and _gain(result, name, rival, "accuracy")[0] > 0:
        return (
            f"`{name}` was measurably better than `{rival}` in the order given (accuracy {given}, but "
            f"{shuffled} over shuffles): that order helps the model, so rely on it only if real input has it."
        )
    return None


def _layout(result: Summary) -> str | None:
    """Only the methods that average are read with the menu first, so a loss may be the layout's."""
    scores = {
        layout: [each["shuffled_accuracy"] for each in result["methods"].values() if each["layout"] == layout]
        for layout in ("menu_first", "text_first")
    }
    if not (result["labelled"] and all(scores.values())):
        return None
    menu_first, text_first = (max(each) for each in scores.values())
    if text_first - menu_first < _WORTH_MORE_ROWS:
        return None
    return (
        f"The methods that list the menu first scored at most {percent(menu_first)}, against "
        f"{percent(text_first)} with the text first: try the layout `text_first` for them too."
    )


def _other_leaks(result: Summary) -> list[str]:
    notes = []
    if leak := _leak(result, "canonical_order"):
        notes += [
            f"The sorted order leaks the answers ({leak['position']} holds {percent(leak['share'])} of them, "
            f"and chance gives {percent(leak['chance'])}), so the accuracy of `{name}` does not count."
            for name in result["methods"]
            if _reads_one_sorted_order(name)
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
    advice, best = _advice(result)
    sentences = (
        _finding(result, advice),
        _favourite(result),
        _layout(result),
        _given_order(result, best),
        *_other_leaks(result),
        _noise(result, best),
        _failures(result),
    )
    return "\n".join(filter(None, sentences))


def gate_failures(result: Summary, limit: float) -> list[str]:
    """Why each method fails a limit on its flip rate. Nothing that failed can help it to pass."""
    reasons = []
    for name, each in result["methods"].items():
        if each["flip_rate_at_most"] <= limit:
            continue
        rate, noise = max(each["flip_rate"], each["fresh_flip_rate"] or 0), each["noise_floor"]
        reason = f"{name} {rate:.4g}"
        if rate > each["flip_rate"]:
            reason += f" on the {counted(result['fresh_questions'], 'row')} run afresh"
        if rate <= limit:
            reason = (
                f"{name} {each['flip_rate_at_most']:.4g} (failures are the cause: "
                f"{counted(each['failed'], 'row')} lacked an answer in some run, and each such run counts as "
                f"a flip; the rest give {rate:.4g})"
            )
        elif each["verdict"] != "dependent" and ((noise or 0) > limit or not each["flip_rate"]):
            reason += (
                f" (noise is the cause: no order effect was found, and the noise floor is {noise or 0:.4g})"
            )
        elif noise and (effect := each["order_effect"]) is not None and effect <= limit:
            reason += f" (noise is the cause: the order effect alone is {effect:.4g})"
        reasons.append(reason)
    return reasons
