"""The built-in curricula. Those `from_paper` have the settings of the AMSC paper."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from repertoire.tasks import families
from repertoire.tasks.task import Task

CT_PATHS = {"A": "01011010", "B": "11010101", "C": "00100110", "D": "10011100"}
ROOM_FAMILIES = ("BallLava", "LavaBall", "KeyBoxSwap", "Identity")
CW10 = (
    "hammer",
    "push-wall",
    "faucet-close",
    "push-back",
    "stick-pull",
    "handle-press-side",
    "push",
    "shelf-place",
    "window-close",
    "peg-unplug-side",
)
MT10 = (
    "drawer-close",
    "window-close",
    "button-press-topdown",
    "drawer-open",
    "reach",
    "window-open",
    "door-open",
    "push",
    "peg-insert-side",
    "pick-place",
)
# The first order of the FAME repository (arXiv 2603.00903).
MINATAR = (
    "breakout",
    "space_invaders",
    "breakout",
    "space_invaders",
    "space_invaders",
    "freeway",
    "breakout",
)
_MINATAR_RETURNS = {"breakout": 20, "space_invaders": 60, "freeway": 8}
"""Those that count as 1 in 300 steps. They are our own choice."""
CROSSINGS = {
    "SimpleCrossingS9N1": ("wall", 1),
    "SimpleCrossingS9N2": ("wall", 2),
    "SimpleCrossingS9N3": ("wall", 3),
    "LavaCrossingS9N1": ("lava", 1),
    "LavaCrossingS9N2": ("lava", 2),
}


class Benchmark(NamedTuple):
    summary: str
    tasks: Callable[[], list[Task]]
    settings: Mapping[str, Any]


def _ct_graph(family: str, depth: int, opposed: bool = False) -> Task:
    goal = [int(branch) ^ opposed for branch in CT_PATHS[family][:depth]]
    return Task(
        "repertoire/CTGraph-v0",
        name=f"{family}-D{depth}" + "-opposed" * opposed,
        kwargs={"depth": depth, "image_seed": list(CT_PATHS).index(family) + 1, "goal": goal},
        score=(0, 1),
    )


def _ct_graphs(deepest: int) -> list[Task]:
    return [_ct_graph(family, depth) for depth in range(2, deepest + 1) for family in CT_PATHS]


def _misleading() -> list[Task]:
    graphs = list(zip(CT_PATHS, range(3, 7), strict=True))
    return [_ct_graph(*graph, opposed) for opposed in (False, True) for graph in graphs]


def _layout(family: int, seed: int) -> dict[str, int]:
    return {"layout_seed": (841 + 4 * (seed - 86) + family) % 2**32}


def _room_chains() -> list[Task]:
    return [
        Task(
            "repertoire/RoomChain-v0",
            name=f"{family}-R{rooms}",
            kwargs={"rooms": rooms, "family": family},
            kwargs_for_seed=functools.partial(_layout, number),
            score="optimal",
        )
        for rooms in range(2, 6)
        for number, family in enumerate(ROOM_FAMILIES)
    ]


def _meta_world(tasks: tuple[str, ...], suffix: str = "") -> list[Task]:
    return [
        Task(
            "repertoire/MetaWorld-v0",
            name=task + suffix,
            kwargs={"task": task, "episode_length": 500},
            score="success",
        )
        for task in tasks
    ]


def _meta_world_units() -> dict[str, list[float]]:
    """The hand, the object and the goal share a scale, so that a skill carries to another place."""
    place = [(0, 0.05), (0.65, 0.05), (0.1, 0.05)]
    opening, rotation = [(0.7, 0.2)], [(0, 1)] * 4
    # Most tasks have no second object, and give zeros for it.
    second_place = [(0, 0.5)] * 3
    frame = place + opening + place + rotation + second_place + rotation
    centre, deviation = zip(*frame, *frame, *place, strict=True)
    return {"centre": list(centre), "deviation": list(deviation)}


def _minatar() -> list[Task]:
    return [
        Task(
            "repertoire/MinAtar-v0", name=f"{number}-{game}", kwargs={"game": game}, score=(0, best)
        )
        for number, game in enumerate(MINATAR, 1)
        for best in [_MINATAR_RETURNS[game]]
    ]


def _crossings() -> list[Task]:
    return [
        Task(
            "repertoire/Crossing-v0",
            name=f"{kind}-{layout}",
            kwargs={"obstacle": obstacle, "crossings": crossings, "layout_seed": layout},
            score=(0, 1),
        )
        for layout in (860, 861)
        for kind, (obstacle, crossings) in CROSSINGS.items()
    ]


_CT_GRAPH = {
    "from_paper": True,
    "steps_per_task": 51_200,
    "eval_every": 5120,
    "observation_scale": 1 / 255,
    "constant_input": False,
    "learner": {"entropy_weight": 0.1},
    "method": {"samples": 128, "retrieve_every": 1},
}
_ROOM_CHAIN = {
    "from_paper": True,
    "encoder": "flat",
    "steps_per_task": 512_000,
    "eval_every": 10_240,
    "observation_scale": 1 / 10,
    "constant_input": False,
    # The reward depends on the clock, so the time limit is part of the task.
    "learner": {"entropy_weight": 0.01, "bootstrap_truncation": False},
    "method": {
        "samples": 1024,
        "retrieve_every": 5,
        "mosaic": {"samples": 128, "select_every": 25},
    },
}
_META_WORLD = {
    "from_paper": True,
    "steps_per_task": 1_000_000,
    "eval_every": 50_000,
    "observation_scale": 1,
    "constant_input": False,
    "method": {"samples": 1000, "mosaic": {"select_every": 1}},
    "presets": {
        "auto": {
            "observation_scale": None,
            "units": _meta_world_units(),
            "constant_input": True,
            "training_episode_steps": 128,
            "learner": {
                "name": "fast-sac",
                "hidden": [256, 256],
                "critic_width": 256,
                "discount": 0.98,
                "return_steps": 5,
                "noise_steps": 4,
                "random_steps": 4096,
                # Some rewards fall on the way to the object, and rise only at the last moment.
                "stall_steps": 10_000,
                # Its tasks differ so much that a copy should change at the full rate.
                "inherited_pace": 1,
                "iteration_steps": 1024,
            },
        }
    },
}
_CONTINUAL_WORLD_SAC = {
    "name": "sac",
    "hidden": [256] * 4,
    "random_steps": 10_000,
    "initial_temperature": 2.718281828459045,
}
_MULTI_TASK_SAC = {
    "name": "sac",
    "hidden": [400, 400],
    "layer_norm": False,
    "learning_rate": 3e-4,
    "batch": 500,
    "initial_temperature": 1,
}

BENCHMARKS = {
    "ct8": Benchmark(
        "CT-graph, 4 families at depths 2 and 3; a quick first run",
        lambda: _ct_graphs(3),
        _CT_GRAPH,
    ),
    "ct28": Benchmark("CT-graph, 4 families at depths 2 to 8", lambda: _ct_graphs(8), _CT_GRAPH),
    "misleading": Benchmark(
        "4 unrelated CT-graphs, then the same with every branch of the goal reversed",
        _misleading,
        _CT_GRAPH,
    ),
    "mg16": Benchmark("MiniGrid chains of 2 to 5 rooms, 4 families", _room_chains, _ROOM_CHAIN),
    "pendulums": Benchmark(
        "Pendulum under 5 gravities", families.pendulums, {"steps_per_task": 7680}
    ),
    "hoppers": Benchmark(
        "MuJoCo's Hopper with 5 kinds of physics", families.hoppers, {"steps_per_task": 102_400}
    ),
    "cheetahs": Benchmark(
        "MuJoCo's HalfCheetah with 5 kinds of physics",
        families.cheetahs,
        {"steps_per_task": 76_800},
    ),
    "landers": Benchmark(
        "LunarLander in 5 gravities and winds", families.landers, {"steps_per_task": 76_800}
    ),
    "medley": Benchmark(
        "pendulums and poles in turn, some with reversed controls",
        families.medley,
        {"steps_per_task": 15_360},
    ),
    "stream": Benchmark(
        "pendulums whose physics changes and returns, for boundaries=hidden", families.stream, {}
    ),
    "minatar": Benchmark(
        "3 MinAtar games in 7 stretches, after Anand and Precup 2023",
        _minatar,
        {
            "steps_per_task": 500_000,
            "eval_max_steps": 300,
            "encoder": [[32, 3, 1]],
            "learner": {"hidden": [256]},
        },
    ),
    "mg10": Benchmark(
        "10 MiniGrid crossings, from Ben-Iwhiwhu et al. 2023",
        _crossings,
        {"steps_per_task": 256_000, "eval_every": 5120, "eval_episodes": 1},
    ),
    "cw10": Benchmark(
        "Continual World: 10 Meta-World tasks, on SAC",
        lambda: _meta_world(CW10),
        {**_META_WORLD, "learner": _CONTINUAL_WORLD_SAC},
    ),
    "cw20": Benchmark(
        "Continual World twice over",
        lambda: _meta_world(CW10) + _meta_world(CW10, "-2"),
        {**_META_WORLD, "learner": _CONTINUAL_WORLD_SAC},
    ),
    "mt10": Benchmark(
        "Meta-World's MT10 from easy to hard, on SAC",
        lambda: _meta_world(MT10),
        {
            **_META_WORLD,
            "steps_per_task": 250_000,
            "eval_every": 10_000,
            "learner": _MULTI_TASK_SAC,
        },
    ),
}
