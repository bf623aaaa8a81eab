"""Files that earlier versions wrote must open whole. Never rewrite these: add a folder for a new format.

`expected.json` has what each agent scored when it was saved, and the arms that it went on to choose.
`format_1_settings` has files from 0.1.0 of agents with other settings than the defaults.
"""

import json
import pickle
from pathlib import Path

import gymnasium as gym
import pytest

from bandit_gym import Results
from bandit_gym.agents import BUILT_IN, load
from bandit_gym.agents.operations.saving import FORMAT_VERSION

FOLDERS = sorted(Path(__file__).parent.glob("format_*"))
AGENT_FILES = [file for folder in FOLDERS for file in sorted(folder.glob("*.agent"))]


def expected(folder):
    return json.loads((folder / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_agent_has_a_stored_file(name):
    newest = [file for file in AGENT_FILES if file.parent.name == f"format_{FORMAT_VERSION}"]
    assert name in {file.stem for file in newest}


@pytest.mark.parametrize("file", AGENT_FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_stored_agent_carries_on(file):
    agent, then = load(file), expected(file.parent)[file.stem]
    assert agent.scores(then["context"]).tolist() == pytest.approx(then["scores"])
    if "repr" in then:
        assert repr(agent) == then["repr"]
        assert agent.probabilities(then["context"]).tolist() == pytest.approx(then["probabilities"], abs=1e-8)
    for arm, reward in then["next"]:
        assert agent.act(then["context"]) == arm
        agent.update(arm, reward, then["context"])


@pytest.mark.parametrize(
    "folder", [each for each in FOLDERS if (each / "results.npz").exists()], ids=lambda folder: folder.name
)
def test_stored_results_open(folder):
    results, then = Results.load(folder), expected(folder)["results"]
    for row, stored in zip(results.rows(), then["rows"], strict=True):
        assert {key: row[key] for key in stored} == pytest.approx(stored, nan_ok=True)
    assert results["ucb"].actions.tolist() == then["actions"]
    assert results.run_seed(1) == then["run_seed"]


def test_the_space_in_a_saved_stable_baselines3_model_opens():
    space = pickle.loads(
        (Path(__file__).parent / "format_1_settings" / "observation_space.pickle").read_bytes()
    )
    assert space == gym.make("MAB-BayesBernoulli-v0", n_arms=2, horizon=10).observation_space
    assert (space.n_arms, space.horizon, space.encode([[1, 1, 1, 1, 10]]).shape) == (2, 10, (1, 5))
