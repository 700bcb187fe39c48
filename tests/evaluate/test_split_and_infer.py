import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import SAMPLES, error, exported, planted, plsa, rows, table, write, write_counts


def cells(path):
    lines = table(Path(path).read_text())
    pairs = ((line[0], *entry.rsplit(":", 1)) for line in lines for entry in line[1:] if entry)
    return Counter({(name, word): float(weight) for name, word, weight in pairs})


def events(path):
    return [tuple(line.split(",")) for line in Path(path).read_text().splitlines()[1:]]


@pytest.mark.parametrize("scale", [1, 0.25, 1.5])
def test_counts_split_by_token(scale):
    counts = np.vstack([planted(), np.eye(100)[:30]]) * scale
    write_counts("c.txt", counts)
    plsa("split", "c.txt", "a", "b", "--fraction", 0.3)
    assert cells("a") + cells("b") == cells("c.txt")
    assert cells("b").total() / counts.sum() == pytest.approx(0.3, abs=0.03)
    assert len({name for name, _ in cells("a")}) == len(counts)
    for seed, same in ((0, True), (1, False)):
        plsa("split", "c.txt", "a2", "b2", "--fraction", 0.3, "--seed", seed)
        assert (cells("b2") == cells("b")) == same


def test_a_log_splits_by_pair_and_keeps_its_rows():
    rng = np.random.default_rng(0)
    log = [
        (f"00{rng.integers(30)}", f"i{rng.integers(25)}", str(rng.choice([-1, 0, 1, 3])), str(10**9 + t))
        for t in range(900)
    ]
    write("log.csv", "user,item,rating,timestamp\n" + "".join(",".join(row) + "\n" for row in log))
    for options in ([], ["--by-time"]):
        plsa("split", "log.csv", "a.csv", "b.csv", *options)
        train, test = events("a.csv"), events("b.csv")
        assert sorted(train + test) == sorted(log)
        assert not {row[:2] for row in train} & {row[:2] for row in test}
        assert len({row[:2] for row in test}) / len({row[:2] for row in log}) == pytest.approx(0.2, abs=0.03)
    latest = {row[:2]: row[3] for row in log}
    assert all(latest[old[:2]] < latest[new[:2]] for old in train for new in test if old[0] == new[0])
    plsa("train", "a.csv", 2, 2)
    assert ["kind", "log"] in rows("info")


def test_split_refuses_to_lose_its_input():
    write("c.txt", "a x:1\n")
    assert "different files" in error("split", "c.txt", "c.txt", "b", status=2)
    assert "no times" in error("split", "c.txt", "a", "b", "--by-time", status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["c.txt"]


def test_infer_cuts_as_in_training_whatever_the_batch():
    plsa("train", SAMPLES / "english.jsonl", "--auto")
    texts = {
        "bread": "<b>KNEADING</b> the doughs with yeast",
        "alien": "zebra",
        "both": "rocket orbit, goal and referee",
    }
    lines = [json.dumps({"id": name, "text": text}) + "\n" for name, text in texts.items()]
    done = plsa("infer", write("new.jsonl", "".join(lines)))
    found, model = table(done.stdout), exported()
    vectors = np.array([row[1:] for row in found], float)
    assert [row[0] for row in found] == list(texts)
    assert vectors[0].argmax() == model["p_w_given_z"][:, list(model["words"]).index("dough")].argmax()
    np.testing.assert_allclose(vectors[1], model["p_z"], rtol=1e-6)
    assert '"alien"' in done.stderr
    assert rows("infer", write("one.jsonl", lines[2])) == found[2:]
    kept = np.array([row[1:] for row in rows("infer", "new.jsonl", "--keep", 2)], float)[2]
    strongest = np.where(vectors[2] >= np.sort(vectors[2])[-2], vectors[2], 0)
    np.testing.assert_allclose(kept, strongest / strongest.sum(), rtol=1e-6)


def test_new_input_that_is_empty():
    plsa("train", write("c.txt", "a x:1\n"), 2, 2)
    assert rows("infer", write("empty.txt", "")) == []
    assert "no known word" in error("evaluate", "--held-out", "empty.txt")
