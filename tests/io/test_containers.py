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
from tests.io.helpers import load, pairs, read, refusal
from tests.io.test_parts import parquet, zipped

TEXTS = {"d1": "red apples", "d2": "green pears", "d3": "red plums"}
WORDS = {name: dict.fromkeys(text.split(), 1) for name, text in TEXTS.items()}
FRAME = pd.DataFrame({"id": TEXTS.keys(), "text": TEXTS.values()})
RECORDS = FRAME.to_dict("records")


def workbook(**sheets):
    """Each sheet is its rows, or its cells by their names."""
    with xlsxwriter.Workbook(data := io.BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, content in sheets.items():
            sheet = book.add_worksheet(name)
            for place, cell in content.items() if isinstance(content, dict) else ():
                sheet.write(place, cell)
            for i, row in enumerate(content if isinstance(content, list) else ()):
                sheet.write_row(i + 1, 1, row)
    return data.getvalue()


def pdf(text):
    stream = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET" if text else ""
    font = "/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "<</Type/Pages/Kids[3 0 R]/Count 1>>"]
    objects += [f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Contents 4 0 R{font}>>"]
    objects += [f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream"]
    body = "".join(f"{n} 0 obj\n{one}\nendobj\n" for n, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n"


def word_document():
    (document := docx.Document()).add_paragraph("ripe ap").add_run("ples").bold = True
    document.add_table(1, 2).cell(0, 1).text = "green\tpears"
    document.save(data := io.BytesIO())
    return data.getvalue()


def message(subject, body):
    (mail := EmailMessage())["Subject"], mail["From"] = subject, "sender@example.org"
    mail.set_content(body, charset="latin-1", cte="base64")
    mail.add_attachment(b"attached words", "application", "octet-stream")
    return mail.as_string()


@pytest.mark.parametrize(
    "content",
    [
        *(
            FRAME.to_json(orient=o, indent=i)
            for o in ("columns", "records", "index", "split", "table")
            for i in (0, 1)
        ),
        *(FRAME.set_index("id").to_json(orient=orient) for orient in ("columns", "index", "split")),
        json.dumps(FRAME.to_dict("list")),
        json.dumps(TEXTS),
        json.dumps(
            {"took": 3, "hits": {"hits": [{"_id": r["id"], "_source": {"text": r["text"]}} for r in RECORDS]}}
        ),
        "\n".join(json.dumps({"data": page, "meta": {"next": "x"}}) for page in (RECORDS[:2], RECORDS[2:])),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        {f"{record['id']}.json": json.dumps(record) for record in RECORDS},
        FRAME.to_csv(sep="\t", index=False).encode("utf-16"),
        workbook(Texts=[["Export of texts"], [], ["id", "text"], *TEXTS.items()], Empty=[]),
        workbook(A=[["id", "text"], *list(TEXTS.items())[:2]], B=[["text", "id"], ["red plums", "d3"]]),
        parquet(id=list(TEXTS), text=[text.encode() for text in TEXTS.values()]),
        parquet(
            id=list(TEXTS),
            tokens=pl.Series([t.split() for t in TEXTS.values()], dtype=pl.Array(pl.String, 2)),
        ),
    ],
    ids=range(24),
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
    assert {user: set(items) for user, items in read(content).items()} == {"u": {"A", "B b"}}


def test_ids_stay_as_written_in_json():
    lines = [
        '{"user": 17850.0, "item": 1.10}',
        '{"user":17850,"item":1e3}',
        '{"user": 1.50, "item": 12345678901234567890123}',
    ]
    expected = {"17850.0": {"1.10": 1}, "17850": {"1e3": 1}, "1.50": {"12345678901234567890123": 1}}
    assert read("\n".join(lines)) == read(f"[{','.join(lines)}]") == expected


def test_a_workbooks_numbers_dates_sheets_and_rows():
    log = [["user", "item", "quantity", "date"], [17850, "007", 2.5, datetime.datetime(2020, 1, 2)]]
    corpus = load(workbook(Sales=log))
    assert (pairs(corpus), corpus.times.tolist()) == ([("17850", {"007": 2.5})], [1577923200])
    assert "corpus[Sales]:4: the weight" in refusal(workbook(Sales=[*log, [1, 2, "many"]]))
    assert "pass `--sheet Sales`" in refusal(workbook(Notes=[["about", "this"]], Sales=log))
    assert list(read(None, sheet="sales")) == ["17850"]
    assert "stray cells" in refusal(workbook(Sales={"A1": "text", "A2": "red", "XFD1048576": 1}))


def test_a_column_of_parquet_that_is_not_used_cannot_fail():
    far = pl.Series([2**62]).cast(pl.Datetime("us"))
    assert read(parquet(user=["u"], item=["a"], valid_to=far)) == {"u": {"a": 1}}
    assert "corpus:2: the text is not UTF-8" in refusal(parquet(text=[b"red", b"caf\xe9"]))


def test_documents_and_mail(told):
    mailbox = "".join(
        f"From a@b Sat Mar  1 09:00:00 2025\n{message('plans', body)}\n" for body in ("figs", "plums")
    )
    files = {"a.pdf": pdf("red apples"), "b.docx": word_document(), "c.eml": message("café", "thé vert")}
    files |= {"d.mbox": mailbox, "scan.pdf": pdf(""), "~$b.docx": b"\0\0\0\0\0"}
    expected = {
        "a.pdf": {"red": 1, "apples": 1},
        "b.docx": dict.fromkeys(["ripe", "apples", "green", "pears"], 1),
    }
    expected |= {"c.eml": {"café": 1.5, "thé": 1, "vert": 1}}
    expected |= {"d.mbox/1": {"plans": 1.5, "figs": 1}, "d.mbox/2": {"plans": 1.5, "plums": 1}}
    assert read(files) == read(zipped(files), "packed") == expected
    assert '1 PDF with no text, perhaps scans that need OCR: "scan.pdf"' in told.text
    assert list(read(mailbox, "box")) == ["box/1", "box/2"]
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
    model = plsa_cli.train(write("c.txt", "a 北京:1 猫:2\nempty\nb 上海:1 狗:1\n"), 2, 5)
    assert model.search("北京的猫")[0].name == "a"
    with pytest.raises(plsa_cli.UnknownNameError, match="skipped in training"):
        model.similar("empty")
