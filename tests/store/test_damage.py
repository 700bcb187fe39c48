"""Damage to a stored model is found and named, and no answer comes from damaged bytes."""

import json
from pathlib import Path

import numpy as np
import pytest

from plsa_cli.errors import PlsaError
from plsa_cli.store.arrays import BLOCK, CheckedArray, DamagedError, append_array, mapped
from plsa_cli.store.manifest import open_model
from tests.helpers import SAMPLES, error, plsa, values
from tests.store.test_formats import unpack


def flip(path, place):
    """Change one bit of the byte at `place`. Doing it again restores the file."""
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)


@pytest.fixture
def model():
    plsa("train", SAMPLES / "corpus.txt", 4, 3)
    return Path("model")


def stored_arrays(model):
    """The file of the arrays, and the offset of the middle of each array in it, by its name."""
    (path,) = model.rglob("arrays.bin")
    entries = json.loads(path.with_name("contents.json").read_text())["arrays"]
    return path, {name: entry["offset"] + entry["size"] // 2 for name, entry in entries.items()}


def test_damage_to_any_array_is_found(model):
    path, middles = stored_arrays(model)
    assert len(middles) > 15
    for place in middles.values():
        flip(path, place)
        with pytest.raises(PlsaError, match=path.name):
            open_model(model, verify=True)
        flip(path, place)


@pytest.mark.parametrize("damage", ["flip", "truncate", "remove"])
@pytest.mark.parametrize(("version", "n_files"), [(1, 16), (2, 3)])
def test_damage_to_any_file_is_found_and_named(version, n_files, damage):
    unpack(version, "text")
    model = Path("model")
    files = list((model / ".plsa").rglob("*.*"))
    assert len(files) >= n_files
    for path in files:
        # Without its manifest the folder has no model, which is not damage.
        if path.name == "manifest.json" and damage == "remove":
            continue
        data = path.read_bytes()
        if damage == "flip":
            # The middle of arrays.bin may be padding between two arrays.
            flip(path, -1 if path.name == "arrays.bin" else len(data) // 2)
        elif damage == "truncate":
            path.write_bytes(data[:-9])
        else:
            path.unlink()
        with pytest.raises(PlsaError, match=path.name):
            open_model(model, verify=True)
        path.write_bytes(data)


def test_a_command_gives_no_answer_from_damaged_bytes_and_train_mends_it(model):
    path, middles = stored_arrays(model)
    flip(path, next(place for name, place in middles.items() if name.endswith("p_z_given_d")))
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
    array = np.arange(BLOCK, dtype=np.float32).reshape(-1, 64)
    path = Path("a.bin")
    with open(path, "wb") as file:
        file.write(b"x" * 100)
        entry = append_array(file, array)
    aligned_offset = 128
    np.testing.assert_array_equal(np.fromfile(path, np.float32, offset=aligned_offset), array.ravel())

    # This lies in the third of the array's four blocks.
    damaged_byte = 2 * BLOCK + 1000
    flip(path, damaged_byte)
    damaged_row = (damaged_byte - aligned_offset) // array[0].nbytes
    checked = CheckedArray(path, mapped(path, path.stat().st_size), entry)
    for sound in (0, -1, slice(0, 100), np.array([3, len(array) - 2]), (slice(5, 9), 2)):
        np.testing.assert_array_equal(checked[sound], array[sound])
    for key in (damaged_row, slice(None), np.array([[0, damaged_row]]), (damaged_row - len(array), 0)):
        with pytest.raises(DamagedError):
            checked[key]
