"""Turn free text in any script into tf-idf of its words, pairs of words and parts of words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Self
from unicodedata import category, normalize

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn import preprocessing
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix

# Thai, Lao, Burmese, Khmer, kana and Han put no spaces between words: each sign counts as one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0002ffff"
# To `re`, the vowel signs of Indic scripts, Arabic and Hebrew are not part of a word.
_MARKS = "".join(c for c in map(chr, range(0x300, 0xE00)) if category(c).startswith("M"))
_WORD = rf"[^\W{_UNSPACED}]++(?:[{_MARKS}]++[^\W{_UNSPACED}]*+|'[a-z]++)*+"
_TOKEN = re.compile(rf"{_WORD}|\S")
_WORDS_ONLY = re.compile(rf"{_WORD}|[{_UNSPACED}]{{1,2}}")

_TEXTS_AT_ONCE = 10_000
_LONGEST_SPLIT_WORD = 200
# benchmarks/tuning/table_encoder.py chose these.
_FRAGMENT_LENGTHS = (3, 4)
_FRAGMENT_WEIGHT = 0.7
_PAIR_WEIGHT = 0.6
_FEWEST_TEXTS = {"words": 2, "pairs": 3, "fragments": 5}
_MOST_TERMS = {"words": 50_000, "pairs": 30_000, "fragments": 20_000}
# Among fewer texts than this, a word that occurs once is worth keeping too.
_FEW_TEXTS = 200


def count_words(text: str) -> int:
    return len(_WORDS_ONLY.findall(text, 0, 1000))


@dataclass
class _Tokens:
    """The tokens of some texts end to end, as indices into `distinct`."""

    distinct: Array
    codes: Array
    text_of_token: Array
    n_texts: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        found = [_TOKEN.findall(_folded(text)) for text in texts]
        codes, distinct = pd.factorize(np.array([*chain.from_iterable(found)], dtype=object))
        lengths = np.fromiter(map(len, found), int, len(found))
        return cls(distinct, codes, np.repeat(np.arange(len(found)), lengths), len(found))

    def counts(self, columns: Array, width: int) -> Matrix:
        """How often each text has each column, given a column or -1 for each token."""
        kept = np.flatnonzero(columns >= 0)
        entries = np.ones(len(kept)), (self.text_of_token[kept], columns[kept])
        return sp.coo_matrix(entries, shape=(self.n_texts, width)).tocsr()

    def pairs(self, words: Array, n_words: int) -> Array:
        """A number for each token and the next, or -1. `words` is each token's word, or -1."""
        first, second = words[:-1], words[1:]
        is_pair = (first >= 0) & (second >= 0) & (np.diff(self.text_of_token) == 0)
        return np.where(is_pair, first * n_words + second, -1)


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower().replace("\0", " ")
    text = text.encode(errors="replace").decode()  # pandas cannot hash half a surrogate pair.
    return normalize("NFKC", text).casefold().replace("’", "'").replace("\0", " ")


