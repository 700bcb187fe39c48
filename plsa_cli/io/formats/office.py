"""The text of a PDF, a Word document or mail, each from a library that is loaded when it is needed."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

from plsa_cli.errors import PlsaError
from plsa_cli.runtime.process_state import ForkSafeLock

_MBOX = re.compile(rb"From \S+ .*[0-9]:[0-9][0-9].*\r?\n[!-9;-~]+:")
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_BREAKS = {
    f"{_WORD}{tag}": text for tag, text in [("p", "\n"), ("br", "\n"), ("cr", "\n"), ("tab", " ")]
}
_WORD_BREAKS[f"{_WORD}noBreakHyphen"] = "-"
# PDFium may be called by only one thread at a time, even for different documents.
_using_pdfium = ForkSafeLock()


class UnreadableError(PlsaError):
    """A document is damaged, or locked by a password."""


def is_pdf(head: bytes) -> bool:
    return head[:100].lstrip().startswith(b"%PDF-")


def is_mbox(head: bytes) -> bool:
    return _MBOX.match(head, 0, 2000) is not None


def pdf_text(file: IO[bytes], path: str) -> str:
    import pypdfium2

    with _using_pdfium, unreadable(path, "PDF"), pypdfium2.PdfDocument(file) as pdf:
        text = "\n".join(map(_page_text, pdf))
    # PDFium puts one of these where it has joined a word that was hyphenated at a line's end.
    return text.replace("\ufffe", "").replace("\x02", "").replace("\r\n", "\n")


def _page_text(page: Any) -> str:
    """Closes the page, which the garbage collector would otherwise do on any thread, without the lock."""
    with closing(page), closing(page.get_textpage()) as text_page:
        return text_page.get_text_range()


def word_text(file: IO[bytes], path: str) -> str:
    """The body with its tables, as it reads with tracked changes accepted."""
    import docx

    with unreadable(path, "Word document"):
        body = docx.Document(file).element.body
        # A text box is there twice, the second time for old versions of Word.
        for spare in list(body.iter("{*}Fallback")):
            spare.getparent().remove(spare)
        return "".join(_WORD_BREAKS.get(e.tag, e.text or "") for e in body.iter(f"{_WORD}t", *_WORD_BREAKS))


def message_text(data: bytes, path: str) -> tuple[str, str]:
    """The subject and the decoded body, as plain text if it has that. Attachments are left out."""
    import email.policy

    with unreadable(path, "message"):
        message = email.message_from_bytes(data, policy=email.policy.default)
        body: Any = message.get_body(("plain", "html"))
        if body is None:
            return str(message["subject"] or ""), ""
        payload = body.get_payload(decode=True) or b""
        try:
            text = payload.decode(body.get_content_charset() or "utf-8", "replace")
        except LookupError:
            # Such as "unknown-8bit", which mail servers write.
            text = payload.decode(errors="replace")
        return str(message["subject"] or ""), text


def messages_of(file: IO[bytes]) -> Iterator[bytes]:
    import mailbox

    box = mailbox.mbox(file.name if isinstance(file.name, str) else f"/dev/fd/{file.fileno()}", create=False)
    try:
        yield from map(box.get_bytes, box.iterkeys())
    finally:
        box.close()


@contextmanager
def unreadable(path: str, what: str) -> Iterator[None]:
    """These libraries raise errors of many types for a bad file, and a Rust one may panic."""
    try:
        yield
    except BaseException as error:
        is_failure = isinstance(error, Exception) or type(error).__name__ == "PanicException"
        if not is_failure or isinstance(error, PlsaError | MemoryError):
            raise
        cause = f"the {what} is damaged or has a password ({str(error).partition(os.linesep)[0][:200]})"
        raise UnreadableError(f"{path}: {cause}; save it again without one") from error
