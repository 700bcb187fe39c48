"""Small logs, as dense matrices and as what the library takes."""

import csv

import numpy as np
import polars as pl

from plsa_cli.corpus.csr import CSR
from tests.helpers import write


def sparse_of(matrix, present=None):
    rows, columns = np.nonzero(matrix if present is None else present)
    return CSR.from_coo(rows, columns, matrix[rows, columns], matrix.shape)


def dense_of(sparse):
    matrix = np.zeros((len(sparse), sparse.n_columns))
    rows, columns, weights = sparse.coo()
    matrix[rows, columns] = weights
    return matrix


def grouped_log(n_users=90, n_items=60, n_groups=3, seed=0):
    """Zeros and ones. User u mostly takes items i with i % n_groups == u % n_groups."""
    is_own = np.arange(n_users)[:, None] % n_groups == np.arange(n_items) % n_groups
    return (np.random.default_rng(seed).random(is_own.shape) < np.where(is_own, 0.45, 0.03)).astype(float)


def write_log(name, matrix):
    """Users u0, u1, ... and items i0, i1, ..."""
    return write(
        name, "user,item\n" + "".join(f"u{u},i{i}\n" for u, i in zip(*np.nonzero(matrix), strict=True))
    )


def records(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def changing_shop(n_users=400, days=200, seed=0):
    """Orders over `days`. Tastes change, the even items of a taste are in season late, and staples recur.

    Item i has the taste i % 6. Items from 120 on are the staples, of which each user has one.
    """
    generator, found = np.random.default_rng(seed), []
    for user in range(n_users):
        tastes, change = generator.integers(6, size=2), generator.uniform(0, days)
        for day in np.sort(generator.uniform(0, days, generator.poisson(8) + 1)):
            own = np.arange(tastes[int(day > change)], 120, 6)
            chances = np.where((own // 6 % 2 == 0) == (day > 0.6 * days), 5.0, 1)
            items = [*generator.choice(own, 2, False, chances / chances.sum()), 120 + user % 20]
            found += [(f"u{user}", f"i{item}", 1_700_000_000 + int(day * 86_400)) for item in items]
    return pl.DataFrame(found, ["user", "item", "timestamp"], orient="row")
