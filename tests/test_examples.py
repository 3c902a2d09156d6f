import subprocess
import sys
from pathlib import Path

import pytest
from training import train

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(("name", "count"), [("poles", 5), ("minigrid", 3)])
def test_the_example_curricula_train(name, count):
    library = train(EXAMPLES / f"{name}.yaml", "amsc", {"method.samples": 32}).library
    assert len(library.tasks) == count
    assert library.entry(library.tasks[-1]).priors


def test_the_example_method_runs_beside_its_reference():
    command = [sys.executable, EXAMPLES / "shrink_and_perturb.py", "512"]
    assert 0 <= float(subprocess.check_output(command, text=True).split()[-1]) <= 1
    assert {path.parent.name for path in Path("runs/shrink").glob("*/seed-86")} == {
        "ShrinkAndPerturb",
        "scratch",
    }
