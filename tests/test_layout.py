"""Rules of the source tree that no linter holds."""

import ast
from collections import Counter

from tests.harness import ROOT
from visitbench.core.task import TASKS

SOURCES = {
    path: ast.parse(path.read_text())
    for package in ("bench", "models", "baselines", "cohorts")
    for path in (ROOT / package).rglob("*.py")
}


def test_no_two_classes_have_one_name():
    names = Counter(
        node.name for tree in SOURCES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_only_tasks_and_the_papers_exhibits_compare_against_a_tasks_name():
    found = [
        f"{path.name}:{node.lineno}"
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if path.parent.name not in ("tasks", "papers") and isinstance(node, ast.Compare)
        if any(isinstance(inner, ast.Constant) and inner.value in TASKS for inner in ast.walk(node))
    ]
    assert found == []
