"""Linear Thompson sampling on features that a neural network learns."""

import importlib.util
from collections import deque
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.base import Arms
from bandit_gym.agents.contextual.base import LinearAgent
from bandit_gym.agents.contextual.lin_ts import DisjointSampling
from bandit_gym.agents.engine import Array, Normal, Scratch, Turn, compiled, kernel
from bandit_gym.agents.models.ridge import new_ridge
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.interrupts import locked, uninterrupted
from bandit_gym.core.jit.call import Call
from bandit_gym.core.lanes import new_turn

_BATCH_SIZE = 128
_MOST_LAYERS = 8
_MOST_VALUES = 10**9  # Inputs and activations, over the whole memory.
_TRAINING_GROWTH = 1.2  # Refitting costs as much as the history is long, so it grows rarer.


@compiled
class SamplingOnFeatures(NamedTuple):
    """Thompson sampling that reads the features in `inner.context`, and not the context itself."""

    head: DisjointSampling
    inner: Scratch[Turn]

    def prepare(self, context: Array, keys: Array) -> None:
        self.head.prepare(self.inner.context, keys)

    def score_distribution(self, arm: int, lane: int) -> Normal:
        return self.head.score_distribution(arm, lane)

    def learn(self, turn: Turn) -> None:
        self.inner.arm[0], self.inner.reward[0] = turn.arm[0], turn.reward[0]
        self.head.learn(self.inner)


@kernel
def _replay(state: SamplingOnFeatures, arms: Array, rewards: Array, features: Array) -> None:
    for row in range(len(arms)):
        state.inner.arm[0], state.inner.reward[0] = arms[row], rewards[row]
        for feature in range(features.shape[1]):
            state.inner.context[feature, 0] = features[row, feature]
        state.head.learn(state.inner)


