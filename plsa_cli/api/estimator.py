"""`PLSA`, the scikit-learn transformer."""

import math
import numbers
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import key_counts, with_index, with_sorted_rows
from plsa_cli.corpus.scipy_matrices import require_well_formed
from plsa_cli.corpus.values import LARGEST_WEIGHT, SMALLEST_WEIGHT, token_size
from plsa_cli.em.matrices import padded
from plsa_cli.em.multinomial import check_topic_count, fold_in_counts
from plsa_cli.em.session import Session
from plsa_cli.errors import UsageError
from plsa_cli.evaluate.perplexity import perplexity
from plsa_cli.evaluate.splits import split_tokens
from plsa_cli.families import fit_counts
from plsa_cli.options import Settings, checked, subset
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import imported, one_blas_thread
from plsa_cli.runtime.workspace import Workspace

imported("sklearn")
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data  # noqa: E402


class PLSA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Probabilistic latent semantic analysis of a matrix of counts, documents x words.

    `n_components`, `max_iter`, `tol`, `random_state` and `n_jobs` are the --topics, --iterations,
    --tolerance, --seed and --threads of `plsa train`. The other parameters have their options' names. From
    the same counts and seed, `train` gives the same topics.

    After `fit`, `components_` is p(w|z) as topics x words, `p_z_` has each topic's share, and `n_iter_`
    counts the iterations. A word that never occurred has a probability of 0, and `transform` ignores it.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        auto: bool = False,
        max_iter: int = 100,
        tol: float = 0.0,
        beta: float | None = None,
        document_smoothing: float | None = None,
        word_smoothing: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.auto, self.max_iter, self.tol = n_components, auto, max_iter, tol
        self.beta, self.document_smoothing, self.word_smoothing = beta, document_smoothing, word_smoothing
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Any, y: Any = None) -> "PLSA":
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**32, dtype=np.int64)
        options = {"topics": self.n_components, "iterations": self.max_iter, "tolerance": self.tol}
        options |= {"seed": seed, "snapshots": 0} | subset(vars(self), Settings._fields)
        settings = Settings(**checked(options))
        workspace, rows = self._workspace(), self._counts(X, reset=True)
        counts, self._words = _in_builders_order(rows, workspace)
        check_topic_count(settings.topics or 0, counts.n_documents)
        with one_blas_thread() if settings.auto else nullcontext():
            member = fit_counts(counts, Session(settings, workspace))[0]
        self._member = member._replace(p_z_given_d=np.zeros((0, member.n_topics)))
        components = np.zeros((rows.n_columns, member.n_topics), np.float32)
        components[self._words] = member.p_w_given_z[:]
        self.components_, self.p_z_, self.n_iter_ = components.T, member.p_z[:], member.history[-1][0] + 1
        self._n_features_out = member.n_topics
        return self

    def transform(self, X: Any) -> Array:
        """p(z|d) as documents x topics, by folding in, as `plsa infer` does."""
        vectors = self._folded(self._known(X))
        return vectors.astype(np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log p(w|d) of a fifth of each document's tokens, given the rest. Higher is better.

        Scoring the very tokens that were folded in would always favour more topics.
        """
        rows, workspace = self._known(X), self._workspace()
        rest, held_out = split_tokens(rows, 0.2, 0, workspace, token_size(rows))
        matrices = (padded(matrix, workspace) for matrix in (self._folded(rest), self._member.p_w_given_z))
        return -math.log(perplexity(held_out if held_out.nnz else rest, *matrices)) if rest.nnz else math.nan

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _workspace(self) -> Workspace:
        return Workspace(**checked({"threads": None if self.n_jobs == -1 else self.n_jobs}))

    def _counts(self, X: Any, *, reset: bool) -> CSR:
        require_well_formed(X)
        X = validate_data(self, X, accept_sparse="csr", ensure_non_negative=True, reset=reset)
        matrix = sparse.csr_array(X)
        if not matrix.has_canonical_format or not matrix.data.all():
            (matrix := matrix.copy()).sum_duplicates()
            matrix.eliminate_zeros()
        low, high = SMALLEST_WEIGHT, LARGEST_WEIGHT
        if matrix.nnz and not low <= float(matrix.data.min()) <= float(matrix.data.max()) <= high:
            raise UsageError(f"a weight must be 0 or a number from {low:g} to {high:g}; scale them")
        indices, data = np.ascontiguousarray(matrix.indices, "i4"), np.ascontiguousarray(matrix.data, "f4")
        return CSR(matrix.indptr.astype(np.int64), indices, data, matrix.shape[1])

    def _known(self, X: Any) -> CSR:
        """The rows of `X` over the words that were fitted, in the model's order."""
        check_is_fitted(self)
        return _renumbered(self._counts(X, reset=False), self._words)

    def _folded(self, rows: CSR) -> Array:
        return fold_in_counts([self._member], rows, self._workspace())[0].p_z_given_d[:]


def _in_builders_order(rows: CSR, workspace: Workspace) -> tuple[Counts, Array]:
    """The counts that the corpus builder would make of `rows`, but sooner, and each word's column."""
    frequencies = key_counts(rows.indices[:], rows.n_columns)
    if not len(words := np.flatnonzero(frequencies)):
        raise UsageError("the matrix has no weight above 0; check the data")
    words = words[np.lexsort((words.astype(str), -frequencies[words]))]
    rows = _renumbered(rows, words)
    counts = with_index(replace(rows, indptr=rows.indptr[np.append(True, rows.lengths() > 0)]), workspace)
    return with_sorted_rows(counts, workspace), words


def _renumbered(rows: CSR, words: Array) -> CSR:
    ids = np.full(rows.n_columns, -1, np.int32)
    ids[words] = np.arange(len(words))
    moved = CSR(rows.indptr, indices := ids.take(rows.indices[:]), rows.data, len(words))
    return moved if indices.min(initial=0) >= 0 else moved.where(indices >= 0)
