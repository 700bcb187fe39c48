"""Folders from earlier releases still work, and what is written changes only with the format version."""

import json
import pickle
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest

import plsa_cli
from plsa_cli.corpus.strings import Strings
from plsa_cli.model.fit import FitConfig, Member, UpdateRule
from plsa_cli.options.workspace import WorkspaceOptions
from plsa_cli.store.manifest import CHECKPOINT, MODEL, open_model, read_manifest, read_stored
from plsa_cli.store.schema import FORMAT_VERSION
from plsa_cli.store.version_1 import replace_direction_marks
from plsa_cli.text.rules import RULES_VERSION
from tests.helpers import SAMPLES, error, plsa, rows, values
from tests.store.make_feature_models import RECIPES, answer
from tests.store.make_formats import CHECKPOINTS, KINDS, interrupt

FORMATS = Path(__file__).with_name("formats")
every_version = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
# The keys of these objects are data, not part of the schema.
MAPS = {"reasons", "params", "weights", "rating_terms", "snapshots", "retired", "fits", "arrays"}


def unpack(version, name, folder="."):
    shutil.unpack_archive(FORMATS / f"{version}-{name}.tar.xz", folder, filter="data")


def written_keys(folder, name):
    """The path of every key in the manifest `name` and in its contents, such as ".tree.settings.seed"."""

    def paths(value, path):
        last_key = path.split(".")[-1]
        if isinstance(value, dict) and last_key not in MAPS:
            return set().union(*(paths(inner, f"{path}.{key}") for key, inner in value.items()))
        if isinstance(value, dict | list):
            items = value.values() if isinstance(value, dict) else value
            return {path}.union(*(paths(inner, f"{path}.*") for inner in items))
        return {path}

    manifest = read_manifest(Path(folder), name)
    contents = json.loads(Path(folder, ".plsa", manifest["generation"], "contents.json").read_text())
    return paths(manifest, "") | paths(contents, "")


