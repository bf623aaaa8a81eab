"""Times one library's decisions. `libraries.py` runs this under that library's own Python.

python live_peers.py LIBRARY ARMS...    # prints {"agent/arms": seconds a decision}
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

Player = tuple[Callable[[], Any], Callable[[Any, Any], Any]]
Makers = dict[str, Callable[[int], Player]]
ROWS = 10**6


def ours() -> Makers:
    from bandit_gym.agents import BUILT_IN

    def maker(name: str, **arguments: Any) -> Callable[[int], Player]:
        def make(arms: int) -> Player:
            agent = BUILT_IN[name](arms, seed=0, **arguments)
            return agent.act, agent.update

        return make

    plain = ("EpsilonGreedy", "UCB1", "BetaThompson", "KLUCB", "BetaUCB", "UCBTuned", "MOSS", "IMED", "Exp3")
    forgetting = {"SlidingWindowUCB": {"window": 500}, "DiscountedUCB": {"discount": 0.99}}
    return {name: maker(name, **forgetting.get(name, {})) for name in (*plain, *forgetting)}


def river() -> Makers:
    from river import bandit, proba

    def player(policy: Any, arms: int) -> Player:
        ids = list(range(arms))
        return lambda: policy.pull(ids), policy.update

    return {
        "EpsilonGreedy": lambda arms: player(bandit.EpsilonGreedy(0.1, seed=0), arms),
        "UCB1": lambda arms: player(bandit.UCB(1, seed=0), arms),
        "BetaThompson": lambda arms: player(bandit.ThompsonSampling(proba.Beta(), seed=0), arms),
    }


def smpybandits() -> Makers:
    import numba

    sys.modules["numba.decorators"] = numba  # Switches its Numba path on.
    from SMPyBandits import Policies

    def maker(name: str, **arguments: Any) -> Callable[[int], Player]:
        def make(arms: int) -> Player:
            policy = getattr(Policies, name)(arms, **arguments)
            policy.startGame()
            return policy.choice, policy.getReward

        return make

    names = {"EpsilonGreedy": "EpsilonGreedy", "UCB1": "UCB", "BetaThompson": "Thompson", "KLUCB": "klUCB"}
    names |= {"BetaUCB": "BayesUCB", "UCBTuned": "UCBVtuned", "MOSS": "MOSS", "IMED": "IMED", "Exp3": "Exp3"}
    return {name: maker(theirs) for name, theirs in names.items()} | {
        "SlidingWindowUCB": maker("SWUCB", tau=500),
        "DiscountedUCB": maker("DiscountedUCB", gamma=0.99),
    }


def obp() -> Makers:
    from obp.policy import BernoulliTS, EpsilonGreedy

    def player(policy: Any) -> Player:
        return lambda: policy.select_action()[0], policy.update_params

    return {
        "EpsilonGreedy": lambda arms: player(EpsilonGreedy(arms, epsilon=0.1, random_state=0)),
        "BetaThompson": lambda arms: player(BernoulliTS(arms, random_state=0)),
    }


def seconds_a_decision(player: Player, arms: int, budget: float = 0.15) -> float:
    """After each arm has had a reward, so that no agent is still in its opening round."""
    choose, update = player
    rng, probs = np.random.default_rng(0), np.linspace(0.05, 0.95, arms).tolist()
    luck = rng.random(1024).tolist()
    options = {"propensity": 1 / arms} if getattr(update.__self__, "needs_propensity", False) else {}  # type: ignore[attr-defined]
    for arm in range(arms):
        update(arm, int(luck[arm % 1024] < probs[arm]), **options)
    update(choose(), 0.0)  # It may compile.
    timings, steps = [], 1
    while sum(seconds for seconds, _ in timings) < budget or len(timings) < 3:
        start = time.perf_counter()
        for step in range(steps):
            arm = choose()
            update(arm, 1.0 if luck[step & 1023] < probs[arm] else 0.0)
        timings.append((time.perf_counter() - start, steps))
        steps = steps * 2 if timings[-1][0] < budget / 5 else steps
    return min(seconds / count for seconds, count in timings[-3:])


def bulk_seconds(library: str) -> dict[str, float]:
    """Learning from a million logged rows, given as arrays."""
    rng = np.random.default_rng(0)
    timings = {}
    for arms in (9, 100):
        chosen, rewards = rng.integers(arms, size=ROWS), rng.integers(2, size=ROWS).astype(float)
        for name in ("EpsilonGreedy", "UCB1", "BetaThompson"):
            best = float("inf")
            for _ in range(4):
                learn = _learner(library, name, arms)
                start = time.perf_counter()
                learn(chosen, rewards)
                best = min(best, time.perf_counter() - start)
            timings[f"{name}/{arms}"] = best
    return timings


def _learner(library: str, name: str, arms: int) -> Any:
    if library == "ours":
        from bandit_gym.agents import BUILT_IN

        return BUILT_IN[name](arms).update_many
    from mabwiser.mab import MAB, LearningPolicy

    return MAB(
        list(range(arms)), getattr(LearningPolicy, name.replace("BetaThompson", "ThompsonSampling"))()
    ).fit


if __name__ == "__main__":
    library, *sizes = sys.argv[1:]
    if sizes:
        makers = globals()[library]()
        found = {
            f"{name}/{arms}": seconds_a_decision(make(arms), arms)
            for name, make in makers.items()
            for arms in map(int, sizes)
        }
    else:
        found = bulk_seconds(library)
    print("\n" + json.dumps(found))
