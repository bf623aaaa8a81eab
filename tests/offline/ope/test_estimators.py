"""Off-policy estimates and replay, against published figures, closed forms and known truths."""

import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import assert_agrees, play
from scipy import stats
from simulated_logs import COLUMNS, ESTIMATORS, clicks_log, coverage, published, weighted_log

from bandit_gym import InputError
from bandit_gym.agents import UCB1, BetaThompson, EpsilonGreedy, Random
from bandit_gym.offline import estimate, replay

CHANCES, MEANS = [0.7, 0.25, 0.05], [0.1, 0.5, 0.6]
OPEN_BANDIT = {"action": "item_id", "reward": "click", "propensity": "propensity_score"}
REPETITIONS = 2000


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def log(random):
    return clicks_log(random, CHANCES, MEANS)


def confounded_log(random, rows=10_000):
    """Arm 1 pays x and is mostly played where x is high. Arm 0 pays 0.2."""
    x = random.random(rows)
    chance = 0.1 + 0.8 * x
    arms = (random.random(rows) < chance).astype(int)
    rewards = np.where(arms, x, 0.2) + random.normal(0, 0.1, rows)
    return {"arm": arms, "reward": rewards, "propensity": np.where(arms, chance, 1 - chance), "x": x}


class Threshold:
    """An outside agent, which has neither `arms` nor `probabilities`."""

    seen = 0

    def act(self, context):
        return int(context[0] > 0.2)

    def update(self, arm, reward, context):
        self.seen += 1


def test_open_bandit_figures():
    found = estimate(published("obd/bts/men/men.csv"), **OPEN_BANDIT, policy="uniform")
    assert (round(found.ips.value, 10), round(found.snips.value, 10)) == (0.0030086263, 0.0031894232)
    assert (round(found.effective_sample_size, 2), round(found.largest_weight, 2)) == (655.71, 178.25)
    assert round(found.mean_weight, 4) == 0.9433
    truth = estimate(published("obd/random/men/men.csv"), **OPEN_BANDIT).ips.value
    assert truth == pytest.approx(0.0046)
    assert found.doubly_robust.low < truth < found.doubly_robust.high


def test_the_formulas(log):
    found, weights = estimate(log, **COLUMNS), 1 / 3 / log["propensity"]
    assert found.ips.value == pytest.approx(np.mean(weights * log["reward"]), rel=1e-12)
    assert found.snips.value == pytest.approx(np.average(log["reward"], weights=weights), rel=1e-12)
    assert found.effective_sample_size == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    by_arm = pd.DataFrame(log).groupby("arm").reward.mean().mean()
    assert found.direct.value == pytest.approx(by_arm, abs=1e-3)
    assert "only as good as its model" in str(found)


@pytest.mark.parametrize("clicks", [0, 1, 5, 50])
def test_even_weights_give_the_upper_end_of_clopper_and_pearson(clicks):
    log = {"arm": np.arange(1000) % 2, "reward": np.arange(1000) < clicks, "propensity": np.full(1000, 0.5)}
    exact = stats.binomtest(clicks, 1000).proportion_ci()
    found = estimate(log, **COLUMNS).snips
    assert found.high == pytest.approx(exact.high, rel=1e-9)
    assert 0 <= found.low <= exact.low


@pytest.mark.parametrize("reward", [0, 1])
def test_intervals_stay_in_the_rewards_range(log, reward):
    found = estimate(log | {"reward": np.full(10_000, reward)}, **COLUMNS)
    for interval in (found.ips, found.snips, found.direct, found.doubly_robust):
        assert 0 <= interval.low < interval.high <= 1
    assert found.snips.value == pytest.approx(reward)


@pytest.mark.slow
def test_coverage_of_plain_logs(random):
    shares = coverage((clicks_log(random, CHANCES, MEANS), 0.4) for _ in range(REPETITIONS))
    assert ((shares >= 0.93) & (shares <= 0.97)).all()


@pytest.mark.slow
def test_coverage_with_a_context(random):
    assert coverage(((confounded_log(random), 0.35) for _ in range(REPETITIONS)), context="x").min() >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize("source", ["generated", "published"])
