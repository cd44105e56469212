from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from skml_ext import RAkEL, load_results, reproduce
from skml_ext.datasets import Dataset, load_dataset
from skml_ext.experiment.methods import build
from skml_ext.experiment.statistics import count_wins
from skml_ext.papers import agreement, claims, mulan, published
from skml_ext.papers.claims import Verdict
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
        elif "c45" in setting.estimator.lower() and setting.method != "ECC":
            return setting
        else:
            text = "mlfam(vigilance=0.7)" if "FAM" in setting.method else "frequency"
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
    ours = ["measured", "measured_sd", "measured_example_f1", "c45", "c45_example_f1"]
    assert list(table) == [*FIGURES.columns.drop("run_on"), *ours]
    is_rerun = table.method.isin(["BR", "CC", "ECC", "RAkEL"]) & (table.dataset == "yeast")
    assert (table.c45.notna() == is_rerun).all()
    assert len(table) == len(FIGURES)
    assert (table.measured.notna() == (table.dataset == "yeast")).all()
    assert "human and plant" in results.record.remarks[0]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("(0.7567)", "Not tested", "--download", "Table IV"))
    assert (
        page.index("published figures came out") < page.index("The others") < page.index("5 claims")
    )


def test_the_spread_is_over_seeds_and_not_folds(run):
    scores = run[0].scores.query(
        "dataset == 'yeast-cv10' and method == 'MLFAM' and metric == 'hamming_loss'"
    )
    by_seed = scores.groupby("repeat").value.mean()
    table = load_results(run[1]).published_vs_measured().set_index(["table", "method", "metric"])
    row = table.sort_index().loc[4, "MLFAM", "hamming_loss"].squeeze()
    assert [row.measured, row.measured_sd] == pytest.approx([by_seed.mean(), by_seed.std()])


@pytest.mark.parametrize(
    ("lead", "superior", "worse"),
    [
        (0.02, Verdict.HOLDS, Verdict.FAILS),
        (0.0016, Verdict.TOO_CLOSE, Verdict.TOO_CLOSE),
        (-0.0016, Verdict.TOO_CLOSE, Verdict.TOO_CLOSE),
        (-0.02, Verdict.FAILS, Verdict.HOLDS),
    ],
)
def test_claims_follow_the_measured_figures(run, monkeypatch, lead, superior, worse):
    table = run[0].published_vs_measured()
    table["measured"] = 0.3 - lead * (table.method == "MLFAM")
    monkeypatch.setattr(published, "beside_measured", lambda _: table)
    first, _, last = claims.judge(run[0])[-3:]
    assert (first.measured.verdict, last.measured.verdict) == (superior, worse)
    assert first.as_published.verdict == Verdict.HOLDS


def test_the_summary_counts_figures_and_names_only_real_matches(run, monkeypatch):
    table = run[0].published_vs_measured()
    is_br, is_ecc = table.method == "BR", table.method == "ECC"
    table["measured"] = 0 * table.measured + table.published + np.where(is_br, 0.0101, 0.01)
    table["c45"] = 0 * table.c45 + table.published + np.select([is_br, is_ecc], [0, 0.004], 0.02)
    table["c45_example_f1"] = np.nan
    monkeypatch.setattr(published, "beside_measured", lambda _: table)
    verdict = run[0].verdict()
    assert "95 of 101 published figures" in verdict
    assert "In 3 of the other 6, ours is the better" in verdict
    assert "C4.5 gives every figure to four decimals for BR on yeast." in verdict
    groups, matches = agreement.tables(agreement.compared(run[0]))
    assert [bool(row[2].text) for row in groups.rows] == [False, False, True, *[False] * 5]
    assert [row[-1].text for row in matches.rows] == [
        "C4.5, to four decimals",
        "The network",
        "The network and C4.5",
        "The network",
    ]


def test_every_published_figure_is_in_one_group():
    grouped = [(group.paper, method) for group in agreement.GROUPS for method in group.methods]
    assert sorted(grouped) == sorted(set(zip(FIGURES.paper, FIGURES.method, strict=True)))


def test_the_terminal_gets_one_table_of_figures_and_the_summary(run, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    run[0].show()
    shown = capsys.readouterr().out
    assert max(map(len, shown.splitlines())) <= 80
    assert (shown.count(", Table "), shown.count("0.2454")) == (1, 1)
    assert "published figures came out" in " ".join(shown.split())


def test_c45_on_mulans_folds_gives_the_papers_br_and_cc(monkeypatch, tmp_path):
    for design, settings in SETTINGS.items():
        kept = settings[:2] if design[1] == mulan.PROTOCOL else ()
        monkeypatch.setitem(SETTINGS, design, kept)
    results = reproduce("maxldbp", data_home=tmp_path, n_jobs=1)
    table = results.published_vs_measured().dropna(subset="c45").set_index(["method", "metric"])
    table.loc[("BR", "f1_micro"), "c45"] = table.c45_example_f1["BR", "f1_micro"]
    assert len(table) == 12
    assert table.c45.round(4).tolist() == table.published.tolist()


def test_mulans_first_fold_of_yeast():
    _, test = mulan.folds(np.arange(2417))[0]
    assert (len(test), test[:3].tolist()) == (242, [1353, 583, 1550])


def test_rakel_can_score_by_plain_votes():
    X, y, *_ = load_dataset("yeast", "test")
    model = RAkEL(mulan.VotingC45(), random_state=0).fit(X[:100, :9], y[:100])
    votes = model.predict_proba(X[:, :9]) * np.bincount(model.labelsets_.ravel())
    assert votes == pytest.approx(votes.round())


def test_counting_the_published_tables_gives_the_papers_table_5():
    gains = published.gains(FIGURES.query("paper == 'maxldbp'"), "published")
    wins = count_wins(gains, "MaxLDBP").wins
    assert wins[["SBP", "ABP", "CC", "ECC", "RAkEL"]].tolist() == [17, 15, 16, 13, 17]


def test_an_unknown_paper():
    with pytest.raises(ValueError, match="maxldbp or mlfam"):
        reproduce("other")
