"""What runs is the code as it now stands: after an edit in the same process, and in the next process."""

import json
import os
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from helpers import python
from prizes import prize_bandit

from bandit_gym import InputError, evaluate
from bandit_gym.agents import Agent, PerArm, Random, compiled
from bandit_gym.agents.engine import bind
from bandit_gym.envs import BanditVectorEnv

OPENING = """
import enum, math, types
from typing import NamedTuple
import numba, numpy as np
from numba.extending import intrinsic, overload, overload_method, register_jitable
from bandit_gym.agents import compiled, kernel

@kernel
def write(state, result):
    result[0] = state.value()

@compiled
class State(NamedTuple):
    x: float
    def value(self):
        return index(self.x)
"""
INDEX = "\n@kernel\ndef index(x): return {}\n".format
TIMES_C = "def helper(x): return C * x" + INDEX("helper(x)")
CLOSURE = """
def make(c):
    def helper(x): return c * x
    def change(new):
        nonlocal c
        c = new
    return kernel(helper), change
"""
# Recursion keeps a helper from being inlined, so the linker has to find it by name.
RECURSIVE = "@numba.njit\ndef helper(n): return C if n < 2 else max(helper(n - 1), helper(n - 2))"

# Each gives 2, and then after its edit 3.
EDITS = {
    "a global": ("C = 2.0" + INDEX("C * x"), "C = 3.0"),
    "a global's type": ("C = 2" + INDEX("C * x"), "C = 3.0"),
    "a tuple": ("C = (0, 2.0)" + INDEX("C[1] * x"), "C = (0, 3.0)"),
    "an array, replaced": ("C = np.full(2, 2.0)" + INDEX("C[1] * x"), "C = np.full(2, 3.0)"),
    "an array, in place": ("C = np.full(2, 2.0)" + INDEX("C[1] * x"), "C[1] = 3"),
    "the largest frozen array": ("C = np.full(125_000, 2.0)" + INDEX("C[1] * x"), "C[1] = 3"),
    "a larger array": ("C = np.full(125_001, 2.0)" + INDEX("C[1] * x"), "C[1] = 3"),
    "a strided array": ("C = np.full(4, 2.0)[::2]" + INDEX("C[1] * x"), "C[1] = 3"),
    "a closure": (CLOSURE + "helper, change = make(2.0)" + INDEX("helper(x)"), "change(3.0)"),
    "which closure": (
        CLOSURE + "a = c = make(2.0)[0]; b = make(3.0)[0]" + INDEX("0 * a(x) * b(x) + c(x)"),
        "c = b",
    ),
    "a default": (
        "@kernel\ndef helper(x, c=2.0): return c" + INDEX("helper(x)"),
        "helper.__defaults__ = (3.0,)",
    ),
    "a helper, replaced": (INDEX("2 * x"), INDEX("3 * x")),
    "a helper's code": (INDEX("2 * x"), "index.__code__ = (lambda x: 3 * x).__code__"),
    "the order of parameters": (
        "@kernel\ndef helper(a, b): return a" + INDEX("helper(a=2.0, b=3.0)"),
        "@kernel\ndef helper(b, a): return b",
    ),
    "a library's function": ("f = np.floor" + INDEX("f(2.5 * x)"), "f = np.ceil"),
    "a C function": ("f = math.floor" + INDEX("f(2.5 * x)"), "f = math.ceil"),
    "a kernel's global": ("C = 2.0\n@kernel\n" + TIMES_C, "C = 3.0"),
    "a jitable's global": ("C = 2.0\n@register_jitable\n" + TIMES_C, "C = 3.0"),
    "an njit's global": ("C = 2.0\n@numba.njit\n" + TIMES_C, "C = 3.0"),
    "an njit that Python has called": ("C = 2.0\n@numba.njit\n" + TIMES_C + "helper(1.0)", "C = 3.0"),
    "an njit with its own cache": ("C = 2.0\n@numba.njit(cache=True)\n" + TIMES_C, "C = 3.0"),
    "an njit's signature": (
        "f = lambda x: 1.2 * x\nhelper = numba.njit('i8(f8)')(f)" + INDEX("2.0 + (helper(x) > 1)"),
        "helper = numba.njit('f8(f8)')(f)",
    ),
    "a helper that is not inlined": ("C = 2.0\n" + RECURSIVE + INDEX("helper(int(5 * x))"), "C = 3.0"),
    "a ufunc's global": ("C = 2.0\n@numba.vectorize(['f8(f8)'])\n" + TIMES_C, "C = 3.0"),
    "a cfunc's global": ("C = 2.0\n@numba.cfunc('f8(f8)')\n" + TIMES_C, "C = 3.0"),
    "an overload": (
        "C = {'c': 2.0}\ndef helper(x): pass\n@overload(helper)\ndef _(x):\n c = C['c']\n return lambda x: c"
        + INDEX("helper(x)"),
        "C['c'] = 3.0",
    ),
    "an overloaded method": (
        "C = 2.0\n@overload_method(numba.types.Float, 'scaled_for_NAME')\ndef _(x): return lambda x: C * x"
        + INDEX("x.scaled_for_NAME()"),
        "C = 3.0",
    ),
    "an intrinsic": (
        "class Settings: c = 2.0\n@intrinsic\ndef helper(context, x):\n"
        " return x(x), lambda context, builder, kind, args: args[0].type(Settings.c)" + INDEX("helper(x)"),
        "Settings.c = 3.0",
    ),
    "a module's attribute": ("m = types.ModuleType('m'); m.C = 2.0" + INDEX("m.C * x"), "m.C = 3.0"),
    "a module that is handed on": (
        "m = types.ModuleType('m'); m.C = 2.0\n@kernel\ndef helper(of): return of.C" + INDEX("helper(m)"),
        "m.C = 3.0",
    ),
    "an enum": ("C = enum.Enum('C', {'A': 2})" + INDEX("C.A.value * x"), "C = enum.Enum('C', {'A': 3})"),
    "a method": (INDEX("2 * x"), "def value(self): return 3 * self.x\nState.value = value\ncompiled(State)"),
    "a class": (
        INDEX("2 * x"),
        "@compiled\nclass State(NamedTuple):\n x: float\n def value(self): return 3 * self.x",
    ),
}

