"""Documents of text: in tables, one to a line, or one to a file."""

import csv
import gzip
import json
import os
import unicodedata

import polars as pl
import pytest

from plsa_cli.io.load import load_corpus
from plsa_cli.store.schema import reading_by_keys
from tests.helpers import write
from tests.io.files import csv_text, json_lines, parquet
from tests.io.helpers import load, load_later, named_cases, pairs, read, refusal

COLUMNS = ("id", "title", "text")
ROWS = [("007", "Apples", 'Red apples, and "green"\npears'), ("b", "", "Pears ripen")]
COUNTS = {"007": {"apples": 2.5, "red": 1, "green": 1, "pears": 1}, "b": {"pears": 1, "ripen": 1}}
JSON_LINES = json_lines(COLUMNS, ROWS)
PARQUET = parquet(**pl.DataFrame(ROWS, schema=COLUMNS, orient="row").to_dict())


@named_cases(
    "content",
    {
        "JSON lines": JSON_LINES,
        "other keys and empty lines": "\n"
        + json_lines(("Doc_ID", "Headline", "Body"), ROWS).replace("\n", "\r\n\r\n"),
        "CSV": csv_text([COLUMNS, *ROWS]),
        "TSV": csv_text([COLUMNS, *ROWS], delimiter="\t"),
        "reversed and quoted": csv_text(
            [("TEXT", "Title", "Id"), *(row[::-1] for row in ROWS)], delimiter=";", quoting=csv.QUOTE_ALL
        ),
        "a title and an empty row": "Fruit export\n\n" + csv_text([COLUMNS, ("", "", ""), *ROWS]),
        "Parquet": PARQUET,
        "compressed Parquet": gzip.compress(PARQUET),
    },
)
def test_tables_of_documents(content):
    corpus = load(content)
    assert dict(pairs(corpus)) == COUNTS
    assert corpus.type_name == "text"
    assert corpus.titles.tolist() == ["Apples", ""]
    assert corpus.excerpts.tolist() == ['Red apples, and "green" pears', "Pears ripen"]


def test_columns_with_other_names(told):
    content = csv_text([("nr", "kopf", "inhalt"), *ROWS])
    assert read(content, id_column="nr", title_column="Kopf", text_column="inhalt") == COUNTS
    assert told.messages == [
        'read corpus as text in CSV (id "nr", title "kopf", text "inhalt"): 2 documents, 5 words; in English'
    ]
    assert "--text-column" in refusal(content, "c.csv", text_column="text")


def test_mallet_keeps_stray_quotes_and_tabs_in_their_row():
    content = 'a\treview\t"Open quote here\nb\treview\tclosed quote there"\nc\tnews\tleft side\tright side\n'
    assert {name: set(words) for name, words in read(content).items()} == {
        "a": {"open", "quote"},
        "b": {"closed", "quote"},
        "c": {"left", "right", "side"},
    }


def test_documents_with_no_name_are_numbered():
    lines = "Red apples, green pears\n\nMeet at 10:30 sharp\nPears, figs, and plums\n"
    assert list(read(lines)) == ["1", "2", "3"]
    records = '{"text": "red"}\n{"text": "blue", "id": 1.50}\n\n{"text": ["green", "grey"]}\n'
    assert list(read(records)) == ["1", "1.50", "3"]


def test_folder_tree_and_first_lines():
    folder = {
        "b/2.txt": "\nPears\nripen\0slowly",
        "a.txt": "Figs\nfigs dry",
        "b/.x": "no",
        "model/.plsa/m": "no",
        "model/doc_topic.1": "no",
    }
    corpus = load(folder, title="first-line", title_weight=3)
    assert pairs(corpus) == [
        ("a.txt", {"figs": 4, "dry": 1}),
        ("b/2.txt", {"pears": 3, "ripen": 1, "slowly": 1}),
    ]
    assert corpus.titles.tolist() == ["Figs", "Pears"]


def test_undecodable_files_are_all_named(told):
    folder = {f"{i}.txt": "经济发展".encode("gb18030") for i in range(30)}
    folder["plain.txt"] = "apples grow"
    message = refusal(folder)
    assert "--encoding" in message
    assert all(f'"{i}.txt"' in message for i in range(30))
    assert list(read(None, skip_invalid=True)) == ["plain.txt"]
    assert "skipped 30 files" in told.text
    assert read(None, encoding="gb18030")["0.txt"] == {"经济": 1, "发展": 1}


def test_a_word_is_shown_as_its_commonest_spelling():
    corpus = load("Running runs RUNNING run\nconnected connects\n")
    word_by_stem = dict(zip(corpus.stems.tolist(), corpus.words.tolist(), strict=True))
    assert word_by_stem == {"run": "running", "connect": "connects"}


def test_numbers_and_letters_are_only_for_search():
    corpus = load("vitamin D in 1984 novels\n42\n")
    assert corpus.words.tolist() == ["novels", "vitamin", "1984", "42", "d"]
    assert corpus.n_words == 2
    assert corpus.n_documents == 1
    assert len(corpus.documents) == 2


