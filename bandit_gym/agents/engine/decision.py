"""What every way of choosing shares: the random streams, the working space, and exploration."""

from typing import Any, NamedTuple

import numpy as np

from bandit_gym.agents.engine import prune_linear
from bandit_gym.agents.engine.promises import draws, promised
from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.agents.engine.rejection_guard import scorer_of
from bandit_gym.core.jit.call import Constant
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import STRIDE, each_in_two_vectors, each_lane
from bandit_gym.core.jit.vectors import WORD, padded
from bandit_gym.core.lanes import Array, PerRun, Turn, zeros
from bandit_gym.core.random.rng import AGENT, EXACT, NOTHING, Rng, step_key, stream, unit

POINTS_AHEAD = 256
MOST_TILED_ARMS = 2**15 - 1  # A tile counts its leaders in 16 bits.


class Streams(NamedTuple):
    """Each run's random stream, and the position in it."""

    key: PerRun
    acts: Array


class Points(NamedTuple):
    """Random points drawn ahead, for some cells."""

    draw: int  # Which of each generator's points they are, or `NOTHING`.
    high_bits: Array
    low_bits: Array
    depth: Array
    sine: Array
    cosine: Array


class Decision(NamedTuple):
    """Working space for one decision on each lane."""

    key: PerRun
    lottery: PerRun  # Random bits. The high ones decide whether to explore, and the low 32 pick an arm.
    leader: PerRun
    best: PerRun
    runner_up: PerRun  # At least the best score of any arm but the leader.
    scores: Array  # A cell for each [arm, lane], flat, and padded with −∞ to whole words.
    counts: Array  # For each cell, how many arms up to its own matched the best so far; narrowed by tiles.
    outdone: Array  # How many of those a later score beat.
    waiting: Array  # The cells whose samples were rejected.
    latest: Array  # New scores, of those cells or of the arms just observed.
    vectorises: int  # Whether the score is known to.
    scorer: Any  # It calls the state's `prepare` and `score`.
    points: Points
    available: Array  # Empty, unless some arms of a single lane are masked.


def new_streams(lanes: int) -> Streams:
    return Streams(zeros(lanes, dtype=np.uint64), np.zeros(1, np.int64))


def new_decision(
    state: Any, n_arms: int, lanes: int, available: Array | None = None, *, packed: bool = False
) -> Decision:
    """Tiles draw their points ahead. A single lane does so only if its draws are `packed`."""
    assert lanes == 1 or not lanes % STRIDE, "lanes go in whole tiles"
    assert lanes == 1 or n_arms <= MOST_TILED_ARMS or defines(state, State.weight)
    scores = zeros(padded(n_arms * lanes, WORD) + 1)  # Never as long as a lane axis.
    scores[n_arms * lanes :] = -np.inf
    is_pruned = prune_linear.suits(state)
    draw = NOTHING if is_pruned else promised(state, draws) or NOTHING  # That pruning draws for itself.
    tiled = lanes if lanes > 1 else 0
    room = zeros(5, POINTS_AHEAD // 2 if draw and (tiled or packed) else 0)
    return Decision(
        key=zeros(lanes, dtype=np.uint64),
        lottery=zeros(lanes, dtype=np.int64),
        leader=zeros(lanes, dtype=np.int64),
        best=zeros(lanes),
        runner_up=zeros(lanes),
        scores=scores,
        counts=zeros(tiled * n_arms + 1, dtype=np.int16),
        outdone=zeros(tiled, dtype=np.int16),
        waiting=np.empty(len(scores) + STRIDE, np.int64),
        latest=np.empty(len(scores) + STRIDE),
        vectorises=Constant(promised(state, draws) is not None),
        scorer=prune_linear.new_scorer(state, n_arms, lanes) if is_pruned else scorer_of(state),
        points=Points(Constant(draw), *room[:2].view(np.int32), *room[2:].view(np.float32)),
        available=np.zeros(0, np.int64) if available is None else available,
    )


@kernel
def each_in_tile(decision: Decision, function: Any, arguments: Any) -> None:
    """For a function of a lane's offset that calls the state's `score` or `weight`."""
    if decision.vectorises:
        each_in_two_vectors(STRIDE, function, arguments)
    else:
        each_lane(STRIDE, function, arguments)


@kernel
def seed_streams(streams: Streams, seeds: Array) -> None:
    streams.acts[0] = 0
    for lane in range(len(seeds)):
        streams.key[lane] = stream(seeds[lane], AGENT)


@kernel
def begin(state: Any, streams: Streams, decision: Decision, turn: Turn, every_arm: bool) -> None:
    """Unless `every_arm` is needed, an arm that cannot win may get too low a score."""
    each_in_two_vectors(len(turn.arm), draw_lots, (streams, decision, streams.acts[0]))
    decision.scorer.prepare(state, turn.context, decision.key, every_arm)


@kernel
def draw_lots(lane: int, streams: Streams, decision: Decision, acts: int) -> None:
    key = decision.key[lane] = step_key(streams.key[lane], acts)
    decision.lottery[lane] = np.int64(Rng(key, EXACT).bits(0))


@kernel
def pick(lottery: int, count: int) -> int:
    """Uniform on 0, …, count − 1, each to within 2⁻³²."""
    product = np.uint64(np.uint32(lottery)) * np.uint64(np.uint32(count))
    return int(np.int64(product >> np.uint64(32)))


@kernel
def explores(state: Any, lottery: int, lane: int) -> bool:
    chance: float = state.exploration(lane)
    return (chance > 0.0) & (unit(np.uint64(lottery)) < chance)


@kernel
def lead_or_explore(lane: int, state: Any, n_arms: int, decision: Decision, turn: Turn) -> None:
    lottery, leader = decision.lottery[lane], decision.leader[lane]
    turn.arm[lane] = pick(lottery, n_arms) if explores(state, lottery, lane) else leader
