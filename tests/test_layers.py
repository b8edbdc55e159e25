"""Imports point one way."""

import ast
from pathlib import Path

import wgf

ROOT = Path(wgf.__file__).parent
LAYERS = ["errors", "numerics", "problem", "transport", "methods", "results", "driver", "frontend"]


def imports():
    """Each file, and the parts of the name of each module of wgf that it imports."""
    for path in sorted(set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "wgf":
                for name in node.names:
                    yield path.relative_to(ROOT).with_suffix("").parts, [*node.module.split(".")[1:], name.name]


def test_only_a_result_calls_a_higher_layer():
    upward = {
        (source, target[0])
        for source, target in imports()
        if source[0] != "descent" and target[0] != "__version__" and LAYERS.index(target[0]) > LAYERS.index(source[0])
    }
    assert upward == {(("results", "result"), "frontend")}


def test_descent_stands_alone():
    assert {target[0] for source, target in imports() if source[0] == "descent"} <= {"descent", "errors"}
