import re
import signal
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_multilabel_classification

from skml_ext import load_results
from skml_ext.cli import main
from skml_ext.datasets import ReadOptions

RIDGE = "sklearn.linear_model.RidgeClassifier"

STOPPER = """
import os, pathlib
from sklearn.ensemble import ExtraTreesClassifier

class Trees(ExtraTreesClassifier):
    def fit(self, X, y):
        for order in pathlib.Path().glob("stop-with-*"):
            if len(list(pathlib.Path("out/jobs").iterdir())) > 3:
                order.unlink()
                os.kill(os.getpid(), int(order.name.split("-")[-1]))
        return super().fit(X, y)
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    X, y = make_multilabel_classification(90, 6, n_classes=3, random_state=0)
    frame = pd.DataFrame(np.hstack([X, y]).astype(int), columns=[*"uvwxyz", *"abc"])
    frame[:60].to_csv(tmp_path / "train.csv", index=False)
    frame[60:].to_csv(tmp_path / "test.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def arguments(*extra, methods=RIDGE):
    return ["compare", "train.csv", "--labels", "a,b,c", "--jobs=1", "--methods", methods, *extra]


def figures(folder):
    scores = pd.read_csv(f"{folder}/scores.csv")
    return scores[~scores.metric.str.endswith("_time")]


def test_compare_prints_a_table_and_writes_the_reports(tmp_path, capsys):
    assert main(arguments("--test", "test.csv", "--out", "out")) == 0
    printed = capsys.readouterr().out
    assert "60 training and 30 test rows" in printed
    assert "Label frequency" in printed
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "skml-ext compare train.csv --labels a,b,c" in page


def test_several_data_sets(capsys):
    assert main(arguments("test.csv", "--cv", "3")) == 0
    assert "Across 2 data sets" in capsys.readouterr().out


def test_a_catalogue_split(capsys):
    assert main(["compare", "yeast", "--split", "--jobs=1", "--methods", RIDGE]) == 0
    assert "1,500 training and 917 test rows" in capsys.readouterr().out


def test_a_failed_method_sets_the_exit_status(capsys):
    assert main(arguments("--cv", "2", methods=f"{RIDGE},bad={RIDGE}(alpha=-1)")) == 1
    printed = capsys.readouterr()
    assert "RidgeClassifier has the best" in printed.out
    assert printed.err.count("bad failed on train in 2 of 2 runs") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_a_stopped_run_resumes_to_the_same_scores(tmp_path, capsys, name, status):
    (tmp_path / "stopper.py").write_text(STOPPER)
    command = arguments("--cv", "4", methods="stopper.Trees(3)")
    (tmp_path / f"stop-with-{int(getattr(signal, name))}").touch()
    stopped = subprocess.run(
        [sys.executable, "-m", "skml_ext", *command, "--out", "out"],
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert stopped.returncode == status
    assert b"Traceback" not in stopped.stderr
    assert main([*command, "--out", "out"]) == main([*command, "--out", "whole"]) == 0
    assert "(4 reused)" in capsys.readouterr().err
    pd.testing.assert_frame_equal(figures("out"), figures("whole"))


def test_scheduler(capsys):
    distributed = pytest.importorskip("distributed")
    options = {
        "processes": False,
        "protocol": "tcp",
        "dashboard_address": "127.0.0.1:0",
        "n_workers": 1,
    }
    with distributed.LocalCluster(host="127.0.0.1", threads_per_worker=2, **options) as cluster:
        address = cluster.scheduler_address
        assert (
            main(
                [
                    "compare",
                    "train.csv",
                    "--label-count=3",
                    "--methods",
                    RIDGE,
                    "--cv=2",
                    "--scheduler",
                    address,
                ]
            )
            == 0
        )
        assert cluster.scheduler.n_tasks == 4
    assert "RidgeClassifier" in capsys.readouterr().out


def test_describe(capsys):
    assert main(["describe", "yeast"]) == 0
    assert "4.237" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["compare", "absent.arff"], "absent.arff"),
        (["compare", "emotions", "--data-home", "nowhere"], "download"),
        (["describe", "train.csv", "--labels", "nope"], "nope"),
        (["reproduce", "other"], "Unknown paper"),
        (["reproduce", "--repeats", "0"], "repeats"),
        (arguments(methods="nope\x1b"), "nope\\x1b"),
        (arguments("--cv", "2", "--test", "test.csv"), "only one of"),
        (arguments("--cv", "100"), "60 rows"),
        (arguments("--cv", "many"), "--cv"),
        (arguments("--seed", "-1"), "random_state"),
        (arguments("--out", "test.csv"), "is a file"),
        (arguments("train.csv"), "twice"),
        (arguments("--test", "./train.csv"), "training data"),
        (arguments("--split"), "catalogue"),
    ],
)
def test_bad_input_gets_a_message(capsys, command, message):
    assert main(command) == 2
    assert message in capsys.readouterr().err


def test_a_readers_advice_is_spelled_as_options(tmp_path, capsys):
    (tmp_path / "table.csv").write_text("a,b,c\n1,2,0\n3,4,1\n")
    assert main(["describe", str(tmp_path / "table.csv")]) == 2
    assert "On the command line: --labels, --label-count." in capsys.readouterr().err


def test_every_keyword_of_the_readers_is_an_option(capsys):
    assert main(["compare", "--help"]) == 0
    shown = capsys.readouterr().out
    keywords = {field.name for field in fields(ReadOptions)} - {"sparse_labels"}
    assert [name for name in keywords if f"--{name.replace('_', '-')}" not in shown] == []


def test_a_raw_table_is_described_and_compared(tmp_path, capsys):
    lines = [
        f"{n:03},the {'red fox runs' if n % 2 else 'old oak falls'} at {n},{n % 2},{n % 3 or ''}"
        for n in range(40)
    ]
    text = "\n".join(["key,note,fox,other", *lines]).replace(",2\n", ",0\n")
    (tmp_path / "notes.csv").write_text(text)
    reading = ["notes.csv", "--labels", "fox,other", "--id", "key"]
    assert main(["describe", *reading]) == 0
    assert re.search(r"text +1 \(note\).*35.0% of +other", capsys.readouterr().out, re.DOTALL)
    assert main(["compare", *reading, "--cv=2", "--jobs=1", "--methods=labelforest(3)"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "TableEncoder was fitted" in printed
    assert "17.5% of the label cells are unknown" in printed


def test_a_files_weights_and_hierarchy_are_used(tmp_path):
    head = "@relation r\n@attribute x numeric\n@attribute class hierarchical a,a/b,c\n@data\n"
    rows = [f"{n},{'a/b' if n % 2 else 'c'},{{{1 + n % 3}}}" for n in range(20)]
    (tmp_path / "tree.arff").write_text(head + "\n".join(rows))
    command = ["compare", "tree.arff", "--cv=2", "--jobs=1", "--methods=labelforest(3)"]
    assert main([*command, "--out=out"]) == 0
    results = load_results("out")
    assert results.record.methods[0].estimator.startswith("Hierarchical(")
    run = results.outcomes()["LabelForest(3)"][0]
    assert run.weights.tolist() == (1 + run.rows % 3).tolist()
