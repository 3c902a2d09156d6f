"""Quicker forms of the `metaworld` package's helpers, which give the same bits.

The package spends more of a step in small NumPy calls than in MuJoCo. Only the given simulator
changes, never the package's classes or modules.
"""

import functools
import types
from typing import Any

import numpy as np

_OBJECTS = 4
"""Where the objects' positions and quaternions start in an observation."""


def take_shortcuts(simulator: Any) -> None:
    from metaworld.utils import reward_utils
    from scipy.spatial.transform import Rotation

    # MuJoCo's matrices are rotations, and SciPy takes longer to check that than to convert them.
    trusting = functools.partial(Rotation.from_matrix, assume_valid=True)
    _rebind(simulator, "_get_quat_objects", Rotation=types.SimpleNamespace(from_matrix=trusting))
    helpers = vars(reward_utils) | {"tolerance": functools.partial(_tolerance, reward_utils)}
    for name in "compute_reward", "_gripper_caging_reward":
        _rebind(simulator, name, reward_utils=types.SimpleNamespace(**helpers))
    data = simulator.data
    pads = [data.geom(name).id for name in ("leftpad_geom", "rightpad_geom")]
    simulator.touching_object = functools.partial(_is_gripped, data, pads)
    claws = data.body("rightclaw").xpos, data.body("leftclaw").xpos
    simulator._get_curr_obs_combined_no_goal = functools.partial(_observe, simulator, *claws)


def reset(simulator: Any) -> np.ndarray:
    """The package lays out an episode twice, and discards the hand's first 50 steps."""

    def skip_once() -> None:
        del simulator._reset_hand
        simulator._reset_hand(steps=0)

    simulator._reset_hand = skip_once
    return simulator.reset()[0]


def _rebind(simulator: Any, name: str, **replaced: Any) -> None:
    """Have one method of `simulator` see other values for some of its module's names."""
    method = getattr(type(simulator), name)
    names = method.__globals__ | replaced
    copy = types.FunctionType(method.__code__, names, name, method.__defaults__, method.__closure__)
    setattr(simulator, name, copy.__get__(simulator))


def _tolerance(
    package: Any,
    x: Any,
    bounds: tuple[float, float] = (0.0, 0.0),
    margin: float = 0.0,
    sigmoid: str = "gaussian",
    value_at_margin: float = 0.1,
) -> Any:
    """1 within `bounds`, and less with the distance from them. One number needs no arrays."""
    low, high = bounds
    if not (isinstance(x, float) and margin > 0 and low <= high):
        return package.tolerance(x, bounds, margin, sigmoid, value_at_margin)
    if low <= x <= high:
        return 1.0
    distance = np.float64(max(low - x, x - high))
    return float(package._sigmoids(distance / margin, value_at_margin, sigmoid))


def _observe(simulator: Any, right_claw: np.ndarray, left_claw: np.ndarray) -> np.ndarray:
    """The hand's position and opening, and then the pose of each of up to two objects."""
    observation, gap = np.zeros(18), right_claw - left_claw
    observation[:3] = simulator.get_endeff_pos()
    observation[3] = min(np.sqrt(gap.dot(gap)) / 0.1, 1.0)
    positions = np.reshape(simulator._get_pos_objects(), (-1, 3))
    poses = observation[_OBJECTS:].reshape(2, 7)[: len(positions)]
    poses[:, :3], poses[:, 3:] = positions, np.reshape(simulator._get_quat_objects(), (-1, 4))
    return observation


def _is_gripped(data: Any, pads: list[int], geom: int) -> bool:
    """Whether both of the gripper's pads press on `geom`."""
    contact = data.contact
    touching = [(row, pair) for row, pair in enumerate(contact.geom.tolist()) if geom in pair]
    pressing = ([row for row, pair in touching if pad in pair] for pad in pads)
    return all(rows and sum(data.efc_force[contact.efc_address[rows]]) > 0 for rows in pressing)
