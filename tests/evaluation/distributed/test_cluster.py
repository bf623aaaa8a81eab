"""Blocks on a real Dask cluster of worker processes on loopback, and on joblib's own backends."""

import json
import os
import signal
import socket
import sys
import threading
import time
from pathlib import Path

import dask
import gymnasium as gym
import numpy as np
import pytest
from distributed import Client, LocalCluster
from helpers import ROOT
from joblib import Parallel, delayed, parallel_config

from bandit_gym import InputError, evaluate
from bandit_gym.agents import UCB1, EpsilonGreedy
from bandit_gym.cli import main
from bandit_gym.evaluation.distributed import dask_scheduler, dispatch
from bandit_gym.evaluation.distributed.serialisation import Packer
from bandit_gym.evaluation.evaluator import Evaluation, run_evaluations
from bandit_gym.experiment import checkpoint

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}

pytestmark = pytest.mark.slow


def two_workers():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as workers,
        Client(workers) as client,
    ):
        yield client


client = pytest.fixture(two_workers, scope="module", name="client")
# Dask does not always replace a worker that dies as it starts, so a test that kills any has its own.
doomed = pytest.fixture(two_workers, name="doomed")


@pytest.fixture
def env():
    return gym.make("MAB-Bernoulli-v0", probs=[0.1, 0.5, 0.6], horizon=2000)