def test_excerpts_are_short_and_optional():
    assert load("<p>" + "word " * 99).excerpts[0] == ("word " * 40)[:199] + "…"
    corpus = load(JSON_LINES, no_excerpts=True)
    assert corpus.titles is None
    assert corpus.excerpts is None


def test_long_fields():
    table = csv_text([("id", "text"), ("a", "red\n" * 400_000), ("b", "blue")])
    assert read(table)["a"] == {"red": 400_000}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"text": "red"}\n{"text": "blue\n', "corpus:2: the line is not a JSON object"),
        ('{"text": "red\n{"text": "blue"}\n', "corpus:1: the line is not a JSON object"),
        ('[{"text": "red"},\n{"text": }]', "corpus:2: this is not valid JSON"),
        ('id,text\n1,"red\nblue"\n2,red,blue\n', "corpus:4: the row has 3 fields"),
        ('id,text\n1,red\n2,"blue\n3,green\n', "corpus:3: a quotation mark"),
        ("the of and\n1 a b c d\n", "--tokenized"),
        ("user_id,item_id,text\n1,2,good book\n", "--text-column"),
        ("spam\twin a big prize\nspam\tbuy cheap pills now\nham\tsee you at lunch\n", "--text-column"),
        ("d1\tred apples\nd2\tgreen pears\n", "--text-column"),
        ("ann apple\nann pear\nbob fig\n", "pass `--format log`"),
        (PARQUET[:-20], "Parquet"),
        ({"part-0.jsonl": JSON_LINES, "notes.txt": "red"}, "--format text"),
    ],
    ids=range(12),
)
def test_refusals(content, expected):
    assert expected in refusal(content)


def test_later_text_is_cut_alike_when_the_files_are_gone(workspace):
    write("stop", "# fruit\nApple\n")
    write("dict", "量子猫粮 10 n\n")
    trained = load(
        "apples pears 量子猫粮好吃", stopwords="stop", user_dict="dict", title_weight=2, weights="raw"
    )
    stored = reading_by_keys(trained.reading)
    assert json.loads(json.dumps(stored)) == stored
    os.remove("stop")
    os.remove("dict")

    later_rows = [("x", "pear", "apples 买量子猫粮"), ("y", "", "the"), ("z", "", "7")]
    later = load_later(json_lines(COLUMNS, later_rows), trained, workspace)
    assert pairs(later) == [("x", {"pear": 2, "买": 1, "量子猫粮": 1}), ("y", {}), ("z", {"7": 1})]
    assert later.n_documents == 3

    reloaded = load_corpus("corpus", trained.reading.options, workspace, inherited=trained.reading)
    assert reloaded.reading == trained.reading


@pytest.mark.parametrize("line", ["pears", "pears ripen", "the", "route 66", "top 10 2024"])
def test_one_short_line_is_text_for_a_text_model(line, workspace):
    trained = load(JSON_LINES)
    later = load_later(line, trained, workspace)
    assert later.type_name == "text"
    assert later.documents.tolist() == ["1"]


def test_text_for_a_model_of_counts_is_not_stemmed(workspace):
    trained = load("d cats:1 cat:1")
    later = load_later("Cats chase a cat", trained, workspace)
    assert pairs(later) == [("1", {"cats": 1, "cat": 1, "chase": 1})]


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_a_word_list_need_not_share_the_encoding_of_its_corpus(encoding):
    write("stop", "经济".encode(encoding))
    assert read("经济发展".encode("gb18030"), encoding="gb18030", stopwords="stop") == {"1": {"发展": 1}}


@pytest.mark.parametrize(
    "content",
    [
        "Hello, world\nGood morning, everyone here\n",
        "今天天气很好,我们去公园\n经济发展,股票上涨\n",
        "note: buy milk\ntodo: call Ann\n",
        "title text\nred apples\n",
        "PAR1 is a gene\n[1] a reference\n",
    ],
)
def test_prose_is_not_taken_for_another_format(content):
    assert list(read(content)) == ["1", "2"]


def test_a_token_too_long_to_be_a_word_is_dropped():
    assert read("ripe " + "af09" * 20_000 + " apples\n") == {"1": {"ripe": 1, "apples": 1}}


def test_unicode_is_normalised_and_segmented_in_windows(monkeypatch):
    window_lengths = []
    normalize = unicodedata.normalize

    def recording_normalize(form, text):
        window_lengths.append(len(text))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", recording_normalize)
    endless_accents = "cafe\u0301 a" + "\u0301\u0316" * 40_000 + " pear"
    endless_chinese = "北京，上海。" * 30_000
    documents = read(f"{endless_accents}\n{endless_chinese}")
    assert documents == {"1": {"café": 1, "pear": 1}, "2": {"北京": 30_000, "上海": 30_000}}
    assert max(window_lengths) <= 1024
