"""The small tables that go with a corpus: catalogues, lists of items, queries and judgments."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.invalid import ErrorPolicy
from plsa_cli.corpus.series import without_controls
from plsa_cli.errors import PlsaError, counted, listed, logger, plain, quoted
from plsa_cli.io import long_csv
from plsa_cli.io.containers import identified
from plsa_cli.io.dialect import SEPARATORS, Dialect, dialects
from plsa_cli.io.foreign import refuse_foreign_text
from plsa_cli.io.formats.delimited import delimited_table
from plsa_cli.io.formats.frames import any_time_zone, frame_table, parquet_table
from plsa_cli.io.formats.json_tables import is_json, json_table
from plsa_cli.io.formats.workbook import sheets_of
from plsa_cli.io.formulas import has_guards, unguarded
from plsa_cli.io.names import likeliest, simplified
from plsa_cli.io.source import Places, ReadContext, Source, is_frame, name_of, suffix_of
from plsa_cli.io.table import KEPT, Table, table_of_rows
from plsa_cli.io.word_lists import read_side_file
from plsa_cli.options.reading import ReadOptions
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import open_input

# The later ranks of names for an item column are such as "title", which stand beside a column of ids.
_ID_RANKS = 4
_QUERY_IDS = "queryid", "qid", "id", "topic"
_DOCUMENT_IDS = "corpusid", "docid", "documentid", "docno", "document", "doc"
_JUDGMENT_COLUMNS = _QUERY_IDS, _DOCUMENT_IDS, ("relevance", "grade", "score", "rel")


@contextmanager
def open_table(data: Any, encoding: str | None, choose: Callable[[Source], Dialect]) -> Iterator[Table]:
    """Open what must be a table. `choose` gives the dialect of a file that is delimited text."""
    context = ReadContext(
        path := name_of(data), Places(path), ReadOptions(encoding=encoding), ErrorPolicy(can_skip=False)
    )
    if is_frame(data):
        yield frame_table(data, context)
        return
    with open_input(path) as stream, identified(stream, None) as (kind, opened):
        if kind == "parquet":
            with stream.seekable(None) as file, any_time_zone():
                yield parquet_table(file, context)
        elif kind == "workbook":
            yield next(
                (table for _, table in sheets_of(opened, context)),
                table_of_rows("a workbook", None, 1, iter([])),
            )
        elif kind != "text":
            raise PlsaError(f"{path}: this is an archive or a document, not a table; name a file of rows")
        elif (source := Source.of(stream, encoding)).sample and is_json(source, context):
            yield json_table(source, context)
        else:
            refuse_foreign_text(source.head.text, path)
            yield delimited_table(source, choose(source), context)


def read_catalogue(path: str, options: ReadOptions, with_columns: bool = False) -> pl.DataFrame:
    """Items' titles from a table such as MovieLens's movies.csv, in the columns "item" and "label".

    `with_columns`, it also has all of the table's own, each with KEPT before its name.
    """

    def choose(source: Source) -> Dialect:
        # A title may hold commas, so a rarer separator that splits every row comes first.
        found = dialects(source.head, [s for s in SEPARATORS if s != " "], {"item"})
        rarer = [d for d in found if d.separator in ("::", "|") and d.width > 1 and d.regularity > 0.9]
        return found[0] if found[0].named or not rarer else rarer[0]

    def read(encoding: str | None) -> list[pl.DataFrame]:
        with open_table(path, encoding, choose) as table:
            item = _item_column(table.header or [], options.item_column) or 0
            label = [*likeliest("label", table.header or [], {item})[1], int(item == 0)][0]
            own = {KEPT + (name or str(i + 1)): i for i, name in enumerate(table.names) if with_columns}
            return (
                [job() for job in table.frames({"item": item, "label": label} | own)]
                if table.width > 1
                else []
            )

    if not (frames := read_side_file(read, path, options.encoding)):
        raise PlsaError(f"{path}: expected rows of an item's id and its title; check --item-labels")
    frame = pl.concat(frames).drop("line").filter((pl.col("label") != "") | with_columns)
    catalogue = pl.DataFrame({column.name: without_controls(column) for column in frame})
    return catalogue.unique("item", keep="first", maintain_order=True)


def read_item_ids(source: str | list[str], encoding: str | None, corpus: Corpus) -> Array:
    """The ids in `corpus` of the items that `source` lists. Those that it lacks are named in a warning.

    A file has a header that names a column of items, or else each line is an id or starts with one.
    """

    def choose(text: Source) -> Dialect:
        for dialect in dialects(text.head, ["\t", ",", ";"], set()):
            header = dialect.header or []
            if _item_column(header) is not None and corpus.words.find(header[:1])[0] < 0:
                return dialect
        return _headless(text, "\t")

    names, rows = source, list[list[str]]()
    if isinstance(names, str):
        with open_table(source, encoding, choose) as table:
            column = _item_column(table.header or []) or 0
            rows = [row for _, row in table.rows() if any(row)]
            names = [row[column] for row in rows if any(row[column : column + 1])]
            rows = rows if _item_column(table.header or []) is None or not names else []
    ids = corpus.words.find(names)
    # With no header, a line that is not an id may be a row that starts with one.
    for separator in ",;" if isinstance(source, str) else "":
        missing = np.flatnonzero(ids < 0)
        firsts = [next(long_csv.reader([plain(names[i])], delimiter=separator))[0].strip() for i in missing]
        firsts = unguarded(pl.Series(firsts)).to_list() if any(map(has_guards, firsts)) else firsts
        ids[missing] = corpus.words.find(firsts)
    # Ids that the model lacks may be those of new items, but not when the lines hold more than an id.
    if (ids < 0).all() and any(_holds_more_than_an_id(row, corpus) for row in rows[:20]):
        cause = "no line starts with an id that the model knows, and no column is plainly theirs"
        raise PlsaError(f"{name_of(source)}: {cause}; write one id a line, or call their column item_id")
    if unknown := [names[i] for i in np.flatnonzero(ids < 0)]:
        many, noun = counted(len(unknown), "line"), corpus.word_noun
        logger.warning(f"{name_of(source)}: ignored {many} with no known {noun}: {listed(unknown)}")
    return ids[ids >= 0]


def _holds_more_than_an_id(row: list[str], corpus: Corpus) -> bool:
    return (
        len(row) > 1 or bool(re.search(r"[,;|{<\[]", row[0])) or any(corpus.words.find(row[0].split()) >= 0)
    )


def read_queries(data: Any, encoding: str | None) -> dict[str, str]:
    """Texts by id, from `id<TAB>text` lines, any table with a header for the ids, or a dict."""
    if isinstance(data, Mapping):
        return {str(name): str(text) for name, text in data.items()}
    path, queries = name_of(data), dict[str, str]()
    with open_table(data, encoding, partial(_query_dialect, data, 2)) as table:
        [id_column, *_] = _named(table.header, *_QUERY_IDS) or [0]
        texts = (_named(table.header, "query") or likeliest("text", table.header or [], {id_column})[1])[:1]
        texts = texts and _named(table.header, "title") + texts
        for number, row in table.rows():
            if len(row) < max(2, id_column + 1) or not (name := plain(row[id_column]).strip().strip('"')):
                cause = "the line is not an id, a tab and a text; put a tab after the id"
                raise PlsaError(f"{path}:{number}: {cause}")
            if name in queries:
                cause = f"the id {quoted(name)} is repeated; give each query its own"
                raise PlsaError(f"{path}:{number}: {cause}")
            # Fields beyond the header's are the rest of a last column that holds the separator.
            wanted = [*texts, *range(table.width, len(row))] if texts else range(len(row))
            queries[name] = " ".join(row[i] for i in wanted if i != id_column and i < len(row))
    if not queries:
        raise PlsaError(f"{path}: there are no queries; write one a line, as an id, a tab and a text")
    return queries


def read_judgments(path: str, encoding: str | None) -> dict[str, dict[str, float]]:
    """Grades by query and document, from TREC's `query 0 document grade` or `query document grade` lines."""
    judgments: dict[str, dict[str, float]] = {}
    with open_table(path, encoding, partial(_query_dialect, path, 3)) as table:
        columns = [i for names in _JUDGMENT_COLUMNS for i in _named(table.header, *names)[:1]]
        for number, row in table.rows():
            row = [row[i] for i in columns] if len(columns) == 3 and len(row) > max(columns) else row
            row = "\t".join(row).strip().split("\t")
            row = [field.strip().strip('"') for field in (row if len(row) >= 3 else " ".join(row).split())]
            if not judgments and _named(row[:1], *_QUERY_IDS):
                continue
            if len(row) not in (3, 4) or not re.fullmatch(r"[-+]?[0-9]{1,9}(\.[0-9]*)?", row[-1]):
                cause = f"{path}:{number}: the line is not a judgment"
                remedy = (
                    "write the query, 0, the document and a number for its grade, separated by spaces or tabs"
                )
                raise PlsaError(f"{cause}; {remedy}")
            judgments.setdefault(row[0], {})[row[-2]] = float(row[-1])
    return judgments


