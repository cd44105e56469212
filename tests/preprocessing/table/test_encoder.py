import datetime
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from skml_ext.datasets import DataError, DataWarning
from skml_ext.persistence import load_model, save_model
from skml_ext.preprocessing import TableEncoder
from skml_ext.preprocessing.table import _text

WORDS = ["oak", "elm", "fir", "ash", "yew", "bay", "box", "fig", "gum", "tea", "lime", "pine"]


def sentences(rng, n_rows, length=6):
    return [" ".join(rng.choice(WORDS, length)) for _ in range(n_rows)]


def columns(n_rows=60):
    rng, rows = np.random.default_rng(0), range(n_rows)
    return {
        "order_id": [1000 + row for row in rows],
        "code": [f"T-{row:04}" for row in rows],
        "size": [None if row == 3 else float(row % 17) for row in rows],
        "length": [f"{row + 60} min" if row % 3 else f"{row % 4 + 1} Seasons" for row in rows],
        "sold": [row % 2 == 0 for row in rows],
        "colour": [["red", "dark green", None][row % 3] for row in rows],
        "day": [datetime.datetime(2024, 1 + row % 12, 1 + row % 28) for row in rows],
        "added": [f"September {1 + row % 28}, 2021" for row in rows],
        "trees": [", ".join(rng.choice(WORDS, 1 + row % 3, replace=False)) for row in rows],
        "shops": [[f"s{row % 5}", f"s{row % 7}"][: row % 3] for row in rows],
        "note": sentences(rng, n_rows),
        "nothing": [None] * n_rows,
    }


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(columns())


@pytest.fixture(scope="module")
def encoder(frame):
    return TableEncoder().fit(frame)


def same(first, second):
    np.testing.assert_array_equal(first.toarray(), second.toarray(), strict=True)


def test_it_shows_what_each_column_became(encoder, frame):
    summary = encoder.summary()
    assert summary.kind.to_dict() == {
        **{"order_id": "identifier", "code": "identifier", "size": "number", "length": "number"},
        **{"sold": "category", "colour": "category", "day": "date", "added": "date"},
        **{"trees": "list", "shops": "list", "note": "text", "nothing": "ignore"},
    }
    X, names = encoder.transform(frame), encoder.get_feature_names_out()
    assert X.shape[1] == len(set(names)) == summary.features.sum()
    assert np.isfinite(X.data).all() and X.min() >= 0 and X.max() <= 1
    present = set(names[X[3].indices])
    assert {"size is missing", "colour=red", "day month=4", "day weekday=Thu"} <= present
    assert {f"note: {word}" for word in frame.note[3].split()} <= present
    at = names.tolist().index("trees=oak")
    assert (encoder.feature_sources_[at], encoder.feature_terms_[at]) == ("trees", "oak")


