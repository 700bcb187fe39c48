"""Recommending, and the peers that it is timed beside. A log is a CSV of user, item and perhaps rating."""

import tempfile
import time
from pathlib import Path

WIDTH = 64
TOP = 20
# Factors, regularisation and the confidence of an interaction.
ALS_GRID = (64, 10, 10), (64, 100, 30), (256, 10, 10), (256, 100, 30)


def scoring_seconds(train_csv):
    """Ranking every user's unseen items by WIDTH topics, and by implicit with as many factors."""
    import numpy as np
    from threadpoolctl import threadpool_limits

    from plsa_cli.recommend.batch import UserBatch
    from plsa_cli.recommend.named_scorers import Scorers
    from plsa_cli.recommend.recommender import Recommender
    from plsa_cli.runtime.workspace import Workspace
    from plsa_cli.store.manifest import open_model
    from tests.helpers import plsa

    with tempfile.TemporaryDirectory() as folder:
        plsa("train", train_csv, WIDTH, "--snapshots", 0, "-m", folder)
        model = open_model(Path(folder))
    workspace = Workspace()
    (train,) = _matrices(train_csv)
    peer = fitted_als(train, WIDTH, regularization=10, alpha=10, iterations=3)
    users = np.arange(train.shape[0])

    def ours():
        scorers = Scorers(model, workspace)
        recommender = Recommender(scorers.named("topics"), scorers.named("popularity"))
        with threadpool_limits(1, "blas"):
            return list(recommender.rank(UserBatch.of(model), users, TOP, workspace))

    return _timed(ours)[0], _timed(lambda: peer.recommend(users, train, N=TOP))[0]


def als_grid(train_csv, test_csv):
    """The time that implicit takes to fit and judge ALS_GRID, and its best NDCG on the test log."""
    import numpy as np

    from plsa_cli.corpus.csr import CSR
    from plsa_cli.evaluate.ranking import ndcg
    from plsa_cli.runtime.ranking import Ranking

    train, test = _matrices(train_csv, test_csv)
    users = np.flatnonzero(np.diff(test.indptr))
    judged = CSR(test.indptr, test.indices, test.data, test.shape[1]).take(users)

    def judge(point):
        ids, scores = fitted_als(train, *point).recommend(users, train[users], N=TOP)
        ranking = Ranking(np.repeat(np.arange(len(users)), TOP), ids.ravel(), scores.ravel())
        return float(ndcg(ranking, judged, TOP).mean())

    return _timed(lambda: max(map(judge, ALS_GRID)))


def surprise_svd(train_csv, test_csv):
    """The time that Surprise takes to fit its default SVD and predict the test log, and the RMSE."""
    import polars as pl
    from surprise import SVD, Dataset, Reader, accuracy

    train = pl.read_csv(train_csv)
    test = pl.read_csv(test_csv)
    reader = Reader(rating_scale=(train["rating"].min(), train["rating"].max()))
    ratings = Dataset(reader).construct_trainset([(*row, None) for row in train.iter_rows()])

    def fit_and_judge():
        predictions = SVD(random_state=0).fit(ratings).test(test.rows())
        return float(accuracy.rmse(predictions, verbose=False))

    return _timed(fit_and_judge)


def _timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def _matrices(*paths):
    """Users x items for each log, numbered alike."""
    import numpy as np
    import polars as pl
    from scipy import sparse

    logs = [pl.read_csv(path, columns=["user", "item"]).unique() for path in paths]
    pairs = pl.concat(logs).select(pl.all().rank("dense") - 1).to_numpy().astype(np.int32)
    parts = np.split(pairs, np.cumsum([len(log) for log in logs])[:-1])
    shape = tuple(pairs.max(axis=0) + 1)
    return [sparse.csr_matrix((np.ones(len(part), np.float32), tuple(part.T)), shape) for part in parts]


def fitted_als(train, factors, regularization, alpha, iterations=15):
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    # implicit asks for this while it fits, since it has threads of its own.
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors, regularization, alpha, iterations=iterations, random_state=0)
        model.fit(train, show_progress=False)
    return model
