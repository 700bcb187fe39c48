"""From files, folders and archives to the parts of one corpus, opened one after another.

Small parts of one shape are joined, so that a thousand cost little more than one file of the same rows.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from plsa_cli.errors import PlsaError, UsageError
from plsa_cli.io import members as archives
from plsa_cli.io.containers import DOCUMENTS, documents_of, identified
from plsa_cli.io.detect import Input, preamble_of, read_file, shape_of
from plsa_cli.io.documents import read_documents
from plsa_cli.io.folders import parts_among, read_groups
from plsa_cli.io.formats import frames, java
from plsa_cli.io.formats.workbook import sheets_of
from plsa_cli.io.members import Member
from plsa_cli.io.source import Places, ReadContext, Source
from plsa_cli.io.table import FrameJob, Roles, Table
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import CHUNK_CHARACTERS, Chunk, open_input

# Small Parquet files are read together, up to this many bytes.
_JOINED_BYTES = 16 << 20
_PARTITION = re.compile(r"([^/=]+)=([^/]*)/")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class SmallParquet(NamedTuple):
    data: bytes
    schema: Any


class Part(NamedTuple):
    """An open file. It stays open until the next part is asked for."""

    context: ReadContext
    content: Input | Source | SmallParquet
    # Its path below its folder or archive.
    name: str = ""


def inputs_of(
    paths: Sequence[str], context: ReadContext, scratch: Path | None
) -> Iterator[tuple[ReadContext, Input]]:
    """Each run of parts that can be read as one, in order. Take all its jobs before asking for the next."""
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise UsageError("a file is named twice, so its rows would count twice; name each once")
    opener = _Opener(context, scratch, has_several=len(paths) > 1)
    parts, header = _Lookahead(opener.parts(paths)), None
    while part := parts.take():
        own, content, names = part.context._replace(header=header), part.content, [part.name]
        if isinstance(content, Source):
            if content.head.text.strip() == "":
                continue
            content = read_file(_joined_text(content, own, parts, names), own)
        elif isinstance(content, SmallParquet):
            content = _joined_parquet(content, own, parts, names)
        if isinstance(content, Table):
            header, content = header or content.header, _with_partitions(content, own.place, names)
        yield own, content


class _Lookahead:
    def __init__(self, parts: Iterator[Part]) -> None:
        self._parts, self._next = parts, list[Part]()

    def peek(self) -> Part | None:
        if not self._next and (part := next(self._parts, None)):
            self._next.append(part)
        return self._next[0] if self._next else None

    def take(self) -> Part | None:
        return self.peek() and self._next.pop()


class _Opener:
    def __init__(self, context: ReadContext, scratch: Path | None, has_several: bool) -> None:
        self._context, self._scratch, self._has_several = context, scratch, has_several

    def parts(self, paths: Sequence[str]) -> Iterator[Part]:
        names = paths if self._has_several else map(os.path.basename, paths)
        members = (
            Member(path, name, partial(open_input, path)) for path, name in zip(paths, names, strict=True)
        )
        for member in archives.unpacked_ahead(members, self._context.n_threads, self._scratch):
            if (path := member.path) != "-" and os.path.isdir(path):
                yield from self._of_folder(archives.in_folder(path), path, is_packed=False)
            else:
                yield from self._of_file(member, is_packed=False)

    def _of_folder(self, members: list[Member], path: str, is_packed: bool) -> Iterator[Part]:
        context = self._context.at(path)
        # An archive of one file stands for that file, as a compressed file does.
        if (
            parts := members
            if is_packed and len(members) == 1
            else parts_among(members, context, self._scratch)
        ):
            for member in archives.unpacked_ahead(parts, context.n_threads, self._scratch):
                yield from self._of_file(member, is_packed)
            return
        if self._has_several:
            members = [member._replace(name=member.path) for member in members]
        groups = read_groups(members, context, self._scratch)
        groups = chain([first] if (first := next(groups, [])) else [], groups)
        if (asked := context.options.format) == "java" or (
            asked is None and java.is_java_folder(first[:200])
        ):
            yield Part(context, java.read_java_folder(groups))
        else:
            yield Part(context, read_documents(groups, "as a folder of documents", context))

    def _of_file(self, member: Member, is_packed: bool) -> Iterator[Part]:
        context, scratch, asked = self._context.at(member.path), self._scratch, self._context.options.format
        with member.open() as stream, identified(stream, scratch) as (kind, opened):
            if kind in ("zip", "tar") and is_packed:
                raise PlsaError(f"{member.path}: this is an archive within an archive; unpack the outer one")
            if kind == "zip":
                yield from self._of_folder(archives.in_zip(opened, member.path), member.path, is_packed=True)
            elif kind == "tar":
                with archives.in_tar(stream, scratch) as members:
                    yield from self._of_folder(members, member.path, is_packed=True)
            elif kind == "workbook":
                yield from (Part(*sheet, member.name) for sheet in sheets_of(opened, context))
            elif kind in DOCUMENTS:
                groups = _batched(documents_of(kind, opened, member.name, member.path, context))
                yield Part(context, read_documents(groups, "as documents", context))
            elif kind == "text" and (asked != "parquet" or not stream.head):
                yield Part(context, Source.of(stream, context.options.encoding), member.name)
            elif stream.is_whole:
                yield Part(
                    context,
                    SmallParquet(stream.head, frames.parquet_schema(stream.head, member.path)),
                    member.name,
                )
            else:
                with stream.seekable(scratch) as file:
                    yield Part(context, frames.parquet_table(file, context), member.name)


def _batched(documents: Iterable[Any]) -> Iterator[list[Any]]:
    group, size = [], 0
    for document in documents:
        group.append(document)
        if (size := size + len(document.text)) >= CHUNK_CHARACTERS:
            yield group
            group, size = [], 0
    yield from filter(None, [group])


def _joined_text(first: Source, context: ReadContext, parts: _Lookahead, names: list[str]) -> Source:
    """`first`, with the rows of the following parts that have its shape. Its line numbers run on."""
    if not _is_closed(first) or parts.peek() is None or (preamble := preamble_of(first, context)) is None:
        return first
    shape, n_above = shape_of(first.head.text, context.path), preamble.count("\n")
    keys = [key for key, _ in _PARTITION.findall(names[0])]

    def chunks() -> Iterator[Chunk]:
        texts, size, line = [first.head.text], len(first.head.text), first.head.first_line
        end = line + first.head.n_lines
        while (part := parts.peek()) and isinstance(part.content, Source) and _is_closed(part.content):
            head = part.content.head
            is_alike = head.text.startswith(preamble) and shape_of(head.text, part.context.path) == shape
            if head.text and not (is_alike and keys == [key for key, _ in _PARTITION.findall(part.name)]):
                break
            parts.take()
            if size >= CHUNK_CHARACTERS:
                yield Chunk("".join(texts), line)
                texts, size, line = [], 0, end
            if body := head.text[len(preamble) :]:
                names.append(part.name)
                context.place.add(part.context.path, end, head.first_line + n_above)
                texts.append(body)
                size, end = size + len(body), end + head.n_lines - n_above
        if size:
            yield Chunk("".join(texts), line)

    return Source(chunks())


def _is_closed(source: Source) -> bool:
    """Whether it is one chunk, in which no quotation mark stays open to swallow the next file."""
    return source.is_whole() and ('"' not in source.head.text or source.head.text.count('"') % 2 == 0)


def _joined_parquet(first: SmallParquet, context: ReadContext, parts: _Lookahead, names: list[str]) -> Table:
    files, paths, size = [first.data], [context.path], len(first.data)
    while size < _JOINED_BYTES and (part := parts.peek()) and isinstance(part.content, SmallParquet):
        if part.content.schema != first.schema:
            break
        parts.take()
        files.append(part.content.data)
        paths.append(part.context.path)
        names.append(part.name)
        size += len(part.content.data)
    context.place.add_later(paths, partial(frames.parquet_lengths, files, context.path))
    return frames.parquet_table(files, context)


def _with_partitions(table: Table, places: Places, names: list[str]) -> Table:
    """Add a column for each `key=value` folder around the files, as Hive and Spark do."""
    keys = tuple(key for key, _ in _PARTITION.findall(names[0]) if key not in table.names)
    if not keys:
        return table

    def value(name: str, key: str) -> str:
        return unquote(dict(_PARTITION.findall(name)).get(key, "")).replace(_NO_VALUE, "")

    def completed(job: FrameJob, wanted: dict[str, str]) -> pl.DataFrame:
        owners = places.owners((frame := job())["line"].to_numpy())
        first, known = int(owners.min(initial=len(names))), names[: int(owners.max(initial=0)) + 1]
        values = {
            role: pl.Series([value(n, key) for n in known[first:]], dtype=pl.String)
            for role, key in wanted.items()
        }
        return frame.with_columns(**{role: own.gather(owners - first) for role, own in values.items()})

    def frames_of(roles: Roles) -> Iterator[FrameJob]:
        wanted = {role: keys[column - table.width] for role, column in roles.items() if column >= table.width}
        jobs = table.frames({role: column for role, column in roles.items() if role not in wanted})
        return (partial(completed, job, wanted) for job in jobs) if wanted else jobs

    sample = [[*row, *(value(names[0], key) for key in keys)] for row in table.sample]
    return table._replace(width=table.width + len(keys), sample=sample, frames=frames_of, partitions=keys)
