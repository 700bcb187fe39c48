"""Item lists, queries, judgments and catalogues go through the same table reader as a corpus."""

import gzip
import subprocess
import sys

import polars as pl
import pytest

from plsa_cli.errors import PlsaError
from plsa_cli.io.lists import read_item_ids, read_judgments, read_queries
from tests.helpers import plsa, rows, write
from tests.io.files import json_lines, parquet
from tests.io.helpers import load

LOG = "user,item\nann,a1\nann,b2\nbob,b2\nbob,c3\ncat,c3\ncat,d4\ndan,a1\n"


def in_each_format(columns):
    """One table as the name and content of a file in each format."""
    frame = pl.DataFrame(columns)
    text = frame.write_csv()
    return {
        "t.csv": text,
        "no-suffix": text,
        "t.tsv": frame.write_csv(separator="\t"),
        "t.csv.gz": gzip.compress(text.encode()),
        "excel.csv": "\ufeffsep=;\r\n" + frame.write_csv(separator=";", line_terminator="\r\n"),
        "titled.csv": "Monthly export\n\n" + frame.write_csv(quote_style="always"),
        "t.jsonl": json_lines(frame.columns, frame.rows()),
        "t.parquet": parquet(**columns),
    }


@pytest.fixture(params=list(in_each_format({"a": [1]})))
def table_file(request):
    """A function that writes columns to a file and returns its name. A test runs once for each format."""
    name = request.param

    def write_table(**columns):
        write(name, in_each_format(columns)[name])
        return name

    return write_table


def items_in(path):
    """The items of `LOG` that a list names."""
    corpus = load(LOG)
    item_numbers = read_item_ids(str(path), None, corpus)
    return corpus.words.take(item_numbers)


def queries_in(content, name="q"):
    write(name, content)
    return read_queries(name, None)


def judgments_in(content, name="qrels"):
    write(name, content)
    return read_judgments(name, None)


def test_an_item_list_in_any_format(table_file):
    assert items_in(table_file(note=["sold, out", "old"], item_id=["c3", "a1"])) == ["c3", "a1"]


def test_queries_in_any_format(table_file):
    path = table_file(text=['cats, "dogs"', "fish"], author=["Ann", "Bob"], query_id=["q1", "q2"])
    assert read_queries(path, None) == {"q1": 'cats, "dogs"', "q2": "fish"}


def test_judgments_in_any_format(table_file):
    path = table_file(doc_id=["d 1", "d2"], query_id=["q1", "q1"], relevance=[2, 0], iteration=[0, 0])
    assert read_judgments(path, None) == {"q1": {"d 1": 2, "d2": 0}}


def test_a_catalogue_in_any_format(table_file):
    catalogue = table_file(title=["Tea, green", "Jam"], item_id=["a1", "c3"])
    corpus = load(LOG, item_labels=catalogue)
    item_numbers = corpus.words.find(["a1", "b2", "c3"])
    assert corpus.item_titles(item_numbers) == ["Tea, green", "", "Jam"]


@pytest.mark.parametrize(
    "content", ["c3\na1", ' c3 \n\n"a1"\n', "item\nc3\na1\n", "c3,Jam\na1,Tea\n", "c3\tJam\na1;Tea\n"]
)
def test_an_item_list_of_plain_lines(content):
    assert items_in(write("list", content)) == ["c3", "a1"]


def test_unknown_items_are_named(told):
    assert items_in(write("list", 'item_id,note\n"x\ny",1\na1,2\n')) == ["a1"]
    assert 'list: ignored 1 line with no known item: "x\\ny"' in told.text
    assert items_in(write("list", "")) == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q", "1\tcats\tand dogs\n"),
        ("q", "id\ttext\n1\tcats\tand dogs\n"),
        ("q", "id\ttitle\tdescription\n1\tcats\tand dogs\n"),
        ("q", "topic,qid,query\npets,1,cats and dogs\n"),
        ("q.csv", '1,"cats and dogs"\n'),
        ("q.jsonl", '{"_id": 1, "text": "cats and dogs", "metadata": {"by": "Ann"}}\n'),
    ],
)
def test_which_fields_are_the_query(name, content):
    assert queries_in(content, name) == {"1": "cats and dogs"}


@pytest.mark.parametrize(
    "content",
    ["1 0 d 2\n", "1  d 2", "1\t0\td\t2\t\n", "query-id\tcorpus-id\tscore\n1\td\t2\n", "qid d g\n1 d 2"],
)
def test_judgments_as_trec_and_beir_write_them(content):
    assert judgments_in(content) == {"1": {"d": 2}}


@pytest.mark.parametrize("text", ["topic", "name, topic, text"])
def test_a_query_is_not_taken_for_a_header(text):
    assert queries_in(f"q1\t{text}\n") == {"q1": text}


@pytest.mark.parametrize("content", ["\t1\t0\td\t2\t\t\n", '"1" 0 "d" 2\n'])
def test_judgments_with_padding_or_quotes(content):
    assert judgments_in(content) == {"1": {"d": 2}}


@pytest.mark.parametrize(
    ("read", "content", "expected"),
    [
        (queries_in, "", "f: there are no queries"),
        (queries_in, "1\tcats\nno tab\n", "f:2: the line is not an id, a tab and a text"),
        (queries_in, "id,text\n1,cats\n1,dogs\n", 'f:3: the id "1" is repeated'),
        (queries_in, '{"id": 1, "text": "cats"}\n{"id"\n', "f:2: the line is not a JSON object"),
        (judgments_in, "1 0 d 1\n1 0 d high\n", "f:2: the line is not a judgment"),
    ],
)
def test_a_bad_line_is_named(read, content, expected):
    with pytest.raises(PlsaError, match=expected) as failure:
        read(content, "f")
    assert "--skip-invalid" not in str(failure.value)


def test_exclude_and_only_take_tables():
    plsa("train", write("log.csv", LOG), "--topics", 2, "--iterations", 2)
    only = write("only.csv", "name,sku\nJam,c3\nTea,d4\n")
    exclude = write("exclude.jsonl", '{"item_id": "d4"}\n')
    recommendations = rows("recommend", "ann", "--only", only, "--exclude", exclude)
    assert [item for _, item, *_ in recommendations] == ["c3"]


def test_a_short_text_table_is_read_without_polars():
    write("q.csv", 'id,text\n1,"cats, dogs"\n')
    script = (
        "import sys\n"
        "from plsa_cli.io.lists import read_queries\n"
        "assert read_queries('q.csv', None)\n"
        "assert 'polars' not in sys.modules\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
