"""Whether a model uses a conversation's history: how much harder its true replies get without it."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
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
from anyorder.dialogues.scoring import ReplyLosses, ScoringRequest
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


def _less_one(ratio: stats.Estimate) -> stats.Estimate:
    return stats.Estimate(ratio.value - 1, ratio.draws - 1)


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
        given = USUAL if mutators is None else mutators
        listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
        items = [part for item in listed for part in (item.split(",") if isinstance(item, str) else [item])]
        stacks = [Stack(registry.find(item), options, seed=seed, per_episode=True) for item in items or [""]]
        self._stacks = {stack.name: stack for stack in stacks}
        if len(self._stacks) < len(stacks):
            raise DataError(
                f"Conditions share a name: {[stack.name for stack in stacks]}.", "give each its own."
            )
        self._settings: dict[str, Any] = {"seed": int(seed), "settings": asdict(options) | {"margin": margin}}
        whole = list(checked_episodes(episodes))
        in_text = (episode for episode in whole if not any(map(has_media, episode.messages)))
        pairs = [
            (episode, asked) for episode in in_text if (asked := scoring.requests_of(episode, [episode], ""))
        ]
        if not pairs:
            raise DataError(
                "No episode has a reply in text to score, and no picture or file that the model would miss.",
                "give conversations in text, with an assistant's replies.",
            )
        self._episodes, self._untouched = [e for e, _ in pairs], [asked for _, asked in pairs]
        self._left_out = len(whole) - len(pairs)
        self._mutated = {
            name: [scoring.requests_of(episode, stack(episode), name) for episode in self._episodes]
            for name, stack in self._stacks.items()
        }

    def _condition(
        self, name: str, asked: Sequence[Sequence[ScoringRequest]], base: ReplyLosses, scored: ReplyLosses
    ) -> dict[str, Any]:
        seed, margin = self._settings["seed"], self._settings["settings"]["margin"]
        before, after = (self._perplexity(each.nll, each.tokens) for each in (base, scored))
        rise, relative = after - before, _less_one(self._perplexity(scored.nll - base.nll, base.tokens))
        pairs = zip(itertools.chain(*asked), itertools.chain(*self._untouched), strict=True)
        changed = np.array([ours != theirs for ours, theirs in pairs])
        # Replies whose history stayed the same would water any effect down to "ignores".
        loss, tokens = (self._by_episode(values * changed) for values in (scored.nll - base.nll, base.tokens))
        where_changed = (
            _less_one(stats.exp_ratio(loss[tokens > 0], tokens[tokens > 0], seed=seed))
            if changed.any()
            else relative
        )
        what = " or ".join(dict.fromkeys(mutator.takes_away for mutator in self._stacks[name].mutators))
        what = what.replace("{keep}", counted(self._settings["settings"]["keep"], "utterance"))
        estimates = {
            "perplexity": after,
            "rise": rise,
            "relative_rise": relative,
            "rise_where_changed": where_changed,
        }
        return {
            **stats.saved(estimates),
            "changed": float(changed.mean()),
            "verdict": _verdict(what, where_changed.interval, margin, int(np.count_nonzero(tokens))),
            "nll_by_episode": self._by_episode(scored.nll).tolist(),
        }

    def _by_episode(self, values: Floats) -> Floats:
        return np.add.reduceat(values, np.cumsum([0, *map(len, self._untouched[:-1])]))

    def _perplexity(self, nll: Floats, tokens: Floats) -> stats.Estimate:
        return stats.exp_ratio(self._by_episode(nll), self._by_episode(tokens), seed=self._settings["seed"])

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
        episodes = itertools.chain(self._untouched, *self._mutated.values())
        for prompt, reply in set(itertools.chain.from_iterable(episodes)):
            estimate.add((1, 1), token_bounds(replace(prompt, prefill=reply)))
        return estimate

    def run(self, model: object, *, spent_before: Usage, progress: bool) -> HistoryReport:
        if isinstance(model, str | os.PathLike):
            check_can_score(ModelSpec(os.fspath(model)))
        loaded = as_model(model, "score a reply")
        if reason := loaded.limits.no_scoring:
            raise _cannot_score(loaded.info.name, reason)
        names, before = [episode.id for episode in self._episodes], loaded.tokens_computed
        with showing("replies", visible=progress) as shown:
            base, *mutated = scoring.score(loaded, [self._untouched, *self._mutated.values()], names, shown)
        untouched = self._perplexity(base.nll, base.tokens)
        conditions = zip(self._mutated.items(), mutated, strict=True)
        return HistoryReport._of(
            {
                **results.envelope("history"),
                **loaded.info.saved(),
                **self._settings,
                "episodes": len(names),
                "replies": sum(map(len, self._untouched)),
                "tokens": int(base.tokens.sum()),
                "tokens_computed": loaded.tokens_computed - before,
                "usage": (usage_of(loaded) - spent_before).to_dict(),
                "perplexity": untouched.value,
                "intervals": {"perplexity": list(untouched.interval)},
                "mutators": {
                    name: self._condition(name, asked, base, scored) for (name, asked), scored in conditions
                },
                "caveats": list(self._caveats()),
                "by_episode": {
                    "id": names,
                    "tokens": self._by_episode(base.tokens).astype(int).tolist(),
                    "nll": self._by_episode(base.nll).tolist(),
                },
            }
        )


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
