import json
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from skml_ext.datasets import DataError, DataWarning, iter_table, load, load_pair, load_table
from skml_ext.preprocessing import TableEncoder

RNG = np.random.default_rng(0)
X = RNG.normal(size=(9, 4)) * (RNG.random((9, 4)) < 0.7)
Y = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0]] * 3)


@pytest.mark.parametrize("zero_based", [True, False])
@pytest.mark.parametrize("name", ["f.txt", "f.svm", "f"])
def test_what_scikit_learn_writes_as_libsvm_comes_back(tmp_path, name, zero_based):
    dump_svmlight_file(
        X, Y, str(tmp_path / name), multilabel=True, zero_based=zero_based, comment="c"
    )
    dataset = load(tmp_path / name)
    np.testing.assert_allclose(dataset.X.toarray(), X, rtol=1e-15)
    np.testing.assert_array_equal(dataset.y, Y)


@pytest.mark.parametrize(
    ("text", "X", "y"),
    [
        ("3 2 3\n0 0:1\n \n1 \n\n", [[1, 0], [0, 0], [0, 0]], [[1, 0, 0], [0, 0, 0], [0, 1, 0]]),
        ("2 2 2\n\n0 1:1\n\n1 0:2\n", [[0, 1], [2, 0]], [[1, 0], [0, 1]]),
        ("2 2 2\n1 1:1\n2 2:2\n", [[1, 0], [0, 2]], [[1, 0], [0, 1]]),
        ("10, 2 2:1 1:3\n2 1:1\n", [[3, 1], [1, 0]], [[1, 1], [1, 0]]),
        ("+1 1:1\n-1 1:2\n", [[1], [2]], [[1], [0]]),
    ],
    ids=["blank row", "blank lines", "from 1", "unordered", "binary"],
)
def test_libsvm_as_it_is_found(write, check, text, X, y):
    check(load(write("f.txt", text)), X, y)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1:1\n1 2:x\n0 1:1 1:2\n", "line 2: cannot read.*\n.*line 3: cannot read"),
        ("3 2 2\n0 1:1\n", "counts 3 rows, but there are 1"),
        ("1 2 2\n5 0:1 7:1\n", "has feature 7.*\n.*has label 5"),
    ],
)
def test_bad_libsvm(write, text, message):
    with pytest.raises(DataError, match=message):
        load(write("f.txt", text))


def test_a_libsvm_file_lacks_only_columns_of_zeros(write, check):
    paths = write("a.svm", "1 0:1 2:3\n2 1:2\n"), write("b.svm", "3 1:5\n")
    train, test = load_pair(*paths)
    check(test, [[0, 5, 0]], [[0, 0, 1]])
    encoder = TableEncoder().fit(load_table(paths[0]).X)
    assert encoder.transform(load_table(paths[1]).X).toarray().tolist() == [[0, 5, 0]]
    assert train.label_names == ["1", "2", "3"]


@pytest.mark.parametrize(
    "variables",
    [
        {"X": X, "Y": Y},
        {"data": X, "target": 2 * Y.T - 1, "note": "text", "k": 3},
        {"a": X.T, "b": Y.T.astype(bool)},
        {"features": sp.csc_matrix(X), "labels": sp.csc_matrix(Y), "order": np.arange(9.0)},
    ],
    ids=lambda variables: " ".join(variables),
)
def test_matlab_in_either_orientation(tmp_path, check, variables):
    savemat(tmp_path / "f.mat", variables, do_compression=True)
    check(load(tmp_path / "f.mat"), X.tolist(), Y.tolist())


def test_unclear_matlab_variables_are_named(tmp_path, check):
    path = tmp_path / "f.mat"
    savemat(path, {"train_data": X, "train_target": Y.T, "test_data": -X, "test_target": Y.T})
    with pytest.raises(DataError, match=r"train_data \(9 by 4\), train_target \(3 by 9\)") as error:
        load(path)
    assert "labels" in error.value.options
    check(load(path, labels="test_target"), (-X).tolist(), Y.tolist())


