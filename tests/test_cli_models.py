import csv
import gzip
import io
import json
import re

import numpy as np
import pandas as pd
import pytest

from skml_ext import LinearBR, MLkNN, TableClassifier, metrics
from skml_ext.cli import main
from skml_ext.datasets import load_table
from skml_ext.persistence import load_model, save_model

FILLER = ["the", "my", "please", "today", "again", "app", "it", "is", "was", "very", "help", "now"]
CUES = {"billing": "refund", "bug": "crash", "<b>[red]&": "markup"}
QUICK = ["--method", "linearbr"]


def tickets(n_rows=160, seed=0):
    rng = np.random.default_rng(seed)
    tags = [[tag for tag in CUES if rng.random() < 0.4] or ["bug"] for _ in range(n_rows)]
    words = [rng.permutation([*rng.choice(FILLER, 6), *map(CUES.get, row)]) for row in tags]
    ids = [f"{i:03}" for i in range(n_rows)]
    return pd.DataFrame({"ticket": ids, "text": map(" ".join, words), "tags": map("|".join, tags)})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tickets().to_csv(folder / "train.csv", index=False)
    options = ["--labels", "tags", "--id", "ticket", "--out", str(folder / "model.skml")]
    assert main(["fit", str(folder / "train.csv"), *options, *QUICK]) == 0
    return folder / "model.skml"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tickets(40, seed=1).to_csv("new.csv", index=False)

    def run(*arguments, status=0):
        found, (out, err) = main(list(map(str, arguments))), capsys.readouterr()
        assert found == status, err
        return err if status else out

    return run


def lines(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def sets(cells):
    return [set(cell.split("|")) - {""} for cell in cells]


def test_fit_shows_columns_and_quality(run):
    options = ["--labels", "tags", "--metric", "example_f1", "--column", "text=category"]
    shown = run("fit", "new.csv", *options, "--out", "m.skml", *QUICK)
    assert re.search(r"text +category", shown)
    assert re.search(r"Example F1 +0\.\d{3}", shown)
    assert load_model("m.skml").estimator_.threshold == "example_f1"


def test_predict_keeps_ids_and_order_in_any_chunks(run, model, monkeypatch):
    whole, new = run("predict", model, "new.csv", "--scores"), tickets(40, seed=1)
    header, *rows = lines(whole)
    assert header == ["ticket", "labels", *sorted(CUES)]
    assert [row[0] for row in rows] == new.ticket.tolist()
    assert sets(row[1] for row in rows) == sets(new.tags)
    expected = load_model(model).predict_proba(load_table("new.csv", id="ticket").X)
    assert np.array(rows)[:, 2:].astype(float) == pytest.approx(expected, rel=1e-5)
    monkeypatch.setattr("skml_ext._core.threads.RowCost.block_rows", 7)
    new[["text", "ticket"]].to_csv("bare.csv", index=False)
    run("predict", model, "bare.csv", "--scores", "--out", "out.csv.gz")
    with gzip.open("out.csv.gz", "rt") as file:
        assert file.read() == whole


def test_top_k_and_explanations(run, model):
    _, *rows = lines(run("predict", model, "new.csv", "--top-k", 2, "--explain"))
    for (_, labels, explanation), tags in zip(rows, sets(tickets(40, seed=1).tags), strict=True):
        assert len(labels.split("|")) == 2
        assert labels.split("|")[0] in tags
        for tag in tags.intersection(labels.split("|")):
            assert f"{tag} ({CUES[tag]}" in explanation


def test_a_file_with_no_ids_keeps_its_empty_rows(run, model, tmp_path):
    (tmp_path / "texts.csv").write_text("text\na refund, please\n\nnever seen ❄\n", "utf-8")
    header, *rows = lines(run("predict", model, "texts.csv"))
    assert (header, len(rows)) == (["labels"], 3)
    assert "billing" in rows[0][0]
    assert "'key'" in run("predict", model, "new.csv", "--id", "key", status=2)


def test_ids_stay_as_written_but_never_run(run, model):
    plain = ["007", "1e5", "1.50", "NA", "-5", "-x9_Z", "a,b", "two\nlines", "é", "007", ""]
    formulas = ["=1+1", "@SUM(A1)", "+cmd|' /c'!A0", "-2+3"]
    pd.DataFrame({"ticket": plain + formulas, "text": "crash"}).to_csv("odd.csv", index=False)
    ids = [row[0] for row in lines(run("predict", model, "odd.csv"))[1:]]
    assert ids == plain + [f"'{formula}" for formula in formulas]


def test_no_file_is_lost(run, model, tmp_path, monkeypatch):
    (tmp_path / "out.csv").write_text("kept")
    (tmp_path / "labels.csv").write_text("kept")
    (tmp_path / "m.skml").write_bytes(model.read_bytes())
    (tmp_path / "wrong.csv").write_text("ticket,subject,size\n1,crash,3\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    fit = ["fit", "new.csv", "--labels", "tags", *QUICK, "--out"]
    assert "not a model" in run(*fit, "out.csv", status=2)
    assert "missing or read-only" in run(*fit, "no/m.skml", status=2)
    assert "is the data" in run("predict", model, "new.csv", "--out", "new.csv", status=2)
    assert "is a model" in run("predict", model, "new.csv", "--out", "m.skml", status=2)
    assert "'text'" in run("predict", model, "wrong.csv", "--out", "out.csv", status=2)
    assert "not from `evaluate`" in run("evaluate", model, "new.csv", "--out", ".", status=2)

    def fill_the_disk(*_, **__):
        raise OSError("No space left")

    monkeypatch.setattr("skml_ext.persistence.write_array", fill_the_disk)
    assert "No space left" in run(*fit, "m.skml", status=2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "br(sklearn.svm.SVC)"], "only this package's methods, not SVC"),
        (["--method", "neuralclassifier"], "br(neuralclassifier)"),
        (["--metric", "f2"], "Choose from"),
        (["--column", "text"], "NAME=KIND"),
        (["--labels", "tags", "--column", "txet=text"], "names 'txet'"),
        ([], "--labels"),
    ],
)
def test_fit_names_a_wrong_option(run, options, message):
    assert message in run("fit", "new.csv", "--out", "m.skml", *options, status=2)


