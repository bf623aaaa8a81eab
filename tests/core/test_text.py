"""Users' names stay text in the terminal, in plots and in spreadsheets."""

import csv
from dataclasses import replace

import gymnasium as gym
import pytest
from matplotlib.figure import Figure

from bandit_gym import Results, evaluate
from bandit_gym.agents import UCB1, BetaThompson
from bandit_gym.core.plot_labels import lettered
from bandit_gym.core.text import aligned, printable, spreadsheet_cell
from bandit_gym.offline import allocate, estimate, labelled_table

ARMS = [r"$\bad{$", "_low", "\x1b[2J", "a\u202eb", "two\nlines", "=1+1", "a;=1+1", "\udc80", "ε", "Да"]
SHOWN = [r"$\bad{$", "_low", r"\x1b[2J", r"a\u202eb", r"two\nlines", "=1+1", "a;=1+1", r"\udc80", "ε", "Да"]


@pytest.fixture(scope="module")
def results():
    found = evaluate(
        gym.make("MAB-Gaussian-v0", means=range(10), horizon=20),
        {"按钮": UCB1(10), "x" * 5000: UCB1(10)},
        runs=2,
    )
    return replace(found, arm_names=ARMS)


def drawn(plot):
    """Drawing is what warns of a missing letter, or fails on bad mathematics."""
    ax = plot(ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_only_what_a_terminal_would_obey_is_spelled_out():
    assert [printable(name) for name in ARMS] == SHOWN
    for name in ("می\u200cشود", "全角\u3000空白", "10\xa0€"):
        assert printable(name) == name


def test_columns_line_up_for_wide_letters_and_separate_accents():
    rows = [["按钮", "1"], ["e\u0301", "22"], ["abc", "3"]]
    assert aligned(rows) == ["按钮    1", "e\u0301      22", "abc     3"]


@pytest.mark.parametrize("name", ["=A1", "+1", "-x", "@SUM(1)", " =1", "\uff1d1", "\t=1"])
def test_a_formula_gets_an_apostrophe(name):
    assert spreadsheet_cell(name) == f"'{printable(name)}"


def test_a_letter_comes_from_any_font_that_has_it_or_is_spelled_out():
    # Matplotlib ships STIX, which has this script letter. Its usual font, DejaVu Sans, does not.
    labels, style = lettered(["\U0001d49c", "\U00016fe4", "ε"])
    assert labels == ["\U0001d49c", r"\U00016fe4", "ε"]
    assert len(style["fontfamily"]) == 2
    figure = Figure()
    figure.text(0, 0, " ".join(labels), **style)
    figure.draw_without_rendering()


def test_a_dataset_names_its_arms():
    env = gym.make("CB-Dataset-v0", payoffs={"offer": 1, "wait": 0}, horizon=5)
    assert list(evaluate(env, {"ucb": UCB1(2)}, runs=2).arms) == ["offer", "wait"]


def test_arms_are_named_in_the_plot(results):
    ax = drawn(results.plot_arm_counts)
    assert texts(ax.get_xticklabels()) == SHOWN
    assert max(map(len, texts(ax.get_legend().get_texts()))) < 130


def test_arms_are_named_in_the_files(results, tmp_path):
    results.save(tmp_path)
    assert Results.load(tmp_path).arms == ARMS
    text = (tmp_path / "arm_counts.csv").read_text(encoding="utf-8-sig")
    cells = [row["arm"] for row in csv.DictReader(text.splitlines())]
    assert cells == [*SHOWN[:5], "'=1+1", *SHOWN[6:]] * 2
    assert '"a;=1+1"' in text


def test_notes_are_printable(results):
    assert str(replace(results, notes=["\x1b[2J"])).endswith(r"\x1b[2J")


def test_beliefs():
    assert texts(drawn(BetaThompson(ARMS).plot_beliefs).get_yticklabels()) == SHOWN


def test_tables_and_logs():
    names, column = ["\x1b[2J", "a\u202eb", "按钮"], "\x9bx\u202e"
    table = {column: names * 2, "y": [0, 1, 1, 0, 0, 1], "n": [5] * 6, "p": [1 / 3] * 6, "\x1bc": names * 2}
    standing = allocate(table, trials="n", successes="y", variant=column, group="\x1bc", running_totals=False)
    found = estimate(table, action=column, reward="y", propensity="p", context=["\x1bc"])
    for text in (str(standing), str(found), *labelled_table(table, column).report):
        assert text.replace("\n", "").isprintable()
    assert texts(drawn(standing.plot).get_yticklabels())[:2] == [r"\x1b[2J", r"a\u202eb"]
