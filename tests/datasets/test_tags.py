import csv
import io
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

from skml_ext.datasets import DataError, DataWarning, describe, load_csv, load_table


@pytest.fixture
def load(write):
    def load(cells, **options):
        text = io.StringIO()
        csv.writer(text).writerows([("a", "tags"), *enumerate(cells)])
        return load_csv(write("f.csv", text.getvalue()), labels="tags", **options)

    return load


@pytest.mark.parametrize(
    "cells",
    [
        ["<oak> <elm tree>", "", "<elm tree>"],
        ['["oak", "elm tree"]', "[]", '["elm tree"]'],
        ["('oak', 'elm tree')", "()", "('elm tree',)"],
        ["{'oak', 'elm tree'}", "set()", "{'elm tree'}"],
        ["['oak'\n 'elm tree']", "[]", "['elm tree']"],
        ["[np.str_('oak'), np.str_('elm tree')]", "[]", "[np.str_('elm tree')]"],
        ["array(['oak', 'elm tree'], dtype=object)", "[]", "array(['elm tree'], dtype='<U8')"],
        ["[u'oak', u'elm tree']", "[]", "[u'elm tree']"],
        ['{oak,"elm tree"}', "{}", '{"elm tree"}'],
        ["[oak, elm tree]", "[]", "[elm tree]"],
        ['c("oak", "elm tree")', "character(0)", "elm tree"],
        ['{"oak": true, "elm tree": true}', '{"oak": false}', '{"oak": 0, "elm tree": 1}'],
        ["[{'id': 1, 'name': 'oak'}, {'name': 'elm tree'}]", "[]", "{'id': 2, 'name': 'elm tree'}"],
        ['[{"label": "oak", "by": "me"}, {"label": "elm tree"}]', "[]", '["elm tree", null]'],
        ["[oak][elm tree]", "", "[elm tree]"],
        ["&lt;oak&gt;&lt;elm tree&gt;", "", "&lt;elm tree&gt;"],
        ["(oak, elm tree)", "()", "(elm tree)"],
        ["'oak', \"elm tree\"", "", "'elm tree'"],
        ["oak\nelm tree", "", "elm tree"],
        ["oak，elm tree", "", "elm tree"],
        ["oak، elm tree", "", "elm tree"],
        ["<oak>, <elm tree>", "", "<elm tree>"],
        ["[b'oak' b'elm tree']", "[]", "[b'elm tree']"],
        ["c('oak', 'elm tree')", "c()", "c('elm tree')"],
        ["WrappedArray(oak, elm tree)", "List()", "ArraySeq(elm tree)"],
        ["Index(['oak', 'elm tree'], dtype='object')", "[]", "Counter({'elm tree': 2})"],
    ],
    ids=lambda cells: cells[0],
)
def test_every_notation_gives_the_same_labels(load, cells):
    dataset = load(cells)
    assert dataset.label_names == ["elm tree", "oak"]
    assert dataset.y.tolist() == [[1, 1], [0, 0], [1, 0]]


@pytest.mark.parametrize(
    "form",
    [
        "[{}, {}, {}]",
        "[{} {} {}]",
        "[{}. {}. {}.]",
        "({}, {}, {})",
        "{},{},{}",
        "{}|{}|{}",
        "tensor([{}., {}., {}.])",
    ],
)
def test_lists_of_zeros_and_ones_are_indicators(load, form):
    rows = [[1, 0, 1], [0, 0, 0], [0, 1, 1]]
    dataset = load([form.format(*row) for row in rows])
    assert dataset.y.tolist() == rows
    assert dataset.label_names == ["tags_0", "tags_1", "tags_2"]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["[0, 1]", "[1]", "[2, 0]"], ["0", "1", "2"]),
        (["[3 17]", "[5]"], ["17", "3", "5"]),
        (["[a]|[b]", "[a]"], ["[a]", "[b]"]),
        (["[deleted]", "oak|elm", "elm"], ["[deleted]", "elm", "oak"]),
        (["<c++><c#>", "<.net>"], [".net", "c#", "c++"]),
        (["tcp/ip", "oak", "n/a-ish"], ["n/a-ish", "oak", "tcp/ip"]),
        (["Food (hot, cold), Travel", "Travel"], ["Food (hot, cold)", "Travel"]),
        (
            ['"Food, Drink",Travel', "Kids' TV, Men's"],
            ["Food, Drink", "Kids' TV", "Men's", "Travel"],
        ),
        (["B-PER", "I-PER", "B-LOC", "I-LOC"], ["B-LOC", "B-PER", "I-LOC", "I-PER"]),
        (["GO:1|GO:0", "GO:0"], ["GO:0", "GO:1"]),
        (["cs.AI", "cs.LG", "stat.AI"], ["cs.AI", "cs.LG", "stat.AI"]),
        (['7"|12"', '12"'], ['12"', '7"']),
        (["x", "y", "x"], ["x", "y"]),
        (["['it\\'s', \"a ] b\"]", "['1,5']"], ["1,5", "a ] b", "it's"]),
    ],
)
def test_names_stay_whole(load, cells, names):
    assert load(cells).label_names == names


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["['oak']", "['oak', 'el"], "line 3: .*not closed"),
        (["['oak']", "['oak', 'elm]"], "line 3: .*quotes"),
        (["[['oak'], ['elm']]"], "line 2: .*lists within a list"),
        (['[{"id": 1}]'], 'line 2: .*no "name"'),
        (['{"/m/07s9": "Drama", "/m/01jf": "Crime"}'], 'line 2: .*no "name"'),
        (["[1 0 ... 0 1]"], "line 2: .*cut short"),
        (["[0.2, 0.9]", "[0.7, 0.1]"], "line 2: .*only 0 and 1"),
        (["[1, 0, 1]", "[0, 0, 1]", "[1, 0]"], "line 4: .*one length"),
        (["oak+elm", "elm", "fir+oak"], "tag_separator='\\+'"),
        (["oak_elm", "elm", "fir_oak"], "tag_separator='_'"),
        (["[oak elm]", "[elm]", "[fir oak]"], "tag_separator=' '"),
        (["oak:0.9|elm:0.5", "elm:0.7"], "line 2: .*weights"),
        (['{"oak": 1, "elm": null}'], "line 2: .*no or unknown"),
        (["oak~elm", "elm", "fir~oak"], "tag_separator='~'"),
        (["oak・elm", "elm", "fir・oak"], "tag_separator='・'"),
        (["oak=yes;elm=no", "oak=no;elm=yes"], "line 2: .*weights"),
        (['{"oak": 0.9, "elm": 0.1}'], "line 2: .*scores"),
        (['{"oak": true, "elm": "no"}'], 'line 2: .*no "name"'),
        ([f'[{{"tag": "oak", "p": {p}}}, {{"tag": "elm"}}]' for p in (0, 1)], "line 2: .*weights"),
        (['"[""oak"", ""elm""]"', '"[""oak""]"'], "line 2: .*unknown kind of list"),
        (["[“oak”, “elm”]", "[“oak”]"], "line 2: .*unknown kind of list"),
        (["#oak #elm", "#elm"], "tag_separator="),
        (["['oak']", "[__import__('os').getpid(), 'elm']"], "line 3: "),
    ],
)
def test_an_unclear_form_is_refused_with_its_cause(load, cells, message):
    with pytest.raises(DataError, match=message):
        load(cells)


