"""A bad export stops the night and keeps the model, and a good one never does."""

from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

import plsa_cli
from tests.helpers import error, plsa, rows, snapshots_in, values, write
from tests.invariants.worlds import catalogue, sales, tickets

LOG = sales(0, n_customers=90).with_columns(pl.col("date").str.to_datetime())
END = LOG["date"].max()


def night(log, *options, path="shop.csv", status=0):
    """Export `log`, train on it under --quiet, and return what cron would mail."""
    log.write_csv("shop.csv")
    return plsa("train", path, 3, 3, "--quiet", *options, status=status).stderr


def until(days_before_end):
    """The log without its last days."""
    return LOG.filter(pl.col("date") <= END - timedelta(days_before_end))


def with_last_day_in(year, log):
    """`log` with the rows of its last day misdated to `year`."""
    is_last_day = pl.col("date") > log["date"].max() - timedelta(1)
    moved = pl.col("date").dt.replace(year=year)
    return log.with_columns(date=pl.when(is_last_day).then(moved).otherwise("date"))


def with_no_quantities_in_last(n_days):
    intact = until(n_days)
    zeroed = LOG[len(intact) :].with_columns(quantity=0)
    return pl.concat([intact, zeroed], how="vertical_relaxed")


# For each fault, an export that has it and a part of the message that refuses it.
BAD_EXPORTS = {
    "too few users": (LOG.filter(pl.col("customer_id").str.tail(1) < "4"), "under half"),
    "no quantities": (LOG.with_columns(quantity=(pl.col("customer_id") == "c1").cast(int)), "under half"),
    "the last weeks lost": (until(20), "the log ends on 2024-03-10"),
    "the last weeks without quantities": (with_no_quantities_in_last(20), "ends on"),
    "lost weeks behind a stray row": (
        pl.concat([until(20), with_last_day_in(2034, LOG.tail(1))]),
        "the log ends",
    ),
}


@pytest.mark.parametrize("fault", BAD_EXPORTS)
def test_a_bad_export_is_stopped_until_it_is_forced(fault):
    export, message = BAD_EXPORTS[fault]
    night(LOG)
    before = snapshots_in("model")
    for options in [], ["--warm-start"]:
        assert message in night(export, *options, status=1)
    assert snapshots_in("model") == before
    night(export, "--force")
    assert snapshots_in("model") != before


def test_the_same_file_by_another_path_is_guarded():
    night(LOG)
    Path("today").symlink_to(".")
    Path("latest.csv").symlink_to("shop.csv")
    for path in "today/shop.csv", "latest.csv", Path("shop.csv").resolve():
        assert "the model is kept" in night(until(20), path=path, status=1)


def test_good_nights_pass_without_a_word():
    assert night(until(30)) == ""
    # A log may end a few days earlier than last night's, grow by weeks, and lose its oldest rows.
    assert night(until(35)) == ""
    assert night(LOG, "--warm-start") == ""
    assert night(LOG[200:]) == ""


def test_a_misdated_day_is_named_and_does_not_stop_the_night_after():
    stderr = night(with_last_day_in(2034, LOG))
    assert f"shop.csv:{len(LOG) + 1} (2034-03-30)" in stderr
    assert "runs from 2024-01-01 to 2024-03-29" in stderr
    assert night(LOG) == ""


@pytest.mark.parametrize("n_undated", [10, len(LOG)])
def test_rows_that_have_lost_their_times_are_announced(n_undated):
    night(LOG)
    undated = LOG.head(n_undated).with_columns(date=None)
    export = pl.concat([LOG[n_undated:], undated])
    assert "have no usable time" in night(export, "--warm-start")


def test_dates_can_be_trusted():
    assert night(with_last_day_in(2034, LOG), "--trust-dates") == ""
    years = [row[0] for row in rows("topics", "--by", "time", "--every", "year")]
    assert years[-1] == "2034"
    assert "misdated" in plsa("train", "--warm-start", "--no-trust-dates", "--force", "--quiet").stderr


@pytest.mark.parametrize("column", ["customer_id", "item_id"])
def test_respelled_ids_are_announced(column):
    numbered = LOG.with_columns(pl.col(column).rank("dense").cast(pl.String))
    night(numbered)
    respelled = numbered.tail(30).with_columns(pl.col(column) + ".0")
    export = pl.concat([numbered, respelled])
    assert '.0" for "' in night(export, "--warm-start")


