"""The scripts in agents/ and the code in the manual run as they stand."""

import re

import pytest
from helpers import ROOT, python

PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize(("script", "winner"), [("explore_then_commit", "Thompson"), ("ucb_v", "UCB-V")])
def test_outside_agents(script, winner):
    done = python("-W", "error", ROOT / "agents" / f"{script}.py")
    assert re.search(rf"^1 +{winner} ", done.stdout, re.MULTILINE), done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual(page, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    (tmp_path / "page.py").write_text("\n".join(blocks), encoding="utf-8")
    done = python("page.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