def within_rounding(value):
    """A JSON value that equals any other whose numbers differ only by another machine's rounding."""
    if isinstance(value, dict):
        return {key: within_rounding(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [within_rounding(inner) for inner in value]
    return pytest.approx(value, rel=1e-3, abs=1e-4) if isinstance(value, float) else value


def assert_same_ranking(actual_rows, expected_rows):
    """The last cell of each row is a score, which another machine may round differently."""
    assert [row[:-1] for row in actual_rows] == [row[:-1] for row in expected_rows]
    expected_scores = [float(row[-1]) for row in expected_rows]
    assert [float(row[-1]) for row in actual_rows] == pytest.approx(expected_scores, rel=1e-4)


def without_basis(choices):
    """The basis describes the corpus that the choices were made for, which format 1 did not record."""
    return choices._replace(basis=None)


@every_version
@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_every_format_version_opens_whole(version, kind):
    unpack(version, kind)
    assert values("info", "--check")["format_version"] == str(version)
    for arguments, expected in json.loads(Path("answers.json").read_text()):
        assert_same_ranking(rows(*arguments), expected)

    stored = open_model(Path("model"))
    plsa("train", "--warm-start")
    assert values("info")["start"] == "warm"
    warm = open_model(Path("model"), verify=True)
    assert stored.trials
    if kind == "text":
        # Both were stored before the present rules for text, and the present update rule.
        assert (stored.corpus.reading.text_rules.version, stored.choices.model_kind) == (1, None)
        assert warm.corpus.reading.text_rules.version == RULES_VERSION
        assert warm.main.config.rule.model_kind is not None
    elif stored.corpus.times is None or stored.settings.ratings:
        assert warm.trials == stored.trials
        assert without_basis(warm.choices) == without_basis(stored.choices)
        stored_rules = [member.config.rule for member in stored.members]
        assert [member.config.rule for member in warm.members] == stored_rules
    else:
        # The stored choices did not use the log's times, so they are made again.
        assert warm.choices.time_decay is not None
    assert warm.main.n_topics == stored.main.n_topics
    # The warm start wrote the present format, with every key that it has ever had.
    unpack(FORMAT_VERSION, kind, "released")
    assert written_keys("model", MODEL) >= written_keys("released/model", MODEL)


def test_a_warm_start_that_moves_to_the_present_rules_keeps_the_topics_numbers_and_names():
    unpack(1, "text")
    before = plsa_cli.load().p_z_given_d.argmax(axis=1)
    for topic in np.unique(before):
        plsa("name", topic, f"Theme {topic}")
    names = rows("name")
    assert "the rules for text have changed" in plsa("train", "--warm-start").stderr
    assert rows("name") == names
    assert np.mean(plsa_cli.load().p_z_given_d.argmax(axis=1) == before) > 0.9


def test_choices_for_counts_that_lack_the_kind_of_model_are_made_again():
    model = plsa_cli.train(SAMPLES / "corpus.txt", 4, auto=True)._model
    old = model._replace(choices=model.choices._replace(model_kind=None))
    warm = plsa_cli.train(warm_start=plsa_cli.TopicModel(old, WorkspaceOptions()))
    assert warm._model.main.config.rule == model.main.config.rule
    assert np.array_equal(warm.p_z_given_d.argmax(axis=1), model.main.p_z_given_d.argmax(axis=1))


@pytest.mark.parametrize("name", RECIPES)
def test_a_released_model_with_every_feature_gives_its_answers_and_warm_starts(name):
    unpack("2.0.0", name)
    assert values("info", "--check")["check"] == "ok"
    for question, expected in json.loads(Path("answers.json").read_text()):
        assert answer(*question) == within_rounding(expected), question
    names = answer("name")
    assert plsa("train", "--warm-start", "--quiet").stderr == ""
    assert values("info")["start"] == "warm"
    assert answer("name") == names


@every_version
@pytest.mark.parametrize("folder", CHECKPOINTS)
def test_a_checkpoint_of_every_format_version_resumes(version, folder):
    unpack(version, "checkpoints")
    assert "interrupted" in values("info", "--check", "-m", folder)["unfinished_run"]
    _manifest, saved = read_stored(Path(folder), CHECKPOINT)
    done = plsa(*json.loads(Path(f"{folder}.json").read_text()))
    assert "starting a new run" not in done.stderr
    model = open_model(Path(folder), verify=True)
    assert model.trials[: len(saved.trials)] == saved.trials
    tried = [(trial.search, trial.params) for trial in model.trials]
    assert all(tried.count(trial) == 1 for trial in tried)
    if folder == "searching":
        assert saved.choices is None
        assert len(model.trials) > len(saved.trials) >= 2
    elif folder == "ensemble":
        assert saved.fits[1].member
        # These checkpoints are older than the kind of model, which the resumed run adds.
        expected = saved.choices._replace(model_kind="sized", reasons=model.choices.reasons)
        assert without_basis(model.choices) == without_basis(expected)
        assert model.choices.reasons.keys() >= saved.choices.reasons.keys()
    else:
        assert done.stdout.splitlines()[1] == "iteration 4"


def test_a_checkpoint_is_written_with_the_keys_of_its_format_version():
    unpack(FORMAT_VERSION, "checkpoints")
    for folder in CHECKPOINTS:
        released = written_keys(folder, CHECKPOINT)
        shutil.rmtree(folder)
        interrupt(folder)
        assert written_keys(folder, CHECKPOINT) >= released


def test_a_large_ensemble_needs_few_file_descriptors():
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))}
    unpack(1, "ratings")
    plsa("train", SAMPLES / "ratings.csv", "--ratings", "--auto", "-n", 3, "-m", "new", **limited)
    for folder in ("new", "model"):
        assert len(open_model(Path(folder)).members) == 16
        assert len(rows("recommend", "U001", "--top", 3, "-m", folder, **limited)) == 3
        assert rows("predict", SAMPLES / "ratings.csv", "-m", folder, **limited)
        plsa("train", "--warm-start", "-n", 3, "-m", folder, **limited)


def test_an_old_model_that_does_not_say_where_its_corpus_is(monkeypatch):
    unpack(1, "text", "a")
    Path("b").mkdir()
    monkeypatch.chdir("b")
    shutil.copy(SAMPLES / "chinese.jsonl", "english.jsonl")
    assert "give its path" in error("train", "--warm-start", "-m", "../a/model", status=2)
    Path("english.jsonl").unlink()
    assert "in ../a/english.jsonl" in plsa("train", "--warm-start", "-m", "../a/model", "-n", 2).stdout


def test_an_old_model_loses_the_marks_that_reverse_text():
    old = Strings.of(["a\u202eb", "é\u2066", "c"])
    tree = {"names": {"utf8": "u", "offsets": "o"}}
    arrays = {"u": old.utf8, "o": old.offsets}
    replace_direction_marks(tree, arrays)
    assert Strings(arrays["u"], arrays["o"]).take([2, 1, 0]) == ["c", "é ", "a b"]


@pytest.mark.parametrize("record", [FitConfig, Member, UpdateRule])
def test_a_pickled_estimator_of_2_0_0_finds_its_classes(record):
    reference = f"cplsa_cli.model\n{record.__name__}\n."
    assert pickle.loads(reference.encode()) is record
