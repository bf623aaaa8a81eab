"""Picks the quickest way to choose and to learn that a state allows, and binds it to the state's arrays."""

from functools import partial
from typing import Any

from bandit_gym.agents.engine import (
    argmax_lanes,
    argmax_single,
    learning,
    prune_beta,
    prune_index,
    sample_by_weight,
    scoring,
)
from bandit_gym.agents.engine.decision import Decision, Streams, drawn_by_scorer, new_decision
from bandit_gym.agents.engine.promises import has_steady_scores, promised, rising
from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.core.jit.call import LANE_COUNTS, Call, Constant, invoke
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import STRIDE
from bandit_gym.core.jit.vectors import WORD
from bandit_gym.core.lanes import Array, Turn, chosen_arm
from bandit_gym.core.random import NOTHING


def arms_scored(state: Any, n_arms: int, in_turn: bool) -> int:
    """Roughly how many full scores a decision costs on tiles, with the shortcuts that `bind` takes."""
    if prune_beta.suits(state, n_arms, STRIDE):
        return min(n_arms, 8 + n_arms // 4)
    if in_turn and prune_index.suits(state, n_arms):
        return 24 + n_arms // 5
    return 1 if has_steady_scores(state) else n_arms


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
        pruning = prune_beta.new_pruning(n_arms, lanes)
        return (
            call(prune_beta.choose, state, n_arms, streams, decision, pruning, turn),
            call(learning.and_renew_bounds, state, pruning, turn),
        )
    if lanes > 1 and in_turn and prune_index.suits(state, n_arms):
        decision = new_decision(state, n_arms, lanes)
        listed = prune_index.new_shortlist(state, n_arms, decision)
        return (
            call(prune_index.choose, state, n_arms, streams, decision, listed, turn),
            call(learning.and_renew_shortlist, state, listed, turn),
        )
    return bind_in_words(state, n_arms, streams, turn)


def bind_in_words(state: Any, n_arms: int, streams: Streams, turn: Turn) -> tuple[Call, Call]:
    """`bind`, without the shortcuts that a GPU thread cannot take: it holds only 64-bit numbers."""
    lanes = len(turn.arm)
    if not has_steady_scores(state) or (lanes == 1 and n_arms <= WORD):
        return bind_choice(state, n_arms, streams, turn), bind_learning(state, turn)
    decision, call = new_decision(state, n_arms, lanes), partial(Call, lanes=lanes)
    if lanes > 1:
        return (
            call(argmax_lanes.choose_steadily, state, _unrolled(n_arms, lanes), streams, decision, turn),
            call(learning.and_follow_leaders, state, decision, turn),
        )
    groups = argmax_single.new_groups(n_arms)
    return (
        call(argmax_single.choose_steadily, state, n_arms, streams, decision, groups, turn),
        call(learning.and_follow_single_leader, state, n_arms, decision, groups, turn),
    )


def bind_choice(
    state: Any, n_arms: int, streams: Streams, turn: Turn, available: Array | None = None
) -> Call:
    """With one lane, `available` may hold a 0 or 1 for each arm, and may change between calls."""
    decision = new_decision(state, n_arms, len(turn.arm), available)
    choose = _bind_bare_choice(state, n_arms, streams, decision, turn)
    return Call(_choose_and_note, choose, state, turn) if defines(state, State.note_pending) else choose


def withdraw(state: Any, streams: Streams, turn: Turn) -> None:
    """Tell a one-lane state that no reward will come for a choice of the turn's arm."""
    if defines(state, State.note_pending):
        Call(_withdraw, state, streams.key, turn).run()


def _bind_bare_choice(state: Any, n_arms: int, streams: Streams, decision: Decision, turn: Turn) -> Call:
    lanes = len(turn.arm)
    arguments = state, n_arms, streams, decision
    if defines(state, State.weight) and lanes == 1:
        return Call(sample_by_weight.draw_single, *arguments, turn, lanes=1)
    if defines(state, State.weight):
        totals, is_noted = sample_by_weight.new_totals(lanes), Constant(not defines(state, State.observe))
        return Call(sample_by_weight.draw, *arguments, totals, is_noted, turn, lanes=lanes)
    if lanes == 1:
        return Call(argmax_single.choose, *arguments, argmax_single.new_groups(n_arms), turn, lanes=1)
    if drawn_by_scorer(state) != NOTHING:
        return Call(argmax_lanes.choose, *arguments, turn, lanes=lanes)
    return Call(
        argmax_lanes.choose_at_once, state, _unrolled(n_arms, lanes), *arguments[2:], turn, lanes=lanes
    )


def _unrolled(n_arms: int, lanes: int) -> int:
    """A few arms are compiled in where there are many runs, for loops that short spend much on counting."""
    return Constant(n_arms) if n_arms <= scoring.MOST_ROWS and lanes == LANE_COUNTS[-1] else n_arms


def bind_learning(state: Any, turn: Turn) -> Call:
    lanes = len(turn.arm)
    if defines(state, State.learn):
        return Call(learning.at_once, state, turn, lanes=lanes)
    if promised(state, rising):
        return Call(learning.in_vectors, state, turn, lanes=lanes)
    # Told that they cover one tile, LLVM would unroll the plain loops of `settle`, and not vectorise them.
    return Call(
        learning.by_lane, state, turn, lanes=lanes, loosely=lanes == STRIDE and defines(state, State.settle)
    )


def bind_scores(state: Any, n_arms: int, streams: Streams, turn: Turn) -> tuple[Call, Array]:
    """A call that writes the scores or weights that a one-lane state's next decision will see."""
    decision = new_decision(state, n_arms, 1)
    write = sample_by_weight.write_weights if defines(state, State.weight) else argmax_single.write_scores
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
