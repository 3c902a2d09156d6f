"""What `same_tables.py` trains: plain data, so that any version of the library can read it.

The settings make every mechanism act within a few iterations. Each suite has a task whose reward
is never found, on which the aids explore and redraw.
"""

# Long lists of names read better as text.
# ruff: noqa: SIM905

from typing import Any, NamedTuple

SEED = 1


class Case(NamedTuple):
    suite: str
    label: str
    tasks: list[Any]
    """The arguments of each `Task`, or its name in the benchmark that `extends` names."""
    extends: str | None
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.label}"


BOTH_LEARNERS = """amsc amsc-plus scratch scratch-plus scratch-dense finetune mask-lc mask-blc
    mosaic ewc cka-rl componet prognet packnet itl jtl window""".split()
PPO_ONLY = """mask-lc-l2 mosaic-no-gate ser-surprise ser-reservoir clear sdw owl sane lora
    amsc-lora""".split()
SAC_ONLY = ["scratch-small"]
ABLATIONS = """amsc-uniform amsc-no-l2 amsc-once amsc-top1 amsc-learned amsc-random
    amsc-oracle""".split()
EMBEDDINGS = """wasserstein-transitions sliced-wasserstein frechet fisher context-random
    context-learned""".split()
VARIANTS = [
    *(f"amsc@embedding={name}" for name in EMBEDDINGS),
    "amsc@storage=binary",
    "amsc@storage=ternary",
    "amsc@learner.optimiser=rmsprop@learner.value_target=return@learner.anneal=false",
    "amsc@embed_every=2@retrieve_every=3",
    "amsc-plus@per_layer=true",
    "amsc-plus@least_competence=0.5@least_similarity=0.9",
    "amsc-plus@abstain=false@guard=false@settle_after=0",
    "componet@inherit_trunk=true",
    "jtl@labels=false@equal_steps=true",
    "window@reset=true",
]

TRANSFER = {"first": {}, "second": {"first": 0.4}, "third": {"first": 0.3, "second": 0.1}}
"""What `amsc-oracle` is told."""

_EMBEDDED = {"samples": 32, "recent": 128}
_AIDS = {"redraw_after": 1, "validation_episodes": 2, "validation_share": 0.3}
_PLUS = {"least_competence": 0, "least_similarity": -1, "settle_after": 4}
_MOSAIC = _EMBEDDED | {"select_every": 2, "threshold": -1}
_SER = {"fifo": 96, "episodic": 160, "replay_batch": 32, "replay_epochs": 2}
_CLEAR = {"capacity": 300, "pool": 32}
_METHOD_SETTINGS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(["amsc", "amsc-lora", *ABLATIONS], _EMBEDDED),
    "amsc-oracle": _EMBEDDED | {"transfer": "transfer.json"},
    "amsc-plus": _EMBEDDED | _AIDS | _PLUS,
    "scratch-plus": _AIDS,
    "mosaic": _MOSAIC,
    "mosaic-no-gate": _MOSAIC,
    "ser-surprise": _SER,
    "ser-reservoir": _SER,
    "clear": _CLEAR,
    "sdw": _CLEAR | {"probe": 32},
    "ewc": {"fisher_states": 64},
    "owl": {"fisher_states": 64},
    "cka-rl": {"pool": 1},
    "packnet": {"prune_at": 0.5},
}

_PPO = {
    "steps_per_task": 768,
    "eval_every": 256,
    "eval_episodes": 2,
    "learner": {"hidden": [16, 16], "rollout": 16, "minibatch": 32, "epochs": 2}
    | {"learning_rate": 0.01},
}
_SAC = {
    "steps_per_task": 320,
    "eval_every": 128,
    "eval_episodes": 2,
    "learner": {"name": "sac", "hidden": [16, 16], "iteration_steps": 32, "batch": 16}
    | {"block_steps": 16, "block_updates": 4, "random_steps": 32, "update_after": 32},
}


def _graph(name: str, image_seed: int, goal: list[int]) -> dict[str, Any]:
    kwargs = {"depth": len(goal), "image_seed": image_seed, "goal": goal}
    return {"env": "repertoire/CTGraph-v0", "name": name, "kwargs": kwargs, "score": (0, 1)}


def _control(
    name: str, env: str, score: tuple[int, int], length: int = 14, **kwargs: Any
) -> dict[str, Any]:
    """By default episodes span rollouts, and yet one ends in every rollout."""
    kwargs["max_episode_steps"] = length
    return {"env": env, "name": name, "kwargs": kwargs, "score": score}


_NO_COSTS = {"wrapper": "gymnasium.wrappers:ClipReward", "kwargs": {"min_reward": 0}}
_GRAPHS = [_graph("first", 1, [0]), _graph("second", 1, [0, 1]), _graph("third", 2, [1, 0] * 3)]
_DISCRETE = [
    _control("first", "CartPole-v1", (0, 14)),
    _control("second", "MountainCar-v0", (-14, 0)),
    _control("third", "CartPole-v1", (-1, 0), sutton_barto_reward=True),
]
_CONTINUOUS = [
    _control("first", "Pendulum-v1", (-150, 0)),
    _control("second", "MountainCarContinuous-v0", (0, 100)) | {"wrappers": [_NO_COSTS]},
    _control("third", "Pendulum-v1", (-150, 0), g=4.0),
]
_LONG = [_control(f"g{g}", "Pendulum-v1", (-500, 0), length=40, g=g) for g in (2, 6, 10)]
_MAZES = ["BallLava-R2", "LavaBall-R2", "KeyBoxSwap-R2"]


def _suite(
    name: str,
    labels: list[str],
    tasks: list[Any],
    settings: dict[str, Any],
    extends: str | None = None,
) -> list[Case]:
    own = {label: _METHOD_SETTINGS.get(label.partition("@")[0], {}) for label in labels}
    return [
        Case(name, label, tasks, extends, settings | {"method": own[label]}) for label in labels
    ]


_ON_PPO = BOTH_LEARNERS + PPO_ONLY
_SAC_VARIANTS = [
    "amsc@learner.layer_norm=false",
    "amsc@storage=ternary",
    "amsc-plus@per_layer=true",
    "scratch-plus@redraw_after=0",
    "jtl@labels=false@equal_steps=true",
]
CASES = [
    *_suite("table", _ON_PPO + ABLATIONS + VARIANTS, _GRAPHS, _PPO, "ct8"),
    *_suite("discrete", _ON_PPO, _DISCRETE, _PPO | {"eval_earlier": "always"}),
    *_suite("continuous", [*_ON_PPO, "amsc@embedding=fisher"], _CONTINUOUS, _PPO),
    *_suite("sac", BOTH_LEARNERS + SAC_ONLY + _SAC_VARIANTS, _CONTINUOUS, _SAC),
    # Here some rollouts see no episode end.
    *_suite("long", ["amsc-plus", "mosaic"], _LONG, _PPO),
    *_suite("mg16", ["amsc", "sane"], _MAZES, _PPO | {"eval_max_steps": 20}, "mg16"),
]
