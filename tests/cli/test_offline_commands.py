"""`bandit-gym estimate` and `bandit-gym allocate`."""

import json
from pathlib import Path

import pytest
from helpers import python

from bandit_gym.cli import main

ESTIMATE = ["estimate", "log.csv", "--action", "ad", "--reward", "click", "--propensity", "p"]
ALLOCATE = ["allocate", "ab.csv", "--trials", "n", "--successes", "won", "--variant", "name"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("Ad;Click;P;new\na;1;0,75;b\na;0;0,75;b\na;0;0,75;b\nb;1;0,25;b\n", "utf-8")
    Path("ab.csv").write_text("name,n,won\n\x1b[31mred,1,1\n按钮,0,0\n", "utf-8")


@pytest.mark.parametrize(("policy", "ips"), [("uniform", 2 / 3), ("new", 1)])
def test_estimate(capsys, policy, ips):
    assert main([*ESTIMATE, "--policy", policy, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["ips"]["value"] == pytest.approx(ips, rel=1e-15)
    assert main([*ESTIMATE, "--policy", policy]) == 0
    assert "doubly robust" in capsys.readouterr().out


def test_allocate(capsys):
    assert main([*ALLOCATE, "--json", "--no-plot"]) == 0
    first = json.loads(capsys.readouterr().out)["tests"][0]["variants"][0]
    assert (first["variant"], first["chance_best"]) == ("\x1b[31mred", pytest.approx(2 / 3))
    assert not Path("results").exists()
    assert main(ALLOCATE) == 0
    assert r"\x1b[31mred" in capsys.readouterr().out


def test_no_file_is_replaced_unasked():
    Path("results").mkdir()
    mine = Path("results/allocation.png")
    mine.write_text("mine")
    assert main(ALLOCATE) == 0
    assert Path("results/allocation-2.png").read_bytes().startswith(b"\x89PNG")
    assert main([*ALLOCATE, "--plot", str(mine)]) == 2
    assert mine.read_text() == "mine"
    assert main([*ALLOCATE, "--plot", str(mine), "--overwrite"]) == 0
    assert mine.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*ESTIMATE, "--reward", "clicks"], "did you mean 'Click'?"),
        ([*ESTIMATE, "--arms", "a", "c"], "the arm 'c'"),
        ([*ESTIMATE, "--encoding", "klingon"], "unknown encoding"),
        ([*ESTIMATE, "--seed", "-1"], "seed is -1"),
        ([*ALLOCATE, "--prior", "0", "1"], "prior"),
        ([*ALLOCATE, "--plot", "ab.csv", "--overwrite"], "ends in .png"),
    ],
)
def test_bad_input_gives_a_message(capsys, arguments, message):
    assert main(arguments) == 2
    out, error = capsys.readouterr()
    assert not out
    assert message in error


def test_importing_the_commands_is_light():
    code = "import sys, bandit_gym.cli; print(*sys.modules)"
    loaded = python("-c", code).stdout.split()
    assert {"bandit_gym.cli.allocate", "bandit_gym.cli.estimate"} <= set(loaded)
    assert not {"pandas", "pyarrow", "numba", "matplotlib", "scipy"} & set(loaded)
