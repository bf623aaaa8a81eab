"""One HTML page to share: the ranking, the plots and the settings, with no scripts and no links."""

import base64
from collections.abc import Iterable
from html import escape
from pathlib import Path

from bandit_gym.evaluation import storage
from bandit_gym.evaluation.results import Results
from bandit_gym.evaluation.study import Study

FILE = "report.html"


def write(results: Results | Study, folder: Path, plots: Iterable[str]) -> None:
    """Write the page from the plots and settings that are already in `folder`."""
    images = [base64.b64encode((folder / plot).read_bytes()).decode() for plot in plots]
    parts = [
        f'<!DOCTYPE html><meta charset="utf-8"><title>{escape(results.title)}</title>',
        f"<pre>{escape(repr(results))}</pre>",
        *(f'<img src="data:image/png;base64,{image}">' for image in images),
        f"<pre>{escape((folder / storage.SETTINGS).read_text(encoding='utf-8'))}</pre>",
    ]
    (folder / FILE).write_text("\n".join(parts), encoding="utf-8")