@pytest.mark.parametrize("heavy_rate", [0.005, 0.01])
def test_coverage_of_rare_clicks_under_heavy_weights(random, source, heavy_rate):
    if source == "published":
        weights = 1 / 34 / pd.read_csv(published("obd/bts/men/men.csv")).propensity_score.to_numpy()
    else:
        weights = np.exp(1.65 * random.normal(size=10_000) - 1.36).clip(0.04, 180)
    means = np.where(weights > 10, heavy_rate, 0.005)
    assert coverage(weighted_log(random, weights, means) for _ in range(REPETITIONS)).min() >= 0.93


def test_the_model_removes_confounding_and_variance(random):
    log = confounded_log(random, 100_000)
    blind, informed = estimate(log, **COLUMNS), estimate(log, **COLUMNS, context="x")
    assert blind.direct.low > 0.4
    for interval in (blind.doubly_robust, informed.direct, informed.doubly_robust):
        assert_agrees(interval.value, 0.35, (interval.high - interval.low) / 3.92)
    # With the true model, the variance is that of x / 2, plus the noise's times E[w²] = ln(9) / 1.6.
    efficient_width = 3.92 * np.sqrt((1 / 48 + 0.01 * np.log(9) / 1.6) / 100_000)
    assert np.ptp(informed.doubly_robust) == pytest.approx(efficient_width, rel=0.03)


def test_no_row_is_predicted_from_itself():
    """With an arm for each row, a model that had seen the row would give its reward back."""
    rewards = np.arange(200) % 2
    log = {"arm": np.arange(200), "reward": rewards, "propensity": np.full(200, 0.5)}
    found = estimate(log | {"target": np.where(rewards, log["arm"], 0)}, **COLUMNS, policy="target")
    assert found.direct.value < 0.4


def test_every_form_of_one_target_agrees(random):
    log = confounded_log(random, 2000)
    log["choice"] = (log["x"] > 0.2).astype(int)
    log["same"] = (log["choice"] == log["arm"]).astype(float)
    column = estimate(log, **COLUMNS, policy="choice", context="x")
    assert_agrees(column.doubly_robust.value, 0.52, np.ptp(column.doubly_robust) / 3.92)
    for policy, context in [
        (Threshold(), "x"),
        (lambda x: int(x[0] > 0.2), log["x"][:, None]),
        (lambda x: [0, 1] if x[0] > 0.2 else {"0": 1}, ["X"]),
    ]:
        found = estimate(log, **COLUMNS, policy=policy, context=context)
        for name in (*ESTIMATORS, "direct"):
            assert getattr(found, name) == pytest.approx(getattr(column, name))
    probabilities = estimate(log, **COLUMNS, policy_probability="same")
    assert (probabilities.ips, probabilities.direct) == (column.ips, None)


def test_an_agent_is_matched_by_label_and_left_untouched(log):
    agent = EpsilonGreedy([2, 0, 1], epsilon=0.3, seed=0)
    agent.update(2, 1.0)
    before = pickle.dumps(agent)
    found = estimate(log, **COLUMNS, policy=agent)
    expected = estimate(log, **COLUMNS, policy={0: 0.1, 1: 0.1, 2: 0.8})
    assert found.ips.value == pytest.approx(expected.ips.value, abs=0.003)  # Sampling 100,000 acts.
    assert pickle.dumps(agent) == before


@pytest.mark.parametrize(
    "target",
    [{"policy": {3: 1}}, {"policy": lambda _: 3}, {"policy": Random(4, seed=0)}, {"arms": range(4)}],
)
def test_an_arm_that_the_log_never_played(log, target):
    with pytest.raises(InputError, match="the arm 3, which the log never did"):
        estimate(log, **COLUMNS, **target)


def test_propensities_that_are_clearly_a_tenth_off_are_refused_but_rounded_ones_are_not():
    log = {"arm": [0, 1, 2] * 100, "reward": [0, 1, 1] * 100}
    with pytest.raises(InputError, match=r"mean importance weight is 0\.901"):
        estimate(log | {"propensity": [0.37] * 300}, **COLUMNS)
    assert estimate(log | {"propensity": [0.33] * 300}, **COLUMNS).snips.value == pytest.approx(2 / 3)


def test_a_reward_range_that_is_taken_from_the_log_is_told():
    log = {"arm": [0, 1] * 100, "reward": [0, 25] * 100, "propensity": [0.5] * 200}
    assert "from 0 to 25, as those logged" in str(estimate(log, **COLUMNS))
    assert "--reward-range" not in str(estimate(log, **COLUMNS, reward_range=(0, 100)))


