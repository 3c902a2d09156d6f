"""A variant of AMSC, from the public API alone: `python examples/nearest.py [STEPS]`.

It swaps one part. In place of sparsemax, the few most similar tasks share by a softmax.
"""

import sys

import numpy as np

import repertoire
from repertoire.methods import Candidates, Reuse, Selector, SelectorSettings, Situation


class NearestSettings(SelectorSettings):
    neighbours: int = 2
    """How many priors to take."""


class Nearest(Selector):
    Settings = NearestSettings

    def weights(self, situation: Situation, candidates: Candidates) -> np.ndarray:
        settings, similarities = situation.settings, candidates.similarities
        nearest = np.argsort(-similarities)[: settings.neighbours]
        weights = np.zeros(len(similarities))
        weights[nearest] = np.exp(similarities[nearest] / settings.temperature)
        return weights / weights.sum()


class NearestMasks(Reuse):
    selector = Nearest()


if __name__ == "__main__":
    steps = int(sys.argv[1]) if sys.argv[1:] else 51_200
    settings = {"method.temperature": 0.1, "steps_per_task": steps}
    summary = repertoire.run("ct8", NearestMasks, settings=settings, out="runs/nearest")
    print("AUC", summary["methods"]["NearestMasks"]["auc"]["mean"])