def plain(on_start=lambda seed: None, table=(0, 1, 2)):
    """A factory whose class no worker could import, as in a script. A block is ten of its runs."""

    class Plain:
        def __init__(self, seed):
            self.seed, self.steps = seed, 0

        def act(self, context):
            if not self.steps:
                on_start(self.seed)
            self.steps += 1
            return int(table[(self.seed + self.steps // 7) % len(table)])

        def update(self, arm, reward, context):
            pass

    return lambda seed: Plain(seed)


def assert_same(results, expected):
    assert list(results) == list(expected)
    for name in expected:
        np.testing.assert_equal(vars(results[name]), vars(expected[name]))


def tasks_done(client):
    def count(dask_scheduler):
        return sum(prefix.state_counts["memory"] for prefix in dask_scheduler.task_prefixes.values())

    return client.run_on_scheduler(count)


def test_both_loops_give_the_local_results_in_waves(client, env, monkeypatch):
    agents = {"ucb": UCB1(3), "plain": plain(), "greedy": EpsilonGreedy(3)}
    for options in ({"runs": 25, "trace": True}, {"runs": 25, "delay": 3}):
        expected, before = evaluate(env, agents, workers=1, **options), tasks_done(client)
        with parallel_config(backend="dask"):
            assert_same(evaluate(env, agents, **options), expected)
        assert tasks_done(client) - before == len(Evaluation(env, agents, **options).unplayed) == 6
        monkeypatch.setattr(dispatch, "_WAVE_BLOCKS", 2)


def test_killed_workers_change_nothing(doomed, env, tmp_path):
    table = np.arange(10**5) % 3  # Large enough to be sent apart, and lost with the workers that hold it.
    expected = evaluate(env, {"plain": plain(table=table), "ucb": UCB1(3)}, runs=150, workers=1)
    trap, victims = expected.run_seed(25), list(doomed.run(os.getpid).values())

    def kill_once(seed):
        if seed == trap and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            for victim in sorted(victims, key=lambda pid: pid == os.getpid()):
                os.kill(victim, signal.SIGKILL)

    with parallel_config(backend="dask", wait_for_workers_timeout=120):
        assert_same(evaluate(env, {"plain": plain(kill_once, table), "ucb": UCB1(3)}, runs=150), expected)
    assert not set(victims) & set(doomed.run(os.getpid).values())


def test_a_sweep_of_outside_agents_is_interrupted_and_resumes(client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checkpoint, "_WORTHWHILE_SECONDS", 0)
    Path("cluster_neighbour.py").write_text("def arm(steps):\n    return steps % 2\n")
    Path("mine.py").write_text(
        f"""
import os, cluster_neighbour
class Mine:
    def __init__(self, arms, seed):
        self.steps = 0
    def act(self, context):
        self.steps += 1
        if self.steps == 30 and os.path.exists({str(tmp_path / "trap")!r}):
            return 99
        return cluster_neighbour.arm(self.steps)
    def update(self, arm, reward, context):
        pass
"""
    )
    Path("study.toml").write_text(
        'runs = 8\n[environment]\nid = "MAB-Bernoulli-v0"\nprobs = [0.1, 0.5, 0.6]\n'
        'horizon.sweep = [10, 20, 30]\n[agents.mine]\ntype = "mine.py:Mine"\n'
        f"[agents.compiled]\ntype = '{ROOT}/agents/ucb_v.py:UCBV'\n"
    )
    command = ["run", "study.toml", "--json", "--out", "out"]
    assert main(command) == 0
    expected = json.loads(capsys.readouterr().out)
    command += ["--cluster", client.scheduler.address]
    Path("trap").touch()
    assert main(command) == 2
    error = capsys.readouterr().err
    assert "agent 'mine': the action is 99" in error
    assert "(environment.horizon = 30)" in error
    assert len(list(Path("out").glob(".unfinished-*/*.npz"))) == 2
    Path("trap").unlink()
    assert main(command) == 0
    resumed = capsys.readouterr()
    assert "resuming" in resumed.err
    assert json.loads(resumed.out) == expected


def test_a_later_evaluation_starts_before_an_earlier_one_is_over(client, env, tmp_path):
    def wait_for_the_other(seed):
        deadline = time.monotonic() + 120
        while not (tmp_path / "begun").exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    hooks = wait_for_the_other, lambda seed: (tmp_path / "begun").touch()
    with parallel_config(backend="dask"):
        first, second = run_evaluations((Evaluation(env, {"a": plain(hook)}, runs=1) for hook in hooks), None)
    assert_same(first, second)


def test_a_worker_with_other_versions_is_refused(client, env):
    def claim(version):
        from bandit_gym.evaluation.versions import code_versions

        code_versions()["numpy"] = version

    client.run(claim, "1.0")
    try:
        with (
            parallel_config(backend="dask"),
            pytest.raises(InputError, match=r"a worker has numpy 1\.0, not"),
        ):
            evaluate(env, {"ucb": UCB1(3)}, runs=2)
    finally:
        client.run(claim, np.__version__)


def test_what_cannot_reach_the_workers_is_named(client, env, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def hook(seed):\n    pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    lock = threading.Lock()
    with parallel_config(backend="dask"):
        with pytest.raises(InputError, match=r"agent 'a' .* cannot be sent to workers"):
            evaluate(env, {"a": plain(lambda seed: lock)}, runs=2)
        with pytest.raises(InputError, match="No module named 'only_here'; install"):
            evaluate(env, {"a": plain(__import__("only_here").hook)}, runs=2)


def test_a_block_that_kills_every_worker_is_an_error(doomed, env):
    with parallel_config(backend="dask"), pytest.raises(OSError, match="could not play a block"):
        evaluate(env, {"a": plain(lambda seed: os._exit(1))}, runs=2)


@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit])
def test_an_agents_own_error_comes_back_and_stops_no_worker(client, env, error):
    def fail(seed):
        raise error("mine")

    before = client.run(os.getpid)
    with parallel_config(backend="dask"), pytest.raises(error, match=r"(?s)mine.*in fail"):
        evaluate(env, {"a": plain(fail)}, runs=2)
    assert client.run(os.getpid) == before


def test_a_table_that_keeps_failing_to_arrive_is_an_error(client, env, monkeypatch):
    def fail(*args, **kwargs):
        raise OSError("the worker is gone")

    monkeypatch.setattr(client, "scatter", fail)
    with parallel_config(backend="dask"), pytest.raises(OSError, match=r"keeps cancelling.*is gone"):
        evaluate(env, {"a": plain(table=np.arange(10**5) % 3)}, runs=2)


def test_a_cluster_of_one_thread_does_the_work(env):
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as workers,
        Client(workers, set_as_default=False) as client,
        parallel_config(backend="dask", client=client),
    ):
        evaluate(env, {"ucb": UCB1(3)}, runs=2)
        assert tasks_done(client) == 1


def test_a_block_that_kills_a_local_process_is_an_error(env):
    with parallel_config(backend="loky"), pytest.raises(OSError, match="could not play a block"):
        evaluate(env, {"a": plain(lambda seed: os._exit(1))}, runs=2, workers=2)


def test_a_table_is_packed_once_for_all_agents_and_blocks():
    env = gym.make("MAB-Adversarial-v0", rewards=np.random.default_rng(0).random((20_000, 3)), horizon=20_000)
    packer, blocks = Packer(), Evaluation(env, {"a": UCB1(3), "b": plain()}, runs=3).unplayed
    parts = {id(part): len(part) for block in blocks for part in packer.pack(block)}
    assert len(blocks) == 4
    assert sum(parts.values()) < 1.1 * sum(map(len, packer.pack(blocks[0]))) + 2**17


def test_only_a_backend_that_the_user_chose_counts(env):
    agents = {"ucb": UCB1(3), "plain": plain()}
    expected = evaluate(env, agents, runs=15)
    with parallel_config(n_jobs=2):
        assert not dispatch.is_chosen()
    assert Parallel(2, prefer="threads")(delayed(dispatch.is_chosen)() for _ in range(2)) == [False, False]
    for backend in ("threading", "sequential"):
        with parallel_config(backend=backend):
            assert dispatch.is_chosen()
            assert_same(evaluate(env, agents, runs=15), expected)


def test_no_scheduler_and_no_dask_are_explained(capsys, monkeypatch, tmp_path):
    def refusal(address):
        file, out = ROOT / "experiments" / "bernoulli_race.toml", tmp_path / "out"
        assert main(["run", str(file), "--out", str(out), "--cluster", address]) == 2
        assert not out.exists()
        return capsys.readouterr().err

    monkeypatch.setattr(dask_scheduler, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert f"cannot join a cluster at the address '{address}'" in refusal(address)
        assert "address is empty" in refusal("")
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert '".[cluster]"' in refusal(address)
