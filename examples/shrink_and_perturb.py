"""A method of your own: `python examples/shrink_and_perturb.py [STEPS]`.

Each task starts from the last one's network, shrunk and mixed with a new one (Ash and Adams 2020).
"""

import sys

import jax

import repertoire
from repertoire.methods import DenseModel, Method, Settings


class ShrinkSettings(Settings):
    keep: float = 0.6
    """The old network's share."""


class ShrinkAndPerturb(Method):
    Settings = ShrinkSettings

    def new_actor(self) -> DenseModel:
        new = self.setup.architectures["actor"].new_mlp(self.rng)
        if not self.models:
            return DenseModel.of(new)
        keep, old = self.settings.keep, self.policy()
        return DenseModel.of(jax.tree.map(lambda a, b: keep * a + (1 - keep) * b, old, new))


if __name__ == "__main__":
    settings = {"method.keep": 0.8, "steps_per_task": int(sys.argv[1]) if sys.argv[1:] else 51_200}
    summary = repertoire.run("ct8", ShrinkAndPerturb, settings=settings, out="runs/shrink")
    print("AUC", summary["methods"]["ShrinkAndPerturb"]["auc"]["mean"])
