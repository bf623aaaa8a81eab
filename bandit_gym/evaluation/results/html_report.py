"""One HTML page to share: the ranking, the plots and the settings. It has no scripts and loads nothing."""

import base64
import html
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bandit_gym.core.text import printable, shortened
from bandit_gym.evaluation.results import storage, table
from bandit_gym.evaluation.results.results import Results
from bandit_gym.evaluation.results.sweep_results import MEASURES, SweepResults

FILE = "report.html"

_LONGEST_SETTING = 1000
_BEST_ARM = "“Best arm” is the share of all steps on which a best arm was played."
_CAPTIONS = {
    "regret": "Cumulative regret: the reward lost against the best play. Lower is better.",
    "reward": "Mean reward at each step. Higher is better.",
    "optimal_share": "The share of runs that play a best arm at each step.",
    "arm_counts": "How often each arm was played in a run.",
} | {f"sweep_{measure}": f"{label.capitalize()}, across the sweep." for measure, label in MEASURES.items()}
_HEAD = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">"""
_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; color: #1a1a1a; background: white;
       max-width: 70rem; margin: 0 auto; padding: 0.5rem 1rem 2rem; overflow-wrap: anywhere }
h1 { font-size: 1.5em }
h2 { font-size: 1.2em; margin: 1.6em 0 0.5em; break-after: avoid }
p, figcaption { color: #444; font-size: 0.9em; margin: 0.5em 0 }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 0.3em 0.8em; border-bottom: 1px solid #ddd; text-align: right; overflow-wrap: normal }
th { border-color: #1a1a1a; vertical-align: bottom }
td { white-space: nowrap }
.name { text-align: left; white-space: normal }
td[data-heading="agent"] { min-width: 6em; overflow-wrap: anywhere }
tr, figure, dl div { break-inside: avoid }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 28rem), 1fr)); gap: 1.5em }
figure { margin: 0; max-width: 44rem }
img { display: block; width: 100% }
dl { margin: 0; font-size: 0.9em }
dl div { display: grid; grid-template-columns: min(14em, 35%) 1fr; gap: 1em;
         padding: 0.2em 0; border-bottom: 1px solid #ddd }
dd { margin: 0; font-family: ui-monospace, monospace }
@media screen and (max-width: 40rem) {
  h1 { font-size: 1.25em }
  thead, td:empty { display: none }
  table, tbody { display: block }
  tr { display: flex; flex-wrap: wrap; gap: 0.1em 1em; padding: 0.5em 0; border-bottom: 1px solid #ddd }
  td { flex: 0 0 45%; padding: 0; border: 0; text-align: left; font-size: 0.9em }
  td::before { content: attr(data-heading); display: block; color: #555; font-size: 0.8em }
  td[data-heading=""], td[data-heading="agent"] { flex: none; font-size: 1em; font-weight: bold }
  td[data-heading="agent"] { flex: 1 0 85% }
  td[data-heading=""]::before, td[data-heading="agent"]::before { content: none }
  td.name { overflow-wrap: anywhere }
  img { width: calc(100% + 2rem); margin: 0 -1rem }
}
@media print {
  body { font-size: 9.5pt; padding: 0 }
  .table { overflow: visible }
  th, td { font-size: 8pt; padding: 0.3em 0.5em; white-space: normal }
  .plots { grid-template-columns: 1fr 1fr }
}
"""


def write(results: Results | SweepResults, folder: Path, plots: Iterable[str]) -> None:
    """Write the page, from the plots and the settings that are already in `folder`."""
    rows, title = results.rows(), _text(results.title)
    settings = json.loads((folder / storage.SETTINGS).read_text(encoding="utf-8"))
    parts = [_HEAD, f"<title>{title}</title>", f"<style>{_STYLE}</style>", "</head>", "<body>"]
    figures = ["<h2>Plots</h2>", '<div class="plots">', *(_figure(folder / plot) for plot in plots), "</div>"]
    tables = []
    for heading, columns in table.sections(rows, results.labels).items():
        tables += [f"<h2>{heading}</h2>", _table(columns, results.labels)]
    tables += [f"<p>{_text(line)}</p>" for line in (*table.key(rows), _BEST_ARM, *results.notes)]
    # A sweep's table may have a thousand rows, which its plots sum up.
    parts += [
        f"<h1>{title}</h1>",
        *(figures + tables if isinstance(results, SweepResults) else tables + figures),
    ]
    for heading, entries in _grouped(settings).items():
        parts += [f"<h2>{heading}</h2>", _definitions(entries)]
    (folder / FILE).write_text("\n".join([*parts, "</body>", "</html>", ""]), encoding="utf-8")


def _text(text: str) -> str:
    return html.escape(printable(text))


def _isolated(text: str) -> str:
    """So that a name written from right to left does not rearrange its neighbours."""
    return f"<bdi>{_text(text)}</bdi>" if text else ""


def _table(columns: table.Columns, labels: Sequence[str]) -> str:
    def cell(heading: str, text: str) -> str:
        content = _isolated(text) if heading in labels else _text(text)
        return f'<td{kinds[heading]} data-heading="{_text(heading)}">{content}</td>'

    kinds = {heading: ' class="name"' * (heading in labels) for heading in columns}
    head = "".join(f'<th scope="col"{kinds[heading]}>{_text(heading)}</th>' for heading in columns)
    rows = (f"<tr>{''.join(map(cell, columns, row))}</tr>\n" for row in zip(*columns.values(), strict=True))
    body = "".join(rows)
    return (
        f'<div class="table"><table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}</tbody></table></div>'
    )


def _figure(path: Path) -> str:
    caption, picture = _CAPTIONS[path.stem], base64.b64encode(path.read_bytes()).decode()
    image = f'<img alt="Plot. {caption}" src="data:image/png;base64,{picture}">'
    return f"<figure><figcaption>{caption}</figcaption>{image}</figure>"


def _grouped(settings: dict[str, Any]) -> dict[str, dict[str, str]]:
    environment, agents, versions = (settings.pop(key) for key in ("environment", "agents", "versions"))
    return {
        "Settings": {key: _value(value) for key, value in (*environment.items(), *settings.items())},
        "Agents": {name: _call(**arguments) for name, arguments in agents.items()},
        "Versions": versions,
    }


def _call(type: str, **arguments: Any) -> str:
    return f"{type}({', '.join(f'{key}={_value(value)}' for key, value in arguments.items())})"


def _value(value: Any) -> str:
    return shortened(json.dumps(value, ensure_ascii=False), _LONGEST_SETTING)


def _definitions(entries: Mapping[str, str]) -> str:
    pairs = (f"<div><dt>{_isolated(key)}</dt><dd>{_text(value)}</dd></div>" for key, value in entries.items())
    return "\n".join(["<dl>", *pairs, "</dl>"])
