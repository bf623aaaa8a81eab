"""An interrupted run resumes from its finished blocks, and from no others."""

import hashlib
import json
import shutil
import signal
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from unittest.mock import Mock

import gymnasium as gym
import numpy as np
import pytest
from helpers import python

from bandit_gym.agents import UCB1, SuccessiveHalving
from bandit_gym.cli import main
from bandit_gym.evaluation.evaluator import Evaluation
from bandit_gym.experiment import Experiment, checkpoint, resume
from bandit_gym.experiment.fingerprint import Fingerprint
from bandit_gym.experiment.import_log import ImportLog, changed_import

# A block is two runs here. The file `trap` holds the number of the run at which to stop, and how.
AGENT = """\
import os, pathlib, random, signal, time

class Coin:
    def __init__(self, arms, bias=0.5, seed=None):
        self.random, self.bias, self.started = random.Random(seed), bias, False

    def act(self, context):
        if not self.started:
            self.started = True
            self.begin()
        return int(self.random.random() < self.bias)

    def begin(self):
        with open("played", "a") as log:
            log.write("x")
        run, how = pathlib.Path("trap").read_text().split()
        played = os.path.getsize("played")
        if how == "SIGKILL" and played == 1:
            time.sleep(2)  # Blocks are kept from then on.
        if played == int(run):
            os.kill(os.getpid(), signal.SIGKILL) if how == "SIGKILL" else signal.default_int_handler(2, None)

    def update(self, arm, reward, context):
        pass
"""
EXPERIMENT = """\
runs = 6
[environment]
id = "MAB-Bernoulli-v0"
probs = [0.2, 0.8]
horizon = 7000
[agents.coin]
type = "coin.py:Coin"
"""
SWEEP = "delay = { sweep = [0, 1] }\n" + EXPERIMENT


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checkpoint, "_WORTHWHILE_SECONDS", 0)
    Path("coin.py").write_text(AGENT)
    Path("race.toml").write_text(EXPERIMENT)


@pytest.fixture
def run(capsys):
    def run(*options, stop_at=0):
        """The number of runs played, and what was printed."""
        Path("trap").write_text(f"{stop_at} Ctrl-C")
        Path("played").write_text("")
        status = main(["run", "race.toml", "--workers", "1", *options])
        captured = capsys.readouterr()
        assert status == (130 if stop_at else 0), captured.err
        return len(Path("played").read_text()), captured

    return run


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def blocks(folder):
    return sorted(Path(folder).glob(".unfinished-*/*.npz"))


@pytest.mark.slow
def test_a_killed_run_resumes_in_its_own_folder(run):
    Path("trap").write_text("5 SIGKILL")
    assert python("-m", "bandit_gym", "run", "race.toml", "--workers", 1).returncode == -signal.SIGKILL
    assert run("--seed", "1", stop_at=3)[0] == 3  # Other settings get a folder of their own.
    played, printed = run()
    assert played == 2
    assert "resuming" in printed.err
    assert "resuming" not in run("--out", "whole")[1].err
    assert contents("results/race") == contents("whole")
    assert len(blocks("results/race-2")) == 1


def test_a_sweep_resumes_within_a_cell_and_keeps_no_curves_of_finished_cells(run):
    Path("race.toml").write_text(SWEEP)
    assert "will resume" in run("--out", "out", stop_at=9)[1].err
    assert len(blocks("out")) == 2
    assert run("--out", "out")[0] == 4
    assert run("--out", "whole")[0] == 12
    assert contents("out") == contents("whole")


