"""The `TimeLimit` wrappers around an environment, of which Gymnasium tells it nothing."""

import sys

from gymnasium.wrappers import TimeLimit

_RESET = TimeLimit.reset.__code__


def limit_of_reset(env: object) -> int | None:
    """For `env.reset` to call: the shortest limit among the wrappers through which it was reached."""
    limits, frame = [], sys._getframe(1).f_back
    while frame is not None and frame.f_code.co_name == "reset":
        if frame.f_code is _RESET and (wrapper := frame.f_locals["self"]).unwrapped is env:
            limits.append(wrapper._max_episode_steps)
        frame = frame.f_back
    return min(limits, default=None)
