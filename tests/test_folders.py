"""A run's folder: what is refused, what `--redo` spares, and what a kill leaves behind."""

import errno
import fcntl
import itertools
import os
import shutil
from pathlib import Path

import pytest
from gymnasium import spaces
from training import SMALL, advance, cues, files, plan, train

import repertoire
from repertoire import Agent, InputError, Library
from repertoire.launch.attempt import attempt
from repertoire.launch.claims import claim, refuse_changes
from repertoire.tasks.curriculum import Curriculum


class Killed(BaseException):
    pass


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def run(tasks=None, **options):
    curriculum = Curriculum(tasks or cues(2))
    given = {"out": "out", "settings": SMALL, "reference": False} | options
    return repertoire.run(curriculum, "scratch", 0, **given)


def launch(job, redo=()):
    """What a command does, in this process."""
    refuse_changes([job], redo)
    with claim([job], redo) as todo:
        for each in todo:
            assert attempt(each, lambda event: None, []).error is None


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    job = plan(cues(2), "scratch", out=tmp_path_factory.mktemp("trained"))
    launch(job)
    return job


@pytest.fixture
def finished(trained):
    shutil.copytree(trained.folder.path, "out/scratch/seed-0")
    return plan(cues(2), "scratch")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"library": "out/scratch/seed-0/library"}, "would write its own library"),
        ({"library": "out/scratch/seed-0/library", "redo": "scratch"}, "its own library"),
        ({}, "no run.json to account for library"),
        ({"dry_run": True}, "no run.json to account for library"),
    ],
)
def test_a_library_that_lies_where_a_run_would_write_is_left_alone(trained, options, message):
    shutil.copytree(trained.folder.library, "out/scratch/seed-0/library")
    before = contents("out")
    with pytest.raises(InputError, match=message):
        run(cues(3)[2:], **options)
    assert contents("out") == before


@pytest.mark.parametrize("redo", [(), "scratch"])
@pytest.mark.parametrize("iterations", [None, 1, 3])
def test_a_run_that_lost_its_record_is_left_alone(iterations, redo):
    job = train(cues(2), "scratch", iterations=iterations).job
    job.folder.claim.touch()
    (job.folder.path / "run.json").unlink()
    before = contents("out")
    with pytest.raises(InputError, match=r"no run\.json to account for (library|checkpoint)"):
        run(settings=SMALL | {"eval_episodes": 3}, redo=redo)
    assert contents("out") == before


@pytest.mark.parametrize(
    "name", ["library/notes.txt", "library/library.json", "checkpoint/model.pt", "training.csv"]
)
def test_a_users_folder_of_the_same_name_is_left_alone(name):
    path = Path("out/scratch/seed-0", name)
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(InputError, match=r"no run\.json to account for"):
        run()
    assert contents("out") == {path: b"mine"}


def test_a_library_put_into_an_unfinished_run_is_left_alone(trained):
    job = train(cues(2), "scratch", seed=1, iterations=3).job
    shutil.rmtree(job.folder.library)
    before = contents(shutil.copytree(trained.folder.library, job.folder.library))
    with pytest.raises(InputError, match="is missing"):
        advance(job)
    shutil.rmtree(job.folder.checkpoint)
    with pytest.raises(InputError, match="finished library in an unfinished run"):
        advance(job)
    assert contents(job.folder.library) == before


def test_redo_and_finishing_spare_the_users_files(finished, trained):
    names = ["library/notes.txt", "library/.a.partial", "checkpoint/a.pt", "tensorboard/a.png"]
    mine = [finished.folder.path / name for name in names]
    events = finished.folder.tensorboard / "events.out.tfevents.1.host"
    for path in (*mine, events):
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    small = Library.open(finished.folder.library).compress(finished.folder.library / "small")
    launch(finished, ["scratch"])
    assert [path.read_text() for path in mine] == ["mine"] * 4
    assert Library.open(small.path).tasks == ["t0", "t1"]
    assert (events.exists(), list(finished.folder.checkpoint.iterdir())) == (False, [mine[2]])
    assert finished.folder.record().outcome.status == "finished"


def test_redo_does_not_delete_the_library_that_it_starts_from(finished):
    with pytest.raises(InputError, match="would delete"):
        run(cues(3)[2:], library=finished.folder.library, redo="scratch")


def test_the_tables_that_an_interrupted_redo_of_the_first_release_left_are_replaced(
    finished, trained
):
    shutil.rmtree(finished.folder.library)
    (finished.folder.path / "run.json").unlink()
    launch(finished)
    assert files(finished) == files(trained)


def killed_at(moment, monkeypatch, action):
    """Whether `action` got as far as its change to the disk number `moment`, and died there."""
    changes = itertools.count()

    def fatal(change):
        def wrapped(*arguments, **options):
            if next(changes) >= moment:
                raise Killed
            return change(*arguments, **options)

        return wrapped

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink", "rmdir"):
            patch.setattr(Path, name, fatal(getattr(Path, name)))
        try:
            action()
        except Killed:
            return True
    return False