@stored("table.Terms")
@dataclass
class Terms:
    """A text column's vocabulary. A pair is `first * len(words) + second`.

    Each distinct word is cut into fragments once, not wherever it occurs, and pairs are found
    among integers. That gives what scikit-learn's vectorisers would, several times faster.
    """

    words: list[str]
    pairs: Array
    fragments: list[str]
    weights: Array

    @classmethod
    def fit(cls, texts: Sequence[str]) -> Self:
        tokens = _Tokens.of(texts)
        counts = tokens.counts(tokens.codes, len(tokens.distinct))
        kept, word_weights = _choose(counts, "words")
        order = np.argsort(tokens.distinct[kept])
        words = tokens.distinct[kept[order]].tolist()
        places = _places({word: place for place, word in enumerate(words)}, tokens.distinct)
        keys = tokens.pairs(places[tokens.codes], len(words))
        pairs, columns = np.unique(keys, return_inverse=True)
        kept, pair_weights = _choose(
            tokens.counts(np.where(keys < 0, -1, columns), len(pairs)), "pairs"
        )
        weights, fragments = [word_weights[order], _PAIR_WEIGHT * pair_weights], []
        if len(tokens.distinct):
            cutter = _cutter(None)
            chosen, idf = _choose(counts @ cutter.fit_transform(tokens.distinct), "fragments")
            fragments = cutter.get_feature_names_out()[chosen].tolist()
            weights.append(idf)
        return cls(words, pairs[kept], fragments, np.concatenate(weights))

    def terms(self) -> list[str]:
        """The words, the pairs, then the fragments, in which * stands for the rest of a word."""
        firsts, seconds = np.divmod(self.pairs, max(1, len(self.words)))
        pairs = [f"{self.words[a]} {self.words[b]}" for a, b in zip(firsts, seconds, strict=True)]
        parts = [f"[{f'*{part}*'.replace('* ', '').replace(' *', '')}]" for part in self.fragments]
        return [*self.words, *pairs, *parts]

    def encode(self, texts: Sequence[str]) -> Matrix:
        """A CSR row for each text, of length 1 if it has known words and fragments."""
        starts = range(0, len(texts), _TEXTS_AT_ONCE)
        blocks = [self._encode(texts[start : start + _TEXTS_AT_ONCE]) for start in starts]
        return sp.vstack(blocks, format="csr")

    def _encode(self, texts: Sequence[str]) -> Matrix:
        words, pairs, fragments = self._counts(_Tokens.of(texts))
        blocks = [sp.hstack([words, pairs], format="csr"), fragments]
        weights = np.split(self.weights, [blocks[0].shape[1]])
        shares = np.array([1, _FRAGMENT_WEIGHT]) / np.hypot(1, _FRAGMENT_WEIGHT)
        for block, weight, share in zip(blocks, weights, shares, strict=True):
            if block.nnz:
                block.data = (1 + np.log(block.data)) * weight[block.indices]
                block.data = share * preprocessing.normalize(block, copy=False).data
        return sp.hstack(blocks, format="csr")

    def _counts(self, tokens: _Tokens) -> list[Matrix]:
        places = _places(self._word_index, tokens.distinct)
        words = places[tokens.codes]
        pairs = self._pair_index.get_indexer(tokens.pairs(words, len(self.words)))
        fragments = sp.csr_matrix((tokens.n_texts, len(self.fragments)))
        if self.fragments and len(tokens.distinct):
            is_new = places < 0
            new = self._cutter.transform([*tokens.distinct[is_new], ""])
            places[is_new] = len(self.words) + np.arange(is_new.sum())
            in_words = sp.vstack([self._word_fragments, new], format="csr")
            # By way of CSC the indices come out sorted, sooner than by sorting them.
            fragments = (
                (tokens.counts(places[tokens.codes], in_words.shape[0]) @ in_words).tocsc().tocsr()
            )
        return [
            tokens.counts(words, len(self.words)),
            tokens.counts(pairs, len(self.pairs)),
            fragments,
        ]

    @cached_property
    def _word_index(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    @cached_property
    def _pair_index(self) -> pd.Index:
        return pd.Index(self.pairs)

    @cached_property
    def _cutter(self) -> CountVectorizer:
        return _cutter(self.fragments).fit([])

    @cached_property
    def _word_fragments(self) -> Matrix:
        return self._cutter.transform([*self.words, ""])[:-1]


def _places(index: dict[str, int], words: Array) -> Array:
    return np.fromiter(map(index.get, words, repeat(-1)), np.int64, len(words))


def _cutter(fragments: list[str] | None) -> CountVectorizer:
    return CountVectorizer(
        analyzer="char_wb",
        ngram_range=_FRAGMENT_LENGTHS,
        preprocessor=lambda word: word[:_LONGEST_SPLIT_WORD],
        lowercase=False,
        vocabulary=fragments,
        dtype=float,
    )


def _choose(counts: Matrix, kind: str) -> tuple[Array, Array]:
    """The columns that enough texts have, and their inverse document frequencies."""
    n_texts = np.bincount(counts.indices, minlength=counts.shape[1])
    fewest = 1 if counts.shape[0] < _FEW_TEXTS else _FEWEST_TEXTS[kind]
    # Ties at the limit all go, so that the order of the rows does not matter.
    if len(n_texts) > _MOST_TERMS[kind]:
        fewest = max(fewest, np.sort(n_texts)[-_MOST_TERMS[kind] - 1] + 1)
    kept = np.flatnonzero(n_texts >= fewest)
    return kept, TfidfTransformer().fit(counts).idf_[kept] if kept.size else np.ones(0)
