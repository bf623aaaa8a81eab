"""The scripts in agents/ and the code in the manual run as they stand."""

import re

import pytest
from helpers import ROOT, python

PAGES = [ROOT / "README.md", ROOT / "agents" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def name(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(("script", "winner"), [("explore_then_commit", "Thompson"), ("ucb_v", "UCB-V")])
def test_outside_agents(script, winner):
    done = python("-W", "error", ROOT / "agents" / f"{script}.py")
    assert re.search(rf"^1 +{winner} ", done.stdout, re.MULTILINE), done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_the_manual(page, tmp_path):
    code = "\n".join(examples(page))
    if "stable_baselines3" in code:
        pytest.importorskip("stable_baselines3")
    (tmp_path / "page.py").write_text(code, encoding="utf-8")
    done = python("page.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "loop not vectorized" not in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_no_example_escapes_that_test(page):
    fences = re.findall(r"^ *(?:```|~~~).*", page.read_text("utf-8"), re.MULTILINE)
    assert set(fences[::2]) <= {"```python", "```sh", "```text", "```toml", "```json"}
    assert fences.count("```python") == len(examples(page))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_linked_files_exist(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