@pytest.mark.parametrize("redo", [(), ("scratch",)])
def test_a_run_killed_at_any_moment_of_its_start_starts_again(trained, redo, monkeypatch):
    def job_in(out):
        return plan(cues(3)[2:], "scratch", out=out, library=trained.folder.library)

    def start(job):
        with claim([job], redo):
            attempt(job, lambda event: None, [2])

    launch(whole := job_in("whole"))
    for moment in itertools.count():
        job = job_in(str(moment))
        if redo:
            shutil.copytree(whole.folder.path, job.folder.path, dirs_exist_ok=True)
        if not killed_at(moment, monkeypatch, lambda job=job: start(job)):
            break
        launch(job, redo)
        assert files(job) == files(whole)
    assert moment > 10


def test_a_killed_compress_can_be_repeated(trained, monkeypatch):
    library = Library.open(trained.folder.library)
    whole = library.compress("whole")
    for moment in itertools.count():
        if not killed_at(moment, monkeypatch, lambda n=moment: library.compress(str(n))):
            break
        library.compress(str(moment))
        assert sorted(os.listdir(str(moment))) == sorted(os.listdir(whole.path))  # noqa: PTH208
    assert moment > 3


def test_compress_does_not_take_another_librarys_files_for_its_own(trained):
    other = train(cues(2), "scratch", seed=1).job.folder.library
    (other / "library.json").unlink()
    before = contents(other)
    with pytest.raises(InputError, match="already exists"):
        Library.open(trained.folder.library).compress(other)
    assert contents(other) == before


@pytest.fixture
def agent():
    return Agent(spaces.Box(0, 1, (2,)), spaces.Discrete(2), settings={"learner.hidden": [4]})


@pytest.mark.parametrize("state", ["absent", "empty", "the user's", "an agent's"])
def test_an_agent_is_not_saved_over_a_library(agent, trained, state):
    if state == "an agent's":
        agent.save("folder")
    shutil.copytree(trained.folder.library, "folder", dirs_exist_ok=True)
    if state in ("empty", "the user's"):
        Path("folder/agent-state").mkdir()
    if state == "the user's":
        Path("folder/agent-state/checkpoint.json").write_text('{"format": 1}')
    before = contents("folder")
    with pytest.raises(InputError, match="is not a saved agent"):
        agent.save("folder")
    assert contents("folder") == before


def test_a_killed_save_of_an_agent_can_be_repeated_and_spares_the_users_files(agent, monkeypatch):
    for moment in itertools.count():
        killed = killed_at(moment, monkeypatch, lambda n=moment: agent.save(str(n)))
        agent.save(str(moment))
        assert repr(Agent.load(str(moment))) == repr(agent)
        if not killed:
            break
    assert moment > 2
    mine = [Path("0/notes.txt"), Path("0/agent-state/notes.txt")]
    for path in mine:
        path.write_text("mine")
    agent.save("0")
    assert [path.read_text() for path in mine] == ["mine"] * 2


def test_a_library_opened_while_it_trains_keeps_its_policies():
    job = train(cues(), "finetune", iterations=3).job
    expected = Library.open(shutil.copytree(job.folder.library, "copy"))
    opened = Library.open(job.folder.library)
    advance(job)
    assert not (job.folder.library / f"{opened.entry('t0').policy}.safetensors").exists()
    assert opened.size() == expected.size()
    for library, name in ((opened, "opened.onnx"), (expected, "expected.onnx")):
        library.export("t0", name)
    assert Path("opened.onnx").read_bytes() == Path("expected.onnx").read_bytes()


def test_a_library_that_is_pruned_while_it_opens_is_not_called_damaged(monkeypatch):
    job, verify = train(cues(), "finetune", iterations=3).job, Library.verify

    def overtaken(library):
        monkeypatch.setattr(Library, "verify", verify)
        advance(job)
        verify(library)

    monkeypatch.setattr(Library, "verify", overtaken)
    assert Library.open(job.folder.library).tasks == ["t0", "t1", "t2"]


def test_a_run_does_not_start_from_a_library_that_changed_after_planning():
    source = train(cues(2), "scratch", iterations=3).job
    job = plan(cues(3)[2:], "scratch", out="next", library=source.folder.library)
    advance(source)
    with pytest.raises(InputError, match="has changed since this run was planned"):
        advance(job)


@pytest.mark.parametrize("lost", ["*", "*.safetensors"])
def test_repeating_a_run_whose_library_is_gone_says_so(finished, lost, capsys):
    assert run()["notices"] == []
    for path in finished.folder.library.glob(lost):
        path.unlink()
    (notice,) = run()["notices"]
    assert "library out/scratch/seed-0/library is gone" in notice
    assert "--redo scratch" in notice
    assert notice in capsys.readouterr().err
    assert notice in run(dry_run=True)["notices"]


def without_flock(monkeypatch, number):
    def flock(descriptor, operation):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_without_flock_a_run_trains_and_keeps_others_out(trained, monkeypatch):
    without_flock(monkeypatch, errno.ENOSYS)
    job = plan(cues(2), "scratch")
    with claim([job], ()), pytest.raises(InputError, match=r"in use .* delete .*\.claim"):
        launch(job)
    launch(job)
    assert files(job) == files(trained)
    Library.open(job.folder.library).remove("t0")
    assert Library.open(job.folder.library).tasks == ["t1"]


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_that_refuses_locks_is_named_as_the_cause(monkeypatch, number):
    without_flock(monkeypatch, number)
    with pytest.raises(InputError, match=r"Cannot lock .*\.claim: .* has file locks"):
        run()
