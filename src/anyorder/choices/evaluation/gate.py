"""Whether an evaluation passes a limit on its flip rates."""

from typing import Any

from anyorder.formatting import counted, percent


def gate_failures(result: dict[str, Any], limit: float) -> list[str]:
    """Why each method fails a limit on its flip rate. No failure or abstention can help it to pass."""
    reasons = []
    for name, each in result["methods"].items():
        if each["flip_rate_at_most"] <= limit:
            continue
        rate, noise = max(each["flip_rate"], each["fresh_flip_rate"] or 0), each["noise_floor"]
        reason = f"{name} {rate:.4g}"
        if rate > each["flip_rate"]:
            reason += f" on the {counted(result['fresh_questions'], 'row')} run afresh"
        if rate <= limit and result["settings"]["abstain_below"] is not None:
            reason = (
                f"{name} {each['flip_rate_at_most']:.4g} (it answered {percent(each['coverage'])} of the "
                "rows, and each run with no answer counts as a flip: drop --abstain-below to gate them all)"
            )
        elif rate <= limit:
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
