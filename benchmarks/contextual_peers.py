"""Plays recorded contextual episodes, with our agents or, in its own environment, another library's.

python contextual_peers.py PEER EPISODES.npz ALPHA     # prints each run's regret and seconds, as JSON
"""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np


def record(env, runs):
    """Each run's contexts, and what every arm would have paid, as arrays of [run, step, …]."""
    from bandit_gym.envs import BanditVectorEnv

    copies = [BanditVectorEnv(env, runs) for _ in range(env.action_space.n)]
    contexts, steps = [each.reset(seed=0)[0] for each in copies][-1], []
    for _ in range(env.unwrapped.horizon):
        means = copies[0].means
        outcomes = [each.step(np.full(runs, arm)) for arm, each in enumerate(copies)]
        steps.append((contexts, np.transpose([outcome[1] for outcome in outcomes]), means))
        contexts = outcomes[0][0]
    columns = (np.stack(column, axis=1) for column in zip(*steps, strict=True))
    return dict(zip(("contexts", "rewards", "means"), columns, strict=True))


def play(make, episodes):
    """`make(arms, dim, seed)` gives an object with `act` and `update`."""
    regrets, seconds = [], []
    for seed, (contexts, rewards, means) in enumerate(
        zip(episodes["contexts"], episodes["rewards"], episodes["means"], strict=True)
    ):
        agent, arms = make(means.shape[1], contexts.shape[1], seed=seed), []
        steps = list(zip(contexts, rewards.tolist(), strict=True))
        start = time.perf_counter()
        for context, payouts in steps:
            arm = agent.act(context)
            agent.update(arm, payouts[arm], context)
            arms.append(arm)
        seconds.append(time.perf_counter() - start)
        regrets.append(float(np.sum(means.max(axis=1) - means[range(len(arms)), arms])))
    return {"regret": regrets, "seconds": seconds}


def play_peer(python, peer, episodes, alpha=1.0):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "episodes.npz")
        np.savez(file, **episodes)
        command = [python, __file__, peer, file, str(alpha)]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


class Obp:
    def __init__(self, alpha, arms, dim, seed):
        from obp.policy import LinUCB

        self.policy = LinUCB(dim=dim, n_actions=arms, epsilon=alpha, random_state=seed)

    def act(self, context):
        return int(self.policy.select_action(context[None])[0])

    def update(self, arm, reward, context):
        self.policy.update_params(arm, reward, context[None])


class ContextualBandits:
    def __init__(self, alpha, arms, dim, seed):
        from contextualbandits.online import LinTS

        self.policy = LinTS(arms, v_sq=alpha**2, fit_intercept=False, random_state=seed + 1, njobs=1)

    def act(self, context):
        return int(self.policy.predict(context[None])[0])

    def update(self, arm, reward, context):
        self.policy.partial_fit(context[None], np.array([arm]), np.array([reward]))


class Mabwiser:
    def __init__(self, alpha, arms, dim, seed):
        from mabwiser.mab import MAB, LearningPolicy

        self.policy = MAB(list(range(arms)), LearningPolicy.LinUCB(alpha=alpha, l2_lambda=1.0), seed=seed)
        self.policy.fit([0], [0.0], np.zeros((1, dim)))  # It must be fitted first. This row teaches nothing.

    def act(self, context):
        return int(self.policy.predict(context[None]))

    def update(self, arm, reward, context):
        self.policy.partial_fit([arm], [reward], context[None])


class VowpalExplore:
    """`--cb_explore` at its defaults. Costs are negated rewards."""

    def __init__(self, alpha, arms, dim, seed):
        from vowpalwabbit import Workspace

        self.arms, self.rng = arms, np.random.default_rng(seed)
        self.workspace = Workspace(f"{self.options()} --quiet")

    def options(self):
        return f"--cb_explore {self.arms}"

    def example(self, features, arm=None, label=""):
        return f"{'' if arm is None else f'{arm + 1}:{label}'} | {features}"

    def act(self, context):
        self.features = " ".join(f"f{index}:{context[index]:.9g}" for index in np.flatnonzero(context))
        chances = np.array(self.workspace.predict(self.example(self.features)), np.float64)
        self.chances = chances / chances.sum()
        return int(self.rng.choice(self.arms, p=self.chances))

    def update(self, arm, reward, context):
        self.workspace.learn(self.example(self.features, arm, f"{-reward}:{self.chances[arm]}"))


class VowpalSquareCB(VowpalExplore):
    """It needs a line an arm. Crossing the arm with the context gives each arm its own weights."""

    def options(self):
        return "--cb_explore_adf --squarecb -q UA"

    def example(self, features, arm=None, label=""):
        lines = (f"{f'0:{label}' if each == arm else ''} |A a{each}" for each in range(self.arms))
        return [f"shared |U {features}", *lines]


PEERS = {
    "obp": Obp,
    "contextualbandits": ContextualBandits,
    "mabwiser": Mabwiser,
    "vw-explore": VowpalExplore,
    "vw-squarecb": VowpalSquareCB,
}

if __name__ == "__main__":
    name, path, exploration = sys.argv[1:]
    print(json.dumps(play(partial(PEERS[name], float(exploration)), dict(np.load(path)))))
