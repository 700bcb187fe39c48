"""Files that people bring and that we do not read, so that each is refused by its name."""

import re

from plsa_cli.errors import PlsaError
from plsa_cli.io.source import suffix_of

_AS_TABLE = "export it as CSV"
_WHEN = (
    r"\u200e?\[?[0-9]{1,4}[./-][0-9]{1,2}[./-][0-9]{1,4},? [0-9]{1,2}[:.][0-9]{2}[^\]\n-]{0,12}(?:\] | - )"
)
# What each is, what to do with it, and how its text starts.
_TEXTS = [
    ("an RIS file", _AS_TABLE, r"(?:.*\n){0,6}?TY  - \w+\s*\n[A-Z][A-Z0-9]  - "),
    ("a PubMed (MEDLINE) file", _AS_TABLE, r"PMID- [0-9]"),
    ("a Web of Science file", "export it as a tab-delimited file", r"FN .*\nVR [0-9]"),
    ("an EndNote file", _AS_TABLE, r"%0 [A-Z].*\n%[A-Z] "),
    ("a BibTeX file", _AS_TABLE, r"(?i:(?:.*\n){0,6}?@[a-z]+\{[^\s,]*,\s+[a-z]+\s*=)"),
    ("an RTF document", "save it as .docx or as plain text", r"\{\\rtf1"),
    ("a PostScript file", "save it as PDF", r"%!PS"),
    (
        "a chat export",
        "turn it into a CSV with a row for each message",
        rf"{_WHEN}.*\n(?:.*\n){{0,3}}?{_WHEN}[^:\n]+: ",
    ),
    ("a script from a Twitter archive", "delete all before its first [, which leaves JSON", r"window\.YTD\."),
    (
        "an SQL dump",
        "export the table as CSV",
        r"-- (?:\n-- )?(?:MySQL|MariaDB|PostgreSQL database) dump|PRAGMA \w+=",
    ),
    ("a TREC collection", _AS_TABLE, r"<DOC>\s*<DOCNO>"),
    ("an ARFF file", _AS_TABLE, r"(?i:(?:%.*\n|\n)*+@relation )"),
    ("a vCard or calendar file", _AS_TABLE, r"BEGIN:V(?:CARD|CALENDAR)"),
    ("a Git LFS pointer", "fetch the file with git lfs pull", r"version https://git-lfs"),
]
# In a folder such a file is one document, and its tags are removed as a page's are.
_XML = (
    "an XML file",
    "export its records as CSV or JSON Lines",
    r"<\?xml (?![^>]*>\s*(?i:<!doctype html|<html))",
)
_PATTERN = re.compile("|".join(f"({start})" for *_, start in [*_TEXTS, _XML]))
# Zip archives, by a member that only they have.
_ZIPPED = {
    "ppt/presentation.xml": ("a PowerPoint file", "save it as PDF"),
    "xl/workbook.bin": ("a binary Excel workbook", "save it as .xlsx"),
    "META-INF/container.xml": ("an EPUB book", "convert it to text"),
    "META-INF/manifest.xml": ("an OpenDocument file", "save it as .docx or PDF"),
    "Index/Document.iwa": ("a Numbers or Pages file", "export it as CSV or PDF"),
    "indptr.npy": ("a scipy matrix", "pass it to plsa.train in Python, or write it with scipy.io.mmwrite"),
}


class ForeignError(PlsaError):
    def __init__(self, path: str, what: str, remedy: str) -> None:
        super().__init__(f"{path}: this is {what}, which plsa does not read; {remedy}")


def refuse_foreign_text(start: str, path: str, *, is_document: bool = False) -> None:
    if not is_document and suffix_of(path) in (".xml", ".xls") and start[:100].lstrip().startswith("<"):
        raise ForeignError(path, *_XML[:2])
    if (found := _PATTERN.match(start[:4000].lstrip())) and found.lastindex:
        what, remedy, _ = row = [*_TEXTS, _XML][found.lastindex - 1]
        if not (is_document and row is _XML):
            raise ForeignError(path, what, remedy)


def refuse_foreign_zip(names: set[str], path: str) -> None:
    for name, (what, remedy) in _ZIPPED.items():
        if name in names:
            raise ForeignError(path, what, remedy)
    if names and all(name.endswith(".npy") for name in names):
        raise ForeignError(path, "a NumPy archive", "pass its matrix to plsa.train in Python")
