"""A ratings model, as a user meets it."""

import numpy as np
import pytest

from tests.helpers import error, plsa, rows, table, write
from tests.recommend.logs import records


def test_predictions_follow_the_file_and_agree_with_evaluate(films):
    test = records(films / "test.csv")[::-1]
    write("pairs.csv", "user,item\n" + "".join(f"{row[0]},{row[1]}\n" for row in test))
    predictions = rows("predict", "-m", films / "model", "pairs.csv")
    assert [row[:2] for row in predictions] == [row[:2] for row in test]

    predicted = np.array([float(row[2]) for row in predictions])
    errors = predicted - np.array([float(row[2]) for row in test])
    measured = {name: float(value) for name, value in rows("evaluate", "--test", "test.csv", cwd=films)}
    assert measured["rmse"] == pytest.approx(np.mean(errors**2) ** 0.5)
    assert measured["mae"] == pytest.approx(abs(errors).mean())
    assert measured["rmse"] < 0.75 * min(measured["item_mean_rmse"], measured["user_mean_rmse"])
    assert all(1 <= rating <= 5 for rating in predicted)


def test_unknown_users_and_items_get_means(films):
    pairs = "user,item\nU001,new\nnew,F01\nnew,new\nU001,F01\nU001,F01\n"
    done = plsa("predict", "-", cwd=films, input=pairs)
    predicted = [float(rating) for _, _, rating in table(done.stdout)]
    assert len(predicted) == 5
    overall_mean = np.mean([float(row[2]) for row in records(films / "train.csv")])
    assert predicted[2] == pytest.approx(overall_mean)
    assert "3 pairs got a mean: 2 with an unknown user, 2 with an unknown item" in done.stderr


def test_one_perfect_rating_does_not_lead():
    usual_ratings = "".join(f"u{u},good,1\nu{u},bad,-2\nu{u},fair,0\n" for u in range(30))
    write("log.csv", "user,item,rating\n" + usual_ratings + "u0,lucky,2\nu1,lucky,2\nme,fair,0\n")
    plsa("train", "log.csv", "--ratings", "-k", 2)
    assert [row[1] for row in rows("recommend", "me")] == ["good", "lucky", "bad"]


def test_a_history_of_ratings_is_folded_in(films):
    # F01 to F08 are science fiction, and F09 to F16 romances.
    lines = (f"space,F0{i},5\nspace,F1{i},1\nlove,F0{i},1\nlove,F1{i},5\n" for i in range(1, 5))
    write("new.csv", "user,item,rating\n" + "".join(lines))
    recommended = rows("recommend", "-m", films / "model", "--history", "new.csv", "--top", 32)
    scores = {(user, item): float(score) for user, item, score in recommended}
    assert len(scores) == 2 * 24
    assert scores["space", "F05"] > scores["love", "F05"] + 0.5
    assert scores["love", "F15"] > scores["space", "F15"] + 0.5


def test_export_adds_the_means_and_variances(films):
    plsa("export", "-m", films / "model", "model.npz")
    with np.load("model.npz") as archive:
        assert archive["means"].shape == archive["variances"].shape == archive["p_w_given_z"].shape == (4, 32)
        assert archive["variances"].min() > 0
        assert archive["p_w_given_z"].sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_a_rating_column_alone_does_not_make_a_ratings_model(films):
    plsa("train", films / "train.csv", 2, 5)
    assert "--ratings" in error("predict", films / "test.csv", status=2)
