"""Workbooks, JSON's layouts, documents and mail; and what is refused by name."""

import datetime
import io
import json
import random
from email.message import EmailMessage

import docx
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import plsa_cli
from tests.helpers import write
from tests.io.files import parquet, zipped
from tests.io.helpers import load, named_cases, pairs, read, refusal

TEXTS = {"d1": "red apples", "d2": "green pears", "d3": "red plums"}
WORDS = {name: dict.fromkeys(text.split(), 1) for name, text in TEXTS.items()}
FRAME = pd.DataFrame({"id": TEXTS.keys(), "text": TEXTS.values()})
RECORDS = FRAME.to_dict("records")


def workbook(**sheets):
    """An Excel file. Each sheet is a dictionary of cells by their names, or rows that start at cell B2."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, content in sheets.items():
            sheet = book.add_worksheet(name)
            if isinstance(content, dict):
                for cell_name, value in content.items():
                    sheet.write(cell_name, value)
            else:
                for row_number, row in enumerate(content, start=2):
                    sheet.write_row(f"B{row_number}", row)
    return file.getvalue()


def pdf(text):
    """A PDF with one page, which shows this text."""
    stream = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET" if text else ""
    font = "/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Contents 4 0 R{font}>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
    ]
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n"


def word_document():
    """A document with a word that turns bold halfway, and a table."""
    document = docx.Document()
    paragraph = document.add_paragraph("ripe ap")
    paragraph.add_run("ples").bold = True
    table = document.add_table(rows=1, cols=2)
    table.cell(0, 1).text = "green\tpears"
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def mail_message(subject, body):
    mail = EmailMessage()
    mail["Subject"] = subject
    mail["From"] = "sender@example.org"
    mail.set_content(body, charset="latin-1", cte="base64")
    mail.add_attachment(b"attached words", "application", "octet-stream")
    return mail.as_string()


def forms_written_by_pandas():
    forms = {}
    for orient in ("columns", "records", "index", "split", "table"):
        forms[f"pandas {orient}"] = FRAME.to_json(orient=orient, indent=0)
        forms[f"pandas {orient}, indented"] = FRAME.to_json(orient=orient, indent=1)
    for orient in ("columns", "index", "split"):
        forms[f"pandas {orient}, indexed by id"] = FRAME.set_index("id").to_json(orient=orient)
    return forms


SEARCH_HITS = [{"_id": name, "_source": {"text": text}} for name, text in TEXTS.items()]
API_PAGES = [{"data": records, "meta": {"next": "x"}} for records in (RECORDS[:2], RECORDS[2:])]
TOKEN_ARRAYS = pl.Series([text.split() for text in TEXTS.values()], dtype=pl.Array(pl.String, 2))


@named_cases(
    "content",
    {
        **forms_written_by_pandas(),
        "a list for each column": json.dumps(FRAME.to_dict("list")),
        "texts by id": json.dumps(TEXTS),
        "Elasticsearch": json.dumps({"took": 3, "hits": {"hits": SEARCH_HITS}}),
        "pages of an API": "\n".join(json.dumps(page) for page in API_PAGES),
        "indented records": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        "a file for each record": {f"{record['id']}.json": json.dumps(record) for record in RECORDS},
        "TSV in UTF-16": FRAME.to_csv(sep="\t", index=False).encode("utf-16"),
        "a sheet with a title": workbook(
            Texts=[["Export of texts"], [], ["id", "text"], *TEXTS.items()], Empty=[]
        ),
        "two sheets": workbook(
            A=[["id", "text"], ["d1", "red apples"], ["d2", "green pears"]],
            B=[["text", "id"], ["red plums", "d3"]],
        ),
        "Parquet with bytes": parquet(id=list(TEXTS), text=[text.encode() for text in TEXTS.values()]),
        "Parquet with tokens": parquet(id=list(TEXTS), tokens=TOKEN_ARRAYS),
    },
)
def test_forms_of_one_table_of_documents(content):
    assert read(content) == WORDS


@pytest.mark.parametrize(
    "content",
    [
        '{"user": "u", "items": ["A", "B b"]}\n{"user": "v", "items": []}\n',
        '[["u", "A"], ["u", "B b"]]',
        '{"user": {"id": "u", "age": 3}, "line_items": [{"sku": "A"}, {"sku": "B b"}]}\n' * 2,
        "user,items\nu,\"['A', 'B b']\"\n",
        parquet(user=["u"], items=[["A", "B b"]]),
        parquet(user=[{"id": "u"}] * 2, item=["A", "B b"]),
    ],
    ids=range(6),
)
def test_lists_and_objects_in_a_log(content):
    items_by_user = {user: set(weights) for user, weights in read(content).items()}
    assert items_by_user == {"u": {"A", "B b"}}


def test_ids_stay_as_written_in_json():
    lines = [
        '{"user": 17850.0, "item": 1.10}',
        '{"user":17850,"item":1e3}',
        '{"user": 1.50, "item": 12345678901234567890123}',
    ]
    expected = {"17850.0": {"1.10": 1}, "17850": {"1e3": 1}, "1.50": {"12345678901234567890123": 1}}
    assert read("\n".join(lines)) == expected
    assert read("[" + ",".join(lines) + "]") == expected


def test_a_workbooks_numbers_dates_sheets_and_rows():
    log = [["user", "item", "quantity", "date"], [17850, "007", 2.5, datetime.datetime(2020, 1, 2)]]
    corpus = load(workbook(Sales=log))
    assert pairs(corpus) == [("17850", {"007": 2.5})]
    assert corpus.times.tolist() == [1577923200]
    assert "corpus[Sales]:4: the weight" in refusal(workbook(Sales=[*log, [1, 2, "many"]]))
    assert "pass `--sheet Sales`" in refusal(workbook(Notes=[["about", "this"]], Sales=log))
    assert list(read(None, sheet="sales")) == ["17850"]
    assert "stray cells" in refusal(workbook(Sales={"A1": "text", "A2": "red", "XFD1048576": 1}))


def test_a_column_of_parquet_that_is_not_used_cannot_fail():
    far_future = pl.Series([2**62]).cast(pl.Datetime("us"))
    assert read(parquet(user=["u"], item=["a"], valid_to=far_future)) == {"u": {"a": 1}}
    assert "corpus:2: the text is not UTF-8" in refusal(parquet(text=[b"red", b"caf\xe9"]))


def test_documents_and_mail(told):
    messages = [mail_message("plans", body) for body in ("figs", "plums")]
    mailbox = "".join(f"From a@b Sat Mar  1 09:00:00 2025\n{message}\n" for message in messages)
    files = {
        "a.pdf": pdf("red apples"),
        "b.docx": word_document(),
        "c.eml": mail_message("café", "thé vert"),
        "d.mbox": mailbox,
        "scan.pdf": pdf(""),
        # The lock file of an open Word document.
        "~$b.docx": b"\0\0\0\0\0",
    }
    expected = {
        "a.pdf": {"red": 1, "apples": 1},
        "b.docx": {"ripe": 1, "apples": 1, "green": 1, "pears": 1},
        "c.eml": {"café": 1.5, "thé": 1, "vert": 1},
        "d.mbox/1": {"plans": 1.5, "figs": 1},
        "d.mbox/2": {"plans": 1.5, "plums": 1},
    }
    assert read(files) == expected
    assert read(zipped(files), "packed") == expected
    assert '1 PDF with no text, perhaps scans that need OCR: "scan.pdf"' in told.text
    assert list(read(mailbox, "box")) == ["box/1", "box/2"]

    # This adds a damaged file to the folder that is already there.
    assert "corpus/e.pdf: the PDF is damaged" in refusal({"e.pdf": "%PDF-1.4\nbroken"})
    assert read(None, skip_invalid=True) == expected


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("TY  - JOUR\nTI  - Apples\nER  - \n", "an RIS file"),
        ("\nPMID- 1\nTI  - Apples\n", "PubMed"),
        ("FN Clarivate\nVR 1.0\nPT J\n", "Web of Science"),
        ("% refs\n@article{a1,\n  title = {Apples}\n}\n", "BibTeX"),
        ('<?xml version="1.0"?>\n<posts/>\n', "an XML file"),
        ("1/2/25, 9:00 PM - Ann: hello\nagain\n1/2/25, 9:01 PM - Bo: hi\n", "a chat export"),
        ({"a.rtf": "{\\rtf1\\ansi apples}"}, "an RTF document"),
        (zipped({"ppt/presentation.xml": ""}), "PowerPoint"),
        (b"SQLite format 3\0" + bytes(range(200)), "SQLite"),
        ({"a.txt": "apples", "b.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0"}, "Portable Network Graphics"),
        (random.Random(0).randbytes(3000), "not text"),
        ("red apples\n".encode("utf-16-le"), "`--encoding utf-16-le`"),
    ],
    ids=range(12),
)
def test_what_is_not_read_is_refused_by_name_in_any_encoding(content, name):
    assert name in refusal(content)
    assert name in refusal(content, encoding="latin-1")


def test_a_skipped_document_and_a_chinese_query_for_counts():
    path = write("c.txt", "a 北京:1 猫:2\nempty\nb 上海:1 狗:1\n")
    model = plsa_cli.train(path, 2, 5)
    assert model.search("北京的猫")[0].name == "a"
    with pytest.raises(plsa_cli.UnknownNameError, match="skipped in training"):
        model.similar("empty")