def test_cut_and_foreign_blocks_are_played_again(run):
    options = ("--runs", "8", "--json", "--out")
    run(*options, "out", stop_at=7)
    run(*options, "other", "--seed", "1", stop_at=7)
    (cut, foreign, _), others = blocks("out"), blocks("other")
    cut.write_bytes(cut.read_bytes()[:-100])
    shutil.copy(others[1], foreign)
    played, resumed = run(*options, "out")
    assert played == 6
    assert json.loads(resumed.out)["agents"] == json.loads(run(*options, "other")[1].out)["agents"]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("race.toml", "runs = 6", "runs = 7"),
        ("race.toml", "runs = 6", "runs = 6\nseed = 1"),
        ("race.toml", "runs = 6", "runs = 6\ndelay = 1"),
        ("race.toml", "horizon = 7000", "horizon = 7001"),
        ("table.csv", "1,b", "2,b"),
        ("coin.py", "0.5", "0.6"),
        ("tools/deep.py", "1", "2"),
        ("weights.txt", "1", "2"),
    ],
)
def test_a_change_to_anything_that_blocks_depend_on_sets_them_aside(file, old, new):
    Path("tools").mkdir()
    text = EXPERIMENT.replace("probs = [0.2, 0.8]", 'data = "table.csv"') + 'weights = "weights.txt"\n'
    sources = {
        "race.toml": text,
        "table.csv": "x,y\n0,a\n1,b\n",
        "weights.txt": "1",
        "tools/deep.py": "x = 1",
    }
    sources |= {"coin.py": AGENT + "def later():\n    import near\n", "near.py": "from tools import deep"}
    for name, source in sources.items():
        Path(name).write_text(source)

    def place():
        with resume.checkpointing(
            Fingerprint(Experiment.read(Path("race.toml")).model_dump()), Path("out")
        ) as store:
            return store.folder, store.digest

    before = place()
    Path("unrelated.py").write_text("")
    assert place() == before
    Path(file).write_text(sources[file].replace(old, new))
    assert all(now != then for now, then in zip(place(), before, strict=True))


def test_a_change_to_a_module_from_elsewhere_starts_afresh(run, monkeypatch):
    Path("elsewhere").mkdir()
    Path("elsewhere/far_away.py").write_text("BIAS = 1")
    Path("coin.py").write_text(AGENT + "import far_away\n")
    monkeypatch.syspath_prepend("elsewhere")
    run("--out", "out", stop_at=5)
    Path("elsewhere/far_away.py").write_text("BIAS = 2")
    played, printed = run("--out", "out")
    assert played == 6
    assert "far_away.py has changed" in printed.err


@pytest.mark.slow
def test_compiled_blocks_come_back_exactly_though_a_twin_run_removes_them(tmp_path):
    env = gym.make("MAB-Bernoulli-v0", n_arms=400, horizon=4000)
    agents = {"ucb": UCB1(400), "halving": SuccessiveHalving(400, 4000)}

    def evaluation():
        return Evaluation(
            env,
            agents,
            runs=320,
            trace=True,
            checkpoint=checkpoint.Checkpoint(tmp_path / "kept", "digest", 0),
        )

    whole, resumed, robbed = evaluation().run(progress=False), evaluation(), evaluation()
    assert len(resumed.unplayed) == 1
    assert len(list(tmp_path.glob("kept/*.npz"))) >= 3
    outcomes = [resumed.run(progress=False)]
    shutil.rmtree(tmp_path / "kept")
    outcomes.append(robbed.run(progress=False))
    for results in outcomes:
        for name in agents:
            np.testing.assert_equal(vars(results[name]), vars(whole[name]))


def test_short_work_writes_nothing(run, monkeypatch):
    monkeypatch.setattr(checkpoint, "_WORTHWHILE_SECONDS", 10**6)
    assert "resume" not in run("--out", "out", stop_at=5)[1].err
    assert not Path("out").exists()


def test_runs_at_once_get_different_folders():
    with (
        resume.default_folder(Fingerprint({"seed": 0}), "race") as one,
        resume.default_folder(Fingerprint({"seed": 1}), "race") as two,
    ):
        assert (one, two) == (Path("results/race"), Path("results/race-2"))
    assert not list(Path("results").iterdir())


def test_a_resumed_run_keeps_watching_what_the_first_one_imported(tmp_path, monkeypatch):
    (source := tmp_path / "early.py").write_text("BIAS = 1")
    with monkeypatch.context() as earlier:
        earlier.setitem(sys.modules, "early", module_from_spec(spec_from_file_location("early", source)))
        ImportLog().record(tmp_path)
    ImportLog().record(tmp_path)
    source.write_text("BIAS = 2")
    assert changed_import(tmp_path) == str(source)


def test_finished_results_are_not_replaced_by_a_run_that_names_no_folder(run):
    run("--seed", "1", "--out", "results/mine")
    run("--out", "results/mine", stop_at=5)
    before = Path("results/mine/results.npz").read_bytes()
    run()
    assert Path("results/mine/results.npz").read_bytes() == before


def test_resuming_reads_each_named_file_once(run, monkeypatch):
    run(stop_at=5)
    monkeypatch.setattr(hashlib, "file_digest", file_digest := Mock(wraps=hashlib.file_digest))
    assert "resuming" in run()[1].err
    assert [Path(call.args[0].name).name for call in file_digest.call_args_list].count("coin.py") == 1
