"""What the manual says of an agent, in plain Python: its arms, its updates, and its scores' formula."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

PLANNERS = {"BayesOptimal", "FiniteHorizonGittins", "KnowledgeGradient", "QLearning"}
BINARY = PLANNERS | {"Gittins", "TopTwoThompson", "TrackAndStop"}
UNIT = BINARY | {"BetaThompson", "BetaUCB", "ChangeDetectingUCB", "IDS", "IMED", "KLUCB", "LogisticTS"}
NEED_PROPENSITY = {"Exp3", "TsallisINF"}
BY_WEIGHT = NEED_PROPENSITY | {"GradientBandit"}
# Extreme values magnify the rounding in these formulas, so they are compared on ordinary ones.
DELICATE = BY_WEIGHT | {"BayesianUCB", "DiscountedUCB", "IMED", "LinEpsilonGreedy", "LinUCB"}
ERROR = 1e-8  # The manual's for KLUCB, which is the least exact of these.


class Update(NamedTuple):
    arm: object  # None once the arm has been removed.
    reward: float
    context: object
    chance: float | None


class Model:
    def __init__(self, name, arms, arguments, ordinary):
        self.name, self.arms, self.updates = name, list(arms), []
        self.arguments = {key: np.asarray(value).tolist() for key, value in arguments.items()}
        self.formula = None if name in DELICATE and not ordinary else FORMULAS.get(name)
        is_gaussian = arguments.get("rewards") == "gaussian"
        self.binary = name in BINARY and not is_gaussian
        is_unit = (name in UNIT and not is_gaussian) or name in NEED_PROPENSITY
        self.bounds = arguments.get("reward_bounds", (0, 1) if is_unit else (-1e140, 1e140))

    @property
    def steps_left(self):
        return self.arguments["horizon"] - len(self.updates) if self.name in PLANNERS else math.inf

    def takes(self, reward):
        return reward in (0, 1) if self.binary else self.bounds[0] <= float(reward) <= self.bounds[1]

    def update(self, arm, reward, context, chance):
        self.updates.append(Update(arm, float(reward), context, chance and float(chance)))

    def set_arms(self, arms):
        self.arms = arms
        self.updates = [each if each.arm in arms else each._replace(arm=None) for each in self.updates]
        if self.name in BY_WEIGHT:  # The manual does not say what weight an untried arm then has.
            self.formula = None

    def rewards(self, updates=None):
        updates = self.updates if updates is None else updates
        return [[each.reward for each in updates if each.arm == arm] for arm in self.arms]

    def scores(self, context):
        """Each arm's score and how far rounding may move it, or None where there is no formula."""
        scores = self.formula and self.formula(self, context=context, **self.arguments)
        if scores is None:
            return None
        start = self.arguments.get("initial_value", 0)
        sizes = [max(map(abs, [start, 1e-300, self.name in DELICATE, *seen])) for seen in self.rewards()]
        return np.array(scores), ERROR * (np.nan_to_num(np.abs(scores), posinf=0) + sizes)

    @property
    def exploration(self):
        get, t = self.arguments.get, len(self.updates)
        if self.name == "DecayingEpsilonGreedy":
            return min(1, get("c", 0.1) * len(self.arms) / (get("min_gap", 0.1) ** 2 * (t + 1)))
        epsilon = get("epsilon", {"EpsilonGreedy": 0.1, "LinEpsilonGreedy": 0.05}.get(self.name, 0))
        return epsilon * 2 ** (-t / get("half_life", math.inf))

    def probabilities(self, scores, mask):
        if self.name in BY_WEIGHT:
            weights = np.maximum(scores, 1e-300) * mask
            return weights / weights.sum()
        leaders = mask & (scores == scores[mask].max())
        return self.exploration * mask / mask.sum() + (1 - self.exploration) * leaders / leaders.sum()


def root(falling, low, high):
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if falling(middle) >= 0 else (low, middle)
    return low


def kl(p, q, rewards, noise_std):
    if rewards == "gaussian":
        return (p - q) ** 2 / (2 * noise_std**2)
    return rel_entr(p, q) + (1 - p) * (math.log1p(-p) - math.log1p(-q)) if p < 1 else -math.log(q)


def once_tried(rewards, bonus):
    return [math.fsum(seen) / len(seen) + bonus(len(seen), seen) if seen else math.inf for seen in rewards]


def greedy(model, initial_value=0, initial_count=0, step_size=None, updates=None, **_):
    def estimate(seen):
        q = initial_value
        for pulls, reward in enumerate(seen, 1):
            q += (step_size or 1 / (initial_count + pulls)) * (reward - q)
        return q

    return list(map(estimate, model.rewards(updates)))


def per_context(model, context, **_):
    return greedy(model, updates=[each for each in model.updates if each.context == context])


def ucb1(model, alpha=4, reward_range=1, window=0, **_):
    updates = model.updates[-window:]
    t = len(updates)
    return once_tried(
        model.rewards(updates), lambda n, _: reward_range * (alpha * math.log(t) / 2 / n) ** 0.5
    )


def discounted_ucb(model, discount, alpha=1, reward_range=1, **_):
    weighted = [(discount**age, each) for age, each in enumerate(reversed(model.updates))]
    t = sum(weight for weight, _ in weighted)

    def index(arm):
        n = sum(weight for weight, each in weighted if each.arm == arm)
        total = sum(weight * each.reward for weight, each in weighted if each.arm == arm)
        return total / n + reward_range * (alpha * math.log(t) / 2 / n) ** 0.5 if n else math.inf

    return list(map(index, model.arms))


