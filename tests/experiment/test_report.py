import io
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

from skml_ext.experiment import compare
from skml_ext.experiment.reporting import plots

ODD = "=<script>[bold]$\\oops{_%|&\x1b"
SHOWN = ODD.replace("\x1b", "\\x1b")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def odd(data, tmp_path_factory):
    """Results in which a data set, a label and a method have names full of markup."""
    y = pd.DataFrame(data[1], columns=[ODD, "b", "c", "音楽"])
    methods = {ODD: MLPClassifier(3, max_iter=5), "_$x$ 音": KNeighborsClassifier()}
    folder = tmp_path_factory.mktemp("odd")
    return compare(methods, data[0], y, cv=3, name=f"../{ODD}", out=folder), folder


def new_axis():
    return Figure().subplots()


def test_names_stay_text(odd, capsys):
    results, folder = odd
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "\x1b" not in page
    assert ">_$x$ 音 (" in page
    assert pd.read_csv(folder / "scores.csv").method[0] == f"'{SHOWN}"
    assert r"=\<script\>\[bold\]\$\\oops{\_%\|\&" in results.to_markdown()
    assert r"=$<$script$>${[}bold{]}\$\textbackslash{}oops\{\_\%$|$\&" in results.to_latex()
    results.show()
    assert SHOWN in capsys.readouterr().out
    assert all(re.fullmatch(r"[0-9a-f]{32}\.npz", p.name) for p in (folder / "jobs").iterdir())


def test_the_best_figure_is_marked_in_each_direction(odd):
    summary, markdown = odd[0].summary(), odd[0].to_markdown()
    assert f"**{summary.average_precision.max():.4f}**" in markdown
    assert f"**{summary.hamming_loss.min():.4f}**" in markdown
    assert f"**{summary.hamming_loss.max():.4f}**" not in markdown


def test_the_page_loads_in_a_browser(odd, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if browser is None:
        pytest.skip("needs Chromium or Chrome")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}"]
    address = (odd[1] / "report.html").as_uri()
    page = subprocess.run([*command, address], capture_output=True, timeout=60).stdout.decode()
    assert 'class="answer">On ../=&lt;script&gt;' in page
    assert page.count("<svg") == 3
    assert not re.search(r'<script|(src|href)="[^#]', page)


def test_the_roc_curves_enclose_the_auc_even_with_ties(odd):
    lines = plots.plot_roc(odd[0], ax=new_axis()).get_lines()
    for line, area in zip(lines, odd[0].summary().auc_micro, strict=True):
        x, y = map(np.array, line.get_data())
        assert (np.diff(x) * (y[1:] + y[:-1]) / 2).sum() == pytest.approx(area, abs=0.003)


def test_convergence_shows_the_networks_only(odd):
    ax = plots.plot_convergence(odd[0], ax=new_axis())
    assert [len(line.get_ydata()) for line in ax.get_lines()] == [5]
    ax.figure.savefig(io.BytesIO(), format="png")


def test_several_data_sets_get_ranks_and_a_diagram(odd, monkeypatch):
    sets = {f"set {i}": make_multilabel_classification(80, 8, random_state=i) for i in range(5)}
    results = compare([RidgeClassifier(), KNeighborsClassifier()], sets, cv=2)
    assert results.summary().index.names == ["dataset", "method"]
    assert results.verdict().startswith("Across 5 data sets")
    for name in ("plot_roc", "plot_quality_time"):
        monkeypatch.setattr(plots, name, lambda *args, ax, **_: ax.set_axis_off())
    assert "critical difference 1.48" in results.to_html()
    with pytest.raises(ValueError, match="5 data sets"):
        plots.plot_critical_difference(odd[0], new_axis())


def test_cautions_are_on_the_page(data):
    X, y = data[0].copy(), np.column_stack([data[1], np.arange(120) == 0])
    X[0, 0] = np.nan
    page = compare([KNeighborsClassifier()], X, y, cv=3).to_html()
    assert "In 2 of 3 test sets, up to 1 of the 5 labels had no positive row" in page
    assert "Missing feature values (1)" in page
