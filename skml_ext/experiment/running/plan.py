"""Turn methods and problems into jobs, each with a key that says when it may be reused."""

import platform
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from skml_ext import _version
from skml_ext.experiment.running.fingerprint import fingerprint
from skml_ext.experiment.running.jobs import Job
from skml_ext.experiment.running.missing import count_missing
from skml_ext.experiment.running.problem import Problem
from skml_ext.experiment.running.seeding import derive_seed, is_ours, parts, unfitted_copy
from skml_ext.experiment.storing.record import DatasetRecord, JobRecord, MethodRecord, RunRecord

_LIBRARIES = ("scikit-learn", "numpy", "scipy", "numba")


@dataclass(frozen=True)
class Task:
    """One method on every split of one problem. `threaded` vouches for a foreign estimator."""

    problem: Problem
    method: str
    estimator: Any
    note: str = ""
    threaded: bool = False


def plan_jobs(tasks: Sequence[Task], record: RunRecord) -> list[Job]:
    """Describe `tasks` in `record`, and return their distinct jobs in the order to run them."""
    releases = {"skml-ext": _version.__version__} | {name: version(name) for name in _LIBRARIES}
    record.versions = {**releases, "Python": platform.python_version()}
    problems = {task.problem.name: task.problem for task in tasks}
    record.datasets = [_describe(problem) for problem in problems.values()]
    jobs = {}
    for task in tasks:
        problem, dataset = task.problem, record.dataset(task.problem.name)
        record.methods.append(
            MethodRecord(problem.name, task.method, _display(task.estimator), task.note)
        )
        inside = list(parts(task.estimator))
        impute = dataset.n_missing > 0 and not any("Imputer" in type(p).__name__ for p in inside)
        threaded = task.threaded or (is_ours(task.estimator) and all(map(is_ours, inside)))
        common = fingerprint([releases, dataset.checksum, _identity(task.estimator)])
        for split in problem.splits:
            seed = derive_seed(record.seed, split.repeat, split.fold)
            key = fingerprint([common, split.train, split.test, seed])
            record.jobs.append(
                JobRecord(problem.name, task.method, split.repeat, split.fold, seed, key)
            )
            jobs[key] = Job(
                key, task.estimator, problem.X, problem.y, split, seed, impute, threaded
            )
    # Methods that run once are the costly ones: starting them early keeps every core busy.
    return sorted(jobs.values(), key=lambda job: (job.split.repeat, job.split.fold))


def _describe(problem: Problem) -> DatasetRecord:
    X = problem.X
    return DatasetRecord(
        name=problem.name,
        protocol=problem.protocol,
        n_rows=X.shape[0],
        n_features=X.shape[1] if X.ndim > 1 else 1,
        n_missing=count_missing(X),
        label_names=problem.label_names,
        checksum=fingerprint([X, problem.y]),
    )


def _identity(estimator: Any) -> str:
    try:
        return fingerprint(unfitted_copy(estimator))
    except Exception:
        # What cannot be read cannot be known to be unchanged, so its jobs are never reused.
        return uuid.uuid4().hex


def _display(estimator: Any) -> str:
    try:
        return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(estimator).split()))
    except Exception:
        # scikit-learn's repr fails on an estimator that does not store its parameters.
        return type(estimator).__name__
