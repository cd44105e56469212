import os
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skml_ext.datasets import DataError, DataWarning, iter_table, load, load_table, load_table_pair
from skml_ext.preprocessing import TableEncoder


def test_columns_and_ids_come_as_written(write):
    text = "id;size;code;note;tags\n007;1,5;01;90 min;a1|b1\n1.50;-;A2;;b1\nNA;2;3;Très, bien;\n"
    X, y = table = load_table(write("f.csv", text), labels="tags", id="id")
    assert (X.index.name, X.index.tolist()) == ("id", ["007", "1.50", "NA"])
    assert X.fillna(-1).to_dict("list") == {
        "size": [1.5, -1, 2],
        "code": ["01", "A2", "3"],
        "note": ["90 min", -1, "Très, bien"],
    }
    assert y.to_dict("list") == {"a1": [1, 0, 0], "b1": [1, 1, 0]}
    assert y.index.equals(X.index)
    assert table.needs_encoder


def test_without_labels_y_is_none(write):
    path = write("f.csv", "a,b\n1,2\n")
    assert load_table(path).y is None
    with pytest.raises(DataError, match="nothing says which") as error:
        load_table(path, require_labels=True)
    assert pickle.loads(pickle.dumps(error.value)).options == ("labels", "label_count")


def test_an_arff_table_keeps_strings_nominals_and_dates(write):
    text = (
        "@relation 'r: -C -1'\n@attribute n real\n@attribute s string\n@attribute c {z,a}\n"
        "@attribute d date yyyy-MM-dd\n@attribute l {0,1}\n@data\n"
        "0070,'two words',a,2024-01-31,1\n2,'?',?,?,0\n"
    )
    X, _ = load_table(write("f.arff", text), id="n")
    assert X.index.tolist() == ["0070", "2"]
    assert X.s.tolist() == ["two words", "?"]
    assert X.c.cat.categories.tolist() == ["z", "a"]
    assert X.d.tolist() == [pd.Timestamp("2024-01-31"), pd.NaT]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (
            'text\nhello\n\n"one, two"\nthree, four; five\n\n',
            ["hello", "", "one, two", "three, four; five"],
        ),
        ("text,n\nhello,1\n,\n\nbye,2\n,\n", ["hello", "", "bye"]),
    ],
    ids=["one column", "two columns"],
)
def test_a_new_row_without_values_keeps_its_place(write, text, rows):
    path = write("f.csv", text)
    for X in load_table(path).X, pd.concat(iter_table(path, chunk_rows=2)):
        assert X.text.fillna("").tolist() == rows
        assert X.index.tolist() == list(range(len(rows)))


def test_every_part_is_typed_as_the_whole_file_is(write):
    rows = [f"{i:03};{i};{i:02};;1" for i in range(150)] + ["x;0,5;A1;late words;2"]
    path = write("f.csv", "id;size;code;note;n\n" + "\n".join(rows))
    whole, parts = load_table(path, id="id").X, list(iter_table(path, id="id", chunk_rows=40))
    assert [len(part) for part in parts] == [40, 40, 40, 31]
    assert all(part.dtypes.equals(whole.dtypes) for part in parts)
    pd.testing.assert_frame_equal(pd.concat(parts), whole, check_index_type=False)
    assert (whole.code.iloc[7], whole["size"].iloc[-1]) == ("07", 0.5)


@pytest.mark.parametrize("bad", range(3, 7))
def test_a_long_row_is_caught_at_any_place_in_a_part(write, bad):
    rows = ["1,2,,3" if row == bad else "1,2" for row in range(-200, 9)]
    with pytest.raises(DataError, match=f"line {bad + 202}: expected 2 values"):
        list(iter_table(write("f.csv", "a,b\n" + "\n".join(rows)), chunk_rows=4))


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("f.csv", "id,text\n", "{0},word{0} and more\n"),
        ("f.jsonl", "", '{{"id": {0}, "text": "word{0}"}}\n'),
        (
            "f.arff",
            "@attribute id real\n@attribute text string\n@data\n",
            "{0},w{0}\n",
        ),
    ],
)
def test_reading_in_parts_takes_memory_that_does_not_grow(write, name, header, row):
    def peak(n_rows):
        path = write(name, header + "".join(map(row.format, range(n_rows))))
        tracemalloc.start()
        try:
            assert sum(map(len, iter_table(path, id="id", chunk_rows=1000))) == n_rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(12_000) < peak(3000) + 700_000  # The buffers of pandas fill up to 512 KiB.


