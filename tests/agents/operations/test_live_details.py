"""The live operations against known values, and their files."""

import copy
import json
import math
import runpy
import subprocess
import sys
import time

import gymnasium as gym
import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, assert_agrees
from scipy import integrate, special, stats

from bandit_gym import InputError, agents
from bandit_gym.agents import load


def taught(agent, *rows):
    for row in rows:
        agent.update(*row)
    return agent


def chance_of_highest(laws):
    def integrand(u, arm):
        return math.prod(law.cdf(laws[arm].ppf(u)) for other, law in enumerate(laws) if other != arm)

    return [integrate.quad(integrand, 0, 1, (arm,), epsabs=1e-10, limit=200)[0] for arm in range(len(laws))]


def test_known_probabilities():
    epsilon = taught(agents.EpsilonGreedy(4, 0.4), (2, 1))
    np.testing.assert_allclose(epsilon.probabilities(), [0.1, 0.1, 0.7, 0.1])
    np.testing.assert_allclose(epsilon.probabilities(available=[0, 2]), [0.2, 0, 0.8, 0])
    np.testing.assert_allclose(epsilon.probabilities(available=np.int8([1, 1, 0, 0])), [0.5, 0.5, 0, 0])
    np.testing.assert_allclose(
        taught(agents.BetaThompson(2), (0, 1)).probabilities(), [2 / 3, 1 / 3], atol=1e-8
    )


@pytest.mark.parametrize(
    "prior", [[(0.5, 0.5), (0.5, 3), (4, 9)], [(1, 0.5), (2, 0.5), (1, 1)], [(3e4, 2e6), (301, 2e4), (1, 60)]]
)
def test_beta_quadrature(prior):
    expected = chance_of_highest([stats.beta(*pair) for pair in prior])
    np.testing.assert_allclose(agents.BetaThompson(3, prior).probabilities(), expected, atol=1e-8)


@pytest.mark.parametrize("shift", [0, 1e9])
def test_student_quadrature(shift):
    agent = taught(agents.GaussianThompson(3, shift), (0, shift + 1), (0, shift + 2), (1, shift + 0.5))
    theta, n, b = (field[:, 0] for field in agent.state.posterior)
    laws = [stats.t(*row) for row in zip(n + 1, theta - shift, np.sqrt(2 * b / n / (n + 1)), strict=True)]
    np.testing.assert_allclose(agent.probabilities(), chance_of_highest(laws), atol=1e-8)


def test_a_joint_draw_is_estimated_to_its_stated_error():
    agent = taught(agents.LinTS(2, 2, shared=True), (0, 1.0, [[1, 0], [0, 1]]))
    scale = agent.parameters["scale"]
    # The arms differ in the first weight alone, whose posterior is N(½, scale²/2).
    expected = stats.norm.cdf(0.5 / (scale * math.sqrt(0.5)))
    assert_agrees(agent.probabilities([[1, 5], [0, 5]])[0], expected, 0.002)


def test_a_mask_may_leave_only_arms_whose_weights_underflowed():
    agent = taught(agents.GradientBandit(3, 1, baseline=False, seed=0), (0, 1e6))
    assert agent.probabilities(available=[1, 2]).tolist() == [0, 0.5, 0.5]
    assert set(agent.act_many(50, available=[1, 2])) == {1, 2}


@pytest.mark.parametrize(
    ("available", "message"),
    [
        ([], "no arm"),
        ([7], "the arm is 7"),
        ([1, 0, 1], "each arm once"),
        ([True], "for 3 arms"),
        (1, "a list"),
    ],
)
def test_bad_masks_are_named(available, message):
    with pytest.raises(InputError, match=message):
        agents.UCB1(3).act(available=available)


def test_top_ranks_by_the_scores():
    agent = taught(agents.Greedy(list("abcd")), ("a", 2), ("b", 4), ("c", 1), ("d", 3))
    assert agent.top(3) == ["b", "d", "a"]
    assert agent.top(2, available=["a", "c", "d"]) == ["d", "a"]
    with pytest.raises(InputError, match="k is 5"):
        agent.top(5)


def test_a_batch_past_the_horizon_is_rejected_whole():
    agent = agents.PerContext(agents.KnowledgeGradient(2, horizon=2), 2)
    with pytest.raises(InputError, match=r"row 3: .* horizon"):
        agent.update_many([0] * 4, [1] * 4, [0, 1, 0, 0])
    assert agent.steps_left == 2