class NeuralLinear(LinearAgent):
    """`LinTS` on the last hidden layer of a network that predicts the rewards (Riquelme et al., 2018).

    The linear model also sees the context itself, so it is plain `LinTS` until the first training.
    After each training it is fitted afresh to the new features. It needs PyTorch.

    Args:
        dim: the number of features.
        scale, ridge: as for `LinTS`, which here is `adaptive` and has an intercept.
        hidden: the width of each hidden layer.
        train_every: the fewest updates between trainings. Later they come as the updates grow by a fifth.
        train_steps, learning_rate: for each training, by Adam.
        memory: how many of the latest updates are kept to train and fit on.

    >>> agent = NeuralLinear(2, dim=1, seed=0)
    >>> for _ in range(20):
    ...     agent.update(0, -1.0, [1.0])
    ...     agent.update(1, 1.0, [1.0])
    >>> agent.act([1.0])
    1
    """

    def __init__(
        self,
        arms: Arms,
        dim: int,
        scale: float = 0.5,
        ridge: float = 1.0,
        *,
        hidden: Any = (32,),
        train_every: int = 50,
        train_steps: int = 50,
        learning_rate: float = 0.02,
        memory: int = 10_000,
        seed: int | None = None,
    ) -> None:
        if importlib.util.find_spec("torch") is None:
            raise InputError("NeuralLinear needs PyTorch; install it with: pip install torch")
        super().__init__(arms, seed=seed)
        self._set_context_size(dim, False)
        self._widths = [
            checks.whole("a width in hidden", width, 1, 2048) for width in checks.array("hidden", hidden)
        ]
        checks.whole("the number of layers in hidden", len(self._widths), 1, _MOST_LAYERS)
        self._scale, self._ridge = checks.number("scale", scale, low=0), ridge
        self._train_every = self._next_training = checks.whole(
            "train_every", train_every, 1, checks.MAX_HORIZON
        )
        self._train_steps = checks.whole("train_steps", train_steps, 1, 10**5)
        self._learning_rate = checks.positive("learning_rate", learning_rate, high=1)
        most_rows = _MOST_VALUES // (self.context_size + sum(self._widths))
        # Each row is an arm, a reward and a context.
        self._history: deque[Array] = deque(maxlen=checks.whole("memory", memory, 1, most_rows))
        self._updates = 0
        self._layers: list[Array] = []  # Each has a row for each input, then the biases.
        self.state = self._untrained_state()

    @locked
    def update(self, arm: Any, reward: float, context: Any = None, propensity: float | None = None) -> None:
        super().update(arm, reward, context, propensity=propensity)
        self._history.append(np.append((self._arm[0], self._reward[0]), self._context))
        self._updates += 1
        if self._updates >= self._next_training:
            self._retrain()

    def _retrain(self) -> None:
        self._next_training = max(self._updates + self._train_every, int(self._updates * _TRAINING_GROWTH))
        history = np.array(self._history)
        arms, rewards, contexts = history[:, 0].astype(np.int64), history[:, 1].copy(), history[:, 2:]
        layers, state = self._trained_layers(arms, rewards, contexts), self._untrained_state()
        Call(_replay, state, arms, rewards, np.ascontiguousarray(self._features(layers, contexts))).run()
        with uninterrupted():  # The model is for these layers' features, and no others.
            self._layers, self.state = layers, state

    def learned_outside_state(self) -> dict[str, Array]:
        layers = {f"layer{depth}": layer for depth, layer in enumerate(self._layers)}
        clock = np.array([self._updates, self._next_training])
        return {"history": np.array(self._history), "clock": clock, **layers}

    def restore_outside_state(self, memory: dict[str, Array]) -> None:
        self._history.extend(memory["history"])
        self._updates, self._next_training = memory["clock"].tolist()
        if "layer0" in memory:
            self._layers = [memory[f"layer{depth}"] for depth in range(len(self._widths) + 1)]

    def checked_context(self, context: Any) -> Any:
        """Also leaves the features in the state, since every use of the state begins here."""
        context = super().checked_context(context)
        self.state.inner.context[:, 0] = self._features(self._layers, context[None])[0]
        return context

    def _untrained_state(self) -> SamplingOnFeatures:
        size = self.context_size + self._widths[-1]
        model = new_ridge(self.n_arms, size, self._ridge, 1.0, shared=False, intercept=True, adaptive=True)
        return SamplingOnFeatures(DisjointSampling(model, self._scale), new_turn(1, size))

    def _features(self, layers: list[Array], contexts: Array) -> Array:
        if not layers:
            return np.concatenate([contexts, np.zeros((len(contexts), self._widths[-1]))], axis=1)
        return np.concatenate([contexts, _last_hidden(layers, contexts)], axis=1)

    def _trained_layers(self, arms: Array, rewards: Array, contexts: Array) -> list[Array]:
        import torch

        # PyTorch's own generator is global, so all the randomness comes from the agent's.
        rng = self._generator(self._updates)
        shapes = pairwise([self.context_size, *self._widths, self.n_arms])
        start = self._layers or [
            rng.normal(0, (inputs + 1) ** -0.5, (inputs + 1, outputs)) for inputs, outputs in shapes
        ]
        layers = [torch.tensor(layer, requires_grad=True) for layer in start]
        optimiser = torch.optim.Adam(layers, self._learning_rate)
        targets = (rewards - rewards.mean()) / (rewards.std() or 1.0)
        with torch.enable_grad():
            for rows in rng.integers(len(arms), size=(self._train_steps, _BATCH_SIZE)):
                outputs = _affine(layers[-1], _last_hidden(layers, torch.from_numpy(contexts[rows])))
                errors = outputs.gather(1, torch.from_numpy(arms[rows, None])) - torch.from_numpy(
                    targets[rows, None]
                )
                optimiser.zero_grad()
                errors.square().mean().backward()
                optimiser.step()
        return [layer.detach().numpy() for layer in layers]


def _last_hidden(layers: list[Any], values: Any) -> Any:
    """Works on tensors to train, and on arrays, which are much quicker for one row, to act."""
    for layer in layers[:-1]:
        values = _affine(layer, values).clip(min=0)
    return values


def _affine(layer: Any, values: Any) -> Any:
    return values @ layer[:-1] + layer[-1]