FRAME = pd.DataFrame(
    {
        "key": ["007", "1.50", "NA", "9007199254740993"],
        "size": [0.1 + 0.2, None, 3, 4],
        "colour": ["red", "blue", None, "green"],
        "day": pd.to_datetime(["1970-01-02", "1970-01-03", None, "1970-01-01"]),
        "tags": [["b1", "a1"], [], ["a1"], ["b1"]],
    }
)


def save(frame, path):
    if path.suffix == ".parquet":
        pytest.importorskip("pyarrow")
        frame.to_parquet(path)
    elif path.suffix == ".xlsx":
        pytest.importorskip("openpyxl")
        frame.to_excel(path, index=False, startrow=2, startcol=1)
    elif path.suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        rows = frame.assign(day=frame.day.dt.strftime("%Y-%m-%d")).astype(object)
        records = rows.where(rows.notna(), None).to_dict("records")
        lines = "\n".join(map(json.dumps, records))
        path.write_text(lines if path.suffix == ".jsonl" else json.dumps(records, indent=1))
    return path


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".json", ".xlsx", ".parquet"])
def test_every_format_of_a_table_gives_one_result(tmp_path, suffix):
    path = save(FRAME, tmp_path / f"f{suffix}")
    dataset = load(path, labels="tags", id="key")
    gap = np.nan
    expected = [[0.3, 0, 0, 1, 86400], [gap, 1, 0, 0, 172800], [3, *[gap] * 4], [4, 0, 1, 0, 0]]
    order = np.argsort(dataset.feature_names)[[4, 0, 1, 2, 3]]
    np.testing.assert_allclose(dataset.X[:, order], expected, rtol=1e-15)
    assert (dataset.y.tolist(), dataset.label_names) == (
        [[1, 1], [0, 0], [1, 0], [0, 1]],
        ["a1", "b1"],
    )
    X, y = load_table(path, labels="tags", id="key")
    assert X.index.tolist() == y.index.tolist() == FRAME.key.tolist()
    pd.testing.assert_frame_equal(
        pd.concat(iter_table(path, labels="tags", id="key", chunk_rows=3)),
        X,
        check_index_type=False,
    )


def test_json_rows_may_nest_and_differ(write):
    text = (
        '{"id": 9007199254740993, "size": {"w": 1}, "tags": {"a": 1}}\n\n{"new": "007", "tags": []}'
    )
    X, y = load_table(write("f.jsonl", text), labels="tags", id="id")
    assert X.index.tolist() == ["9007199254740993", ""]
    assert X.fillna(-1).to_dict("list") == {"size.w": [1, -1], "new": [-1, "007"]}
    assert y.to_dict("list") == {"a": [1, 0]}


def test_a_list_of_measurements_is_a_column_for_each(write, check):
    text = '{"v": [0.5, 2], "l": true}\n{"v": [1, 1], "l": false}\n{"v": null, "l": true}\n'
    check(
        load(write("f.jsonl", text), labels="l"), [[0.5, 2], [1, 1], [None, None]], [[1], [0], [1]]
    )


def test_the_largest_sheet_is_read_unless_one_is_named(tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(path := tmp_path / "f.xlsx") as book:
        for name, n_rows in {"few": 1, "many": 5}.items():
            pd.DataFrame({"a": range(n_rows), "l": 1}).to_excel(book, sheet_name=name, index=False)
    with pytest.warns(DataWarning, match="'few', pass sheet"):
        assert len(load(path, label_count=1).y) == 5
    assert len(load(path, label_count=1, sheet="Few").y) == 1
    with pytest.raises(DataError, match="'few', 'many'"):
        load(path, label_count=1, sheet="other")


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("f.xlsx", "openpyxl", "excel"), ("f.parquet", "pyarrow", "parquet")],
)
def test_a_missing_extra_is_named(write, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"skml-ext\[{extra}\]"):
        load(write(name, ""))


@pytest.mark.parametrize("suffix", [".mat", ".xlsx", ".parquet"])
def test_a_file_that_was_cut_short_says_so(tmp_path, suffix):
    path = tmp_path / f"f{suffix}"
    savemat(path, {"X": X, "Y": Y}) if suffix == ".mat" else save(FRAME, path)
    whole = path.read_bytes()
    for length in 0, 50, 140, 200, len(whole) - 20:
        path.write_bytes(whole[:length])
        with pytest.raises(DataError, match="not a complete"):
            load(path)
