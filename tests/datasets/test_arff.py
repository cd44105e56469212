import json
import random
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from skml_ext.datasets import load_arff, load_table

INPUTS = Path(__file__).with_name("inputs")
CASES = json.loads((INPUTS / "cases.json").read_text(encoding="utf-8"))


def arff(rows, a="a numeric", b="b numeric", l1="l1 {0,1}", l2="l2 {0,1}", relation="r"):
    """A file whose first row is on line 7."""
    header = "".join(f"@attribute {declaration}\n" for declaration in (a, b, l1, l2))
    return f"@relation {relation}\n{header}@data\n{rows}\n"


@pytest.fixture
def load(write):
    return lambda text, **options: load_arff(write("f.arff", text), label_count=2, **options)


@pytest.mark.filterwarnings("ignore:.*string attribute")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_cases(case, check):
    path = INPUTS / case["file"]
    if "error_names" in case:
        with pytest.raises(ValueError) as error:
            load_arff(path, **case["args"])
        assert all(word in str(error.value).removeprefix(str(path)) for word in case["error_names"])
    else:
        dataset = load_arff(path, **case["args"])
        check(dataset, case["X"], case["y"])
        assert dataset.label_names == case.get("label_names", ["l1", "l2"])


@pytest.mark.parametrize(
    "row",
    [
        "1.5\t2\t1\t0",
        "1.5 2  1 0",
        " 1.5 , 2 ,1, 0 ",
        "'1.5',\"2\",'1',0",
        "15e-1,+2,1.0,0",
        "1.5,2,1,0,",
        ",,,\n% it's a comment\n1.5,2,1,0% isn't it",
        "1.5,2,1,0,{1}",
        "{0 1.5,1 2,2 1}, {1.0}",
        "{0 1.5,1 2,2 1,}",
        "{0 1.5, 1 2, 2 1, },",
        "{ 2 1, 0\t1.5 ,1 '2', 3 0 } % unordered",
    ],
)
def test_rows_as_weka_takes_them(load, check, row):
    check(load(arff(row)), [[1.5, 2]], [[1, 0]])


@pytest.mark.parametrize(
    ("declarations", "name"),
    [
        ({"a": "\ta\tREAL"}, "a"),
        ({"a": "a integer"}, "a"),
        ({"a": "a real [0, 10] % a range"}, "a"),
        ({"a": "'50% {off}, it\\'s' numeric"}, "50% {off}, it's"),
        ({"a": '"5\'"numeric'}, "5'"),
        ({"l1": "'l 1'{ '0' , '1' }"}, "a"),
        ({"l1": "l1 {0 1}"}, "a"),
        ({"l1": "l1 numeric"}, "a"),
        ({"relation": "two words"}, "a"),
    ],
)
def test_headers_as_weka_takes_them(load, check, declarations, name):
    dataset = load(arff("1.5,2,1,0", **declarations))
    check(dataset, [[1.5, 2]], [[1, 0]])
    assert dataset.feature_names == [name, "b"]


@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
def test_line_ends_and_a_title(load, check, line_end):
    check(load(("My data\n" + arff("1,2,1,0")).replace("\n", line_end)), [[1, 2]], [[1, 0]])


@pytest.mark.parametrize(
    ("yes", "no"), [("YES", "NO"), ("t", "f"), ("True", "False"), ("1.0", "0.0")]
)
def test_flags_are_read_by_value_in_either_order(load, check, yes, no):
    first, last = f"{{{yes},{no}}}", f"{{{no},{yes}}}"
    text = arff(
        f"{no},{yes},{no},{yes}\n{{}}", f"a {first}", f"b {last}", f"k {first}", f"l {last}"
    )
    dataset = load(text)
    check(dataset, [[0, 1], [1, 0]], [[0, 1], [1, 0]])
    assert dataset.feature_names == [f"a={yes}", f"b={yes}"]


@pytest.mark.parametrize(
    "rows", ["x,m,0,1\n'y, z',f,0,0\n?,?,1,0", "{3 1}\n{0 'y, z',1 f}\n{0 ?,1 ?,2 1}"]
)
def test_nominal_features(load, check, rows):
    dataset = load(arff(rows, a="a {x,'y, z',never}", b="b {m,f}"))
    check(dataset, [[1, 0, 0, 0], [0, 1, 0, 1], [None] * 4], [[0, 1], [0, 0], [1, 0]])
    assert dataset.feature_names == ["a=x", "a=y, z", "a=never", "b=f"]


