"""Whether a model uses a conversation's history: how much harder its true replies get without it."""

import operator
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from anyorder import stats
from anyorder.chats.messages import has_media
from anyorder.dialogues import scoring
from anyorder.dialogues.episodes import Episode, checked_episodes
from anyorder.dialogues.mutation import registry
from anyorder.dialogues.mutation.mutators import MutatorOptions
from anyorder.dialogues.mutation.registry import Names
from anyorder.dialogues.mutation.stack import PARLAI_SEED, Stack
from anyorder.dialogues.result import HistoryReport
from anyorder.errors import DataError, ModelError, check_share
from anyorder.files import results
from anyorder.files.inputs import PathLike
from anyorder.formatting import counted
from anyorder.models.cost_estimate import CostEstimate, token_bounds
from anyorder.models.loading import as_model
from anyorder.models.model import Model
from anyorder.models.spec import ModelSpec
from anyorder.models.usage import Usage, usage_of
from anyorder.reports.progress import showing
from anyorder.stats import Floats

USUAL = ("last_turn", "history_shuffle", "history_drop_last", "word_shuffle")
FEW_EPISODES = 10  # resampling fewer gives intervals that are too narrow


def _verdict(what: str, interval: stats.Interval, margin: float, changed: int) -> str:
    low, high = interval
    if not changed:
        return "changes no prompt here"
    if changed >= FEW_EPISODES and -margin <= low <= high <= margin:
        return f"ignores {what}"
    if changed >= FEW_EPISODES and (low > 0 or high < 0):
        return f"uses {what}" if low > 0 else f"does better without {what}"
    return "cannot tell from this many episodes"


def _cannot_score(name: str, reason: str) -> ModelError:
    return ModelError(
        f"{name} cannot score a reply: {reason}. `history` needs the probability of each true reply.",
        "use a local model, or one served by vllm: or llamacpp:. For a model that only writes, perturb the "
        "conversations with `mutate`, send them to it, and grade its replies.",
    )


def check_can_score(spec: ModelSpec) -> None:
    """Before the model is loaded, since connecting to a hosted one is paid for."""
    if not spec.backend.capabilities.scores_text:
        raise _cannot_score(spec.name, "it gives no probabilities for a given text")


