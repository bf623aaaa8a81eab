"""Experiment files with sweeps."""

import json
import py_compile
import tomllib
from pathlib import Path

import gymnasium as gym
import pandas as pd
import pytest
from helpers import ROOT, assert_agrees
from matplotlib.figure import Figure

from bandit_gym import evaluate, sweep
from bandit_gym.agents import UCB1, EpsilonGreedy
from bandit_gym.cli import main
from bandit_gym.experiment import Experiment
from bandit_gym.experiment.settings import EnvironmentSettings

SWEEP = """\
runs = 20
delay = { sweep = [0, 5] }

[environment]
id = "MAB-Bernoulli-v0"
probs = { sweep = [[0.2, 0.8], [0.1, 0.5, 0.6]] }
horizon = 30

[agents."ε"]
type = "EpsilonGreedy"
epsilon = { sweep = [0.1, 0.3] }

[agents.ucb]
type = "UCB1"
"""


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options, out="out", status=0, file="study.toml"):
        Path(file).write_text(text, encoding="utf-8")
        assert main(["run", file, "--out", out, *options]) == status, capsys.readouterr().err
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return run


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def test_figure_2_6(tmp_path):
    experiment = Experiment.read(ROOT / "experiments" / "sutton_barto_2_6.toml")
    study = sweep.run(experiment.model_copy(update={"runs": 5000}), tmp_path)
    cells = pd.DataFrame(study.rows())
    for agent, parameter, value, reward in (
        ("ε-greedy", "epsilon", 1 / 16, 1.330),
        ("gradient", "learning_rate", 1 / 4, 1.402),
        ("UCB", "reward_range", 1 / 2, 1.479),
        ("optimistic greedy", "initial_value", 1, 1.455),
    ):
        own = cells[cells.agent == agent].set_index(parameter)
        error = own.reward_se[value]
        assert_agrees([own.reward[value], own.reward.max()], reward, error, error / 2)  # It had 20,000 runs.
    ax = study.plot("reward", Figure().subplots())
    assert ax.get_xscale() == "log"
    assert len({(line.get_marker(), line.get_color()) for line in ax.lines}) == 4
    assert list(ax.lines[0].get_ydata()) == list(cells.reward[:6])


def test_each_cell_is_the_evaluation_with_its_values(run):
    report = json.loads(run(SWEEP, "--json", "--seed", "3"))
    assert report["parameters"] == ["environment.probs", "delay", "epsilon"]
    assert len({json.dumps([row[key] for key in report["parameters"]]) for row in report["agents"]}) == 12
    for row in report["agents"]:
        probs = row["environment.probs"]
        agent = UCB1(len(probs)) if row["agent"] == "ucb" else EpsilonGreedy(len(probs), row["epsilon"])
        env = gym.make("MAB-Bernoulli-v0", probs=probs, horizon=30)
        (alone,) = evaluate(env, {"one": agent}, runs=20, seed=3, delay=row["delay"]).rows()
        assert all(row[key] == alone[key] for key in ("regret", "regret_high", "reward", "optimal_share"))
    saved = pd.read_csv("out/sweep.csv")
    assert list(saved.columns[:4]) == ["agent", *report["parameters"]]
    assert saved.regret.tolist() == pytest.approx([row["regret"] for row in report["agents"]], rel=1e-14)


def test_the_settings_repeat_it_exactly(run):
    table = run(SWEEP, "--seed", "4")
    assert run(Path("out/settings.json").read_text("utf-8"), out="again", file="settings.json") == table
    assert contents("out") == contents("again")
    assert contents("out")["sweep.txt"].decode() == table


def test_best_arm_figures_are_swept_and_replaced(run):
    assert "stopping time" in run(SWEEP + '[agents.t]\ntype = "TrackAndStop"\ndelta.sweep = [0.1, 0.01]\n')
    assert {"sweep_error_rate.png", "sweep_stopping_time.png"} < set(contents("out"))
    run(SWEEP)
    tables = {"sweep.csv", "sweep.txt", "settings.json", "report.html"}
    assert set(contents("out")) == tables | {"sweep_regret.png", "sweep_reward.png"}


def test_one_item_of_a_list_can_be_swept(run):
    text = SWEEP.replace("{ sweep = [[0.2, 0.8], [0.1, 0.5, 0.6]] }", "[0.5, { sweep = [0.5, 0.9] }]")
    for row in json.loads(run(text, "--json"))["agents"]:
        assert (row["regret"] == 0) == (row["environment.probs[1]"] == 0.5)


