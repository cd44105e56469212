"""The accuracy benchmarks' data: the catalogue's, files in SKML_EXT_MORE_DATA, and made sets."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from bench import Split
from sklearn.feature_extraction.text import TfidfTransformer

from skml_ext.datasets import load, load_pair, load_table_pair
from skml_ext.preprocessing import TableEncoder

TEN = "bibtex birds emotions enron flags genbase human medical plant yeast".split()  # noqa: SIM905
ELEVEN = [*TEN, "stackex_cs"]
_TABLES = {
    "goemotions": {"labels": "emotions", "id": "id"},
    "netflix": {"labels": "listed_in", "id": "show_id"},
}


def _file(name: str) -> Path:
    return Path(os.environ["SKML_EXT_MORE_DATA"], name)


@cache
def problem(name: str) -> Split:
    if name in _MADE:
        X, y, n_train = _MADE[name](np.random.default_rng(0))
        return Split(X[:n_train], y[:n_train], X[n_train:], y[n_train:])
    if name in _TABLES:
        paths = _file(f"{name}-train.csv.gz"), _file(f"{name}-test.csv.gz")
        (X, y), (test_X, test_y) = load_table_pair(*paths, **_TABLES[name])
        encoder = TableEncoder()
        return Split(
            encoder.fit_transform(X), np.array(y), encoder.transform(test_X), np.array(test_y)
        )
    if name in ("cellcycle", "eisen"):
        # Published results train on the first two files together.
        a, b, test = (
            load(_file(f"{name}_FUN.{part}.arff.gz")) for part in ("train", "valid", "test")
        )
        return Split(np.vstack([a.X, b.X]), _dense(a.y, b.y), test.X, _dense(test.y))
    if suffix := {"stackex_cs": "txt.gz", "tox21": "arff.gz"}.get(name):
        train, test = load_pair(_file(f"{name}-train.{suffix}"), _file(f"{name}-test.{suffix}"))
        return Split(train.X, _dense(train.y), test.X, _dense(test.y))
    return Split.of(name)


def parents_of(name: str) -> Any:
    data = load(_file(f"{name}_FUN.train.arff.gz"))
    names = list(data.label_names)
    return [[names.index(parent) for parent in data.parents.get(label, ())] for label in names]


def as_tfidf(split: Split) -> Split:
    weigh = TfidfTransformer(sublinear_tf=True).fit(split.X).transform
    return Split(weigh(split.X), split.y, weigh(split.test_X), split.test_y)


def _dense(*parts: Any) -> Any:
    return np.vstack([part.toarray() if sp.issparse(part) else part for part in parts])


def _noisy_labels(margins: Any, rng: np.random.Generator) -> Any:
    margins = margins / margins.std(axis=0) + 0.4 * rng.normal(size=margins.shape)
    cuts = [np.quantile(column, rng.uniform(0.65, 0.97)) for column in margins.T]
    return (margins > cuts).astype(np.int8)


def _thresholds(rng: np.random.Generator, n_train: int) -> tuple[Any, Any, int]:
    """Each label follows five rules on a third of the columns, which are in all manner of units."""
    X, margins = rng.normal(size=(n_train + 3000, 60)), np.zeros((n_train + 3000, 12))
    for column in margins.T:
        for _ in range(5):
            tested = rng.integers(20, size=rng.integers(1, 3))
            column += rng.normal() * (X[:, tested] > 0.7 * rng.normal(size=len(tested))).all(axis=1)
    X[:, ::3], X[:, 1::6] = np.exp(2 * X[:, ::3]), np.round(X[:, 1::6])
    return X * 10 ** rng.uniform(-1, 3, 60), _noisy_labels(margins, rng), n_train


def _smooth(rng: np.random.Generator, n_train: int) -> tuple[Any, Any, int]:
    """Features and labels both follow 15 hidden causes."""
    causes = rng.normal(size=(n_train + 3000, 15))
    X = causes @ rng.normal(size=(15, 100)) + rng.normal(size=(len(causes), 100))
    hidden = np.tanh(0.6 * causes @ rng.normal(size=(15, 30)) + rng.normal(size=30))
    return X, _noisy_labels(hidden @ rng.normal(size=(30, 30)), rng), n_train


def _documents(
    rng: np.random.Generator, n_train: int, n_words: int, n_labels: int, length: int
) -> tuple[Any, Any, int]:
    """tf-idf of Zipf's words, of which one in twelve is drawn from 100 that a label favours."""
    n_rows = n_train + 2000

    def zipf(count: int, size: Any, offset: int) -> Any:
        shares = 1 / (np.arange(count) + offset)
        return rng.choice(count, size, p=shares / shares.sum()).astype(np.int32)

    labels = zipf(n_labels, (n_rows, 3), 1 + n_labels // 50)
    labels = np.where(rng.random(labels.shape) < 0.7, labels, labels[:, :1])
    words, favoured = zipf(n_words, (n_rows, length), 3), zipf(n_words, (n_labels, 100), 1000)
    shape = n_rows, max(length // 12, 15)
    about = np.take_along_axis(labels, rng.integers(3, size=shape), axis=1)
    words[:, : shape[1]] = favoured[about, zipf(100, shape, 5)]

    def counts(cells: Any, width: int) -> Any:
        starts = np.arange(0, cells.size + 1, cells.shape[1])
        table = sp.csr_matrix((np.ones(cells.size), cells.ravel(), starts), (n_rows, width))
        table.sum_duplicates()
        return table

    X = TfidfTransformer(sublinear_tf=True).fit_transform(counts(words, n_words))
    return X, (counts(labels, n_labels) > 0).astype(np.int8), n_train


_MADE = {
    "thresholds": lambda rng: _thresholds(rng, 2500),
    "thresholds, large": lambda rng: _thresholds(rng, 20_000),
    "smooth": lambda rng: _smooth(rng, 1500),
    "smooth, large": lambda rng: _smooth(rng, 20_000),
    "long documents": lambda rng: _documents(rng, 8000, 30_000, 90, 400),
    "2,000 rows, 5,000 labels": lambda rng: _documents(rng, 2000, 5000, 5000, 60),
    "50,000 rows, 5,000 labels": lambda rng: _documents(rng, 50_000, 50_000, 5000, 120),
}
