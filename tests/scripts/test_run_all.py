"""The command that reruns experiments/."""

import re

import pytest
from helpers import ROOT, python

from bandit_gym import Results

RUN_ALL = ROOT / "experiments" / "run_all.py"

pytestmark = pytest.mark.slow


def test_it_knows_every_experiment():
    done = python(RUN_ALL, "absent")
    offered = re.search(r"no experiment absent; choose from (.*)", done.stderr)[1].split(", ")
    files = [*ROOT.glob("experiments/*.toml"), *ROOT.glob("experiments/*.py")]
    assert sorted(offered) == sorted(file.stem for file in files if file != RUN_ALL)


def test_it_plays_a_fraction_of_the_runs_and_goes_on_past_a_failure(tmp_path):
    (tmp_path / "wheel").write_text("in the way")
    names = "wheel", "sutton_barto_2_2", "gittins_table"
    done = python(RUN_ALL, "--fraction", 0.01, "--out", tmp_path, *names)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "These failed: wheel")
    assert Results.load(tmp_path / "sutton_barto_2_2").runs == 20
    assert "0.7029" in done.stdout  # The Gittins index of a uniform arm, at a discount of 0.9.
    assert (tmp_path / "gittins_table" / "beta.csv").is_file()


@pytest.mark.parametrize("fraction", ["0", "2", "nan"])
def test_it_refuses_what_is_not_a_fraction(fraction, tmp_path):
    done = python(RUN_ALL, "--fraction", fraction, cwd=tmp_path)
    assert (done.returncode, "above 0 and at most 1" in done.stderr) == (2, True)
