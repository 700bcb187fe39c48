"""`split`, which holds out part of a corpus, and `infer`, which places documents that are new to a model."""

import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from tests.helpers import SAMPLES, error, exported, planted, plsa, rows, table, write, write_counts


class Event(NamedTuple):
    """A row of a log, as it is written."""

    user: str
    item: str
    weight: str
    timestamp: str


def weights_in(path):
    """The weights of a file in the Java format, by document and word."""
    weights = Counter()
    for name, *entries in table(Path(path).read_text()):
        for entry in filter(None, entries):
            word, weight = entry.rsplit(":", 1)
            weights[name, word] = float(weight)
    return weights


def events_in(path):
    _header, *lines = Path(path).read_text().splitlines()
    return [Event(*line.split(",")) for line in lines]


def pairs_of(events):
    return {(event.user, event.item) for event in events}


def random_log():
    """Events in order of time, with returns, weights of zero, repeated pairs, and ids with leading zeros."""
    generator = np.random.default_rng(0)
    return [
        Event(
            user=f"00{generator.integers(30)}",
            item=f"i{generator.integers(25)}",
            weight=str(generator.choice([-1, 0, 1, 3])),
            timestamp=str(10**9 + second),
        )
        for second in range(900)
    ]


def vectors_by_name(inferred_rows):
    return {name: np.array(shares, float) for name, *shares in inferred_rows}


@pytest.mark.parametrize("scale", [1, 0.25, 1.5])
def test_counts_split_by_token(scale):
    one_word_documents = np.eye(100)[:30]
    counts = np.vstack([planted(), one_word_documents]) * scale
    write_counts("c.txt", counts)
    plsa("split", "c.txt", "a", "b", "--fraction", 0.3)
    train = weights_in("a")
    held_out = weights_in("b")
    assert train + held_out == weights_in("c.txt")
    assert held_out.total() / counts.sum() == pytest.approx(0.3, abs=0.03)
    assert len({name for name, _ in train}) == len(counts)

    plsa("split", "c.txt", "a2", "b2", "--fraction", 0.3, "--seed", 0)
    assert weights_in("b2") == held_out
    plsa("split", "c.txt", "a2", "b2", "--fraction", 0.3, "--seed", 1)
    assert weights_in("b2") != held_out


def test_a_log_splits_by_pair_and_keeps_its_rows():
    log = random_log()
    write("log.csv", "user,item,rating,timestamp\n" + "".join(",".join(event) + "\n" for event in log))
    for options in ([], ["--by-time"]):
        plsa("split", "log.csv", "a.csv", "b.csv", *options)
        train = events_in("a.csv")
        test = events_in("b.csv")
        assert sorted(train + test) == sorted(log)
        assert not pairs_of(train) & pairs_of(test)
        assert len(pairs_of(test)) / len(pairs_of(log)) == pytest.approx(0.2, abs=0.03)

    # The last split was by time, so a user's held-out pairs end later than their others.
    last_time = {(event.user, event.item): event.timestamp for event in log}
    for user, held_item in pairs_of(test):
        kept_times = [last_time[user, event.item] for event in train if event.user == user]
        assert all(time < last_time[user, held_item] for time in kept_times)
    plsa("train", "a.csv", 2, 2)
    assert ["kind", "log"] in rows("info")


def test_split_refuses_to_lose_its_input():
    write("c.txt", "a x:1\n")
    assert "different files" in error("split", "c.txt", "c.txt", "b", status=2)
    assert "no times" in error("split", "c.txt", "a", "b", "--by-time", status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["c.txt"]


def test_infer_cuts_as_in_training_whatever_the_batch():
    plsa("train", SAMPLES / "english.jsonl", "--auto")
    model = exported()
    texts = {
        "bread": "<b>KNEADING</b> the doughs with yeast",
        "alien": "zebra",
        "both": "rocket orbit, goal and referee",
    }
    lines = {name: json.dumps({"id": name, "text": text}) + "\n" for name, text in texts.items()}
    inference = plsa("infer", write("new.jsonl", "".join(lines.values())))
    inferred_rows = table(inference.stdout)
    assert [name for name, *_ in inferred_rows] == list(texts)

    vectors = vectors_by_name(inferred_rows)
    dough = list(model["words"]).index("dough")
    assert vectors["bread"].argmax() == model["p_w_given_z"][:, dough].argmax()
    np.testing.assert_allclose(vectors["alien"], model["p_z"], rtol=1e-6)
    assert '"alien"' in inference.stderr
    assert rows("infer", write("one.jsonl", lines["both"])) == inferred_rows[-1:]

    kept = vectors_by_name(rows("infer", "new.jsonl", "--keep", 2))["both"]
    second_strongest = np.sort(vectors["both"])[-2]
    strongest_two = np.where(vectors["both"] >= second_strongest, vectors["both"], 0)
    np.testing.assert_allclose(kept, strongest_two / strongest_two.sum(), rtol=1e-6)


def test_new_input_that_is_empty():
    plsa("train", write("c.txt", "a x:1\n"), 2, 2)
    assert rows("infer", write("empty.txt", "")) == []
    assert "no known word" in error("evaluate", "--held-out", "empty.txt")