def test_a_deterministic_log_is_refused():
    arms, rewards, _ = play(gym.make("MAB-Bernoulli-v0", probs=MEANS), UCB1(3, seed=0), 0)
    log = {"arm": arms, "reward": rewards, "propensity": np.ones(len(arms))}
    with pytest.raises(InputError, match=r"mean importance weight is 0\.333, far below 1"):
        estimate(log, **COLUMNS)
    with pytest.raises(InputError, match="far below 1"):
        replay(log, Threshold(), **COLUMNS)


@pytest.mark.parametrize(
    ("column", "value"),
    [("propensity", 0), ("propensity", 1.5), ("propensity", 1e-99), ("reward", np.nan), ("arm", np.nan)],
)
def test_a_bad_cell_names_its_row(log, column, value):
    log[column] = np.where(np.arange(10_000) == 6, value, log[column])
    with pytest.raises(InputError, match=f"row 7: '{column}'"):
        estimate(log, **COLUMNS)


@pytest.mark.parametrize("bad", [[1.0], [1.0, np.nan], [1.0, "a"]])
def test_a_bad_context_names_its_row(log, bad):
    contexts = [[0.0, 1.0]] * 6 + [bad] + [[0.0, 1.0]] * 9993
    with pytest.raises(InputError, match=r"row 7: .*context"):
        estimate(log, **COLUMNS, context=contexts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "reward", "arms": "ab"}, "give a list"),
        ({"policy": "propensity"}, "row 1.*--policy-probability"),
        ({"policy": lambda _: [0.5, 0.2, 0.2]}, "row 1: .*add up to 1"),
        ({"policy": UCB1}, "is a class"),
        ({"policy": 7}, "policy is 7"),
        ({"context": "reward"}, "given twice"),
        ({"reward_range": (0, 0.5)}, "said to lie from 0 to 0.5"),
    ],
)
def test_bad_arguments(log, options, message):
    with pytest.raises(InputError, match=message):
        estimate(log, **COLUMNS, **options)


def test_replay_rejects_by_propensity(random):
    """A plain match would show the log's own mean, 0.225."""
    found = replay(clicks_log(random, CHANCES, MEANS, 100_000), Random(3, seed=1), **COLUMNS)
    assert_agrees(len(found.rewards), 5000, np.sqrt(5000))
    assert_agrees(found.mean_reward.value, 0.4, 0.49 / np.sqrt(5000))


def test_replay_teaches_an_agent_as_the_environment_would(random):
    env, live, replayed = gym.make("MAB-Bernoulli-v0", probs=MEANS, horizon=100), [], []
    for seed in range(200):
        live.append(play(env, BetaThompson(3, seed=seed), seed)[1].mean())
        log = clicks_log(random, CHANCES, MEANS, 3000)
        replayed.append(replay(log, BetaThompson(3, seed=seed), **COLUMNS, seed=seed).rewards[:100].mean())
    assert_agrees(np.mean(replayed), np.mean(live), stats.sem(replayed), stats.sem(live))


def test_replay_hands_contexts_to_a_copy(random):
    agent = Threshold()
    found = replay(confounded_log(random), agent, **COLUMNS, context="x")
    assert_agrees(found.mean_reward.value, 0.52, stats.sem(found.rewards))
    assert (agent.seen, found.agent.seen) == (0, len(found.rewards))


def test_replay_keeps_rows_by_the_smallest_propensity_of_the_agents_own_arms():
    log = {"arm": [0, 1] * 500 + [2], "reward": [0, 1] * 500 + [0], "p": [0.4995] * 1000 + [0.001]}
    run = replay(log, Random(2, seed=0), action="arm", reward="reward", propensity="p")
    assert_agrees(len(run.rewards), 500, np.sqrt(250))


@pytest.mark.parametrize(("stated", "is_noted"), [(0.25, False), (0.258, True)])
def test_propensities_that_are_a_little_off_get_a_note(stated, is_noted):
    arms = np.arange(40_000) % 4  # The mean weight's standard error is 0.008, and the second is 0.031 off.
    log = {"arm": arms, "reward": arms % 2, "p": np.full(len(arms), stated)}
    found = estimate(log, action="arm", reward="reward", propensity="p", policy={0: 1.0})
    assert ("should be 1; check the propensities" in str(found)) == is_noted
