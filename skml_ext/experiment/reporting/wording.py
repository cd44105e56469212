"""Say in sentences what the results show."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from skml_ext._core.targets import Targets
from skml_ext._core.text import printable
from skml_ext.experiment.analysis import Analysis
from skml_ext.experiment.baseline import BASELINE
from skml_ext.experiment.reporting.phrases import counted, in_sentence, listed
from skml_ext.experiment.statistics import MIN_DATASETS, shares_one_test_set
from skml_ext.experiment.storing.outcome import KEPT_SCORES

_ENOUGH_FOLDS = 5
_ROW_RANKING = ("average_precision", "ranking_loss", "one_error", "coverage")


def verdict(results: Analysis) -> str:
    several = len(results.datasets) > 1
    answer = _verdict_across(results) if several else dataset_verdict(results, results.datasets[0])
    reason = results.record.metric_reason
    return f"{answer} That metric was chosen because {reason}." if reason else answer


def leader(results: Analysis, dataset: str) -> str | None:
    """The method with the best mean, if any has one. The baseline wins a tie."""
    name = results.record.metric
    means = results.summary(dataset=dataset)[name].dropna().iloc[::-1]
    if means.empty:
        return None
    return str(means.idxmax() if results.metrics[name].greater_is_better else means.idxmin())


def dataset_verdict(results: Analysis, dataset: str) -> str:
    return f"{_answer(results, dataset)} {_scope(results, dataset)}".strip()


def _answer(results: Analysis, dataset: str) -> str:
    name = results.record.metric
    title, best = in_sentence(results.metrics[name].title), leader(results, dataset)
    if set(results.outcomes(dataset)) <= {BASELINE}:
        return f"No method finished on {dataset}, so there is nothing to compare."
    if best is None:
        return f"The test rows of {dataset} leave {title} undefined."
    if name in _ROW_RANKING and len(results.record.dataset(dataset).label_names) == 1:
        return f"With one label, {title} is the same for every method. Choose auc_micro."
    value = f"{results.summary(dataset=dataset).at[best, name]:.4f}"
    if best == BASELINE and results.tests(name, dataset).empty:
        return f"No method gave the probabilities that {title} needs."
    if best == BASELINE:
        return f"On {dataset}, no method beats the label-frequency baseline on {title} ({value})."
    tests = results.tests(name, dataset)
    lead = f"On {dataset}, {best} has the best {title} ({value})"
    rivals, runs = _rivals(tests, best), results.outcomes(dataset)[best]
    is_weak = rivals and len(runs) < _ENOUGH_FOLDS and not shares_one_test_set(runs)
    hint = f" With {len(runs)} folds, only a large gap can be clear." if is_weak else ""
    return _with_rivals(lead, rivals, tests, results) + hint


def _rivals(tests: pd.DataFrame, best: str) -> list[str]:
    close = tests[~tests.clear.astype(bool) & ((tests.method == best) | (tests.other == best))]
    return [b if a == best else a for a, b in zip(close.method, close.other, strict=True)]


def _with_rivals(lead: str, rivals: list[str], tests: pd.DataFrame, results: Analysis) -> str:
    if not rivals:
        untested = {job.method for job in results.record.jobs} - {*tests.method, *tests.other}
        return f"{lead}, clearly ahead of every other method{' that has a score' * bool(untested)}."
    return f"{lead}, but there is no clear difference from {_listed_methods(rivals)}."


def _scope(results: Analysis, dataset: str) -> str:
    """One test set shows how much a seed matters only if the seeds vary."""
    all_runs = list(results.outcomes(dataset).values())
    if len(all_runs) < 2 or not shares_one_test_set(runs := all_runs[0]):
        return ""
    fixed = [method.name for method in results.record.methods_on(dataset) if method.fixed_seed]
    if fixed:
        cause = f"{listed(fixed)} ran with a fixed seed"
    elif len(runs) == 1:
        cause = "each ran with one seed (repeats give it several)"
    else:
        return ""
    return f"This speaks of these fitted models only: {cause}."


def _verdict_across(results: Analysis) -> str:
    ranking = results.ranking()
    ranks, tests = ranking.mean_ranks, ranking.tests
    if len(ranks) < 2:
        return "Too few methods finished on every data set to rank them."
    first = [str(method) for method in ranks.index[ranks == ranks.iloc[0]]]
    lead = (
        f"Across {counted(ranking.n_datasets, 'data set')}, {_listed_methods(first, 'and')} "
        f"{'has' if len(first) == 1 else 'share'} the best mean rank on "
        f"{in_sentence(results.metrics[results.record.metric].title)} ({ranks.iloc[0]:.2f})"
    )
    if ranking.n_datasets < MIN_DATASETS:
        return f"{lead}. A test across data sets takes at least {MIN_DATASETS} of them."
    # A mean rank depends on the rest of the pool, so the first may lose a contest of two.
    tests = tests.assign(clear=tests.clear & (tests.difference > 0))
    rivals = dict.fromkeys(rival for method in first for rival in _rivals(tests, method))
    answer = _with_rivals(lead, [rival for rival in rivals if rival not in first], tests, results)
    wins = results.wins(first[0], [results.record.metric]).wins
    if swept := [rival for rival in rivals if wins.get(rival) == ranking.n_datasets]:
        answer += (
            f" {first[0]} beat {_listed_methods(swept, 'and')} on every data set, but among this "
            "many methods that takes more data sets to be clear."
        )
    return answer


def _listed_methods(methods: list[str], conjunction: str = "or") -> str:
    names = ["the label-frequency baseline" if name == BASELINE else name for name in methods]
    return listed(names, conjunction)


def failure_lines(results: Analysis) -> list[str]:
    """One line per method that failed, with its first error."""
    lines = []
    for method, jobs in results.failures.groupby("method", sort=False):
        total = counted(sum(job.method == method for job in results.record.jobs), "run")
        datasets, error = listed(list(jobs.dataset.unique())), " ".join(jobs.error.iloc[0].split())
        lines.append(printable(f"{method} failed on {datasets} in {len(jobs)} of {total}: {error}"))
    return lines


def notes(results: Analysis) -> list[str]:
    """The lines between the tables and the verdict in a terminal."""
    lines = []
    for dataset in results.datasets:
        prefix = f"{dataset}: " * (len(results.datasets) > 1)
        lines += [prefix + caution for caution in cautions(results, dataset)]
        if prefix:
            lines.append(_answer(results, dataset))
    if len(results.datasets) > 1:
        lines += filter(None, dict.fromkeys(_scope(results, name) for name in results.datasets))
    return [*lines, *results.record.remarks]


def cautions(results: Analysis, dataset: str) -> list[str]:
    """What a reader must know about the data or the methods to read the figures right."""
    return [*_about_features(results, dataset), *_about_labels(results, dataset)]


def _about_features(results: Analysis, dataset: str) -> Iterator[str]:
    record = results.record.dataset(dataset)
    methods = [m for m in results.record.methods_on(dataset) if m.name != BASELINE]

    def only(chosen: list[str]) -> str:
        return f", for {listed(chosen)}" if len(chosen) < len(methods) else ""

    if share := record.copied_share:
        yield (
            f"{_percent(share)} of the test rows have a copy in the training rows. Unless new rows "
            "will repeat old ones as often, that favours methods that memorise."
        )
    if encoded := [method.name for method in methods if method.encoded]:
        yield f"A TableEncoder was fitted on each split's training rows{only(encoded)}."
    if record.n_missing and (imputed := [method.name for method in methods if method.imputed]):
        yield (
            f"Missing feature values ({record.n_missing:,}) were filled in from each split's "
            f"training rows{only(imputed)}. A method that takes them gets them unfilled."
        )
    if record.weighted:
        unable = [method.name for method in methods if method.unweighted]
        exception = f", except that {listed(unable)} cannot be fitted with them" if unable else ""
        yield f"Rows have weights, which count in fitting and in every metric{exception}."


def _about_labels(results: Analysis, dataset: str) -> Iterator[str]:
    record, outcomes = results.record.dataset(dataset), results.outcomes(dataset)
    n_labels, runs = len(record.label_names), next(iter(outcomes.values()), [])
    all_targets = [run.targets for run in runs]
    if record.n_unknown:
        yield (
            f"{_percent(record.n_unknown / record.n_rows / n_labels)} of the label cells are "
            "unknown. No method learned from those, and no figure counts them."
        )
    if record.hierarchical:
        yield "The labels form a hierarchy, so each method ran inside Hierarchical."
    if absent := [count for t in all_targets if (count := int((t.positive_counts == 0).sum()))]:
        where = f"{len(absent)} of {len(runs)} test sets, up to" if runs[1:] else "the test set,"
        yield (
            f"In {where} {max(absent):,} of the {n_labels:,} labels had no positive row. Macro "
            "averages leave those labels out, for every method alike."
        )
    if n_labels > 1 and (empty := sum(map(_count_empty_rows, all_targets))):
        yield (
            f"{_percent(empty / sum(map(len, all_targets)))} of the test rows have no label. They "
            "count as perfect in average precision, ranking loss and coverage, and as wrong in "
            "one-error."
        )
    if unscored := [method for method, own in outcomes.items() if own[0].score_source == "predict"]:
        yield (
            f"{listed(unscored)} gave no scores, so ranking metrics and AUC use 0/1 predictions, "
            "whose ties put a method at a disadvantage."
        )
    metric = results.metrics[results.record.metric]
    unfit = [method for method, own in outcomes.items() if not own[0].probabilities]
    if metric.needs_probabilities and unfit:
        yield f"{listed(unfit)} gave no probabilities, and so had no {in_sentence(metric.title)}."
    if runs and runs[0].is_abridged:
        yield (
            f"Only each row's {KEPT_SCORES} highest scores are kept. The figures and curves come "
            "from all the scores; the tests' spread over rows, and any added metric, from those."
        )


def _count_empty_rows(targets: Targets) -> int:
    is_empty = np.diff(targets.sparse.indptr) == 0
    return int((is_empty if targets.known is None else is_empty & targets.known.any(axis=1)).sum())


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.0005 else "Under 0.1%"
