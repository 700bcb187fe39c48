"""A child that was forked after polars had started, as gunicorn's and multiprocessing's are, never hangs."""

import subprocess
import sys

from tests.helpers import SAMPLES

PROGRAM = """
import os, signal, sys
import numpy as np, polars as pl, plsa_cli as plsa
from sklearn.cluster import KMeans

samples = sys.argv[1]
tickets = plsa.train(f"{samples}/tickets.csv", 4, 10, auto=True)
shop = plsa.train(f"{samples}/shop.csv", 4, 10, auto=True)
texts = ["My parcel is late", "I was charged twice"]
events = [("C1001", "CF-01", 2, "2025-05-01"), ("new", "BK-02", 1, "2025-05-01")]
frame = pl.DataFrame({"text": texts})
# The host has used OpenMP too.
KMeans(2, n_init=1).fit(np.random.default_rng(0).random((2000, 5)))

def answers():
    return [
        tickets.infer(texts).tolist(),
        tickets.infer(texts * 2000).tolist(),
        tickets.tag(texts * 2000),
        tickets.search("parcel"),
        tickets.cluster(clusters=3, threads=1),
        shop.infer(events).tolist(),
        shop.tag(events),
        shop.recommend(history=events, exclude=["CF-02"], exclude_pairs=[("new", "BK-01")], explain=True),
        shop.recommend(basket=["CF-01"]),
    ]

def refusal(call):
    try:
        call()
    except plsa.PlsaError as error:
        return str(error)

expected = answers()
if os.fork() == 0:
    signal.alarm(60)
    assert answers() == expected
    for call in (
        lambda: tickets.tag(frame),
        lambda: tickets.infer(f"{samples}/tickets.csv"),
        lambda: shop.recommend("C1001", item_labels=f"{samples}/catalogue.csv"),
        lambda: plsa.train(texts, 2),
    ):
        assert "spawn" in refusal(call)
    print("answered", flush=True)
    os._exit(0)
os.wait()
"""
UNSTARTED = """
import os, sys, polars, plsa_cli as plsa

train = plsa.train
if os.fork() == 0:
    print(len(train(f"{sys.argv[1]}/tickets.csv", 2, 2).documents), flush=True)
    os._exit(0)
os.wait()
"""


def output_of(program):
    done = subprocess.run(
        [sys.executable, "-c", program, SAMPLES], capture_output=True, text=True, timeout=120
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout


def test_lists_are_answered_and_the_rest_is_refused():
    assert output_of(PROGRAM) == "answered\n"


def test_a_child_may_use_a_polars_that_its_parent_only_imported():
    assert output_of(UNSTARTED) == "180\n"
