"""The built-in methods, learners and embeddings, by `module:Class`, so listing imports nothing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from repertoire.core import names
from repertoire.core.errors import InputError, unknown


class Listing(NamedTuple):
    home: str
    summary: str


def _listed(package: str, rows: Mapping[str, tuple[str, str]]) -> dict[str, Listing]:
    return {name: Listing(f"repertoire.{package}.{at}", what) for name, (at, what) in rows.items()}


METHODS = _listed(
    "methods",
    {
        "amsc": ("amsc:AMSC", "masks over a frozen network, blended by task similarity"),
        "amsc-plus": ("amsc:AMSCPlus", "amsc that abstains, explores and guards its masks"),
        "audition": ("audition:Audition", "starts from the stored policy that plays the task best"),
        "audition-scratch": ("audition:AuditionScratch", "audition with no library; its reference"),
        "scratch": ("scratch:Scratch", "every task from nothing; the usual reference"),
        "scratch-plus": ("scratch:ScratchPlus", "scratch with amsc-plus's aids; its reference"),
        "scratch-dense": ("scratch:ScratchDense", "a new dense network for every task"),
        "scratch-small": ("scratch:ScratchSmall", "the reference of componet and prognet on SAC"),
        "finetune": ("baselines.finetune:Finetune", "one network for every task"),
        "mask-lc": ("baselines.mask_lc:MaskLC", "a learned mix of all earlier masks"),
        "mask-lc-l2": ("baselines.mask_lc:MaskLCNormalised", "mask-lc with normalised scores"),
        "mask-blc": ("baselines.mask_lc:MaskBLC", "mask-lc in which the new mask starts with half"),
        "mosaic": ("baselines.mosaic:Mosaic", "a learned mix of similar masks that did better"),
        "mosaic-no-gate": (
            "baselines.mosaic:MosaicNoGate",
            "mosaic without the performance condition",
        ),
        "ser-surprise": ("baselines.ser:Surprise", "replay of the most surprising steps"),
        "ser-reservoir": ("baselines.ser:Reservoir", "replay of a uniform sample of all steps"),
        "clear": ("baselines.clear:CLEAR", "replay, with cloning of old behaviour"),
        "sdw": ("baselines.clear:SDW", "clear, weighted by how alike successive tasks are"),
        "clonex": (
            "baselines.clonex:ClonEx",
            "a head per task; old policies are cloned",
        ),
        "ewc": ("baselines.ewc:EWC", "one network, held near what earlier tasks needed"),
        "owl": ("baselines.owl:OWL", "ewc with a head per task, picked by a bandit"),
        "sane": ("baselines.sane:SANE", "a module per task, cloned from the most hopeful"),
        "cka-rl": ("baselines.cka:CKA", "a shared trunk, with heads fused from a pool"),
        "componet": (
            "baselines.chained:CompoNet",
            "a unit per task that attends to earlier policies",
        ),
        "prognet": ("baselines.chained:ProgNet", "a column per task that reads earlier columns"),
        "packnet": (
            "baselines.packnet:PackNet",
            "each task prunes and keeps its share of the weights",
        ),
        "lora": ("scratch:LoRA", "a low-rank change to a frozen network for every task"),
        "amsc-lora": ("ablations:ComposedLoRA", "amsc with low-rank changes in place of masks"),
        "amsc-uniform": ("ablations:Uniform", "amsc with equal weights over the support"),
        "amsc-no-l2": ("ablations:Unnormalised", "amsc without normalised scores"),
        "amsc-once": ("ablations:Once", "amsc that keeps its first retrieval"),
        "amsc-top1": ("ablations:Top1", "amsc with only the most similar prior"),
        "amsc-learned": ("ablations:Learned", "amsc with weights trained layer by layer"),
        "amsc-random": ("ablations:Random", "amsc with its weights dealt at random"),
        "amsc-oracle": ("ablations:Oracle", "amsc with priors from `repertoire transfer`"),
        "itl": (
            "baselines.joint:Independent",
            "independent-task learning: adapt, and retain nothing",
        ),
        "jtl": ("baselines.joint:Joint", "joint-task learning; keeps acting in old environments"),
        "window": ("baselines.joint:Window", "jtl over only the latest tasks"),
    },
)

LEARNERS = _listed(
    "learners",
    {
        "ppo": ("ppo.learner:PPO", "proximal policy optimisation"),
        "sac": ("sac.learner:SAC", "soft actor-critic, for continuous actions"),
        "fast-sac": (
            "fast_sac.learner:FastSAC",
            "sac arranged for the least time to a solved task",
        ),
    },
)

EMBEDDINGS = _listed(
    "similarity",
    {
        "wasserstein": ("wasserstein:Wasserstein", "optimal transport of state, action and reward"),
        "wasserstein-transitions": (
            "wasserstein:WassersteinTransitions",
            "the same of whole steps",
        ),
        "sliced-wasserstein": (
            "wasserstein:SlicedWasserstein",
            "quantiles along random directions",
        ),
        "frechet": ("moments:Frechet", "means and deviations"),
        "fisher": ("moments:Fisher", "gradients of a frozen probe, after Task2Vec"),
        "context-random": ("context:RandomContext", "an untrained recurrent encoder"),
        "context-learned": ("context:LearnedContext", "a recurrent encoder, trained as it goes"),
    },
)

_TABLE_1 = """finetune scratch ser-surprise ser-reservoir sdw owl sane mask-blc mask-lc cka-rl
    componet mosaic mosaic-no-gate amsc"""
_TABLE_4 = "amsc-uniform amsc-no-l2 amsc-once amsc-top1 amsc-learned amsc-random amsc"

GROUPS = {
    "baselines": _TABLE_1.split(),
    "ablations": _TABLE_4.split(),
    "embeddings": [f"amsc@embedding={name}" for name in list(EMBEDDINGS)[1:]] + ["amsc"],
}
"""The rows of the paper's Tables 1, 4 and 3, less the oracle, which needs measurements first."""


def find(kind: str, given: str | type, listings: Mapping[str, Listing], base: type) -> type[Any]:
    """The subclass of `base` that a built-in name, a `module:Class` or a class stands for."""
    found: object = given
    if isinstance(given, str):
        if given not in listings and ":" not in given:
            raise unknown(kind, given, listings)
        found = names.load(listings[given].home if given in listings else given)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"The {kind} {given!r} is not a subclass of {base.__name__}.")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"The {kind} {found.__name__} must define {', '.join(missing)}.")
    return found
