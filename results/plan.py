"""The runs behind docs/results.md, most important first, and the paper's figures for them."""

from typing import Any, NamedTuple

from repertoire.core.catalogue import GROUPS

SEVEN, FIVE, THREE = range(86, 93), range(86, 91), range(86, 89)
TUNING, ONE, TWO = range(2), range(86, 87), range(86, 88)
CW10_SEEDS = range(89, 91)
"""Failures on seeds 86 to 88 led to changes, so those are left out."""


class Study(NamedTuple):
    """Runs that share a protocol, and so a folder."""

    curriculum: str
    preset: str
    settings: dict[str, Any] | None = None


_LATE = {"eval_earlier": "run_end"}
FAMILIES = "pendulums", "hoppers", "cheetahs", "landers"
_HIDDEN = _LATE | {"boundaries": "hidden"}
_SIX = _LATE | {
    "tasks": "faucet-close,window-close,handle-press-side,peg-unplug-side,push,push-wall",
    "until": 0.9,
    "steps_per_task": 200_000,
    "eval_every": 50_000,
}

STUDIES = {
    **{
        f"{name}-auto": Study(name, "auto", _LATE)
        for name in (*FAMILIES, "medley", "stream", "ct28", "mg16", "misleading", "minatar")
    },
    **{f"{name}-hidden": Study(name, "auto", _HIDDEN) for name in ("stream", "ct28", "misleading")},
    "mg10-auto": Study("mg10", "auto", _LATE | {"encoder": "flat"}),
    "cw10-auto": Study("cw10", "auto", _LATE | {"until": 1}),
    "metaworld-six": Study("cw10", "auto", _SIX),
    "ct28-paper": Study("ct28", "paper"),
    "ct28-tuned": Study("ct28", "tuned"),
    "mg16-paper": Study("mg16", "paper"),
    "mg16-tuned": Study("mg16", "tuned"),
    "misleading-tuned": Study("misleading", "tuned"),
    "misleading-ablation": Study("misleading", "tuned", {"method.per_layer": True}),
    "mg16-ablation": Study("mg16", "tuned", {"method.per_layer": True, "steps_per_task": 51_200}),
    "metaworld-short": Study(
        "cw10",
        "tuned",
        {
            "tasks": "faucet-close,handle-press-side,window-close",
            "steps_per_task": 60_000,
            "eval_every": 10_000,
        },
    ),
}

PLUS = ["amsc-plus", "amsc", "scratch-plus", "scratch"]
BASELINES = [label for label in GROUPS["baselines"] if label not in ("amsc", "scratch")]
OTHERS = ["mask-lc-l2", "clear", "ewc", "packnet", "prognet", "scratch-dense"]
ABLATIONS = [label for label in GROUPS["ablations"] if label != "amsc"]
EMBEDDINGS = [label for label in GROUPS["embeddings"] if label != "amsc"]
STORAGE = ["amsc@storage=binary", "amsc@storage=ternary", "lora", "amsc-lora"]
SENSITIVITY = ["amsc@temperature=0.25", "amsc@temperature=4", "amsc@retrieve_every=10"]
EIGHT_EPOCHS = ["amsc@learner.epochs=8"]
ONE_REPLAY = ["ser-surprise@replay_epochs=1", "ser-reservoir@replay_epochs=1"]
ON_MG16 = ["mask-blc", "ser-reservoir", "ser-reservoir@replay_epochs=1", "finetune"]
PARTS = [
    f"amsc-plus@{setting}"
    for setting in (
        "least_competence=0",
        "abstain=false",
        "novelty=0",
        "redraw_after=0",
        "rehearsal=0",
        "per_layer=false",
        "settle_after=0",
        "guard=false",
    )
]


class Rows(NamedTuple):
    study: str
    labels: list[str]
    seeds: range


AUDITION = ["audition", "audition-scratch", "finetune"]
CW10_BASELINES = ["amsc", "clonex"]

RUNS = [
    *(Rows(f"{name}-auto", [*AUDITION, "clonex"], THREE) for name in FAMILIES),
    Rows("medley-auto", AUDITION[:2], THREE),
    Rows("cw10-auto", AUDITION[:2], CW10_SEEDS),
    Rows("cw10-auto", CW10_BASELINES, CW10_SEEDS[:1]),
    Rows("minatar-auto", [*AUDITION, "amsc", "clear"], TWO),
    Rows("mg10-auto", [*AUDITION, "amsc", "clear"], THREE),
    Rows("ct28-auto", ["audition"], THREE),
    Rows("mg16-auto", ["audition"], ONE),
    Rows("metaworld-six", ["audition-scratch"], THREE),
    Rows("misleading-auto", ["audition"], THREE),
    Rows("stream-auto", ["audition"], THREE),
    Rows("stream-hidden", ["audition", "finetune"], THREE),
    Rows("ct28-hidden", ["audition"], THREE),
    Rows("misleading-hidden", ["audition"], THREE),
    Rows("ct28-tuned", PLUS, SEVEN),
    Rows("ct28-paper", ["amsc", "scratch"], SEVEN),
    Rows("mg16-tuned", PLUS, FIVE),
    Rows("mg16-paper", ["amsc", "scratch"], SEVEN),
    Rows("misleading-tuned", PLUS, THREE),
    Rows("misleading-ablation", ["amsc-plus", *PARTS], TUNING),
    Rows("mg16-ablation", ["amsc-plus", *PARTS], TUNING),
    Rows("ct28-paper", BASELINES + ABLATIONS + EMBEDDINGS + STORAGE + SENSITIVITY, THREE),
    Rows("ct28-paper", OTHERS + ONE_REPLAY + EIGHT_EPOCHS, THREE),
    Rows("mg16-paper", ON_MG16, THREE),
    Rows("metaworld-short", ["amsc-plus", "amsc", "scratch"], ONE),
]

# The AUC of Nath et al. 2026: Tables 1, 3 and 4, and Appendices A and F.3.
PAPER = {
    "ct28": {
        "amsc": 0.94,
        "scratch": 0.22,
        "finetune": 0.36,
        "ser-surprise": 0.96,
        "ser-reservoir": 0.88,
        "sdw": 0.76,
        "owl": 0.15,
        "sane": 0.46,
        "mask-blc": 0.27,
        "mask-lc": 0.48,
        "cka-rl": 0.36,
        "componet": 0.69,
        "mosaic": 0.81,
        "mosaic-no-gate": 0.81,
        "amsc-uniform": 0.90,
        "amsc-no-l2": 0.89,
        "amsc-once": 0.87,
        "amsc-top1": 0.88,
        "amsc-learned": 0.92,
        "amsc-random": 0.35,
        "amsc@embedding=wasserstein-transitions": 0.93,
        "amsc@embedding=sliced-wasserstein": 0.92,
        "amsc@embedding=frechet": 0.90,
        "amsc@embedding=fisher": 0.87,
        "amsc@embedding=context-random": 0.92,
        "amsc@embedding=context-learned": 0.90,
        "amsc@storage=binary": 0.75,
        "amsc@storage=ternary": 0.935,
        "lora": 0.198,
        "amsc-lora": 0.885,
        "amsc@temperature=4": 0.89,
    },
    "mg16": {
        "amsc": 0.73,
        "scratch": 0.23,
        "finetune": 0.30,
        "ser-reservoir": 0.63,
        "mask-blc": 0.55,
    },
}
