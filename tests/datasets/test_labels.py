import pickle

import numpy as np
import pytest

from skml_ext.datasets import DataError, describe, load, load_hierarchy, load_pair, load_table

N = None


def csv(rows):
    return "a,p,q\n" + "".join(f"{i},{row}\n" for i, row in enumerate(rows.split()))


@pytest.mark.parametrize(
    ("rows", "y"),
    [
        ("+1,-1 -1,1.0 ,-1", [[1, 0], [0, 1], [N, 0]]),
        ("✓, ,✔️ X,-", [[1, 0], [0, 1], [1, 0]]),
        ("1, ,1 1,1", [[1, 0], [0, 1], [1, 1]]),
        ("yes, ,yes ,", [[1, 0], [0, 1], [0, 0]]),
        ("p, ,q p,q", [[1, 0], [0, 1], [1, 1]]),
        ("1, ,1 ?,1", [[1, 0], [0, 1], [N, 1]]),
        ("1, 0,1 ,1", [[1, N], [0, 1], [N, 1]]),
        ("x,0 ,1 x,", [[1, 0], [0, 1], [1, N]]),
        ("NA,no n/a,yes 1,-", [[N, 0], [N, 1], [1, N]]),
    ],
)
def test_marks_signs_and_unknowns(write, check, rows, y):
    check(load(write("f.csv", csv(rows)), label_count=2), [[0], [1], [2]], y)


def test_minus_one_beside_zero_is_not_guessed(write):
    with pytest.raises(DataError, match=r"line 3: label 'q'.*could mean no or unknown"):
        load(write("f.csv", csv("1,0 0,-1")), label_count=2)


def test_a_test_files_blanks_mean_what_the_training_files_do(write):
    _, test = load_pair(write("a.csv", csv("1,0 0,1")), write("b.csv", csv("1, ,1")), label_count=2)
    np.testing.assert_array_equal(test.y, [[1, np.nan], [np.nan, 1]])


def test_describe_counts_unknowns_and_the_files_own_gaps(write):
    path = write("f.csv", "c,p,q\nred,1,\n,0,0\nblue,0,?\ngreen,1,1\n")
    for source in load(path, label_count=2), load_table(path, label_count=2):
        for found in describe(source), describe(load_table(path, label_count=2)[:2]):
            assert (found.n_missing_values, found.missing_by_column) == (1, {"c": 1})
            assert (found.n_unknown_labels, found.unknown_shares) == (2, {"q": 0.5})
            assert (found.density, found.n_empty_rows) == (0.5, 1)
    assert found.column_kinds == {"c": "category"}


def test_instance_weights(write):
    header = "@relation 'r: -C -1'\n@attribute a real\n@attribute l {0,1}\n@data\n"
    path = write("f.arff", header + "1,1,{0.5}\n{0 2} {3}\n3,0\n{},{0}\n")
    dataset = load(path)
    assert len(dataset) == 4
    for source in dataset, load_table(path), pickle.loads(pickle.dumps(dataset)):
        assert source.sample_weight.tolist() == [0.5, 3, 1, 0]
    assert load(write("g.arff", header + "1,1,{1}\n")).sample_weight is None


def clus(declared, *cells):
    header = f"@relation r\n@attribute a real\n@attribute class hierarchical {declared}\n@data\n"
    return header + "".join(f"1,{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("text", "parents", "y"),
    [
        (
            clus("1,1/2,1/2/3,4", "1/2/3", "4@1", "?", "none"),
            {"1": [], "1/2": ["1"], "1/2/3": ["1/2"], "4": []},
            [[1, 1, 1, 0], [1, 0, 0, 1], [N] * 4, [0] * 4],
        ),
        (clus("a/x,b/x", "b/x"), {"a": [], "a/x": ["a"], "b": [], "b/x": ["b"]}, [[0, 0, 1, 1]]),
        (
            clus("root/a,root/b,a/c,b/c,c/d", "d", "b"),
            {"a": [], "b": [], "c": ["a", "b"], "d": ["c"]},
            [[1, 1, 1, 1], [0, 1, 0, 0]],
        ),
    ],
    ids=["tree", "tree of two levels", "graph"],
)
def test_a_clus_label_implies_its_ancestors(write, check, text, parents, y):
    path = write("f.arff.gz", text)
    dataset = load(path)
    check(dataset, [[1]] * len(y), y)
    assert dataset.label_names == list(parents)
    assert dataset.parents == load_table(path).parents == load_hierarchy(path) == parents
    assert load_pair(path, path)[1].parents == parents


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (clus("root/a,a/b,b/a", "a"), "line 3: the hierarchy has a cycle: 'a', 'b'"),
        (clus("1,1/2", "1", "1/3"), "line 6: the label '1/3' is not in the hierarchy"),
    ],
)
def test_a_bad_hierarchy(write, text, message):
    with pytest.raises(DataError, match=message):
        load(write("f.arff", text))


def test_mulans_nested_xml(write):
    xml = write(
        "f.xml",
        '<labels xmlns="http://mulan.sourceforge.net/labels">'
        '<label name="q"><label name="p"/></label></labels>',
    )
    path = write("f-train.csv", csv("1,1 0,1"))
    assert load_hierarchy(xml) == load(path).parents == {"p": ["q"], "q": []}
    write("f.xml", '<labels><label name="p"/><label name="q"/></labels>')
    assert load(path).parents is None
