"""Rewards that reach an agent late, or in batches: a queue for each of the two kinds of loop."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents import Actor
from bandit_gym.core import checks
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.call import Call, invoke
from bandit_gym.core.jit.kernel import compiled, kernel
from bandit_gym.core.lanes import Array, Turn, zeros
from bandit_gym.evaluation.spec import EnvironmentSpec

MAX_QUEUE_BYTES = 2**28


@compiled
class Delay(NamedTuple):
    """Each `batch_size` steps make a batch, which arrives `steps` steps after its last."""

    steps: int = 0
    batch_size: int = 1

    def arrives_after(self, played: int) -> bool:
        """Whether the oldest batch is due, once this many steps have been played."""
        return played > self.steps and (played - self.steps) % self.batch_size == 0

    def most_waiting(self) -> int:
        return self.steps + self.batch_size


NO_DELAY = Delay()


def checked_delay(steps: Any, batch_size: Any, spec: EnvironmentSpec) -> Delay:
    delay = Delay(
        checks.whole("delay", steps, 0, checks.MAX_HORIZON),
        checks.whole("batch_size", batch_size, 1, checks.MAX_HORIZON),
    )
    if delay.most_waiting() > spec.horizon:
        raise InputError(
            f"with delay {delay.steps:,} and batch_size {delay.batch_size:,}, no feedback arrives in "
            f"{spec.horizon:,} steps; keep their sum within the horizon"
        )
    if queue_bytes(delay, spec.context_size) > MAX_QUEUE_BYTES:
        raise InputError(
            f"the feedback of {delay.most_waiting():,} steps would take over {MAX_QUEUE_BYTES >> 20} MiB "
            "a run; give a smaller delay or batch_size"
        )
    return delay


def queue_bytes(delay: Delay, features: int) -> int:
    """What one run's waiting arms, rewards, propensities and contexts take."""
    return 0 if delay == NO_DELAY else 8 * (3 + features) * delay.most_waiting()


def delay_note(delay: Delay) -> str:
    steps, size = delay
    batches = f" in batches of {size:,} steps" if size > 1 else ""
    late = f" {steps:,} step{'s' * (steps > 1)} late" if steps else ""
    return f"Feedback reached the agents{batches}{',' if batches and late else ''}{late}."


type _Words = tuple[Array, ...]  # A turn's arrays, as flat rows of 64-bit words.


def delayed_learning(delay: Delay, learn: Call, turn: Turn, steps_played: Array) -> Call:
    """Stands in for `learn`, after the step has been counted. It leaves `turn` as it found it."""
    if delay == NO_DELAY:
        return learn
    arrays = turn.arm, turn.reward, turn.propensity, turn.context
    words = tuple(array.reshape(-1).view(np.int64) for array in arrays)
    ring = tuple(zeros(delay.most_waiting(), len(row), dtype=np.int64) for row in words)
    return Call(_relay, delay, ring, words, learn, steps_played)


@kernel
def _relay(delay: Delay, ring: _Words, turn: _Words, learn: int, steps_played: Array) -> None:
    steps, slots = steps_played[0], delay.most_waiting()
    latest = (steps - 1) % slots
    _store(ring, latest, turn)
    if delay.arrives_after(steps):
        # The ring is just full, so the oldest turn follows the latest.
        for place in range(delay.batch_size):
            _load(ring, (steps + place) % slots, turn)
            invoke(learn)
        _load(ring, latest, turn)


@kernel
def _store(ring: _Words, slot: int, turn: _Words) -> None:
    for field in range(len(ring)):
        _copy(ring[field][slot], turn[field])


@kernel
def _load(ring: _Words, slot: int, turn: _Words) -> None:
    for field in range(len(ring)):
        _copy(turn[field], ring[field][slot])


@kernel
def _copy(target: Array, source: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]


class DelayedUpdates:
    """Stands in for an agent's `update` on the Gymnasium loop, and must follow each `act`."""

    def __init__(self, delay: Delay, agent: Actor) -> None:
        self._delay, self._agent, self._steps = delay, agent, 0
        self._waiting: deque[tuple[Any, float, Any, dict[str, float]]] = deque()

    def __call__(self, arm: Any, reward: float, context: Any) -> None:
        self._waiting.append((arm, reward, context, _weighting(self._agent)))
        self._steps += 1
        if self._delay.arrives_after(self._steps):
            for _ in range(self._delay.batch_size):
                *outcome, weighting = self._waiting.popleft()
                self._agent.update(*outcome, **weighting)


def _weighting(agent: Any) -> dict[str, float]:
    return {"propensity": agent.propensity} if getattr(agent, "needs_propensity", False) else {}
