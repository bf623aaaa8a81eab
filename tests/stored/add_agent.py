"""Stores a new built-in agent in the newest format: python tests/stored/add_agent.py NAME"""

import json
import sys
from pathlib import Path


def add(name, folder):
    from every_agent import build, carry_on, context_at

    from bandit_gym.agents import BUILT_IN

    file, notes = folder / f"{name}.agent", folder / "expected.json"
    if file.exists():
        sys.exit(f"{file} exists, and stored files are never rewritten")
    agent = build(BUILT_IN[name], 3, seed=0)
    carry_on(agent, range(12))
    agent.save(file)
    context = context_at(agent, 0)
    then = {
        "context": context.tolist() if hasattr(context, "tolist") else context,
        "repr": repr(agent),
        "scores": agent.scores(context).tolist(),
        "probabilities": agent.probabilities(context).tolist(),
        "next": [],
    }
    for reward in (1, 0, 0, 1, 1, 0):
        then["next"].append([arm := agent.act(context), reward])
        agent.update(arm, reward, context)
    entries = json.loads(notes.read_text("utf-8")) | {name: then}
    lines = (f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in entries.items())
    notes.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    from bandit_gym.agents.operations.saving import FORMAT_VERSION

    sys.path.append(str(Path(__file__).parents[1]))
    add(sys.argv[1], Path(__file__).with_name(f"format_{FORMAT_VERSION}"))