def test_mixed_rows_keep_their_order(load, check):
    dataset = load(arff("{0 1}\n2,0,1,0\n{1 3,3 1}\n4,0,0,0\n{0 0}"))
    check(
        dataset, [[1, 0], [2, 0], [0, 3], [4, 0], [0, 0]], [[0, 0], [1, 0], [0, 1], [0, 0], [0, 0]]
    )
    assert isinstance(dataset.X, sp.csr_matrix)
    assert dataset.X.nnz == 4


def test_dates_are_seconds_since_1970(load, check):
    text = arff(
        "1970-01-02T00:00:01,'02/01/1970 00:01',1,0\n?,?,0,0", "a date", 'b DATE "dd/MM/yyyy HH:mm"'
    )
    check(load(text), [[86401, 86460], [None, None]], [[1, 0], [0, 0]])


def test_a_string_is_left_out_with_a_warning_at_the_caller(load, check):
    with pytest.warns(UserWarning, match="left out 'id'") as caught:
        check(load(arff("{0 '5% {x}, y',1 2}", a="id string")), [[2]], [[0, 0]])
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_ignored_columns_are_not_read(load, check):
    check(load(arff("soon,2,1,0", a="a date 'EEE'"), ignore="a"), [[2]], [[1, 0]])


def test_a_nominal_identifier_gives_the_same_columns_whatever_the_rows(load):
    ids = [f"p{i}" for i in range(30)]
    declaration = f"id {{{','.join(ids)}}}"
    with pytest.warns(UserWarning, match=r"ignore=\['id'\]"):
        train = load(arff("\n".join(f"{i},1,0,1" for i in ids[:29]), a=declaration))
    assert load(arff("p29,1,0,1", a=declaration)).feature_names == train.feature_names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (arff("1,2,1,0\n\n% note\n1,2,1,0,1"), "line 10: expected 4 values.*found 5"),
        (arff("1,5%,1,0"), "line 7: expected 4 values.*found 2"),
        (arff("1,NA,1,0"), "line 7: 'b' has the value 'NA', which is not a number"),
        (arff("{1 '5%'}"), "line 7: 'b' has the value '5%'"),
        (arff("1,2,1,0\n1,2,0,2"), "line 8: 'l2' has the value '2', which is not among"),
        (arff("{}\n{1 2}", b="b {0,1}"), "line 8: 'b' has the value '2', which is not among"),
        (arff("1,w,1,0", b="b {x,y}"), "line 7: 'b' has the value 'w'.*'x', 'y'"),
        (arff("{4 1}"), "line 7: .*indices from 0 to 3"),
        (arff("{0 1,1 2"), "line 7: cannot read"),
        (arff("{0 1,0 2}"), "line 7: .*same index twice"),
        (arff("1,'2,1,0"), "line 7: .*quotes"),
        (arff("1,2,1,0,{-1}"), "line 7: .*not an instance weight"),
        (arff("{0 1},{nan}"), "line 7: .*not an instance weight"),
        (arff("1,2,1,"), "line 7: expected 4 values.*found 3"),
        (arff("1,,1,0"), "line 7: a value is empty"),
        (arff("1, ,2,1,0"), "line 7: a value is empty"),
        (arff(",2,1,0"), "line 7: a value is empty"),
        (arff("{0 1,,2 1}"), "line 7: a value is empty"),
        (arff("1,2,1,0", l1="l1 {0,1,2}"), "label 'l1' has the value '2'"),
        (arff("1,2,x,0", l1="l1 string"), "line 4: label 'l1' is a string"),
        (arff("2024,2,1,0", a="a date"), "line 7: 'a' has the value '2024'.*date format"),
        (arff("24,2,1,0", a="a date yy"), "line 2: the date format 'yy'"),
        (arff("1,2,1,0", b="b relational"), "line 3: .*'b' has the type 'relational'"),
        (arff("1,2,1,0", b="leaf size numeric"), "line 3: .*name with spaces needs quotes"),
        (arff("1,2,1,0", b="b"), "line 3: @attribute needs a name and a type"),
        (arff("1,2,1,0", b="b {" + "v," * 100), "line 3: the values of 'b'"),
        (arff("1,2,1,0", b="a numeric"), "line 3: .*'a' was already declared on line 2"),
        (arff("{}").replace("@attribute a", "attribute a"), "line 2: expected @attribute"),
        (arff("1,2,1,0").replace("@data\n", ""), "line 6: expected @attribute or @data"),
        (arff(""), "no rows"),
        ("", "not a complete ARFF file"),
    ],
    ids=lambda value: "" if "@relation" in value else value,
)
def test_errors_give_file_line_and_cause(load, text, message):
    with pytest.raises(ValueError, match=rf"f\.arff.*{message}"):
        load(text)


