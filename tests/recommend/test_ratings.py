"""A ratings model, as a user meets it."""

import numpy as np
import pytest

from tests.helpers import error, plsa, rows, table, write
from tests.recommend.logs import records


def test_predictions_follow_the_file_and_agree_with_evaluate(films):
    test = records(films / "test.csv")[::-1]
    write("pairs.csv", "user,item\n" + "".join(f"{row[0]},{row[1]}\n" for row in test))
    found = rows("predict", "-m", films / "model", "pairs.csv")
    assert [row[:2] for row in found] == [row[:2] for row in test]
    errors = np.array([float(row[2]) - float(truth[2]) for row, truth in zip(found, test, strict=True)])
    measured = {name: float(value) for name, value in rows("evaluate", "--test", "test.csv", cwd=films)}
    assert (measured["rmse"], measured["mae"]) == pytest.approx(
        (np.mean(errors**2) ** 0.5, abs(errors).mean())
    )
    assert measured["rmse"] < 0.75 * min(measured["item_mean_rmse"], measured["user_mean_rmse"])
    assert all(1 <= float(row[2]) <= 5 for row in found)


def test_unknown_users_and_items_get_means(films):
    done = plsa(
        "predict", "-", cwd=films, input="user,item\nU001,new\nnew,F01\nnew,new\nU001,F01\nU001,F01\n"
    )
    found = table(done.stdout)
    assert len(found) == 5
    assert float(found[2][2]) == pytest.approx(np.mean([float(r[2]) for r in records(films / "train.csv")]))
    assert "3 pairs got a mean: 2 with an unknown user, 2 with an unknown item" in done.stderr


def test_one_perfect_rating_does_not_lead():
    lines = [
        f"u{u},{item},{rating}\n"
        for u in range(30)
        for item, rating in (("good", 1), ("bad", -2), ("fair", 0))
    ]
    write("log.csv", "user,item,rating\n" + "".join(lines) + "u0,lucky,2\nu1,lucky,2\nme,fair,0\n")
    plsa("train", "log.csv", "--ratings", "-k", 2)
    assert [row[1] for row in rows("recommend", "me")] == ["good", "lucky", "bad"]


def test_a_history_of_ratings_is_folded_in(films):
    # F01 to F08 are science fiction, and F09 to F16 romances.
    lines = (f"space,F0{i},5\nspace,F1{i},1\nlove,F0{i},1\nlove,F1{i},5\n" for i in range(1, 5))
    write("new.csv", "user,item,rating\n" + "".join(lines))
    found = rows("recommend", "-m", films / "model", "--history", "new.csv", "--top", 32)
    scores = {(user, item): float(score) for user, item, score in found}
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
