"""The papers' claims, each as a check that is applied to measured and to published figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from skml_ext._core.types import Array
from skml_ext.experiment.analysis import Analysis
from skml_ext.experiment.reporting.phrases import in_sentence, listed
from skml_ext.experiment.statistics import count_wins
from skml_ext.metrics import METRICS
from skml_ext.papers import published

WITHOUT_DISTANCE = "MaxLDBP (lambda=0)"
# A claim is too close to call if moving measured figures by this much could turn it.
MARGIN = 0.005
_SPLITS = ("yeast", "human", "plant")
_RIVALS = ("SBP", "ABP", "BPMLL", "BR", "CC", "ECC", "RAkEL")
_COMPARABLE = 0.01
_SETTLED = 0.99
_MOST_EXCEPTIONS = 4


class Verdict(StrEnum):
    HOLDS = "Holds"
    TOO_CLOSE = "Too close to call"
    FAILS = "Does not hold"
    UNTESTED = "Not tested"

    @classmethod
    def of(cls, at_worst: bool, at_best: bool) -> "Verdict":
        """From whether a claim holds with every doubt against it, and with every doubt for it."""
        return cls.HOLDS if at_worst else cls.TOO_CLOSE if at_best else cls.FAILS


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    evidence: str = ""


@dataclass(frozen=True)
class Judgement:
    paper: str
    claim: str
    measured: Finding
    as_published: Finding
    scope: str

    @property
    def verdict(self) -> str:
        return self.measured.verdict + self.scope


# Takes figures by (data set, metric) and method, signed so that more is better, and a margin.
Check = Callable[[pd.DataFrame, float], Finding]


@dataclass(frozen=True)
class Claim:
    """Either `check` reads the tables' figures, or `check_runs` reads what no table prints."""

    paper: str
    text: str
    datasets: Sequence[str]
    methods: Sequence[str]
    check: Check | None = None
    check_runs: Callable[[Analysis, Sequence[str]], Finding] | None = None


def _leads(gains: pd.DataFrame, metrics: Sequence[str]) -> pd.Series:
    """The first method's lead, by data set, metric and rival."""
    if metrics:
        gains = gains[gains.index.isin(metrics, level="metric")]
    rounded = gains.round(4)
    return rounded.iloc[:, 1:].rsub(rounded.iloc[:, 0], axis=0).stack().dropna().round(4)


def _everywhere(wording: str, room: Callable[[pd.Series], pd.Series], *metrics: str) -> Check:
    """`room` says by how much each lead passes."""

    def check(gains: pd.DataFrame, margin: float) -> Finding:
        leads = _leads(gains, metrics)
        rooms = room(leads).round(5)
        misses = leads[rooms <= 0].sort_values(key=abs, ascending=False)
        evidence = f"{wording} in {len(leads) - len(misses)} of {len(leads)} comparisons."
        if len(misses):
            named = [
                f"{rival} on {_title(metric)} ({dataset}, {_gap(lead)})"
                for (dataset, metric, rival), lead in misses.head(_MOST_EXCEPTIONS).items()
            ]
            rest = [f"and {len(misses) - len(named)} more"] * (len(misses) > len(named))
            evidence += f" Not against {'; '.join(named + rest)}."
        else:
            dataset, metric, rival = nearest = rooms.idxmin()
            evidence += (
                f" Nearest: {rival} on {_title(metric)} ({dataset}, {_gap(leads[nearest])})."
            )
        return Finding(Verdict.of(rooms.min() > margin, rooms.min() > -margin), evidence)

    return check


def _gap(lead: float) -> str:
    return f"by {abs(lead):g}" if lead else "a tie"


def _title(metric: str) -> str:
    return in_sentence(METRICS[metric].title) if metric in METRICS else "prototypes"


def _ahead(*metrics: str) -> Check:
    return _everywhere("Ahead", lambda leads: leads, *metrics)


