"""Filming a stored policy in its task."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from repertoire.core.errors import InputError, TrainingError
from repertoire.core.outputs import Output, starts_with
from repertoire.core.seeds import evaluation_seeds
from repertoire.evaluation.trials import rebuild
from repertoire.library.library import Library
from repertoire.tasks.episodes import play
from repertoire.tasks.stepping import Stepper

_MAX_FRAMES = 1000

# Films carry no name, so they are known by the header that `record_gif` gives them: a palette, an
# endless loop, and at once a frame with a pause and no transparency.
FILM = Output(
    "a film",
    starts_with(
        rb"GIF89a.{4}[\x80-\x87]\0\0(...){2,256}!\xff\x0bNETSCAPE2\.0\x03\x01\0\0\0!\xf9\x04\0"
    ),
)


def record_gif(library: Library, name: str, path: Path, sample: bool | None = None) -> None:
    """Film the first evaluation episode of a task, up to `_MAX_FRAMES` steps."""
    FILM.check(path)
    task, trial = rebuild(library, name), library.entry(name).trial
    frames: list[Image.Image] = []
    rates = []

    def watch(stepper: Stepper) -> None:
        frame: Any = stepper.env.render()
        if not isinstance(frame, np.ndarray):
            raise InputError("it does not render in the mode rgb_array")
        frames.append(Image.fromarray(frame).convert("RGB").quantize())
        rates.append(stepper.env.metadata.get("render_fps") or 30)

    seeds = evaluation_seeds(trial.seed, name, 1)
    try:
        play(
            task,
            library.policy(name, sample=sample),
            seeds,
            min(trial.max_steps, _MAX_FRAMES),
            watch,
        )
    except TrainingError as error:
        raise InputError(f"Cannot film it. {error}") from error.__cause__
    content, pause = io.BytesIO(), max(1000 / rates[0], 20)
    frames[0].save(content, "GIF", save_all=True, append_images=frames[1:], duration=pause, loop=0)
    FILM.write(path, content.getvalue())
