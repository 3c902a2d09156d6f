"""Returns and rates on MinAtar from scratch: convolutional masks, flat ones, and a peer's PPO.

    pip install '.[bench,minatar]'
    python benchmarks/images.py SEED [GAME ...]

Run it on an idle Linux core. Our time is the whole run's, and the peer's is its training alone. The
peer has our network, minibatch and steps in an iteration. It runs four epochs to our two.
"""

import os
import statistics
import sys
import tempfile
import time
from typing import Any

import gymnasium as gym
import numpy as np

import repertoire

STEPS, EPISODES, EPISODE_STEPS = 500_000, 30, 300
ENV = "repertoire/MinAtar-v0"


def ours(game: str, seed: int, encoder: Any) -> tuple[float, float]:
    """The final return and the steps a second."""
    curriculum = repertoire.Curriculum(
        [repertoire.Task(ENV, name=game, kwargs={"game": game})],
        steps_per_task=STEPS,
        eval_every=STEPS,
        eval_episodes=EPISODES,
        eval_max_steps=EPISODE_STEPS,
        encoder=encoder,
        learner={"name": "ppo", "hidden": [256]},
    )
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        summary = repertoire.run(
            curriculum, "scratch", seed, preset="auto", out=out, progress=False
        )
        rate = STEPS / (time.perf_counter() - start)
    return summary["methods"]["scratch"]["final_return"]["mean"], rate


def peer(game: str, seed: int) -> tuple[float, float]:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

    class Encoder(BaseFeaturesExtractor):
        def __init__(self, space: gym.Space) -> None:
            super().__init__(space, 256)
            self.convolution = torch.nn.Conv2d(space.shape[-1], 32, 3)
            self.layer = torch.nn.Linear(8 * 8 * 32, 256)

        def forward(self, images: torch.Tensor) -> torch.Tensor:
            maps = self.convolution(images.permute(0, 3, 1, 2)).relu()
            return torch.nn.functional.layer_norm(self.layer(maps.flatten(1)), (256,)).relu()

    def make() -> gym.Env:
        return gym.wrappers.DtypeObservation(gym.make(ENV, game=game), np.float32)

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    model = PPO(
        "MlpPolicy",
        make_vec_env(make, 8, seed=seed),
        n_steps=64,
        batch_size=128,
        n_epochs=4,
        ent_coef=0.01,
        policy_kwargs={"net_arch": [], "features_extractor_class": Encoder},
        seed=seed,
        device="cpu",
    )
    start = time.perf_counter()
    model.learn(STEPS)
    rate, returns = STEPS / (time.perf_counter() - start), []
    env = gym.wrappers.TimeLimit(make(), EPISODE_STEPS)
    for number in range(EPISODES):
        (observation, _), total, ended = env.reset(seed=1000 * seed + number), 0.0, False
        while not ended:
            action = model.predict(observation, deterministic=True)[0]
            observation, reward, *ends, _ = env.step(int(action))
            total, ended = total + reward, any(ends)
        returns.append(total)
    return statistics.mean(returns), rate


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    number = int(sys.argv[1])
    for name in sys.argv[2:] or ("breakout", "space_invaders", "freeway"):
        convolved, our_rate = ours(name, number, [[32, 3, 1]])
        flat, _ = ours(name, number, "flat")
        theirs, their_rate = peer(name, number)
        print(
            f"{name}, seed {number}: convolutional {convolved:.1f}, flat {flat:.1f}, peer "
            f"{theirs:.1f}; {our_rate:,.0f} steps a second, {our_rate / their_rate:.1f}× theirs",
            flush=True,
        )
