"""Imports point one way, and quick commands load little."""

import ast
import os
import re

import pytest

from tests.helpers import ROOT, SAMPLES, plsa

# A layer may import only itself and those before it.
LAYERS = [
    "__init__",
    "errors",
    "options",
    "runtime",
    "native",
    "text",
    "corpus",
    "model",
    "io",
    "em",
    "query",
    "recommend",
    "evaluate",
    "tuning",
    "families",
    "store",
    "report",
    "api",
    "cli",
    "__main__",
]
# The one layer that may import each of these libraries.
ONLY_IN = {"click": "cli", "tqdm": "cli", "numba": "native", "distributed": "em", "dask": "em"}
HEAVY = {"numba", "llvmlite", "polars", "scipy", "sklearn", "dask", "distributed", "jinja2", "rjieba", "tqdm"}


def imports_of(path):
    """Each name that a file imports, anywhere in it, split at its dots."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_one_way():
    for path in (ROOT / "plsa_cli").rglob("*.py"):
        layer = path.relative_to(ROOT / "plsa_cli").parts[0].removesuffix(".py")
        for package, *inner_names in imports_of(path):
            if package in ONLY_IN:
                assert layer == ONLY_IN[package], f"{path} imports {package}"
            # The package's own names are lazy, so its `__init__` may name any layer.
            if package != "plsa_cli" or layer == "__init__":
                continue
            imported = inner_names[0]
            if imported not in ("TYPE_CHECKING", "__version__"):
                assert LAYERS.index(imported) <= LAYERS.index(layer), f"{path} imports {imported}"


def packages_loaded_by(*arguments):
    """The top-level packages that a command imports, from Python's profile of import times."""
    stderr = plsa(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return set(re.findall(r"\| +(\w+)", stderr))


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"]])
def test_help_loads_no_numpy(arguments):
    modules = packages_loaded_by(*arguments)
    assert "click" in modules
    assert not modules & {"numpy", *HEAVY}


def test_a_single_answer_loads_numpy_and_nothing_heavier():
    loaded_by_training = packages_loaded_by("train", SAMPLES / "english.jsonl", 6)
    assert not loaded_by_training & {"numba", "dask", "scipy", "sklearn", "rjieba"}
    queries = [
        ["similar"],
        ["similar", "model/doc_topic.99"],
        ["topics"],
        ["info"],
        ["search", "apple"],
        ["recommend", "space-1"],
    ]
    for arguments in queries:
        assert not packages_loaded_by(*arguments) & HEAVY, arguments