def test_an_encoder_reads_new_rows_as_it_read_the_old(write):
    old = (
        "code;price;day;l\n007;1.234,50 €;31/01/2024;1\nA1;5,25 €;02/03/2024;0\n"
        "7;9 €;05/06/2024;0\n"
    )
    X, _ = load_table(write("old.csv", old + "012;2 €;01/01/2024;1\n"), labels="l")
    new, _ = load_table(write("new.csv", "day,Code,price\n02/03/2024,012,1.234 €\n"))
    encoder = TableEncoder(kinds={"code": "category"}).fit(X)
    same = pd.DataFrame({"code": ["012"], "price": [1234], "day": [pd.Timestamp("2024-03-02")]})
    np.testing.assert_array_equal(encoder.transform(new), encoder.transform(same))


def test_one_odd_cell_is_blamed_itself_and_stops_nothing(write):
    rows = [f"{i},{i} min,PG-{i % 2},2024-01-{i + 10},1" for i in range(20)]
    rows[7] = "oops,7 min,74 min,soon,1"
    with pytest.warns(DataWarning) as caught:
        dataset = load(write("f.csv", "n,length,rating,day,l\n" + "\n".join(rows)), label_count=1)
    assert [str(w.message).split("f.csv, ")[1] for w in caught] == [
        "line 9: column 'n' has 1 cell that is not a number, and read as missing: 'oops'.",
        "line 9: column 'day' has 1 cell that is not a date, and read as missing: 'soon'.",
    ]
    np.testing.assert_array_equal(dataset.X[7], [np.nan, 7, 1, 0, 0, np.nan])


def test_all_problems_are_listed_at_once(write):
    text = (
        "a,day,p,q\n1,01/02/2024,1,0\n2,5,1\nlow,03/04/2024,maybe,0\n"
        "3,1,2,3,4\nhigh,05/06/2024,0,7\n"
    )
    with pytest.raises(DataError) as error:
        load(write("f.csv", text), label_count=2)
    assert [line.split("f.csv, ")[1][:26] for line in str(error.value).splitlines()] == [
        "line 3: expected 4 values,",
        "line 5: expected 4 values,",
        "line 4: label 'p' has the ",
        "line 6: label 'q' has the ",
        "line 2: column 'a' holds 1",
        "line 2: in column 'day', '",
    ]
    assert error.value.options == ("categorical", "ignore", "day_first")


@pytest.mark.parametrize("name", ["id", "ID", "userId", "row_id", "Unnamed: 0", "index", "No."])
def test_row_numbers_are_not_a_feature(write, name):
    rows = "".join(f"{row + 5},{row % 2},1\n" for row in (3, 0, 2, 1))
    header = f"@relation r\n@attribute '{name}' real\n@attribute a real\n@attribute l real\n@data\n"
    for path in write("f.csv", f"{name},a,l\n{rows}"), write("f.arff", header + rows):
        with pytest.warns(DataWarning, match="it holds identifiers"):
            assert load(path, label_count=1).feature_names == ["a"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "cells"), [("shop_id", "1 1 2"), ("acid", "1 2 3"), ("index", "9 2 40")]
)
def test_other_whole_numbers_are(write, name, cells):
    text = f"{name},l\n" + "".join(f"{cell},1\n" for cell in cells.split())
    assert load(write("f.csv", text), label_count=1).feature_names == [name]


