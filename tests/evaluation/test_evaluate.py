"""`evaluate`: its statistics, its two loops, and what it refuses."""

import copy
import json
import signal
import subprocess
import sys
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from helpers import ROOT, assert_agrees, play, python
from scipy import stats

from bandit_gym import InformationState, InputError, evaluate
from bandit_gym.agents import UCB1, BetaThompson, EpsilonGreedy, GaussianThompson, Greedy, LinUCB, Random
from bandit_gym.envs import GaussianBandit

PROBS = np.array([0.1, 0.5, 0.6])


@pytest.fixture
def env():
    return gym.make("MAB-Bernoulli-v0", probs=PROBS, horizon=60)


class Always:
    def __init__(self, arm):
        self.arm = arm

    def act(self, context):
        return self.arm

    def update(self, arm, reward, context):
        pass


class Coin(gym.Env):
    """Another package's bandit: arm 0 pays with probability ½, and arm 1 never."""

    action_space, observation_space = gym.spaces.Discrete(2), gym.spaces.Discrete(1)

    def __init__(self, length=50):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, float(self.np_random.random() < 0.5 and action == 0), False, self.steps == self.length, {}


def test_curves_are_the_statistics_of_the_trace():
    env = gym.make("MAB-Bernoulli-v0", probs=PROBS, horizon=1000)
    runs = 4001  # Several batches, the last with spare lanes.
    result = evaluate(env, {"a": EpsilonGreedy(3)}, runs=runs, trace=True)["a"]
    regret = (PROBS.max() - PROBS[result.actions]).cumsum(axis=1)
    counts = (result.actions[..., None] == np.arange(3)).sum(axis=1)
    np.testing.assert_array_equal(result.steps, np.arange(1, 1001))
    np.testing.assert_array_equal(result.final_regret, regret[:, -1])
    np.testing.assert_array_equal(result.total_reward, result.rewards.sum(axis=1))
    for name, values in (("regret", regret), ("reward", result.rewards), ("arm_counts", counts)):
        np.testing.assert_allclose(getattr(result, name), values.mean(axis=0))
        np.testing.assert_allclose(getattr(result, f"{name}_se"), stats.sem(values))
    np.testing.assert_allclose(result.optimal_share, (result.actions == 2).mean(axis=0))
    assert result.overall_optimal_share == (result.actions == 2).mean()


def test_standard_errors_survive_a_huge_offset():
    near, far = (
        evaluate(gym.make("MAB-Gaussian-v0", means=[shift, shift + 1], horizon=5), {"a": Random(2)}, runs=500)
        for shift in (0, 1e9)
    )
    np.testing.assert_allclose(far["a"].reward_se, near["a"].reward_se, rtol=1e-6)


def test_a_run_depends_on_the_seed_and_its_number_alone(env):
    alone = evaluate(env, {"a": BetaThompson(3, seed=1)}, runs=5, seed=9)
    crowded = evaluate(env, {"b": UCB1(3), "c": BetaThompson(3, seed=2)}, runs=700, seed=9)
    np.testing.assert_array_equal(alone["a"].final_regret, crowded["c"].final_regret[:5])
    assert (evaluate(env, {"a": BetaThompson(3)}, runs=5)["a"].final_regret != alone["a"].final_regret).any()
    assert len({crowded.run_seed(run) for run in range(700)}) == 700


def test_agents_meet_the_same_problem_and_noise():
    results = evaluate("MAB-Gaussian-v0", {"a": UCB1(10), "b": Greedy(10)}, runs=20, trace=True)
    same = results["a"].actions == results["b"].actions
    assert same.any()
    np.testing.assert_array_equal(results["a"].rewards[same], results["b"].rewards[same])


def test_runs_start_from_the_agent_as_it_stands_and_leave_it_alone(env):
    agent = Greedy(3, initial_count=1000, seed=0)
    agent.update(1, 1000.0)
    before = copy.deepcopy(agent)
    for played in (env, gym.Wrapper(env)):
        assert evaluate(played, {"a": agent}, runs=200)["a"].arm_counts.tolist() == [0, 60, 0]
    np.testing.assert_equal(agent.state, before.state)


