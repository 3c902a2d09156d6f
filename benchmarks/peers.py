"""Other libraries' training rates, in steps per second, under the settings of one of our runs."""

import time
from typing import Any

import gymnasium as gym
import jax
import optax
import sbx
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, create_mlp
from stable_baselines3.common.vec_env import DummyVecEnv
from timing import total_steps

import repertoire  # noqa: F401  (registers the environments)

Record = dict[str, Any]


def make_env(record: Record) -> gym.Env:
    """A task from the middle of the run's curriculum, with flat, scaled observations."""
    tasks = record["protocol"]["tasks"]
    task = tasks[len(tasks) // 2]["definition"]
    env = gym.make(task["env"], **task.get("kwargs", {}))
    if scale := record["protocol"]["inputs"]["observation_scale"]:
        space = gym.spaces.Box(0, 1, (gym.spaces.flatdim(env.observation_space),))
        return gym.wrappers.TransformObservation(env, lambda o: o.ravel() * scale, space)
    return env


class Trunk(BaseFeaturesExtractor):
    """Shared by the policy and the value, as ours is."""

    def __init__(self, space: gym.Space, hidden: list[int]) -> None:
        super().__init__(space, hidden[-1])
        self.layers = torch.nn.Sequential(*create_mlp(space.shape[0], 0, hidden))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)


def stable_baselines(record: Record, steps: int) -> float:
    torch.set_num_threads(1)
    # As JAX does. The optimiser's state decays into denormal numbers, which can be slow.
    torch.set_flush_denormal(True)
    learner = record["learner"]
    if learner["name"] == "sac":
        return _sac_rate(SAC, record, steps)
    optimisers = {"adam": torch.optim.Adam, "rmsprop": torch.optim.RMSprop}
    policy = {
        "net_arch": [],
        "features_extractor_class": Trunk,
        "features_extractor_kwargs": {"hidden": learner["hidden"]},
        "optimizer_class": optimisers[learner["optimiser"]],
    }
    return _ppo_rate(PPO, record, steps, policy)


def stable_baselines_jax(record: Record, steps: int) -> float:
    learner = record["learner"]
    if learner["name"] == "sac":
        return _sac_rate(sbx.SAC, record, steps)
    policy = {
        # SBX cannot share a trunk. A linear value leaves it one trunk's work, as we have.
        "net_arch": {"pi": learner["hidden"], "vf": []},
        "activation_fn": jax.nn.relu,
        "optimizer_class": {"adam": optax.adam, "rmsprop": optax.rmsprop}[learner["optimiser"]],
    }
    return _ppo_rate(sbx.PPO, record, steps, policy)


def _ppo_rate(algorithm: type, record: Record, steps: int, policy: dict[str, Any]) -> float:
    learner = record["learner"]
    model = algorithm(
        "MlpPolicy",
        DummyVecEnv([lambda: make_env(record)] * learner["environments"]),
        learning_rate=learner["learning_rate"],
        n_steps=learner["rollout"],
        batch_size=learner["minibatch"],
        n_epochs=learner["epochs"],
        clip_range=learner["clip"],
        ent_coef=learner["entropy_weight"],
        max_grad_norm=learner["max_gradient_norm"],
        policy_kwargs=policy,
        device="cpu",
    )
    return _rate(model, 2 * learner["environments"] * learner["rollout"], steps)


def _sac_rate(algorithm: type, record: Record, steps: int) -> float:
    learner = record["learner"]
    model = algorithm(
        "MlpPolicy",
        make_env(record),
        learning_rate=learner["learning_rate"],
        learning_starts=learner["batch"],
        batch_size=learner["batch"],
        train_freq=learner["block_steps"],
        gradient_steps=learner["block_updates"],
        policy_kwargs={"net_arch": learner["hidden"]},
        device="cpu",
    )
    # Our run's first steps have no updates, so the peer is given as many for nothing.
    updating = 1 - learner["update_after"] / total_steps(record)
    return _rate(model, 3 * learner["batch"], steps) / updating


def _rate(model: Any, warm_up: int, steps: int) -> float:
    model.learn(warm_up)
    start, before = time.perf_counter(), model.num_timesteps
    model.learn(steps, reset_num_timesteps=False)
    return (model.num_timesteps - before) / (time.perf_counter() - start)
