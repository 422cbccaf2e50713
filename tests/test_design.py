"""Rules of the source that no linter checks."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from typing import get_args

from fptc_tui.warning import Code
from tests.helpers import ROOT

MODULES = {
    ".".join(file.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        file.read_bytes()
    )
    for package in (ROOT / "fptc_tui", ROOT / "store" / "fptc_store")
    for file in package.rglob("*.py")
}


def test_no_two_classes_share_a_name():
    nodes = (node for tree in MODULES.values() for node in ast.walk(tree))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert names and not [name for name, count in names.items() if count > 1]


def test_there_is_no_import_circle_even_inside_functions():
    def imported(tree):
        for node in ast.walk(tree):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                yield whole if (whole := f"{node.module}.{alias.name}") in MODULES else node.module

    graph = {name: set(imported(tree)) & MODULES.keys() for name, tree in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_nothing_broad_is_swallowed_without_a_log():
    calls = (
        ast.unparse(node)
        for tree in MODULES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
    )
    assert not [call for call in calls if re.match(r"suppress\(.*Exception", call)]


def test_the_manual_lists_each_code_of_a_warning():
    section = (ROOT / "docs" / "commands.md").read_text().partition("## Warnings")[2].partition("\n## ")[0]
    first_cells = "".join(re.findall(r"(?m)^\| (`.*?) \|", section))
    assert sorted(re.findall(r"`([a-z-]+)`", first_cells)) == sorted(get_args(Code))