@pytest.mark.parametrize("name", ["Exp3", "TsallisINF"])
def test_late_feedback_needs_and_uses_the_propensity_of_its_time(name):
    late, prompt = (agents.BUILT_IN[name](3, seed=0) for _ in range(2))
    chances, arms = late.probabilities(), late.act_many(2)
    for attempt in (lambda: late.update(arms[1], 0.0), lambda: late.update_many(arms, [0, 0])):
        with pytest.raises(InputError, match="propensit"):
            attempt()
    late.update(arms[0], 0.0, propensity=chances[arms[0]])
    prompt.update(prompt.act(), 0.0)
    np.testing.assert_allclose(late.probabilities(), prompt.probabilities())
    # Whichever arm is drawn, and however late, each arm's expected loss estimate is its loss.
    losses, logged = np.array([0.2, 0.5, 1.0]), np.array([0.7, 0.2, 0.1])
    gains = np.zeros(3)
    for arm in range(3):
        twin = copy.copy(late)
        twin.update(arm, 1 - losses[arm], propensity=logged[arm])
        gains += logged[arm] * (twin.state.losses.excess[:, 0] - late.state.losses.excess[:, 0])
    np.testing.assert_allclose(gains - gains[0], losses - losses[0])  # Only differences are kept.


@pytest.mark.parametrize(
    "make",
    [
        agents.UCB1,
        agents.BayesianUCB,
        agents.KLUCB,
        agents.IMED,
        lambda arms: agents.SlidingWindowUCB(arms, 5),
        lambda arms: agents.KnowledgeGradient(arms, 50),
        lambda arms: agents.Gittins(arms, 0.9),
        lambda arms: agents.LinUCB(arms, 2),
    ],
)
def test_changed_arms_score_as_if_they_had_been_so_from_the_start(make):
    rng = np.random.default_rng(0)
    first = [(str(rng.choice(["a", "c"])), rng.integers(2), rng.normal(size=2)) for _ in range(8)]
    later = [("d", 1, [1, 2]), ("c", 0, [0, 1]), ("a", 1, [1, 1])]
    changed, expected = taught(make(["a", "b", "c"]), *first), taught(make(["a", "c", "d"]), *first)
    changed.remove_arm("b")
    changed.add_arm("d")
    for rows in ([], later):
        np.testing.assert_allclose(
            taught(changed, *rows).scores([1, 1]), taught(expected, *rows).scores([1, 1])
        )


def test_arms_with_priors_of_their_own():
    agent = agents.BetaThompson(2, prior=[(1, 2), (3, 4)])
    with pytest.raises(InputError, match="give the new one's"):
        agent.add_arm(2)
    agent.add_arm(2, prior=(5, 6))
    agent.remove_arm(0)
    assert (agent.arms, agent.state.posterior.alpha.ravel().tolist()) == ((1, 2), [3, 5])
    for change, message in (
        (lambda: agent.add_arm(1), "already"),
        (lambda: agent.remove_arm(0), "the arm is 0"),
    ):
        with pytest.raises(InputError, match=message):
            change()


def test_labels_and_learned_tables_survive_a_file(tmp_path):
    env = gym.make("MAB-BayesBernoulli-v0", n_arms=3, horizon=4)
    agent = agents.QLearning([("a", 1), 2.5, "=ε"], 4, seed=0).learn(env, 500)
    agent.save(tmp_path / "agent")
    loaded = load(tmp_path / "agent")
    assert loaded.arms == agent.arms
    np.testing.assert_array_equal(loaded.learn(env, 500).state.values, agent.learn(env, 500).state.values)


def test_your_own_agent_loads_with_its_class(tmp_path):
    own = runpy.run_path(ROOT / "agents" / "ucb_v.py")["UCBV"]
    agent = taught(own(2), (0, 1), (1, 0), (0, 0))
    agent.save(tmp_path / "agent")
    with pytest.raises(InputError, match="give its class"):
        load(tmp_path / "agent")
    np.testing.assert_array_equal(load(tmp_path / "agent", own).scores(), agent.scores())


def test_a_refused_save_leaves_the_old_file(tmp_path):
    agents.UCB1(2).save(tmp_path / "agent")
    with pytest.raises(InputError, match="pickle"):
        agents.UCB1([object(), object()]).save(tmp_path / "agent")
    assert [file.name for file in tmp_path.iterdir()] == ["agent"]
    assert load(tmp_path / "agent").arms == (0, 1)


def test_cut_foreign_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "agent.npz"
    agents.UCB1(2).save(path)
    whole = path.read_bytes()
    for damaged in (whole[:-30], whole[:200], b"", b"arm,reward\n", b"\x80\x04N."):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged, or does not hold"):
            load(path)
    np.savez(path, weights=np.zeros(3))
    with pytest.raises(InputError, match="does not hold"):
        load(path)
    np.savez(path, bandit_gym_agent=json.dumps({"format": 3}))
    with pytest.raises(InputError, match="upgrade"):
        load(path)


