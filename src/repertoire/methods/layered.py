"""AMSC whose blend is trained layer by layer."""

from repertoire.methods.amsc import AMSC
from repertoire.methods.base import Iteration
from repertoire.methods.mixing import MixedModel


class Layered(AMSC):
    """The shares start from AMSC's, and again whenever the support changes."""

    def begin_task(self) -> None:
        super().begin_task()
        self.mixed: list[str] = []

    def compose(self, own: float, priors: dict[str, float], iteration: Iteration) -> None:
        if list(priors) != self.mixed:
            self.mixed, sources = list(priors), list(map(self.prior, priors))
            self.models["actor"] = MixedModel.of(
                self.models["actor"], sources, [own, *priors.values()]
            )
            iteration.reset_optimiser(["mixing"])

    def mixing(self) -> dict[str, dict[str, float]]:
        if not self.mixed:
            return super().mixing()
        return self.models["actor"].shares([self.task.name, *self.mixed])
