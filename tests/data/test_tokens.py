import random
import unicodedata
from collections import Counter

import pytest

from latent_tensor.data import TextPreparation, as_corpus, counting, document_tokens

KEEP_ALL = TextPreparation(language=None, min_documents=1, max_share=1)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("हिन्दी भाषा। مرحبا بالعالم", "हिन्दी भाषा مرحبا بالعالم"),
        ("Cafe\u0301 CAFÉ caf&eacute; Straße İstanbul ΟΔΟΣ", "café café café straße istanbul οδος"),
        ("ﬁnance Apple™ co\u00adoperate می\u200cشود", "finance apple cooperate می\u200cشود"),
        ("one<br />two<BR>six <a href='x y'>link</a>&nbsp;&amp;", "one two six link"),
        ("<style>p {color: red}</style><!-- note -->body<script>if (a<b) go()</script>", "body"),
        ("if low<high and high>top", "if low high and high top"),
        ("see https://a.org/b?c=dog, (www.cat.com) t.co/abc me@mail.org end", "see end"),
        ("@user_name #Tag ❤️love __init__", "user_name tag love init"),
        ("don’t it's John's we'll 'quoted' won&#39;t", "don't it john we quoted won't"),
        ("l'homme qu’il dell'arte aujourd'hui O'Brien", "homme il arte aujourd'hui o'brien"),
        ("mp3 1990s £5bn 42 x well-known", "mp3 well known"),
        ("\x1b[31mred\x1b[0m", "red"),
        ("cut\ud83d off\x00nul", "cut off nul"),
    ],
)
def test_words_stay_whole_and_markup_makes_none(text, tokens):
    assert document_tokens(text, KEEP_ALL) == tokens.split()


def random_texts(seed, alphabet, size=200):
    rng = random.Random(seed)
    return ["".join(rng.choices(alphabet, k=rng.randrange(80))) for _ in range(size)]


def slow_tokens(text):
    text = unicodedata.normalize("NFKC", text).lower()
    spaced = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return [word for word in spaced.split() if len(word) > 1 and word[0].isalpha()]


@pytest.mark.parametrize("seed", range(3))
def test_counts_match_a_loop_over_characters(seed, rows_of):
    texts = random_texts(seed, "abEeéÉ\u0301ßЖжहिن7  \n\t\u00a0,.!—😀")
    assert rows_of(as_corpus(texts, KEEP_ALL)) == [Counter(slow_tokens(text)) for text in texts]


@pytest.mark.parametrize("seed", range(3))
def test_a_documents_tokens_are_those_counted_in_any_normal_form(seed, rows_of):
    parts = [*"alsé'’<>/&;@._İ  ", "<b>", "&amp;", "http://", "&#10;", "한"]
    texts = random_texts(seed, parts, 60)
    expected = [Counter(document_tokens(text, KEEP_ALL)) for text in texts]
    assert rows_of(as_corpus(texts, KEEP_ALL)) == expected
    words = random_texts(seed, "aéİÅ한ṩ ", 60)
    decomposed = [unicodedata.normalize("NFD", text) for text in words]
    assert rows_of(as_corpus(decomposed, KEEP_ALL)) == rows_of(as_corpus(words, KEEP_ALL))


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("n_jobs", [1, 2, 5])
def test_blocks_and_threads_change_nothing(monkeypatch, n_jobs, split):
    texts = random_texts(0, "abcdé  ", 400)
    texts = [text.split() for text in texts] if split else texts
    preparation = TextPreparation(max_words=50)
    whole = as_corpus(texts, preparation, n_jobs=1)
    monkeypatch.setattr(counting, "MIN_BLOCK_BYTES", 500)
    monkeypatch.setattr(counting, "MAX_BLOCK_BYTES", 4000)
    blocked = as_corpus(texts, preparation, n_jobs=n_jobs)
    assert list(blocked.vocabulary) == list(whole.vocabulary)
    assert (blocked.counts != whole.counts).nnz == 0
    assert blocked.summary == whole.summary


UNSPACED = ["我们今天去北京大学参观图书馆", "東京は日本の首都です", "วันนี้อากาศดีมากเราไปเที่ยวทะเล"]


@pytest.mark.parametrize("text", UNSPACED)
def test_text_without_spaces_needs_a_tokenizer(text):
    with pytest.raises(ValueError, match=r"no spaces.*tokenizer="):
        as_corpus([text, text])
    by_character = TextPreparation(language=None, tokenizer=list)
    assert set(as_corpus([text, text], by_character).vocabulary) == set(text)
    assert as_corpus([list(text)] * 2).counts.nnz > 0


def test_spaced_chinese_and_a_quotation_are_accepted():
    assert "图书馆" in as_corpus(["今天 北京 大学 参观 图书馆"]).vocabulary
    assert "river" in as_corpus(["river bank water flood"] * 20 + UNSPACED[:1]).vocabulary
