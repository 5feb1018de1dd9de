import dataclasses
import json
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from latent_tensor.data import TextPreparation, align, as_corpus, document_tokens
from latent_tensor.data.stopwords import LANGUAGES, stop_words_of

TEXTS = ["The cat and the dog don't play", None, "", "Dog", "A computer system of the world"]
ROWS = [
    {"cat": 1, "dog": 1, "play": 1},
    {},
    {},
    {"dog": 1},
    {"computer": 1, "system": 1, "world": 1},
]


def against(corpus, X):
    return align(X, corpus.vocabulary, corpus.counts.shape[1], corpus.preparation)


def zipf_documents(seed, size, n_words=3000):
    rng = np.random.default_rng(seed)
    weights = 1 / np.arange(1, n_words + 1)
    ids = rng.choice(n_words, (size, 100), p=weights / weights.sum())
    return [[f"w{i}" for i in row] for row in ids]


@pytest.mark.parametrize(
    "container",
    [
        list,
        tuple,
        iter,
        pa.array,
        pd.Series,
        lambda texts: np.array(texts, object),
        lambda texts: np.array(texts, object)[:, None],
        lambda texts: np.array([text or "" for text in texts]),
        lambda texts: [np.nan if text is None else text for text in texts],
        lambda texts: pd.Series(texts, dtype=object),
        lambda texts: pd.Series(texts, dtype="string"),
        lambda texts: pd.Series(texts, dtype="string[pyarrow]"),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pd.DataFrame({"n": range(5), "story": texts}),
        lambda texts: dict(enumerate(texts)),
        lambda texts: [text and text.lower().split() for text in texts],
        lambda texts: pd.Series([text and tuple(text.lower().split()) for text in texts]),
    ],
)
def test_every_container_keeps_every_row_in_place(container, rows_of):
    corpus = as_corpus(container(TEXTS))
    assert rows_of(corpus) == ROWS
    assert (corpus.summary.empty_documents, corpus.summary.one_word_documents) == (2, 1)


def test_the_callers_index_is_kept():
    series = pd.Series(TEXTS, index=list("vwxyy"))
    assert as_corpus(series).index.equals(series.index)
    assert against(as_corpus(TEXTS), series).index.equals(series.index)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("one text", "one string"),
        ([], "no documents"),
        (["the of and", ""], "no words.*stop word"),
        ([b"bytes"], "Decode"),
        (["text", ["token"]], "mix"),
        ([["token", 3]], "string"),
        ([[1, 2], [3]], "differ in length"),
        ([1, 2], "1D array"),
        ({"a set"}, "list of documents"),
        ([{"text": "a"}], "dict"),
        (None, "list of documents"),
    ],
)
def test_what_is_not_documents_gets_a_reason(X, message):
    with pytest.raises(ValueError, match=message):
        as_corpus(X)


@pytest.mark.parametrize(
    ("language", "text", "content"),
    [
        ("german", "Der Hund ist nicht in dem Haus und die Katze auch", "haus hund katze"),
        ("french", "L'homme est dans la maison de l’État et il n'a pas", "homme maison état"),
        ("spanish", "El trabajo de los hombres es para una casa", "casa hombres trabajo"),
        ("hindi", "यह किताब मेज पर है और वह घर में था", "किताब घर मेज"),
        ("hebrew", "הוא לא ספר אבל היא גם בית", "בית ספר"),
        (None, "gene protein cell", "cell gene protein"),
    ],
)
def test_the_language_is_chosen_from_the_text(language, text, content):
    corpus = as_corpus([text])
    assert corpus.preparation.language == language
    assert list(corpus.vocabulary) == content.split()


def test_stop_lists_spare_content_words():
    assert not stop_words_of("english") & {"computer", "system", "information", "world", "won"}
    assert all(len(stop_words_of(language)) > 30 for language in LANGUAGES.values())


def test_token_lists_keep_their_spelling_but_lose_stop_words(rows_of):
    tokens = ["The", "New York", "C++", "x", "", "of", "Spam"]
    corpus = as_corpus([tokens], TextPreparation(language="en", stop_words=["SPAM"]))
    assert rows_of(corpus) == [{"New York": 1, "C++": 1, "x": 1}]
    assert document_tokens(tokens, corpus.preparation) == [token for token in tokens if token]


@pytest.mark.parametrize("seed", range(3))
def test_pruning_matches_a_count_by_hand(seed, rows_of):
    documents = zipf_documents(seed, 60, 300)
    preparation = TextPreparation(stop_words=["w20"], min_documents=3, max_share=0.7, max_words=90)
    corpus = as_corpus(documents, preparation)
    spread = Counter(word for document in documents for word in set(document))
    allowed = [word for word, n in spread.items() if 3 <= n <= 42 and word != "w20"]
    kept = sorted(allowed, key=lambda word: (-spread[word], word))[:90]
    assert rows_of(corpus) == [Counter(w for w in document if w in kept) for document in documents]
    summary = corpus.summary
    assert (
        summary.tokens + summary.stop_tokens + summary.rare_tokens + summary.common_tokens == 6000
    )
    assert summary.common_words == sum(n > 42 for word, n in spread.items() if word != "w20")
    assert json.loads(json.dumps(dataclasses.asdict(summary)))["words"] == 90


