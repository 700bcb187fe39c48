"""A shop's next thirty days: the cut in time, and implicit's ALS on the same rows."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy import sparse

from tests.benchmarks.recommending import fitted_als

TOP = 10
# The length of an audience, and how many items one is made for.
AUDIENCE = 100
N_TARGET_ITEMS = 50


def cut(folder, date, train_path, test_path):
    """The rows before `date`, and what the customers in those bought in the next 30 days."""
    log = pl.read_csv(f"{folder}/*.csv.gz", infer_schema=False).select(
        user="CustomerID",
        item="StockCode",
        title="Description",
        quantity=pl.col("Quantity").cast(int),
        time=pl.col("InvoiceDate").str.to_datetime(),
    )
    log = log.drop_nulls("user")
    start = datetime.fromisoformat(date)
    train = log.filter(pl.col("time") < start)
    later = pl.col("time").is_between(start, start + timedelta(30), "left") & (pl.col("quantity") > 0)
    train.write_csv(train_path)
    log.filter(later).join(train.filter(pl.col("quantity") > 0), on="user", how="semi").write_csv(test_path)


class _Shop:
    """Dense customers x items matrices of the two halves, and the peer's scores."""

    def __init__(self, train_path, test_path):
        columns = {"user": pl.String, "item": pl.String, "time": pl.Datetime}
        train, test = (pl.read_csv(path, schema_overrides=columns) for path in (train_path, test_path))
        self.users, self.items = (np.unique(pl.concat([train, test])[name]) for name in ("user", "item"))
        self.seen = self._matrix_of(train)
        self.later = self._matrix_of(test)
        bought = train.filter(pl.col("quantity") > 0)
        days_ago = (bought["time"].max() - bought["time"]).dt.total_seconds().to_numpy() / 86_400
        self.bought = self._matrix_of(bought)
        self.decayed = self._matrix_of(bought, 0.5 ** (days_ago / 30))
        n_recent_buyers = self._matrix_of(bought, days_ago <= 14).astype(bool).sum(axis=0)
        self.trend = np.sqrt((n_recent_buyers + 1) / (self.bought.sum(axis=0) + 10))

    def _matrix_of(self, log, weights=None):
        """1 for each pair in `log`, or the largest of the `weights` of its rows."""
        matrix = np.zeros((len(self.users), len(self.items)), np.float32)
        pairs = np.searchsorted(self.users, log["user"]), np.searchsorted(self.items, log["item"])
        if weights is None:
            matrix[pairs] = 1
        else:
            np.maximum.at(matrix, pairs, weights)
        return matrix

    def als_scores(self, weights):
        model = fitted_als(sparse.csr_matrix(weights), factors=64, regularization=30, alpha=5)
        return model.user_factors @ model.item_factors.T


def als_by_trend(train_path, test_path):
    """NDCG on new items of ALS on weights that halve every 30 days, times each item's trend."""
    shop = _Shop(train_path, test_path)
    scores = np.where(shop.seen, -np.inf, shop.als_scores(3 * shop.decayed) * shop.trend)
    new = shop.later * (1 - shop.seen)
    discounts = 1 / np.log2(np.arange(TOP) + 2)
    gains = np.take_along_axis(new, np.argsort(-scores, axis=1)[:, :TOP], 1) @ discounts
    counts = np.minimum(new.sum(axis=1).astype(int), TOP)
    return np.mean(gains[counts > 0] / discounts.cumsum()[counts[counts > 0] - 1])


def audiences(train_path, test_path, folder):
    """Our precision at 100 and that of ALS, for items drawn from the 500 that most customers have."""
    import plsa_cli as plsa

    shop = _Shop(train_path, test_path)
    model = plsa.load(folder)
    scores = np.where(shop.seen, -np.inf, shop.als_scores(shop.bought))
    most_bought = np.argsort(-shop.bought.sum(axis=0))[:500]
    target_items = np.random.default_rng(0).choice(most_bought, N_TARGET_ITEMS, replace=False)

    def precisions(item):
        ours = [row.user for row in model.recommend(audience=shop.items[item], top=AUDIENCE)]
        lists = np.searchsorted(shop.users, ours), np.argsort(-scores[:, item])[:AUDIENCE]
        return [shop.later[users, item].sum() / AUDIENCE for users in lists]

    return np.mean([precisions(item) for item in target_items], axis=0).tolist()
