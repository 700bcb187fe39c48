"""Reading a `doc_topic` file that we or the Java program wrote."""

import re
from pathlib import Path

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.strings import Strings, plain
from plsa_cli.errors import PlsaError, counted, listed, notes, quoted
from plsa_cli.files import Chunk, read_chunks

# numpy reads short numbers quickly. For a lot of Java's 17 digits, importing polars is quicker.
_LONG_NUMBER, _LONG_CHUNK = 16, 1 << 20


def latest_doc_topic(folder: Path) -> Path | None:
    """The one modified last, or the highest-numbered of those."""
    found = [path for path in folder.glob("doc_topic.*") if re.fullmatch(r"\.[0-9]+", path.suffix)]
    return max(found, key=lambda path: (path.stat().st_mtime_ns, int(path.suffix[1:])), default=None)


def read_doc_topic(path: Path, encoding: str | None = None) -> tuple[Strings, Array]:
    """The names and their vectors. The Java program's rows of NaN, for empty documents, are left out."""
    names: list[str] = []
    parts: list[Array] = []
    for chunk in read_chunks(path, encoding):
        if first_line := re.search(r"\S.*", chunk.text):
            numbers = _name_and_numbers(first_line[0])[1]
            width = parts[0].shape[1] if parts else numbers.count("\t") + 1
            is_long = len(numbers) > _LONG_NUMBER * width and len(chunk.text) > _LONG_CHUNK
            found = (_by_polars(chunk, width) if is_long else None) or _by_numpy(chunk)
            if not found or found[1].shape[1] != width or np.isinf(found[1]).any() or (found[1] < 0).any():
                raise _fault(width, path, chunk)
            names += found[0]
            parts.append(found[1])
    if not names:
        raise PlsaError(f"{path}: the file is empty; name a doc_topic file")
    vectors = np.concatenate(parts)
    if (empty := np.isnan(vectors).any(axis=1)).any():
        skipped = [name for name, is_empty in zip(names, empty, strict=True) if is_empty]
        if empty.all():
            raise PlsaError(f"{path}: every row is NaN; train again with `plsa train`")
        notes.warning(f"{path}: skipped {counted(len(skipped), 'row')} of NaN: {listed(skipped)}")
        names, vectors = [names[i] for i in np.flatnonzero(~empty)], vectors[~empty]
    return Strings.of(names), vectors


def _name_and_numbers(line: str) -> tuple[str, str]:
    name, tab, numbers = line.rstrip().partition("\t")
    if tab:
        return name, numbers
    name, *fields = line.split()
    return name, "\t".join(fields)


def _by_numpy(chunk: Chunk) -> tuple[list[str], Array] | None:
    rows = (_name_and_numbers(line) for line in chunk.text.split("\n") if line and not line.isspace())
    names, numbers = zip(*rows, strict=True)
    if not all(numbers):
        return None
    try:
        return list(map(plain, names)), np.loadtxt(
            numbers, np.float32, delimiter="\t", comments=None, ndmin=2
        )
    except ValueError:
        return None


def _by_polars(chunk: Chunk, width: int) -> tuple[list[str], Array] | None:
    """None unless every line is exactly as the Java program writes it."""
    import polars as pl

    schema = {"name": pl.String} | {str(z): pl.Float32 for z in range(width)}
    try:
        frame = pl.read_csv(
            chunk.text.encode(), has_header=False, separator="\t", quote_char=None, schema=schema
        )
    except pl.exceptions.PolarsError:
        return None
    names, *columns = frame.get_columns()
    if any(column.has_nulls() for column in (names, *columns)):
        return None
    return list(map(plain, names.to_list())), np.column_stack([column.to_numpy() for column in columns])


def _fault(width: int, path: Path, chunk: Chunk) -> PlsaError:
    remedy = "name a doc_topic file, whose lines are a name and its probabilities, separated by tabs"
    for number, line in chunk.lines():
        if line.strip():
            fields = _name_and_numbers(line)[1].split("\t")
            if fields == [""]:
                return PlsaError(f"{path}:{number}: the line has no tab and numbers; {remedy}")
            for field in fields:
                if not re.fullmatch(r"(?i) *(nan|\+?(\d{1,9}\.?\d*|\.\d+)(e(-\d+|\+?0*\d))?) *", field):
                    return PlsaError(f"{path}:{number}: {quoted(field)} is not a probability; {remedy}")
            if len(fields) != width:
                found = f"{counted(len(fields), 'number')}, and the first has {width}"
                return PlsaError(
                    f"{path}:{number}: the line has {found}; the file may be truncated, so write it again"
                )
    return PlsaError(f"{path}:{chunk.first_line}: the lines from here on cannot be read; {remedy}")
