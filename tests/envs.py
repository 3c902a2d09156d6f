"""Small environments that each isolate one thing that can go wrong."""

import itertools

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Clock(gym.Env):
    """Shows the step's number and pays `reward` each step. After `length`, it ends by `ending`."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float32)

    def __init__(self, length=3, ending="terminated", reward=1.0, continuous=False, blind=False):
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)
        self.length, self.ending, self.reward, self.blind = length, ending, reward, blind
        # Deliberately reused, as many real environments do.
        self.observation, self.info = np.zeros(1, np.float32), {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = self.observation[0] = 0
        self.info.clear()
        return self.observation, self.info

    def step(self, action):
        self.time += 1
        self.observation[0] = 0 if self.blind else self.time
        self.info["success"] = self.time == 2
        over = self.time == self.length
        ends = (over and self.ending == name for name in ("terminated", "truncated"))
        return self.observation, self.reward, *ends, self.info


class Breaks(Clock):
    """Goes wrong on step 70 of its life, if `BROKEN` is set; only training lasts that long."""

    BROKEN = None

    def __init__(self):
        super().__init__()
        self.life = 0

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.life += 1
        if self.life == 70 and Breaks.BROKEN:
            if Breaks.BROKEN == "raise":
                raise KeyError("gearbox")
            observation = observation + (np.nan if Breaks.BROKEN == "observation" else 0)
            reward = {"reward": np.inf, "loss": 1e30}.get(Breaks.BROKEN, reward)
        return observation, reward, *rest


class Unrepeatable(Clock):
    resets = itertools.count()

    def step(self, action):
        observation, *rest = super().step(action)
        return observation + next(self.resets), *rest


class RandomLength(Clock):
    def reset(self, *, seed=None, options=None):
        self.length = seed % 17 + 1
        return super().reset(seed=seed)


class Spaces(gym.Env):
    """Random observations from any space. It insists on valid actions, and pays for high ones."""

    def __init__(self, observations, actions, direction=1):
        self.observation_space, self.action_space = observations, actions
        self.direction = direction

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.time = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.time += 1
        reward = self.direction * float(np.sum(action))
        return self.observation_space.sample(), reward, self.time == 2, False, {}


class Negated(gym.RewardWrapper):
    def reward(self, reward):
        return -reward