def test_default_pruning_suits_the_corpus():
    assert as_corpus(zipf_documents(0, 50)).summary.tokens == 5000
    assert as_corpus(zipf_documents(0, 500, 20)).summary.words == 20
    assert as_corpus([[f"a{i}", f"b{i}"] for i in range(500)]).summary.tokens == 1000
    large = as_corpus(zipf_documents(0, 500))
    assert large.summary.rare_words > 0
    assert "w0" in large.preparation.common_words


def test_new_documents_report_unseen_words_but_not_those_dropped_on_purpose(rows_of):
    fitted = as_corpus(["the cat sat", "the cat ran", "cat of dog"], TextPreparation(max_share=0.9))
    new = against(fitted, ["The cat, the dog, the dog and a zebra sat"])
    assert rows_of(new) == [{"dog": 2, "sat": 1}]
    assert new.summary.unseen_share == 0.25
    assert (new.summary.stop_tokens, new.summary.common_tokens) == (4, 1)


def test_a_row_is_the_same_in_a_fit_in_a_batch_and_alone():
    texts = [" ".join(document) for document in zipf_documents(1, 200)] + ["", "???"]
    fitted = as_corpus(texts)
    assert (against(fitted, texts).counts != fitted.counts).nnz == 0
    for i in (0, 77, 200, 201):
        assert (against(fitted, [texts[i]]).counts != fitted.counts[[i]]).nnz == 0
    assert against(fitted, []).counts.shape == (0, len(fitted.vocabulary))
    assert against(fitted, [[], []]).counts.shape == (2, len(fitted.vocabulary))


def test_a_corpus_is_counted_again_in_the_models_way(rows_of):
    fitted = as_corpus(["C++ The"], TextPreparation(language=None, tokenizer=str.split))
    other = as_corpus(["The C++ of the dog"])
    assert list(other.vocabulary) == ["dog"]
    assert rows_of(against(fitted, other)) == [{"C++": 1, "The": 1}]
    assert "of" in as_corpus(other, TextPreparation(language=None)).vocabulary
    assert list(as_corpus(fitted, TextPreparation()).vocabulary) == ["C++", "The"]


def test_named_columns_match_by_word_and_unnamed_ones_by_position(rows_of):
    fitted = as_corpus(pd.DataFrame({"the": [1], "dog": [2], "ant": [0]}))
    assert list(fitted.vocabulary) == ["the", "dog", "ant"]
    table = pd.DataFrame({"ant": [1], "new": [4], "the": [3]})
    for X in table, as_corpus(table):
        assert against(fitted, X).counts.toarray().tolist() == [[3, 0, 1]]
        assert against(fitted, X).summary.unseen_share == 0.5
    assert rows_of(against(fitted, ["Dog and ant"])) == [{"dog": 1, "ant": 1}]
    assert rows_of(against(fitted, np.array([[0, 5, 0]]))) == [{"dog": 5}]
    assert rows_of(against(fitted, [[(0, 1)]])) == [{"the": 1}]
    assert against(fitted, [[(0, 1), (9, 3)]]).summary.unseen_share == 0.75
    with pytest.raises(ValueError, match=r"X has 2 features.*expecting 3"):
        against(fitted, np.ones((1, 2)))
    with pytest.raises(ValueError, match="cannot read text"):
        align(["dog"], None, 3, None)


def test_unspaced_text_is_refused_only_by_a_model_of_its_script():
    raw = ["我们今天去北京大学参观图书馆"]
    assert against(as_corpus(TEXTS), raw).summary.unseen_share == 1
    with pytest.raises(ValueError, match="no spaces"):
        against(as_corpus([["北京", "大学"]]), raw)


def test_a_restored_preparation_asks_for_its_tokenizer_only_for_raw_text(rows_of):
    fitted = as_corpus(["a-b c"], TextPreparation(tokenizer=str.split, stop_words={"z"}))
    saved = json.loads(json.dumps(fitted.preparation.to_json()))
    assert TextPreparation.from_json(saved, str.split) == fitted.preparation
    restored = TextPreparation.from_json(saved)
    assert restored.to_json() == saved
    assert rows_of(align([["a-b"]], fitted.vocabulary, 2, restored)) == [{"a-b": 1}]
    with pytest.raises(ValueError, match=r"lt\.load\(path, tokenizer=\.\.\.\)"):
        align(["a-b"], fitted.vocabulary, 2, restored)


@pytest.mark.parametrize(
    "setting",
    [
        {"language": "klingon"},
        {"stop_words": "english"},
        {"min_documents": 0.1},
        {"max_share": 50},
        {"max_words": 0},
        {"tokenizer": "spacy"},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        TextPreparation(**setting)


def test_copies_and_empty_documents_do_not_change_the_vocabulary():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{i}" for i in rng.zipf(1.2, 80) % 5000) for _ in range(600)]
    swollen = as_corpus(texts + [texts[0]] * 3000 + [""] * 20_000)
    assert swollen.vocabulary.tolist() == as_corpus(texts).vocabulary.tolist()
