"""From the names, words and texts that a user types to their ids in a corpus.

Only a corpus's first `n_documents` documents and `n_words` words have topics. The rest were left out of
training, but are still indexed for search. In a log, documents are users and words are items.
"""

from collections.abc import Sequence

from plsa_cli.corpus.corpus import Corpus, Texts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import UnknownNameError, quoted
from plsa_cli.query.parsing import QueryParser

# What `Strings.find` gives for a name that is not there.
_MISSING = -1


def unknown_name(names: Strings, name: str, noun: str) -> UnknownNameError:
    """The error for a `name` that is not among `names`. It suggests those that are spelled like it."""
    suggestions = " or ".join(map(quoted, names.close_to(name)))
    advice = f"did you mean {suggestions}?" if suggestions else "check its spelling"
    return UnknownNameError(f"there is no {noun} {quoted(name)}; {advice}")


def id_of(names: Strings, name: str, noun: str) -> int:
    """The id of the first of `names` that is `name`. If there is none, the error calls it a `noun`."""
    name_id = _find(names, name)
    if name_id == _MISSING:
        raise unknown_name(names, name, noun)
    return name_id


def _find(names: Strings, name: str) -> int:
    return int(names.find([name])[0])


class Lookup:
    """Finds the documents and words of one corpus."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._parser = QueryParser(corpus)

    def document(self, name: str) -> int:
        """The id of the document `name`, which must have topics."""
        corpus = self._corpus
        subject = f"the {corpus.document_noun} {quoted(name)}"
        if self._was_skipped(name):
            cause = f"was skipped in training, since it has no {corpus.word_noun}s"
            raise UnknownNameError(f"{subject} {cause}; choose another")
        document = id_of(corpus.documents, name, corpus.document_noun)
        if document >= corpus.n_documents:
            cause = f"has no topics, since none of its {corpus.word_noun}s was trained on"
            raise UnknownNameError(f"{subject} {cause}; choose another")
        return document

    def word(self, word: str) -> int:
        """The id of `word`, which must have topics. It is found as written, by its stem, or as a title."""
        corpus = self._corpus
        word_id = _find(corpus.words, word)
        if word_id == _MISSING:
            word_id = self._word_by_stem(word)
        if word_id == _MISSING:
            word_id = self._item_by_title(word)
        if word_id == _MISSING:
            raise unknown_name(corpus.words, word, corpus.word_noun)
        if word_id >= corpus.n_words:
            cause = f"the {corpus.word_noun} {quoted(word)} was left out of the topics"
            remedy = "find it with `plsa search`, or train with a lower --min-df or a higher --max-df"
            raise UnknownNameError(f"{cause}; {remedy}")
        return word_id

    def queries(self, texts: Sequence[str]) -> tuple[CSR, list[list[str]]]:
        """The counts of `texts` x all the words, and for each text the words that the corpus lacks."""
        return self._parser.parse(texts)

    def _was_skipped(self, name: str) -> bool:
        """Whether a document of this name was dropped for having no words, and no namesake was kept."""
        corpus = self._corpus
        if not corpus.skipped or _find(corpus.skipped, name) == _MISSING:
            return False
        return _find(corpus.documents, name) == _MISSING

    def _word_by_stem(self, word: str) -> int:
        """In raw text, the word with the same stem. `word` must be tokenized as one word or one phrase."""
        if not isinstance(self._corpus, Texts):
            return _MISSING
        stems = [stem for stem, _ in self._parser.terms(word)]
        return _find(self._corpus.stems, stems[0]) if len(stems) == 1 else _MISSING

    def _item_by_title(self, title: str) -> int:
        """The item with this `title`, or _MISSING. A near miss raises an error that suggests titles."""
        titles = self._corpus.labels
        if titles is None or not title:
            return _MISSING
        item = _find(titles, title)
        if item == _MISSING and titles.close_to(title):
            raise unknown_name(titles, title, self._corpus.word_noun)
        return item
