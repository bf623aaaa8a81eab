"""The settings of an evaluation, and how its runs divide into blocks."""

from dataclasses import dataclass

from bandit_gym.core.jit.vectors import padded
from bandit_gym.core.lanes import Array
from bandit_gym.evaluation.delay import Delay
from bandit_gym.evaluation.spec import EnvironmentSpec

_MOST_BLOCKS = 256
_MOST_CELLS = 2**19


@dataclass(frozen=True)
class Plan:
    spec: EnvironmentSpec
    runs: int
    seed: int
    steps: Array
    trace: bool
    delay: Delay

    def split_runs(self, worthwhile_runs: int, lanes: int = 1) -> list[range]:
        """The runs of each block: a multiple of `lanes`, enough to repay its set-up, and bounded in memory.

        The number of workers plays no part, so sums are always taken in the same order.
        """
        size = max(worthwhile_runs, self.runs // _MOST_BLOCKS)
        size = min(size, _MOST_CELLS // self.spec.n_actions)
        count = -(-self.runs // max(size, lanes))
        count = 1 << (count - 1).bit_length()  # Equal blocks, in a number that cores are likely to divide.
        size = padded(-(-self.runs // count), lanes)
        return [range(first, min(first + size, self.runs)) for first in range(0, self.runs, size)]

    def stats_bytes(self, runs: range) -> int:
        """About the most that the statistics of these runs take."""
        a_run = 48 + 12 * self.spec.horizon * self.trace
        return 40 * len(self.steps) + 16 * self.spec.n_actions + a_run * len(runs)
