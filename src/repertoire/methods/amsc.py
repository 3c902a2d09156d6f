"""AMSC, and our own recipe that builds on it."""

from repertoire.methods.parts.abstaining import Abstaining
from repertoire.methods.parts.composition import Blend, EitherBlend
from repertoire.methods.parts.forms import Masks
from repertoire.methods.parts.selection import Sparsemax
from repertoire.methods.reuse import Reuse


class AMSC(Reuse):
    """Masks over a frozen network, blended with those of similar tasks (Nath et al. 2026)."""

    selector = Sparsemax()
    composer = Blend()
    form = Masks()


AMSCSettings = AMSC.Settings


class AMSCPlus(Reuse):
    """AMSC (Nath et al. 2026) with the aids, reusing only competent and relevant priors."""

    selector = Abstaining(Sparsemax())
    composer = EitherBlend()
    takes_aids = "always"

    @classmethod
    def reference(cls, learner: str) -> str:
        return "scratch-plus"
