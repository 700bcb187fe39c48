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
    assert sum(check["status"] == "passed" for check in check_estimator(estimator)) > 40


@pytest.mark.parametrize("options", [{}, {"beta": 0.9, "word_smoothing": 0.1}, {"auto": True}])
def test_it_gives_the_matrices_of_train(options):
    counts = planted()
    counts[7] = counts[:, 3] = 0
    matrix = sparse.csr_array(counts)
    model = plsa_cli.train(matrix, 4, 20, seed=5, **options)
    fitted = PLSA(4, max_iter=20, random_state=5, **options).fit(matrix)
    assert np.array_equal(fitted.components_[:, model.words.astype(int)], model.p_w_given_z)
    assert not fitted.components_[:, 3].any()
    assert pickle.loads(pickle.dumps(fitted)).transform(matrix) == pytest.approx(
        model.infer(matrix), abs=1e-5
    )
    assert np.array_equal(matrix.toarray(), counts)


def test_a_pipeline_classifies_texts():
    texts = [" ".join(f"w{w}" for w in np.repeat(np.arange(len(row)), row)) for row in planted()]
    labels = np.arange(len(texts)) % 4
    pipeline = make_pipeline(CountVectorizer(), PLSA(), LogisticRegression())
    search = GridSearchCV(pipeline, {"plsa__n_components": [1, 6]}, cv=2).fit(texts[:80], labels[:80])
    assert search.best_params_ == {"plsa__n_components": 6}
    assert search.score(texts[80:], labels[80:]) == 1


def test_its_own_score_finds_the_planted_number_of_topics():
    search = GridSearchCV(PLSA(), {"n_components": [2, 4, 32]}, cv=2, n_jobs=2).fit(planted(200))
    assert search.best_params_ == {"n_components": 4}
