"""Each way from a file to a count matrix: ours, and its peers. Each returns the number of non-zeros."""

import gzip
import json
import re
import statistics
import time
from pathlib import Path


def ours(path):
    from plsa_cli.io.load import load_corpus
    from plsa_cli.options.reading import ReadOptions
    from plsa_cli.runtime.workspace import Workspace

    return load_corpus(str(path), ReadOptions(), Workspace()).counts.rows.nnz


def learning_phrases(path):
    """The seconds that learning and applying phrases add to reading."""
    from plsa_cli.io.load import load_corpus
    from plsa_cli.options.reading import ReadOptions
    from plsa_cli.runtime.workspace import Workspace

    def seconds(phrases):
        began = time.perf_counter()
        load_corpus(str(path), ReadOptions(phrases=phrases), Workspace())
        return time.perf_counter() - began

    seconds(None)
    return statistics.median(seconds("auto") - seconds(None) for _ in range(3))


def gensim_phrases(path):
    """The seconds that gensim takes to learn phrases from lists of words. It does not apply them."""
    from gensim.models.phrases import ENGLISH_CONNECTOR_WORDS, Phrases

    texts = [re.findall(r"\w+", text.lower()) for text in _texts(path)]
    began = time.perf_counter()
    Phrases(texts, connector_words=ENGLISH_CONNECTOR_WORDS).freeze()
    return time.perf_counter() - began


def count_vectorizer(path):
    """English JSON Lines. The peer removes stop words, and neither stems nor strips markup."""
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(stop_words="english").fit_transform(_texts(path)).nnz


def jieba_counts(path):
    """Chinese JSON Lines."""
    import jieba
    from sklearn.feature_extraction.text import CountVectorizer

    jieba.setLogLevel("ERROR")
    return CountVectorizer(analyzer=jieba.lcut).fit_transform(_texts(path)).nnz


def pandas_scipy(path):
    """A log from `write_log`."""
    import pandas as pd
    from scipy import sparse

    log = pd.read_csv(path)
    users, _ = pd.factorize(log["user"])
    items, _ = pd.factorize(log["item"])
    return sparse.coo_array((log["count"].to_numpy("float32"), (users, items))).tocsr().nnz


def write_log(path, n_rows, string_ids):
    """Rows in no order, of about fifty for each user, over items whose popularity has a long tail."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    n_users = max(1, n_rows // 50)
    n_items = max(2, n_rows // 100)
    log = pl.DataFrame(
        {
            "user": rng.integers(1, n_users + 1, n_rows),
            "item": rng.permutation(n_items)[(n_items * rng.random(n_rows) ** 3).astype(int)] + 1,
            "count": rng.integers(1, 6, n_rows),
        }
    )
    if string_ids:
        log = log.with_columns(user=pl.format("user-{}", "user"), item=pl.format("sku-{}", "item"))
    log.write_csv(path)


def _texts(path):
    with (gzip.open if Path(path).suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            yield f"{record['title']} {record['text']}" if "title" in record else record["text"]
