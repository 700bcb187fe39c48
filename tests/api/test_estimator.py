"""The scikit-learn estimator, against scikit-learn's checks and against `train`."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import plsa_cli
from plsa_cli import PLSA
from tests.helpers import planted


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [PLSA(), PLSA(2, auto=True, max_iter=5)], ids=repr)
def test_scikit_learns_own_checks(estimator):
    statuses = [check["status"] for check in check_estimator(estimator)]
    assert statuses.count("passed") > 40


@pytest.mark.parametrize("options", [{}, {"beta": 0.9, "word_smoothing": 0.1}, {"auto": True}])
def test_it_gives_the_matrices_of_train(options):
    empty_document = 7
    unused_word = 3
    counts = planted()
    counts[empty_document] = 0
    counts[:, unused_word] = 0
    matrix = sparse.csr_array(counts)
    model = plsa_cli.train(matrix, 4, 20, seed=5, **options)
    estimator = PLSA(4, max_iter=20, random_state=5, **options).fit(matrix)

    used_words = model.words.astype(int)
    assert np.array_equal(estimator.components_[:, used_words], model.p_w_given_z)
    assert not estimator.components_[:, unused_word].any()
    unpickled = pickle.loads(pickle.dumps(estimator))
    assert unpickled.transform(matrix) == pytest.approx(model.infer(matrix), abs=1e-5)
    # Nothing has changed the caller's matrix.
    assert np.array_equal(matrix.toarray(), counts)


def as_text(word_counts):
    """A text that has the word `w{i}` as often as `word_counts[i]` says."""
    tokens = np.repeat(np.arange(len(word_counts)), word_counts)
    return " ".join(f"w{word}" for word in tokens)


def test_a_pipeline_classifies_texts():
    texts = [as_text(word_counts) for word_counts in planted()]
    labels = np.arange(len(texts)) % 4
    pipeline = make_pipeline(CountVectorizer(), PLSA(), LogisticRegression())
    search = GridSearchCV(pipeline, {"plsa__n_components": [1, 6]}, cv=2)
    search.fit(texts[:80], labels[:80])
    assert search.best_params_ == {"plsa__n_components": 6}
    assert search.score(texts[80:], labels[80:]) == 1


def test_its_own_score_finds_the_planted_number_of_topics():
    search = GridSearchCV(PLSA(), {"n_components": [2, 4, 32]}, cv=2, n_jobs=2)
    search.fit(planted(200))
    assert search.best_params_ == {"n_components": 4}
