"""Say in sentences what the results show."""

from skml_ext._core.text import printable
from skml_ext.experiment.analysis import Analysis
from skml_ext.experiment.baseline import BASELINE
from skml_ext.experiment.reporting.phrases import counted, in_sentence, listed
from skml_ext.experiment.reporting.tables import p_text
from skml_ext.experiment.statistics import LEVEL, MIN_DATASETS


def verdict(results: Analysis) -> str:
    if len(results.datasets) == 1:
        return dataset_verdict(results, results.datasets[0])
    return _verdict_across(results)


def leader(results: Analysis, dataset: str) -> str | None:
    """The method with the best mean, if any has one. The baseline wins a tie."""
    name = results.record.metric
    means = results.summary(dataset=dataset)[name].dropna().iloc[::-1]
    if means.empty:
        return None
    return str(means.idxmax() if results.metrics[name].greater_is_better else means.idxmin())


def dataset_verdict(results: Analysis, dataset: str) -> str:
    name = results.record.metric
    title, best = in_sentence(results.metrics[name].title), leader(results, dataset)
    if set(results.outcomes(dataset)) <= {BASELINE}:
        return f"No method finished on {dataset}, so there is nothing to compare."
    if best is None:
        return f"The test rows of {dataset} leave {title} undefined."
    value = f"{results.summary(dataset=dataset).at[best, name]:.4f}"
    if best == BASELINE:
        return f"On {dataset}, no method beats the label-frequency baseline on {title} ({value})."
    tests = results.tests(name, dataset)
    close = tests[~tests.clear & ((tests.method == best) | (tests.other == best))]
    rivals = [b if a == best else a for a, b in zip(close.method, close.other, strict=True)]
    lead = f"On {dataset}, {best} has the best {title} ({value})"
    if not rivals:
        return f"{lead}, clearly ahead of every other method."
    return f"{lead}, but there is no clear difference from {_listed_methods(rivals)}."


def _verdict_across(results: Analysis) -> str:
    ranking = results.ranking()
    ranks = ranking.mean_ranks
    if len(ranks) < 2:
        return "Too few methods finished on every data set to rank them."
    first = [str(method) for method in ranks.index[ranks == ranks.iloc[0]]]
    lead = (
        f"Across {counted(ranking.n_datasets, 'data set')}, {_listed_methods(first, 'and')} "
        f"{'has' if len(first) == 1 else 'share'} the best mean rank on "
        f"{in_sentence(results.metrics[results.record.metric].title)} ({ranks.iloc[0]:.2f})"
    )
    if ranking.p_value is None or ranking.critical_difference is None:
        return (
            f"{lead}. That is untested: a test across data sets takes {MIN_DATASETS} "
            "of them, and two methods besides the baseline."
        )
    friedman = friedman_text(ranking.p_value)
    if ranking.p_value >= LEVEL:
        return f"{lead}, but there is no clear difference between the methods ({friedman})."
    close = ranks.index[ranks - ranks.iloc[0] <= ranking.critical_difference]
    if rivals := [str(method) for method in close if method not in first]:
        return f"{lead}, but there is no clear difference from {_listed_methods(rivals)}."
    return f"{lead}, clearly ahead of every other method ({friedman})."


def friedman_text(p_value: float) -> str:
    return f"Friedman test: p = {p_text(p_value)}".replace("= <", "<")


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
        lines += [f"{dataset}: {caution}" for caution in cautions(results, dataset)]
        if len(results.datasets) > 1:
            lines.append(dataset_verdict(results, dataset))
    return [*lines, *results.record.remarks]


def cautions(results: Analysis, dataset: str) -> list[str]:
    """What a reader must know about the data or the methods to read the figures right."""
    record, outcomes = results.record.dataset(dataset), results.outcomes(dataset)
    truths = [run.truth for run in next(iter(outcomes.values()), [])]
    absent = [count for truth in truths if (count := int((~truth.any(axis=0)).sum()))]
    empty_rows = sum(int((~truth.any(axis=1)).sum()) for truth in truths)
    unscored = [method for method, runs in outcomes.items() if runs[0].score_source == "predict"]
    found = []
    if record.n_missing:
        found.append(
            f"Missing feature values ({record.n_missing:,}) were filled with the training rows' "
            "mean in each split, except for methods with an imputer of their own."
        )
    if absent:
        where = (
            f"{len(absent)} of {len(truths)} test sets, up to"
            if len(truths) > 1
            else "the test set,"
        )
        found.append(
            f"In {where} {max(absent)} of the {len(record.label_names)} labels had no positive "
            "row. Macro averages leave those labels out, for every method alike."
        )
    if empty_rows:
        found.append(
            f"{empty_rows / sum(map(len, truths)):.1%} of the test rows have no label. They count "
            "as perfect in average precision, ranking loss and coverage, and as wrong in one-error."
        )
    if unscored:
        found.append(
            f"{listed(unscored)} gave no scores, so ranking metrics and AUC use 0/1 predictions, "
            "whose ties put a method at a disadvantage."
        )
    return found
