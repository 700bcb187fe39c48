"""From the names that a user types to ids."""

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import PlsaError, quoted


def unknown_name(names: Strings, name: str, noun: str) -> PlsaError:
    close = names.close_to(name)
    advice = f"did you mean {' or '.join(map(quoted, close))}?" if close else "check its spelling"
    return PlsaError(f"there is no {noun} {quoted(name)}; {advice}")


def id_of(names: Strings, name: str, noun: str) -> int:
    """The first with that name."""
    found = int(names.find([name])[0])
    if found < 0:
        raise unknown_name(names, name, noun)
    return found


def document_id(corpus: Corpus, name: str) -> int:
    """A document that has topics."""
    found = id_of(corpus.documents, name, corpus.document_noun)
    if found >= corpus.n_documents:
        raise PlsaError(
            f"the {corpus.document_noun} {quoted(name)} has no topics, since none of its "
            f"{corpus.word_noun}s was trained on; choose another"
        )
    return found


def word_id(corpus: Corpus, word: str) -> int:
    """A word that has topics: as written, in any form that has its stem, or an item by its title."""
    found = int(corpus.words.find([word])[0])
    if found < 0 and corpus.stems is not None:
        from plsa_cli.text.cutter import query_terms

        stems = [stem for stem, _ in query_terms(word, corpus.reading)]
        found = int(corpus.stems.find(stems)[0]) if len(stems) == 1 else -1
    if found < 0 and corpus.labels is not None and word:
        found = int(corpus.labels.find([word])[0])
        if found < 0 and corpus.labels.close_to(word):
            raise unknown_name(corpus.labels, word, corpus.word_noun)
    if found < 0:
        raise unknown_name(corpus.words, word, corpus.word_noun)
    if found >= corpus.n_words:
        raise PlsaError(
            f"the {corpus.word_noun} {quoted(word)} was left out of the topics; "
            "find it with `plsa search`, or train with a lower --min-df or a higher --max-df"
        )
    return found


def titles_of(corpus: Corpus, ids: Array) -> list[str]:
    """What `--labels` shows for documents: the title, or else the excerpt."""
    shown = [""] * len(ids)
    for strings in (corpus.titles, corpus.excerpts):
        if strings is not None:
            shown = [known or other for known, other in zip(shown, strings.take(ids), strict=True)]
    return shown
