"""Every kind of random number generator that a user's code may hold, behind one interface."""

import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from bandit_gym.agents.online import seeding
from bandit_gym.core.checks import InputError
from bandit_gym.core.jit.numba_random import NumbaGenerator, numba_generators
from bandit_gym.envs import BanditEnv
from bandit_gym.evaluation.seeding.reachability import reachable


class GeneratorHandle(NamedTuple):
    """A handle on the generator `source`.

    Attributes:
        state: gives a picklable copy of where it stands, which `restore` takes.
        is_unused: whether nothing has been drawn since it was seeded.
    """

    source: object
    seed: Callable[[int], object]
    state: Callable[[], Any]
    restore: Callable[[Any], object]
    is_unused: Callable[[], bool]


def generators_of(root: object, name: str) -> dict[str, GeneratorHandle]:
    """Those that it can reach, by their paths."""
    found = reachable(root, name, _is_generator)
    for path in (path for path, value in found.items() if isinstance(value, random.SystemRandom)):
        raise InputError(f"{path} is a SystemRandom, which no seed can repeat; use random.Random(seed)")
    return {path: _generator(value) for path, value in found.items()}


def global_generators() -> dict[str, GeneratorHandle]:
    """Those of the process. Numba has its own pair for each thread, which `@njit` functions draw from."""
    # Each module's functions are the methods of its generator.
    methods: dict[str, Any] = {"random": random.getstate, "numpy.random": np.random.get_state}
    sources = {name: method.__self__ for name, method in methods.items()}
    if "torch" in sys.modules:
        sources["torch's generator"] = sys.modules["torch"].default_generator
    found = {name: _generator(source) for name, source in sources.items()}
    for name, own in numba_generators().items():
        # The class is the source, since it stays the same object from one search to the next.
        found[f"Numba's {name}"] = GeneratorHandle(
            NumbaGenerator, own.seed, own.state, own.restore, lambda: False
        )
    return found


@contextmanager
def restoring(generators: Mapping[str, GeneratorHandle]) -> Iterator[None]:
    """Afterwards, each stands where it stood."""
    earlier = [(generator, generator.state()) for generator in generators.values()]
    try:
        yield
    finally:
        for generator, state in earlier:
            generator.restore(state)


def _is_generator(value: Any) -> bool:
    if isinstance(value, gym.Space | gym.Env) and not isinstance(value, gym.Wrapper):
        value.np_random  # noqa: B018 (It is made on first use, and must be there to be seeded.)
        return isinstance(value, BanditEnv) and value.episode_simulation is not None
    kinds = np.random.Generator | np.random.BitGenerator | np.random.RandomState | random.Random
    return isinstance(value, kinds | seeding.Seeded) or _is_torch(value)


def _is_torch(value: object) -> bool:
    return type(value) is getattr(sys.modules.get("torch"), "Generator", None)


def _generator(source: Any) -> GeneratorHandle:
    if isinstance(source, np.random.Generator | np.random.BitGenerator):
        return _of_bits(getattr(source, "bit_generator", source))
    # A Mersenne Twister that has just been seeded stands at the end of its 624 words.
    if isinstance(source, np.random.RandomState):
        state = partial(source.get_state, legacy=False)
        return GeneratorHandle(
            source, source.seed, state, source.set_state, lambda: state()["state"]["pos"] >= 623
        )
    if isinstance(source, random.Random):
        return GeneratorHandle(
            source, source.seed, source.getstate, source.setstate, lambda: source.getstate()[1][-1] == 624
        )
    if isinstance(source, seeding.Seeded):
        stream = source.random_stream  # An agent's own `reseed` would forget what awaits a reward.
        return GeneratorHandle(
            source, stream.reseed, stream.position, stream.resume, lambda: not stream.choices
        )
    return _of_episode(source) if isinstance(source, BanditEnv) else _of_torch(source)


def _of_bits(bits: Any) -> GeneratorHandle:
    sequence = bits.seed_seq

    def is_unused() -> bool:
        return repr(type(bits)(sequence).state) == repr(bits.state) and not sequence.n_children_spawned

    # Unlike a new `state`, `__init__` also reaches what `spawn` gives.
    return GeneratorHandle(
        bits, bits.__init__, lambda: bits.state, lambda state: bits.__setstate__((state, sequence)), is_unused
    )


def _of_torch(source: Any) -> GeneratorHandle:
    def state(of: Any = source) -> Any:
        return of.get_state().numpy()

    def is_unused() -> bool:
        return np.array_equal(state(type(source)(source.device).manual_seed(source.initial_seed())), state())

    def restore(earlier: Any) -> None:
        source.set_state(sys.modules["torch"].from_numpy(earlier))

    return GeneratorHandle(source, source.manual_seed, state, restore, is_unused)


def _of_episode(env: BanditEnv) -> GeneratorHandle:
    """One of our environments, once it has been reset, no longer draws from its `np_random`."""
    simulation = env.episode_simulation
    assert simulation is not None
    world = simulation.world
    keys = world.seed, world.noise_key, world.context_key, world.problem_key

    def restore(state: list[int]) -> None:
        for key, value in zip(keys, state, strict=True):
            key[0] = value

    def seed(number: int) -> None:
        simulation.divert(np.array([number], np.uint64))

    def is_unused() -> bool:
        return not (world.step[0] or env.redrawn or env.problem.context_size)

    return GeneratorHandle(env, seed, lambda: [int(key[0]) for key in keys], restore, is_unused)
