"""Small logs, as dense matrices and as what the library takes."""

import csv

import numpy as np
import polars as pl

from plsa_cli.corpus.csr import CSR
from tests.helpers import write


def sparse_of(matrix, present=None):
    """A CSR with the non-zeros of `matrix`, or with its entries where `present` is not zero."""
    rows, columns = np.nonzero(matrix if present is None else present)
    return CSR.from_coo(rows, columns, matrix[rows, columns], matrix.shape)


def dense_of(sparse):
    matrix = np.zeros((len(sparse), sparse.n_columns))
    rows, columns, weights = sparse.coo()
    matrix[rows, columns] = weights
    return matrix


def grouped_log(n_users=90, n_items=60, n_groups=3, seed=0):
    """Zeros and ones. User u mostly takes items i with i % n_groups == u % n_groups."""
    is_in_group = np.arange(n_users)[:, None] % n_groups == np.arange(n_items) % n_groups
    chances = np.where(is_in_group, 0.45, 0.03)
    return (np.random.default_rng(seed).random(chances.shape) < chances).astype(float)


def write_log(name, matrix):
    """Write the non-zeros of `matrix` as a CSV file, with the users u0, u1, ... and the items i0, i1, ..."""
    lines = [f"u{user},i{item}\n" for user, item in np.argwhere(matrix)]
    return write(name, "user,item\n" + "".join(lines))


def records(path):
    """The rows of a CSV file, without its header."""
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def changing_shop(n_users=400, days=200, seed=0):
    """Orders over `days`. Each user's taste changes once, items go in and out of season, and staples recur.

    Item i below 120 has the taste i % 6. Every other item of a taste is in season late, and the rest early.
    Items from 120 on are the staples, of which each user has one in every order.
    """
    generator = np.random.default_rng(seed)
    events = []
    for user in range(n_users):
        early_taste, late_taste = generator.integers(6, size=2)
        day_of_change = generator.uniform(0, days)
        n_orders = generator.poisson(8) + 1
        staple = 120 + user % 20
        for day in np.sort(generator.uniform(0, days, n_orders)):
            taste = late_taste if day > day_of_change else early_taste
            liked = np.arange(taste, 120, 6)
            is_late_item = liked // 6 % 2 == 0
            is_in_season = is_late_item == (day > 0.6 * days)
            odds = np.where(is_in_season, 5.0, 1)
            chosen = generator.choice(liked, 2, replace=False, p=odds / odds.sum())
            timestamp = 1_700_000_000 + int(day * 86_400)
            events += [(f"u{user}", f"i{item}", timestamp) for item in [*chosen, staple]]
    return pl.DataFrame(events, ["user", "item", "timestamp"], orient="row")
