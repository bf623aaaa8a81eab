"""The line-ups of `compare`, and the leaderboard that they come from."""

import gymnasium as gym
import pytest
from helpers import ROOT, python

from bandit_gym.lineup import suitable_agents


@pytest.mark.parametrize(
    ("env_id", "arguments", "expected"),
    [
        ("MAB-Bernoulli-v0", {}, "KL-UCB"),
        ("MAB-Gaussian-v0", {}, "Bayesian UCB"),
        ("MAB-Switching-v0", {}, "change-detecting UCB"),
        ("MAB-RandomWalk-v0", {}, "discounted UCB"),
        ("MAB-Adversarial-v0", {}, "Exp3"),
        ("MAB-Adversarial-v0", {"rewards": [[-5, 5], [7, 7]]}, "Tsallis-INF"),
        ("MAB-Adversarial-v0", {"rewards": [[7, 7]]}, "Exp3"),
        ("CB-Discrete-v0", {}, "Thompson by context"),
    ],
)
def test_eight_agents_suit_the_problem(env_id, arguments, expected):
    agents = suitable_agents(gym.make(env_id, **arguments).unwrapped)
    assert len(agents) == 8
    assert expected in agents


def test_the_leaderboard_prints_a_table():
    script = ROOT / "experiments" / "leaderboard.py"
    done = python(script, "--fraction", 0.02, "--only", "adversarial", "--workers", 1)
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines()]
    assert rows[0] == ["Agent", "adversarial", "ns"], done.stderr
    # The default table's arms total 4,000 and 6,000, so even play loses 1,000.
    regret, margin = map(float, next(row[1] for row in rows if row[0] == "random").split("±"))
    assert abs(regret - 1000) < 2 * margin