SCRIPT = """
import json, sys, types
import numpy as np
from bandit_gym.core.jit.call import Call

def value(module, kind):
    result = np.zeros(1, kind)
    Call(module.write, module.State(1.0), result).run()
    return result.item()

values = {}
for name in json.loads(open("names.json").read()):
    module = sys.modules[name] = types.ModuleType(name)
    values[name] = []
    for step in sys.argv[1:]:
        if step in ("define", "edit"):
            file = f"{name}_{step}.py"
            exec(compile(open(file).read(), file, "exec"), vars(module))
        else:  # Another type of result needs other machine code, as another number of runs does.
            values[name].append(value(module, step))
print(json.dumps(values))
"""


def values(folder, edits, *processes):
    """For each edit, what some processes give that share one cache, which is empty at first."""
    names = {f"case{number}": edit for number, edit in enumerate(edits)}
    for name, edit in names.items():
        (folder / f"{name}_define.py").write_text(OPENING + EDITS[edit][0].replace("NAME", name))
        (folder / f"{name}_edit.py").write_text(EDITS[edit][1])
    (folder / "names.json").write_text(json.dumps(list(names)))
    (folder / "script.py").write_text(SCRIPT)
    found, settings = {edit: [] for edit in edits}, os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    for steps in processes:
        done = python("-W", "error", "script.py", *steps.split(), cwd=folder, env=settings)
        assert done.returncode == 0, done.stderr
        for name, results in json.loads(done.stdout).items():
            found[names[name]].append(results)
    return found


@pytest.mark.slow
def test_every_edit_takes_effect_before_and_after_first_use(tmp_path):
    found = values(tmp_path, EDITS, "define f8 edit f8 f4", "define edit f8 f4", "define f8 f4 edit i8")
    assert found == {edit: [[2, 3, 3], [3, 3], [2, 2, 3]] for edit in EDITS}


@pytest.mark.slow
def test_two_cached_versions_of_a_helper_stay_apart(tmp_path):
    edit = "a helper that is not inlined"
    found = values(tmp_path, [edit], "define f8", "define edit f8", "define f8 edit f8")
    assert found[edit] == [[2], [3], [2, 3]]


BONUS = 1.0
pulls = 0  # A global with the name of a field.


@compiled
class Raised(NamedTuple):
    pulls: PerArm
    total: PerArm

    def score(self, arm, lane, rng):
        count = self.pulls[arm, lane] + 1
        return self.total[arm, lane] / count + BONUS / count**0.5

    def observe(self, arm, lane, reward):
        self.pulls[arm, lane] += 1
        self.total[arm, lane] += reward


def agent_on(state_class):
    agent = Agent(3, seed=0)
    agent.state = state_class(agent.per_arm(), agent.per_arm())
    return agent


def test_a_live_agent_and_evaluate_follow_a_global(monkeypatch):
    agent, env = agent_on(Raised), gym.make("MAB-Bernoulli-v0", probs=[0, 0, 1], horizon=30)
    assert agent.scores().tolist() == [1, 1, 1]
    assert evaluate(env, {"mine": agent}, runs=2)["mine"].final_regret.max() <= 2
    monkeypatch.setitem(globals(), "BONUS", 1e6)
    assert agent.scores().tolist() == [1e6] * 3
    for runs in (2, 64):
        assert evaluate(env, {"mine": agent}, runs=runs)["mine"].final_regret.tolist() == [20] * runs


def test_an_environment_follows_a_global(monkeypatch):
    env, envs = prize_bandit(), BanditVectorEnv(prize_bandit(), 2)
    for prize in (1.0, 7.0):
        monkeypatch.setattr("prizes.PRIZE", prize)
        env.reset(seed=0), envs.reset(seed=0)
        assert [env.step(0)[1], *envs.step([0, 1])[1]] == [prize] * 3
        assert evaluate(env, {"any": Random(3)}, runs=1)["any"].total_reward == 5 * prize


def test_an_unrelated_global_leaves_the_code_alone(monkeypatch):
    call, _ = bind.bind_scores(
        (agent := agent_on(Raised)).state, 3, agent.random_stream.streams, agent.live_runtime.turn
    )
    bound = call._current()
    monkeypatch.setitem(globals(), "pulls", 1)
    assert call._current() is bound


def test_a_global_generator_in_compiled_code_is_refused():
    @compiled
    class Noisy(Raised):
        def score(self, arm, lane, rng):
            return np.random.random()  # noqa: NPY002

    with pytest.raises(InputError, match=r"np\.random.*draw from its rng"):
        evaluate(prize_bandit(), {"mine": agent_on(Noisy)}, runs=1)
