"""Chains of MiniGrid rooms with one fixed layout, seen through a family's cell encoding."""

import functools
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX
from minigrid.core.grid import Grid
from minigrid.core.world_object import Door, Floor, Goal
from minigrid.envs.multiroom import MultiRoom, MultiRoomEnv

CHAIN_LENGTH = 5
FAMILIES = {
    "BallLava": {"wall": ("ball", "purple"), "door": ("lava", "red"), "floor": ("box", "purple")},
    "LavaBall": {"wall": ("lava", "green"), "door": ("ball", "blue"), "floor": ("key", "red")},
    "KeyBoxSwap": {"wall": ("key", "yellow"), "door": ("box", "green"), "floor": ("floor", "grey")},
    "Identity": {"wall": ("wall", "grey"), "door": ("door", "yellow"), "floor": ("empty", "blue")},
}
_ACTIONS = (Actions.left, Actions.right, Actions.forward, Actions.toggle)


class State(NamedTuple):
    position: tuple[int, ...]
    direction: int
    open_doors: tuple[bool, ...]


@functools.lru_cache(maxsize=64)
def _views_of(rooms: int, family: str, layout_seed: int) -> dict[State, np.ndarray]:
    """The views drawn so far, which all copies of one task share."""
    return {}


class RoomChain(MultiRoomEnv):  # type: ignore[misc]
    """Reach the goal in the last of `rooms` rooms. Actions: left, right, forward, toggle."""

    def __init__(
        self,
        rooms: int = 2,
        family: str = "Identity",
        layout_seed: int = 0,
        render_mode: str | None = None,
    ) -> None:
        if not 1 <= rooms <= CHAIN_LENGTH:
            raise ValueError(f"rooms must be from 1 to {CHAIN_LENGTH}, not {rooms}")
        if family not in FAMILIES:
            raise ValueError(f"family must be one of {', '.join(FAMILIES)}, not {family!r}")
        super().__init__(rooms, rooms, maxRoomSize=5, render_mode=render_mode)
        self.observation_space = gym.spaces.Box(0, 255, (7, 7, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(len(_ACTIONS))
        self.time_limit: int = self.max_steps
        self.reward_decay = 0.9 / self.time_limit
        self._family, self._layout_seed = FAMILIES[family], layout_seed
        self._doors: list[Door] = []
        self._views = _views_of(rooms, family, layout_seed)

    def get_state(self) -> State:
        doors = tuple(door.is_open for door in self._doors)
        return State(tuple(map(int, self.agent_pos)), int(self.agent_dir), doors)

    def set_state(self, state: State) -> None:
        self.agent_pos, self.agent_dir, self.step_count = state.position, state.direction, 0
        for door, is_open in zip(self._doors, state.open_doors, strict=True):
            door.is_open = is_open

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if action not in range(len(_ACTIONS)):
            raise ValueError(f"the action must be from 0 to 3, not {action}")
        return super().step(_ACTIONS[action])

    def gen_obs(self) -> np.ndarray:
        # Drawing a view is most of a step's cost, and the layout never changes.
        state = self.get_state()
        if state not in self._views:
            plain = super().gen_obs()["image"]
            view = self._views[state] = plain.copy()
            for kind, (shape, colour) in self._family.items():
                cells = plain[..., 0] == OBJECT_TO_IDX[kind]
                view[cells, :2] = OBJECT_TO_IDX[shape], COLOR_TO_IDX[colour]
        return self._views[state].copy()

    def _gen_grid(self, width: int, height: int) -> None:
        # The layout has a generator of its own, so `reset(seed=...)` cannot move it.
        episode_random = self.np_random
        self._np_random = np.random.default_rng(self._layout_seed)
        chain: list[MultiRoom] = []
        while not chain:
            corner = self._rand_int(0, width - 2), self._rand_int(0, width - 2)
            self._placeRoom(CHAIN_LENGTH, chain, 4, self.maxRoomSize, 2, corner)
        self.rooms = chain[: self.maxNumRooms]
        self.grid = Grid(width, height)
        self._doors = [Door("yellow") for _ in self.rooms[1:]]
        for room in self.rooms:
            self.grid.wall_rect(*room.top, *room.size)
        for room, door in zip(self.rooms[1:], self._doors, strict=True):
            self.grid.set(*room.entryDoorPos, door)
        self.place_agent(self.rooms[0].top, self.rooms[0].size)
        self.goal_pos = self.place_obj(Goal(), self.rooms[-1].top, self.rooms[-1].size)
        for room in self.rooms:
            for x, y in np.add(room.top, list(np.ndindex(room.size))):
                if self.grid.get(x, y) is None:
                    self.grid.set(x, y, Floor())
        self._np_random = episode_random

    def _placeRoom(
        self, numLeft: int, roomList: list[MultiRoom], *args: Any, **kwargs: Any
    ) -> bool:
        """Unlike MiniGrid's, undo a placement that cannot complete the chain."""
        placed = len(roomList)
        super()._placeRoom(numLeft, roomList, *args, **kwargs)
        if len(roomList) < CHAIN_LENGTH:
            del roomList[placed:]
        return len(roomList) == CHAIN_LENGTH
