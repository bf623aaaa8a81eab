"""The command, and experiment files."""

import json
import resource

import pytest
from helpers import ROOT, python

from bandit_gym import ENVIRONMENTS, InputError, Results, sweep
from bandit_gym.agents import BUILT_IN
from bandit_gym.cli import main
from bandit_gym.experiment import Experiment

EXPERIMENT = """\
runs = 20

[environment]
id = "MAB-Bernoulli-v0"
probs = [0.2, 0.8]
horizon = 30

[agents."ε"]
type = "EpsilonGreedy"
epsilon = 0.2
"""


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "race.toml").write_text(EXPERIMENT, encoding="utf-8")

    def run(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status, capsys.readouterr().err
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return run


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_output_folder_repeats_the_run_exactly(command, tmp_path):
    table = command("run", "race.toml", "--seed", 4, "--out", "first")
    assert command("run", "first/settings.json", "--out", "second", "--workers", 1) == table
    first = contents(tmp_path / "first")
    assert first == contents(tmp_path / "second")
    assert {"table.txt", "summary.csv", "curves.csv", "regret.png", "arm_counts.png"} < set(first)
    settings = json.loads(first["settings.json"])
    assert settings["seed"] == 4
    assert {"bandit-gym", "numba", "python"} < set(settings["versions"])


def test_paths_may_be_text(tmp_path):
    for name, alpha, run in (("race", "2", Experiment.run), ("sweep", "{ sweep = [1, 2] }", sweep.run)):
        settings = (
            f'runs = 2\nenvironment.id = "MAB-Gaussian-v0"\nagents.a = {{ type = "UCB1", alpha = {alpha} }}'
        )
        (file := tmp_path / f"{name}.toml").write_text(settings)
        run(Experiment.read(str(file)), str(tmp_path / name))
        assert (tmp_path / name / "report.html").exists()


def test_a_folder_never_mixes_two_runs(command, tmp_path):
    command("run", "race.toml", "--out", "out")
    with pytest.raises(InputError, match="another run's settings"):
        Results.load("out").save("out")
    command("run", "race.toml", "--runs", 0, "--out", "never", status=2)
    assert not (tmp_path / "never").exists()


def test_the_default_folder_is_always_a_new_one(command, tmp_path):
    command("run", "race.toml")
    report = json.loads(command("run", "race.toml", "--runs", 1, "--json"))
    assert Results.load(tmp_path / "results" / "race").runs == 20
    assert report["agents"][0]["regret"] == Results.load(report["out"])["ε"].final_regret[0]
    assert report["agents"][0]["regret_se"] is None


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted(ROOT.glob("experiments/*.toml")), ids=lambda file: file.stem)
def test_every_experiment_runs(command, file):
    assert "8 runs" in command("run", file, "--runs", 8)


@pytest.mark.slow
@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_compare_finds_agents_for_every_environment(command, env_id):
    report = json.loads(command("compare", env_id, "--runs", 8, "--horizon", 20, "--json"))
    assert len(report["agents"]) >= 7
    assert report["horizon"] == 20


def test_compare_suits_the_rewards_scale(command):
    def regrets(shift, scale):
        settings = ["--set", f"means=[{shift}, {shift + scale}]", "--set", f"stds={scale}"]
        report = json.loads(command("compare", "MAB-Gaussian-v0", *settings, "--runs", 100, "--json"))
        return {row["agent"]: row["regret"] / scale for row in report["agents"]}

    assert regrets(5000, 100) == pytest.approx(regrets(0, 1), rel=1e-3)


def test_list_names_everything(command):
    catalogue = json.loads(command("list", "--json"))
    assert (list(catalogue["environments"]), list(catalogue["agents"])) == (
        list(ENVIRONMENTS),
        list(BUILT_IN),
    )
    assert "UCB1(alpha=4.0, reward_range=1.0)" in command("list")


@pytest.mark.slow
def test_outside_agents_are_named_by_file(command, tmp_path):
    (tmp_path / "race.toml").write_text(
        f"{EXPERIMENT}\n"
        f"[agents.plain]\ntype = '{ROOT}/agents/explore_then_commit.py:ExploreThenCommit'\ntrials = 15\n"
        f"[agents.fast]\ntype = '{ROOT}/agents/ucb_v.py:UCBV'\n",
        encoding="utf-8",
    )
    command("run", "race.toml", "--out", "out")
    results = Results.load("out")
    assert results["plain"].arm_counts.tolist() == [15, 15]
    assert (results["plain"].compiled, results["fast"].compiled) == (False, True)


def test_a_file_saved_on_windows(command, tmp_path):
    (tmp_path / "windows.toml").write_text(EXPERIMENT, encoding="utf-8-sig", newline="\r\n")
    assert command("run", "windows.toml") == command("run", "race.toml")
    (tmp_path / "wide.toml").write_text(EXPERIMENT, encoding="utf-16")
    assert "not UTF-8" in command("run", "wide.toml", status=2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("runs", "rnus", "unknown key 'rnus'; did you mean 'runs'?"),
        ("runs = 20", 'runs = "20"', "runs is '20'"),
        ("runs = 20", "runs = 0", "runs is 0"),
        ("runs = 20", "runs =", "line 1"),
        ("runs = 20", 'bounds = ["ucb"]', "did you mean 'ucb1'?"),
        ("horizon = 30", "runs = 5", "unknown key for MAB-Bernoulli-v0 'runs'"),
        ("probs", "prob", "did you mean 'probs'?"),
        ("0.8]", "1.2]", "probs[1] is 1.2"),
        ("MAB-Bernoulli-v0", "this:Env-v0", "unknown environment"),
        ("EpsilonGreedy", "epsilongreedy", "did you mean 'EpsilonGreedy'?"),
        ("EpsilonGreedy", "nowhere.py:Agent", "nowhere.py is not a Python file"),
        (
            "epsilon =",
            "epsilom =",
            "agent 'ε': unknown key for EpsilonGreedy 'epsilom'; did you mean 'epsilon'?",
        ),
        ("type =", "kind =", "agents.ε.type is missing"),
        ('[agents."ε"]', "[[agents]]", "give a table"),
        ('"ε"', '"a\\u001b[2J"', "one line of text"),
    ],
)
def test_a_bad_file_is_explained_and_leaves_earlier_output_whole(command, tmp_path, old, new, message):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "notes.txt").write_text("mine")
    (tmp_path / "bad.toml").write_text(EXPERIMENT.replace(old, new), encoding="utf-8")
    assert message in command("run", "bad.toml", "--out", "out", status=2)
    assert contents(tmp_path / "out") == {"notes.txt": b"mine"}


def test_missing_files_and_unusable_folders_are_explained(command):
    assert "absent.toml" in command("run", "absent.toml", status=2)
    assert "race.toml" in command("run", "race.toml", "--runs", 10**8, "--out", "race.toml/out", status=2)
    assert "did you mean 'MAB-Gaussian-v0'" in command("compare", "MAB-Gausian-v0", status=2)


def test_a_failed_write_leaves_earlier_output_whole(command, tmp_path):
    command("run", "race.toml", "--out", "out")
    before = contents(tmp_path / "out")
    done = python(
        *("-m", "bandit_gym", "run", "race.toml", "--seed", 1, "--out", "out"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert contents(tmp_path / "out") == before
