"""Compiled code is cached, and never stale."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
from helpers import ROOT, python

from bandit_gym import InputError
from bandit_gym.core.jit.kernel import compiled

SCRIPT = """
from typing import NamedTuple
import formula
from bandit_gym.agents import Agent, PerArm, compiled

@compiled
class State(NamedTuple):
    total: PerArm
    def score(self, arm, lane, rng):
        return formula.index(self.total[arm, lane])
    def observe(self, arm, lane, reward):
        self.total[arm, lane] += reward

agent = Agent(1)
agent.state = State(agent.per_arm(1.0))
print(agent.scores()[0])
"""
FORMULA = """
import enum, numba
from bandit_gym.agents import kernel
OFFSET = 10.0

class Level(enum.Enum):
    LOW = 0

@numba.njit
def scaled(x):
    return 2.0 * x

@kernel
def index(x):
    return scaled(x) + OFFSET + Level.LOW.value
"""

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "formula.py").write_text(FORMULA)
    settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def score_and_whether_compiled(**overrides):
        done = python("script.py", cwd=tmp_path, env=os.environ | settings | overrides)
        assert done.returncode == 0, done.stderr
        return float(done.stdout), "compiling" in done.stderr

    return score_and_whether_compiled


def test_a_change_in_another_file_is_noticed(run, tmp_path):
    assert [run(), run()] == [(12, True), (12, False)]
    assert len(list(tmp_path.glob("cache/**/*.nbc"))) == 1  # Only what was used.
    (tmp_path / "formula.py").write_text(FORMULA.replace("2.0", "3.0"))
    assert run() == (13, True)
    (tmp_path / "formula.py").write_text(FORMULA.replace("10.0", "20.0"))
    assert run() == (22, True)
    (tmp_path / "formula.py").write_text(FORMULA.replace("LOW = 0", "LOW = 5"))
    assert run() == (17, True)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(4096),
        lambda content: content[:1000] + bytes(4096) + content[5096:],
    ],
    ids=["empty", "cut", "zeros", "zeros inside"],
)
def test_a_damaged_entry_is_compiled_again(run, tmp_path, damage):
    run()
    for file in tmp_path.glob("cache/*/*"):
        file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [(12, True), (12, False)]


def test_a_module_may_have_the_name_of_a_standard_one(run, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT.replace("formula", "profile"))
    for offset in (10, 20):
        (tmp_path / "profile.py").write_text(FORMULA.replace("10.0", f"{offset}.0"))
        assert run() == (offset + 2, True)


def test_bounds_checks_are_not_skipped_by_the_cache(run):
    assert [run(), run(NUMBA_BOUNDSCHECK="1")] == [(12, True), (12, True)]


def test_two_processes_compile_at_once(run):
    with ThreadPoolExecutor(2) as pool:
        assert [score for score, _ in pool.map(lambda _: run(), range(2))] == [12, 12]
    assert run() == (12, False)


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache folder is set as on Linux")
def test_a_read_only_install(run, tmp_path):
    shutil.copytree(
        ROOT / "bandit_gym", tmp_path / "bandit_gym", ignore=shutil.ignore_patterns("__pycache__")
    )
    blocked = tmp_path / "bandit_gym" / "core" / "jit" / "__pycache__"
    blocked.touch()  # A file in the folder's place stops even root from writing there.
    user_cache = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "home")}
    assert [run(**user_cache), run(**user_cache)] == [(12, True), (12, False)]
    assert list(tmp_path.glob("home/**/*.nbc"))
    assert run(NUMBA_CACHE_DIR="", XDG_CACHE_HOME=str(blocked)) == (12, True)


def test_a_state_without_fields_is_refused():
    class Empty(NamedTuple):
        pass

    with pytest.raises(InputError, match="Empty is not a NamedTuple with a field"):
        compiled(Empty)
