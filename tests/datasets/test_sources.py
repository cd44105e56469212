import subprocess
import sys

import pytest

from skml_ext.datasets import load, load_pair

ARFF = "@relation r\n@attribute c {}\n@attribute l {{0,1}}\n@data\n{},1\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [("f.ARFF.GZ", ARFF.format("real", 2)), ("f.Csv", "c,l\n2,1\n"), ("f.tsv.gz", "c\tl\n2\t1\n")],
)
def test_the_suffix_picks_the_reader(write, check, name, text):
    check(load(str(write(name, text)), label_count=1), [[2]], [[1]])


def test_unknown_sources(write):
    with pytest.raises(FileNotFoundError, match=r"no file yeest.*yeast"):
        load("yeest")
    with pytest.raises(ValueError, match=r"f\.docx: expected a file ending in \.arff"):
        load(write("f.docx", ""))


def test_a_name_twice_is_its_split(write):
    assert [len(part.y) for part in load_pair("yeast", "Yeast")] == [1500, 917]
    with pytest.raises(ValueError, match="give two files"):
        load_pair("yeast", write("f.csv", ""))


def test_a_csv_pair_has_the_training_files_columns_and_the_tags_of_both(write, check):
    train, test = load_pair(
        write("train.csv", "a,colour,sex,tags\n0.5,red,f,x|y\n2,green,m,x\n"),
        write("test.csv", "Tags;sex;colour;A\nz;;RED;1,5\ny;;blue;\n"),
        label_count=1,
    )
    assert train[2:] == test[2:]
    assert train.feature_names == ["a", "colour=red", "sex=m"]
    assert train.label_names == ["x", "y", "z"]
    check(train, [[0.5, 1, 0], [2, 0, 1]], [[1, 1, 0], [1, 0, 0]])
    check(test, [[1.5, 1, None], [None, 0, None]], [[0, 0, 1], [0, 1, 0]])


def test_an_arff_pair_that_declares_values_in_another_order(write, check):
    write("train.xml", '<labels><label name="l"/></labels>')
    train, test = load_pair(
        write("train.arff", ARFF.format("{x,y}", "y")),
        write("test.arff", ARFF.format("{y,x}", "y")),
    )
    assert train.feature_names == test.feature_names == ["c=y"]
    check(test, [[1]], [[1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,k,l\n1,0,1\n", "column 'b' of .*train.csv is not in this file"),
        ("a,b,c,k,l\n1,2,3,0,1\n", "column 'c' is not in"),
        ("a,b,k,l\n1,big,0,1\n", "column 'b' holds categories here, but numbers"),
        ("a,b,k,m\n1,2,0,1\n", "label 'l' is not among"),
    ],
)
def test_a_real_mismatch_names_the_column(write, text, message):
    with pytest.raises(ValueError, match=message):
        load_pair(write("train.csv", "a,b,k,l\n1,2,0,1\n"), write("test.csv", text), label_count=2)


def test_the_import_needs_no_optional_package():
    code = "import sys; sys.modules.update(openpyxl=None, pooch=None); import skml_ext.datasets"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
