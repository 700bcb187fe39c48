"""What a model or a checkpoint remembers of its columns must not pass for a change of options."""

from dataclasses import replace

import plsa_cli
from plsa_cli.corpus.reading import FoundLayout
from plsa_cli.options.workspace import WorkspaceOptions
from tests.helpers import SAMPLES, plsa, write

TICKETS = (SAMPLES / "tickets.csv").read_text(encoding="utf-8")


def test_a_run_resumes_after_a_column_that_it_does_not_use_was_renamed():
    train = "train", write("tickets.csv", TICKETS), 3, 30, "--text-column", "text"
    plsa(*train, "--time-limit", 0.001, status=124)
    write("tickets.csv", TICKETS.replace("region", "area", 1))
    assert "resuming the interrupted run" in plsa(*train, "--resume").stderr


def test_the_choices_of_a_model_that_knows_only_a_columns_number_still_hold(caplog):
    model = plsa_cli.train(SAMPLES / "tickets.csv", 3, 10, auto=True, text_column=4)._model
    by_number = model.corpus.reading.options.replace(text_column="4")
    reading = model.corpus.reading._replace(options=by_number, layout=FoundLayout())
    released = model._replace(corpus=replace(model.corpus, reading=reading))
    with caplog.at_level("INFO", "plsa"):
        plsa_cli.train(warm_start=plsa_cli.TopicModel(released, WorkspaceOptions()))
    assert "read " in caplog.text
    assert "choosing again" not in caplog.text


def test_a_forced_change_of_kind_names_no_option_or_time_that_was_never_there():
    plsa("train", SAMPLES / "shop.csv", 3, 2)
    assert "no usable time" not in plsa("train", SAMPLES / "tickets.csv", "--warm-start", "--force").stderr
    assert "no effect" not in plsa("train", SAMPLES / "corpus.txt", "--warm-start", "--force").stderr
