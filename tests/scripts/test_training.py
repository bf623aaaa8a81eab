"""The training scripts and the experiment, run briefly for real."""

import csv

import pytest
from helpers import ROOT, python
from stable_baselines3 import DQN, PPO

from bandit_gym.planning import policy_value

THOMPSON = 15.11  # Two uniform arms, 25 steps, rounded up. Playing blind earns 12.5.
OPTIMAL = 15.66963509

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_short_training_beats_thompson_sampling(algorithm, tmp_path):
    script = ROOT / "agents" / f"train_{algorithm.__name__.lower()}.py"
    done = python("-W", "error", script, "--steps", 400_000, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    # The folder of the network's classes is not on this process's path.
    value = policy_value(algorithm.load(tmp_path / "model.zip"), 2, 25)
    assert THOMPSON < value <= OPTIMAL
    with (tmp_path / "curve.csv").open() as file:
        first, *_, last = (float(row["value"]) for row in csv.DictReader(file))
    assert first < last == pytest.approx(value)


def test_the_experiment_prints_its_table_and_draws(tmp_path):
    options = "--problems", "2x25", "--seeds", 2, "--budget", 0.003, "--out", tmp_path
    done = python("-W", "error", ROOT / "experiments" / "learners.py", *options)
    assert done.returncode == 0, done.stderr
    assert all(text in done.stdout for text in ("15.6696", "15.605", "Thompson", "DQN", "Q-learning"))
    assert (tmp_path / "learners.png").stat().st_size > 10_000
