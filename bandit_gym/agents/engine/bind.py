"""Picks the quickest way to choose and to learn that a state allows, and binds it to the state's arrays."""

from functools import partial
from typing import Any, NamedTuple

from bandit_gym.agents.engine import (
    argmax_lanes,
    argmax_single,
    learning,
    prune_beta,
    prune_index,
    sample_by_weight,
)
from bandit_gym.agents.engine.decision import Decision, Streams, new_decision
from bandit_gym.agents.engine.promises import draws, has_steady_scores, promised, rising
from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.core.jit.call import Call, Constant, invoke
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import STRIDE
from bandit_gym.core.lanes import Array, Turn, chosen_arm
from bandit_gym.core.random import NOTHING


class Workload(NamedTuple):
    """What decides whether a shortcut applies, and whether it pays."""

    horizon: int
    effort: int = 1  # The agent's.
    in_turn: bool = True  # Whether each choice is learned from before the next.
    takes_every_shortcut: bool = False  # Even those that do not pay: to check a state's promises.


def arms_scored(state: Any, n_arms: int, workload: Workload) -> int:
    """Roughly how many full scores a decision costs, with the shortcuts that `bind` takes on tiles."""
    if _prunes_beta(state, n_arms, STRIDE, workload):
        return min(n_arms, 8 + n_arms // 4)
    if _prunes_index(state, n_arms, workload):
        return 24 + n_arms // 5
    return 1 if keeps_leaders(state, n_arms, workload) or keeps_single_leader(state, n_arms) else n_arms


def keeps_leaders(state: Any, n_arms: int, workload: Workload) -> bool:
    pays = workload.takes_every_shortcut or argmax_lanes.steadiness_pays(n_arms, workload.horizon)
    return pays and has_steady_scores(state)


def keeps_single_leader(state: Any, n_arms: int) -> bool:
    return n_arms >= argmax_single.FEWEST_STEADY_ARMS and has_steady_scores(state)


def _prunes_beta(state: Any, n_arms: int, lanes: int, workload: Workload) -> bool:
    pays = workload.takes_every_shortcut or prune_beta.pays(n_arms, workload.horizon)
    return pays and prune_beta.suits(state, n_arms, lanes)


def _prunes_index(state: Any, n_arms: int, workload: Workload) -> bool:
    pays = workload.takes_every_shortcut or prune_index.pays(n_arms, workload.horizon, workload.effort)
    return pays and workload.in_turn and prune_index.suits(state, n_arms)


def bind(state: Any, n_arms: int, streams: Streams, turn: Turn, workload: Workload) -> tuple[Call, Call]:
    """The calls that write each lane's arm into `turn`, and that learn from its arm and reward.

    Nothing else may change the state, unless the streams then start again.
    """
    lanes = len(turn.arm)
    call = partial(Call, lanes=lanes)
    if _prunes_beta(state, n_arms, lanes, workload):
        decision = new_decision(state, n_arms, lanes, packed=True)
        pruning = prune_beta.new_pruning(n_arms, lanes)
        return (
            call(prune_beta.choose, state, n_arms, streams, decision, pruning, turn),
            call(learning.and_renew_bounds, state, pruning, turn),
        )
    if lanes > 1 and _prunes_index(state, n_arms, workload):
        decision = new_decision(state, n_arms, lanes)
        listed = prune_index.new_shortlist(state, n_arms, decision)
        return (
            call(prune_index.choose, state, n_arms, streams, decision, listed, turn),
            call(learning.and_renew_shortlist, state, listed, turn),
        )
    if lanes > 1 and keeps_leaders(state, n_arms, workload):
        decision = new_decision(state, n_arms, lanes)
        return (
            call(argmax_lanes.choose_steadily, state, n_arms, streams, decision, turn),
            call(learning.and_follow_leaders, state, decision, turn),
        )
    return bind_in_words(state, n_arms, streams, turn)


def bind_in_words(state: Any, n_arms: int, streams: Streams, turn: Turn) -> tuple[Call, Call]:
    """`bind`, without the shortcuts that a GPU thread cannot take: it holds one lane, of 64-bit numbers."""
    if len(turn.arm) > 1 or not keeps_single_leader(state, n_arms):
        return bind_choice(state, n_arms, streams, turn), bind_learning(state, turn)
    decision, groups = new_decision(state, n_arms, 1), argmax_single.new_groups(n_arms)
    return (
        Call(argmax_single.choose_steadily, state, n_arms, streams, decision, groups, turn, lanes=1),
        Call(learning.and_follow_single_leader, state, n_arms, decision, groups, turn, lanes=1),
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
    if promised(state, draws) == NOTHING and argmax_lanes.streaming_pays(n_arms):
        return Call(argmax_lanes.choose_streaming, *arguments, turn, lanes=lanes)
    return Call(argmax_lanes.choose, *arguments, turn, lanes=lanes)


def bind_learning(state: Any, turn: Turn) -> Call:
    lanes = len(turn.arm)
    if defines(state, State.learn):
        return Call(learning.at_once, state, turn, lanes=lanes)
    vectorises = Constant(bool(promised(state, rising)))
    # Told that they cover one tile, LLVM would unroll the plain loops of `settle`, and not vectorise them.
    loosely = lanes == STRIDE and defines(state, State.settle) and not vectorises
    return Call(learning.by_lane, state, turn, vectorises, lanes=lanes, loosely=loosely)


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
