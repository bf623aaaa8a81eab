"""`device="cuda"`: on `SimulatedCard`. test_gpu_card.py has the tests that need a real one."""

from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gpu_problems import ENVIRONMENTS

from bandit_gym import InputError, evaluate
from bandit_gym.agents import UCB1, EpsilonGreedy, Exp3, GradientBandit, LinUCB, Random
from bandit_gym.core.gpu import cuda as launcher
from bandit_gym.evaluation.loops import gpu_loop
from bandit_gym.evaluation.metrics import recorder

pytest.importorskip("numba_cuda")
from cuda.bindings.driver import CUresult
from cuda.bindings.nvjitlink import nvJitLinkError
from cuda.core._utils.cuda_utils import CUDAError, CUDAOutOfMemoryError
from numba import cuda
from numba.cuda.cudadrv import driver
from simulated_card import CAPABILITY, SimulatedCard, cubin_of

HAS_CARD = cuda.is_available()

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def card():
    return SimulatedCard()


@pytest.fixture
def simulated(card, monkeypatch):
    """Compiling asks the device only for its compute capability."""
    device = SimpleNamespace(compute_capability=CAPABILITY)
    monkeypatch.setattr(cuda.dispatcher, "get_current_device", lambda: device)
    monkeypatch.setattr(cuda.codegen.CUDACodeLibrary, "_ensure_cc", lambda self, asked: CAPABILITY)
    monkeypatch.setattr(cuda.dispatcher._Kernel, "bind", lambda self: None)
    monkeypatch.setattr(launcher, "Card", lambda: card)
    return card


def assert_same_as_on_the_processor(env, agent, runs=20):
    on_card, expected = (
        evaluate(env, {"agent": agent}, runs=runs, trace=True, device=device)["agent"]
        for device in ("cuda", "cpu")
    )
    np.testing.assert_array_equal(on_card.actions, expected.actions)
    for name, value in vars(expected).items():
        if value is not None:
            np.testing.assert_allclose(getattr(on_card, name), value, rtol=1e-9, atol=1e-7, err_msg=name)


@pytest.mark.parametrize("kind", gpu_loop.AGENTS, ids=lambda kind: kind.__name__)
def test_each_agent_compiles_to_ptx_and_plays_as_on_the_processor(simulated, kind):
    assert_same_as_on_the_processor(gym.make("MAB-Bernoulli-v0", n_arms=3, horizon=150), kind(3))
    assert all(".target sm_80" in ptx and ".entry" in ptx for ptx in simulated.ptx)


def test_the_linker_refuses_bad_ptx():
    ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry nothing() { %s; }"
    assert b"nothing" in cubin_of(ptx % "ret")
    with pytest.raises(nvJitLinkError):
        cubin_of(ptx % "no_such_instruction")


@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_each_environment(simulated, env_id):
    assert_same_as_on_the_processor(gym.make(env_id, horizon=150, **ENVIRONMENTS[env_id]), Random(3))


