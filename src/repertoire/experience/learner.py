"""A policy over named actions that adopts an update only if validation improves."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from repertoire.core.errors import InputError, unknown
from repertoire.core.files import read_versioned_json, to_json
from repertoire.core.outputs import Output, has_keys
from repertoire.experience import checks, policy
from repertoire.experience.buffer import ReplayBuffer
from repertoire.experience.checks import Array, Features
from repertoire.experience.record import ExperienceRecord
from repertoire.experience.trail import LearnerReport, TrailEntry

FORMAT = 1
_SAVED = Output("a saved learner", has_keys("actions", "weights", "trail"))
_SETTINGS = ("dim", "learning_rate", "l2", "replay_size", "min_gain", "seed")


class ContinualMetaLearner:
    """The policy p = softmax(Wx) over `actions`, for `dim` features x. W starts at 0.

    It trains on the last `replay_size` records observed, and adopts a candidate only if that
    raises the expected reward on validation by more than `min_gain`.
    """

    def __init__(
        self,
        actions: Sequence[str],
        dim: int,
        learning_rate: float = 0.2,
        l2: float = 1e-3,
        replay_size: int = 1000,
        min_gain: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.actions = checks.sequence("actions", actions, checks.text)
        if not self.actions:
            raise InputError("actions must not be empty.")
        checks.unique("actions", self.actions)
        self.dim = checks.whole("dim", dim, least=1)
        self.learning_rate = checks.positive("learning_rate", learning_rate)
        self.l2 = checks.number("l2", l2, least=0)
        self.replay_size = checks.whole("replay_size", replay_size, least=1)
        self.min_gain = checks.number("min_gain", min_gain)
        self.seed = checks.whole("seed", seed, least=0)
        self.buffer = ReplayBuffer(self.replay_size)
        self._weights: Array = np.zeros((len(self.actions), self.dim))
        self._previous_weights: Array | None = None
        self._trail: list[TrailEntry] = []
        self._generator = np.random.default_rng(self.seed)

    @property
    def weights(self) -> Array:
        """A copy of W, of shape (actions, dim)."""
        return self._weights.copy()

    @property
    def version(self) -> int:
        """1, plus the number of updates in force."""
        return self._trail[-1].version if self._trail else 1

    @property
    def trail(self) -> tuple[TrailEntry, ...]:
        """The audit trail: one entry per `step`, oldest first."""
        return tuple(self._trail)

    def fits(self, record: ExperienceRecord) -> bool:
        """Whether `record` has this learner's dimension and names only its actions."""
        try:
            self.check(record)
        except InputError:
            return False
        return True

    def check(self, record: ExperienceRecord) -> None:
        """Raise an error that says why `record` does not fit, unless it does."""
        checks.instance("record", record, ExperienceRecord)
        if len(record.features) != self.dim:
            raise InputError(
                f"Record {record.run_id!r} has dimension {len(record.features)}, "
                f"and the learner has dimension {self.dim}."
            )
        for action in record.rewards:
            if action not in self.actions:
                raise unknown("action", action, self.actions)

    def observe(self, record: ExperienceRecord) -> None:
        self.check(record)
        self.buffer.add(record)

    def probabilities(self, features: Features) -> dict[str, float]:
        row = np.array(checks.vector("features", features, self.dim))
        chances = policy.probabilities(self._weights, row)
        return dict(zip(self.actions, chances.tolist(), strict=True))

    def act(self, features: Features, epsilon: float = 0.0) -> str:
        """The likeliest action (the first among equals), or with chance `epsilon` a uniform one."""
        chances = self.probabilities(features)
        epsilon = checks.number("epsilon", epsilon, least=0, most=1)
        # Acting greedily draws nothing, so that asking for advice never changes later training.
        if epsilon > 0 and self._generator.random() < epsilon:
            return self.actions[self._generator.integers(len(self.actions))]
        return max(self.actions, key=chances.__getitem__)

    def score(self, records: Iterable[ExperienceRecord]) -> float:
        """The mean expected reward on `records`, a missing reward counting 0."""
        return policy.expected_reward(self._weights, *self._table("records", records))

    def step(self, validation: Iterable[ExperienceRecord], batch_size: int = 16) -> TrailEntry:
        """Train a candidate on one batch, and adopt it if it scores better on `validation`."""
        features, rewards = self._table("validation", validation)
        batch_size = checks.whole("batch_size", batch_size, least=1)
        if not self.buffer:
            raise InputError("The replay buffer is empty. Add a record before updating.")

        candidate = self._train(self.buffer.sample(batch_size, self._generator))
        before = policy.expected_reward(self._weights, features, rewards)
        after = policy.expected_reward(candidate, features, rewards)
        drift = policy.drift(_features(self.buffer), features)

        if after > before + self.min_gain:
            entry = TrailEntry(self.version + 1, True, before, after, drift, "improved")
            self._previous_weights, self._weights = self._weights, candidate
        else:
            entry = TrailEntry(self.version, False, before, after, drift, "rejected")
            self._previous_weights = None
        self._trail.append(entry)
        return entry

    def rollback(self) -> bool:
        """Undo the latest step and rewrite its entry. False if it was rejected or is undone."""
        if self._previous_weights is None:
            return False
        self._weights, self._previous_weights = self._previous_weights, None
        self._trail[-1] = replace(
            self._trail[-1], version=self.version - 1, accepted=False, reason="rolled_back"
        )
        return True

    def report(self) -> LearnerReport:
        updates = len(self._trail)
        accepted = sum(entry.accepted for entry in self._trail)
        return LearnerReport(self.version, len(self.buffer), updates, accepted, updates - accepted)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all but the buffer, which an engine refills from its store, to one JSON file."""
        previous = self._previous_weights
        content = {
            "format": FORMAT,
            "actions": self.actions,
            "settings": {name: getattr(self, name) for name in _SETTINGS},
            "weights": self._weights.tolist(),
            "previous_weights": None if previous is None else previous.tolist(),
            "trail": [asdict(entry) for entry in self._trail],
            "generator": self._generator.bit_generator.state,
        }
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        _SAVED.write(Path(path), to_json(content))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The learner that `save` wrote, with an empty buffer."""
        content = read_versioned_json(Path(path), FORMAT)
        try:
            learner = cls(content["actions"], **content["settings"])
            learner._restore(content)
        except KeyError as error:
            raise InputError(f"{path} is not a saved learner: it lacks {error}.") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{path} is damaged: {error}") from None
        return learner

    def _restore(self, content: Mapping[str, Any]) -> None:
        self._weights = self._matrix("weights", content["weights"])
        self._trail = [TrailEntry(**entry) for entry in content["trail"]]
        self._generator.bit_generator.state = content["generator"]
        if content["previous_weights"] is not None:
            if not (self._trail and self._trail[-1].accepted):
                raise InputError("it has previous_weights but no accepted update to undo.")
            self._previous_weights = self._matrix("previous_weights", content["previous_weights"])

    def _matrix(self, name: str, values: object) -> Array:
        rows = checks.sequence(name, values, lambda label, row: checks.vector(label, row, self.dim))
        if len(rows) != len(self.actions):
            raise InputError(f"{name} must have {len(self.actions)} rows, not {len(rows)}.")
        return np.array(rows)

    def _table(self, name: str, given: Iterable[ExperienceRecord]) -> tuple[Array, Array]:
        """The features (rows, dim) and rewards (rows, actions) of some records."""
        records = checks.instances(name, given, ExperienceRecord)
        if not records:
            raise InputError(f"{name} must hold at least one record.")
        for record in records:
            self.check(record)
        rewards = [[row.rewards.get(action, 0.0) for action in self.actions] for row in records]
        return _features(records), np.array(rewards)

    def _train(self, batch: Sequence[ExperienceRecord]) -> Array:
        targets = [self.actions.index(policy.best_action(record.rewards)) for record in batch]
        return policy.descend(self._weights, _features(batch), targets, self.learning_rate, self.l2)


def _features(records: Iterable[ExperienceRecord]) -> Array:
    return np.array([record.features for record in records])
