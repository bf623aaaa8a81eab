"""Times another library's environment, under its own Python. It prints nanoseconds a step.

python step_peers.py river|gymnax
"""

import sys

from timing import best_seconds

STEPS, ENVIRONMENTS = 1000, 1024


def river() -> float:
    """Its testbed alone, since the wrappers of `gym.make` would only slow it."""
    from river.bandit.envs import KArmedTestbed

    env = KArmedTestbed()
    env.reset(seed=0)

    def episode() -> None:
        for step in range(STEPS):
            env.step(step & 1)

    return best_seconds(episode) / STEPS


def gymnax() -> float:
    import gymnax
    import jax

    env, parameters = gymnax.make("BernoulliBandit-misc")
    reset, step = jax.vmap(env.reset, (0, None)), jax.vmap(env.step, (0, 0, 0, None))
    actions = jax.random.randint(jax.random.key(0), (STEPS, ENVIRONMENTS), 0, 2)

    @jax.jit
    def episode(key):
        def advance(state, given):
            _, state, reward, *_ = step(jax.random.split(given[0], ENVIRONMENTS), state, given[1], parameters)
            return state, reward

        state = reset(jax.random.split(key, ENVIRONMENTS), parameters)[1]
        return jax.lax.scan(advance, state, (jax.random.split(key, STEPS), actions))[1]

    return best_seconds(lambda: episode(jax.random.key(1)).block_until_ready()) / (STEPS * ENVIRONMENTS)


if __name__ == "__main__":
    print(globals()[sys.argv[1]]() * 1e9)
