"""Which languages a corpus is in, and each one's stop words, negations and stemmer.

A language is known by its English name in lower case, such as "german". The detector is CLD2.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from plsa_cli.errors import UsageError, quoted
from plsa_cli.text.language_tables import CODE_OF_LANGUAGE, LANGUAGE_OF_CODE, NEGATIONS

# These are written with no spaces, and need the package's optional `languages` extra. Chinese needs none.
UNSPACED = "japanese", "thai"

# A language is the corpus's if this share of the documents are in it.
_LEAST_DOCUMENT_SHARE = 0.04
# Short texts and lists of keywords mislead the detector. Real text has at least this share of stop words.
_LEAST_STOP_WORD_SHARE = 0.05
# That share is measured on this many of a language's texts.
_TEXTS_CHECKED = 50
# English titles and quotations turn up in every language, so these are always dropped.
_UNIVERSAL_STOP_WORDS = frozenset({"the", "of"})
_LATIN_LETTER = re.compile("[a-z]")
_LISTS_FOLDER = Path(__file__).with_name("stopwords")
_SERBIAN_CYRILLIC = str.maketrans("abvgdđežzijklmnoprstćufhcčš", "абвгдђежзијклмнопрстћуфхцчш")


def named_languages(names: str) -> list[str]:
    """The distinct languages in the value of --language: names or ISO codes, parted by , or + or spaces."""
    # A value with no name in it is refused as the unknown language "".
    names_or_codes = re.findall(r"[^\s,+]+", names.lower()) or [""]
    languages = [LANGUAGE_OF_CODE.get(name, name) for name in names_or_codes]
    for language in languages:
        if language not in CODE_OF_LANGUAGE:
            raise UsageError(f"--language {quoted(language)} is not one of {', '.join(CODE_OF_LANGUAGE)}")
    return list(dict.fromkeys(languages))


def count_languages(texts: Sequence[str]) -> Counter[str]:
    """How many of `texts` are in each language.

    Those whose language cannot be told are left out. But if they are half or more, as short texts may be,
    they are judged together as one text, and all count for its language.
    """
    texts_in: dict[str | None, list[str]] = defaultdict(list)
    for text in texts:
        texts_in[_detected_language(text)].append(text)
    undetected = texts_in.pop(None, [])
    if undetected and len(undetected) >= len(texts) / 2:
        texts_in[_detected_language(" ".join(undetected))] += undetected

    counts = Counter[str]()
    for language, its_texts in texts_in.items():
        if language and _is_credible(language, its_texts):
            counts[language] = len(its_texts)
    return counts


def main_languages(counts: Counter[str]) -> list[str]:
    """The languages that have enough of the texts counted, the commonest first. English if there is none."""
    ranked = sorted(counts, key=lambda language: (-counts[language], language))
    fewest_texts = _LEAST_DOCUMENT_SHARE * counts.total()
    return [language for language in ranked if counts[language] >= fewest_texts] or ["english"]


def stemmer_for(languages: Sequence[str]) -> str:
    """The name of the Snowball stemmer for a corpus: that of its first language that has one, or "none"."""
    import Stemmer

    for language in _with_stray_english(languages):
        if language in Stemmer.algorithms():
            return language
    return "none"


def stop_lists(languages: Sequence[str]) -> tuple[list[str], dict[str, list[str]] | None]:
    """The words to drop from every document, and those to drop only from the documents of each language.

    The second is None unless several languages use the Latin alphabet, in which one's stop word can be
    another's content: "war" and "die" are stop words only in German.
    """
    latin_languages = [language for language in _with_stray_english(languages) if _is_latin(language)]
    everywhere = set(_UNIVERSAL_STOP_WORDS)
    # Chinese is segmented wherever it turns up, so its stop words are always dropped.
    for language in (*languages, "chinese"):
        if language not in latin_languages:
            everywhere |= stop_words(language)
    if len(latin_languages) == 1:
        return sorted(everywhere | stop_words(latin_languages[0])), None
    return sorted(everywhere), {language: sorted(stop_words(language)) for language in latin_languages}


def negations(languages: Sequence[str]) -> list[str]:
    """The words that deny the word beside them, in a corpus of these languages."""
    return sorted({word for language in _with_stray_english(languages) for word in _negations_in(language)})


@cache
def stop_words(language: str) -> frozenset[str]:
    """Our own list for English and Chinese. For the others, that of stopwords-iso less its content words."""
    our_list = _LISTS_FOLDER / f"{language}.txt"
    if our_list.exists():
        return frozenset(our_list.read_text("utf-8").split())
    if language == "serbian":
        # Serbian has Croatian's function words, in two alphabets.
        words = _iso_stop_words("hr", content_words=_content_words("sr"))
        words |= {_in_cyrillic(word) for word in words}
    else:
        code = CODE_OF_LANGUAGE[language]
        words = _iso_stop_words(code, content_words=_content_words(code))
    words.update(_negations_in(language))
    return frozenset(word for word in words if " " not in word)


def _iso_stop_words(code: str, content_words: set[str]) -> set[str]:
    import stopwordsiso

    from plsa_cli.text.folding import folded

    return {folded(word) for word in stopwordsiso.stopwords(code) - content_words}


def _content_words(code: str) -> set[str]:
    """The words in a language's list in stopwords-iso that carry meaning, and so are not dropped.

    Each line of the file has a language's code, and then some of its words.
    """
    words: set[str] = set()
    prefix = f"{code} "
    for line in (_LISTS_FOLDER / "content.txt").read_text("utf-8").splitlines():
        if line.startswith(prefix):
            words.update(line.removeprefix(prefix).split())
    return words


def _in_cyrillic(word: str) -> str:
    return word.replace("lj", "љ").replace("nj", "њ").translate(_SERBIAN_CYRILLIC)


def _negations_in(language: str) -> list[str]:
    return NEGATIONS.get(language, "").split()


def _with_stray_english(languages: Sequence[str]) -> Iterator[str]:
    """`languages`, and then English if none is in Latin letters: such letters are then taken for English."""
    yield from languages
    if not any(map(_is_latin, languages)):
        yield "english"


def _is_latin(language: str) -> bool:
    """Whether a language is written in Latin letters, as over a third of its stop words then are."""
    words = stop_words(language)
    return _count_latin(words) > len(words) / 3


def _count_latin(words: Iterable[str]) -> int:
    return sum(1 for word in words if _LATIN_LETTER.search(word))


def _detected_language(text: str) -> str | None:
    """None if the detector is not sure, or names a language that we do not know."""
    import pycld2

    try:
        is_reliable, _n_bytes, guesses = pycld2.detect(text, isPlainText=True)
    except pycld2.error:
        return None
    if not is_reliable:
        return None
    _name, code, _percent, _score = guesses[0]
    return LANGUAGE_OF_CODE.get(code.lower())


def _is_credible(language: str, texts: list[str]) -> bool:
    """Whether the detector may be believed that `texts` are in `language`.

    It errs on text that is mostly in Latin letters. Unless it says English, such text must therefore have
    enough of the language's stop words that are not English ones too.
    """
    words = re.findall(r"\w+", " ".join(texts[:_TEXTS_CHECKED]).lower())
    if language == "english" or _count_latin(words) < len(words) / 2:
        return True
    if not _is_latin(language):
        # With no spaces a whole clause counts as one word, so a few Latin ones can be the majority.
        return language in ("chinese", *UNSPACED)
    telling_words = stop_words(language) - stop_words("english")
    n_telling = sum(len(word) > 1 and word in telling_words for word in words)
    return n_telling >= _LEAST_STOP_WORD_SHARE * len(words)
