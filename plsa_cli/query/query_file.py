"""Files of queries and of relevance judgments."""

import re
from pathlib import Path

from plsa_cli.corpus.strings import plain
from plsa_cli.errors import PlsaError, quoted
from plsa_cli.files import read_lines

_ID_HEADERS = {"id", "_id", "qid", "query-id", "query_id", "queryid", "topic"}


def read_queries(path: Path, encoding: str | None) -> dict[str, str]:
    """Texts by id, from `id<TAB>text` lines."""
    queries: dict[str, str] = {}
    for number, line in read_lines(path, encoding):
        name, tab, text = line.partition("\t")
        name = plain(name).strip().strip('"')
        if not queries and tab and name.lower() in _ID_HEADERS:
            continue
        if not (tab and name):
            raise PlsaError(
                f"{path}:{number}: the line is not an id, a tab and a text; put a tab after the id"
            )
        if name in queries:
            raise PlsaError(f"{path}:{number}: the id {quoted(name)} is repeated; give each query its own")
        queries[name] = text
    if not queries:
        raise PlsaError(f"{path}: there are no queries; write one a line, as an id, a tab and a text")
    return queries


def read_judgments(path: Path, encoding: str | None) -> dict[str, dict[str, float]]:
    """Grades by query and document, from TREC's `query 0 document grade` or `query document grade` lines."""
    judgments: dict[str, dict[str, float]] = {}
    for number, line in read_lines(path, encoding):
        fields = line.strip().split("\t")
        fields = [field.strip().strip('"') for field in (fields if len(fields) >= 3 else line.split())]
        if not judgments and fields[0].lower() in _ID_HEADERS:
            continue
        if len(fields) not in (3, 4) or not re.fullmatch(r"[-+]?[0-9]{1,9}(\.[0-9]*)?", fields[-1]):
            raise PlsaError(
                f"{path}:{number}: the line is not a judgment; write the query, 0, the document and a "
                "number for its grade, separated by spaces or tabs"
            )
        judgments.setdefault(fields[0], {})[fields[-2]] = float(fields[-1])
    return judgments
