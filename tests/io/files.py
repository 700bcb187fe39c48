"""The contents of files in various formats, made in memory."""

import csv
import io
import json
import tarfile
import zipfile

import polars as pl


def csv_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def json_lines(keys, rows):
    """A line for each row, with an object that has its fields under these keys."""
    records = [dict(zip(keys, row, strict=True)) for row in rows]
    return "".join(json.dumps(record) + "\n" for record in records)


def parquet(**columns):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file)
    return file.getvalue()


def zipped(content_by_name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in content_by_name.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(text_by_name):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, text in text_by_name.items():
            content = text.encode()
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()
