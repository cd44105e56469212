"""`compare`: a head-to-head on the user's own data."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from skml_ext._core.seeds import parts
from skml_ext._core.types import Seed
from skml_ext.base import MultiLabelClassifier
from skml_ext.datasets import Table
from skml_ext.experiment.baseline import BASELINE
from skml_ext.experiment.defaults import default_methods, default_metric
from skml_ext.experiment.methods import named_methods
from skml_ext.experiment.results import Results
from skml_ext.experiment.runner import run_tasks
from skml_ext.experiment.running.options import check_options
from skml_ext.experiment.running.plan import Task
from skml_ext.experiment.running.problem import Problem
from skml_ext.experiment.storing.record import RunRecord
from skml_ext.experiment.storing.store import PathLike
from skml_ext.hierarchy import Hierarchical
from skml_ext.metrics import get_metric
from skml_ext.tabular._tags import tag_lists, tag_matrix, tag_names

DEFAULT_FOLDS = 10


def compare(
    methods: Any,
    X: Any,
    y: Any = None,
    *,
    test: Any = None,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    parents: Any = None,
    repeats: int = 1,
    metric: str = "auto",
    name: str = "data",
    out: PathLike | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: int = 0,
    command: str | None = None,
) -> Results:
    """Run several methods and the label-frequency baseline on the same splits.

    A method that raises is recorded in `Results.failures`, with a warning; the others finish.

    Parameters
    ----------
    methods : dict, list, str or None
        `{name: estimator}`, a list of estimators, or text as on the command line, such as
        `"mlfam,br(sklearn.svm.SVC)"`. Each job fits its own copy, with every `random_state`
        that is None set from the job's seed. None gives the command line's default methods.
    X : array, sparse matrix, DataFrame or list of str
        The features: numbers, a raw table or texts. Or, without y: a `Dataset`, a pair `(X, y)`,
        what `load_table` returns, or a dict from names to several of those.
    y : array, sparse matrix or DataFrame of shape (rows, labels), optional
        0 or 1. NaN, or a mask, means unknown. It may also be a list of tags for each row.
    test : Dataset, (X, y) or dict of those, optional
        Test rows, in place of cross-validation. Named columns match by name.
    cv : int, splitter or iterable of (train, test), default=10
        A number of folds, made by iterative stratification, or any scikit-learn splitter.
    groups : array-like or dict of those, optional
        A group per row, for the splitter. A number of folds then keeps each group in one fold.
    sample_weight : array-like or dict of those, optional
        A weight per row of X, for fitting and for the metrics. By default, those of its file.
    parents : list or dict, optional
        The labels' hierarchy, as in `Hierarchical`, which then wraps every method. By default,
        that of the file.
    repeats : int, default=1
        How often to run it all, with new seeds for the splitter and the methods.
    metric : str, default="auto"
        The metric that the answer and the tests are about. All metrics are measured. "auto" is
        average precision, unless that says little on this data.
    name : str, default="data"
        What to call a single data set.
    out : path, optional
        A folder for each finished job and for the reports. A rerun reuses the jobs.
    n_jobs : int, optional
        Jobs to run at once; -1 is one per core. The scores do not depend on it.
    random_state : int, RandomState or None, default=0
        Seeds the splits and the methods.
    verbose : int, default=0
        Show a progress bar.
    command : str, optional
        What the report gives as the way to repeat the run.

    Returns
    -------
    Results
        The figures, tests and reports.

    See Also
    --------
    load_results : Read a saved run without refitting.

    References
    ----------
    Nadeau and Bengio (2003). Inference for the generalization error.

    Benavoli, Corani and Mangili (2016). Should we really use post-hoc tests based on mean-ranks?

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = make_multilabel_classification(random_state=0)
    >>> list(compare({"kNN": KNeighborsClassifier()}, X, y, cv=3).summary().index)
    ['kNN', 'Label frequency']
    """
    seed = check_options(repeats=repeats, n_jobs=n_jobs, random_state=random_state)
    if metric != "auto":
        get_metric(metric)
    estimators = None if methods is None else named_methods(methods)
    datasets = _by_name(X if y is None else (X, y), name)
    if test is not None and (cv is not None or groups is not None):
        raise ValueError("Give either test rows or cv and groups, not both.")
    cv = DEFAULT_FOLDS if cv is None else list(cv) if isinstance(cv, Iterator) else cv
    weights, all_groups, tests = (
        {} if value is None else _one_each(argument, value, datasets)
        for argument, value in (
            ("sample_weight", sample_weight),
            ("groups", groups),
            ("test", test),
        )
    )
    for key, data in datasets.items():
        datasets[key], tests[key] = _with_label_columns(*_without_encoder(data, tests.get(key)))
    problems = [Problem.of(key, data, weights.get(key), parents) for key, data in datasets.items()]
    if test is None:
        problems = [p.cross_validated(cv, seed, repeats, all_groups.get(p.name)) for p in problems]
    else:
        problems = [p.tested_on(Problem.of(p.name, tests[p.name])) for p in problems]
        problems = [problem.repeated(repeats) for problem in problems]
    metric, reason = default_metric(problems) if metric == "auto" else (metric, "")
    estimators, remarks = (estimators, []) if estimators else default_methods(problems, metric)
    if command is None:
        design = "test=test" if test is not None else f"cv={_spelled(cv)}"
        given = {"groups": groups, "sample_weight": sample_weight, "parents": parents}
        design += "".join(f", {key}={key}" for key, value in given.items() if value is not None)
        command = (
            f"skml_ext.compare(methods, data, {design}, repeats={repeats}, "
            f"metric={metric!r}, random_state={seed})"
        )
    tasks = [
        Task(
            problem, method, estimator if method == BASELINE else _in_hierarchy(estimator, problem)
        )
        for problem in problems
        for method, estimator in estimators.items()
    ]
    record = RunRecord(metric, seed, command, remarks=remarks, metric_reason=reason)
    return run_tasks(Results, tasks, record, out, n_jobs, verbose)


def _without_encoder(train: Any, test: Any) -> tuple[Any, Any]:
    """Numbers and declared categories leave an encoder nothing to learn from the rows."""
    if not isinstance(train, Table) or train.needs_encoder:
        return train, test
    return train.encode_with(test) if isinstance(test, Table) else (train.encode(), test)


def _with_label_columns(train: Any, test: Any) -> tuple[Any, Any]:
    """Turn lists of tags into columns, the same for the training and the test rows."""
    sides = [train] if test is None else [train, test]
    are_pairs = all(isinstance(side, tuple | list) and len(side) == 2 for side in sides)
    lists = [tags for _, y in sides if (tags := tag_lists(y))] if are_pairs else []
    if len(lists) < len(sides):
        return train, test
    names = tag_names([row for tags in lists for row in tags])
    named = [
        (X, tag_matrix(tags, names), None, names) for (X, _), tags in zip(sides, lists, strict=True)
    ]
    return named[0], None if test is None else named[1]


def _in_hierarchy(estimator: Any, problem: Problem) -> Any:
    if problem.parents is None or any(isinstance(part, Hierarchical) for part in parts(estimator)):
        return estimator
    rule = estimator.threshold if isinstance(estimator, MultiLabelClassifier) else "method"
    return Hierarchical(estimator, parents=problem.parents, threshold=rule)


def _by_name(data: Any, name: str) -> dict[str, Any]:
    named = {str(k): v for k, v in data.items()} if isinstance(data, Mapping) else {name: data}
    if not named:
        raise ValueError("Give at least one data set.")
    return named


def _one_each(argument: str, value: Any, datasets: Mapping[str, Any]) -> dict[str, Any]:
    named = _by_name(value, next(iter(datasets)))
    if named.keys() != datasets.keys():
        raise ValueError(f"{argument} must be a dict with the data sets' names: {list(datasets)}.")
    return named


def _spelled(cv: Any) -> str:
    return " ".join(str(cv).split()) if np.isscalar(cv) or hasattr(cv, "split") else "splits"
