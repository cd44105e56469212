"""The unit of work: fit one method on one split, and predict its test rows."""

import sys
import traceback
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from joblib import parallel_config
from threadpoolctl import ThreadpoolController

from skml_ext._core.types import Array
from skml_ext.experiment.running import clock
from skml_ext.experiment.running.missing import impute
from skml_ext.experiment.running.outputs import final_model, labels_and_scores
from skml_ext.experiment.running.problem import Split
from skml_ext.experiment.running.seeding import fill_seeds, seeded_globals, unfitted_copy
from skml_ext.experiment.storing.outcome import Outcome

_FITTED_FACTS = ("n_prototypes", "n_iter", "alpha")


# Slots keep Dask from scattering a job to one worker, where it would die with that worker.
@dataclass(frozen=True, slots=True)
class Job:
    """`threaded` marks an estimator that releases the GIL and uses no global generator."""

    key: str
    estimator: Any
    X: Any
    y: Array
    split: Split
    seed: int
    impute: bool
    threaded: bool


@dataclass(frozen=True)
class Failure:
    error: str
    traceback: str = ""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def one_native_thread() -> Any:
    """Limit BLAS and OpenMP, whose rounding depends on their number of threads."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(_n_modules: int) -> ThreadpoolController:
    """Scanning for libraries outlasts a small fit, so scan again only after an import."""
    return ThreadpoolController()


def run_job(job: Job, shares_machine: bool) -> tuple[str, Outcome | Failure]:
    """Return the job's key and its outcome, or the error that it raised."""
    with ExitStack() as stack:
        stack.enter_context(one_native_thread())
        if shares_machine:
            stack.enter_context(parallel_config(backend="sequential"))
        if not job.threaded:
            stack.enter_context(seeded_globals(job.seed))
        try:
            return job.key, _fit_and_predict(job)
        except (Exception, SystemExit) as error:
            return job.key, Failure.of(error)


def _fit_and_predict(job: Job) -> Outcome:
    train, test = job.split.train, job.split.test
    by_position = getattr(job.X, "iloc", job.X)
    X_train, X_test = by_position[train], by_position[test]
    if job.impute:
        X_train, X_test = impute(X_train, X_test)
    y_train = job.y[train].astype(int)
    model = unfitted_copy(job.estimator)
    fill_seeds(model, job.seed)

    started = clock.now()
    model.fit(X_train, y_train)
    fitted = clock.now()
    predicted, scores, source = labels_and_scores(model, X_test, job.y.shape[1])
    facts = {"fit_time": fitted - started, "predict_time": clock.now() - fitted}

    model = final_model(model)
    for name in _FITTED_FACTS:
        if isinstance(value := getattr(model, f"{name}_", None), Real):
            facts[name] = float(value)
    curve = np.array(getattr(model, "loss_curve_", ()), dtype=np.float64).ravel()
    return Outcome(test, job.y[test], predicted, scores, curve, source, len(train), facts)
