"""Reading a `doc_topic` file that we or the Java program wrote."""

import io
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
    """The names and their vectors. The Java program's rows of NaN, for documents with no words, are left out."""
    names: list[str] = []
    parts: list[Array] = []
    for chunk in read_chunks(path, encoding):
        rows = [_name_and_numbers(line) for line in chunk.text.split("\n") if line and not line.isspace()]
        if rows:
            numbers = [row[1] for row in rows]
            width = parts[0].shape[1] if parts else numbers[0].count("\t") + 1
            parts.append(_parsed(numbers, width, path, chunk))
            names += [plain(row[0]) for row in rows]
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


def _parsed(lines: list[str], width: int, path: Path, chunk: Chunk) -> Array:
    try:
        if len(chunk.text) > max(_LONG_CHUNK, _LONG_NUMBER * width * len(lines) * 1.15):
            values = _parsed_by_polars(lines, width)
        else:
            values = (
                np.loadtxt(lines, np.float32, delimiter="\t", comments=None, ndmin=2) if all(lines) else None
            )
    except ValueError:
        values = None
    if values is None or values.shape != (len(lines), width) or np.isinf(values).any() or (values < 0).any():
        raise _fault(width, path, chunk)
    return values


def _parsed_by_polars(lines: list[str], width: int) -> Array | None:
    import polars as pl

    schema = {str(z): pl.Float32 for z in range(width)}
    try:
        text = io.StringIO("\n".join(lines))
        frame = pl.read_csv(text, has_header=False, separator="\t", quote_char=None, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    return None if any(frame.null_count().row(0)) else frame.to_numpy(order="c")


def _fault(width: int, path: Path, chunk: Chunk) -> PlsaError:
    remedy = "name a doc_topic file, whose lines are a name and its probabilities, separated by tabs"
    for number, line in chunk.lines():
        if line.strip():
            fields = _name_and_numbers(line)[1].split("\t")
            for field in fields:
                if not re.fullmatch(r"(?i) *(nan|\+?(\d{1,9}\.?\d*|\.\d+)(e(-\d+|\+?0*\d))?) *", field):
                    return PlsaError(f"{path}:{number}: {quoted(field)} is not a probability; {remedy}")
            if len(fields) != width:
                found = f"{counted(len(fields), 'number')}, and the first has {width}"
                return PlsaError(
                    f"{path}:{number}: the line has {found}; the file may be truncated, so write it again"
                )
    return PlsaError(f"{path}:{chunk.first_line}: the lines from here on cannot be read; {remedy}")
