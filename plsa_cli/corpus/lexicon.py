"""Giving a word the stem that it had in a stored corpus, whatever today's stemmer makes of it."""

import Stemmer

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.text.tokenizer import Pinning, Tokenizer

# Where the stemmer's version was not recorded, so many of the commonest words show whether it has changed.
_PROBED_WORDS = 20_000


def pinning_of(corpus: Corpus) -> Pinning | None:
    """None if the corpus has no stems, or was stemmed as it would be today."""
    reading = corpus.reading
    if corpus.stems is None or reading.tokenized or reading.stemmer_version == Stemmer.version():
        return None
    today = Tokenizer(reading)

    def restemmed(spellings: list[str]) -> list[str]:
        return today.stems(today.plain_words(spellings))

    n_probed = min(_PROBED_WORDS, len(corpus.words))
    probed, their_stems = corpus.words.tolist(0, n_probed), corpus.stems.tolist(0, n_probed)
    if not reading.stemmer_version and restemmed(probed) == their_stems:
        return None
    spellings, stems = corpus.words.tolist(), corpus.stems.tolist()
    if corpus.spellings and corpus.spelling_stems:
        spellings, stems = spellings + corpus.spellings.tolist(), stems + corpus.spelling_stems.tolist()
    by_word = dict(zip((word.casefold() for word in today.plain_words(spellings)), stems, strict=True))
    by_stem, known = dict(zip(restemmed(spellings)[::-1], stems[::-1], strict=True)), set(stems)
    # Format 1 has only each stem's commonest spelling. Snowball's English has since parted words, such as
    # "international" and "internal", which its older versions stemmed as Porter's unchanging algorithm does.
    is_old_english = reading.stemmer == "english" and not reading.stemmer_version
    older = Stemmer.Stemmer("porter").stemWord if is_old_english else str

    def pinned(words: list[str], new_stems: list[str]) -> list[str]:
        pairs = zip(words, new_stems, strict=True)
        return [
            by_word.get(w) or by_stem.get(s) or (o if s not in known and (o := older(w)) in known else s)
            for w, s in pairs
        ]

    return pinned
