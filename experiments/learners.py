"""How close do reinforcement learners come to Bayes-optimal play, and how soon?

python experiments/learners.py --out results/learners

Trains each learner from three seeds, prints the final values beside the planners', and draws
`learners.png`. It takes about twenty minutes on one core. Curves that are already in the
folder are kept, so it can be interrupted and resumed.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "agents"))

import gymnasium as gym
import numpy as np
import torch
import train_dqn
import train_ppo
from learning_curve import (
    SCORINGS,
    SIMULATED_RUNS,
    LearningCurve,
    Point,
    Settings,
    read_curve,
    score,
    write_curve,
)
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from bandit_gym.agents import BetaThompson, FiniteHorizonGittins, Gittins, Greedy, QLearning
from bandit_gym.core.lanes import Array
from bandit_gym.planning import optimal_value

PROBLEMS = {"2x25": (2, 25), "2x50": (2, 50), "5x100": (5, 100)}
Q_LEARNING_STEPS = 2_000_000_000
STYLES = {
    "PPO, shared network": ("#0072B2", "o"),
    "PPO, plain network": ("#56B4E9", "s"),
    "DQN, shared network": ("#D55E00", "^"),
    "Q-learning, table": ("#009E73", "D"),
}


def network_curve(train: Callable[[Settings, LearningCurve], object], settings: Settings) -> list[Point]:
    curve = LearningCurve(settings)
    train(settings, curve)
    return curve.points


def q_learning_curve(settings: Settings) -> list[Point]:
    arms, horizon = settings.arms, settings.horizon
    env = gym.make("MAB-BayesBernoulli-v0", n_arms=arms, horizon=horizon)
    QLearning(arms, horizon).learn(env, 1)  # Compiles, off the clock.
    agent, points, seconds = QLearning(arms, horizon, seed=settings.seed), [], 0.0
    for halvings in reversed(range(SCORINGS)):
        start = time.process_time()
        agent.learn(env, max(1, (settings.steps >> halvings) // horizon - agent.episodes))
        seconds += time.process_time() - start
        points.append(
            Point(agent.episodes * horizon, seconds, *score(agent, arms, horizon, settings.scoring_runs))
        )
    return points


LEARNERS: dict[str, tuple[Callable[[Settings], list[Point]], int, str]] = {
    "PPO, shared network": (partial(network_curve, train_ppo.train), train_ppo.STEPS, "shared"),
    "PPO, plain network": (partial(network_curve, train_ppo.train), train_ppo.STEPS, "mlp"),
    "DQN, shared network": (partial(network_curve, train_dqn.train), train_dqn.STEPS, "shared"),
    "Q-learning, table": (q_learning_curve, Q_LEARNING_STEPS, "table"),
}


def scoring_runs(budget: float) -> int:
    return max(2, round(min(budget, 1) * SIMULATED_RUNS))


def learner_curves(arms: int, horizon: int, seeds: int, budget: float, out: Path) -> dict[str, Array]:
    """For each learner, `[seed, scoring, field of Point]`."""
    curves = {}
    for name, (make_curve, full_steps, network) in LEARNERS.items():
        if network == "table" and arms > 2:  # It would not fit in memory.
            continue
        steps, points = max(1, round(budget * full_steps)), []
        for seed in range(seeds):
            path = out / f"{arms}x{horizon}_{name.split(',')[0].lower()}_{network}_{steps}_seed{seed}.csv"
            if not path.exists():
                print(f"{name}: {arms} arms, horizon {horizon}, seed {seed}", file=sys.stderr)
                settings = Settings(arms, horizon, steps, seed, network, scoring_runs(budget))
                write_curve(make_curve(settings), path)
            points.append(read_curve(path))
        curves[name] = np.array(points)
    return curves


def planner_scores(arms: int, horizon: int, runs: int) -> dict[str, tuple[float, float]]:
    planners = {
        "finite-horizon Gittins": FiniteHorizonGittins(arms, horizon),
        "Gittins, discount 0.9": Gittins(arms, 0.9),
        # The posterior mean. A trace of optimism gives ties to the less pulled arm, which earns more.
        "greedy": Greedy(arms, initial_value=0.5 + 1e-9, initial_count=2),
        "Thompson": BetaThompson(arms),
    }
    scores = {name: score(agent, arms, horizon, runs) for name, agent in planners.items()}
    return {"optimal": (optimal_value(arms, horizon), 0.0)} | scores if arms == 2 else scores


def report(title: str, planners: dict[str, tuple[float, float]], curves: dict[str, Array]) -> None:
    print(f"\n{title}")
    for name, (value, error) in planners.items():
        print(f"  {name:<24}{value:8.4f}" + (f"   standard error {error:.4f}" if error else ""))
    for name, points in curves.items():
        steps, seconds, value, _ = np.median(points[:, -1], axis=0)
        each = " ".join(f"{value:.4f}" for value in points[:, -1, 2])
        print(f"  {name:<24}{value:8.4f}   median of {each}; {steps:,.0f} steps in {seconds:.0f} s")


def draw(ax: Axes, target: float, planners: dict[str, tuple[float, float]], curves: dict[str, Array]) -> None:
    """Each learner's median distance below `target`, in a band from the best seed to the worst."""
    for name, points in curves.items():
        seconds, gaps = np.median(points[..., 1], axis=0), target - points[..., 2]
        colour, marker = STYLES[name]
        ax.fill_between(seconds, gaps.min(axis=0), gaps.max(axis=0), color=colour, alpha=0.15, linewidth=0)
        ax.plot(seconds, np.median(gaps, axis=0), color=colour, marker=marker, markersize=4, label=name)
    levels = [(name, target - value) for name, (value, _) in planners.items() if name != "optimal"]
    for (name, gap), dashes in zip(levels, ("-", "--", "-.", ":"), strict=True):
        ax.axhline(gap, color="0.3", linewidth=1, linestyle=dashes, label=name, zorder=1)
    ax.set(xscale="log", yscale="log", xlabel="training time on one core (s)")
    low, high = ax.get_ylim()
    leads = (1, 2, 5) if high < 300 * low else (1,)
    ax.set_yticks(
        [tick for power in range(-6, 3) for lead in leads if low < (tick := lead * 10**power) < high]
    )
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def main() -> None:
    parser = argparse.ArgumentParser(description="Race learners against the optimum and the planners.")
    parser.add_argument("--out", type=Path, default=Path("results/learners"))
    parser.add_argument(
        "--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS), help="arms x horizon"
    )
    parser.add_argument("--seeds", type=int, choices=range(1, 11), default=3)
    parser.add_argument(
        "--budget",
        type=float,
        default=1.0,
        help="multiplies the training steps and, below 1, the runs that score",
    )
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)

    figure = Figure((max(9, 4.3 * len(options.problems)), 5), dpi=120, layout="constrained")
    panels = figure.subplots(1, len(options.problems), squeeze=False)[0]
    for ax, problem in zip(panels, options.problems, strict=True):
        arms, horizon = PROBLEMS[problem]
        planners = planner_scores(arms, horizon, scoring_runs(options.budget))
        curves = learner_curves(arms, horizon, options.seeds, options.budget, options.out)
        title = f"{arms} arms, {horizon} steps"
        report(title, planners, curves)
        if "optimal" in planners:
            draw(ax, planners["optimal"][0], planners, curves)
            ax.set(title=title, ylabel="successes short of Bayes-optimal (exact)")
        else:
            draw(ax, horizon * arms / (arms + 1), planners, curves)
            ax.set(title=f"{title} (optimum unknown)", ylabel="regret against the best arm (simulated)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(f"Learners on uniform Bernoulli arms: median and range of {options.seeds} seeds")
    figure.savefig(options.out / "learners.png")


if __name__ == "__main__":
    main()
