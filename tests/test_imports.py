"""Imports point one way, and quick commands load little."""

import ast
import os
import re

import pytest

from tests.helpers import ROOT, SAMPLES, plsa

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
]
LAYERS += ["recommend", "evaluate", "tuning", "families", "store", "report", "api", "cli", "__main__"]
ONLY_IN = {"click": "cli", "tqdm": "cli", "numba": "native", "distributed": "em", "dask": "em"}
HEAVY = {"numba", "llvmlite", "polars", "scipy", "sklearn", "dask", "distributed", "jinja2", "rjieba", "tqdm"}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_one_way():
    for path in (ROOT / "plsa_cli").rglob("*.py"):
        own = path.relative_to(ROOT / "plsa_cli").parts[0].removesuffix(".py")
        for package, *inner in imports_of(path):
            assert ONLY_IN.get(package, own) == own, f"{path} imports {package}"
            # The package's own names are lazy, so its `__init__` may name any layer.
            if (
                package == "plsa_cli"
                and own != "__init__"
                and inner[0] not in ("TYPE_CHECKING", "__version__")
            ):
                assert LAYERS.index(inner[0]) <= LAYERS.index(own), f"{path} imports {inner[0]}"


def loaded(*arguments):
    stderr = plsa(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return set(re.findall(r"\| +(\w+)", stderr))


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"]])
def test_help_loads_no_numpy(arguments):
    modules = loaded(*arguments)
    assert "click" in modules
    assert not modules & {"numpy", *HEAVY}


def test_a_single_answer_loads_numpy_and_nothing_heavier():
    assert not loaded("train", SAMPLES / "english.jsonl", 6) & {"numba", "dask", "scipy", "sklearn", "rjieba"}
    for arguments in (
        ["similar"],
        ["similar", "model/doc_topic.99"],
        ["topics"],
        ["info"],
        ["search", "apple"],
        ["recommend", "space-1"],
    ):
        assert not loaded(*arguments) & HEAVY, arguments
