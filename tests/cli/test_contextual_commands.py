"""`compare` on tables, and contextual agents in experiment files."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import python

from bandit_gym import InputError, Results
from bandit_gym.cli import main
from bandit_gym.envs.contextual.dataset import generated_table
from bandit_gym.experiment import Experiment
from bandit_gym.lineup import suitable_agents


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generated_table().to_csv("shop.csv", index=False)

    def run(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


def compared(**environment):
    settings = {"environment": {"id": "CB-Dataset-v0", **environment}, "runs": 40}
    env = Experiment.of(settings | {"agents": {"any": {"type": "Random"}}}).environment.build()
    experiment = Experiment.of(settings | {"agents": suitable_agents(env.unwrapped)})
    return experiment.evaluation(env, experiment.build_agents(env)).run(1)


def test_compare_explains_a_table_and_can_be_repeated_from_elsewhere(command, tmp_path, monkeypatch):
    Path("pay.toml").write_text("wait = 0\noffer = { buys = 9, browses = [0, -2], leaves = -1 }")
    first = command("compare shop.csv --label outcome --drop age --payoffs pay.toml --runs 8 --horizon 50")
    assert all(line in first.err for line in ("visits: numbers", "device: 3 categories", "age: left out"))
    assert len(Results.load("results/shop")["LinUCB"].arm_counts) == 2
    monkeypatch.chdir(tmp_path / "results")
    assert command("run shop/settings.json").out == first.out


def test_bad_commands_are_explained(command):
    assert "--label" in command("compare shop.csv", 2).err
    assert "did you mean 'outcome'" in command("compare shop.csv --label outcom", 2).err
    assert "absent.toml" in command("compare shop.csv --label outcome --payoffs absent.toml", 2).err


def test_a_files_table_is_relative_to_it(command):
    Path("study").mkdir()
    Path("study/shop.toml").write_text(
        '[environment]\nid = "CB-Dataset-v0"\ndata = "../shop.csv"\nlabel = "outcome"\nhorizon = 9\n'
        '[agents.ucb]\ntype = "LinUCB"'
    )
    assert json.loads(command("run study/shop.toml --runs 8 --json").out)["horizon"] == 9


@pytest.mark.parametrize(
    ("environment", "agent", "expected"),
    [
        ({"id": "CB-Wheel-v0"}, {"type": "NeuralLinear"}, "dim=2,"),
        ({"id": "CB-Linear-v0", "arm_features": True}, {"type": "LinTS"}, "dim=20,.*shared=True"),
        ({"id": "CB-Linear-v0", "arm_features": True}, {"type": "LinTS", "shared": False}, "dim=200,"),
        ({"id": "CB-Discrete-v0"}, {"type": "PerContext", "agent": {"type": "UCB1"}}, "UCB1.*n_contexts=4"),
        ({"id": "CB-Discrete-v0"}, {"type": "PerContext"}, "agent is None; give a table"),
        ({"id": "CB-Discrete-v0"}, {"type": "LinUCB"}, "needs features"),
        ({"id": "MAB-Gaussian-v0"}, {"type": "PerContext"}, "needs discrete contexts"),
    ],
)
def test_the_environment_gives_the_sizes(environment, agent, expected):
    experiment = Experiment.of({"environment": environment, "agents": {"agent": agent}})
    try:
        outcome = repr(experiment.build_agents(experiment.environment.build())["agent"])
    except InputError as error:
        outcome = str(error)
    assert re.search(expected, outcome)


def test_the_line_up_suits_any_scale_of_rewards():
    small, large = (
        compared(
            payoffs={"offer": {"buys": 2 * unit, "browses": [unit, -2 * unit], "leaves": -unit}, "wait": 0}
        )
        for unit in (1, 1024)
    )
    for name in set(small.ranking) - {"Thompson without context"}:
        np.testing.assert_array_equal(large[name].final_regret, 1024 * small[name].final_regret)


def test_mushroom_reaches_the_published_reward():
    if not (folder := os.environ.get("BANDIT_GYM_TEST_DATA")):
        pytest.skip("BANDIT_GYM_TEST_DATA does not name a folder of published tables")
    table = {"data": str(Path(folder, "agaricus-lepiota.data")), "label": "1", "header": False}
    results = compared(**table, payoffs={"eat": {"e": 5, "p": [5, -35]}, "pass": 0}, horizon=2000)
    assert results["LinUCB"].total_reward.mean() >= 4365  # Riquelme et al. (2018), linear Thompson sampling.


def test_pytorch_is_needed_only_by_the_network():
    program = "import sys; sys.modules['torch'] = None; from bandit_gym.agents import *; NeuralLinear(2, 2)"
    assert "NeuralLinear needs PyTorch" in python("-c", program).stderr.splitlines()[-1]
