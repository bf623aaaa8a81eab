"""The planning agents against Thompson sampling, on Bernoulli arms with uniform means.

    python experiments/finite_horizon_gittins.py --out results/finite_horizon_gittins

The first nine problems are those of table 1 in RL² (Duan et al., 2016), and the last is the
benchmark of information-directed sampling (Russo and Van Roy, 2018).
"""

import argparse
from itertools import product
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd

import bandit_gym
from bandit_gym.agents import BetaThompson, FiniteHorizonGittins, Gittins, KnowledgeGradient

RUNS = 100_000
PROBLEMS = [*product((10, 100, 500), (5, 10, 50)), (1000, 10)]


def race(horizon: int, n_arms: int, runs: int) -> list[dict[str, object]]:
    agents = {
        "finite-horizon Gittins": FiniteHorizonGittins(n_arms, horizon),
        "Gittins, 0.99": Gittins(n_arms, discount=0.99),
        "knowledge gradient": KnowledgeGradient(n_arms, horizon),
        "Thompson": BetaThompson(n_arms),
    }
    env = gym.make("MAB-Bernoulli-v0", n_arms=n_arms, horizon=horizon)
    results = bandit_gym.evaluate(env, agents, runs=runs, seed=0)
    # The best of K uniform means averages K/(K + 1). Reward as that less regret has far less noise.
    best = horizon * n_arms / (n_arms + 1)
    regrets = {name: results[name].final_regret for name in agents}
    return [
        {
            "horizon": horizon,
            "arms": n_arms,
            "agent": name,
            "reward": best - regret.mean(),
            "regret": regret.mean(),
            "standard error": regret.std(ddof=1) / np.sqrt(runs),
        }
        for name, regret in regrets.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fraction", type=float, default=1.0, help=f"of the {RUNS:,} runs")
    parser.add_argument("--out", type=Path, default=Path("results/finite_horizon_gittins"))
    options = parser.parse_args()
    runs = max(2, round(RUNS * options.fraction))
    table = pd.DataFrame([row for problem in PROBLEMS for row in race(*problem, runs)])
    options.out.mkdir(parents=True, exist_ok=True)
    table.to_csv(options.out / "summary.csv", index=False)
    print(table.set_index(["horizon", "arms", "agent"]).round(3).to_string())


if __name__ == "__main__":
    main()
