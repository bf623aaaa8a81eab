"""Ctrl-C leaves an agent whole and unlocked, and a kill leaves no draft for long."""

import copy
import gc
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import python

from bandit_gym.agents import UCB1, Exp3, LinUCB, NeuralLinear, SuccessiveHalving, load
from bandit_gym.core.files.atomic_writes import drafting
from bandit_gym.experiment import resume
from bandit_gym.experiment.fingerprint import Fingerprint


def interrupt(after, work):
    """Send a real SIGINT so many seconds into the work, which must end by it."""
    earlier = signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()  # An interrupt that falls in another library's finaliser is lost.
    try:
        with pytest.raises(KeyboardInterrupt):
            (signal.setitimer(signal.ITIMER_REAL, after), work())
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        gc.enable()
        signal.signal(signal.SIGALRM, earlier)
        signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize(
    "call",
    [lambda agent: agent.update(agent.act(), 1.0), UCB1.scores, lambda agent: agent.act_many(1)],
    ids=["act and update", "scores", "act_many"],
)
def test_an_interrupted_loop_leaves_the_lock_free(call):
    agent = UCB1(3)
    call(agent)

    def serve():
        for _ in range(10**6):
            call(agent)

    for attempt in range(200):
        interrupt(1e-4 + 1e-6 * attempt, serve)
        assert not agent.lock._is_owned()


def test_interrupted_changes_of_the_arms_leave_the_agent_whole():
    agent = UCB1(3)
    agent.update(0, 1.0), agent.scores(), agent.add_arm("x"), agent.remove_arm("x")

    def change():
        for _ in range(10**4):
            (agent.remove_arm if "x" in agent.arms else agent.add_arm)("x")
            agent.scores()

    for attempt in range(200):
        interrupt(1e-4 + 7e-6 * attempt, change)
        assert len(agent.scores()) == len(agent.arms)


# Each would take minutes, so the test also shows that they do not run to their end.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (lambda: Exp3(10**5, seed=0), 10**6),
        (lambda: LinUCB(2, 1500, discount=0.9999, seed=0), 20_000),
        (lambda: NeuralLinear(2, 1, seed=0), 10**6),
    ],
    ids=["Exp3", "LinUCB", "NeuralLinear"],
)
def test_an_interrupted_batch_of_updates_changes_nothing(make, rows):
    agent = make()
    context = np.ones(agent.context_size)

    def update(count):
        chances = np.full(count, 0.5) if agent.needs_propensity else None
        agent.update_many(
            np.zeros(count, int), np.zeros(count), np.tile(context, (count, 1)), propensities=chances
        )

    update(60)
    before = copy.copy(agent)
    interrupt(1.0, lambda: update(rows))
    np.testing.assert_array_equal(agent.scores(context), before.scores(context))
    assert not agent.lock._is_owned()


def test_an_interrupted_batch_of_decisions_changes_nothing():
    agent = SuccessiveHalving(10**5, 10**9, seed=0)
    agent.act_many(40)
    before = copy.copy(agent)
    interrupt(0.3, lambda: agent.act_many(10**7))
    assert agent.act_many(40) == before.act_many(40)


KILLED = """
import os, pathlib, sys
import numpy as np
from bandit_gym.core.files import archive
from bandit_gym.core.files import atomic_writes

def die(*_): os.kill(os.getpid(), 9)

if sys.argv[1] == "saving":
    os.fsync = die
    archive.write(pathlib.Path("out/agent"), "kind", {}, {})
with atomic_writes.drafting(pathlib.Path("out")) as draft:
    for name in "ab":
        (draft / name).write_text("new")
    if sys.argv[1] == "writing":
        die()
    replace = pathlib.Path.replace
    pathlib.Path.replace = lambda self, target: die() if self == draft / "b" else replace(self, target)
"""


@pytest.mark.parametrize(("moment", "contents"), [("saving", "old"), ("writing", "old"), ("moving", "new")])
def test_the_next_write_clears_up_after_a_kill(tmp_path, moment, contents):
    (out := tmp_path / "out").mkdir()
    for name in ("a", "b", ".draft-chapter1"):
        (out / name).write_text("old")
    assert python("-c", KILLED, moment, cwd=tmp_path).returncode == -signal.SIGKILL
    UCB1(2).save(out / "agent")
    assert sorted(os.listdir(out)) == [".draft-chapter1", "a", "agent", "b"]  # noqa: PTH208
    assert [(out / name).read_text() for name in "ab"] == [contents] * 2


def test_a_draft_that_is_under_way_is_left_alone(tmp_path):
    with drafting(tmp_path) as draft:
        (draft / "a").write_text("new")
        UCB1(2).save(tmp_path / "agent")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a", "agent"]
    assert load(tmp_path / "agent").n_arms == 2


def test_a_new_results_folder_takes_the_place_of_a_killed_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("results").mkdir()
    python("-c", KILLED, "writing", cwd="results")
    with resume.default_folder(Fingerprint({}), "out") as folder:
        assert (folder, list(folder.iterdir())) == (Path("results/out"), [])


def test_a_terminated_command_leaves_nothing(tmp_path):
    script = (
        "import os, signal\nfrom bandit_gym import cli\n"
        "from bandit_gym.evaluation.results import html_report\n"
        "html_report.write = lambda *_: os.kill(os.getpid(), signal.SIGTERM)\ncli.script()"
    )
    (tmp_path / "race.toml").write_text(
        'runs = 2\nenvironment.id = "MAB-Gaussian-v0"\nagents.a.type = "Random"'
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "run", "race.toml"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 128 + signal.SIGTERM
    assert list(tmp_path.glob("results/**/*")) == []
