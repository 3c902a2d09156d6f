"""Rollouts from copies of a Gymnasium environment."""

import itertools

import numpy as np

from repertoire.learners.behaviour import Behaviour, Rollout
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.lanes import Lanes, LanesState
from repertoire.tasks.task import Task


class GymnasiumCollector:
    def __init__(self, task: Task, adapter: Adapter, lanes: int, state: LanesState) -> None:
        self._lanes = Lanes(task, adapter, lanes, state)
        self.restarted = self._lanes.restarted

    def close(self) -> None:
        self._lanes.close()

    def collect(self, behaviour: Behaviour) -> Rollout:
        steps, adapter = itertools.count(), behaviour.adapter

        def act(features: np.ndarray) -> np.ndarray:
            return behaviour.act(next(steps), adapter.inputs(features), adapter.legal(features))

        experience = self._lanes.collect(len(behaviour.noise), act, behaviour.cut_after())
        return Rollout(behaviour, experience)
