import os
import random
import time
from types import SimpleNamespace

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import RidgeClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from skml_ext._compute.native import one_native_thread
from skml_ext.art import MLFAM
from skml_ext.experiment import compare
from skml_ext.experiment.running.dispatch import longest_first

ONE_SPLIT = [(range(100), range(100, 120))]


def ridge_that_first(action):
    """The class is local, so that workers get it by value."""

    class Ridge(RidgeClassifier):
        def fit(self, X, y):
            action()
            return super().fit(X, y)

    return Ridge()


def test_threads_and_processes_match_a_serial_run(data, methods, figures):
    def on_one_thread():
        assert {pool["num_threads"] for pool in threadpool_info()} == {1}

    methods = {**methods, "ML-FAM": MLFAM(), "threads": ridge_that_first(on_one_thread)}
    parallel = compare(methods, data, cv=3, n_jobs=2)
    assert parallel.failures.empty
    assert figures(parallel) == figures(compare(methods, data, cv=3))


def test_a_method_that_kills_its_worker_fails_alone(data):
    methods = {"crash": ridge_that_first(lambda: os._exit(1)), "ridge": RidgeClassifier()}
    with pytest.warns(FitFailedWarning, match="crash failed"):
        results = compare(methods, data, cv=2, n_jobs=2)
    assert set(results.failures.method) == {"crash"}
    assert list(results.outcomes()) == ["ridge", "Label frequency"]


def test_dask_matches_a_serial_run_although_a_worker_dies(data, methods, figures, tmp_path):
    distributed = pytest.importorskip("distributed")
    started, killed = tmp_path / "started", tmp_path / "killed"

    def die_once_midway():
        if started.exists() and not killed.exists():
            killed.touch()
            os._exit(1)
        started.touch()

    methods = {**methods, "dies": ridge_that_first(die_once_midway)}
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", silence_logs=50, **options) as cluster,
        distributed.Client(cluster),
        parallel_config(backend="dask"),
    ):
        results = compare(methods, data, cv=5)
        # With no retries allowed, the cluster gives up on a job at its first crash.
        cluster.scheduler.allowed_failures = 0
        with pytest.warns(FitFailedWarning, match="crash failed"):
            crashed = compare({"crash": ridge_that_first(lambda: os._exit(1))}, data, cv=ONE_SPLIT)
    assert killed.exists()
    assert figures(results) == figures(compare(methods, data, cv=5))
    assert list(crashed.outcomes()) == ["Label frequency"]


@pytest.mark.filterwarnings("error::sklearn.exceptions.FitFailedWarning")
def test_threads_of_one_process_take_turns_with_the_global_generators(data, figures):
    """As on a Dask worker with several threads."""

    class Guess(RidgeClassifier):
        def predict(self, X):
            time.sleep(0.02)
            return np.random.random((len(X), 4)) < random.random()  # noqa: NPY002

    with parallel_config(backend="threading"):
        threaded = compare([Guess()], data, cv=4, n_jobs=2)
    assert figures(threaded) == figures(compare([Guess()], data, cv=4))


def test_blas_stays_limited_until_the_last_job_ends():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first, second = one_native_thread(), one_native_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


def test_each_method_is_tried_and_then_the_slowest_goes_first():
    jobs = [SimpleNamespace(key=f"{m}{k}", method=m) for m in "abc" for k in range(2)]
    order = [job.key for job in longest_first(jobs, {"a0": 1, "c0": 5})]
    assert order == ["a0", "b0", "c0", "b1", "c1", "a1"]