def _wins_most(gains: pd.DataFrame, margin: float) -> Finding:
    counts = count_wins(gains, gains.columns[0])
    tallies = [f"{rival} {row.wins}–{row.losses}" for rival, row in counts.iterrows()]
    leads = _leads(gains, ())
    worst, best = (np.sign(leads + m).groupby(level=-1).sum().min() for m in (-margin, margin))
    close = f" {(leads.abs() <= margin).sum()} of these {len(leads)} are within {margin}."
    evidence = f"Wins–losses: {', '.join(tallies)}.{close if margin else ''}"
    return Finding(Verdict.of(worst > 0, best > 0), evidence)


def _distance_term_helps(results: Analysis, datasets: Sequence[str]) -> Finding:
    pair = ["MaxLDBP", WITHOUT_DISTANCE]
    changes, gains, within_reach, losses = [], 0, 0, 0
    for dataset in datasets:
        test = results.tests("average_precision", dataset, pair).iloc[0]
        sign = 1 if test.method == pair[0] else -1
        gains += test.clear and sign * test.difference > 0
        within_reach += sign * test.difference > -MARGIN
        losses += test.clear and sign * test.difference < -MARGIN
        clarity = "clear" if test.clear else "no clear difference"
        changes.append(f"{sign * test.difference:+.4f} on {dataset} ({clarity})")
    return Finding(
        Verdict.of(*(n > len(datasets) / 2 and not losses for n in (gains, within_reach))),
        f"Against lambda = 0, average precision changes by {listed(changes)}. "
        "To hold, it must gain clearly on most data sets and lose on none.",
    )


def _epochs_to_settle(curve: Array) -> int:
    fall = curve[0] - curve
    return int(np.argmax(fall >= _SETTLED * fall.max())) + 1


def _converges_sooner(results: Analysis, datasets: Sequence[str]) -> Finding:
    methods = ["MaxLDBP", "SBP", "ABP"]
    epochs = {
        dataset: [
            np.median([_epochs_to_settle(run.loss_curve) for run in results.outcomes(dataset)[m]])
            for m in methods
        ]
        for dataset in datasets
    }
    counts = [f"{' / '.join(f'{n:g}' for n in row)} on {name}" for name, row in epochs.items()]
    is_sooner = all(row[0] < min(row[1:]) for row in epochs.values())
    return Finding(
        Verdict.of(is_sooner, is_sooner),
        f"Median epochs to make {_SETTLED:.0%} of the fall in its own training error after the "
        f"first epoch, for {' / '.join(methods)}: {listed(counts)}. "
        "This says when each levels off, not how low.",
    )


