"""A full disk or an unwritable folder gives a clear message, and leaves earlier files as they were."""

import json
import os
import resource
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from bandit_gym import evaluate
from bandit_gym.agents import UCB1
from bandit_gym.cli import main
from bandit_gym.core.files.atomic_writes import WriteError, drafting

NOBODY = 65534
RACE = {"runs": 4, "environment": {"id": "MAB-Bernoulli-v0", "probs": [0.2, 0.8], "horizon": 20}}
ALLOCATE = ["allocate", "ab.csv", "--trials", "n", "--successes", "won"]
COMMANDS = {
    "run": ["run", "race.json", "--out", "out"],
    "sweep": ["run", "sweep.json", "--out", "out"],
    "allocate": [*ALLOCATE, "--plot", "out/ab.png", "--overwrite"],
}


@pytest.fixture(autouse=True)
def folder(monkeypatch):
    with tempfile.TemporaryDirectory() as name:  # Not `tmp_path`, which no other user may enter.
        monkeypatch.chdir(name)
        Path(name).chmod(0o755)
        for file, alpha in (("race.json", 2), ("sweep.json", {"sweep": [1, 2]})):
            Path(file).write_text(json.dumps(RACE | {"agents": {"ucb": {"type": "UCB1", "alpha": alpha}}}))
        Path("ab.csv").write_text("n,won\n10,1\n10,5\n")
        yield
        monkeypatch.undo()


@contextmanager
def full_disk(room=200):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def unwritable_folder(mode=0o555):
    user = os.geteuid()
    Path("out").chmod(mode)
    os.seteuid(user or NOBODY)  # Root may write anywhere.
    try:
        yield
    finally:
        os.seteuid(user)
        Path("out").chmod(0o755)


def contents():
    return {file.name: file.read_bytes() for file in Path("out").iterdir()}


@pytest.mark.parametrize("name", COMMANDS)
def test_commands(name, capsys):
    assert main(COMMANDS[name]) == 0
    before = contents()
    last_file_fails = full_disk(max(map(len, before.values())) - 1)
    for trouble, reason in ((last_file_fails, "File too large"), (unwritable_folder(), "Permission denied")):
        capsys.readouterr()
        with trouble:
            status = main(COMMANDS[name])
        assert status == 2
        assert f"cannot write in out: {reason}. Nothing there was changed" in capsys.readouterr().err
        assert contents() == before


@pytest.mark.parametrize("trouble", [full_disk, unwritable_folder])
def test_save_methods(trouble):
    results, agent = evaluate("MAB-Bernoulli-v0", {"ucb": UCB1(10)}, runs=2), UCB1(2)
    results.save("out")
    agent.save("out/agent")
    before = contents()
    for save, path in ((results.save, "out"), (results.save, "out/new/deep"), (agent.save, "out/agent")):
        with pytest.raises(OSError, match=path), trouble():
            save(path)
    assert contents() == before


def test_reading_a_table_needs_no_room(capsys):
    with full_disk(0):
        status = main([*ALLOCATE, "--no-plot", "--json"])
    assert status == 0
    assert json.loads(capsys.readouterr().out)["tests"][0]["variants"][1]["successes"] == 5


@pytest.mark.skipif(os.geteuid() != 0, reason="needs files of two users")
def test_a_file_that_cannot_be_replaced_brings_the_others_back():
    Path("out").mkdir()
    for name in "ac":
        Path("out", name).write_text("old")
    os.chown("out/a", NOBODY, -1)

    def write():
        with drafting(Path("out")) as draft:
            for name in "abc":
                (draft / name).write_text("new")

    with pytest.raises(WriteError), unwritable_folder(0o1777):  # Only its owner may move a file here.
        write()
    assert contents() == {"a": b"old", "c": b"old"}


def test_trouble_with_another_file_is_not_blamed_on_the_folder():
    with pytest.raises(FileNotFoundError, match="weights"), drafting(Path("out")):
        Path("weights").read_text()
    assert not Path("out").exists()