class HistoryStudy:
    """Everything that can be prepared, or refused, before a model loads."""

    def __init__(
        self,
        episodes: Iterable[Episode],
        mutators: Names | None,
        options: MutatorOptions,
        seed: int,
        margin: float,
    ) -> None:
        check_share("margin", margin)
        listed = registry.listed(USUAL if mutators is None else mutators)
        items = [part for item in listed for part in (item.split(",") if isinstance(item, str) else [item])]
        stacks = [Stack(registry.find(item), options, seed=seed, per_episode=True) for item in items or [""]]
        self._stacks = {stack.name: stack for stack in stacks}
        if len(self._stacks) < len(stacks):
            names = [stack.name for stack in stacks]
            raise DataError(f"Conditions share a name: {names}.", "give each its own.")
        self._options, self._seed, self._margin = options, int(seed), margin
        whole = list(checked_episodes(episodes))
        in_text = (episode for episode in whole if not any(map(has_media, episode.messages)))
        kept = [(each, asked) for each in in_text if (asked := scoring.requests_of(each, [each], ""))]
        if not kept:
            raise DataError(
                "No episode has a reply in text to score, and no picture or file that the model would miss.",
                "give conversations in text, with an assistant's replies.",
            )
        self._episodes, self._left_out = [episode for episode, _ in kept], len(whole) - len(kept)
        self._replies = [len(asked) for _, asked in kept]
        # Each of these lists has a request for each reply, through all episodes.
        self._untouched = [request for _, asked in kept for request in asked]
        self._mutated = {
            name: [ask for each in self._episodes for ask in scoring.requests_of(each, stack(each), name)]
            for name, stack in self._stacks.items()
        }

    def _by_episode(self, values: Floats) -> Floats:
        return np.add.reduceat(values, np.cumsum([0, *self._replies[:-1]]))

    def _perplexity(self, nll: Floats, tokens: Floats) -> stats.Estimate:
        """Over the episodes that have tokens."""
        totals, counts = self._by_episode(nll), self._by_episode(tokens)
        return stats.exp_ratio(totals[counts > 0], counts[counts > 0], seed=self._seed)

    def _relative_rise(self, added: Floats, tokens: Floats) -> stats.Estimate:
        ratio = self._perplexity(added, tokens)
        return stats.Estimate(ratio.value - 1, ratio.draws - 1)

    def _condition(self, name: str, base: Floats, scored: Floats) -> dict[str, Any]:
        """`base` and `scored` each have two lines: the replies' losses, and their tokens."""
        after, added, tokens = self._perplexity(*scored), scored[0] - base[0], base[1]
        changed = np.array(list(map(operator.ne, self._mutated[name], self._untouched)))
        relative = self._relative_rise(added, tokens)
        # Replies whose history stayed the same would water any effect down to "ignores".
        where_changed = self._relative_rise(added * changed, tokens * changed) if changed.any() else relative
        episodes_changed = int(np.count_nonzero(self._by_episode(tokens * changed)))
        what = " or ".join(dict.fromkeys(mutator.takes_away for mutator in self._stacks[name].mutators))
        what = what.replace("{keep}", counted(self._options.keep, "utterance"))
        estimates = {
            "perplexity": after,
            "rise": after - self._perplexity(*base),
            "relative_rise": relative,
            "rise_where_changed": where_changed,
        }
        return {
            **stats.saved(estimates),
            "changed": float(changed.mean()),
            "verdict": _verdict(what, where_changed.interval, self._margin, episodes_changed),
            "nll_by_episode": self._by_episode(scored[0]).tolist(),
        }

    def _caveats(self) -> Iterator[str]:
        used = {mutator.name for stack in self._stacks.values() for mutator in stack.mutators}
        if len(self._episodes) < FEW_EPISODES:
            yield f"Intervals from under {FEW_EPISODES} episodes are too narrow."
        if moving := [f"`{name}`" for name in ("episode_shuffle", "episode_reverse") if name in used]:
            yield (
                f"{' and '.join(moving)}: these also change which prompt a reply answers, so a rise does not "
                "show use of the history."
            )
        if any("word" in name for name in used):
            yield "Word mutators also change the latest prompt, so their rise is not of the history alone."
        if self._left_out:
            left_out = counted(self._left_out, "episode")
            yield f"Left out {left_out} with no reply in text, or with a picture, a sound or a file."
        if any(m.calls or not m.is_speech for episode in self._episodes for m in episode.messages):
            yield "Tool calls are not scored. In the history they and their results are shown as text."

    def cost_estimate(self) -> CostEstimate:
        estimate = CostEstimate()
        for request in set(self._untouched).union(*self._mutated.values()):
            estimate.add(
                (1, 1), token_bounds(replace(request, prefill=request.continuations[0], continuations=()))
            )
        return estimate

    def run(self, model: object, *, spent_before: Usage, progress: bool) -> HistoryReport:
        if isinstance(model, str | os.PathLike):
            check_can_score(ModelSpec(os.fspath(model)))
        loaded = as_model(model, "score a reply")
        if reason := loaded.limits.no_scoring:
            raise _cannot_score(loaded.info.name, reason)
        ids, before = [episode.id for episode in self._episodes], loaded.tokens_computed
        id_of_reply = [id for id, count in zip(ids, self._replies, strict=True) for _ in range(count)]
        conditions = [self._untouched, *self._mutated.values()]
        distinct = {
            request: id for asked in conditions for request, id in zip(asked, id_of_reply, strict=True)
        }
        with showing("replies", visible=progress) as shown:
            scores = scoring.score(loaded, distinct, shown)
        base, *mutated = (np.array([scores[request] for request in asked]).T for asked in conditions)
        nll, tokens = map(self._by_episode, base)
        data = {
            **results.envelope("history"),
            **loaded.info.saved(),
            "seed": self._seed,
            "settings": asdict(self._options) | {"margin": self._margin},
            "episodes": len(ids),
            "replies": len(self._untouched),
            "tokens": int(tokens.sum()),
            "tokens_computed": loaded.tokens_computed - before,
            "usage": (usage_of(loaded) - spent_before).to_dict(),
            **stats.saved({"perplexity": self._perplexity(*base)}),
            "mutators": {
                name: self._condition(name, base, scored)
                for name, scored in zip(self._mutated, mutated, strict=True)
            },
            "caveats": list(self._caveats()),
            "by_episode": {"id": ids, "tokens": tokens.astype(int).tolist(), "nll": nll.tolist()},
        }
        return HistoryReport._of(data)


def measure_history(
    episodes: Iterable[Episode],
    model: PathLike | Model,
    mutators: Names | None = None,
    *,
    margin: float = 0.02,
    seed: int = PARLAI_SEED,
    preserve_context: bool = True,
    keep: int = 1,
    drop_rate: float = 0.3,
    progress: bool = False,
) -> HistoryReport:
    """Score each true reply under its untouched history, and under each of `mutators`.

    Here commas (or a list) separate the conditions, and plus signs stack mutators within one. A model
    "ignores" something if the whole interval of the relative rise in perplexity is within `margin` of zero.

    The model must give the probability of a given text: a local one, or one behind `vllm:` or `llamacpp:`.
    Any other raises `ModelError` before a reply is asked for.
    """
    options = MutatorOptions(preserve_context=preserve_context, keep=keep, drop_rate=drop_rate)
    study = HistoryStudy(episodes, mutators, options, seed, margin)
    return study.run(model, spent_before=usage_of(model), progress=progress)
