"""Turn methods and problems into jobs, each with a key that says when it may be reused."""

import platform
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config

from skml_ext import _version
from skml_ext._core.foreign import capabilities
from skml_ext._core.types import Array
from skml_ext.experiment.running.features import (
    count_missing,
    encodes_for_itself,
    identifiers,
    keys_of_rows,
    takes_missing,
)
from skml_ext.experiment.running.fingerprint import OWN_SOURCE, fingerprint
from skml_ext.experiment.running.jobs import Job, SharedRows
from skml_ext.experiment.running.problem import NumberedSplit, Problem
from skml_ext.experiment.running.seeding import derive_seed, has_fixed_seed, unfitted_copy
from skml_ext.experiment.storing.outcome import KEPT_SCORES
from skml_ext.experiment.storing.record import DatasetRecord, JobRecord, MethodRecord, RunRecord
from skml_ext.preprocessing.table._problems import quoted

_LIBRARIES = ("scikit-learn", "numpy", "scipy", "numba", "pandas")
# The scores of one method on one data set that are kept whole: 160 MB.
MOST_SCORES = 20_000_000


@dataclass(frozen=True)
class Task:
    """One method on every split of one problem. `threaded` vouches for a foreign estimator."""

    problem: Problem
    method: str
    estimator: Any
    note: str = ""
    threaded: bool = False


def plan_jobs(tasks: Sequence[Task], record: RunRecord, *, reusable: bool) -> list[Job]:
    """Describe `tasks` in `record`, and return their distinct jobs in the order to run them.

    If they are to be `reusable`, the record remarks on the methods whose jobs cannot be.
    """
    record.versions = {"skml-ext": _version.__version__}
    record.versions |= {name: version(name) for name in _LIBRARIES}
    record.versions["Python"] = platform.python_version()
    software = fingerprint([record.versions, OWN_SOURCE, get_config()])
    problems = {task.problem.name: task.problem for task in tasks}
    record.datasets = [_describe(problem) for problem in problems.values()]
    folds: dict[str, SharedRows] = {}
    jobs = []
    for task in tasks:
        problem, dataset = task.problem, record.dataset(task.problem.name)
        record.methods.append(method := _handling(task, dataset))
        identity = _identity(task, record.remarks if reusable else [])
        threaded = task.threaded or capabilities(task.estimator).thread_safe
        abridged = _has_too_many_scores(problem)
        for split in problem.splits:
            rows = _counted_rows(problem, split)
            data = fingerprint([dataset.checksum, *rows])
            fold = folds.setdefault(data, SharedRows(replace(problem, splits=()), *rows))
            seed = derive_seed(record.seed, split.repeat, split.fold)
            key = fingerprint([software, data, identity, seed, abridged])
            entry = JobRecord(problem.name, task.method, split.repeat, split.fold, seed, key)
            record.jobs.append(entry)
            jobs.append((split, Job(key, task.estimator, method, fold, seed, threaded, abridged)))
    for name in dict.fromkeys(method.dataset for method in record.methods if method.encoded):
        record.remarks += _about_identifiers(problems[name])
    # Methods that run once are the costly ones: starting them early keeps every core busy.
    jobs.sort(key=lambda pair: (pair[0].repeat, pair[0].fold))
    return list({job.key: job for _, job in jobs}.values())


def _about_identifiers(problem: Problem) -> list[str]:
    if not (names := identifiers(problem.X)):
        return []
    if len(names) == problem.X.shape[1]:
        raise ValueError(f"{problem.name!r} has no features, only identifiers: {quoted(*names)}.")
    return [f"The encoder left out the identifiers of {problem.name}: {quoted(*names)}."]


def _describe(problem: Problem) -> DatasetRecord:
    X, targets = problem.X, problem.targets
    tables = [X] if problem.X_test is None else [X, problem.X_test]
    keys = np.concatenate([keys_of_rows(table) for table in tables])
    groups = np.unique(keys, return_inverse=True)[1]
    copied = [np.isin(groups[split.test], groups[split.train]) for split in problem.splits]
    content = [tables, problem.is_raw, targets.positives, targets.known, targets.weights]
    return DatasetRecord(
        name=problem.name,
        protocol=problem.protocol,
        n_rows=len(targets),
        n_features=X.shape[1] if X.ndim > 1 else 1,
        n_missing=sum(map(count_missing, tables)),
        label_names=problem.label_names,
        checksum=fingerprint([*content, problem.label_names]),
        n_unknown=0 if targets.known is None else int((~targets.known).sum()),
        copied_share=float(np.concatenate(copied).mean()),
        weighted=targets.weights is not None,
        hierarchical=problem.parents is not None,
    )


def _handling(task: Task, dataset: DatasetRecord) -> MethodRecord:
    """What the harness does to the data for this method, by what the method declares."""
    encoded = task.problem.is_raw and not encodes_for_itself(task.estimator)
    # Encoding can leave gaps of its own, such as for a word in a column of numbers.
    has_gaps, is_sparse = encoded or dataset.n_missing > 0, encoded or sp.issparse(task.problem.X)
    return MethodRecord(
        dataset=dataset.name,
        name=task.method,
        estimator=_display(task.estimator),
        note=task.note,
        imputed=has_gaps and not takes_missing(task.estimator, in_sparse=is_sparse),
        encoded=encoded,
        unweighted=dataset.weighted and not capabilities(task.estimator).sample_weight,
        fixed_seed=has_fixed_seed(task.estimator),
    )


def _counted_rows(problem: Problem, split: NumberedSplit) -> tuple[Array, Array]:
    """The split without the rows that weigh nothing, which no method or encoder may see."""
    weights = problem.targets.row_weights
    train, test = (rows[weights[rows] > 0] for rows in (split.train, split.test))
    if not len(train) or not len(test):
        raise ValueError(f"One side of a split of {problem.name!r} has only rows of weight 0.")
    return train, test


def _has_too_many_scores(problem: Problem) -> bool:
    n_rows, n_labels = sum(len(split.test) for split in problem.splits), problem.targets.shape[1]
    return n_labels > 2 * KEPT_SCORES and n_rows * n_labels > MOST_SCORES


def _identity(task: Task, remarks: list[str]) -> str:
    try:
        return fingerprint(unfitted_copy(task.estimator))
    except Exception as error:
        remark = f"{task.method} is fitted anew in every run: it may have changed unseen ({error})."
        remarks += [remark] * (remark not in remarks)
        return uuid.uuid4().hex


def _display(estimator: Any) -> str:
    try:
        return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(estimator).split()))
    except Exception:
        # scikit-learn's repr fails on an estimator that does not store its parameters.
        return type(estimator).__name__
