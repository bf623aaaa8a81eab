"""What a state may promise of its scores, so that the engine can skip work.

A promise binds only the class that makes it, since a subclass may score in another way.
"""

from collections.abc import Callable
from typing import Any

from bandit_gym.core.checks import InputError


def steady[State: tuple[Any, ...]](state_class: type[State]) -> type[State]:
    """Promise that a score draws nothing, and changes only when its own arm is observed.

    `evaluate` then keeps each run's leader from step to step.
    """
    return _marked(state_class, steady, True)


def rising[State: tuple[Any, ...]](*fields: str) -> Callable[[type[State]], type[State]]:
    """Promise that a score draws nothing, and does not fall until its own arm is observed.

    `evaluate` then scores only a shortlist of many arms. The fields are the `PerArm` ones that `score`
    reads, which change only for the arm observed. A method `wait(lanes, updates)` must move the
    `PerRun` fields on as so many updates would.
    """
    return lambda state_class: _marked(state_class, rising, fields, "wait")


def plain_beta[State: tuple[Any, ...]](state_class: type[State]) -> type[State]:
    """Promise that a score is a Beta draw, whose `beta_shapes(arm, lane)` change only for the arm observed.

    `evaluate` then skips the draws that cannot win.
    """
    return _marked(state_class, plain_beta, True, "beta_shapes")


def draws[State: tuple[Any, ...]](distribution: int) -> Callable[[type[State]], type[State]]:
    """Say which of `NOTHING`, `NORMAL`, `STUDENT_T` and `BETA` each score draws.

    That is faster, and changes no value. The score must have no loop of its own.
    """
    return lambda state_class: _marked(state_class, draws, distribution)


def promised(state: Any, promise: Callable[..., Any]) -> Any:
    """What the state's own class gave to that decorator, or None."""
    return vars(type(state)).get(f"_{promise.__name__}")


def fallible_promises(state: Any) -> list[str]:
    """Those of the state's promises that, if false, would change a choice."""
    return [f"@{promise.__name__}" for promise in (steady, rising, plain_beta) if promised(state, promise)]


def _marked[State: tuple[Any, ...]](
    state_class: type[State], promise: Callable[..., Any], value: Any, method: str = ""
) -> type[State]:
    if method and not hasattr(state_class, method):
        raise InputError(
            f"{state_class.__name__} is marked @{promise.__name__}, which needs a method {method}"
        )
    setattr(state_class, f"_{promise.__name__}", value)
    return state_class
