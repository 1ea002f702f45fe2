"""Plain pip, away from the checkout."""

import json
import subprocess
import sys

import pytest

from tests.commands import ROOT

pytestmark = pytest.mark.packaging


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_installs_and_runs(origin, tmp_path):
    def run(program, *arguments):
        return subprocess.check_output([tmp_path / "venv/bin" / program, *arguments], cwd=tmp_path)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    requirement = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        run("pip", "wheel", "--no-deps", requirement)
        [requirement] = tmp_path.glob("*.whl")
    run("pip", "install", requirement)

    assert json.loads(run("babyweight", "run", "--json"))["outcome"] == "released"
    full_term = run("babyweight", "predict", ROOT / "docs/example.csv").splitlines()[1]
    assert float(full_term.split(b",")[1]) == pytest.approx(7.98, abs=0.15), "the sample's own mean"