def ucb_tuned(model, reward_range=1, **_):
    def bonus(n, seen):
        spread, level = float(np.std(seen)) / reward_range, math.log(len(model.updates)) / n
        return reward_range * (level * min(0.25, spread * spread + (2 * level) ** 0.5)) ** 0.5

    return once_tried(model.rewards(), bonus)


def moss(model, horizon=None, reward_range=1, **_):
    share = (horizon or len(model.updates)) / len(model.arms)
    return once_tried(model.rewards(), lambda n, _: reward_range * (max(0, math.log(share / n)) / n) ** 0.5)


def kl_ucb(model, c=0, rewards="bernoulli", noise_std=1, **_):
    t = len(model.updates)
    if c and t < 3:  # Here ln ln t is negative or undefined.
        return None

    def bonus(n, seen):
        mean, level = math.fsum(seen) / n, (math.log(t) + (c and c * math.log(math.log(t)))) / n
        if rewards == "gaussian" or not level:
            return noise_std * (2 * level) ** 0.5
        return root(lambda q: level - kl(mean, q, rewards, noise_std), mean, 1) - mean

    return once_tried(model.rewards(), bonus)


def imed(model, rewards="bernoulli", noise_std=1, **_):
    tallies = [(len(seen), math.fsum(seen) / max(len(seen), 1)) for seen in model.rewards()]
    best = max((mean for n, mean in tallies if n), default=0)
    best = best if rewards == "gaussian" else min(best, 1 - 2**-53)
    return [-n * kl(q, best, rewards, noise_std) - math.log(n) if n else math.inf for n, q in tallies]


def bayesian_ucb(model, c=2, prior_mean=0, prior_std=1, **_):
    def index(seen):
        theta, n, a, b = prior_mean, 1, 1, prior_std**2
        for r in seen:
            b += n * (r - theta) ** 2 / (2 * (n + 1))
            theta, n, a = (r + n * theta) / (n + 1), n + 1, a + 0.5
        return theta + c * (b / n) ** 0.5 * math.gamma(a - 0.5) / math.gamma(a)

    return list(map(index, model.rewards()))


def information_values(posterior):
    """What switching to the arm or away from it gains. A difference of best means would lose small gains."""
    means = [alpha / (alpha + beta) for alpha, beta in posterior]
    for arm, (alpha, beta) in enumerate(posterior):
        rival = max(means[:arm] + means[arm + 1 :], default=0)
        if means[arm] < rival:
            yield means[arm] * max(0, (alpha + 1) / (alpha + beta + 1) - rival)
        else:
            yield beta / (alpha + beta) * max(0, rival - alpha / (alpha + beta + 1))


def knowledge_gradient(model, prior=(1, 1), **_):
    posterior = [(prior[0] + seen.count(1), prior[1] + seen.count(0)) for seen in model.rewards()]
    means = np.array([alpha / (alpha + beta) for alpha, beta in posterior])
    return means + (model.steps_left - 1) * np.array(list(information_values(posterior)))


def softmax(values):
    weights = np.exp(values - values.max())
    return weights / weights.sum()


def gradient_bandit(model, learning_rate=0.1, decay=math.inf, baseline=True, **_):
    preferences, total = np.zeros(len(model.arms)), 0
    for t, (arm, reward, _, _) in enumerate(model.updates):
        total += reward
        push = learning_rate / (t / decay + 1) ** 0.5 * (reward - baseline * total / (t + 1))
        preferences += push * (np.equal(model.arms, arm) - softmax(preferences))
    return softmax(preferences)


def losses(model):
    low, high = model.bounds
    weighted = [(each.arm, (high - each.reward) / (high - low) / each.chance) for each in model.updates]
    return np.array([sum(loss for played, loss in weighted if played == arm) for arm in model.arms])


def exp3(model, learning_rate=None, **_):
    k, t = len(model.arms), len(model.updates)
    return softmax(-(learning_rate or (math.log(k) / ((t + 1) * k)) ** 0.5) * losses(model))


def tsallis_inf(model, **_):
    excess, step = losses(model) - losses(model).min(), len(model.updates) + 1
    return step / (excess + root(lambda x: sum(step / (excess + x) ** 2) - 1, 0, 3 * step)) ** 2


def lin_ucb(model, context, alpha=1, ridge=1, adaptive=False, **_):
    def index(arm):
        rows = np.reshape([each.context for each in model.updates if each.arm == arm], (-1, len(context)))
        solved = np.linalg.solve(ridge * np.eye(len(context)) + rows.T @ rows, context)
        rewards = [each.reward for each in model.updates if each.arm == arm]
        return solved @ rows.T @ rewards + alpha * (solved @ context) ** 0.5

    return None if adaptive else list(map(index, model.arms))


FORMULAS = {
    **dict.fromkeys(["Greedy", "EpsilonGreedy", "DecayingEpsilonGreedy"], greedy),
    "BayesianUCB": bayesian_ucb,
    "DiscountedUCB": discounted_ucb,
    "Exp3": exp3,
    "GradientBandit": gradient_bandit,
    "IMED": imed,
    "KLUCB": kl_ucb,
    "KnowledgeGradient": knowledge_gradient,
    "LinEpsilonGreedy": lambda model, **arguments: lin_ucb(model, alpha=0, **arguments),
    "LinUCB": lin_ucb,
    "MOSS": moss,
    "PerContext": per_context,
    "Random": lambda model, **_: [0] * len(model.arms),
    "SlidingWindowUCB": lambda model, alpha=1, **arguments: ucb1(model, alpha, **arguments),
    "TsallisINF": tsallis_inf,
    "UCB1": ucb1,
    "UCBTuned": ucb_tuned,
}
