import io
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from rich.cells import cell_len
from sklearn.calibration import calibration_curve
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

from skml_ext._core.targets import check_targets
from skml_ext.experiment import compare
from skml_ext.experiment.curves import curves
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
    assert page.count("<svg") == 5
    assert not re.search(r'<script|(src|href)="[^#]', page)


def test_the_roc_curves_enclose_the_auc_even_with_ties(odd):
    lines = plots.plot_roc(odd[0], ax=new_axis()).get_lines()
    for line, area in zip(lines, odd[0].summary().auc_micro, strict=True):
        x, y = map(np.array, line.get_data())
        assert (np.diff(x) * (y[1:] + y[:-1]) / 2).sum() == pytest.approx(area, abs=0.003)


def test_the_precision_recall_curves_enclose_their_area(odd):
    lines = plots.plot_precision_recall(odd[0], ax=new_axis()).get_lines()
    for line, area in zip(lines, odd[0].summary().pr_auc_micro, strict=True):
        assert line.get_ydata()[1:].mean() == pytest.approx(area, abs=0.005)


def test_the_reliability_diagram_is_scikit_learns(odd):
    runs = odd[0].outcomes()[ODD]
    truth, scores = (np.vstack([getattr(r, n) for r in runs]).ravel() for n in ("truth", "scores"))
    true, predicted = calibration_curve(truth, scores, n_bins=10)
    line = plots.plot_reliability(odd[0], ax=new_axis()).get_lines()[0]
    np.testing.assert_allclose(line.get_data(), [predicted, true])


def test_curves_count_a_weight_as_copies_and_skip_unknown_cells():
    rng = np.random.default_rng(0)
    y, scores = (rng.random((40, 3)) < 0.4) * 1.0, rng.random((40, 3)).round(1)
    y[rng.random(y.shape) < 0.2] = np.nan
    weights = rng.integers(1, 4, 40)
    cells, values = (np.repeat(table, weights, axis=0).ravel() for table in (y, scores))
    plain = curves(check_targets(cells[cells == cells]), values[cells == cells, None])
    for name, curve in curves(check_targets(y, sample_weight=weights), scores).items():
        np.testing.assert_allclose(curve, plain[name])


@pytest.mark.parametrize("width", [50, 80, 160])
def test_the_terminal_shows_every_figure_whole(odd, capsys, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    odd[0].show()
    printed = capsys.readouterr().out
    assert max(map(cell_len, printed.splitlines())) <= width
    assert ("±" in printed) == (width == 160)
    for value in odd[0].summary()[["average_precision", "f1_micro", "log_loss"]].to_numpy().flat:
        assert f"{value:.4f}" in printed


def test_convergence_shows_the_networks_only(odd):
    ax = plots.plot_convergence(odd[0], ax=new_axis())
    assert [len(line.get_ydata()) for line in ax.get_lines()] == [5]
    ax.figure.savefig(io.BytesIO(), format="png")


def test_several_data_sets_get_ranks_and_a_diagram(odd, monkeypatch):
    sets = {f"set {i}": make_multilabel_classification(80, 8, random_state=i) for i in range(6)}
    results = compare([RidgeClassifier(), KNeighborsClassifier()], sets, cv=2)
    assert results.summary().index.names == ["dataset", "method"]
    assert results.verdict().startswith("Across 6 data sets")
    for name in ("plot_roc", "plot_quality_time", "plot_precision_recall", "plot_reliability"):
        monkeypatch.setattr(plots, name, lambda *args, ax, **_: ax.set_axis_off())
    assert "signed-rank test over the data sets" in results.to_html()
    with pytest.raises(ValueError, match="several data sets"):
        plots.plot_critical_difference(odd[0], new_axis())


def test_cautions_are_on_the_page(data):
    X, y = data[0].copy(), np.column_stack([data[1], np.arange(120) == 0])
    X[0, 0] = np.nan
    page = compare([KNeighborsClassifier()], X, y, cv=3).to_html()
    assert "In 2 of 3 test sets, up to 1 of the 5 labels had no positive row" in page
    assert "Missing feature values (1)" in page