def _query_dialect(path: str, width: int, source: Source) -> Dialect:
    """A table of at least `width` columns whose header names the queries' ids, or else one with no header."""
    has_tab = "\t" in "".join(source.sample[:1])
    for dialect in dialects(source.head, ["\t"] if has_tab else ["\t", ",", ";"], set(_QUERY_IDS)):
        header = dialect.header or [""]
        # A row such as `q1<TAB>topic` is a query.
        if dialect.width >= width and _named(header, *_QUERY_IDS) and not header[0][-1:].isdigit():
            return dialect
    return _headless(source, "," if suffix_of(name_of(path)) == ".csv" and not has_tab else "\t")


def _headless(source: Source, separator: str) -> Dialect:
    return Dialect(separator, separator == ",", None, False, source.head.first_line, 1, 1, [])


def _item_column(header: list[str], given: str | None = None) -> int | None:
    """The column of items' ids, by its name: `given`, such as item_id, plain id, or such as product."""
    rank, items = likeliest("item", header, set())
    best, others = (items, []) if rank <= 1 else ([], items if rank < _ID_RANKS else [])
    return next(iter(_named(header, given or "item") + best + _named(header, "id") + others), None)


def _named(header: list[str] | None, *names: str) -> list[int]:
    """The columns that have one of `names`, in the order of `names`."""
    return [i for name in names for i, own in enumerate(header or []) if simplified(own) == simplified(name)]
