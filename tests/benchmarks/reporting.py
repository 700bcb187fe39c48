"""The peer that `plsa report` is timed beside."""

import time
from pathlib import Path

import numpy as np

from plsa_cli.store.manifest import open_model


def pyldavis_prepare_seconds(model_folder) -> float:
    """`pyLDAvis.prepare` alone, at its defaults: no import, no reading of the model and no page written."""
    import pyLDAvis

    model = open_model(Path(model_folder))
    corpus = model.corpus
    p_w_given_z = model.main.p_w_given_z[:].T.astype(np.float64)
    p_z_given_d = model.main.p_z_given_d[:].astype(np.float64)
    arguments = {
        "topic_term_dists": p_w_given_z / p_w_given_z.sum(axis=1, keepdims=True),
        "doc_topic_dists": p_z_given_d / p_z_given_d.sum(axis=1, keepdims=True),
        "doc_lengths": corpus.lengths[: corpus.n_documents],
        "vocab": corpus.words.tolist(0, corpus.n_words),
        "term_frequency": corpus.counts.rows.column_sums()[: corpus.n_words],
    }
    began = time.perf_counter()
    pyLDAvis.prepare(**arguments)
    return time.perf_counter() - began