def test_many_arms_a_thinned_curve_and_short_launches(simulated, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_POINTS", 200)
    monkeypatch.setattr(gpu_loop, "_SCORES_A_LAUNCH", 10_000)
    agent = EpsilonGreedy(210)
    agent.update(209, 1.0)
    assert_same_as_on_the_processor(gym.make("MAB-Bernoulli-v0", n_arms=210, horizon=1500), agent, runs=2)


def test_more_runs_than_a_block_holds(simulated, monkeypatch):
    monkeypatch.setattr(gpu_loop, "_MOST_THREADS", 200)
    assert_same_as_on_the_processor(gym.make("MAB-Bernoulli-v0", n_arms=3, horizon=20), UCB1(3), runs=450)


def test_a_nan_is_not_silent(simulated):
    agent = GradientBandit(3)
    agent.state.policy.odds[:] = np.nan
    with pytest.raises(FloatingPointError, match="stopped early"):
        evaluate(gym.make("MAB-Bernoulli-v0", n_arms=3), {"agent": agent}, runs=2, device="cuda")


@pytest.mark.parametrize(
    ("env_id", "agent", "options", "message"),
    [
        ("MAB-Bernoulli-v0", Exp3(10), {}, "Exp3 does not run on a GPU"),
        ("CB-Linear-v0", LinUCB(10, 20), {}, "LinUCB does not run on a GPU"),
        ("MAB-Bernoulli-v0", lambda seed: UCB1(10, seed=seed), {}, "Python agent does not run"),
        ("CB-Linear-v0", UCB1(10), {}, "only the MAB environments"),
        ("MAB-Bernoulli-v0", UCB1(10), {"delay": 2}, "delay"),
    ],
)
def test_the_rest_refuse_by_name(env_id, agent, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(env_id, {"agent": agent}, runs=2, device="cuda", **options)


@pytest.mark.skipif(HAS_CARD, reason="there is a GPU")
def test_it_says_what_is_missing():
    with pytest.raises(InputError, match="NVIDIA GPU and its driver"):
        evaluate("MAB-Bernoulli-v0", {"agent": UCB1(10)}, runs=2, device="cuda")


@pytest.fixture
def driver_log(monkeypatch):
    """numba-cuda logs each failure, but makes its logger only once it has found a driver."""
    monkeypatch.setattr(driver, "_logger", driver.make_logger(), raising=False)


def fail_in_numba(result):
    """How numba-cuda reports an allocation or a copy that fails."""
    driver.driver._check_cuda_python_error("cuMemAlloc", (result,))


def fail_in_cuda_core(result):
    """How cuda-core reports a context, a module or a launch that fails. Its own check needs a driver."""
    kind = CUDAOutOfMemoryError if result == CUresult.CUDA_ERROR_OUT_OF_MEMORY else CUDAError
    raise kind(f"{result.name}: the driver's explanation")


@pytest.mark.parametrize("fail", [fail_in_numba, fail_in_cuda_core])
@pytest.mark.parametrize("operation", ["upload", "empty", "download", "launch"])
@pytest.mark.usefixtures("driver_log")
def test_a_full_card_is_a_memory_error_with_a_way_round(fail, operation, monkeypatch):
    class Failing:
        def __call__(self, *_):
            fail(result)

        __getitem__ = __call__

    monkeypatch.setattr(cuda, "is_available", lambda: True)
    monkeypatch.setattr(cuda, "to_device", Failing())
    monkeypatch.setattr(cuda, "device_array", Failing())
    monkeypatch.setattr(launcher, "on_threads", Failing())
    arguments = {
        "upload": (np.zeros(1),),
        "empty": ((1,), np.int64),
        "download": (Failing(), slice(None)),
        "launch": (print, 1),
    }
    attempt = partial(getattr(launcher.Card(), operation), *arguments[operation])
    result = CUresult.CUDA_ERROR_OUT_OF_MEMORY
    with pytest.raises(MemoryError, match=r'GPU is out of memory.*fewer runs.*trace.*device="cpu"'):
        attempt()
    result = CUresult.CUDA_ERROR_INVALID_VALUE
    with pytest.raises((driver.CudaAPIError, CUDAError), match="INVALID_VALUE"):
        attempt()


def test_a_card_too_full_to_start_is_not_said_to_be_missing(monkeypatch):
    state = vars(driver.driver)
    monkeypatch.setitem(state, "cuInit", lambda _: fail_in_numba(CUresult.CUDA_ERROR_OUT_OF_MEMORY))
    monkeypatch.setitem(state, "is_initialized", False)
    monkeypatch.setitem(state, "initialization_error", None)
    with pytest.raises(MemoryError, match="GPU is out of memory"):
        evaluate("MAB-Bernoulli-v0", {"agent": UCB1(10)}, runs=2, device="cuda")
