"""The generators that `@njit` functions draw from. Numba has no public way to save or restore them."""

from typing import Any, NamedTuple

from numba import _helperlib


class NumbaGenerator(NamedTuple):
    """One of the Mersenne Twisters that Numba has for each thread."""

    address: int

    def seed(self, seed: int) -> None:
        _helperlib.rnd_seed(self.address, seed)

    def state(self) -> Any:
        return _helperlib.rnd_get_state(self.address)

    def restore(self, state: Any) -> None:
        _helperlib.rnd_set_state(self.address, state)


def numba_generators() -> dict[str, NumbaGenerator]:
    """This thread's pair, by the module that each stands in for."""
    return {
        "random": NumbaGenerator(_helperlib.rnd_get_py_state_ptr()),
        "np.random": NumbaGenerator(_helperlib.rnd_get_np_state_ptr()),
    }
