"""The HTML report, as text and as headless Chromium builds it."""

import base64
import json
import os
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import pytest

from bandit_gym import Results
from bandit_gym.cli import main

NAMES = [
    "<script>document.title = 'ran'</script>",
    '"><img src=http://localhost:1/x>',
    "&amp; 按钮",
    "שלום 2",
]
ENVIRONMENT = {"id": "MAB-Bernoulli-v0", "probs": [0.2, 0.8], "horizon": 40}

# The report has no scripts, so a page around it measures it in a frame as wide as a small phone.
PROBE = """<!DOCTYPE html><meta charset="utf-8"><pre></pre>
<iframe width="320" height="600" src="out/report.html" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  document.querySelector('pre').textContent = JSON.stringify({
    title: page.title,
    rows: all('tbody tr').map(row => [...row.cells].map(cell => cell.textContent)),
    terms: all('dt').map(term => term.textContent),
    drawn: all('img').map(image => image.naturalWidth > 0 && image.alt != ''),
    scripts: page.scripts.length,
    requests: this.contentWindow.performance.getEntriesByType('resource').length,
    rightmost: Math.max(...all('td, dd, img, h1').map(each => each.getBoundingClientRect().right)),
  })"></iframe>"""


def run(folder, agents):
    file = folder / "race.json"
    file.write_text(json.dumps({"runs": 10, "environment": ENVIRONMENT, "agents": agents}))
    assert main(["run", str(file), "--out", str(folder / "out")]) == 0
    return (folder / "out" / "report.html").read_text(encoding="utf-8")


def pictures(page):
    return [base64.b64decode(data) for data in re.findall('src="data:image/png;base64,([^"]+)"', page)]


def test_in_chromium(tmp_path):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on PATH")
    run(tmp_path, {name: {"type": "EpsilonGreedy", "epsilon": n / 4} for n, name in enumerate(NAMES, 1)})
    (tmp_path / "probe.html").write_text(PROBE, encoding="utf-8")
    flags = ["--headless", "--no-first-run", "--allow-file-access-from-files", "--dump-dom"]
    unwanted = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *(f"--disable-{each}" for each in unwanted)]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [chromium, *flags, (tmp_path / "probe.html").as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    page = json.loads(unescape(re.search("<pre>(.+)</pre>", done.stdout)[1]))

    results = Results.load(tmp_path / "out")
    assert page["title"] == "MAB-Bernoulli-v0: 10 runs of 40 steps, seed 0"
    assert [row[:2] for row in page["rows"]] == [[str(n), name] for n, name in enumerate(results.ranking, 1)]
    regrets = [float(row[2].split("±")[0]) for row in page["rows"]]
    assert regrets == pytest.approx(results.summary()["regret"].tolist(), abs=0.05)
    assert {*NAMES, "probs", "seed", "numba"} < set(page["terms"])
    assert (page["drawn"], page["scripts"], page["requests"]) == ([True] * 4, 0, 0)
    assert page["rightmost"] <= 320


def test_a_best_arm_sweep_shows_both_tables_and_the_plots_of_its_folder(tmp_path):
    page = run(tmp_path, {"<b>": {"type": "SuccessiveHalving", "budget": {"sweep": [10, 20]}}})
    files = list(Path(tmp_path, "out").glob("*.png"))
    assert len(files) == 5
    assert sorted(pictures(page)) == sorted(file.read_bytes() for file in files)
    assert re.findall('data-heading="budget"><bdi>(.*?)<', page) == ["10", "20"] * 2
    assert re.findall('data-heading="stopping time">([0-9]+)', page) == ["10", "20"]
    assert "<b>" not in page
    assert 'SuccessiveHalving(budget={"sweep": [10, 20]})' in unescape(page)
    assert all(link.startswith("data:") for link in re.findall('(?:src|href)="([^"]*)', page))
