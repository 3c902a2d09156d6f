"""The commands that learn from finished runs."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from repertoire.cli import output

Store = Annotated[Path, Parameter(help="The file of records.")]
_STORE = Path("experience.jsonl")


def ingest(folders: list[Path], /, *, store: Store = _STORE) -> None:
    """Record, for each task of some finished runs, whether reuse paid.

    Args:
        folders: Output folders of `repertoire run`, with their reference runs.
    """
    from repertoire.studies.outcomes import ingest

    for folder in folders:
        added, known = ingest(folder, store)
        print(f"{folder}: {added} records added to {store}, and {known} were there already")


def recall(
    *,
    similarity: Annotated[float, Parameter(validator=validators.Number(gte=-1, lte=1))],
    competence: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=1))] = 1.0,
    count: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 5,
    store: Store = _STORE,
    advisor: Path | None = None,
) -> None:
    """Show how reuse went in the most similar situations.

    Args:
        similarity: The closest prior's cosine with the new task.
        competence: That prior's score on its own task.
        count: How many records to show.
        advisor: Also show what this advisor would do.
    """
    from repertoire.experience.advisor import REUSE, SCRATCH, Advisor, Outlook, open_store

    outlook, advice = Outlook(similarity, competence), advisor and Advisor.load(advisor)
    opened = open_store(store)
    rows = [
        (record.run_id, *Outlook.of(record.features), *map(record.rewards.get, (REUSE, SCRATCH)))
        for record, _ in opened.recall(outlook.features, count)
    ]
    output.table([("Record", "Similarity", "Competence", "Reuse", "Scratch"), *rows])
    output.notes([_damage(opened.skipped, store)])
    if advice:
        print(f"Advice: {REUSE if advice.reuses(outlook) else SCRATCH}")


def update(
    *,
    store: Store = _STORE,
    advisor: Path = Path("advisor.json"),
    steps: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=10_000))] = 200,
    anchors: Path | None = None,
) -> None:
    """Train an advisor on the records, for --set method.advisor=FILE.

    Args:
        advisor: Its file. An existing advisor is trained further.
        steps: Updates to try. Each is kept only if the validation records gain.
        anchors: A second store. An update that loses on its records is rolled back.
    """
    from repertoire.experience.advisor import Advisor, open_store, split_off_test

    trained = Advisor.load(advisor) if advisor.exists() else Advisor.untrained()
    opened = open_store(store)
    anchored = list(open_store(anchors)) if anchors else []
    rest, test = split_off_test(filter(trained.learner.fits, opened), anchored)
    test_before = trained.learner.score(test) if test else None
    results = trained.train(rest, steps, anchored)
    trained.learner.save(advisor)
    kept = [result for result in results if result.accepted]
    undone = sum(result.rolled_back for result in results)
    before = results[0].before
    after = kept[-1].after if kept else before
    print(
        f"Kept {len(kept)} of {steps} updates, and the anchors undid {undone}. Expected reward on "
        f"the validation records, which chose them, went from {before:.3f} to {after:.3f}."
    )
    if test:
        print(
            f"On the test records ({len(test)}), which neither trained nor chose them, it went "
            f"from {test_before:.3f} to {trained.learner.score(test):.3f}."
        )
    else:
        print("There are too few records to test on, so that gain may not hold on new tasks.")
    output.notes([_damage(opened.skipped, store)])
    print(f"Wrote {advisor}")


def explain(run: Path, /, *, task: str, on: str | None = None, store: Path | None = None) -> None:
    """Credit each prior of a task with its part of the score. This imports the task's module.

    Args:
        run: One seed's folder, such as runs/ct8/amsc/seed-86.
        task: The task's name.
        on: Build the task from this curriculum.
        store: Also add a record of experience for each prior to this file.
    """
    from repertoire.studies.explain import explain

    result = explain(run, task, on=on, store=store)
    if not result["priors"]:
        print(f"{task} reused no prior. Its {result['measure']} is {result['all']:.3f}.")
        return
    rows = [(prior["name"], prior["share"], prior["credit"]) for prior in result["priors"]]
    output.table([("Prior", "Share", "Credit"), *rows])
    print(
        f"The {result['measure']} is {result['all']:.3f} with all priors, and "
        f"{result['alone']:.3f} with the task's own scores alone."
    )


def _damage(lines: int, store: Path) -> str | None:
    return f"Unreadable lines of {store} were skipped: {lines}." if lines else None
