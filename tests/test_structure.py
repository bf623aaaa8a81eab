"""Rules for the package's imports. `lint-imports` checks the layers, and ruff the private attributes."""

import ast
from graphlib import TopologicalSorter

import grimp
import pytest
from helpers import ROOT

from bandit_gym.agents import BUILT_IN


@pytest.fixture(scope="module")
def graph():
    """It has the imports inside functions, and those for type checking."""
    return grimp.build_graph("bandit_gym", include_external_packages=True, cache_dir=None)


def test_no_import_runs_in_a_circle(graph):
    TopologicalSorter(
        {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    ).prepare()


def test_no_private_name_is_imported():
    private = [
        f"{file.relative_to(ROOT)}: {alias.name}"
        for file in (ROOT / "bandit_gym").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("bandit_gym")
        for alias in node.names
        if alias.name.startswith("_")
    ]
    assert private == []


@pytest.mark.parametrize("library", ["numba", "llvmlite"])
def test_only_two_packages_touch_the_compiler(graph, library):
    importers = graph.find_modules_that_directly_import(library)
    assert {".".join(name.split(".")[1:3]) for name in importers} == {"core.jit", "core.gpu"}


def test_no_algorithm_knows_the_vector_widths(graph):
    vectors = {"bandit_gym.core.jit.simd", "bandit_gym.core.jit.vectors"}
    modules = {agent.__module__ for agent in BUILT_IN.values()}
    assert [name for name in modules if graph.find_modules_directly_imported_by(name) & vectors] == []
