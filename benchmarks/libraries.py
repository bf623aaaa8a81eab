"""`evaluate`, and live use, beside the fastest other library for each agent and size."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import evaluation
import peers
from contextual_peers import play, play_peer, record
from timing import heading, row

from bandit_gym.agents import KLUCB

SIZES = (2, 10, 100, 1000, 10_000)
LIBRARIES = ("river", "smpybandits", "obp")
LINEAR_PEERS = {"linucb": "obp", "lints": "contextualbandits"}


def timings(library: str, *arguments: object) -> dict[str, float]:
    python = sys.executable if library == "ours" else peers.python(library)
    command = [python, Path(__file__).with_name("live_peers.py"), library, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).splitlines()[-1])


def fastest(*sizes: int) -> dict[str, tuple[float, str]]:
    """By "agent/arms", the least seconds for a decision, and the library that took them."""
    found = {library: timings(library, *sizes) for library in LIBRARIES}
    keys = {key for each in found.values() for key in each}
    return {key: min((each[key], name) for name, each in found.items() if key in each) for key in keys}


def linear_seconds(name: str) -> tuple[float, float]:
    """For `act` and `update`: ours, and the fastest library's."""
    workload, peer = evaluation.linear(name), LINEAR_PEERS[name]
    episodes = record(workload.env, 3)
    plays = play(type(workload.agent), episodes), play_peer(peers.python(peer), peer, episodes)
    ours, theirs = (min(each["seconds"]) / workload.env.unwrapped.horizon for each in plays)
    return ours, theirs


def beside_evaluate() -> None:
    rivals, workloads = fastest(9, 100), evaluation.six_workloads()
    workloads += [each._replace(agent=KLUCB(each.agent.n_arms)) for each in workloads[1::3]]
    contests = [(each, *rivals[f"{type(each.agent).__name__}/{each.agent.n_arms}"]) for each in workloads]
    contests += [
        (evaluation.linear(name), linear_seconds(name)[1], peer) for name, peer in LINEAR_PEERS.items()
    ]
    heading("ns a decision", "Arms × steps × runs", "`evaluate`", "Fastest library", "Its time", "Ratio")
    ratios = []
    for workload, seconds, library in contests:
        ours = workload.nanoseconds()
        ratios.append(seconds * 1e9 / ours)
        row(workload.title, ours, library, seconds * 1e9, ratios[-1])
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.0f}, lowest {min(ratios):.0f}")


def beside_live_use() -> None:
    ours, rivals = timings("ours", *SIZES), fastest(*SIZES)
    heading(
        "`act` and `update`: our µs, and how many times as long the fastest library takes", "Arms", *SIZES
    )
    for name in dict.fromkeys(key.partition("/")[0] for key in ours):
        keys = [f"{name}/{arms}" for arms in SIZES]
        row(f"`{name}`", *(f"{ours[key] * 1e6:.1f}, {rivals[key][0] / ours[key]:.1f}×" for key in keys))
    heading("The same with 10 arms and 20 features: µs", "Agent", "Ours", "Library", "Its time", "Ratio")
    for name, peer in LINEAR_PEERS.items():
        own, theirs = linear_seconds(name)
        row(name, own * 1e6, peer, theirs * 1e6, theirs / own)
    ours, theirs = timings("ours"), timings("mabwiser")
    heading("A million rows: ms", "Agent/arms", "`update_many`", "mabwiser's `fit`", "Ratio")
    for key in ours:
        row(key, ours[key] * 1e3, theirs[key] * 1e3, theirs[key] / ours[key])
