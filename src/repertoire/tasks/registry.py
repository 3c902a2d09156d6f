"""Finding an id in Gymnasium's registry, and taking registrations to another process."""

import dataclasses
import importlib
import re
import warnings
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from repertoire.core import names


def registration(env: str) -> EnvSpec:
    """Of `id` or `module:id`. As in `gym.make`, an id without a version means the latest."""
    module, _, name = env.rpartition(":")
    if module or name.startswith(("MiniGrid-", "BabyAI-")):
        importlib.import_module(module or "minigrid")
    namespace, bare, version = parse_env_id(name)
    if version is None:
        name = get_env_id(namespace, bare, find_highest_version(namespace, bare))
    return gym.spec(name)


def by_value(spec: EnvSpec) -> EnvSpec:
    """The registration with its class in place of a name that only the script could look up."""
    if isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        return dataclasses.replace(spec, entry_point=names.load(spec.entry_point))
    return spec


@dataclass(frozen=True)
class Registrations:
    """Ids that a task's code may pass to `gym.make`. A process that unpickles them has them."""

    specs: tuple[EnvSpec, ...] = ()

    @classmethod
    def behind(cls, env: gym.Env[Any, Any]) -> "Registrations":
        """The id that `env` was made from, and those of the script's own classes."""
        made = env.unwrapped.spec.id if env.unwrapped.spec else None
        specs = (spec for spec in gym.registry.values() if spec.id == made or _in_script(spec))
        return cls(tuple(map(by_value, specs)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _register, (self.specs,)


def _in_script(spec: EnvSpec) -> bool:
    entry = spec.entry_point
    return (entry if isinstance(entry, str) else names.name_of(entry)).startswith("__main__:")


def _register(specs: tuple[EnvSpec, ...]) -> Registrations:
    for spec in specs:
        gym.registry[spec.id] = spec
        # The package that it came from registers it again on being imported.
        warnings.filterwarnings("ignore", f".*Overriding environment {re.escape(spec.id)} ")
    return Registrations(specs)
