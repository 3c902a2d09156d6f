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


class Seats(gym.Env):
    """Four seats to fill, of which a taken one is an error. It tells of them as `by` says."""

    observation_space, action_space = spaces.MultiBinary(4), spaces.Discrete(4)

    def __init__(self, by="info"):
        self.by = by
        if by == "method":
            self.action_masks = lambda: self.free > 0

    def reset(self, *, seed=None, options=None):
        self.free = np.ones(4, np.int8)
        return self.free, self.info()

    def step(self, action):
        assert self.free[action], f"seat {action} is taken"
        self.free[action] = 0
        return self.free, 1.0, not self.free.any(), False, self.info()

    def info(self):
        return {"action_mask": self.free} if self.by == "info" else {}


class Spot(gym.Env):
    """A square lies anywhere in a picture, and naming the half that it is in pays 1."""

    action_space = spaces.Discrete(2)

    def __init__(self, side=10, channels=1, first=False, inside=False):
        self.side, self.first, self.inside = side, first, inside
        self.shape = side, side, channels
        space = spaces.Box(0, 255, np.roll(self.shape, int(first)).tolist(), np.uint8)
        fields = {"image": space, "speed": spaces.Box(-1, 1, (2,), np.float32)}
        self.observation_space = spaces.Dict(fields) if inside else space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.half, half = self.np_random.integers(2), self.side // 2
        row, column = self.np_random.integers([self.side - 1, half - 1])
        column += self.half * half
        image = np.zeros(self.shape, np.uint8)
        image[row : row + 2, column : column + 2] = 200
        image = image.transpose(2, 0, 1) if self.first else image
        speed = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        self.seen = {"image": image, "speed": speed} if self.inside else image
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == self.half), True, False, {}


class Recall(gym.Env):
    """Shows a bit, then nothing, and pays for naming the bit at the second step."""

    observation_space, action_space = spaces.Box(-1, 1, (1,), np.float32), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit, self.steps = self.np_random.integers(2), 0
        return np.float32([2 * self.bit - 1]), {}

    def step(self, action):
        self.steps += 1
        is_last = self.steps == 2
        return np.float32([0]), float(is_last and action == self.bit), is_last, False, {"n": 3}
