"""Turns an agent's few scalar methods into decisions on all lanes.

A state chooses by `score(arm, lane, rng)` (the largest is played) or by `weight(arm, lane)` (arms
are drawn in proportion). It learns by `observe(arm, lane, reward)`, by `observe_weighted` with the
propensity as well, or by `learn(turn)` for all lanes at once. The default methods below are
optional, as is `note_pending(arm, lane, change)`, for a state that counts the choices which await
their rewards. Ties, retries of rejected samples and the order of the loops belong to the engine.
"""

from functools import partial
from typing import Any

from bandit_gym.agents.engine import (
    argmax_lanes,
    argmax_single,
    prune_beta,
    prune_index,
    sample_by_weight,
    scoring,
)
from bandit_gym.agents.engine.decision import Decision, Streams, new_decision
from bandit_gym.agents.engine.promises import draws as draws
from bandit_gym.agents.engine.promises import plain_beta as plain_beta
from bandit_gym.agents.engine.promises import promised
from bandit_gym.agents.engine.promises import rising as rising
from bandit_gym.agents.engine.promises import steady as steady
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.call import LANE_COUNTS, Call, Constant, invoke
from bandit_gym.core.jit.kernel import default_method, kernel
from bandit_gym.core.jit.simd import STRIDE, each_in_half_vector, each_in_two_vectors, each_scattering_lane
from bandit_gym.core.jit.vectors import WORD
from bandit_gym.core.lanes import Array, Turn, chosen_arm
from bandit_gym.core.random.rng import NOTHING, ONE_TRY


@default_method
def exploration(self: Any, lane: int) -> float:
    """The chance of ignoring the scores and playing any arm."""
    return 0.0


@default_method
def prepare(self: Any, context: Array, keys: Array) -> None:
    """Work before a decision, on the `[feature, lane]` contexts. `Rng(keys[lane], EXACT)` may draw."""


@default_method
def foresee(self: Any, context: Array, keys: Array, every_arm: bool) -> None:
    """`prepare`. Unless `every_arm` is needed, it may leave too low the score of an arm that cannot win."""
    self.prepare(context, keys)


@default_method
def observe_weighted(self: Any, arm: int, lane: int, reward: float, propensity: float) -> None:
    self.observe(arm, lane, reward)


@default_method
def settle(self: Any, lanes: range) -> None:
    """Work after `observe` that touches every arm, or that is quicker for these lanes together."""


def check_methods(state: Any) -> None:
    for ways in (("score", "weight"), ("observe", "observe_weighted", "learn")):
        if sum(hasattr(state, way) for way in ways) != 1:
            raise InputError(f"{type(state).__name__} needs just one of the methods {', '.join(ways)}")
    if hasattr(state, "observe_weighted") and not hasattr(state, "weight"):
        raise InputError(f"{type(state).__name__} has observe_weighted, which needs weight in place of score")


