"""Every agent that reads no context, on a fixed set of problems. Prints a Markdown table.

python experiments/leaderboard.py [--fraction 0.1] [--only easy hard] [--workers 2] [--out FOLDER]
"""

import argparse
import time
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

import bandit_gym
from bandit_gym.agents import BUILT_IN, Agent
from bandit_gym.envs import BanditEnv
from bandit_gym.evaluation.results.agent_result import Estimate
from bandit_gym.lineup import candidates

RUNS = 1024
IDS_SHARE = 1 / 8  # Its decisions cost a hundred times the others'.
IDS_MOST_ARMS = 10
COST_PROBLEM = "hard"
PLANNING_STEPS = 1000


class Problem(NamedTuple):
    env_id: str
    arguments: dict[str, Any]


PROBLEMS = {
    "easy": Problem("MAB-Bernoulli-v0", {"probs": [0.2, 0.5, 0.8], "horizon": 1000}),
    "hard": Problem("MAB-Bernoulli-v0", {"probs": [0.5] + [0.45] * 9, "horizon": 10_000}),
    "rare": Problem("MAB-Bernoulli-v0", {"probs": [0.1] + [0.05, 0.02, 0.01] * 3, "horizon": 10_000}),
    "many arms": Problem("MAB-Bernoulli-v0", {"n_arms": 100, "horizon": 1000}),
    "Gaussian": Problem("MAB-Gaussian-v0", {"horizon": 1000}),
    "drifting": Problem("MAB-RandomWalk-v0", {"horizon": 10_000}),
    "switching": Problem("MAB-Switching-v0", {"horizon": 10_000}),
    "adversarial": Problem("MAB-Adversarial-v0", {"horizon": 10_000}),
}


def planners(env: BanditEnv) -> dict[str, dict[str, Any]]:
    """Those that fit: they need rewards of 0 or 1, and a table of indices grows with the horizon."""
    if not env.binary_rewards:
        return {}
    agents = {"knowledge gradient": {"type": "KnowledgeGradient", "horizon": env.horizon}}
    if env.horizon <= PLANNING_STEPS:
        agents["Gittins"] = {"type": "Gittins", "discount": 0.99}
        agents["finite-horizon Gittins"] = {"type": "FiniteHorizonGittins", "horizon": env.horizon}
    return agents


def entrants(env: BanditEnv) -> dict[str, Agent]:
    unscaled = {"random": {"type": "Random"}, "decaying ε-greedy": {"type": "DecayingEpsilonGreedy"}}
    settings: dict[str, dict[str, Any]] = unscaled | candidates(env) | planners(env)
    if env.n_arms > IDS_MOST_ARMS:
        del settings["IDS"]
    return {name: BUILT_IN[given.pop("type")](env.n_arms, **given) for name, given in settings.items()}


def measure(env: Any, name: str, agent: Agent, runs: int, workers: int | None) -> tuple[Estimate, float]:
    """The regret, and the processor's nanoseconds a decision."""
    start = time.process_time()
    result = bandit_gym.evaluate(env, {name: agent}, runs=runs, workers=workers, progress=False)[name]
    seconds = time.process_time() - start
    return Estimate.of(result.final_regret), seconds / (runs * env.horizon) * 1e9


def cell(regret: Estimate | None, best: Estimate) -> str:
    if regret is None:
        return ""
    digits = 1 if abs(regret.mean) < 100 else 0
    text = f"{regret.mean:.{digits}f} ± {regret.high - regret.mean:.{digits}f}".replace("-", "−")
    return f"**{text}**" if regret is best else text


def table(regrets: dict[str, dict[str, Estimate]], costs: dict[str, float]) -> str:
    lines = [f"| Agent | {' | '.join(regrets)} | ns |", "|---|" + "--:|" * (len(regrets) + 1)]
    for name in dict.fromkeys(name for column in regrets.values() for name in column):
        cells = [cell(column.get(name), min(column.values())) for column in regrets.values()]
        cost = f"{costs[name]:,.0f}" if name in costs else ""
        lines.append(f"| {' | '.join([name, *cells, cost])} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fraction", type=float, default=1.0, help=f"of the {RUNS:,} runs")
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", type=Path, help="a folder in which to write leaderboard.md as well")
    options = parser.parse_args()
    regrets: dict[str, dict[str, Estimate]] = {problem: {} for problem in options.only}
    costs: dict[str, float] = {}
    for problem in options.only:
        env = gym.make(PROBLEMS[problem].env_id, **PROBLEMS[problem].arguments)
        for name, agent in entrants(env.unwrapped).items():
            share = IDS_SHARE if name == "IDS" and env.horizon > PLANNING_STEPS else 1
            runs = max(2, round(RUNS * options.fraction * share))
            timed = problem == COST_PROBLEM
            if timed:  # Compile first, for lanes side by side.
                measure(env, name, agent, min(runs, 8), 1)
            regrets[problem][name], cost = measure(env, name, agent, runs, 1 if timed else options.workers)
            if timed:
                costs[name] = cost
    print(text := table(regrets, costs))
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        (options.out / "leaderboard.md").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
