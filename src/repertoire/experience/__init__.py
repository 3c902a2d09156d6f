"""Memory across runs: store outcomes, learn from them which action to take, and guard updates."""

from repertoire.experience.buffer import ReplayBuffer
from repertoire.experience.counterfactual import CounterfactualExperience
from repertoire.experience.engine import ExperienceEngine
from repertoire.experience.learner import ContinualMetaLearner
from repertoire.experience.preference import PreferenceModel, PreferencePair
from repertoire.experience.preference_replay import PreferenceReplay
from repertoire.experience.record import ExperienceRecord
from repertoire.experience.shapley import ReplayLab, Trace, TraceStep
from repertoire.experience.store import ExperienceStore

__all__ = [
    "ContinualMetaLearner",
    "CounterfactualExperience",
    "ExperienceEngine",
    "ExperienceRecord",
    "ExperienceStore",
    "PreferenceModel",
    "PreferencePair",
    "PreferenceReplay",
    "ReplayBuffer",
    "ReplayLab",
    "Trace",
    "TraceStep",
]
