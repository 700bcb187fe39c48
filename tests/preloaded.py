"""What the fork server of `forked` imports once, so that each process forked from it starts sooner.

Nothing here may import polars: it starts threads, which a fork would lose.
"""

import importlib
import os
import pkgutil
import sys


def modules_of(package):
    folders = importlib.import_module(package).__path__
    return [module.name for module in pkgutil.iter_modules(folders, prefix=f"{package}.")]


# This comes before numpy is imported, which would otherwise start threads too.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

MODULES = [
    "plsa_cli.cli.main",
    "plsa_cli.cli.java_lines",
    *modules_of("plsa_cli.cli.commands"),
    *modules_of("plsa_cli.api"),
    "plsa_cli.tuning.log",
    "plsa_cli.tuning.text",
    "tests.forked",
    "tests.store.faults",
    "sklearn.cluster",
    "sklearn.manifold",
    "jinja2",
]
for name in MODULES:
    importlib.import_module(name)
importlib.import_module("plsa_cli.native.loader").kernel("run_program")
assert "polars" not in sys.modules, "a preloaded module imports polars"