def test_an_inherited_skip_invalid_can_be_turned_off():
    write("counts.txt", "a x:1 y:2\nb y:1 z:oops\n")
    plsa("train", "counts.txt", 2, 2, "--skip-invalid")
    plsa("train", "--warm-start")
    assert "counts.txt:2" in error("train", "--warm-start", "--no-skip-invalid")
    with pytest.raises(plsa_cli.PlsaError, match="oops"):
        plsa_cli.train(warm_start=True, skip_invalid=False)


def test_inherited_switches_for_text_can_be_turned_off():
    tickets(0).write_csv("tickets.csv")
    plsa("train", "tickets.csv", 3, 2, "--no-excerpts", "--tokenized", "--no-builtin-stopwords")
    plsa("train", "--warm-start", "--excerpts", "--no-tokenized", "--builtin-stopwords")
    assert not values("info").keys() & {"read_no_excerpts", "read_tokenized", "read_no_builtin_stopwords"}
    excerpt = rows("similar", "--labels")[0][-1]
    assert excerpt


GERMAN_TEXTS = 20 * [
    "Das Paket ist leider nicht angekommen und ich warte seit einer Woche auf die Lieferung",
    "Ich kann mich nicht anmelden weil das Passwort nicht mehr gültig ist",
    "Die Rechnung wurde zweimal von meinem Konto abgebucht und ich möchte das Geld zurück",
]


def test_a_corpus_that_outgrows_its_model_is_read_in_its_own_language():
    small = plsa_cli.train(["the parcel Paket Lieferung", "the login Passwort Konto"], auto=True)
    assert dict(small.info())["language"] == "english"
    grown = plsa_cli.train(GERMAN_TEXTS, warm_start=small)
    info = dict(grown.info())
    assert info["start"] == "cold"
    assert info["language"] == "german"
    assert {"und", "ich", "das"}.isdisjoint(grown.words)


def test_a_warm_start_keeps_the_language_and_the_stemmer_that_the_user_chose():
    first = plsa_cli.train(GERMAN_TEXTS, 2, 2, language="english", stemmer="none")
    retrained = plsa_cli.train(GERMAN_TEXTS, warm_start=first)
    info = dict(retrained.info())
    assert info["language"] == "english"
    assert info["read_stemmer"] == "none"


class TestPublishing:
    """The nightly job's second step, which writes every user's list from the model and a catalogue."""

    @pytest.fixture(autouse=True)
    def trained(self):
        night(LOG)

    def publish(self, items, *options, status=0):
        """Export the catalogue `items`, write the lists under --quiet, and return what cron would mail."""
        items.write_csv("catalogue.csv")
        command = ["recommend", "--all", "--item-labels", "catalogue.csv", "--quiet", "-o", "lists.tsv"]
        return plsa(*command, *options, status=status).stderr

    def test_empty_lists_do_not_replace_yesterdays(self):
        assert self.publish(catalogue(), "--where", "stock>0") == ""
        yesterday = Path("lists.tsv").read_text()
        assert yesterday != ""
        sold_out = catalogue().with_columns(stock=0)
        assert "every list empty" in self.publish(sold_out, "--where", "stock>0", status=1)
        blank = catalogue().with_columns(stock=None)
        assert "every list empty" in self.publish(blank, "--where", "stock>0", status=1)
        assert Path("lists.tsv").read_text() == yesterday

    def test_a_truncated_catalogue_is_announced(self):
        assert "of what sold lately" in self.publish(catalogue().head(10), "--where", "stock>0")
        assert self.publish(catalogue().head(30), "--where", "stock>0") == ""

    def test_pairs_that_match_nothing_are_announced(self):
        for pairs, is_announced in (
            ("C1.0,garden-1\n", True),
            ("", True),
            ("C1.0,garden-1\nc1,garden-1\n", False),
        ):
            pairs_file = write("pairs.csv", "user,item\n" + pairs)
            stderr = self.publish(catalogue(), "--exclude-pairs", pairs_file)
            assert ("leaves nothing out" in stderr) == is_announced

    def test_a_value_that_does_not_occur_today_is_no_error(self):
        active = catalogue().with_columns(status=pl.lit("active"))
        for conditions in (
            ["status!=discontinued"],
            ["stock!=99", "stock!=none"],
            ["status=active", "status=new"],
        ):
            options = [f"--where={condition}" for condition in conditions]
            assert self.publish(active, *options) == ""
        assert 'is never "new"' in self.publish(active, "--where", "status=new", status=1)

    def test_a_basket_is_not_offered_its_own_new_item(self):
        catalogue().write_csv("catalogue.csv")
        command = ["recommend", "--item-labels", "catalogue.csv", "--new-items", "--top", 99, "--basket"]
        assert "garden-12" in dict(rows(*command, "garden-0"))
        assert "garden-12" not in dict(rows(*command, "garden-0,garden-12"))
