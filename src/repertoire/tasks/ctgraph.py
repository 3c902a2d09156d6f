"""The CT-graph of Soltoggio et al. 2023: a binary decision tree seen through images."""

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np
from scipy import ndimage

MAX_DEPTH = 14
_WAIT = 0


class State(NamedTuple):
    place: Literal["home", "wait", "decision", "leaf", "crash"]
    path: int = 1
    """In binary, 1 followed by the branches chosen so far."""


class CTGraph(gym.Env[np.ndarray, Any]):
    """Wait, choose a branch, wait, and so on; the leaf at the end of `goal` pays 1.

    Action 0 waits, and actions 1 and 2 choose branches 0 and 1. The wrong kind of action crashes.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012
    reward_decay = 0.0
    # No episode is this long: the tree has no loops.
    time_limit = 2 * MAX_DEPTH + 4

    def __init__(
        self,
        depth: int = 2,
        image_seed: int = 1,
        goal: Sequence[int] | None = None,
        render_mode: str | None = None,
    ) -> None:
        if not 1 <= depth <= MAX_DEPTH:
            raise ValueError(f"depth must be from 1 to {MAX_DEPTH}, not {depth}")
        goal = [0] * depth if goal is None else goal
        if len(goal) != depth or any(branch not in (0, 1) for branch in goal):
            raise ValueError(f"goal must list {depth} branches, each 0 or 1, not {goal}")
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(0, 255, (12, 12), np.uint8)
        self.action_space = gym.spaces.Discrete(3)
        self._leaves = 2**depth
        self._goal = functools.reduce(lambda path, branch: 2 * path + branch, goal, 1)
        self._images = _images(image_seed, 2 + 2 * self._leaves)
        self._state = State("home")

    def get_state(self) -> State:
        return self._state

    def set_state(self, state: State) -> None:
        self._state = state

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = State("home")
        return self._observation(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if action not in (0, 1, 2):
            raise ValueError(f"the action must be 0, 1 or 2, not {action}")
        place, path = self._state
        if place == "home":
            self._state = State("wait")
        elif place == "leaf":
            self._state = State("home")
        elif place == "wait" and action == _WAIT:
            self._state = State("leaf" if path >= self._leaves else "decision", path)
        elif place == "decision" and action != _WAIT:
            self._state = State("wait", 2 * path + int(action) - 1)
        else:
            self._state = State("crash")
        terminated = self._state.place in ("home", "crash")
        return self._observation(), float(self._at_goal()), terminated, False, {}

    def render(self) -> Any:
        return np.kron(self._observation()[..., None], np.ones((16, 16, 3), np.uint8))

    def _at_goal(self) -> bool:
        return self._state == ("leaf", self._goal)

    def _observation(self) -> np.ndarray:
        place, path = self._state
        leaf = 2 + self._leaves + (path - 1) % self._leaves
        number = {"home": 0, "crash": 1, "wait": 2, "decision": 2 + path, "leaf": leaf}[place]
        image = self._images[number].copy()
        if place == "leaf":
            image[3:9, 3:9] = 254 * self._at_goal()
        return image


@functools.lru_cache(maxsize=1024)
def _images(seed: int, count: int) -> np.ndarray:
    random = np.random.RandomState(seed)
    images = np.empty((count, 12, 12), np.uint8)
    for image in images:
        pattern = np.kron(random.randint(0, 3, (4, 4)), np.full((3, 3), 127.0))
        angle = random.randint(0, 359)
        image[:] = ndimage.rotate(pattern, angle, reshape=False, order=1, mode="grid-constant")
    return images
