"""Choose a text file's reader: by --format, then by a suffix that names one, then by its content."""

import re
from collections.abc import Callable

from plsa_cli.errors import logger
from plsa_cli.io.dialect import SEPARATORS, clear_dialect, dialect_of, dialects
from plsa_cli.io.documents import read_text_lines
from plsa_cli.io.foreign import refuse_foreign_text
from plsa_cli.io.formats import java, numbered, vowpal
from plsa_cli.io.formats.delimited import delimited_table, tabbed_mallet
from plsa_cli.io.formats.json_tables import is_json, json_table
from plsa_cli.io.names import is_known
from plsa_cli.io.source import CountInput, ReadContext, Source, TextInput, suffix_of
from plsa_cli.io.table import Table

Input = CountInput | TextInput | Table

BY_SUFFIX = {".lda-c": "lda-c", ".ldac": "lda-c", ".blei": "lda-c", ".uci": "uci", ".vw": "vw"}
BY_SUFFIX |= {".svmlight": "svmlight", ".libsvm": "svmlight", ".mm": "mm", ".mtx": "mm"}
_READERS: dict[str, Callable[[Source, ReadContext], Input]]
_READERS = {"java": java.read_java_file, "text": read_text_lines, "jsonl": json_table, "json": json_table}
_READERS |= {"uci": numbered.read_uci, "mm": numbered.read_matrix_market, "lda-c": numbered.read_lda_c}
_READERS |= {"svmlight": numbered.read_svmlight, "vw": vowpal.read_vowpal}
_ENTRIES = re.compile(r"\S+(\s+[^\s:]+:[-+.0-9eE]+)+")


def read_file(source: Source, context: ReadContext) -> Input:
    asked = context.options.format
    if asked is None or source.head.text.startswith("{\\rtf"):
        refuse_foreign_text(source.head.text, context.path)
    name = asked or BY_SUFFIX.get(suffix_of(context.path)) or _by_content(source, context)
    if name in ("log", "dtm", "baskets", "user-baskets") and is_json(source, context):
        name = "json"
    if name in _READERS:
        return _READERS[name](source, context)
    source = tabbed_mallet(source) if name == "mallet" else source
    if (dialect := dialect_of(source, context)) is not None:
        return delimited_table(source, dialect, context)
    # Names alone, for a model that knows no text, are documents with no words.
    is_name = (len(line.split()) == 1 or line[-1] == "\t" for line in source.sample)
    return _READERS["java" if context.kind == "counts" and all(is_name) else "text"](source, context)


def holds_rows(source: Source, context: ReadContext) -> str | None:
    """For a file in a folder: "table" or "java" if it surely has records, "unclear" if it may, or None."""
    if len(source.sample) > 1 and all(line[0] + line[-1] == "{}" for line in source.sample[:3]):
        return "table"
    if all(_ENTRIES.fullmatch(line.strip()) for line in source.sample[:50]) and java.is_java_file(
        source.sample
    ):
        return "java"
    dialect = clear_dialect(source, context)
    if dialect is None or not dialect.rows or dialect.regularity < 0.9:
        return None
    if dialect.named:
        return "table" if dialect.separator != " " or len(dialect.rows) > 5 else None
    has_ids = all(len(cell.split()) == 1 and len(cell) < 50 for row in dialect.rows[:50] for cell in row[:2])
    return "unclear" if has_ids and len(dialect.rows) > 1 else None


def preamble_of(source: Source, context: ReadContext) -> str | None:
    """What stands above a file's rows, such as a header, or None if other files' rows cannot follow them."""
    if numbered.is_matrix_market(source.sample) or numbered.is_uci(source.sample):
        return None
    if is_json(source, context):
        is_lines = all(line[0] + line[-1] == "{}" for line in source.head.text.split("\n", 1)[:1] if line)
        return "" if is_lines and (len(source.sample) > 1 or suffix_of(context.path) != ".json") else None
    if context.options.format in _READERS or java.is_java_file(source.sample):
        return ""
    dialect = dialects(source.head, list(SEPARATORS), context.column_names(), context.options.format)[0]
    if dialect.header is None:
        return ""
    n_lines = dialect.first_line - source.head.first_line
    return "".join(line + "\n" for line in source.head.text.split("\n", n_lines)[:n_lines])


def shape_of(text: str, path: str) -> tuple[object, ...]:
    """What can be seen at a glance of a file, to tell whether it continues another."""
    line = (
        text[: text.find("\n", 0, 300)] if "\n" in text[:300] else text[:300].rpartition(" ")[0] or text[:300]
    )
    names = re.split("[\t,;|]", line, maxsplit=8)[:8]
    is_json_line, n_known = line.startswith('{"'), sum(len(name) < 30 and is_known(name) for name in names)
    separator = next((s for s in ("\t", "\x01", ";", "|", ",") if s in line), "") if " " not in line else ""
    return suffix_of(path), is_json_line or (n_known > 1, bool(_ENTRIES.match(line)), separator)


def _by_content(source: Source, context: ReadContext) -> str | None:
    sample = source.sample
    if numbered.is_matrix_market(sample):
        return "mm"
    if numbered.is_uci(sample):
        return "uci"
    if is_json(source, context) and not _ENTRIES.fullmatch(sample[0]):
        return "json"
    other = numbered.format_of(sample)
    if other and context.options.vocab:
        return other
    if vowpal.is_vowpal(sample) and not all(":" in f for line in sample[:200] for f in line.split()[1:]):
        return "vw"
    if not java.is_java_file(sample):
        return None
    if other == "lda-c" or (other and 2 * len({line.split()[0] for line in sample}) < len(sample)):
        remedy = f"else pass --format {other}"
        logger.warning(f"{context.path}: the first number of a line is read as its name; {remedy}")
    return "java"
