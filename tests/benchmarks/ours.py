"""Parts of plsa that are timed apart from their command."""

import os
import statistics
import threading
import time
from pathlib import Path

# As the command does.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.derived import modelled
from plsa_cli.corpus.inverted import with_index
from plsa_cli.em.folding import fold_in_counts
from plsa_cli.em.multinomial import MultinomialEngine
from plsa_cli.io.load import load_corpus
from plsa_cli.model.fit import FitConfig, UpdateRule
from plsa_cli.native import loader
from plsa_cli.options.reading import ReadOptions
from plsa_cli.query.similarity import SimilarityIndex
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.store.manifest import open_model
from plsa_cli.store.snapshots import doc_topic_text
from tests.benchmarks.peers import faiss_seconds, timed


def stored_counts(folder, workspace):
    rows = modelled(open_model(Path(folder)).corpus, workspace).rows
    arrays = (workspace.copy(array[:]) for array in (rows.indptr, rows.indices, rows.data))
    return with_index(CSR(*arrays, rows.n_columns), workspace)


def save_counts(folder, path):
    """The counts of a stored model, for the peers."""
    rows = stored_counts(folder, Workspace()).rows
    np.savez(path, indptr=rows.indptr, indices=rows.indices, data=rows.data, n_words=rows.n_columns)


def median_step(engine, iterations):
    return statistics.median(timed(lambda i=i: engine.step(i))[0] for i in range(iterations))


def iteration(folder, n_topics, iterations=30, memory=None, threads=None, beta=1.0):
    """The median seconds of an EM step on the corpus of the model in `folder`."""
    workspace = Workspace(memory, Path(folder), threads)
    config = FitConfig(n_topics, iterations, rule=UpdateRule(beta))
    engine = MultinomialEngine(stored_counts(folder, workspace), config, workspace)
    return median_step(engine, iterations)


def serial_share(folder, n_topics, threads):
    """The CPU time of an iteration that no other thread can share, in percent of the one-thread time.

    That is all that the calling thread does outside the kernels, waking the others included.
    """
    workspace = Workspace(threads=threads)
    engine = MultinomialEngine(stored_counts(folder, workspace), FitConfig(n_topics, 1), workspace)
    run = loader.kernel("run_program")
    in_kernels = {}
    serial = []

    def timed_run(packed):
        began = time.thread_time()
        run.function(packed)
        in_kernels[threading.get_ident()] = time.thread_time() - began

    loader._load()["run_program"] = run._replace(function=timed_run)
    for i in range(50):
        began = time.thread_time()
        engine.step(i)
        serial.append(time.thread_time() - began - in_kernels[threading.get_ident()])
    return 100 * statistics.median(serial) / iteration(folder, n_topics, threads=1)


def cluster_iteration(folder, n_topics, iterations):
    from plsa_cli.em.cluster import DaskCluster
    from plsa_cli.em.dask_client import connected

    workspace = Workspace(threads=2)
    with connected("local", workspace) as connection:
        counts = stored_counts(folder, workspace)
        config = FitConfig(n_topics, iterations)
        engine = MultinomialEngine(counts, config, workspace, runner=DaskCluster(connection).runner)
        return median_step(engine, iterations)


def stages(path, memory, scratch):
    """Nanoseconds for each non-zero. Parsing includes building the corpus, less its index."""
    workspace = Workspace(memory, Path(scratch))
    loading, corpus = timed(lambda: load_corpus(path, ReadOptions(), workspace))
    indexing = timed(lambda: with_index(corpus.counts.rows, workspace))[0]
    engine = MultinomialEngine(corpus.counts, FitConfig(50, 3), workspace)
    iterating = median_step(engine, 3)

    def write():
        with workspace.scratch_file() as file:
            file.writelines(doc_topic_text(corpus.documents, engine.state().p_z_given_d, workspace.threads))
            os.fsync(file.fileno())

    seconds = {"parse": loading - indexing, "index": indexing, "iterate": iterating, "write": timed(write)[0]}
    return {stage: 1e9 * value / corpus.counts.rows.nnz for stage, value in seconds.items()}


def fold_in(folder, n_documents):
    workspace = Workspace()
    rows = stored_counts(folder, workspace).rows.part(0, n_documents)
    main = open_model(Path(folder)).main
    return statistics.median(timed(lambda: fold_in_counts([main], rows, workspace))[0] for _ in range(3))


def all_neighbours(folder, vectors_path):
    """The seconds to find each document's ten nearest. Also saves the unit vectors for the peer."""
    model = open_model(Path(folder))
    workspace = Workspace()
    np.save(vectors_path, TopicVectors.of_documents(model).keep(workspace))
    index = SimilarityIndex.of_documents(model, "topics")
    return timed(lambda: list(index.all_neighbours(10, workspace)))[0]


def beside_faiss(folder, recall):
    return faiss_seconds(TopicVectors.of_documents(open_model(Path(folder))).keep(Workspace()), recall)