def test_the_advice_on_a_doubtful_separator_works(load):
    cells = ["oak/elm", "elm", "fir/oak"]
    with pytest.raises(DataError) as error:
        load(cells)
    assert error.value.options == ("tag_separator",)
    assert load(cells, tag_separator="/").label_names == ["elm", "fir", "oak"]
    assert load(cells, tag_separator="|").label_names == sorted(cells)


@pytest.mark.parametrize(("odd", "n_labels"), [("t1;t2", 31), ("t1|Food, Drink", 32)])
def test_one_cell_with_another_separator_stops_nothing(load, odd, n_labels):
    dataset = load([*(f"t{i}|t{i + 1}" for i in range(30)), odd])
    assert (len(dataset.label_names), dataset.y[-1].sum()) == (n_labels, 2)


@pytest.mark.parametrize("cells", [["a1|b1", "", "?"], ["['a1', 'b1']", "[]", ""]])
def test_missing_tags_are_unknown_and_not_absent(load, check, cells):
    with pytest.warns(DataWarning, match="line 4: the tags of 1 of 3 rows are missing"):
        check(load(cells), [[0], [1], [2]], [[1, 1], [0, 0], [None, None]])


@pytest.mark.parametrize("gap", [', "tags": null', ""])
def test_a_gap_among_lists_is_not_a_tag(write, gap):
    path = write("f.jsonl", f'{{"a": 1{gap}}}\n{{"a": 2, "tags": ["oak", "elm"]}}\n')
    assert load_table(path, labels="tags").y.to_dict("list") == {"elm": [0, 1], "oak": [0, 1]}


def test_a_blank_among_lists_of_zeros_and_ones_is_unknown(load, check):
    with pytest.warns(DataWarning, match="1 of 3 rows are missing"):
        check(load(["[1, 0]", "[0, 0]", ""]), [[0], [1], [2]], [[1, 0], [0, 0], [None, None]])


def test_memory_follows_the_tags_present(write):
    tags = np.random.default_rng(0).integers(5000, size=(8000, 3))
    path = write("f.csv", "a,tags\n" + "".join("1,t{}|t{}|t{}\n".format(*row) for row in tags))
    tracemalloc.start()
    try:
        dataset = load_csv(path, labels="tags")
        description = describe(dataset)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 15e6  # A dense y takes 320 MB.
    assert isinstance(dataset.y, sp.csr_matrix)
    assert {dataset.label_names[i] for i in dataset.y[7].indices} == {f"t{t}" for t in tags[7]}
    assert description.cardinality == np.mean([len(set(row)) for row in tags])
    assert (load_table(path, labels="tags").y.sparse.to_coo() != dataset.y).nnz == 0


@pytest.mark.parametrize("cell", ["[1, null, 0]", "[1.0, nan, 0.0]", "[ 1. nan  0.]", "1|?|0"])
def test_a_gap_among_indicators_is_unknown(load, check, cell):
    check(load([cell, "[0, 1, 1]"]), [[0], [1]], [[1, None, 0], [0, 1, 1]])
