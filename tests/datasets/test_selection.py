import pytest

from skml_ext.datasets import load_arff


@pytest.fixture
def flags(write):
    """A file in which any column could be a label."""

    def flags(name="f.arff", relation="r"):
        header = "".join(f"@attribute {column} {{0,1}}\n" for column in "abcd")
        return write(name, f"@relation {relation}\n{header}@data\n1,0,0,1\n")

    return flags


def xml(*names):
    return "<labels>" + "".join(f'<label name="{name}"/>' for name in names) + "</labels>"


@pytest.mark.parametrize(
    ("relation", "options", "labels"),
    [
        ("r", {"label_count": 1}, "d"),
        ("r", {"label_count": 2, "label_location": "start"}, "ab"),
        ("r", {"label_count": 2, "ignore": "d"}, "bc"),
        ("r", {"labels": ["c", "A"]}, "ac"),
        ("r", {"labels": "b"}, "b"),
        ('"r: -C 3"', {}, "abc"),
        ("'r:-C -1'", {}, "d"),
        ("'r: -c 2'", {}, "ab"),
        ("'r: -C 2-weka.filters.unsupervised.instance.Randomize-S42'", {}, "ab"),
        ("'r: -C 2'", {"label_count": 2}, "ab"),
        ("'r: -C 2'", {"label_count": 1}, "a"),
        ("'r: -C 2'", {"label_count": 2, "label_location": "end"}, "cd"),
    ],
)
def test_which_columns_are_labels(flags, relation, options, labels):
    assert load_arff(flags(relation=relation), **options).label_names == list(labels)


@pytest.mark.parametrize(
    "name", ["my.set.arff", "my.set-test.arff.gz", "My.Set_TRAIN.ARFF", "my.set-train3.arff"]
)
def test_the_xml_beside_a_file_goes_before_the_relation(flags, write, name):
    write("my.set.xml", xml("d", "b"))
    path = flags(name, "'r: -C 2'")
    assert load_arff(path).label_names == ["b", "d"]
    assert load_arff(path, label_count=2).label_names == ["b", "d"]


def test_an_xml_elsewhere(flags, write):
    path = write("other.XML", xml("c"))
    assert load_arff(flags(), labels=path).label_names == ["c"]
    assert load_arff(flags(), labels=str(path)).label_names == ["c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (xml("a", "e"), "f.xml 'e' is not among"),
        (xml(), "<label name"),
        ("<labels>", "well-formed"),
    ],
)
def test_a_bad_xml(flags, write, text, message):
    write("f.xml", text)
    with pytest.raises(ValueError, match=message):
        load_arff(flags())


@pytest.mark.parametrize(
    ("relation", "options", "message"),
    [
        ("'r: -C 2-weka.filters.unsupervised.attribute.Reorder-R3,4,1,2'", {}, "reordered"),
        ("'r: -C 9'", {}, "-C 9 leaves no features"),
        ("r-Filter-C2", {}, "label_count"),
        ("r", {"label_count": 4}, "leaves no features"),
        ("r", {"label_count": 0}, "above 0"),
        ("r", {"label_count": 1.5}, "whole number"),
        ("r", {"label_count": 1, "label_location": "left"}, "'start' or 'end'"),
        ("r", {"labels": 2}, "goes in label_count"),
        ("r", {"labels": ["a", "a"]}, "more than once"),
        ("r", {"labels": ["a"], "label_count": 2}, "label_count is 2"),
        ("r", {"labels": list("abcd")}, "no column is left"),
        ("r", {"labels": "a", "ignore": "a"}, "leaves no labels"),
        ("r", {"labels": "a", "ignore": "z"}, "'z' is not among"),
    ],
)
def test_unclear_choices_are_refused(flags, relation, options, message):
    with pytest.raises(ValueError, match=message):
        load_arff(flags(relation=relation), **options)
