"""How much stored masks depend on their small and large scores (Nath et al. 2026, Appendix A)."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import TypedDict

import numpy as np

from repertoire.core.errors import InputError
from repertoire.core.seeds import evaluation_seeds, stream
from repertoire.evaluation.trials import LibrarySource, rebuild, tried
from repertoire.library.library import Library
from repertoire.library.policy import Policy
from repertoire.networks.masks import Mask
from repertoire.tasks.episodes import Arena

SELECTIONS = ("lowest", "random", "highest")
_EPISODES = 3

# `return` is a keyword, so this cannot be written as a class.
Perturbation = TypedDict(
    "Perturbation",
    {
        "selection": str,
        "fraction": float,
        "scale": float,
        "gates": float,
        "actions": float,
        "return": float,
    },
)


def perturbed(
    scores: np.ndarray, selection: str, fraction: float, scale: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One layer's scores with noise of `scale` times their root mean square, and where it fell."""
    flat = scores.ravel()
    keys = rng.random(flat.size) if selection == "random" else np.abs(flat)
    count = max(round(fraction * flat.size), 1)
    chosen = np.argpartition(-keys if selection == "highest" else keys, count - 1)[:count]
    noisy = flat.copy()
    noisy[chosen] += rng.normal(0, scale * np.sqrt(np.mean(flat**2)), count)
    return noisy.reshape(scores.shape), chosen


class _Watched(Policy):
    """Remembers the states that it acts in."""

    def start(self, seeds: Sequence[int]) -> None:
        super().start(seeds)
        self.seen: list[np.ndarray] = []

    def act(self, features: np.ndarray, rewards: np.ndarray | None = None) -> np.ndarray:
        self.seen.append(features.copy())
        return super().act(features)


def perturb(
    library: LibrarySource,
    fractions: Iterable[float] = (0.1, 0.25, 0.5),
    scales: Iterable[float] = (0.01, 0.05, 0.1, 0.25, 0.5, 1.0),
) -> list[Perturbation]:
    """Add noise to the lowest, random or highest scores of every stored mask.

    Each row gives, as means over tasks, the share of those `gates` that changed, the share of the
    policy's own states in which its `actions` changed, and the change in `return`.
    """
    opened = library if isinstance(library, Library) else Library.open(library)
    cases = list(itertools.product(SELECTIONS, fractions, scales))
    if not all(0 < fraction <= 1 and 0 <= scale < np.inf for _, fraction, scale in cases):
        raise InputError("Fractions are above 0 and at most 1, and scales are 0 or more.")
    if not opened.tasks or not all(isinstance(opened.stored(t), Mask) for t in opened.tasks):
        raise InputError(f"This needs masks with their full scores, which {opened.name} lacks.")
    effects = []
    for task in opened.tasks:
        with contextlib.closing(Arena()) as arena:
            effects.append(_effects(opened, task, cases, arena))
    means = np.mean(effects, axis=0).tolist()
    return [
        {
            "selection": selection,
            "fraction": fraction,
            "scale": scale,
            "gates": gates,
            "actions": actions,
            "return": change,
        }
        for (selection, fraction, scale), (gates, actions, change) in zip(cases, means, strict=True)
    ]


def _effects(
    library: Library, name: str, cases: Sequence[tuple[str, float, float]], arena: Arena
) -> list[list[float]]:
    """For each case, the shares of gates and of actions that changed, and the change in return."""
    task = rebuild(library, name)
    task = tried(task).applied(task)
    trial, mask = library.entry(name).trial, library.stored(name)
    assert isinstance(mask, Mask)
    acting = library.details(name).adapter, library.manifest.squashes
    seeds = evaluation_seeds(trial.seed, name, _EPISODES)
    original = _Watched(mask, *acting)
    before = arena.play(task, original, seeds, trial.max_steps).returns.mean()
    states = np.unique(np.concatenate(original.seen), axis=0)
    actions, effects = original.choose(states), []
    for case in cases:
        rng = stream(trial.seed, "perturb", name)
        scores, flips = dict(mask.scores), []
        for layer in sorted(scores.keys() - {"value", "log_std"}):
            scores[layer], chosen = perturbed(mask.scores[layer], *case, rng)
            flips.append(((scores[layer] > 0) != (mask.scores[layer] > 0)).flat[chosen])
        policy = Policy(dataclasses.replace(mask, scores=scores), *acting)
        changed = ~np.isclose(policy.choose(states), actions, atol=0.01).all(axis=1)
        after = arena.play(task, policy, seeds, trial.max_steps).returns.mean()
        effects.append([np.concatenate(flips).mean(), changed.mean(), after - before])
    return effects
