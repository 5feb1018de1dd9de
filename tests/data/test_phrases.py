import json
from collections import Counter

import numpy as np
import pytest

import latent_tensor as lt
from latent_tensor.data import TextPreparation, as_corpus, counting, document_tokens

KEEP_ALL = {"language": None, "min_documents": 1, "max_share": 1, "min_length": 1}
FILLER = [first + second for first in "bcdfg" for second in ["ax", "ex", "ix", "ox", "ux", "yx"]]


def rows(corpus):
    return [
        {word: count for word, count in zip(corpus.vocabulary, row, strict=True) if count}
        for row in corpus.counts.toarray()
    ]


def amid_filler(insertions, n_documents=300):
    rng = np.random.default_rng(0)
    return [
        " ".join([*rng.choice(FILLER, 9), insertions[i % len(insertions)], *rng.choice(FILLER, 9)])
        for i in range(n_documents)
    ]


def learnt(documents, **settings):
    return as_corpus(documents, TextPreparation(phrases=True, **settings)).preparation.phrases


def join_slowly(tokens, phrases):
    while tokens:
        size = max((len(p) for p in phrases if tokens[: len(p)] == p), default=1)
        yield "_".join(tokens[:size])
        tokens = tokens[size:]


@pytest.mark.parametrize("seed", range(8))
def test_joining_matches_a_loop_that_takes_the_leftmost_longest_phrase(seed):
    rng = np.random.default_rng(seed)
    phrases = [rng.choice(list("abc"), rng.integers(2, 5)).tolist() for _ in range(5)]
    lists = [rng.choice([*"aabbcc", ";"], rng.integers(25)).tolist() for _ in range(40)]
    preparation = TextPreparation(phrases=map(" ".join, phrases), **KEEP_ALL)
    expected = [Counter(join_slowly(tokens, phrases)) for tokens in lists]
    assert rows(as_corpus(lists, preparation)) == expected
    texts = [" ".join(tokens) for tokens in lists]
    assert rows(as_corpus(texts, preparation)) == [e - Counter({";": 99}) for e in expected]


@pytest.mark.parametrize(
    "text",
    ["New York", "(NEW  york).", "new\nyork", "New-York", "“New York’s”", "new&nbsp;york"],
)
def test_a_phrase_is_found_however_it_is_written(text):
    assert document_tokens(text, TextPreparation(phrases=["New York"])) == ["new_york"]


@pytest.mark.parametrize(
    "gap",
    [". ", ", ", ".", "/", " - ", "—", " (", "<br />", "\r\n\r\n", " 42 ", " a ", " the ", " #"],
)
def test_a_phrase_bridges_no_punctuation_markup_or_dropped_word(gap):
    corpus = as_corpus([f"new{gap}york"], TextPreparation(phrases=["new york"], stop_words=["the"]))
    assert "new_york" not in corpus.vocabulary and "york" in corpus.vocabulary


@pytest.mark.parametrize("documents", [["new", "", "york"], [["new"], [], ["york"]]])
def test_a_phrase_does_not_run_into_the_next_document(documents):
    corpus = as_corpus(documents, TextPreparation(phrases=["new york"], **KEEP_ALL))
    assert rows(corpus) == [{"new": 1}, {}, {"york": 1}]


def test_a_listed_phrase_may_hold_stop_words_and_short_words():
    preparation = TextPreparation(phrases=["bank of england", "vitamin c"], language="en")
    corpus = as_corpus(["The Bank of England, a bank of vitamin C and plan B"], preparation)
    assert rows(corpus) == [{"bank_of_england": 1, "bank": 1, "vitamin_c": 1, "plan": 1}]


def test_words_outside_phrases_are_counted_as_without_them():
    texts = ["L'homme İstanbul caf&eacute; x http://a.b/c <p>it's</p>", None, "नमस्ते well-known 42"]
    plain, joined = as_corpus(texts), as_corpus(texts, TextPreparation(phrases=["no such"]))
    assert rows(plain) == rows(joined) and plain.summary == joined.summary


def test_planted_phrases_are_learnt_and_nothing_else():
    texts = amid_filler(["kung fu", "San Luis Obispo", "salt and pepper", "stop. Go", "bax"])
    assert learnt(texts, language="en") == ("kung fu", "luis obispo", "san luis", "san luis obispo")


def test_copies_and_one_repetitive_document_make_no_phrase():
    assert learnt([*amid_filler(["bax"]), *["buy pills"] * 50, "spam eggs " * 30_000]) == ()


def test_phrases_are_learnt_from_token_lists_and_a_tokenizer():
    texts = amid_filler(["Kung Fu", "end . Next", "bax", "cax"])
    assert learnt([text.split() for text in texts]) == ("Kung Fu",)
    assert learnt(texts, tokenizer=str.split) == ("Kung Fu",)


def test_blocks_and_threads_change_nothing(monkeypatch):
    texts, preparation = amid_filler(["kung fu", "san luis obispo"]), TextPreparation(phrases=True)
    whole = as_corpus(texts, preparation, n_jobs=1)
    monkeypatch.setattr(counting, "MIN_BLOCK_BYTES", 500)
    monkeypatch.setattr(counting, "MAX_BLOCK_BYTES", 1000)
    split = as_corpus(texts, preparation, n_jobs=2)
    assert rows(whole) == rows(split) and whole.preparation == split.preparation


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_saved_model_applies_its_phrases_to_new_text(tmp_path):
    texts = amid_filler(["kung fu", "bax", "cax"])
    model = lt.TopicModel(2, preparation=TextPreparation(phrases=True)).fit(texts)
    model.save(tmp_path / "model.lt")
    loaded = lt.load(tmp_path / "model.lt")
    assert loaded.preparation.phrases is True
    assert rows(loaded.prepare(["Kung-Fu bax", ""])) == [{"kung_fu": 1, "bax": 1}, {}]
    assert loaded.word_topics("bax kung fu")["word"].tolist() == ["bax", "kung_fu"]
    assert (loaded.prepare(texts).counts != as_corpus(texts, model.preparation).counts).nnz == 0


def test_settings_round_trip_and_show_briefly():
    preparation = TextPreparation(phrases=[f"{a} {b}" for a in FILLER for b in FILLER])
    assert TextPreparation.from_json(json.loads(json.dumps(preparation.to_json()))) == preparation
    assert len(repr(preparation)) < 300


@pytest.mark.parametrize("documents", [[""], ["42 ..."], [["", ""]]])
def test_documents_without_words_get_the_usual_message(documents):
    with pytest.raises(ValueError, match="no words to count"):
        as_corpus(documents, TextPreparation(phrases=True))


@pytest.mark.parametrize("phrases", ["new york", [["new", "york"]], ["york"], ["windows 95"], 3])
def test_what_cannot_be_a_list_of_phrases_is_refused(phrases):
    with pytest.raises(ValueError, match="phrase"):
        as_corpus(["new york"], TextPreparation(phrases=phrases))
