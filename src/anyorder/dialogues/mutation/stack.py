"""Mutators applied one after another."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import TypedDict, Unpack, overload

from anyorder.dialogues.episodes import Episode, checked_episodes
from anyorder.dialogues.formats.copies import with_copies_following
from anyorder.dialogues.formats.layouts import in_layout_of
from anyorder.dialogues.mutation import registry
from anyorder.dialogues.mutation.mutators import MutatorOptions
from anyorder.dialogues.mutation.registry import Mutator, Names
from anyorder.errors import DataError, brief, check_count, warn
from anyorder.formatting import counted
from anyorder.orders import row_random

PARLAI_SEED = 42


class Stack:
    """`seen` and `unchanged` count, for each mutator, the episodes that it was given. `made` is a total."""

    def __init__(
        self, mutators: Sequence[Mutator], options: MutatorOptions, *, seed: int, per_episode: bool
    ) -> None:
        check_count("seed", seed, least=0)
        self.mutators, self._options, self._seed = mutators, options, seed
        self._running = None if per_episode else [Random(seed) for _ in mutators]
        self.name = "+".join(mutator.name for mutator in mutators)
        self.seen, self.unchanged, self.made = [0] * len(mutators), [0] * len(mutators), 0
        self._dropped: Counter[str] = Counter()

    def __call__(self, episode: Episode) -> list[Episode]:
        episodes = [episode]
        for k, mutator in enumerate(self.mutators):
            generator = self._running[k] if self._running else row_random(self._seed, f"{episode.id}:{k}")
            before, episodes = episodes, []
            for each in before:
                made = list(mutator.run(each, generator, self._options))
                self.seen[k] += 1
                self.unchanged[k] += made == [each]
                episodes += made
        self.made += len(episodes)
        return [
            in_layout_of(episode, each) for each in with_copies_following(episode, episodes, self._dropped)
        ]

    def over(self, episodes: Iterable[Episode]) -> Iterator[Episode]:
        yield from (each for episode in episodes for each in self(episode))
        self.name_dropped_fields()

    def name_dropped_fields(self) -> None:
        for field, count in self._dropped.items():
            warn(
                f"Dropped the field {brief(field)} from {counted(count, 'episode')}: it held the "
                "conversation as it was before, in a form that cannot be rewritten."
            )


class _Keywords(TypedDict, total=False):
    seed: int
    per_episode: bool
    preserve_context: bool
    keep: int
    drop_rate: float


@overload
def mutate(episodes: Sequence[Episode], mutators: Names, **more: Unpack[_Keywords]) -> list[Episode]: ...
@overload
def mutate(episodes: Iterator[Episode], mutators: Names, **more: Unpack[_Keywords]) -> Iterator[Episode]: ...
def mutate(
    episodes: Iterable[Episode],
    mutators: Names,
    *,
    seed: int = PARLAI_SEED,
    per_episode: bool = False,
    preserve_context: bool = True,
    keep: int = 1,
    drop_rate: float = 0.3,
) -> Iterable[Episode]:
    """Apply mutators from left to right. A list gives a list, and an iterator is streamed.

    As in ParlAI, each mutator has one generator that runs on across episodes. With `per_episode`, each
    episode seeds its own from its id, and its result does not depend on the others.
    """
    if not isinstance(preserve_context, bool):
        raise DataError(f"preserve_context is {brief(preserve_context)}.", "give True or False.")
    options = MutatorOptions(preserve_context=preserve_context, keep=keep, drop_rate=drop_rate)
    stack = Stack(registry.find(mutators), options, seed=seed, per_episode=per_episode)
    made = stack.over(checked_episodes(episodes))
    return made if isinstance(episodes, Iterator) else list(made)
