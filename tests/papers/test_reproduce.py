from dataclasses import replace

import pandas as pd
import pytest

from skml_ext import load_results, reproduce
from skml_ext.datasets import Dataset, load_dataset
from skml_ext.experiment.methods import build
from skml_ext.experiment.statistics import count_wins
from skml_ext.papers import claims, published
from skml_ext.papers.settings import SETTINGS

FIGURES = published.figures_of(list(published.PAPERS))
QUICK = {"SBP": "sbp", "ABP": "abp", "MaxLDBP": "maxldbp", claims.WITHOUT_DISTANCE: "sbp"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Both papers on a few rows of Yeast, with quick stand-ins for the methods."""

    def small(name, variant, **options):
        X, y, features, labels = load_dataset(name, variant, **options)
        return Dataset(X[:60, :8], y[:60], features[:8], labels)

    def quick(setting):
        if setting.method in QUICK:
            text = f"{QUICK[setting.method]}(n_hidden=2, alpha=1, max_iter=9, tol=0)"
        else:
            text = "mlfam" if "FAM" in setting.method else "frequency"
        return replace(setting, estimator=text)

    folder = tmp_path_factory.mktemp("reproduce")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skml_ext.datasets.load_dataset", small)
        for design, settings in SETTINGS.items():
            patch.setitem(SETTINGS, design, tuple(map(quick, settings)))
        results = reproduce(out=folder, data_home=folder / "empty", repeats=2, n_jobs=1)
    return results, folder


def test_every_published_row_has_a_method_that_builds():
    for design, figures in FIGURES.groupby(["paper", "protocol"]):
        settings = {setting.method: setting for setting in SETTINGS[design]}
        assert set(figures.method) <= set(settings)
        assert all(hasattr(build(setting.estimator), "fit") for setting in settings.values())


def test_yeast_is_measured_and_the_rest_is_named_as_left_out(run):
    results, folder = run
    table = pd.read_csv(folder / "published_vs_measured.csv")
    assert list(table) == [*FIGURES.columns.drop("run_on"), "measured", "measured_sd"]
    assert len(table) == len(FIGURES)
    assert (table.measured.notna() == (table.dataset == "yeast")).all()
    assert "human and plant" in results.record.remarks[0]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("(0.7567)", "Not tested", "--download", "Table IV"))


def test_the_spread_is_over_seeds_and_not_folds(run):
    scores = run[0].scores.query(
        "dataset == 'yeast-cv10' and method == 'MLFAM' and metric == 'hamming_loss'"
    )
    by_seed = scores.groupby("repeat").value.mean()
    table = load_results(run[1]).published_vs_measured().set_index(["table", "method", "metric"])
    row = table.sort_index().loc[4, "MLFAM", "hamming_loss"].squeeze()
    assert [row.measured, row.measured_sd] == pytest.approx([by_seed.mean(), by_seed.std()])


@pytest.mark.parametrize("value", [0, 1])
def test_claims_follow_the_measured_figures(run, monkeypatch, value):
    table = run[0].published_vs_measured()
    table.loc[(table.method == "MLFAM") & (table.protocol == "cv10"), "measured"] = value
    monkeypatch.setattr(published, "beside_measured", lambda _: table)
    superior, _, worse = claims.judge(run[0])[-3:]
    assert (superior.measured.holds, worse.measured.holds) == (value == 0, value == 1)
    assert superior.as_published.holds


def test_counting_the_published_tables_gives_the_papers_table_5():
    gains = published.gains(FIGURES.query("paper == 'maxldbp'"), "published")
    wins = count_wins(gains, "MaxLDBP").wins
    assert wins[["SBP", "ABP", "CC", "ECC", "RAkEL"]].tolist() == [17, 15, 16, 13, 17]


def test_an_unknown_paper():
    with pytest.raises(ValueError, match="maxldbp or mlfam"):
        reproduce("other")