def test_a_process_killed_while_saving_leaves_a_whole_file(tmp_path):
    program = (
        "import sys; from bandit_gym.agents import Greedy\n"
        "agent = Greedy(200_000)\n"
        "while True:\n"
        "    agent.state.values.pulls[:] += 1\n"
        "    agent.save(sys.argv[1])\n"
    )
    path = tmp_path / "agent"
    with subprocess.Popen([sys.executable, "-c", program, path]) as process:
        while process.poll() is None and not (path.exists() and list(tmp_path.glob(".draft-*"))):
            time.sleep(0.001)
        process.kill()
    pulls = load(path).state.values.pulls
    assert pulls.min() == pulls.max() >= 1


def test_the_softmax_follows_the_arms():
    agent = taught(agents.GradientBandit(2, 1, baseline=False), *[(0, 1.0)] * 30)
    agent.add_arm(2)
    np.testing.assert_allclose(agent.probabilities(), special.softmax(agent.state.preference[:, 0]))
    agent = agents.GradientBandit(3, 1, baseline=False)
    agent.remove_arm(2)
    assert taught(agent, (0, 1.0)).state.preference.ravel().tolist() == [0.5, -0.5]


def test_a_plan_ranks_the_other_arms_too():
    agent = agents.BayesOptimal(3, 5, prior=[(90, 10), (80, 20), (1, 99)])
    assert agent.probabilities(available=[1, 2]).tolist() == [0, 1, 0]
    assert agent.top(3) == [0, 1, 2]


def test_pandas_masks_and_contexts():
    assert agents.UCB1(list("abc")).act(available=pd.Series({"c": True, "a": False, "b": False})) == "c"
    frame = pd.DataFrame({"x": [1.0, 2.0], "flag": [True, False]})
    agent = agents.LinUCB(2, 2)
    agent.update_many([0, 1], [1.0, 0.0], frame)
    expected = taught(agents.LinUCB(2, 2), (0, 1.0, [1, 1]), (1, 0.0, [2, 0]))
    np.testing.assert_array_equal(agent.scores(frame.iloc[0]), expected.scores([1, 1]))


def test_input_that_would_be_misread_is_refused():
    with pytest.raises(InputError, match="3 rows"):
        agents.LinUCB(2, 3, shared=True).act(np.ones((3, 2)))
    with pytest.raises(InputError, match="row 1: rewards is masked"):
        agents.UCB1(2).update_many([0, 1], np.ma.array([1.0, 2.0], mask=[False, True]))
    with pytest.raises(InputError, match="reward is 1e"):
        agents.GaussianThompson(2).update(0, 1e200)
    by_context = agents.PerContext(agents.Exp3(2), 2)
    with pytest.raises(InputError, match="propensity"):
        by_context.update(by_context.act(0), 1.0, 1)


def test_read_only_memory_is_not_written(tmp_path):
    envs = gym.make_vec("MAB-BayesBernoulli-v0", 4)
    envs.reset(seed=0)
    joblib.dump((agents.LinUCB(2, 3), envs), tmp_path / "dump")
    agent, mapped = joblib.load(tmp_path / "dump", mmap_mode="r")
    assert taught(agent, (0, 1.0, [1, 0, 0])).scores([1, 0, 0])[0] == pytest.approx(0.5 + 0.5**0.5)
    np.testing.assert_equal(mapped.step([0, 1, 0, 1]), envs.step([0, 1, 0, 1]))


def test_subclasses_keep_what_can_work_and_refuse_the_rest(tmp_path):
    class Renamed(agents.UCB1):
        def __init__(self, n_arms, **options):
            super().__init__(n_arms, **options)

    class Stubborn(agents.UCB1):
        def act(self, context=None):
            return 0

    agent = Renamed(2, alpha=2, seed=1)
    agent.add_arm(2)
    agent.save(tmp_path / "agent")
    assert repr(load(tmp_path / "agent", Renamed)) == "Renamed(n_arms=3, alpha=2, seed=1)"
    for attempt in (Stubborn(2).probabilities, lambda: Stubborn(2).save(tmp_path / "agent")):
        with pytest.raises(InputError, match="Stubborn"):
            attempt()


def test_live_agents_work_on_logs():
    from bandit_gym.offline import estimate, replay

    log = {"arm": [0, 1, 0, 1] * 50, "c": [0, 0, 1, 1] * 50, "reward": [1, 0, 0, 1] * 50, "p": [0.5] * 200}
    columns = {"action": "arm", "reward": "reward", "propensity": "p"}
    knowing = taught(agents.PerContext(agents.Greedy(2), 2), (0, 1, 0), (1, 1, 1))
    assert estimate(log, **columns, context=["c"], policy=knowing).ips.value == 1
    assert 70 < len(replay(log, agents.Exp3(2, seed=0), **columns).rewards) < 130
    with pytest.raises(InputError, match="each arm once"):
        estimate(log, **columns, arms=[0, 0, 1])
