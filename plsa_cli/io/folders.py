"""What the files of a folder or an archive are: each a document, or each a part of one corpus."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from plsa_cli.errors import PlsaError, announce, counted, listed, logger, quoted
from plsa_cli.io.containers import documents_in, kind_of
from plsa_cli.io.detect import BY_SUFFIX, holds_rows
from plsa_cli.io.dialect import TABLE_SUFFIXES
from plsa_cli.io.foreign import ForeignError
from plsa_cli.io.formats.java import is_java_folder
from plsa_cli.io.formats.json_tables import JSON_SUFFIXES
from plsa_cli.io.formats.office import UnreadableError
from plsa_cli.io.members import Member
from plsa_cli.io.source import Document, ReadContext, Source, UnclearError, suffix_of
from plsa_cli.options import TEXT_COLUMNS
from plsa_cli.runtime.reading import CHUNK_CHARACTERS, Chunk, NotTextError, UndecodableError

_GROUP_FILES = 5000
# How many files are looked into, where their names do not show what they are.
_SAMPLED_FILES = 5
_CORPUS_SUFFIXES = {*TABLE_SUFFIXES, *JSON_SUFFIXES, *BY_SUFFIX, ".parquet", ".xlsx", ".xlsm", ".xls", ".ods"}
_CORPUS_SUFFIXES |= {".zip", ".tar", ".tgz"}
# As Spark, Hadoop and Hive name the parts of a table.
_PART = re.compile(r"(?:.*/)?(?:part-(?:[mr]-)?[0-9]{5}\b|[0-9]{6}_[0-9])[^/]*")
_TABLE = re.compile(rf"(?i:{'|'.join(map(re.escape, _CORPUS_SUFFIXES))})(?i:\.gz|\.bz2|\.xz)?$")
# Files that describe a corpus. The second pattern has those that are only named like one, as LICENSE-MIT is.
_NOTE_WORDS = "read.?me|licen[cs]e|copying|citation|changelog|manifest"
_NOTE = re.compile(rf"(?i)(?:{_NOTE_WORDS})(?:\.\w+)?|vocab\..*|.*\.vocab|read.?me.*\.(?:md|txt)")
_LIKE_A_NOTE = re.compile(rf"(?i)(?:{_NOTE_WORDS}).*")
# A folder is one of documents, whatever else it holds, if they are this many times as many.
_OUTNUMBERING = 10


def parts_among(members: list[Member], context: ReadContext, scratch: Path | None) -> list[Member] | None:
    """The members that are parts of one corpus, or None if each member is a document."""
    if any("_delta_log/" in member.name for member in members):
        raise ForeignError(context.path, "a Delta table", "write its present rows as Parquet or CSV")
    notes = _notes_among(members)
    files = [member for member in members if member.name not in notes]
    if not files or not _are_parts(files, context, scratch):
        return None
    part_suffixes = {suffix_of(file.name) for file in files}
    if tables := [name for name in notes if _TABLE.search(name) and suffix_of(name) in part_suffixes]:
        announce(f"{context.path}: passed over {listed(tables)} by the name; rename one that holds rows")
    if others := [name for name in notes if name not in tables]:
        logger.info(f"{context.path}: passed over {listed(others)}")
    return files


def _notes_among(members: list[Member]) -> list[str]:
    """The names of the files that describe the corpus, and are no part of it."""
    names = [member.name for member in members]
    plain_names = [name for name in names if not _LIKE_A_NOTE.fullmatch(os.path.basename(name))]
    suffixes_of_parts = set(map(suffix_of, plain_names))

    def is_note(name: str) -> bool:
        if _NOTE.fullmatch(os.path.basename(name)):
            return True
        # LICENSE-MIT is a note. license_sales.csv is a table, and so is license_sales.txt among .txt files.
        could_be_part = _TABLE.search(name) or suffix_of(name) in suffixes_of_parts
        return not could_be_part and bool(_LIKE_A_NOTE.fullmatch(os.path.basename(name)))

    return list(filter(is_note, names))


def _are_parts(files: list[Member], context: ReadContext, scratch: Path | None) -> bool:
    options = context.options
    if all(_PART.fullmatch(file.name) for file in files):
        return True
    if options.format in ("text", "java"):
        return options.format == "java" and holds_rows_of(files, context, scratch) == "java"
    if options.format or context.asks_for_log() or options.any_of(TEXT_COLUMNS):
        return True
    tables = [file for file in files if _TABLE.search(file.name)]
    if is_java_folder(_sample(files, context, scratch)):
        return False
    if len(tables) == len(files):
        return True
    others = [file for file in files if file not in tables] if len(tables) < 100 else files
    found = holds_rows_of(others, context, scratch)
    if found == "unclear":
        readings = [
            ("the rows of one log", {"format": "log"}),
            ("a document in each file", {"format": "text"}),
        ]
        raise UnclearError(context.path, "its files hold rows with no header", readings)
    if found or not tables:
        return bool(found)
    names = listed([file.name for file in tables[:3]], len(tables))
    if len(files) < _OUTNUMBERING * len(tables):
        cause = f"it holds both tables ({names}) and other files; name the tables' files to read only those"
        raise UnclearError(context.path, cause, [("a document in each file", {"format": "text"})])
    logger.warning(f"{context.path}: each file is read as one document, even {names}")
    return False


def holds_rows_of(files: list[Member], context: ReadContext, scratch: Path | None) -> str | None:
    """What `holds_rows` says of all of the first few files, if they agree."""
    documents = [document for document in _sample(files, context, scratch) if document.text.strip()]
    found = {holds_rows(Source([Chunk(d.text, 1)]), context.at(d.path)) for d in documents[:_SAMPLED_FILES]}
    return found.pop() if len(found) == 1 else None


def _sample(files: list[Member], context: ReadContext, scratch: Path | None) -> list[Document]:
    """The start of each of the first files that are plain text."""
    documents = []
    for file in files[: 4 * _SAMPLED_FILES]:
        with suppress(PlsaError), file.open() as stream:
            if kind_of(stream) == "text":
                text = Source.of(stream, context.options.encoding).head.text
                documents.append(Document(file.name, file.path, text[: text.find("\n", 1 << 14) + 1 or None]))
    return documents


def read_groups(
    members: Iterable[Member], context: ReadContext, scratch: Path | None
) -> Iterator[list[Document]]:
    """The members' documents, in groups of about a chunk. Those that cannot be read are named at the end."""
    group, failures, size = list[Document](), dict[str, PlsaError](), 0
    for member in members:
        try:
            with member.open() as stream:
                for document in documents_in(stream, member.name, context, scratch):
                    if failures and not context.errors.skip_invalid:
                        break
                    group.append(document)
                    if (size := size + len(document.text)) >= CHUNK_CHARACTERS or len(group) == _GROUP_FILES:
                        yield group
                        group, size = [], 0
        except (UndecodableError, NotTextError, ForeignError, UnreadableError) as error:
            failures[member.name] = error
    if failures:
        _report(failures, context)
    if group:
        yield group


def _report(failures: dict[str, PlsaError], context: ReadContext) -> None:
    files, names = counted(len(failures), "file"), ", ".join(quoted(name, 300) for name in failures)
    # No encoding would mend the others, so one of those is the one to show.
    first = min(failures.values(), key=lambda error: isinstance(error, UndecodableError))
    if not context.errors.skip_invalid:
        raise PlsaError(f"{first}, or pass --skip-invalid to leave out {files}: {names}")
    logger.warning(f"skipped {files} that could not be read: {names} ({first})")
