"""`compare`: a head-to-head on the user's own data."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from skml_ext._core.types import Seed
from skml_ext.experiment.methods import named_methods
from skml_ext.experiment.results import Results
from skml_ext.experiment.runner import run_tasks
from skml_ext.experiment.running.options import check_options
from skml_ext.experiment.running.plan import Task
from skml_ext.experiment.running.problem import Problem
from skml_ext.experiment.storing.record import RunRecord
from skml_ext.experiment.storing.store import PathLike
from skml_ext.metrics import get_metric

DEFAULT_FOLDS = 10


def compare(
    methods: Any,
    X: Any,
    y: Any = None,
    *,
    test: Any = None,
    cv: Any = None,
    groups: Any = None,
    repeats: int = 1,
    metric: str = "average_precision",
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
    methods : dict, list or str
        `{name: estimator}`, a list of estimators, or text as on the command line, such as
        `"mlfam,br(sklearn.svm.SVC)"`. Each job fits its own copy, with every `random_state`
        that is None set from the job's seed.
    X, y
        The features and the 0/1 labels. Or, without y: a `Dataset`, a pair `(X, y)`, or a dict
        from names to several of those.
    test : Dataset, (X, y) or dict of those, optional
        Test rows, in place of cross-validation.
    cv : int, splitter or iterable of (train, test), default=10
        A number of folds, made by iterative stratification, or any scikit-learn splitter.
    groups : array-like or dict of those, optional
        A group per row, for the splitter. A number of folds then keeps each group in one fold.
    repeats : int, default=1
        How often to run it all, with new seeds for the splitter and the methods.
    metric : str, default="average_precision"
        The metric that the answer and the tests are about. All metrics are measured.
    name : str, default="data"
        What to call a single data set.
    out : path, optional
        A folder for each finished job and for the reports. A rerun reuses the jobs.
    n_jobs : int, optional
        Jobs to run at once; -1 is one per core. The scores do not depend on it.
    random_state : int, RandomState or None, default=0
    verbose : int, default=0
        Show a progress bar.
    command : str, optional
        What the report gives as the way to repeat the run.

    Returns
    -------
    Results

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, y = make_multilabel_classification(random_state=0)
    >>> list(compare({"kNN": KNeighborsClassifier()}, X, y, cv=3).summary().index)
    ['kNN', 'Label frequency']
    """
    seed = check_options(repeats=repeats, n_jobs=n_jobs, random_state=random_state)
    get_metric(metric)
    estimators = named_methods(methods)
    datasets = _by_name(X if y is None else (X, y), name)
    if test is not None and (cv is not None or groups is not None):
        raise ValueError("Give either test rows or cv and groups, not both.")
    cv = DEFAULT_FOLDS if cv is None else list(cv) if isinstance(cv, Iterator) else cv
    if test is None:
        all_groups = {} if groups is None else _one_each("groups", groups, datasets)
        problems = [
            Problem.of(key, data).cross_validated(cv, seed, repeats, all_groups.get(key))
            for key, data in datasets.items()
        ]
    else:
        tests = _one_each("test", test, datasets)
        problems = [
            Problem.of(key, data).tested_on(Problem.of(key, tests[key])).repeated(repeats)
            for key, data in datasets.items()
        ]
    if command is None:
        design = "test=test" if test is not None else f"cv={_spelled(cv)}"
        design += "" if groups is None else ", groups=groups"
        command = (
            f"skml_ext.compare(methods, data, {design}, repeats={repeats}, "
            f"metric={metric!r}, random_state={seed})"
        )
    tasks = [Task(problem, *method) for problem in problems for method in estimators.items()]
    return run_tasks(Results, tasks, RunRecord(metric, seed, command), out, n_jobs, verbose)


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