def arms_scored(state: Any, n_arms: int, in_turn: bool) -> int:
    """Roughly how many full scores a decision costs on tiles, with the shortcuts that `bind` takes."""
    if prune_beta.suits(state, n_arms, STRIDE):
        return min(n_arms, 8 + n_arms // 4)
    if in_turn and prune_index.suits(state, n_arms):
        return 24 + n_arms // 5
    return 1 if promised(state, steady) else n_arms


def bind(state: Any, n_arms: int, streams: Streams, turn: Turn, in_turn: bool = True) -> tuple[Call, Call]:
    """The calls that write each lane's arm into `turn`, and that learn from its arm and reward.

    Nothing else may change the state, unless the streams then start again.

    Args:
        in_turn: whether each choice is learned from before the next.
    """
    lanes = len(turn.arm)
    call = partial(Call, lanes=lanes)
    if prune_beta.suits(state, n_arms, lanes):
        decision = new_decision(state, n_arms, lanes, packed=True)
        contest = prune_beta.new_contest(n_arms, lanes)
        return (
            call(prune_beta.choose, state, n_arms, streams, decision, contest, turn),
            call(_learn_and_outline, state, contest, turn),
        )
    if lanes > 1 and in_turn and prune_index.suits(state, n_arms):
        decision = new_decision(state, n_arms, lanes)
        listed = prune_index.new_shortlist(state, n_arms, decision)
        return (
            call(prune_index.choose, state, n_arms, streams, decision, listed, turn),
            call(_learn_and_copy, state, listed, turn),
        )
    return bind_in_words(state, n_arms, streams, turn)


def bind_in_words(state: Any, n_arms: int, streams: Streams, turn: Turn) -> tuple[Call, Call]:
    """`bind`, without the shortcuts that a GPU thread cannot take: it holds only 64-bit numbers."""
    lanes = len(turn.arm)
    if not promised(state, steady) or (lanes == 1 and n_arms <= WORD):
        return bind_choice(state, n_arms, streams, turn), bind_learning(state, turn)
    decision, call = new_decision(state, n_arms, lanes), partial(Call, lanes=lanes)
    if lanes > 1:
        return (
            call(argmax_lanes.choose_steadily, state, _unrolled(n_arms, lanes), streams, decision, turn),
            call(_learn_and_follow, state, decision, turn),
        )
    groups = argmax_single.new_groups(n_arms)
    return (
        call(argmax_single.choose_steadily, state, n_arms, streams, decision, groups, turn),
        call(_learn_and_follow_alone, state, n_arms, decision, groups, turn),
    )


def bind_choice(
    state: Any, n_arms: int, streams: Streams, turn: Turn, available: Array | None = None
) -> Call:
    """With one lane, `available` may hold a 0 or 1 for each arm, and may change between calls."""
    decision = new_decision(state, n_arms, len(turn.arm), available)
    choose = _bind_bare_choice(state, n_arms, streams, decision, turn)
    return Call(_choose_and_note, choose, state, turn) if hasattr(state, "note_pending") else choose


def withdraw(state: Any, streams: Streams, turn: Turn) -> None:
    """Tell a one-lane state that no reward will come for a choice of the turn's arm."""
    if hasattr(state, "note_pending"):
        Call(_withdraw, state, streams.key, turn).run()


def _bind_bare_choice(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> Call:
    lanes = len(turn.arm)
    arguments = state, n_arms, streams, decision
    if hasattr(state, "weight") and lanes == 1:
        return Call(sample_by_weight.draw_alone, *arguments, turn, lanes=1)
    if hasattr(state, "weight"):
        totals, is_noted = sample_by_weight.new_totals(lanes), Constant(not hasattr(state, "observe"))
        return Call(sample_by_weight.draw, *arguments, totals, is_noted, turn, lanes=lanes)
    if lanes == 1:
        return Call(argmax_single.choose, *arguments, argmax_single.new_groups(n_arms), turn, lanes=1)
    if promised(state, draws) != NOTHING:
        return Call(argmax_lanes.choose, *arguments, turn, lanes=lanes)
    return Call(
        argmax_lanes.choose_at_once, state, _unrolled(n_arms, lanes), *arguments[2:], turn, lanes=lanes
    )


def _unrolled(n_arms: int, lanes: int) -> int:
    """A few arms are compiled in where there are many runs, for loops that short spend much on counting."""
    return Constant(n_arms) if n_arms <= scoring.MOST_ROWS and lanes == LANE_COUNTS[-1] else n_arms


def bind_learning(state: Any, turn: Turn) -> Call:
    lanes = len(turn.arm)
    if hasattr(state, "learn"):
        return Call(_learn_together, state, turn, lanes=lanes)
    if promised(state, rising):
        return Call(_learn_in_vectors, state, turn, lanes=lanes)
    # Told that they cover one tile, LLVM would unroll the plain loops of `settle`, and not vectorise them.
    return Call(_learn, state, turn, lanes=lanes, loosely=lanes == STRIDE and hasattr(state, "settle"))


def bind_scores(state: Any, n_arms: int, streams: Streams, turn: Turn) -> tuple[Call, Array]:
    """A call that writes the scores or weights that a one-lane state's next decision will see."""
    decision = new_decision(state, n_arms, 1)
    write = sample_by_weight.write_weights if hasattr(state, "weight") else argmax_single.write_scores
    return Call(write, state, n_arms, streams, decision, turn, lanes=1), decision.scores[:n_arms]


@kernel
def _choose_and_note(choose: int, state: Any, turn: Turn) -> None:
    invoke(choose)
    for lane in range(len(turn.arm)):
        state.note_pending(chosen_arm(turn, lane), lane, 1.0)


@kernel
def _withdraw(state: Any, keys: Array, turn: Turn) -> None:
    state.prepare(turn.context, keys)
    state.note_pending(chosen_arm(turn, 0), 0, -1.0)


@kernel
def _learn_together(state: Any, turn: Turn) -> None:
    state.learn(turn)


@kernel
def _learn(state: Any, turn: Turn) -> None:
    each_scattering_lane(len(turn.arm), observe, (state, turn))
    state.settle(range(len(turn.arm)))


@kernel
def _learn_in_vectors(state: Any, turn: Turn) -> None:
    """`_learn`, for an `observe` that is known to vectorise. Its divisions then go four at a time."""
    each_in_half_vector(len(turn.arm), observe, (state, turn))
    state.settle(range(len(turn.arm)))


@kernel
def _learn_and_follow(state: Any, decision: Decision, turn: Turn) -> None:
    each_scattering_lane(len(turn.arm), _observe_and_note, (state, decision, turn))
    state.settle(range(len(turn.arm)))
    each_in_two_vectors(len(turn.arm), argmax_lanes.follow, (decision, turn))


@kernel
def _observe_and_note(lane: int, state: Any, decision: Decision, turn: Turn) -> None:
    decision.latest[lane] = scoring.score(state, decision, observe(lane, state, turn), lane, ONE_TRY)


@kernel
def _learn_and_follow_alone(
    state: Any, n_arms: int, decision: Decision, groups: argmax_single.Groups, turn: Turn
) -> None:
    _learn(state, turn)
    argmax_single.follow(state, n_arms, decision, groups, turn)


@kernel
def _learn_and_outline(state: Any, contest: prune_beta.Contest, turn: Turn) -> None:
    _learn(state, turn)
    prune_beta.follow(state, contest, turn)


@kernel
def _learn_and_copy(state: Any, listed: prune_index.Shortlist, turn: Turn) -> None:
    each_in_half_vector(len(turn.arm), _observe_and_copy, (state, listed, turn))
    state.settle(range(len(turn.arm)))


@kernel
def _observe_and_copy(lane: int, state: Any, listed: prune_index.Shortlist, turn: Turn) -> None:
    prune_index.follow(observe(lane, state, turn), lane, listed)


@kernel
def observe(lane: int, state: Any, turn: Turn) -> int:
    """Return the arm."""
    arm = chosen_arm(turn, lane)
    state.observe_weighted(arm, lane, turn.reward[lane], turn.propensity[lane])
    return arm
