"""Which languages a corpus is in, and each one's stop words, negations and stemmer."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from plsa_cli.errors import UsageError, quoted

# Each language's ISO code. It has a stemmer if Snowball has one of its name.
_KNOWN = """
afrikaans=af arabic=ar armenian=hy basque=eu bengali=bn bulgarian=bg catalan=ca chinese=zh croatian=hr
czech=cs danish=da dutch=nl english=en esperanto=eo estonian=et finnish=fi french=fr galician=gl german=de
greek=el hebrew=he hindi=hi hungarian=hu indonesian=id irish=ga italian=it japanese=ja korean=ko
latvian=lv lithuanian=lt malay=ms nepali=ne norwegian=no persian=fa polish=pl portuguese=pt romanian=ro
russian=ru serbian=sr sesotho=st slovak=sk slovenian=sl spanish=es swedish=sv tamil=ta thai=th turkish=tr
ukrainian=uk urdu=ur vietnamese=vi yiddish=yi
"""
_CODES = dict(pair.split("=") for pair in _KNOWN.split())
_NAMES = {code: name for name, code in _CODES.items()}
_NAMES |= {"zh-hant": "chinese", "iw": "hebrew", "nn": "norwegian", "bs": "serbian", "ji": "yiddish"}
# These are written with no spaces, and need the `languages` extra.
UNSPACED = "japanese", "thai"
_NEGATIONS = {
    "english": "not no never cannot without can't cant don't dont doesn't doesnt didn't didnt isn't isnt "
    "wasn't wasnt aren't weren't won't wouldn't couldn't shouldn't hasn't haven't hadn't ain't",
    "chinese": "不 没 没有 不能 无法 不会 未",
    "czech": "ne nikdy bez",
    "danish": "ikke aldrig uden ingen",
    "dutch": "niet geen nooit zonder",
    "finnish": "ei eivät ilman",
    "french": "pas jamais sans aucun aucune",
    "german": "nicht nie kein keine keinen keinem keiner ohne",
    "hungarian": "nem nincs",
    "indonesian": "tidak bukan tanpa",
    "italian": "non mai senza",
    "norwegian": "ikke ikkje aldri uten ingen",
    "polish": "nie nigdy bez",
    "portuguese": "não nao nunca sem",
    "romanian": "nu fără",
    "russian": "не нет без никогда",
    "spanish": "no nunca sin",
    "swedish": "inte aldrig utan ingen",
    "turkish": "değil yok",
}
# A language is the corpus's if this share of the documents are in it.
_LEAST_SHARE = 0.04
# Short texts and lists of keywords mislead the detector. Real text has at least this share of stop words.
_LEAST_STOP_WORDS = 0.05
_LATIN = re.compile("[a-z]")
_LISTS = Path(__file__).with_name("stopwords")


def named_languages(names: str) -> list[str]:
    """The languages of --language: names or ISO codes, with commas between them."""
    found = [_NAMES.get(name, name) for name in re.findall(r"[^\s,+]+", names.lower())]
    if unknown := [name for name in found or [""] if name not in _CODES]:
        raise UsageError(f"--language {quoted(unknown[0])} is not one of {', '.join(_CODES)}")
    return list(dict.fromkeys(found))


def count_languages(texts: Sequence[str]) -> Counter[str]:
    """How many of `texts` are in each language. Those too short to tell are judged together."""
    by_language: dict[str | None, list[str]] = {}
    for text in texts:
        by_language.setdefault(_detected(text), []).append(text)
    if (unknown := by_language.pop(None, [])) and len(unknown) >= len(texts) / 2:
        by_language.setdefault(_detected(" ".join(unknown)), []).extend(unknown)
    return Counter({name: len(own) for name, own in by_language.items() if name and _is_credible(name, own)})


def main_languages(counts: Counter[str]) -> list[str]:
    """The commonest first. With no evidence, text is taken for English."""
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    return [name for name in ranked if counts[name] >= _LEAST_SHARE * counts.total()] or ["english"]


def stemmer_for(languages: Sequence[str]) -> str:
    """That of the first language that has one. Latin letters amid another script are taken for English."""
    import Stemmer

    stemmers = (name for name in languages if name in Stemmer.algorithms())
    return next(stemmers, "none" if any(map(_is_latin, languages)) else "english")


def stop_lists(languages: Sequence[str]) -> tuple[list[str], dict[str, list[str]] | None]:
    """The words to drop everywhere and, if languages share an alphabet, those for each one's documents.

    "war" and "die" are stop words only in German.
    """
    latin = [name for name in languages if _is_latin(name)] or ["english"]
    others = {word for name in (*languages, "chinese") if name not in latin for word in stop_words(name)}
    # English titles and quotations turn up in every language.
    others |= {"the", "of"}
    if len(latin) == 1:
        return sorted(others | stop_words(latin[0])), None
    return sorted(others), {name: sorted(stop_words(name)) for name in latin}


def negations(languages: Sequence[str]) -> list[str]:
    """The words that deny the one beside them."""
    names = *languages, *(() if any(map(_is_latin, languages)) else ["english"])
    return sorted({word for name in names for word in _NEGATIONS.get(name, "").split()})


@cache
def stop_words(language: str) -> frozenset[str]:
    """Our own list for English and Chinese. For the others, that of stopwords-iso less its content words."""
    if (own := _LISTS / f"{language}.txt").exists():
        return frozenset(own.read_text("utf-8").split())
    import stopwordsiso

    from plsa_cli.text.folding import folded

    code, lines = _CODES[language], (_LISTS / "content.txt").read_text("utf-8").splitlines()
    kept = {word for line in lines if line.startswith(f"{code} ") for word in line.split()[1:]}
    words = {folded(word) for word in stopwordsiso.stopwords("hr" if code == "sr" else code) - kept}
    if code == "sr":
        # Serbian has Croatian's function words, in two alphabets.
        cyrillic = str.maketrans("abvgdđežzijklmnoprstćufhcčš", "абвгдђежзијклмнопрстћуфхцчш")
        words |= {word.replace("lj", "љ").replace("nj", "њ").translate(cyrillic) for word in words}
    return frozenset(word for word in words | set(_NEGATIONS.get(language, "").split()) if " " not in word)


def _detected(text: str) -> str | None:
    import pycld2

    try:
        is_reliable, _, ((_, code, *_), *_) = pycld2.detect(text, isPlainText=True)
    except pycld2.error:
        return None
    return _NAMES.get(code.lower()) if is_reliable else None


def _is_latin(language: str) -> bool:
    words = stop_words(language)
    return 3 * sum(bool(_LATIN.search(word)) for word in words) > len(words)


def _is_credible(language: str, texts: list[str]) -> bool:
    words = re.findall(r"\w+", " ".join(texts[:50]).lower())
    if language == "english" or 2 * sum(bool(_LATIN.search(word)) for word in words) < len(words):
        return True
    if not _is_latin(language):
        return language in ("chinese", *UNSPACED)
    own = stop_words(language) - stop_words("english")
    return sum(len(word) > 1 and word in own for word in words) >= _LEAST_STOP_WORDS * len(words)