def test_evaluate_finds_planted_mistakes(run, model, tmp_path):
    new = tickets(60, seed=2)
    planted = new.index[new.tags == "billing"][:3]
    new.loc[planted, "tags"] = "<b>[red]&"
    new.loc[planted[0], "text"] += " <script>\x1b[2J"
    new.loc[0, "tags"] += "|unheard"
    new.to_csv("test.csv", index=False)
    for _ in range(2):
        shown = run("evaluate", model, "test.csv", "--out", "report")
    assert "<b>[red]& → billing" in shown and "'unheard'" in shown and "\x1b" not in shown
    page = (tmp_path / "report" / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and "<b>" not in page
    X, y = load_table("test.csv", labels="tags", id="ticket")
    expected = metrics.f1_micro(y[sorted(CUES)], load_model(model).predict(X))
    assert pd.read_csv("report/metrics.csv", index_col=0).value.f1_micro == pytest.approx(expected)
    assert pd.read_csv("report/labels.csv").f1.is_monotonic_increasing
    assert set(pd.read_csv("report/doubts.csv", dtype=str).id[:3]) == set(new.ticket[planted])


def test_evaluate_notices_training_rows(run, model):
    assert "100% of these rows have a copy" in run("evaluate", model, model.with_name("train.csv"))
    assert "have a copy" not in run("evaluate", model, "new.csv")


def write_arff(path, labels, rows):
    header = ["@relation r", "@attribute a numeric", "@attribute b numeric", *labels, "@data"]
    path.write_text("\n".join([*header, *rows]))


def test_a_files_weights_and_unknowns_reach_the_fit_and_the_scores(run, tmp_path):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(90, 2)).round(3), rng.integers(0, 4, 90)
    y = np.where(rng.random((90, 2)) < 0.2, np.nan, X + rng.normal(size=X.shape) > 0)
    cells = [
        ",".join(f"{value:g}" for value in row).replace("nan", "?") for row in np.hstack([X, y])
    ]
    rows = [f"{row},{{{weight}}}" for row, weight in zip(cells, weights, strict=True)]
    write_arff(tmp_path / "d.arff", ["@attribute p {0,1}", "@attribute q {0,1}"], rows)
    run("fit", "d.arff", "--label-count", 2, "--out", "m.skml", *QUICK)
    twin = TableClassifier(LinearBR(), random_state=0).fit(X, y, weights)
    found = np.array(lines(run("predict", "m.skml", "d.arff", "--scores"))[1:])[:, 1:]
    assert found.astype(float) == pytest.approx(twin.predict_proba(X), rel=1e-4)
    run("evaluate", "m.skml", "d.arff", "--out", "report")
    expected = metrics.hamming_loss(y, twin.predict(X), sample_weight=weights)
    assert pd.read_csv("report/metrics.csv", index_col=0).value.hamming_loss == pytest.approx(
        expected
    )


