"""Each language is found, and read by its own rules."""

import pytest
import Stemmer

import plsa_cli
from plsa_cli.text import languages, segmenters
from tests.helpers import error, plsa, rows, write
from tests.io.helpers import load, pairs, refusal

GERMAN = [
    "Die Häuser an der Küste wurden bis zum Abend nicht erreicht, weil der Sturm zu stark war.",
    "Er hat das Haus gegen ihren Willen verkauft, oder es nur für einen Sommer vermietet.",
]
FRENCH = [
    "Le but de l'entreprise est de vendre de l'or à ceux qui n'en ont pas encore dans leurs maisons.",
    "Nous avons acheté une maison qu'il avait construite avec ses frères pendant les vacances.",
]
ENGLISH = [
    "The war ended when the soldiers did not want to die for the harbour any longer.",
    "They were sailing out of the harbour with their boats after the storm had passed.",
]
SIMPLIFIED = ["我们的经济发展离不开国际贸易。", "农民担心苹果的价格会上涨。"]
TRADITIONAL = ["我們的經濟發展離不開國際貿易。", "農民擔心蘋果的價格會上漲。"]
JAPANESE = ["私は昨日の朝に市場で新鮮な野菜を買いました。", "ロケットは宇宙へ向かって飛んでいきました。"]
THAI = ["ฉันชอบกินข้าวกับปลาทุกวัน", "จรวดเดินทางไปยังสถานีอวกาศ"]


def corpus_of(lines, **options):
    return load("\n".join(lines), format="text", **options)


def languages_of(lines):
    return corpus_of(lines).reading.text_rules.languages


def words_of(lines, **options):
    """The set of words that each line is read as."""
    return [set(words) for _, words in pairs(corpus_of(lines, **options))]


def test_german_has_its_stop_words_and_stems():
    assert languages_of(GERMAN) == ["german"]
    first, second = words_of(GERMAN)
    assert first & second == {"haus"}
    assert not {"die", "bis", "zum", "weil", "er", "gegen", "ihren", "oder", "nur"} & (first | second)
    assert {"küste", "sturm", "abend", "sommer"} <= first | second


def test_french_keeps_the_words_that_only_english_would_drop():
    assert languages_of(FRENCH) == ["french"]
    first, second = words_of(FRENCH)
    assert {"but", "or", "entreprise", "maison"} <= first
    assert second == {"acheté", "maison", "construite", "frères", "vacances"}


def test_turkish_has_its_own_capitals():
    in_capitals, as_usual = words_of(["ISPARTA İZMİR'de", "Isparta izmir"], language="tr")
    assert in_capitals == as_usual == {"ısparta", "izmir"}


def test_each_document_of_a_mixed_corpus_loses_its_own_function_words():
    assert sorted(languages_of(GERMAN + ENGLISH)) == ["english", "german"]
    documents = words_of(GERMAN + ENGLISH)
    first_german, _, first_english, _ = documents
    assert {"war", "die"} <= first_english
    assert not {"war", "die"} & first_german
    assert not {"the", "were", "their", "oder", "gegen"} & set().union(*documents)


def test_the_language_is_said_and_can_be_named():
    corpus = write("corpus.txt", "\n".join(GERMAN))
    assert "in German" in plsa("train", corpus, 2, 2).stderr
    assert "weil" in words_of(GERMAN, language="English")[0]
    assert "german" in error("train", corpus, "--language", "klingon", status=2)


def test_keywords_are_not_mistaken_for_a_language():
    keywords = ["pasta pizza lasagne risotto", "espresso pasta cappuccino"] * 5
    assert languages_of(keywords) == ["english"]


@pytest.mark.parametrize("name", sorted(set(Stemmer.algorithms()) - {"porter", "dutch_porter"}))
def test_every_snowball_language_is_known(name):
    assert languages.stemmer_for(languages.named_languages(name)) == name


@pytest.mark.parametrize(
    ("name", "content"),
    [("german", "zeit mann jahr"), ("spanish", "trabajo tiempo estado"), ("russian", "человек время жизнь")],
)
def test_stop_lists_keep_content_words(name, content):
    assert len(languages.stop_words(name)) > 100
    assert not languages.stop_words(name) & set(content.split())


def test_traditional_chinese_is_cut_as_simplified_and_shown_as_written():
    traditional = words_of(TRADITIONAL)
    assert [set(map(segmenters.simplified, words)) for words in traditional] == words_of(SIMPLIFIED)
    assert traditional[1] == {"農民", "擔心", "蘋果", "價格", "上漲"}


@pytest.mark.parametrize("texts", [SIMPLIFIED, TRADITIONAL])
def test_a_query_in_either_script_finds_both(texts):
    model = plsa_cli.train(texts, topics=2)
    for query in "蘋果價格", "苹果价格":
        assert model.search(query, by="words")[0].name == "2"


def test_japanese_and_thai_are_segmented():
    assert {"市場", "野菜", "新鮮"} <= words_of(JAPANESE)[0]
    assert {"จรวด", "สถานี", "อวกาศ"} <= words_of(THAI)[1]


def test_without_the_segmenter_the_run_stops(monkeypatch):
    monkeypatch.setattr(segmenters, "find_spec", lambda name: None)
    message = refusal("\n".join(JAPANESE), format="text")
    assert "[languages]" in message
    assert "--tokenized" in message
    assert words_of(["市場 で 野菜 を 買い まし た"] * 2, tokenized=True)[0] >= {"市場", "野菜"}


def test_addresses_are_searched_and_stay_out_of_the_topics():
    lines = [
        "apples pears https://shop.example.com/x?utm_source=a",
        "apples plums https://shop.example.com/x?utm_source=a",
        "apples from pat@example.org or @pat_doe",
    ]
    plsa("train", write("corpus.txt", "\n".join(lines)), 2, 5)
    topic_words = {word for _topic, _share, *words in rows("topics") for word in words}
    assert topic_words == {"apples", "pears", "plums"}
    for query in "Pat@Example.org", "@pat_doe":
        assert [row[0] for row in rows("search", query, "--by", "words")] == ["3"]


def test_negation_tells_texts_apart():
    texts = [
        "Worked as promised",
        "It works",
        "not working",
        "It doesn't work at all",
        "A fine cable",
        "No cable",
    ]
    model = plsa_cli.train(texts, topics=2)
    assert {row.name for row in model.search("not working", top=2)} == {"3", "4"}
    scores = {row.name: row.score for row in model.similar(to="3", by="words")}
    assert scores["2"] < 0.8 < scores["4"]
    assert not any(" " in word for word in model.words)


def test_a_model_outlives_its_stemmer(monkeypatch):
    texts = ["international trade talks", "internationally traded goods", "apples and pears", "ripe pears"]
    plsa_cli.train(texts, topics=2).save("model")

    class LaterStemmer:
        """Gives every word a stem that the model has never seen."""

        def __init__(self, *_arguments):
            pass

        def stemWords(self, words):
            return [word.removesuffix("s") + "x" for word in words]

    monkeypatch.setattr(Stemmer, "Stemmer", LaterStemmer)
    monkeypatch.setattr(Stemmer, "version", lambda: "99")
    model = plsa_cli.load("model")
    for query in "international", "internationally", "internationals":
        assert {row.name for row in model.search(query, by="words")} == {"1", "2"}
    assert model.infer(["internationally traded goods"]).argmax() == model.p_z_given_d[1].argmax()
