"""The typed calls of the EM kernels refuse arrays that a kernel would read or write out of bounds."""

import numpy as np
import pytest

from plsa_cli.corpus.csr import CSR
from plsa_cli.errors import PlsaError
from plsa_cli.native.calls.em import DocumentHalf, HalfStep, WordHalf, dot_products, dots_length
from plsa_cli.native.calls.gaussian import N_DENSITY_TERMS, RatingsStep
from plsa_cli.native.calls.matrices import Extrapolation, Scaling
from plsa_cli.native.calls.mixture import adding_word_sums
from plsa_cli.native.calls.row_blocks import RowBlocks
from tests.helpers import sparse_of

N_DOCUMENTS = 5
N_WORDS = 7
# Four topics need no padding on any CPU.
N_TOPICS = 4

COUNTS = RowBlocks.of(sparse_of(np.ones((N_DOCUMENTS, N_WORDS))))
POSTINGS = RowBlocks.of(sparse_of(np.ones((N_WORDS, N_DOCUMENTS))))
DOCUMENTS = np.zeros((N_DOCUMENTS, N_TOPICS), np.float32)
WORDS = np.zeros((N_WORDS, N_TOPICS), np.float32)
WIDER_WORDS = np.zeros((N_WORDS, 2 * N_TOPICS), np.float32)


@pytest.fixture
def half_step():
    return HalfStep(n_topics=N_TOPICS, n_threads=1)


@pytest.mark.parametrize(
    ("wrong", "refused"),
    [
        ({"p_z_given_d": WORDS, "p_w_given_z": DOCUMENTS}, "p_z_given_d"),
        ({"p_w_given_z": WORDS[:-1]}, "p_w_given_z"),
        ({"p_w_given_z": WIDER_WORDS}, "p_w_given_z"),
        ({"dots": np.zeros(COUNTS.nnz, np.float32)}, "dots"),
    ],
    ids=["swapped", "a word short", "another width", "no gap after the dots"],
)
def test_the_document_half_and_the_dot_products_check_their_arrays(half_step, wrong, refused):
    document_half = DocumentHalf(half_step, counts=COUNTS, scales=np.ones(N_DOCUMENTS, np.float32))
    right = {
        "p_z_given_d": DOCUMENTS,
        "p_w_given_z": WORDS,
        "dots": np.zeros(dots_length(COUNTS), np.float32),
    }
    with pytest.raises(ValueError, match=f"^{refused} must have"):
        document_half.renewing(smoothing=0, **(right | wrong))
    with pytest.raises(ValueError, match=f"^{refused} must have"):
        dot_products(counts=COUNTS, **(right | wrong))


def test_the_word_sums_need_a_row_for_each_word(half_step):
    block_totals = np.zeros((POSTINGS.n_blocks, N_TOPICS), np.float32)
    word_half = WordHalf(half_step, postings=POSTINGS, unit=1, accumulate=False, block_totals=block_totals)
    with pytest.raises(ValueError, match=r"word_sums must have the shape \(7, 4\), and has \(5, 4\)"):
        word_half.summing(p_w_given_z=WORDS, p_z_given_d=DOCUMENTS, word_sums=DOCUMENTS)
    with pytest.raises(ValueError, match="word_sums must have"):
        adding_word_sums(postings=POSTINGS, scale=1, p_z_given_d=DOCUMENTS, word_sums=DOCUMENTS)


def test_ratings_by_item_are_not_taken_for_ratings_by_user():
    density_terms = np.zeros((N_DENSITY_TERMS, *WORDS.shape), np.float32)
    step = RatingsStep(n_topics=N_TOPICS, n_threads=1, user_logs=DOCUMENTS, density_terms=density_terms)
    with pytest.raises(ValueError, match="ratings must have"):
        step.renewing_users(
            ratings=POSTINGS, smoothing=0, p_z_given_u=DOCUMENTS, block_likelihoods=np.zeros(1)
        )


def test_operations_on_rows_check_their_matrices():
    with pytest.raises(ValueError, match="matrix must have"):
        Scaling(N_TOPICS).of(WIDER_WORDS)
    with pytest.raises(ValueError, match="previous must have"):
        Extrapolation(current=WORDS, previous=DOCUMENTS, beta=1)


def test_a_column_outside_the_matrix_never_reaches_a_kernel():
    malformed = CSR(np.array([0, 1]), np.array([N_WORDS], np.int32), np.ones(1, np.float32), N_WORDS)
    with pytest.raises(PlsaError, match="malformed"):
        RowBlocks.of(malformed)
