"""The library as a program calls it: in one process, warm, and with the environment left as it is."""

import statistics
from functools import partial
from pathlib import Path

import numpy as np

import plsa_cli as plsa
from plsa_cli.corpus.derived import modelled
from plsa_cli.em.multinomial import MultinomialEngine
from plsa_cli.model.fit import FitConfig
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.store.manifest import open_model
from tests.benchmarks.peers import matrix, timed

CALLS = 200
QUERIES = (
    "space shuttle launch",
    "hockey playoff game",
    "encryption key escrow",
    "windows video driver",
    "car engine dealer price",
)


def median_call(calls):
    """The median seconds of `calls`, after one that is not counted, since it builds what the model keeps."""
    calls[0]()
    return statistics.median(timed(call)[0] for call in calls)


def recommending(folder):
    """The seconds of one call: for a random user, and for a basket of three random items."""
    model = plsa.load(folder)
    rng = np.random.default_rng(0)
    users = rng.choice(model.documents, CALLS)
    baskets = [rng.choice(model.words, 3, replace=False).tolist() for _ in range(CALLS)]
    return (
        median_call([partial(model.recommend, user) for user in users]),
        median_call([partial(model.recommend, basket=basket) for basket in baskets]),
    )


def searching(folder):
    model = plsa.load(folder)
    return median_call([partial(model.search, text) for text in QUERIES] * (CALLS // len(QUERIES)))


def fitting(folder, counts_path, n_topics=50, iterations=100, rounds=7):
    """Medians of the seconds of `PLSA.fit`, of those of its steps alone, and of the first over the second.

    `counts_path` has the counts of the model in `folder`. The two take turns, after a round to warm up.
    """
    estimator = plsa.PLSA(n_topics, max_iter=iterations)
    workspace = Workspace()
    fit = partial(estimator.fit, matrix(counts_path))
    counts = modelled(open_model(Path(folder), verify=True).corpus, workspace)

    def steps_alone():
        engine = MultinomialEngine(counts, FitConfig(n_topics, iterations), workspace)
        return timed(lambda: [engine.step(i) for i in range(iterations)])[0]

    _warm_up, *counted = [(timed(fit)[0], steps_alone()) for _ in range(1 + rounds)]
    whole, alone = np.array(counted).T
    return np.median([whole, alone, whole / alone], axis=1).tolist()