def test_messages_spell_out_control_characters(write):
    with pytest.raises(ValueError) as error:
        load_arff(write("f.arff", arff("x,2,1,0", a="'\x1b[2J' real")), label_count=2)
    assert str(error.value).isprintable()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(write, encoding):
    path = write("f.arff", arff("1,2,1,0", l1="música {0,1}"), encoding)
    with pytest.raises(ValueError, match=r"line \d: .*encoding="):
        load_arff(path, label_count=2)
    assert load_arff(path, label_count=2, encoding=encoding).label_names == ["música", "l2"]


def test_truncated_gzip(write):
    path = write("f.arff.gz", arff("1,2,1,0\n" * 100))
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(ValueError, match="not a complete gzip"):
        load_arff(path, label_count=2)


def wide(n_columns, n_rows, kind):
    header = "".join(f"@attribute a{i} {kind}\n" for i in range(n_columns))
    return f"@relation r\n{header}@attribute k {{0,1}}\n@attribute l {{0,1}}\n@data\n" + "".join(
        f"{{{row % n_columns} 1,{n_columns} 1}}\n" for row in range(n_rows)
    )


def test_a_wide_sparse_file_stays_sparse(load):
    text = wide(10_000, 5_000, "{0,1}")
    tracemalloc.start()
    try:
        X = load(text).X
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (X - sp.eye(5_000, 10_000)).count_nonzero() == 0
    assert peak < 40e6  # A dense table takes 400 MB.


def test_what_cannot_fit_is_refused(load, monkeypatch):
    monkeypatch.setattr("skml_ext._core.memory.available_bytes", lambda: 2**26)
    with pytest.raises(MemoryError, match="omitted values of 2,000 nominal"):
        load(wide(2_000, 2_000, "{1,0}"))


def test_backslashes_and_no_break_spaces_as_in_weka(load):
    declared = "b {'C:\\data','a\\\\b\\101',New\u00a0York,'?'}"
    rows = "1,'C:\\data',1,0\n1,New\u00a0York,1,0\n{1 New\u00a0York}\n1,'?',1,0\n1,?,1,0"
    X, _, names, _ = load(arff(rows, b=declared))
    assert names[1:] == ["b=C:data", "b=a\\bA", "b=New\u00a0York", "b=?"]
    assert X[:4, 1:].nonzero()[1].tolist() == [0, 2, 2, 3]
    assert np.isnan(X[4, 1:].toarray()).all()


@pytest.mark.parametrize("seed", range(20))
def test_random_files_read_as_liac_arff_reads_them(write, seed):
    liac, rng = pytest.importorskip("arff"), random.Random(seed)

    def word():
        return "w" + "".join(rng.choices([*"ab ,'\"%\t\\é?", "{ }"], k=rng.randrange(4))) + "z"

    nominal = list(dict.fromkeys(word() for _ in range(4)))
    attributes = [("n", "REAL"), ("c", nominal), ("s", "STRING"), ("l", ["0", "1"])]
    rows = [
        [
            rng.choice([None, rng.gauss(0, 1e3)]),
            rng.choice([None, *nominal]),
            word(),
            rng.choice("01"),
        ]
        for _ in range(10)
    ]
    if seed % 2:
        rows = [{i: v for i, v in enumerate(row) if i == 2 or rng.random() < 0.7} for row in rows]
    text = liac.dumps({"relation": "r", "attributes": attributes, "data": rows})
    X, y = load_table(write("f.arff", text), label_count=1)
    ours = [
        [None if pd.isna(v) else v for v in row]
        for row in zip(X.n, X.c, X.s, y.l.astype(str), strict=True)
    ]
    assert ours == liac.loads(text)["data"]
