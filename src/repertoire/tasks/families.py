"""Families of Gymnasium tasks whose physics differ."""

import dataclasses

from repertoire.tasks.task import Task

_PHYSICS = "repertoire.tasks.physics:changed_physics"
_REVERSED = "repertoire.tasks.physics:Reversed"
_BODIES = {
    "standard": {},
    "heavy": {"mass": 1.3},
    "low-gravity": {"gravity": 0.7},
    "light": {"mass": 0.8},
    "slippery": {"friction": 0.6},
}


def _pendulum(gravity: int, *, reverse: bool = False) -> Task:
    return Task(
        "Pendulum-v1",
        name=f"pendulum-g{gravity}" + "-reversed" * reverse,
        kwargs={"g": float(gravity)},
        wrappers=[_REVERSED] * reverse,
        # Stronger gravity needs more swings, so the best return falls with it.
        score=(-1200, -15 * gravity - 30),
    )


def pendulums() -> list[Task]:
    return [_pendulum(gravity) for gravity in (10, 4, 13, 7, 11)]


def _bodies(env: str, name: str, best: float) -> list[Task]:
    return [
        Task(
            env,
            name=f"{name}-{body}",
            wrappers=[{"wrapper": _PHYSICS, "kwargs": changes}],
            score=(0, best),
        )
        for body, changes in _BODIES.items()
    ]


def hoppers() -> list[Task]:
    return _bodies("Hopper-v5", "hopper", 3000)


def cheetahs() -> list[Task]:
    return _bodies("HalfCheetah-v5", "cheetah", 4800)


def landers() -> list[Task]:
    worlds = {
        "standard": {},
        "moon": {"gravity": -6.0},
        "heavy": {"gravity": -11.5},
        "windy": {"enable_wind": True, "wind_power": 8.0, "turbulence_power": 0.8},
        "light": {"gravity": -8.0},
    }
    return [
        Task("LunarLanderContinuous-v3", name=f"lander-{name}", kwargs=kwargs, score=(-200, 200))
        for name, kwargs in worlds.items()
    ]


def medley() -> list[Task]:
    """Unrelated families in turn, each of which comes back with its controls reversed."""

    def pole(*, reverse: bool) -> Task:
        name, wrappers = "pole" + "-reversed" * reverse, [_REVERSED] * reverse
        return Task("InvertedPendulum-v5", name=name, wrappers=wrappers, score=(0, 950))

    return [
        _pendulum(10),
        pole(reverse=False),
        _pendulum(10, reverse=True),
        pole(reverse=True),
        _pendulum(7),
        _pendulum(7, reverse=True),
    ]


def stream() -> list[Task]:
    """Physics that changes and returns, in stretches of unequal length."""
    stretches = [
        (_pendulum(10), 15_360),
        (_pendulum(10, reverse=True), 12_800),
        (_pendulum(10), 5120),
        (_pendulum(4), 10_240),
        (_pendulum(10, reverse=True), 7680),
        (_pendulum(14), 12_800),
        (_pendulum(4), 2560),
    ]
    return [
        dataclasses.replace(task, name=f"{number}-{task.name}", steps=steps)
        for number, (task, steps) in enumerate(stretches, 1)
    ]
