"""What a state may promise of its scores, so that the engine can skip work.

A promise binds only the class that makes it, since a subclass may score in another way.
"""

from collections.abc import Callable
from typing import Any

from bandit_gym.agents.engine.protocol import State, defines
from bandit_gym.core.checks import InputError


def steady[Tuple: tuple[Any, ...]](state_class: type[Tuple]) -> type[Tuple]:
    """Promise that an arm's score, or its distribution, changes only when that arm is observed.

    A `score` must draw nothing: `evaluate` then keeps each run's leader from step to step. With a Beta
    `score_distribution` and `@draws(BETA)`, it skips the draws that cannot win.
    """
    return _marked(state_class, steady, True)


def rising[Tuple: tuple[Any, ...]](*fields: str) -> Callable[[type[Tuple]], type[Tuple]]:
    """Promise that a score draws nothing, and does not fall until its own arm is observed.

    `evaluate` then scores only a shortlist of many arms. The fields are the `PerArm` ones that `score`
    reads, which change only for the arm observed. A method `wait(lanes, updates)` must move the
    `PerRun` fields on as so many updates would.
    """
    return lambda state_class: _marked(state_class, rising, fields, State.wait)


def linear[Tuple: tuple[Any, ...]](state_class: type[Tuple]) -> type[Tuple]:
    """Promise that a score is its ridge `model`'s mean, plus some multiple of the root of its variance.

    The multiple must not depend on the context. The engine then skips the variances of arms that cannot win.
    """
    return _marked(state_class, linear, True)


def draws[Tuple: tuple[Any, ...]](distribution: int) -> Callable[[type[Tuple]], type[Tuple]]:
    """Say which of `NOTHING`, `NORMAL`, `STUDENT_T` and `BETA` each score draws.

    That is faster, and changes no value. The score must have no loop of its own.
    """
    return lambda state_class: _marked(state_class, draws, distribution)


def promised(state: Any, promise: Callable[..., Any]) -> Any:
    """What the state's own class gave to that decorator, or None."""
    return vars(type(state)).get(f"_{promise.__name__}")


def has_steady_scores(state: Any) -> bool:
    return bool(promised(state, steady)) and defines(state, State.score)


def always_plays_the_leader(state: Any) -> bool:
    """Whether it never explores, and learns one arm at a time. Pruning by bounds needs both."""
    return defines(state, State.observe) and not defines(state, State.exploration)


def fallible_promises(state: Any) -> list[str]:
    """Those of the state's promises that, if false, would change a choice."""
    return [f"@{promise.__name__}" for promise in (steady, rising) if promised(state, promise)]


def _marked[Tuple: tuple[Any, ...]](
    state_class: type[Tuple], promise: Callable[..., Any], value: Any, hook: Callable[..., Any] | None = None
) -> type[Tuple]:
    if hook and not defines(state_class, hook):
        raise InputError(
            f"{state_class.__name__} is marked @{promise.__name__}, which needs a method {hook.__name__}"
        )
    setattr(state_class, f"_{promise.__name__}", value)
    return state_class
