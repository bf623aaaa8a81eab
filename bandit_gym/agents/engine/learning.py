"""Hands each lane's reward to the state, and keeps the notes of the shortcuts up to date."""

from typing import Any

from bandit_gym.agents.engine import argmax_lanes, argmax_single, prune_beta, prune_index, scoring
from bandit_gym.agents.engine.decision import Decision
from bandit_gym.core.jit.kernel import kernel
from bandit_gym.core.jit.simd import each_in_half_vector, each_in_two_vectors, each_scattering_lane
from bandit_gym.core.lanes import Turn, chosen_arm
from bandit_gym.core.random.rng import ONE_TRY


@kernel
def at_once(state: Any, turn: Turn) -> None:
    state.learn(turn)


@kernel
def by_lane(state: Any, turn: Turn, vectorises: bool) -> None:
    """Where `observe` is known to vectorise, its divisions go four at a time."""
    if vectorises:
        each_in_half_vector(len(turn.arm), _observe, (state, turn))
    else:
        each_scattering_lane(len(turn.arm), _observe, (state, turn))
    state.settle(range(len(turn.arm)))


@kernel
def and_follow_leaders(state: Any, decision: Decision, turn: Turn) -> None:
    each_scattering_lane(len(turn.arm), _observe_and_note, (state, decision, turn))
    state.settle(range(len(turn.arm)))
    each_in_two_vectors(len(turn.arm), argmax_lanes.follow, (decision, turn))


@kernel
def _observe_and_note(lane: int, state: Any, decision: Decision, turn: Turn) -> None:
    decision.latest[lane] = scoring.score(state, decision, _observe(lane, state, turn), lane, ONE_TRY)


@kernel
def and_follow_single_leader(
    state: Any, n_arms: int, decision: Decision, groups: argmax_single.Groups, turn: Turn
) -> None:
    by_lane(state, turn, False)
    argmax_single.follow(state, n_arms, decision, groups, turn)


@kernel
def and_renew_bounds(state: Any, pruning: prune_beta.Pruning, turn: Turn) -> None:
    by_lane(state, turn, False)
    prune_beta.follow(state, pruning, turn)


@kernel
def and_renew_shortlist(state: Any, listed: prune_index.Shortlist, turn: Turn) -> None:
    each_in_half_vector(len(turn.arm), _observe_and_copy, (state, listed, turn))
    state.settle(range(len(turn.arm)))


@kernel
def _observe_and_copy(lane: int, state: Any, listed: prune_index.Shortlist, turn: Turn) -> None:
    prune_index.follow(_observe(lane, state, turn), lane, listed)


@kernel
def _observe(lane: int, state: Any, turn: Turn) -> int:
    """Return the arm."""
    arm = chosen_arm(turn, lane)
    state.observe_weighted(arm, lane, turn.reward[lane], turn.propensity[lane])
    return arm
