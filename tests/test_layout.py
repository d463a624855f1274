"""What import-linter cannot hold."""

import ast
import re
from collections import Counter

from runner.harness.table import HARNESSES
from tests.support import ROOT

SOURCES = {path.relative_to(ROOT / "runner"): path for path in ROOT.glob("runner/**/*.py")}
TREES = {name: ast.parse(path.read_text()) for name, path in SOURCES.items()}


def test_no_folder_but_the_commands_has_more_than_20_modules():
    sizes = Counter(str(name.parent) for name in SOURCES)
    assert [folder for folder, size in sizes.items() if size > 20] == ["cli"]


def test_a_public_class_name_has_one_meaning():
    classes = (node for tree in TREES.values() for node in tree.body if type(node) is ast.ClassDef)
    names = Counter(node.name for node in classes if not node.name.startswith("_"))
    assert [name for name, count in names.items() if count > 1] == []


def test_only_a_harnesss_own_folder_and_the_table_name_it():
    own = re.compile(rf"runner\.harness\.({'|'.join(HARNESSES)})\b")

    def names_one(node):
        imports = isinstance(node, ast.ImportFrom) and own.match(node.module)
        return imports or (isinstance(node, ast.Constant) and node.value in [*HARNESSES])

    found = {name for name, tree in TREES.items() if any(map(names_one, ast.walk(tree)))}
    assert {name.parts[:2] for name in found} == {
        ("harness", part) for part in (*HARNESSES, "table.py")
    }
