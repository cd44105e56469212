"""Importing, interrupting and memory: what holds for the package as a whole."""

import _thread
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import skmultilearn.adapt

import skml_ext
from skml_ext import FAM, MLFAM, SBP, MaxLDBP
from skml_ext._core import memory


def test_our_methods_join_scikit_multilearn():
    for name in ("MLFAM", "MaxLDBP"):
        assert getattr(skmultilearn.adapt, name) is getattr(skml_ext, name)
        assert skmultilearn.adapt.__all__.count(name) == 1
    assert skmultilearn.adapt.MLkNN is not skml_ext.MLkNN


def test_importing_loads_no_table_plot_or_terminal_library():
    script = """
import sys, numba, skmultilearn.adapt
before = set(sys.modules)
import skml_ext
heavy = {"pandas", "matplotlib", "jinja2", "rich", "typer", "pooch"}
print(sorted(heavy & set(sys.modules) - before))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "[]"


def test_ctrl_c_stops_a_fit_and_keeps_the_last_model(make_data):
    X, y = make_data()
    model = SBP(alpha=1, max_iter=5, tol=0).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, _thread.interrupt_main).start()
        model.set_params(max_iter=10**7).fit(X, y)
    assert (model.predict_proba(X) == before).all()


@pytest.mark.parametrize("model", [MLFAM(), FAM(), MaxLDBP(4, alpha=1, max_iter=3, tol=0)], ids=str)
def test_wide_sparse_data_is_never_made_dense(model):
    rng = np.random.default_rng(0)
    rows, columns = np.repeat(np.arange(3000), 10), rng.integers(40_000, size=30_000)
    X = sp.csr_matrix((rng.normal(size=30_000), (rows, columns)), (3000, 40_000))
    y = rng.random((3000, 20)) < 0.3
    model.fit(X[:20], y[:20]).predict(X[:20])
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Dense float32 rows would take 480 MB, and rows by prototypes 72 MB.
    assert peak < 25e6


def test_a_job_that_cannot_fit_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2**30)
    X = sp.identity(100_000, format="csr")[:5]
    with pytest.raises(MemoryError, match=r"would need 7\.5 GiB"):
        MaxLDBP(1000).fit(X, np.eye(5))
    with pytest.raises(MemoryError, match="would need"):
        MLFAM().fit(np.zeros((100_000, 1)), sp.identity(100_000, format="csr"))