def test_a_sweep_and_a_plain_run_do_not_share_a_folder(run):
    plain = 'delay = 2\n[environment]\nid = "MAB-Bernoulli-v0"\n[agents.ucb]\ntype = "UCB1"\n'
    assert "2 steps late" in run(plain, "--runs", "2", out="plain")
    assert "in the way" in run(SWEEP, out="plain", status=2)
    run(SWEEP)
    assert "in the way" in run(plain, status=2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[0.1, 0.3]", "[0.1, 3]", "agent 'ε (epsilon = 3)': epsilon is 3"),
        ("0.5, 0.6]", "0.5, 6]", "(environment.probs = [0.1, 0.5, 6], delay = 0)"),
        ("[0, 5]", "[0, 50]", "no feedback arrives"),
        ("[0.1, 0.3]", "[]", "agents.ε.epsilon is {'sweep': []}; give one list of different values"),
        ("{ sweep = [0.1, 0.3] }", "[0.1, 0.3]", "or to try each, write { sweep"),
        ("[0.1, 0.3]", "0.1", "give one list"),
        ("[0.1, 0.3]", "[0.1, 0.1]", "different values"),
        ("[0.1, 0.3]", "[{ sweep = [0.1] }]", "give one list"),
        ("[0.1, 0.3]", "[0.1], step = 2", "give one list"),
        ("[0.1, 0.3]", str([n / 1000 for n in range(250)]), "1,004 cells, over the limit of 1,000"),
        ("runs = 20", "runs =\xa020", "(at line 1, column 7): 'runs =\\xa020'"),
        ("runs = 20", 'bounds = ["ucb1"]', "leave bounds out"),
    ],
)
def test_every_cell_is_checked_before_any_work(run, old, new, message):
    assert message in run(SWEEP.replace(old, new), "--runs", "100000000", status=2)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"MAB-Bernoulli-v0"', '"trap:MAB-Bernoulli-v0"'),
        ('"MAB-Bernoulli-v0"', '{ sweep = ["trap:MAB-Bernoulli-v0"] }'),
        ("horizon = 30", 'entry_point = "trap:Trap"'),
        ("horizon = 30", 'render_mode = "trap:Trap"'),
        ('"UCB1"', '"trap:Trap"'),
        ('"UCB1"', '"trap.Trap"'),
        ('"UCB1"', '"trap.pyc:Trap"'),
        ('"UCB1"', '"PerContext"\nn_contexts = 1\nagent = { type = "trap:Trap" }'),
        ('"UCB1"', '"PerContext"\nn_contexts = 1\nagent = "trap.py:Trap"'),
        ('"UCB1"', '"UCB1"\nalpha = "trap.py:Trap"'),
        ('"UCB1"', '"UCB1"\nalpha = "__import__(\'trap\')"'),
    ],
)
def test_a_file_runs_no_code_but_an_agent_that_it_names(run, monkeypatch, tmp_path, old, new):
    Path("trap.py").write_text("open('sprung', 'w').close()\n")
    py_compile.compile("trap.py", "trap.pyc")
    monkeypatch.syspath_prepend(tmp_path)
    text = SWEEP.replace(old, new)
    run(text, status=2)
    run(json.dumps(tomllib.loads(text)), file="settings.json", status=2)
    assert not Path("sprung").exists()
    assert "agent class" in run(SWEEP.replace('"UCB1"', '"trap.py:Trap"'), status=2)
    assert Path("sprung").exists()


def test_a_sweep_saved_on_windows(run):
    assert run("\ufeff" + SWEEP.replace("\n", "\r\n")) == run(SWEEP)


@pytest.mark.parametrize(("room", "horizons"), [(2**20, [10, 20, 30]), (0, [10, 20, 30, 20, 30])])
def test_each_environment_is_built_once_while_there_is_room(tmp_path, monkeypatch, room, horizons):
    built, build = [], EnvironmentSettings.build
    monkeypatch.setattr(EnvironmentSettings, "build", lambda self: built.append(self.horizon) or build(self))
    monkeypatch.setattr(sweep, "_HELD_BYTES", room)
    environment = {"id": "MAB-Bernoulli-v0", "probs": [0.2, 0.8], "horizon": {"sweep": [10, 20, 30]}}
    settings = {"environment": environment, "agents": {"a": {"type": "UCB1"}}, "delay": {"sweep": [0, 1]}}
    sweep.run(Experiment.of(settings | {"runs": 2}), tmp_path)
    assert built == horizons
