"""The settings of an evaluation, and how its runs divide into batches."""

from dataclasses import dataclass

from bandit_gym.core.jit.vectors import padded
from bandit_gym.core.lanes import Array
from bandit_gym.evaluation.spec import Arena
from bandit_gym.evaluation.delay import Feedback

_MOST_BATCHES = 256
_MOST_CELLS = 2**19


@dataclass(frozen=True)
class Plan:
    arena: Arena
    runs: int
    seed: int
    steps: Array
    trace: bool
    feedback: Feedback

    def batches(self, worthwhile_runs: int, lanes: int = 1) -> list[range]:
        """Whole blocks of lanes, enough to repay a batch's set-up, within a bound on its memory.

        The number of workers plays no part, so sums are always taken in the same order.
        """
        size = max(worthwhile_runs, self.runs // _MOST_BATCHES)
        size = min(size, _MOST_CELLS // self.arena.n_actions)
        count = -(-self.runs // max(size, lanes))
        count = 1 << (count - 1).bit_length()  # Equal blocks, in a number that cores are likely to divide.
        size = padded(-(-self.runs // count), lanes)
        return [range(first, min(first + size, self.runs)) for first in range(0, self.runs, size)]

    def batch_bytes(self, runs: range) -> int:
        """About the most that the batch of these runs takes."""
        a_run = 48 + 12 * self.arena.horizon * self.trace
        return 40 * len(self.steps) + 16 * self.arena.n_actions + a_run * len(runs)
