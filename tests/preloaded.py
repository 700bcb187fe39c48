"""What `forked` imports once. Polars is not among it, since it starts threads, which a fork would lose."""

import importlib
import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
for name in "cli.main", "cli.java_lines", "api.folder_training", "api.topic_model":
    importlib.import_module(f"plsa_cli.{name}")
for name in "log", "text":
    importlib.import_module(f"plsa_cli.tuning.{name}")
for name in "tests.forked", "tests.store.faults", "sklearn.cluster", "sklearn.manifold", "jinja2":
    importlib.import_module(name)
importlib.import_module("plsa_cli.native.loader").kernel("run_program")