@pytest.mark.parametrize(
    ("name", "copies"), [("PMID", 1), ("S/N", 1), ("...1", 1), ("序号", 1), ("Case", 1), ("id", 2)]
)
def test_many_row_numbers_are_known_by_more_names(write, name, copies):
    rows = "".join(f"{row},{row % 2},1\n" for row in range(30)) * copies
    with pytest.warns(DataWarning, match="it holds identifiers"):
        assert load(write("f.csv", f"{name},a,l\n{rows}"), label_count=1).feature_names == ["a"]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("Tue Mar 05 13:10:00 +0100 2024", "2024-03-05 12:10"),
        ("Tue Mar  5 13:10:00 2024", "2024-03-05 13:10"),
        ("2024-03-05 13:10:00 EST", "2024-03-05 18:10"),
        ("05/Mar/2024:13:10:00 -0700", "2024-03-05 20:10"),
        ("March 5, 2024 at 1 PM", "2024-03-05 13:00"),
        ("20240305T131000", "2024-03-05 13:10"),
        ("03/2024", "2024-03-01"),
        ("1er août 2024", "2024-08-01"),
        *(
            (text, "2024-03-05")
            for text in [
                *("5th of March 2024", "5. März 2024", "5 de marzo de 2024", "2024-Mar-05"),
                *("2024년 3월 5일", "2024. 03. 05."),
            ]
        ),
    ],
)
def test_dates_as_programs_and_other_languages_write_them(write, text, moment):
    dataset = load(write("f.csv", f'seen,l\n"{text}",1\n1970-01-02,0\n'), label_count=1)
    assert dataset.X[:, 0].tolist() == [np.datetime64(moment, "s").astype(int), 86400]


def test_as_text_keeps_cells_that_look_like_numbers(write):
    path = write("f.csv", 'parts,pain,title,size\n"1,2",None,007,1.250\n')
    X, _ = load_table(path, as_text=["parts", "pain", "title", "absent"])
    assert X.to_numpy().tolist() == [["1,2", "None", "007", 1.25]]


@pytest.mark.parametrize("cells", [["8,5", "Jaws", "Heat"], ["1,2", "3,1,2", "2,3"]])
def test_a_title_or_a_list_does_not_set_the_decimal_mark(write, cells):
    X, _ = load_table(write("f.csv", "a,b\n" + "".join(f'"{cell}",1.250\n' for cell in cells)))
    assert X.to_dict("list") == {"a": cells, "b": [1.25] * 3}


@pytest.mark.parametrize(("cell", "number"), [("1.200", 1200), ("1,200", 1.2), ("1.25", 1.25)])
def test_a_test_file_that_does_not_tell_has_the_training_files_mark(write, cell, number):
    train, test = write("a.csv", 'a,l\n"1.200,5",1\n'), write("b.csv", f'a,l\n"{cell}",1\n')
    assert load_table_pair(train, test, labels="l")[1].X.a.tolist() == [number]


@pytest.mark.parametrize(
    ("rows", "texts"),
    [
        ('"Hi\t1\nplain\t0\nbye"\t1\n', ['"Hi', "plain", 'bye"']),
        ('"Hi\nplain\tbye"\t1\n', ["Hi\nplain\tbye"]),
    ],
)
def test_stray_quotes_between_tabs_lose_no_rows(write, rows, texts):
    assert load_table(write("f.tsv", "text\tl\n" + rows), labels="l").X.text.tolist() == texts


def test_the_netflix_catalogue_needs_only_its_labels_and_ids():
    folder = Path(os.environ.get("SKML_EXT_MORE_DATA", "absent"))
    if not (folder / "netflix-train.csv.gz").exists():
        pytest.skip("SKML_EXT_MORE_DATA has no netflix")
    paths = (folder / f"netflix-{part}.csv.gz" for part in ("train", "test"))
    train, test = load_table_pair(*paths, labels="listed_in", id="show_id")
    assert (train.X.shape, test.y.shape) == ((7046, 10), (1761, 42))
    with pytest.warns(DataWarning, match="left out"):
        names = train.encode().feature_names
    assert {"date_added", "duration (min)", "rating=PG-13", "country=India"} <= set(names)


def test_tab_separated_text_may_have_no_quoting(write):
    path = write("f.tsv", 'text\tl\n"So it starts\t1\nand "goes" on\t0\n')
    for X in load_table(path, labels="l").X, next(iter_table(path, labels="l")):
        assert X.text.tolist() == ['"So it starts', 'and "goes" on']
