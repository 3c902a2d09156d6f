"""The learners, and what a learner of your own is made of."""

from repertoire.core.records import Record
from repertoire.core.ring import Ring
from repertoire.learners.base import Learner, Schedule, Traits, Update
from repertoire.learners.behaviour import Behaviour, Rollout
from repertoire.learners.model import AbstractModel, Trainee
from repertoire.learners.optimising import descend, fresh
from repertoire.learners.settings import LearnerSettings
from repertoire.networks.mlp import Architecture
from repertoire.tasks.adapter import Adapter, Sizes
from repertoire.tasks.lanes import Experience

__all__ = [
    "AbstractModel",
    "Adapter",
    "Architecture",
    "Behaviour",
    "Experience",
    "Learner",
    "LearnerSettings",
    "Record",
    "Ring",
    "Rollout",
    "Schedule",
    "Sizes",
    "Trainee",
    "Traits",
    "Update",
    "descend",
    "fresh",
]
