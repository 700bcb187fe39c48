"""Items' titles, from a catalogue such as MovieLens's movies.csv."""

from dataclasses import replace
from functools import partial

import polars as pl

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.matching import as_series
from plsa_cli.corpus.packing import as_plain, packed
from plsa_cli.errors import PlsaError, counted, notes
from plsa_cli.files import read_chunks
from plsa_cli.readers import delimited, jsonl
from plsa_cli.readers.column_names import likeliest, simplified
from plsa_cli.readers.dialect import SEPARATORS, dialects
from plsa_cli.readers.request import Request
from plsa_cli.readers.sheet import Roles, Sheet
from plsa_cli.readers.side_files import read_side_file
from plsa_cli.readers.source import Source
from plsa_cli.workspace import Workspace


def read_labels(path: str, request: Request) -> pl.DataFrame:
    """Columns "item" and "label"."""
    return read_side_file(partial(_read, replace(request, path=path)), path, request.options.encoding)


def labelled(corpus: Corpus, catalogue: pl.DataFrame, path: str, workspace: Workspace) -> Corpus:
    """The catalogue's titles win over those in the log itself."""
    items = as_series(corpus.words).to_frame("item")
    labels = items.join(catalogue, on="item", how="left", maintain_order="left")["label"]
    if labels.has_nulls():
        missing = counted(labels.null_count(), corpus.word_noun)
        notes.warning(f"{path} has no title for {missing} of {len(labels):,}")
    own = "" if corpus.labels is None else as_series(corpus.labels)
    return replace(corpus, labels=packed(labels.fill_null(own), workspace))


def _read(request: Request, encoding: str | None) -> pl.DataFrame:
    source = Source(read_chunks(request.path, encoding))
    if source.sample and source.sample[0].startswith("{"):
        sheet = jsonl.open_sheet(source, request)
    else:
        # A title may hold commas, so a rarer separator that splits every row comes first.
        found = dialects(source.head, [s for s in SEPARATORS if s != " "], {"item"})
        rarer = [d for d in found if d.separator in ("::", "|") and d.width > 1 and d.regularity > 0.9]
        dialect = found[0] if found[0].named or not rarer else rarer[0]
        sheet = delimited.open_sheet(source, dialect, request)
    frames = [job() for job in sheet.frames(_roles(sheet, request))] if sheet.width > 1 else []
    if not frames:
        raise PlsaError(f"{request.path}: expected rows of an item's id and its title; check --item-labels")
    frame = pl.concat(frames).filter(pl.col("label") != "")
    catalogue = pl.DataFrame({"item": as_plain(frame["item"]), "label": as_plain(frame["label"])})
    return catalogue.unique("item", keep="first")


def _roles(sheet: Sheet, request: Request) -> Roles:
    header = sheet.header or []
    names = list(map(simplified, header))
    rank, items = likeliest("item", header, set())
    given = [i for i, name in enumerate(names) if name == simplified(request.options.item_column or "item")]
    ids = [i for i, name in enumerate(names) if name == "id"]
    item = [*given, *(items if rank <= 1 else []), *ids, *(items if rank <= 3 else []), 0][0]
    return {"item": item, "label": [*likeliest("label", header, {item})[1], int(item == 0)][0]}
