import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from plsa_cli.store.checked import write_checked

from plsa_cli.errors import PlsaError
from plsa_cli.store.arrays import BLOCK, CheckedArray, DamagedError
from plsa_cli.store.manifest import open_model
from plsa_cli.store.schema import FORMAT_VERSION
from tests.helpers import SAMPLES, error, plsa, rows, values

FORMATS = Path(__file__).with_name("formats")


def flip(path, place):
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)


@pytest.fixture
def model():
    plsa("train", SAMPLES / "corpus.txt", 4, 3)
    return Path("model")


@pytest.mark.parametrize("damage", ["flip", "truncate", "remove"])
def test_damage_to_any_file_is_found_and_named(model, damage):
    files = [
        path for path in (model / ".plsa").rglob("*.*") if (path.name, damage) != ("manifest.json", "remove")
    ]
    assert len(files) > 15
    for path in files:
        data = path.read_bytes()
        if damage == "flip":
            flip(path, len(data) // 2)
        else:
            path.unlink() if damage == "remove" else path.write_bytes(data[:-9])
        with pytest.raises(PlsaError, match=path.name):
            open_model(model, verify=True)
        path.write_bytes(data)


def test_a_command_gives_no_answer_from_damaged_bytes_and_train_mends_it(model):
    (path,) = model.rglob("*p_z_given_d.npy")
    flip(path, -5)
    assert path.name in error("similar")
    assert path.name in error("info", "--check")
    (model / ".plsa/manifest.json").write_text("{")
    assert "manifest.json" in error("topics")
    plsa("train", SAMPLES / "corpus.txt", 4, 3)
    assert values("info", "--check")["check"] == "ok"
    flip(model / "doc_topic.2", 20)
    assert "doc_topic.2" in error("info", "--check")


def test_a_newer_model_is_refused_and_not_overwritten(model):
    path = model / ".plsa/manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    assert "version 99" in error("similar")
    assert "version 99" in error("train", SAMPLES / "corpus.txt")


def test_an_array_verifies_exactly_the_blocks_that_are_read():
    array, path = np.arange(BLOCK, dtype=np.float32).reshape(-1, 64), Path("a.npy")
    entry = write_checked(path, array)
    np.testing.assert_array_equal(np.load(path), array)
    flip(path, 2 * BLOCK + 1000)
    damaged_row = (2 * BLOCK + 1000 - 128) // 256
    checked = CheckedArray(path, entry)
    for sound in (0, -1, slice(0, 100), np.array([3, len(array) - 2]), (slice(5, 9), 2)):
        np.testing.assert_array_equal(checked[sound], array[sound])
    for key in (damaged_row, slice(None), np.array([[0, damaged_row]]), (damaged_row - len(array), 0)):
        with pytest.raises(DamagedError):
            checked[key]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("kind", ["text", "log", "ratings"])
def test_a_model_of_every_format_version_opens_whole(version, kind):
    stored = FORMATS / f"{version}-{kind}"
    shutil.unpack_archive(stored.with_suffix(".tar.xz"), filter="data")
    assert values("info", "--check")["format_version"] == str(version)
    for arguments, expected in json.loads(Path("answers.json").read_text()):
        found = rows(*arguments)
        assert [row[:-1] for row in found] == [row[:-1] for row in expected]
        assert [float(row[-1]) for row in found] == pytest.approx(
            [float(row[-1]) for row in expected], rel=1e-4
        )
    plsa("train", "--warm-start")
    assert values("info")["start"] == "warm"