def test_arm_counts_go_by_rank_where_means_are_redrawn():
    env = gym.make("MAB-Gaussian-v0", n_arms=4, horizon=50)
    results = evaluate(env, {"a": UCB1(4)}, runs=30, trace=True)
    counts = []
    for run, actions in enumerate(results["a"].actions):
        env.reset(seed=results.run_seed(run))
        counts.append(np.bincount(actions, minlength=4)[np.argsort(-env.means)])
    np.testing.assert_allclose(results["a"].arm_counts, np.mean(counts, axis=0))


def test_long_curves_are_thinned():
    env = gym.make("MAB-Bernoulli-v0", probs=PROBS, horizon=123_457)
    result = evaluate(env, {"a": Random(3)}, runs=2, trace=True)["a"]
    assert (result.steps[0], result.steps[-1]) == (1, 123_457)
    assert len(result.steps) <= 10_000
    regret = (PROBS.max() - PROBS[result.actions]).cumsum(axis=1).mean(axis=0)
    np.testing.assert_allclose(result.regret, regret[result.steps - 1])


@pytest.mark.parametrize(("runs", "horizon"), [(50_000, 1000), (1, 10**7)])
def test_memory_does_not_grow_with_runs_times_horizon(runs, horizon):
    evaluate("MAB-Gaussian-v0", {"a": Greedy(10)}, runs=min(runs, 64))  # Compiles for as many lanes.
    tracemalloc.start()
    evaluate(gym.make("MAB-Gaussian-v0", horizon=horizon), {"a": Greedy(10)}, runs=runs, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < runs * horizon / 2


@pytest.mark.parametrize("env_id", ["MAB-Gaussian-v0", "MAB-Switching-v0", "MAB-Custom-v0"])
def test_the_gymnasium_loop_gives_the_compiled_loops_results(env_id):
    env = gym.make(env_id, horizon=40)
    arms = int(env.action_space.n)
    labelled = GaussianThompson([f"arm {arm}" for arm in range(arms)])
    results = evaluate(
        env, {"fast": labelled, "made": lambda seed: GaussianThompson(arms, seed=seed)}, runs=20
    )
    wrapped = evaluate(wrappers.RecordEpisodeStatistics(env), {"a": labelled}, runs=20)
    assert [results["fast"].compiled, results["made"].compiled, wrapped["a"].compiled] == [True, False, False]
    assert not wrapped.notes
    for result in (results["made"], wrapped["a"]):
        np.testing.assert_array_equal(result.final_regret, results["fast"].final_regret)
        for curve in ("regret", "regret_se", "reward", "optimal_share", "arm_counts"):
            np.testing.assert_allclose(getattr(result, curve), getattr(results["fast"], curve))


def test_the_wrappers_of_make_keep_the_compiled_path():
    env = gym.make("MAB-Gaussian-v0", max_episode_steps=7, disable_env_checker=False)
    result = evaluate(env, {"a": UCB1(10)}, runs=2)["a"]
    assert (result.compiled, result.steps[-1]) == (True, 7)


def test_overridden_methods_are_not_dropped(env):
    class Stubborn(UCB1):
        def act(self, context=None):
            return 0

    class Generous(GaussianBandit):
        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, 5.0, *rest

    assert evaluate(env, {"a": Stubborn(3)}, runs=2)["a"].arm_counts.tolist() == [60, 0, 0]
    assert set(evaluate(Generous(horizon=5), {"a": UCB1(10)}, runs=2)["a"].reward) == {5}


def test_regret_stays_in_the_inner_terms_under_a_reward_wrapper(env):
    results = evaluate(
        wrappers.TransformReward(env, lambda r: 100 * r), {"a": lambda seed: Always(1)}, runs=9
    )
    assert results["a"].regret[-1] == pytest.approx(6)
    assert results["a"].reward.max() > 1
    assert "inner environment's terms" in str(results)


def test_a_wrapper_may_make_rewards_fit_an_agent():
    env = wrappers.ClipReward(gym.make("MAB-Gaussian-v0", horizon=20), 0, 1)
    assert evaluate(env, {"a": BetaThompson(10)}, runs=2)["a"].reward.max() <= 1


def test_a_wrappers_memory_does_not_leak_between_runs(env):
    results = evaluate(wrappers.NormalizeReward(env), {"a": UCB1(3)}, runs=3, trace=True)
    seed = results.run_seed(2)
    rewards = play(wrappers.NormalizeReward(env), UCB1(3, seed=seed), seed)[1]
    np.testing.assert_array_equal(results["a"].rewards[2], rewards)


def test_rivers_testbed():
    import river.bandit  # noqa: F401

    env = gym.make("river_bandits/KArmedTestbed-v0", max_episode_steps=300)
    agents = {"ucb": UCB1(10), "random": Random(10)}
    results = evaluate(env, agents, runs=60, optimal_mean=lambda env: max(env.unwrapped._actual_rewards))
    assert results.ranking == ["ucb", "random"]
    assert results["ucb"].optimal_share is None
    # The largest of ten standard normal numbers has the mean 1.5388.
    assert_agrees(results["random"].regret[-1], 300 * 1.5388, results["random"].regret_se[-1])


def test_an_outside_agent_does_not_share_an_outside_environments_numbers():
    class Tosser(Always):
        def act(self, context):
            return int(self.arm.random() >= 0.5)

    agents = {"a": lambda seed: Tosser(np.random.default_rng(seed))}
    results = evaluate(Coin(), agents, runs=200, optimal_mean=0.5, trace=True)
    # With one stream, it would play arm 0 just when that pays, and have no regret.
    assert_agrees(results["a"].regret[-1], 50 * 0.25, results["a"].regret_se[-1])
    replay = agents["a"](results.outside_seed(3))
    assert [replay.act(0) for _ in range(50)] == results["a"].actions[3].tolist()


def test_a_plain_agent_does_not_share_a_wrappers_numbers():
    class Slip(gym.ActionWrapper):
        def action(self, arm):
            return arm ^ int(self.np_random.random() < 0.5)

    class Tosser(Always):
        def act(self, context):
            return int(self.arm.random() < 0.5)

    env = Slip(gym.make("MAB-Bernoulli-v0", probs=[0.9, 0.1], horizon=50))
    result = evaluate(env, {"a": lambda seed: Tosser(np.random.default_rng(seed))}, runs=100)["a"]
    assert_agrees(result.regret[-1], 50 * 0.4, result.regret_se[-1])


def test_an_environment_may_write_over_its_observation():
    class Signs(Coin):
        observation_space = gym.spaces.Box(-1, 1, (1,), np.float64)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.sign = np.ones(1)
            return self.sign, {}

        def step(self, action):
            reward = float(action == (self.sign[0] > 0))
            self.sign *= -1
            return self.sign, reward, *super().step(action)[2:]

    assert evaluate(Signs(), {"a": LinUCB(2, 1)}, runs=5, optimal_mean=1)["a"].regret[-1] < 5


def test_a_contextual_agent_reads_the_information_state_that_it_is_shown():
    env = InformationState(gym.make("CB-Logistic-v0", n_arms=2, dim=1, horizon=20))
    results = evaluate(env, {"a": LinUCB(2, 5)}, runs=8, trace=True)
    seed = results.run_seed(7)
    np.testing.assert_array_equal(results["a"].actions[7], play(env, LinUCB(2, 5, seed=seed), seed)[0])


def test_a_wrapper_that_pulls_twice_is_refused(env):
    class Twice(gym.Wrapper):
        def step(self, action):
            self.env.step(action)
            return self.env.step(action)

    with pytest.raises(InputError, match="60 pulls in 30 steps"):
        evaluate(Twice(env), {"a": UCB1(3)}, runs=1)


@pytest.mark.slow
def test_worker_processes_give_the_same_results(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        """
import os, pathlib, runpy, sys
import gymnasium as gym, numpy as np, bandit_gym
from bandit_gym.evaluation.loops import gymnasium_loop

UCBV = runpy.run_path(sys.argv[1])["UCBV"]
def make(seed):
    pathlib.Path(f"process-{os.getpid()}").touch()
    return UCBV(10, seed=seed)

gymnasium_loop._WORTHWHILE_SECONDS = 0
one, two = (bandit_gym.evaluate("MAB-Bernoulli-v0", {"a": make}, runs=100, workers=n)["a"] for n in (1, 2))
np.testing.assert_equal(vars(one), vars(two))
"""
    )
    done = python(script, ROOT / "agents" / "ucb_v.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("process-*"))) > 1


@pytest.mark.slow
def test_long_work_shows_progress_and_stops_at_ctrl_c(tmp_path):
    command = ["-m", "bandit_gym", "compare", "MAB-Bernoulli-v0", "--horizon", "100000000000"]
    with subprocess.Popen(
        [sys.executable, *command, "--out", tmp_path],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            seen = b""
            while b"M steps/s" not in seen:
                seen += (chunk := process.stderr.read1())
                assert chunk, seen
            process.send_signal(signal.SIGINT)
            seen += process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert b"Traceback" not in seen
    assert not list(tmp_path.iterdir())


def test_sizes_past_their_limits_are_refused_under_a_memory_cap(tmp_path):
    plain = '[environment]\nid = "MAB-Bernoulli-v0"\n[agents.a]\ntype = "EpsilonGreedy"\n'
    values = json.dumps(list(range(1, 1001)))
    sweeps = "".join(f"{key}.sweep = {values}\n" for key in ("half_life", "initial_value", "initial_count"))
    (tmp_path / "plain.toml").write_text(plain)
    (tmp_path / "small.toml").write_text(plain + "epsilon.sweep = [0.1, 0.2]")
    (tmp_path / "huge.toml").write_text(plain + sweeps)
    script = """
import resource, sys
from bandit_gym import InputError, evaluate, sweep
from bandit_gym.agents import UCB1
from bandit_gym.cli import main

agents = {"a": UCB1(10)}
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
for file in ("plain.toml", "small.toml"):
    assert main(["run", file, "--runs", "100000001"]) == main(["run", file, "--workers", "1025"]) == 2
assert main(["run", "huge.toml"]) == 2
try:
    evaluate("MAB-Gaussian-v0", agents, runs=200_001, trace=True)
except InputError as error:
    print(error, file=sys.stderr)
"""
    done = python("-c", script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    refusals = [line for line in done.stderr.splitlines() if "compiling" not in line]
    limits = ["100,000,000", "1,024", "100,000,000", "1,024", "limit of 1,000;", "limit of 200,000,000"]
    assert all(limit in line for limit, line in zip(limits, refusals, strict=True)), refusals


SHARED = Always(0)


@pytest.mark.parametrize(
    ("env", "agent", "options", "message"),
    [
        ("MAB-Gaussian-v0", UCB1(3), {}, r"'a': it has 3 arms.*has 10; use UCB1\(10\)"),
        ("MAB-Gaussian-v0", BetaThompson(10), {}, "from 0 to 1.*GaussianThompson"),
        ("MAB-Gausian-v0", UCB1(10), {}, "did you mean 'MAB-Gaussian-v0'"),
        ("MAB-Gaussian-v0", UCB1, {}, "give an instance"),
        ("MAB-Gaussian-v0", Always(0), {}, "lambda seed"),
        ("MAB-Gaussian-v0", lambda seed: SHARED, {}, "the same object"),
        ("MAB-Gaussian-v0", lambda seed: seed + 0.5, {}, "needs the methods"),
        ("MAB-Gaussian-v0", lambda seed: Always(10), {}, "'a': the action is 10"),
        ("MAB-Switching-v0", UCB1([2, 0, 1]), {}, "put them in order"),
        ("MAB-Gaussian-v0", UCB1(10), {"runs": 0}, "runs is 0"),
        ("MAB-Gaussian-v0", UCB1(10), {"workers": 0}, "workers is 0"),
        ("MAB-Gaussian-v0", UCB1(10), {"runs": 10**7, "trace": True}, "trace fewer runs"),
        ("MAB-Gaussian-v0", UCB1(10), {"optimal_mean": 1}, "leave optimal_mean out"),
        ("MAB-Gaussian-v0", UCB1(10), {"device": "tpu"}, "unknown device 'tpu'"),
        ("Pendulum-v1", UCB1(2), {}, "Discrete"),
        ("CartPole-v1", Random(2), {"optimal_mean": 1}, "TimeLimit"),
        (Coin(), UCB1(2), {}, "give optimal_mean="),
        (Coin(length=-1), UCB1(2), {"optimal_mean": 1}, "has not ended"),
        (wrappers.TransformReward(Coin(), lambda r: np.nan), UCB1(2), {"optimal_mean": 1}, "reward is nan"),
    ],
)
def test_bad_input_is_named(env, agent, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(env, {"a": agent}, **{"runs": 5} | options)
