import numpy as np
import pandas as pd
import pytest

from skml_ext.datasets import load_csv

CLEAN = "weight,colour,l1,l2\n1.5,red,1,0\n1234.25,green,0,1\n,blue,1,1\n-2,red,0,0\n"
X = [[1.5, 0, 0, 1], [1234.25, 0, 1, 0], [None, 1, 0, 0], [-2, 0, 0, 1]]
Y = [[1, 0], [0, 1], [1, 1], [0, 0]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("1234.25", '"1234,25"'),
    "thousands": CLEAN.replace("1234", '"1,234').replace(".25", '.25"'),
    "german thousands": GERMAN.replace("1234", "1.234"),
    "french thousands": GERMAN.replace("1234", "1\u202f234"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "padded": CLEAN.replace(",", " , "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Survey\n\n" + CLEAN,
    "title with commas": "Survey, May, 2024\n" + CLEAN,
    "long title": "Survey of A, B, C, D and E, in kg\nMade on, by hand, 2024\n" + CLEAN,
    "padded title": "Survey;;;\n;;;\n" + GERMAN,
    "comments": "# by hand, twice\n# in kg\n" + CLEAN,
    "excel hint": "sep=;\n" + GERMAN,
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after rows": CLEAN.replace("\n", ",\n").replace("l2,", "l2"),
    "words": CLEAN.replace(",1,0", ",Yes,no").replace(",0,1", ",FALSE,true"),
    "booleans": CLEAN.replace(",1", ",True").replace(",0", ",False"),
    "floats": CLEAN.replace(",1", ",1.0").replace(",0", ",0.0"),
    "letter case": CLEAN.replace("-2,red", "-2,RED"),
    "full stop": CLEAN.replace("-2,red", "-2,red."),
    "full width": CLEAN.replace("-2,red", "-2,ｒｅｄ"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    **{f"gap {gap}": CLEAN.replace(",blue", f"{gap},blue") for gap in ["?", "NA", "-", "None"]},
}


@pytest.fixture
def load(write):
    return lambda text, **options: load_csv(write("f.csv", text), **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{"label_count": 2}, {"labels": ["L2", "l1"]}])
@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_one_result(load, check, form, options):
    dataset = load(SAVED_AS[form], **options)
    check(dataset, X, Y)
    assert dataset.feature_names == ["weight", "colour=blue", "colour=green", "colour=red"]
    assert dataset.label_names == ["l1", "l2"]


def test_what_pandas_writes_comes_back(tmp_path):
    values = np.random.default_rng(0).normal(size=(300, 3))
    pd.DataFrame(values).assign(k=values[:, 0] > 0, l=1).to_csv(tmp_path / "f.csv.gz")
    with pytest.warns(UserWarning, match="row index"):
        dataset = load_csv(tmp_path / "f.csv.gz", label_count=2)
    np.testing.assert_array_equal(dataset.X, values)
    np.testing.assert_array_equal(dataset.y[:, 0], values[:, 0] > 0)


def test_commas_in_the_names_of_a_semicolon_file(load, check):
    check(load("mass, kg;size, m;l\n1,5;2,5;1\n", label_count=1), [[1.5, 2.5]], [[1]])


def test_a_decimal_comma_far_down(load):
    assert load("a;k;l\n" + "1;0;1\n" * 300 + "0,5;1;1\n", label_count=2).X[-1, 0] == 0.5


@pytest.mark.parametrize("text", ["a;l\n1,234;1\n", "a;l\n1.234;1\n", 'a,l\n"1,234",1\n'])
def test_an_ambiguous_number_needs_decimal(load, text):
    with pytest.raises(ValueError, match=r"line 2: '1.234' in column 'a'.*decimal="):
        load(text, label_count=1)
    assert {load(text, label_count=1, decimal=mark).X[0, 0] for mark in ".,"} == {1.234, 1234}


@pytest.mark.parametrize(
    "cells",
    [
        "1 2 oops",
        "1 many many",
    ],
)
def test_numbers_become_categories_only_when_asked(load, cells):
    text = "a,k,l\n" + "".join(f"{cell},0,1\n" for cell in cells.split())
    with pytest.raises(ValueError, match=r"line \d: column 'a'.*categorical=\['a'\]"):
        load(text, label_count=2)
    assert all(name.startswith("a=") for name in load(text, label_count=2, categorical="a")[2])


def test_kinds_of_feature(load, check):
    text = "day,sex,owner,gene,l\n1970-01-02,f,no,AA,1\n1970-01-01 00:01,m,No,Aa,0\n,,no,aa,0\n"
    dataset = load(text, label_count=1)
    assert dataset.feature_names == ["day", "sex=m", "owner=yes", "gene=AA", "gene=Aa", "gene=aa"]
    expected = [[86400, 0, 0, 1, 0, 0], [60, 1, 0, 0, 1, 0], [None, None, 0, 0, 0, 1]]
    check(dataset, expected, [[1], [0], [0]])


@pytest.mark.parametrize(("name", "n_rows"), [("gene_id", 3), ("remark", 12)])
def test_identifiers_are_left_out(load, name, n_rows):
    text = f"{name},a,l\n" + "".join(f"g{row},{row},1\n" for row in range(n_rows))
    with pytest.warns(UserWarning, match=f"left out '{name}'"):
        assert load(text, label_count=1).feature_names == ["a"]
    assert load(text, label_count=1, categorical=name).X.shape == (n_rows, n_rows + 1)


def test_a_file_without_a_header(load, check):
    with pytest.raises(ValueError, match=r"line 1: .*header=False"):
        load("1,2,1,0\n3,4,0,1\n", label_count=2)
    check(load("1,2,1,0\n3,4,0,1\n", label_count=2, header=False), [[1, 2], [3, 4]], Y[:2])
    check(load("0,1,2,3\n3,4,0,1\n", label_count=2, header=True), [[3, 4]], [[0, 1]])


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["rock|pop", "", "jazz|pop"], {}),
        (["rock; Pop;", " ", "pop;jazz;pop"], {}),
        (['"rock, pop"', "", '"jazz,pop"'], {}),
        (["\"['rock', 'pop']\"", "[]", "\"['jazz', 'pop']\""], {}),
        (["rock pop", "", "jazz  pop"], {"tag_separator": " "}),
    ],
)
def test_tags(load, check, cells, options):
    text = "a,tags\n" + "".join(f"{row},{cell}\n\n" for row, cell in enumerate(cells))
    dataset = load(text, labels="tags", **options)
    check(dataset, [[0], [1], [2]], [[0, 1, 1], [0, 0, 0], [1, 1, 0]])
    assert dataset.label_names == ["jazz", "pop", "rock"]


