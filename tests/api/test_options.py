"""An option that is declared once serves the command, the public call and the store."""

import inspect
import pickle

import click
import numpy as np
import pytest

import plsa_cli
from plsa_cli.api.calls import function_with
from plsa_cli.cli.command import command
from plsa_cli.errors import UsageError
from plsa_cli.options import checks
from plsa_cli.options.declaration import Option, Trait, option
from plsa_cli.options.queries import SearchOptions
from plsa_cli.options.reading import ReadOptions
from plsa_cli.options.training import Settings
from plsa_cli.store import schema
from tests.helpers import SAMPLES


class ThresholdOptions(SearchOptions):
    min_score: Option[float] = option(
        checks.NOT_NEGATIVE, default=0.5, metavar="X", help="Leave out weaker rows.", needs=("queries",)
    )


@function_with(ThresholdOptions)
def threshold(options):
    return options.min_score


def test_one_field_gives_a_command_its_option_and_help():
    @command(ThresholdOptions)
    def search(options, folder):
        """Search."""

    help_text = " ".join(search.get_help(click.Context(search)).split())
    assert "--min-score X Leave out weaker rows. [default: 0.5]" in help_text


def test_one_field_gives_a_call_its_keyword_default_and_check():
    assert inspect.signature(threshold).parameters["min_score"].default == 0.5
    assert threshold("apples") == 0.5
    assert threshold(queries={}, min_score="0.25") == 0.25
    with pytest.raises(UsageError, match='--min-score is "-1", expected a number from 0'):
        threshold(min_score=-1)
    with pytest.raises(UsageError, match="did you mean min_score"):
        threshold(minscore=1)


def test_an_option_whose_need_is_not_met_is_named(caplog):
    threshold("apples", min_score=1)
    assert caplog.messages == ["no effect without --queries: --min-score"]


def test_an_option_whose_trait_the_input_lacks_is_named(caplog):
    options = ReadOptions(language="german", sheet="May", min_df=2, tokenized=False)
    options.warn_of_missing_traits({Trait.SHEETS}, "on a log")
    assert caplog.messages == ["no effect on a log: --language"]


def test_given_options_lie_over_inherited_ones_and_can_turn_a_switch_off():
    inherited = Settings(auto=True, seed=7, iterations=5)
    settings = Settings(auto=False, iterations=None, topics=3).falling_back_on(inherited)
    assert settings == Settings(seed=7, iterations=5, topics=3)
    assert pickle.loads(pickle.dumps(settings)) == settings


def test_every_option_of_training_is_stored_or_is_in_the_text_rules():
    in_text_rules = {"stemmer", "stopwords", "user_dict"}
    assert ReadOptions.fields.keys() - schema._READ_OPTIONS.keys() == in_text_rules
    everything = Settings(topics=2, beta=1, document_smoothing=0, word_smoothing=0, seed_words={"a": "b"})
    assert schema._SETTINGS.write(everything, "settings", None).keys() == Settings.fields.keys()


@pytest.mark.parametrize("name", ["infer", "tag"])
def test_a_call_that_lacks_its_data_says_so(name):
    model = plsa_cli.train(SAMPLES / "corpus.txt", 2, 1)
    with pytest.raises(UsageError, match="give a path"):
        getattr(model, name)()


def test_load_does_not_take_none_for_the_usual_folder():
    plsa_cli.train(SAMPLES / "corpus.txt", 2, 1).save()
    with pytest.raises(UsageError, match="expected a path"):
        plsa_cli.load(None)


def test_trusting_dates_has_no_effect_on_documents_even_with_metadata(caplog):
    plsa_cli.train(SAMPLES / "english.jsonl", 2, 1, metadata="id", trust_dates=True, date_order="dmy")
    [warning] = [message for message in caplog.messages if message.startswith("no effect")]
    assert warning.endswith(": --trust-dates")


@pytest.mark.parametrize("vocab", [["x", "y", "z"], {"z": 2, "x": 0, "y": 1}, {2: "z", 0: "x", 1: "y"}])
def test_a_vocabulary_names_the_columns_by_their_numbers(vocab):
    counts = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 1]])
    assert plsa_cli.train(counts, 1, 1, vocab=vocab).words.tolist() == ["z", "y", "x"]


@pytest.mark.parametrize("vocab", [{"x", "y", "z"}, {"x": 1, "y": 2, "z": 3}])
def test_a_vocabulary_that_does_not_number_every_column_is_refused(vocab):
    with pytest.raises(UsageError, match="numbers from 0"):
        plsa_cli.train(np.ones((3, 3)), 1, 1, vocab=vocab)
