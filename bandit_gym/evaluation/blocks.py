"""A block: some consecutive runs of one agent. It is the unit that is played, sent away and kept."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

from bandit_gym.core.checks import InputError
from bandit_gym.evaluation.plan import Plan
from bandit_gym.evaluation.metrics.recorder import Batch

type Report = Callable[[int], object]  # It is told of further steps that have been played.
type Batches = Generator[Batch, None, None]


def unreported(steps: int) -> None:
    pass


class Loop(NamedTuple):
    """One way of playing agents.

    Attributes:
        divide: from an agent and a plan to the runs of each block.
        play_batch: from an agent, a plan, some runs and a `Report` to their batch, in any process.
        play_here: from blocks, a number of workers and a `Report` to their batches, in order.
        admit: from an entrant and a plan to the agent that those take. It may refuse the entrant.
    """

    divide: Callable[[Any, Plan], list[range]]
    play_batch: Callable[[Any, Plan, range, Report], Batch]
    play_here: Callable[[Sequence["Block"], int, Report], Batches]
    admit: Callable[[Any, Plan], Any] = lambda entrant, plan: entrant


class Block(NamedTuple):
    name: str
    entrant: Any
    plan: Plan
    loop: Loop
    runs: range

    @property
    def steps(self) -> int:
        return len(self.runs) * self.plan.arena.horizon

    def play(self, report: Report = unreported) -> Batch:
        try:
            return self.loop.play_batch(self.entrant, self.plan, self.runs, report)
        except InputError as error:
            raise InputError(f"agent {self.name!r}: {error}") from error


def one_by_one(blocks: Sequence[Block], workers: int, report: Report) -> Batches:
    """A `play_here` for loops that gain nothing from more workers."""
    for block in blocks:
        yield block.play(report)
