"""`PLSA`, the scikit-learn transformer."""

import math
import numbers
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from plsa_cli.api.open_model import workspace_for
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.derived import with_sorted_rows
from plsa_cli.corpus.inverted import with_index
from plsa_cli.corpus.scipy_matrices import require_well_formed
from plsa_cli.corpus.values import LARGEST_WEIGHT, SMALLEST_WEIGHT, token_size
from plsa_cli.em.folding import fold_in_counts
from plsa_cli.em.matrices import padded
from plsa_cli.em.multinomial import check_topic_count
from plsa_cli.em.session import Session
from plsa_cli.errors import UsageError
from plsa_cli.evaluate.perplexity import perplexity
from plsa_cli.evaluate.splits import split_tokens
from plsa_cli.families import fit_counts
from plsa_cli.native.calls.grouping import count_keys
from plsa_cli.options.training import Settings
from plsa_cli.options.workspace import WorkspaceOptions
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import imported, one_blas_thread
from plsa_cli.runtime.workspace import Workspace

imported("sklearn")
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data  # noqa: E402

# `score` holds out this share of each document's tokens.
_SCORED_SHARE = 0.2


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
        self.n_components = n_components
        self.auto = auto
        self.max_iter = max_iter
        self.tol = tol
        self.beta = beta
        self.document_smoothing = document_smoothing
        self.word_smoothing = word_smoothing
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> "PLSA":
        settings = self._settings()
        workspace = self._workspace()
        rows = self._counts(X, reset=True)
        # `_words` has the column of `X` for each of the member's words.
        counts, self._words = _in_training_order(rows, workspace)
        check_topic_count(settings.topics or 0, counts.n_documents)
        with one_blas_thread() if settings.auto else nullcontext():
            # `auto` may fit an ensemble. Only its first member, the main one, is kept.
            member, *_ = fit_counts(counts, Session(settings, workspace))
        # The training documents are not needed again, and would only swell a pickle.
        self._member = member._replace(p_z_given_d=np.zeros((0, member.n_topics)))
        p_w_given_z = np.zeros((rows.n_columns, member.n_topics), np.float32)
        p_w_given_z[self._words] = member.p_w_given_z[:]
        last_iteration, _ = member.history[-1]
        self.components_ = p_w_given_z.T
        self.p_z_ = member.p_z[:]
        self.n_iter_ = last_iteration + 1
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
        rows = self._known(X)
        workspace = self._workspace()
        # A token is one occurrence of a word, and `token_size` estimates the weight that one has.
        rest, held_out = split_tokens(
            rows, _SCORED_SHARE, seed=0, workspace=workspace, token=token_size(rows)
        )
        if not rest.nnz:
            return math.nan
        # The compiled code wants each row padded with zeros, to a whole number of SIMD registers.
        p_z_given_d = padded(self._folded(rest), workspace)
        p_w_given_z = padded(self._member.p_w_given_z, workspace)
        return -math.log(perplexity(held_out if held_out.nnz else rest, p_z_given_d, p_w_given_z))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _settings(self) -> Settings:
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**32, dtype=np.int64)
        return Settings(
            topics=self.n_components,
            iterations=self.max_iter,
            tolerance=self.tol,
            seed=seed,
            snapshots=0,
            auto=self.auto,
            beta=self.beta,
            document_smoothing=self.document_smoothing,
            word_smoothing=self.word_smoothing,
        )

    def _workspace(self) -> Workspace:
        return workspace_for(WorkspaceOptions(threads=None if self.n_jobs == -1 else self.n_jobs))

    def _counts(self, X: Any, *, reset: bool) -> CSR:
        """`X` checked, with each row sorted and no zeros. `reset` makes scikit-learn note its columns."""
        require_well_formed(X)
        X = validate_data(self, X, accept_sparse="csr", ensure_non_negative=True, reset=reset)
        matrix = sparse.csr_array(X)
        if not matrix.has_canonical_format or not matrix.data.all():
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        if matrix.nnz and (
            float(matrix.data.min()) < SMALLEST_WEIGHT or float(matrix.data.max()) > LARGEST_WEIGHT
        ):
            limits = f"from {SMALLEST_WEIGHT:g} to {LARGEST_WEIGHT:g}"
            raise UsageError(f"a weight must be 0 or a number {limits}; scale them")
        return CSR(
            indptr=matrix.indptr.astype(np.int64),
            indices=np.ascontiguousarray(matrix.indices, np.int32),
            data=np.ascontiguousarray(matrix.data, np.float32),
            n_columns=matrix.shape[1],
        )

    def _known(self, X: Any) -> CSR:
        """The rows of `X` over the words that were fitted, in the model's order."""
        check_is_fitted(self)
        return _renumbered(self._counts(X, reset=False), self._words)

    def _folded(self, rows: CSR) -> Array:
        """p(z|d) for `rows`, with p(w|z) held fixed."""
        [folded] = fold_in_counts([self._member], rows, self._workspace())
        return folded.p_z_given_d[:]


def _in_training_order(rows: CSR, workspace: Workspace) -> tuple[Counts, Array]:
    """`rows` as `plsa train` would arrange them, and the column that each of the result's words came from.

    Empty rows and columns are dropped. The same order of words makes the same seed give the same topics.
    """
    frequencies = count_keys(keys=rows.indices[:], n_keys=rows.n_columns)
    words = np.flatnonzero(frequencies)
    if not len(words):
        raise UsageError("the matrix has no weight above 0; check the data")
    # `train` orders words by falling document frequency and then by name, and names a column by its number.
    words = words[np.lexsort((words.astype(str), -frequencies[words]))]
    rows = _renumbered(rows, words)
    without_empty_rows = replace(rows, indptr=rows.indptr[np.append(True, rows.lengths() > 0)])
    return with_sorted_rows(with_index(without_empty_rows, workspace), workspace), words


def _renumbered(rows: CSR, words: Array) -> CSR:
    """`rows` with only the columns `words`, in that order."""
    new_column_of = np.full(rows.n_columns, -1, np.int32)
    new_column_of[words] = np.arange(len(words))
    indices = new_column_of.take(rows.indices[:])
    renumbered = CSR(rows.indptr, indices, rows.data, len(words))
    has_other_words = indices.min(initial=0) < 0
    return renumbered.where(indices >= 0) if has_other_words else renumbered
