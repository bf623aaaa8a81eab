"""Turns an agent's few scalar methods into decisions on all lanes.

A state chooses by `score(arm, lane, rng)` (the largest is played) or by `weight(arm, lane)` (arms
are drawn in proportion). It learns by `observe(arm, lane, reward)`, by `observe_weighted` with the
propensity as well, or by `learn(turn)` for all lanes at once. The default methods below are
optional. Ties, retries of rejected samples and the order of the loops belong to the engine.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from bandit_gym.agents import alone, drawing, leaders
from bandit_gym.agents.decision import CELLS_A_WORD, Decision, Streams, new_decision
from bandit_gym.core.call import Call
from bandit_gym.core.checks import InputError
from bandit_gym.core.kernel import State, default_method, kernel
from bandit_gym.core.lanes import Array, Turn, chosen_arm
from bandit_gym.core.simd import STRIDE, each_lane, each_scattering_lane


def steady(state_class: type[State]) -> type[State]:
    """Promise that a score draws nothing, and changes only when its own arm is observed.

    `evaluate` then keeps each run's leader from step to step.
    """
    cast(Any, state_class).steady = True
    return state_class


def draws(distribution: int) -> Callable[[type[State]], type[State]]:
    """Say which of `NOTHING`, `NORMAL`, `STUDENT_T` and `BETA` each score draws.

    That is faster, and changes no value. The score must have no loop of its own.
    """

    def mark(state_class: type[State]) -> type[State]:
        cast(Any, state_class).draws = distribution
        return state_class

    return mark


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


def bind(state: Any, n_arms: int, streams: Streams, turn: Turn) -> tuple[Call, Call]:
    """The calls that write each lane's arm into `turn`, and that learn from its arm and reward.

    Nothing else may change the state, unless the streams then start again. A state with scores
    needs one lane, or a multiple of `STRIDE`.
    """
    lanes = len(turn.arm)
    if not getattr(state, "steady", False) or (lanes == 1 and n_arms <= CELLS_A_WORD):
        return bind_choice(state, n_arms, streams, turn), bind_learning(state, turn)
    decision, call = new_decision(state, n_arms, lanes), partial(Call, lanes=lanes)
    if lanes > 1:
        return (
            call(leaders.choose_steadily, state, n_arms, streams, decision, turn),
            call(_learn_and_follow, state, decision, turn),
        )
    groups = alone.new_groups(n_arms)
    return (
        call(alone.choose_steadily, state, n_arms, streams, decision, groups, turn),
        call(_learn_and_follow_alone, state, n_arms, decision, groups, turn),
    )


def bind_choice(
    state: Any, n_arms: int, streams: Streams, turn: Turn, available: Array | None = None
) -> Call:
    """With one lane, `available` may hold a 0 or 1 for each arm, and may change between calls."""
    lanes = len(turn.arm)
    assert lanes == 1 or not lanes % STRIDE or hasattr(state, "weight"), "scores are stored in whole tiles"
    arguments = state, n_arms, streams, new_decision(state, n_arms, lanes, available)
    if hasattr(state, "weight"):
        return Call(drawing.draw_alone if lanes == 1 else drawing.draw, *arguments, turn, lanes=lanes)
    if lanes == 1:
        return Call(alone.choose, *arguments, alone.new_groups(n_arms), turn, lanes=1)
    return Call(leaders.choose, *arguments, turn, lanes=lanes)


def bind_learning(state: Any, turn: Turn) -> Call:
    return Call(_learn_together if hasattr(state, "learn") else _learn, state, turn, lanes=len(turn.arm))


def bind_scores(state: Any, n_arms: int, streams: Streams, turn: Turn) -> tuple[Call, Array]:
    """A call that writes the scores or weights that a one-lane state's next decision will see."""
    decision = new_decision(state, n_arms, 1)
    write = drawing.write_weights if hasattr(state, "weight") else alone.write_scores
    return Call(write, state, n_arms, streams, decision, turn, lanes=1), decision.scores[:n_arms]


@kernel
def _learn_together(state: Any, turn: Turn) -> None:
    state.learn(turn)


@kernel
def _learn(state: Any, turn: Turn) -> None:
    each_scattering_lane(len(turn.arm), observe, (state, turn))
    state.settle(range(len(turn.arm)))


@kernel
def _learn_and_follow(state: Any, decision: Decision, turn: Turn) -> None:
    each_scattering_lane(len(turn.arm), _observe_and_note, (state, decision, turn))
    state.settle(range(len(turn.arm)))
    each_lane(len(turn.arm), leaders.follow, (decision, turn))


@kernel
def _observe_and_note(lane: int, state: Any, decision: Decision, turn: Turn) -> None:
    observe(lane, state, turn)
    leaders.note_score(lane, state, decision, turn)


@kernel
def _learn_and_follow_alone(
    state: Any, n_arms: int, decision: Decision, groups: alone.Groups, turn: Turn
) -> None:
    _learn(state, turn)
    alone.follow(state, n_arms, decision, groups, turn)


@kernel
def observe(lane: int, state: Any, turn: Turn) -> None:
    state.observe_weighted(chosen_arm(turn, lane), lane, turn.reward[lane], turn.propensity[lane])
