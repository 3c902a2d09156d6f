"""Run folders with chosen or made-up results, written without training."""

import numpy as np

from repertoire.runs.folder import RunFolder
from repertoire.runs.record import RunRecord
from repertoire.runs.tables import EVALUATION_COLUMNS, MixingRow, RetrievalRow, to_csv

EVAL_EVERY = 100


def write_run(out, label, seed, curves, *, finals=None, scored=True, episodes=10, **fields):
    """Write `curves`, a map from task to its values while training; `finals` are those at the end.

    A scored task's return is ten times its score. Without `scored`, the values are returns.
    """
    tasks = [
        {"name": name, "steps": EVAL_EVERY * len(curve), "eval_every": EVAL_EVERY, "definition": {}}
        for name, curve in curves.items()
    ]
    protocol = {"eval_episodes": episodes, "eval_earlier": "task_end", "eval_max_steps": 100}
    defaults = {
        "curriculum": "toy",
        "preset": "tuned",
        "protocol": protocol | {"tasks": tasks},
        "learner": {"learning_rate": 6e-4},
        "method": {"name": label},
        "reference": "scratch",
        "versions": {"repertoire-rl": "0.1.0"},
        "outcome": {"status": "finished", "seconds": 12.5, "stored_bytes": 6000},
    }
    folder = RunFolder.of(out, label, seed)
    folder.path.mkdir(parents=True)
    folder.write_record(RunRecord(label=label, seed=seed, **defaults | fields))

    rows, step, kept = [], 0, {}
    for name, curve in curves.items():
        for value in curve:
            step += EVAL_EVERY
            rows.append((step, name, name, value))
        if finals and len(kept) == len(curves) - 1:
            kept |= finals
        rows += [(step, name, earlier, value) for earlier, value in kept.items()]
        kept[name] = curve[-1]
    rows = [(*key, value, 10 * value) if scored else (*key, None, value) for *key, value in rows]
    write_table(folder, "evaluations.csv", EVALUATION_COLUMNS, rows)
    return folder


def write_table(folder, name, columns, rows):
    (folder.path / name).write_bytes(to_csv([columns, *rows]).encode())


def cut_short(folder, rows):
    """Keep only the first evaluations, as if the run had got no further."""
    path = folder.path / "evaluations.csv"
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[: rows + 1]))


def write_study(out, labels, tasks, seeds, *, reusing=("amsc",), **fields):
    """Noisy, plausible runs in which each method learns later and forgets more than the last."""
    for rank, label in enumerate(labels):
        for seed in seeds:
            random = np.random.default_rng([rank, seed])
            delay = 9 if label == "scratch" else 6 * rank / len(labels)
            onsets = random.normal(delay, 2, (len(tasks), 1))
            values = (1 / (1 + np.exp(onsets - np.arange(1, 11)))).round(2)
            curves = dict(zip(tasks, values.tolist(), strict=True))
            finals = {task: curves[task][-1] * (1 - rank % 3 / 4) for task in tasks[:-1]}
            folder = write_run(out, label, seed, curves, finals=finals, **fields)
            if label in reusing:
                _write_reuse(folder, tasks, random)


def _write_reuse(folder, tasks, random):
    """Each task settles on the one four places before it, or on an inherited one."""
    retrievals, mixing = [], []
    for index, task in enumerate(tasks):
        start, sources = index * 10 * EVAL_EVERY, ["inherited", *tasks[:index]]
        best, other = sources[max(0, index - 3)], sources[random.integers(len(sources))]
        for step in range(10, 1001, 10):
            share = min(0.9, step / 500)
            weights = {best: 1.0} if best == other else {best: share, other: 1 - share}
            for source in sources if step in (10, 1000) else weights:
                weight = weights.get(source, 0.0)
                retrievals.append((start + step, task, source, 0.3 + 0.7 * weight, weight))
        for layer, own in {"hidden 1": 0.3, "hidden 2": 0.3, "policy": 0.6}.items():
            shares = {source: (1 - own) * weight for source, weight in weights.items()}
            mixing += [
                (start + 1000, task, layer, *pair) for pair in (shares | {task: own}).items()
            ]
    write_table(folder, "retrieval.csv", RetrievalRow._fields, retrievals)
    write_table(folder, "mixing.csv", MixingRow._fields, mixing)