_SET_METRICS = ("hamming_loss", "example_accuracy", "example_recall", "example_precision")
_CV_METRICS = ("hamming_loss", "one_error")
CLAIMS = (
    Claim(
        "maxldbp",
        "MaxLDBP is the best overall: it wins more contests than it loses against every method.",
        _SPLITS,
        ("MaxLDBP", *_RIVALS),
        _wins_most,
    ),
    Claim(
        "maxldbp",
        "MaxLDBP beats every method on every data set in one-error, Hamming loss and AUC.",
        _SPLITS,
        ("MaxLDBP", *_RIVALS),
        _ahead("one_error", "hamming_loss", "auc_micro"),
    ),
    Claim(
        "maxldbp",
        "On Plant, MaxLDBP is the best in every metric but F1.",
        ("plant",),
        ("MaxLDBP", *_RIVALS),
        _ahead("one_error", "ranking_loss", "average_precision", "hamming_loss", "auc_micro"),
    ),
    Claim(
        "maxldbp",
        "The label-distance term improves generalisation.",
        _SPLITS,
        ("MaxLDBP", WITHOUT_DISTANCE),
        check_runs=_distance_term_helps,
    ),
    Claim(
        "maxldbp",
        "MaxLDBP converges in fewer epochs than SBP and ABP.",
        _SPLITS,
        ("MaxLDBP", "SBP", "ABP"),
        check_runs=_converges_sooner,
    ),
    Claim(
        "mlfam",
        "ML-FAM beats FAM in every measure, with a smaller network.",
        ("yeast",),
        ("MLFAM", "FAM"),
        _ahead(*_SET_METRICS, "n_prototypes"),
    ),
    Claim(
        "mlfam",
        "ML-FAM is superior to BR and LP over kNN and C4.5.",
        ("yeast",),
        ("MLFAM", "BR-kNN", "BR-C4.5", "LP-kNN", "LP-C4.5"),
        _ahead(*_SET_METRICS),
    ),
    Claim(
        "mlfam",
        "On the standard split, ML-FAM is superior to BoosTexter and ADTBoost.",
        ("yeast",),
        ("MLFAM", "BoosTexter", "ADTBoost"),
        _ahead(*_CV_METRICS),
    ),
    Claim(
        "mlfam",
        "In cross-validation, ML-FAM is superior to FAM, BoosTexter, ADTBoost and Rank-SVM.",
        ("yeast-cv10",),
        ("MLFAM", "FAM", "BoosTexter", "ADTBoost", "RankSVM"),
        _ahead(*_CV_METRICS),
    ),
    Claim(
        "mlfam",
        "In cross-validation, ML-FAM is comparable to BP-MLL.",
        ("yeast-cv10",),
        ("MLFAM", "BPMLL"),
        _everywhere(f"Within {_COMPARABLE}", lambda leads: _COMPARABLE - leads.abs(), *_CV_METRICS),
    ),
    Claim(
        "mlfam",
        "In cross-validation, ML-FAM is worse than ML-kNN and DML-kNN.",
        ("yeast-cv10",),
        ("MLFAM", "MLkNN-8", "MLkNN-9", "DMLkNN-9"),
        _everywhere("Behind", lambda leads: -leads, *_CV_METRICS),
    ),
)


def judge(results: Analysis) -> list[Judgement]:
    """Test the claims of the reproduced papers on the data sets where their methods finished."""
    figures = published.beside_measured(results)
    finished = {dataset: set(results.outcomes(dataset)) for dataset in results.datasets}
    judgements = []
    for claim in CLAIMS:
        if claim.paper not in results.record.papers:
            continue
        ran = [name for name in claim.datasets if set(claim.methods) <= finished.get(name, set())]
        own = figures[figures.paper == claim.paper]
        measured = Finding(
            Verdict.UNTESTED, f"It needs results of its methods on {listed(claim.datasets, 'or')}."
        )
        as_published = Finding(Verdict.UNTESTED)
        if claim.check:
            methods = list(claim.methods)
            as_published = claim.check(
                published.gains(own, "published").loc[list(claim.datasets), methods], 0
            )
            if ran:
                measured = claim.check(published.gains(own, "measured").loc[ran, methods], MARGIN)
        elif claim.check_runs and ran:
            measured = claim.check_runs(results, ran)
        scope = f" on {listed(ran)}" if 0 < len(ran) < len(claim.datasets) else ""
        judgements.append(Judgement(claim.paper, claim.text, measured, as_published, scope))
    return judgements


def overall(judgements: Sequence[Judgement]) -> str:
    sentences = []
    for paper in dict.fromkeys(judgement.paper for judgement in judgements):
        own = [judgement for judgement in judgements if judgement.paper == paper]
        verdicts = [judgement.measured.verdict for judgement in own]
        wordings = (
            (verdicts.count(Verdict.HOLDS), "holds", "hold"),
            (verdicts.count(Verdict.TOO_CLOSE), "is too close to call", "are too close to call"),
            (verdicts.count(Verdict.FAILS), "does not hold", "do not hold"),
            (verdicts.count(Verdict.UNTESTED), "could not be tested", "could not be tested"),
        )
        parts = [f"{n} {one if n == 1 else many}" for n, one, many in wordings if n]
        partial = " (judged on part of its data)" * any(judgement.scope for judgement in own)
        sentences.append(
            f"Of the {published.PAPERS[paper]}'s {len(own)} claims{partial}, {listed(parts)}."
        )
    return " ".join(sentences)
