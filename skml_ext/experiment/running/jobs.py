"""The unit of work: fit one method on one split, and predict its test rows."""

import threading
import traceback
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
from joblib import parallel_config

from skml_ext._compute.native import one_native_thread
from skml_ext._core.foreign import capabilities, fit_any
from skml_ext._core.memory import require_memory
from skml_ext._core.targets import require_support
from skml_ext._core.types import Array
from skml_ext.experiment.running import clock
from skml_ext.experiment.running.features import encode, impute
from skml_ext.experiment.running.outputs import final_model, labels_and_scores
from skml_ext.experiment.running.problem import Problem
from skml_ext.experiment.running.seeding import fill_seeds, seeded_globals, unfitted_copy
from skml_ext.experiment.storing.outcome import Outcome
from skml_ext.experiment.storing.record import MethodRecord

_FITTED_FACTS = ("n_prototypes", "n_iter", "alpha")
_BYTES_PER_SCORE = 24
_ENCODING = threading.Lock()


@dataclass(frozen=True)
class SharedRows:
    """One split of a problem. The methods share it, and so its rows are encoded once."""

    problem: Problem
    train: Array
    test: Array
    _encoded: dict[bool, tuple[Any, Any]] = field(default_factory=dict)

    def features(self, method: MethodRecord) -> tuple[Any, Any]:
        if not method.encoded:
            pair = self.problem.features_of(self.train, self.test)
            return impute(*pair) if method.imputed else pair
        with _ENCODING:
            if method.imputed not in self._encoded:
                pair = self.problem.features_of(self.train, self.test)
                self._encoded[method.imputed] = encode(*pair, keep_missing=not method.imputed)
        # Copies, since another library's estimator may write to its input.
        train, test = self._encoded[method.imputed]
        return train.copy(), test.copy()


# Slots keep Dask from scattering a job to one worker, where it would die with that worker.
@dataclass(frozen=True, slots=True)
class Job:
    """`threaded` marks an estimator that releases the GIL and uses no global generator."""

    key: str
    estimator: Any
    method: MethodRecord
    fold: SharedRows
    seed: int
    threaded: bool
    abridged: bool


@dataclass(frozen=True)
class Failure:
    error: str
    traceback: str = ""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def run_job(job: Job, shares_machine: bool) -> tuple[str, Outcome | Failure]:
    """Return the job's key and its outcome, or the error that it raised."""
    with ExitStack() as stack:
        stack.enter_context(one_native_thread())
        if shares_machine:
            stack.enter_context(parallel_config(backend="sequential"))
        if not (job.threaded and shares_machine):
            stack.enter_context(seeded_globals(job.seed))
        try:
            outcome = _fit_and_predict(job)
            # Measured here, where an error fails this method alone.
            outcome.metrics  # noqa: B018
            return job.key, outcome.abridged() if job.abridged else outcome
        except (Exception, SystemExit) as error:
            return job.key, Failure.of(error)


def _fit_and_predict(job: Job) -> Outcome:
    fold, takes = job.fold, capabilities(job.estimator)
    train, test = (fold.problem.targets.take(r).simplified() for r in (fold.train, fold.test))
    train = replace(train, weights=None) if job.method.unweighted else train
    train = replace(train, columns=np.array(fold.problem.label_names, dtype=object))
    require_support(train, takes, job.method.name)
    what = "A score for every test row and label"
    require_memory(_BYTES_PER_SCORE * len(test) * test.shape[1], what, "Test fewer rows at once.")
    X_train, X_test = fold.features(job.method)
    model = unfitted_copy(job.estimator)
    fill_seeds(model, job.seed)

    started = clock.now()
    fit_any(model, X_train, train)
    fitted = clock.now()
    predicted, scores, source = labels_and_scores(model, X_test, test.shape[1])
    facts = {"fit_time": fitted - started, "predict_time": clock.now() - fitted}

    model = final_model(model)
    for name in _FITTED_FACTS:
        if isinstance(value := getattr(model, f"{name}_", None), Real):
            facts[name] = float(value)
    declared = source == "predict_proba" and capabilities(model).probabilities
    return Outcome(
        rows=fold.test,
        truth=test.dense.view(bool),
        predicted=predicted,
        scores=scores,
        loss_curve=np.array(getattr(model, "loss_curve_", ()), dtype=np.float64).ravel(),
        score_source=source,
        n_train=len(train),
        facts=facts,
        known=test.known,
        weights=test.weights,
        probabilities=bool(declared and scores.min() >= 0 and scores.max() <= 1 + 1e-9),
    )