def test_evaluate_finds_counted_labels_by_name(run):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    table = X.assign(p=(X.a > 0).astype(int), q=(X.b > 1).astype(int))
    table.to_csv("d.csv", index=False)
    table[["q", "b", "p", "a"]].to_csv("moved.csv", index=False)
    run("fit", "d.csv", "--label-count", 2, "--out", "m.skml", *QUICK)
    assert run("evaluate", "m.skml", "moved.csv") == run("evaluate", "m.skml", "d.csv")
    assert "no column for them: 'q'" in run("evaluate", "m.skml", "d.csv", "--labels", "p")


def test_a_declared_hierarchy_is_used(run, tmp_path):
    X = np.random.default_rng(0).normal(size=(90, 2))
    rows = [f"{a},{b},{'1/1' if a > 0.5 else '1/2' if b > 0 else '2'}" for a, b in X]
    write_arff(tmp_path / "d.arff", ["@attribute class hierarchical 1,1/1,1/2,2"], rows)
    run("fit", "d.arff", "--out", "m.skml", *QUICK)
    assert load_model("m.skml").estimator_.parents_ == [[], [0], [0], []]
    for labels in lines(run("predict", "m.skml", "d.arff"))[1:]:
        assert "/" not in labels[0] or "1" in labels[0].split("|")
    run("evaluate", "m.skml", "d.arff", "--out", "report")
    counts = pd.read_csv("report/labels.csv", index_col=0).positives
    assert counts["1"] == counts["1/1"] + counts["1/2"] > 0


@pytest.mark.parametrize("ending", ["jsonl", "parquet", "xlsx", "tsv"])
def test_other_formats_give_the_same_predictions(run, model, tmp_path, ending):
    new, path = tickets(40, seed=1), tmp_path / f"new.{ending}"
    if ending == "jsonl":
        records = new.assign(tags=new.tags.str.split("|")).to_dict("records")
        path.write_text("\n".join(map(json.dumps, records)))
    elif ending == "tsv":
        new.to_csv(path, sep="\t", index=False)
    else:
        pytest.importorskip("pyarrow" if ending == "parquet" else "openpyxl")
        (new.to_parquet if ending == "parquet" else new.to_excel)(path, index=False)
    assert run("predict", model, path, "--scores") == run("predict", model, "new.csv", "--scores")
    assert run("evaluate", model, path) == run("evaluate", model, "new.csv")


def test_a_libsvm_file_may_lack_its_last_columns(run, tmp_path):
    (tmp_path / "train.svm").write_text("0 1:1 3:1\n1 2:1 4:1\n0,1 1:1 2:1 5:1\n" * 20)
    (tmp_path / "new.svm").write_text("1 2:1\n")
    run("fit", "train.svm", "--out", "m.skml", *QUICK)
    assert lines(run("predict", "m.skml", "new.svm")) == [["labels"], ["1"]]
    assert "Micro F1 1.000" in run("evaluate", "m.skml", "new.svm")
    assert "1 (feature2 = 1)" in run("predict", "m.skml", "new.svm", "--explain")
    assert load_model("m.skml").predict_tags(load_table("new.svm").X) == [["1"]]


@pytest.mark.parametrize("named", [True, False])
def test_a_plain_model_saved_from_python(run, named):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])
    y = (X > 0).astype(int).set_axis(["y0", "y1"], axis=1)
    X.join(y).to_csv("d.csv", index=False)
    plain = MLkNN().fit(*((X, y) if named else (X.to_numpy(), y.to_numpy())))
    save_model(plain, "m.skml")
    options = ["m.skml", "d.csv", "--labels", "y0,y1"]
    found = sets(row[0] for row in lines(run("predict", *options, "--explain"))[1:])
    assert found == list(map(set, plain.predict_tags(X if named else X.to_numpy())))
    assert "Micro F1 0.9" in run("evaluate", *options)


def test_a_row_alone_is_read_as_it_is_among_many(run):
    X = pd.DataFrame(
        {"parts": ["1,2", "2", "3,1,2", "1", "2,3"] * 12, "pain": ["None", "mild", "severe"] * 20}
    )
    y = pd.DataFrame({"one": X.parts.str.contains("1"), "painless": X.pain == "None"})
    save_model(TableClassifier(LinearBR(), random_state=0).fit(X, y), "model.skml")
    X.to_csv("all.csv", index=False)
    X[:1].to_csv("one.csv", index=False)
    alone, among = (
        run("predict", "model.skml", f, "--scores").splitlines()[1] for f in ("one.csv", "all.csv")
    )
    assert alone == among
    assert "painless" in alone
