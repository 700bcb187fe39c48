"""From the names and texts that a user types to ids, and from ids back to reasons in words."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import UnknownNameError, quoted
from plsa_cli.model import Model
from plsa_cli.query.topics import senses, top_words
from plsa_cli.query.vectors import idf
from plsa_cli.runtime.arrays import Array, top_of

_TOPICS, _TOPIC_WORDS, _WORDS = 2, 3, 5
# What each word of a phrase counts in a query, beside the phrase itself.
_PART_WEIGHT = 0.3


def unknown_name(names: Strings, name: str, noun: str) -> UnknownNameError:
    close = names.close_to(name)
    advice = f"did you mean {' or '.join(map(quoted, close))}?" if close else "check its spelling"
    return UnknownNameError(f"there is no {noun} {quoted(name)}; {advice}")


def id_of(names: Strings, name: str, noun: str) -> int:
    """The id of the first of `names` that is `name`. An error suggests others that are spelled like it."""
    found = int(names.find([name])[0])
    if found < 0:
        raise unknown_name(names, name, noun)
    return found


class Lookup:
    """Finds the documents and words of one corpus."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def document(self, name: str) -> int:
        """The id of a document that has topics."""
        corpus = self._corpus
        if corpus.skipped and corpus.skipped.find([name])[0] >= 0 > corpus.documents.find([name])[0]:
            cause = f"was skipped in training, since it has no {corpus.word_noun}s; choose another"
            raise UnknownNameError(f"the {corpus.document_noun} {quoted(name)} {cause}")
        found = id_of(corpus.documents, name, corpus.document_noun)
        if found >= corpus.n_documents:
            cause = f"has no topics, since none of its {corpus.word_noun}s was trained on; choose another"
            raise UnknownNameError(f"the {corpus.document_noun} {quoted(name)} {cause}")
        return found

    def word(self, word: str) -> int:
        """The id of a word that has topics: found as written, by its stem, or as an item's title."""
        corpus = self._corpus
        found = int(corpus.words.find([word])[0])
        if found < 0 and corpus.stems is not None:
            stems = [stem for stem, _ in self._terms(word)]
            found = int(corpus.stems.find(stems)[0]) if len(stems) == 1 else -1
        if found < 0 and corpus.labels is not None and word:
            found = int(corpus.labels.find([word])[0])
            if found < 0 and corpus.labels.close_to(word):
                raise unknown_name(corpus.labels, word, corpus.word_noun)
        if found < 0:
            raise unknown_name(corpus.words, word, corpus.word_noun)
        if found >= corpus.n_words:
            cause = f"the {corpus.word_noun} {quoted(word)} was left out of the topics"
            remedy = "find it with `plsa search`, or train with a lower --min-df or a higher --max-df"
            raise UnknownNameError(f"{cause}; {remedy}")
        return found

    def queries(self, texts: Sequence[str]) -> tuple[CSR, list[list[str]]]:
        """Tokenize `texts` as the corpus was. Returns texts x indexed words, and their unknown words."""
        corpus, terms = self._corpus, list(map(self._terms, texts))
        keys = sorted({key for query in terms for key, _ in query})
        ids = dict(zip(keys, (corpus.stems or corpus.words).find(keys).tolist(), strict=True))
        if corpus.stems is None:
            # Someone else tokenized this corpus, and will usually have lowered its case.
            lowered = {key: key.lower().strip(".,;:!?\"'()") for key in keys if ids[key] < 0}
            ids.update(zip(lowered, corpus.words.find([*lowered.values()]).tolist(), strict=True))
        pairs: Any = Counter(
            (i, ids[key]) for i, query in enumerate(terms) for key, _ in query if ids[key] >= 0
        )
        for i, query in enumerate(terms if corpus.reading.phrase_list else ()):
            for key, _ in query:
                for word, weight in self._through_phrases(key):
                    pairs[i, word] += weight
                    ids[key] = max(ids[key], 0)
        entries = np.array([(*pair, n) for pair, n in sorted(pairs.items())], float).reshape(-1, 3)
        (rows, words), counts = entries[:, :2].T.astype(int), entries[:, 2]
        # A negation that no document has is no news.
        unknown = [
            [typed for key, typed in dict.fromkeys(query) if ids[key] < 0 and " " not in key]
            for query in terms
        ]
        return CSR.from_coo(rows, words, counts, (len(texts), corpus.counts.n_words)), unknown

    def _terms(self, text: str) -> Sequence[tuple[str, str]]:
        """Each token as its key in the vocabulary, and as it was typed."""
        if self._corpus.stems is None:
            return [(word, word) for typed in text.split() for word in self._segmented(typed)]
        from plsa_cli.text.terms import terms_of

        return terms_of(self._tokenizer, text, self._phrases_of(text))

    def _phrases_of(self, text: str) -> dict[str, str]:
        """Those of the corpus that hold a word of `text`."""
        if not (phrases := self._corpus.reading.phrase_list):
            return {}
        from plsa_cli.text.terms import TermTable, tokens_of

        stems = TermTable(self._tokenizer, tokens_of(self._tokenizer, text)[0]).keys
        return {key: phrases[key] for stem in stems for key in self._phrases_with.get(stem, ())}

    def _through_phrases(self, key: str) -> list[tuple[int, float]]:
        """Further terms that a query's term stands for, with their weights.

        A word finds the documents that have it only in a phrase, and a phrase those that have its words.
        """
        stems, frequencies = self._corpus.stems or self._corpus.words, self._corpus.frequencies
        if key.replace("_", " ") in (self._corpus.reading.phrase_list or ()):
            return [(word, _PART_WEIGHT) for word in stems.find(key.split("_")).tolist() if word >= 0]
        own, *holders = stems.find(
            [key, *(phrase.replace(" ", "_") for phrase in self._phrases_with.get(key, ()))]
        ).tolist()
        most = max((frequencies[word] for word in (own, *holders) if word >= 0), default=1)
        return [(word, frequencies[word] / most) for word in holders if word >= 0]

    @cached_property
    def _phrases_with(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for phrase in self._corpus.reading.phrase_list or ():
            for stem in dict.fromkeys(phrase.split(" ")):
                found.setdefault(stem, []).append(phrase)
        return found

    def _segmented(self, typed: str) -> list[str]:
        """For a corpus that someone else tokenized: Chinese that is no word of it, split into words."""
        if typed.isascii() or self._corpus.words.find([typed])[0] >= 0:
            return [typed]
        from plsa_cli.text.folding import has_han
        from plsa_cli.text.terms import terms_of

        return [word for _, word in terms_of(self._tokenizer, typed)] if has_han(typed) else [typed]

    @cached_property
    def _tokenizer(self) -> Any:
        from plsa_cli.corpus.lexicon import pinning_of
        from plsa_cli.text.tokenizer import Tokenizer

        return Tokenizer(self._corpus.reading, pinning_of(self._corpus))


class Explainer:
    """Says why two things match: the main model's topics, and the rarest words, that they share."""

    def __init__(self, model: Model) -> None:
        self._corpus, self._main = model.corpus, model.main

    @cached_property
    def _topic_names(self) -> list[str]:
        return [" ".join(self._corpus.shown_words(ids)) for ids in top_words(self._main, _TOPIC_WORDS)]

    def for_query(self, query_words: Array, document: int) -> str:
        modelled = query_words[query_words < self._corpus.n_words]
        mix = senses(self._main, modelled).sum(axis=0) / max(len(modelled), 1)
        return self.with_document(mix, query_words, document)

    def for_documents(self, one: int, other: int) -> str:
        return self.with_document(self._main.p_z_given_d[one], self._corpus.counts.rows.row(one)[0], other)

    def for_words(self, one: int, other: int) -> str:
        mix, other_mix = senses(self._main, np.array([one, other]))
        return self.shared(mix, other_mix, np.empty(0), np.empty(0))

    def with_document(self, mix: Array, words: Array, document: int) -> str:
        """What `document` shares with something that has the topic `mix` and the word ids `words`."""
        own = self._main.p_z_given_d[document] if document < self._corpus.n_documents else 0 * mix
        return self.shared(mix, own, words, self._corpus.counts.rows.row(document)[0])

    def shared(self, mix: Array, other_mix: Array, words: Array, other_words: Array) -> str:
        overlap = mix * other_mix
        topics = [z for z in top_of(overlap, _TOPICS) if overlap[z] > max(overlap.max() / 5, 1e-4)]
        reasons = [f"topic {z} ({self._topic_names[z]})" for z in topics]
        if len(common := np.intersect1d(words, other_words)):
            rarest = common[top_of(idf(self._corpus, common), _WORDS)]
            reasons.append(f"{self._corpus.word_noun}s: {', '.join(self._corpus.shown_words(rarest))}")
        return "; ".join(reasons) or "no strong topic in common"


def words_from_topic(model: Model, document: int, topic: int) -> str:
    """The document's words that `topic` accounts for most."""
    words, weights = model.corpus.counts.rows.row(document)
    modelled = words < model.corpus.n_words
    words, weights = words[modelled], np.abs(weights[modelled])
    joint = model.main.p_w_given_z[words] * model.main.p_z_given_d[document]
    posteriors = joint[:, topic] / joint.sum(axis=1)
    best = top_of(np.where(posteriors > 0.1 * posteriors.max(), weights * posteriors, -np.inf), _WORDS)
    return ", ".join(model.corpus.shown_words(words[best]))
