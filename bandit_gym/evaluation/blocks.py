"""A block: some consecutive runs of one agent. It is the unit that is played, sent away and saved."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, Protocol

from bandit_gym.core.checks import InputError
from bandit_gym.evaluation.metrics.block_stats import BlockStats
from bandit_gym.evaluation.plan import Plan

type ReportProgress = Callable[[int], object]  # It is told of further steps that have been played.
type StatsInOrder = Generator[BlockStats, None, None]


def unreported(steps: int) -> None:
    pass


class Loop(NamedTuple):
    """One way of playing agents.

    Attributes:
        divide: from an agent and a plan to the runs of each block.
        play_block: from an agent, a plan, runs and a `ReportProgress` to their statistics, in any process.
        play_locally: from blocks, a number of workers and a `ReportProgress` to their statistics, in order.
        prepare: from the user's agent and a plan to the agent that those take. It may refuse the agent.
    """

    divide: Callable[[Any, Plan], list[range]]
    play_block: Callable[[Any, Plan, range, ReportProgress], BlockStats]
    play_locally: Callable[[Sequence["Block"], int, ReportProgress], StatsInOrder]
    prepare: Callable[[Any, Plan], Any] = lambda agent, plan: agent


class Block(NamedTuple):
    name: str
    agent: Any
    plan: Plan
    loop: Loop
    runs: range

    @property
    def steps(self) -> int:
        return len(self.runs) * self.plan.spec.horizon

    def play(self, report: ReportProgress = unreported) -> BlockStats:
        try:
            return self.loop.play_block(self.agent, self.plan, self.runs, report)
        except InputError as error:
            raise InputError(f"agent {self.name!r}: {error}") from error


def one_by_one(blocks: Sequence[Block], workers: int, report: ReportProgress) -> StatsInOrder:
    """A `play_locally` for loops that gain nothing from more workers."""
    for block in blocks:
        yield block.play(report)


class BlockStore(Protocol):
    """Holds finished blocks, so that an interrupted evaluation can resume."""

    def has(self, block: Block) -> bool: ...

    def load(self, block: Block) -> BlockStats | None:
        """None for a block that has been damaged or removed."""

    def save(self, block: Block, stats: BlockStats) -> None: ...