@pytest.mark.parametrize(
    ("cell", "kind"),
    [
        (lambda row: f"{row % 50 / 10}" if row % 4 else "<0.2", "number"),
        (lambda row: f"2024-01-{1 + row % 27:02}" if row % 4 else "pending", "date"),
        (lambda row: ["1", "2", "3", "4+"][row % 4], "category"),
        (lambda row: ["1st", "2nd", "3rd"][row % 3], "category"),
        (lambda row: ["Paris, France", "Lyon, France", "Rome, Italy"][row % 3], "category"),
        (lambda row: ["1.2.10", "2.0.1"][row % 2], "category"),
        (lambda row: f"[a remark of many words, like number {row} here too]", "text"),
        (lambda row: "".join(chr(0x4E00 + row * i % 99) for i in range(1, 12)), "text"),
        (lambda row: "C" * (1 + row % 19) + "(=O)" * (row // 19), "text"),
        (lambda row: f"{row * 2654435761 % 2**32:08x}", "identifier"),
    ],
    ids=lambda value: value(1) if callable(value) else value,
)
def test_what_a_column_is_taken_for(cell, kind):
    frame = pd.DataFrame({"a": [cell(row) for row in range(200)], "b": 1})
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        assert TableEncoder().fit(frame).kinds_["a"] == kind


def test_polars_gives_what_pandas_does(encoder, frame):
    polars = pytest.importorskip("polars").DataFrame(columns())
    same(TableEncoder().fit_transform(polars), encoder.transform(frame))


def test_a_polars_struct_gives_a_column_for_each_field():
    frame = pytest.importorskip("polars").DataFrame(
        {"box": [{"w": 1.5, "h": 2}, {"w": 3.0, "h": 4}]}
    )
    encoder = TableEncoder()
    assert encoder.fit_transform(frame).tolist() == [[1.5, 2], [3, 4]]
    assert encoder.get_feature_names_out().tolist() == ["box.w", "box.h"]
    with pytest.raises(ValueError, match="collect"):
        encoder.transform(frame.lazy())


def test_columns_named_by_numbers_match_by_name():
    frame = pd.DataFrame({0: ["a", "b"] * 5, 1: np.linspace(0, 1, 10)})
    encoder = TableEncoder().fit(frame)
    np.testing.assert_array_equal(encoder.transform(frame[[1, 0]]), encoder.transform(frame))


def test_a_sentinel_does_not_flatten_a_column_of_mostly_zeros():
    frame = pd.DataFrame({"rare": [0] * 90 + [1] * 9 + [-999], "kind": ["a", "b"] * 50})
    assert TableEncoder().fit_transform(frame)[89:, 0].tolist() == [0, *[1] * 9, -1]


def test_a_row_does_not_depend_on_the_others(encoder, frame):
    rows = [encoder.transform(frame.iloc[[row]]) for row in range(0, 12)]
    same(sp.vstack(rows), encoder.transform(frame)[:12])


def test_columns_match_by_name(encoder, frame):
    other = frame.iloc[:, ::-1].drop(columns=["order_id", "nothing"]).assign(extra=1)
    same(encoder.transform(other.rename(columns={"note": "Note"})), encoder.transform(frame))
    with pytest.raises(DataError, match="lacks 'size', 'note'"):
        encoder.transform(frame.drop(columns=["note", "size"]))


def test_what_was_never_seen_counts_for_nothing(encoder, frame):
    unseen = frame.assign(colour="mauve", trees="palm", note="zzz qqq")
    same(
        encoder.transform(unseen),
        encoder.transform(frame.assign(colour=None, trees=None, note=None)),
    )


def test_a_cell_that_is_no_number_is_missing_with_a_warning(encoder, frame):
    with pytest.warns(DataWarning, match="Row 5: column 'size'.*'big'"):
        X = encoder.transform(frame.iloc[5:6].assign(size="big"))
    same(X, encoder.transform(frame.iloc[5:6].assign(size=np.nan)))


def test_kinds_can_be_overruled(frame):
    encoder = TableEncoder({"size": "category", "note": "ignore", "order_id": "number"}).fit(frame)
    assert {"size=16", "order_id"} <= set(encoder.get_feature_names_out())
    assert "note" not in encoder.feature_sources_
    with pytest.raises(DataError, match="kinds names 'sise'"):
        encoder.set_params(kinds={"sise": "text"}).fit(frame)
    assert encoder.kinds_["size"] == "category"
    with pytest.raises(ValueError, match="'number', 'date'"):
        TableEncoder({"size": "numeric"}).fit(frame)


def test_it_is_stored_without_pickle(encoder, frame, tmp_path):
    save_model(encoder, tmp_path / "e.skml")
    for copy in load_model(tmp_path / "e.skml"), pickle.loads(pickle.dumps(encoder)):
        same(copy.transform(frame), encoder.transform(frame))
        assert copy.summary().equals(encoder.summary())


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
def test_numbers_alone_keep_their_units(container):
    X = container([[1.0, 500], [np.nan, 0], [3, -20]])
    filled = sp.csr_matrix(TableEncoder().fit_transform(X))
    assert filled.toarray().tolist() == [[1, 500, 0], [2, 0, 1], [3, -20, 0]]
    same(sp.csr_matrix(TableEncoder(keep_missing=True).fit_transform(X)), sp.csr_matrix(X))


def test_thousands_of_categories_stay_sparse():
    X = TableEncoder().fit_transform(pd.DataFrame({"shop": [f"s{i % 3000}" for i in range(9000)]}))
    assert (X.format, X.shape, X.nnz) == ("csr", (9000, 3000), 9000)


def test_text_equals_scikit_learns_vectorisers():
    texts = sentences(np.random.default_rng(0), 50)
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, norm=None)
    parts = TfidfVectorizer(
        analyzer="char_wb", ngram_range=_text._FRAGMENT_LENGTHS, sublinear_tf=True
    )
    by_word = pd.DataFrame(
        words.fit_transform(texts).toarray(), columns=words.get_feature_names_out()
    )
    by_word.loc[:, by_word.columns.str.contains(" ")] *= _text._PAIR_WEIGHT
    by_word = by_word.div(np.linalg.norm(by_word, axis=1), axis=0)
    encoder = TableEncoder().fit(texts)
    expected = np.hstack(
        [
            by_word[encoder.feature_terms_[: by_word.shape[1]]],
            _text._FRAGMENT_WEIGHT * parts.fit_transform(texts).toarray(),
        ]
    )
    X = encoder.transform(texts).toarray()
    np.testing.assert_allclose(X, expected / np.hypot(1, _text._FRAGMENT_WEIGHT), atol=1e-12)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Don’t STOP!😀", {"don't", "stop", "!", "😀", "don't stop"}),
        ("我喜欢足球", {"足", "足 球"}),
        ("ฉันชอบ", {"ช อ"}),
        ("मुझे हिन्दी पसंद", {"हिन्दी", "मुझे"}),
        ("Straße cafe\u0301 \ud800 a\0b", {"strasse", "café", "a b"}),
    ],
    ids=range(5),
)
def test_text_in_any_script(text, terms):
    assert terms <= set(TableEncoder().fit([text, "other"]).feature_terms_)


def test_a_list_of_texts_is_the_frames_text_column(frame):
    encoder = TableEncoder().fit(frame[["order_id", "note"]])
    for texts in frame.note.tolist(), frame.note, frame.note.to_numpy(str):
        same(encoder.transform(texts), encoder.transform(frame))
    with pytest.raises(ValueError, match="in a list"):
        encoder.transform("one text")


@pytest.mark.parametrize("n_numbers", [1, 60])
@pytest.mark.parametrize("telling", ["text", "number"])
def test_neither_text_nor_numbers_drown_the_other(telling, n_numbers):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(10, 2, (900, n_numbers))).add_prefix("n")
    frame["note"] = sentences(rng, 900)
    y = frame.note.str.contains("oak") if telling == "text" else frame.n0 > frame.n0.median()
    frame.loc[0, "n0"] = -1e12

    def accuracy(X):
        model = make_pipeline(TableEncoder(), LogisticRegression(C=10)).fit(X[:600], y[:600])
        return model.score(X[600:], y[600:])

    alone = frame[["note"]] if telling == "text" else frame.drop(columns="note").assign(kind="one")
    assert accuracy(frame) > accuracy(alone) - 0.07 > 0.8


@parametrize_with_checks([TableEncoder()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
