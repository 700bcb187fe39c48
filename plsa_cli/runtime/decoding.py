"""Decoding a file's bytes as text, and refusing those that are not text or are in another encoding."""

import codecs
import io
from contextlib import suppress

from plsa_cli.errors import PlsaError

# UTF-32 comes first, since its little-endian mark starts with that of UTF-16.
_ENCODING_OF_MARK = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_BYTE_ORDER_MARKS = tuple(_ENCODING_OF_MARK)

# Bytes that text has no use for. Not among them are 1 to 3, which separate fields in Apache Hive's exports,
# white space, and a terminal's codes.
_BINARY_BYTES = bytes([0, *range(4, 8), *range(14, 26)])
# A sample is not text if it has this share of those bytes. Random bytes have twice as many.
_LEAST_BINARY_SHARE = 0.03
# In a short sample, a stray byte or two would make up that share.
_FEWEST_BINARY_BYTES = 4
# How much of the start of the first chunk is sampled, and of each later one.
_FIRST_SAMPLE_BYTES = 1 << 16
_LATER_SAMPLE_BYTES = 1 << 12

# In Latin text as UTF-16, nearly all the high bytes are zero, and hardly any of the low ones.
_NEARLY_ALL = 0.9
_HARDLY_ANY = 0.1
# A format's signature may match a text by chance if it is shorter than this, or starts with one of those.
_SHORTEST_SIGNATURE = 3
_TEXT_STARTS = (b"\0\0", *_BYTE_ORDER_MARKS)


class NotTextError(PlsaError):
    """A file's bytes are not text in any encoding."""


class UndecodableError(PlsaError):
    """A file's bytes are not text in the encoding asked for."""


class TextDecoder:
    """Decodes the chunks of one file in order, with a line feed for every kind of line end.

    `head` is the first chunk. A byte-order mark in it overrides `encoding`, which is UTF-8 by default.
    """

    def __init__(self, path: str, head: bytes, encoding: str | None) -> None:
        self._path = path
        self._head = head
        self._encoding = _marked_encoding(head) or encoding or "utf-8"
        decoder = codecs.getincrementaldecoder(self._encoding)()
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._sample_size = _FIRST_SAMPLE_BYTES

    def decode(self, data: bytes, line: int, *, is_last: bool) -> str:
        """The text of the next chunk. `line` is the number of the line that it starts in, for errors."""
        self._require_text(self._sample_of(data), line)
        self._sample_size = _LATER_SAMPLE_BYTES
        try:
            return self._decoder.decode(data, final=is_last)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            problem = f"the bytes are not {self._encoding.upper()}"
            remedy = "name the file's encoding with --encoding (such as gb18030, utf-16 or cp1252)"
            raise UndecodableError(f"{self._path}:{line}: {problem}; {remedy}") from error

    def _sample_of(self, data: bytes) -> bytes:
        """The start of `data`, without the zeros that text can have for a good reason."""
        sample = data[: self._sample_size]
        # These encodings are full of zeros, so the sample is recoded as UTF-8.
        if self._encoding.startswith(("utf-16", "utf-32")):
            sample = sample.decode(self._encoding, "replace").encode()
        # Some programs pad the end of a text with zeros. A sample that starts with one is no such end.
        return sample if sample.startswith(b"\0") else sample.rstrip(b"\0")

    def _require_text(self, sample: bytes, line: int) -> None:
        """Raise an error unless `sample` looks like text. It says what the file is, if that can be told."""
        n_binary = len(sample) - len(sample.translate(None, _BINARY_BYTES))
        if not n_binary:
            return
        if line == 1:
            self._refuse_known_format()
        if n_binary < max(_FEWEST_BINARY_BYTES, _LEAST_BINARY_SHARE * len(sample)):
            return
        if encoding := _unmarked_utf16(sample):
            raise UndecodableError(f"{self._path}: every other byte is zero; pass `--encoding {encoding}`")
        raise NotTextError(f"{self._path}:{line}: these bytes are not text; export them as CSV or text")

    def _refuse_known_format(self) -> None:
        if format_name := _binary_format(self._head):
            problem = f'this is not text but of the kind "{format_name}"'
            raise NotTextError(f"{self._path}: {problem}; export its contents as CSV or text")


def _marked_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark at the start of a file states."""
    if not head.startswith(_BYTE_ORDER_MARKS):
        return None
    return next(encoding for mark, encoding in _ENCODING_OF_MARK.items() if head.startswith(mark))


def _unmarked_utf16(sample: bytes) -> str | None:
    """The encoding of `sample`, if it looks like UTF-16 that has no byte-order mark."""
    even_bytes = sample[::2]
    odd_bytes = sample[1::2]
    if _are_latin_units(high=odd_bytes, low=even_bytes):
        return "utf-16-le"
    if _are_latin_units(high=even_bytes, low=odd_bytes):
        return "utf-16-be"
    return None


def _are_latin_units(*, high: bytes, low: bytes) -> bool:
    return high.count(0) > _NEARLY_ALL * len(high) and low.count(0) < _HARDLY_ANY * len(low)


def _binary_format(head: bytes) -> str | None:
    """The name of the binary format, such as an image's, whose signature a file starts with."""
    import puremagic

    with suppress(puremagic.PureError, ValueError):
        for match in puremagic.magic_string(head):
            signature = match.byte_match
            is_distinctive = len(signature) >= _SHORTEST_SIGNATURE and not signature.startswith(_TEXT_STARTS)
            if match.name and is_distinctive and "text" not in match.mime_type:
                return match.name
    return None
