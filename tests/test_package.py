"""Importing, interrupting and memory: what holds for the package as a whole."""

import _thread
import os
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
import skmultilearn.adapt

import skml_ext
from skml_ext import FAM, MLFAM, SBP, MaxLDBP
from skml_ext._compute.notice import CompileNotice
from skml_ext._core import memory
from skml_ext.neural._kernels import output_sums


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
    # A job started in the background inherits an ignored signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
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


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not enforce the limit.")
def test_a_limit_on_address_space_gives_a_refusal():
    script = """
import resource, numpy as np, psutil, scipy.sparse as sp, skml_ext
limit = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
skml_ext.RankSVM().fit(np.zeros((25_000, 1)), np.ones((25_000, 2)))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "would need 2.3 GiB" in result.stderr


@pytest.mark.parametrize(
    ("own", "root", "names"),
    [
        ("0::/outer/inner", "", ("memory.max", "memory.current", "inactive_file")),
        (
            "3:cpu:/other\n2:memory:/outer/inner",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_the_tightest_cgroup_counts_less_what_it_uses(own, root, names, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(own)
    for group, limit in (("outer", 1000), ("outer/inner", "max")):
        (folder := tmp_path / root / group).mkdir(parents=True)
        (folder / names[0]).write_text(f"{limit}\n")
        (folder / names[1]).write_text("700\n")
        (folder / "memory.stat").write_text(f"anon 600\n{names[2]} 100\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    assert memory.available_bytes() == 400


def test_an_upgrade_of_what_a_kernel_uses_is_not_hidden_by_the_cache(tmp_path):
    shutil.copytree(
        Path(skml_ext.__file__).parent, tmp_path / "skml_ext", ignore=lambda *_: ["__pycache__"]
    )
    (tmp_path / "skml_ext/_compute/probe.py").write_text(
        "from skml_ext._compute.jit import kernel\nfrom skml_ext._compute.between import VALUE\n"
        "@kernel\ndef probe():\n    return VALUE\n"
    )
    (tmp_path / "skml_ext/_compute/between.py").write_text(
        "from skml_ext._compute.far import VALUE"
    )
    script = "from skml_ext._compute.probe import probe as p; print(p(), len(p.stats.cache_hits))"
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }
    for value, expected in ((1, b"1 0"), (1, b"1 1"), (22, b"22 0")):
        (tmp_path / "skml_ext/_compute/far.py").write_text(f"VALUE = {value}")
        printed = subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=environment
        )
        assert printed.strip() == expected


def test_a_terminal_is_told_once_that_a_wait_is_the_compilers(capsys, monkeypatch):
    notice, started = CompileNotice(), SimpleNamespace(data={"dispatcher": output_sums})
    CompileNotice().on_start(started)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    notice.on_start(started)
    notice.on_start(started)
    assert capsys.readouterr().err.count("compiling") == 1