def test_numbered_tags_keep_their_spelling(load):
    assert load("a,tags\n1,1.10|07\n2,1.1\n", labels="tags").label_names == ["07", "1.1", "1.10"]


@pytest.mark.parametrize(
    ("text", "label_count", "message"),
    [
        ("Title\n\na,k,l\n1,1,0\n\n2,5,1\n", 2, "line 6: label 'k' has the value 5"),
        ('a,k,l\n"two\nlines",1,0\nx,maybe,1\n', 2, "line 4: label 'k' has the value 'maybe'"),
        ("a,height,l\n1,2.7,0\n", 2, "line 2: label 'height' has the value 2.7"),
        ("a,height\n1,2.7\n", 1, "line 2: label 'height' has the value '2.7'"),
        ("a,l\n1,yes\n2,no\n3,mabye\n", 1, "line 4: label 'l' has the value 'mabye'"),
        ("a,b,tags\n1,2,x\n1,2\n3,4,y\n", 1, "line 3: expected 3 values.*found 2"),
        ("a,k,l\n1,5,1,0\n1,1,0\n2,1,0\n", 2, "line 2: expected 3 values.*found 4"),
        ("a,k,l\n1,5,1,0\n2,5,1,0\n", 2, "line 2: expected 3 values.*found 4"),
        ("a,k,l\n" + "1,1,0\n" * 200 + "1,5,1,0\n", 2, "line 202: expected 3 values"),
        ('a,k,l\n1,1,0\n"2,1,0\n3,1,0\n', 2, "line 3: .*quote"),
        ("a,a,l\n1,2,1\n", 1, "line 1: the header names 'a' more than once"),
        ("a,,k,l\n1,2,1,0\n", 2, "line 1: column 2 has values, but no name"),
        ("a,tags\n1,x|y\n2,x;y\n3,z\n", 1, "tag_separator="),
        ("a,tags\n1,x y\n2,z\n", 1, "tag_separator=' '"),
        ("id,a,tags\ng,1,x\nh,2,y\nTotal,3,\n", 1, "line 4: the last row, 'Total'"),
        ("a,k,l\n1,1,0\n", None, "label_count"),
        ("a k l\n1 1 0\n", 2, "pass separator"),
        ("a,k,l\n", 2, "no rows"),
        ("\n", 2, "empty"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_give_file_line_and_cause(load, text, label_count, message):
    with pytest.raises(ValueError, match=rf"f\.csv.*{message}"):
        load(text, label_count=label_count)


@pytest.mark.parametrize(
    "option", [{"separator": "::"}, {"decimal": ";"}, {"header": 0}, {"tag_separator": "|"}]
)
def test_bad_options_are_named(load, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        load(CLEAN, label_count=2, **option)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$5", "-$6.50", "($1,200)"], [5, -6.5, -1200]),
        (["5%", "6.5 %", "7"], [5, 6.5, 7]),
        (["1,5 kg", "2 KG", "3kg"], [1.5, 2, 3]),
        (["１.５", "2-", "1,23,456.5"], [1.5, -2, 123456.5]),
        (["1h 30m", "45 min", "2 hr 5 mins"], [90, 45, 125]),
        (["1:30", "12:15 am", "1:00 PM"], [1.5, 0.25, 13]),
        (["January 2, 1970", "3-Jan-70", "Sun, 4 Jan 1970 00:00:01 GMT"], [86400, 172800, 259201]),
        (["02/01/1970", "13/01/1970", "1970/1/1 1:00 AM"], [86400, 1036800, 3600]),
        (["01/02/1970", "01/13/1970", "1970-01-01T01:00+01:00"], [86400, 1036800, 0]),
        (["02.01.1970", "3.1.1970", "Feb 1970"], [86400, 172800, 2678400]),
    ],
    ids=lambda value: str(value[0]),
)
def test_amounts_and_dates_are_numbers(load, cells, numbers):
    dataset = load("a,l\n" + "".join(f'"{cell}",1\n' for cell in cells), label_count=1)
    assert (dataset.feature_names, dataset.X.ravel().tolist()) == (["a"], numbers)


def test_a_spreadsheets_day_numbers_are_dates(load):
    assert load("due date,l\n25570,1\n", label_count=1).X[0, 0] == 86400


def test_an_ambiguous_date_needs_day_first(load):
    text = "a,l\n01/02/1970,1\n"
    with pytest.raises(ValueError, match=r"line 2: .*'01/02/1970'.*day_first="):
        load(text, label_count=1)
    days = [load(text, label_count=1, day_first=first).X[0, 0] / 86400 for first in (True, False)]
    assert days == [31, 1]


def test_a_very_long_cell(load):
    with pytest.warns(UserWarning, match="left out 'text'"):
        dataset = load(
            f'text,a,l\n"{"word, " * 30_000}",1,1\nsome more words here,2,\n', label_count=1
        )
    assert dataset.X.tolist() == [[1], [2]]


def test_a_stray_quote_does_not_swallow_rows(load):
    with pytest.raises(ValueError, match="line 2: a quote on this line is not closed"):
        load('l,text\n1,"so it starts\n0,and on\n1,he said "no" twice\n0,end\n', labels="l")


def test_a_row_of_units_and_a_repeated_header_are_not_rows(load, check):
    with pytest.warns(UserWarning, match="line 2: left out this row"):
        check(load(CLEAN.replace("l2\n", "l2\nkg,,-,-\n"), label_count=2), X, Y)
    check(load(CLEAN + CLEAN, label_count=2), X + X, Y + Y)
