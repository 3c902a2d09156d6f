"""Lifelong methods, and what a method of your own is made of."""

from repertoire.core.records import Record
from repertoire.core.ring import Ring
from repertoire.core.settings import Settings
from repertoire.learners.base import Schedule, Traits
from repertoire.learners.model import AbstractModel, Judged, Minibatch, Replay, Rows
from repertoire.methods.amsc import AMSC
from repertoire.methods.base import (
    CurrentTask,
    Iteration,
    Keepsake,
    Method,
    Retrieval,
    Setup,
    StoredTask,
)
from repertoire.methods.dense import AbstractDense, DenseModel
from repertoire.methods.low_rank import LowRankModel
from repertoire.methods.masked import AbstractMasked, BlendedModel
from repertoire.methods.mixing import MixedModel
from repertoire.methods.parts.abstaining import Abstaining
from repertoire.methods.parts.composition import (
    Blend,
    Composed,
    Composer,
    Composition,
    EitherBlend,
    TrainedBlend,
)
from repertoire.methods.parts.embedding import Embedder
from repertoire.methods.parts.forms import Form, LowRanks, Masks
from repertoire.methods.parts.selection import (
    Candidates,
    Equal,
    FirstRetrieval,
    Measured,
    Selector,
    SelectorSettings,
    Shuffled,
    Situation,
    Sparsemax,
    Top1,
)
from repertoire.methods.reuse import Reuse
from repertoire.networks.masks import LowRank, Mask
from repertoire.networks.mlp import MLP, AbstractStored, Architecture
from repertoire.tasks.adapter import Adapter
from repertoire.tasks.episodes import Actor, Episodes
from repertoire.tasks.lanes import Experience

__all__ = [
    "AMSC",
    "MLP",
    "Abstaining",
    "AbstractDense",
    "AbstractMasked",
    "AbstractModel",
    "AbstractStored",
    "Actor",
    "Adapter",
    "Architecture",
    "Blend",
    "BlendedModel",
    "Candidates",
    "Composed",
    "Composer",
    "Composition",
    "CurrentTask",
    "DenseModel",
    "EitherBlend",
    "Embedder",
    "Episodes",
    "Equal",
    "Experience",
    "FirstRetrieval",
    "Form",
    "Iteration",
    "Judged",
    "Keepsake",
    "LowRank",
    "LowRankModel",
    "LowRanks",
    "Mask",
    "Masks",
    "Measured",
    "Method",
    "Minibatch",
    "MixedModel",
    "Record",
    "Replay",
    "Retrieval",
    "Reuse",
    "Ring",
    "Rows",
    "Schedule",
    "Selector",
    "SelectorSettings",
    "Settings",
    "Setup",
    "Shuffled",
    "Situation",
    "Sparsemax",
    "StoredTask",
    "Top1",
    "TrainedBlend",
    "Traits",
]
