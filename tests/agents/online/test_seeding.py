"""An agent without a seed never shares a stream with its copies. One with a seed carries on exactly."""

import copy
import json
import multiprocessing
import pickle

import numpy as np
import pytest
from every_agent import context_at, make_every_agent, taught  # noqa: F401
from helpers import assert_agrees

from bandit_gym.agents import EpsilonGreedy, PerContext, Random, load

WIDE = 10**5


def choices(agent):
    """Sixty of them, which an untaught agent makes by chance alone."""
    return agent.act_many([context_at(agent, 0)] * 60)


def copies(agent, path):
    agent.save(path)
    pickled = pickle.dumps(agent)
    return [
        copy.copy(agent),
        copy.deepcopy(agent),
        pickle.loads(pickled),
        pickle.loads(pickled),
        load(path),
        load(path),
    ]


def test_copies_without_a_seed_draw_afresh(make, tmp_path):
    agent = make(seed=None)
    made = [tuple(choices(each)) for each in (*copies(agent, tmp_path / "agent"), agent)]
    assert len(set(made)) == len(made)


@pytest.mark.parametrize("later", [False, True], ids=["constructed", "reseeded"])
def test_copies_with_a_seed_carry_on(make, later, tmp_path):
    agent = make(seed=None if later else 4)
    if later:
        agent.reseed(4)
    taught(agent).act(context_at(agent, 0))
    assert len({tuple(choices(each)) for each in (*copies(agent, tmp_path / "agent"), agent)}) == 1


def test_a_seed_can_be_taken_away(tmp_path):
    agent = Random(WIDE, seed=0)
    agent.reseed(None)
    assert len({tuple(choices(each)) for each in copies(agent, tmp_path / "agent")}) == 6


@pytest.mark.parametrize(("seed", "streams"), [(None, 2), (0, 1)])
def test_agents_for_each_context_follow_the_inner_agents_seed(seed, streams):
    inner = Random(WIDE, seed=seed)
    assert len({tuple(choices(PerContext(inner, 2))) for _ in range(2)}) == streams


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("seed", "later", "streams"), [(None, False, 5), (0, False, 1), (None, True, 1)])
def test_forked_workers(seed, later, streams):
    agent, forking = Random(WIDE, seed=seed), multiprocessing.get_context("fork")
    agent.add_arm("late")
    if later:
        agent.reseed(0)
    choices(agent)
    queue = forking.SimpleQueue()
    for _ in range(4):
        worker = forking.Process(target=lambda: queue.put(choices(agent)))
        worker.start()
        worker.join()
    assert len({tuple(choices(agent)), *(tuple(queue.get()) for _ in range(4))}) == streams


def test_loading_for_each_request_plays_at_the_logged_chances(tmp_path):
    agent = EpsilonGreedy(3, epsilon=0.3)
    agent.update(1, 1.0)
    agent.save(tmp_path / "agent")
    shares = np.bincount([load(tmp_path / "agent").act() for _ in range(600)], minlength=3) / 600
    expected = np.array([0.1, 0.8, 0.1])
    assert_agrees(shares, expected, np.sqrt(expected * (1 - expected) / 600))


@pytest.mark.parametrize(("seed", "streams"), [(None, 2), (0, 1)])
def test_a_file_of_the_first_release_goes_by_its_constructors_seed(seed, streams, tmp_path):
    agent = {
        "class": "Random",
        "parameters": {"arms": WIDE, "seed": seed},
        "stream": [7, 0],
        "waiting": [0, -1, 0],
    }
    header = json.dumps({"format": 1, "agent": agent})
    np.savez(path := tmp_path / "agent.npz", bandit_gym_agent=header, context=np.zeros((0, 1)))
    assert len({tuple(choices(load(path))) for _ in range(2)}) == streams
