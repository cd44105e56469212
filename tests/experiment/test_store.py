import errno
import html
import importlib
import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skml_ext import _version, compare, load_results
from skml_ext.experiment.running import dispatch, plan
from skml_ext.experiment.running.fingerprint import Unknowable, fingerprint
from skml_ext.metrics import Metric

VERSION_1 = Path(__file__).with_name("version_1")


@pytest.fixture
def run(data, tmp_path, monkeypatch):
    """Compare one estimator in a folder; returns the results and how many jobs were fitted."""
    ran, run_job = [], dispatch.run_job
    monkeypatch.setattr(dispatch, "run_job", lambda *a: ran.append(a) or run_job(*a))
    monkeypatch.setattr(
        "skml_ext.experiment.reporting.page.comparison_page", lambda results: "page"
    )

    def run(estimator=None, data=data, **options):
        ran.clear()
        methods = {"m": estimator or RidgeClassifier()}
        return compare(methods, data, **{"cv": 2, "out": tmp_path, **options}), len(ran)

    return run


def test_a_rerun_fits_only_what_changed(run, data, monkeypatch):
    first, fitted = run()
    assert fitted == 4
    again, fitted = run(metric="f1_micro")
    assert fitted == 0
    pd.testing.assert_frame_equal(again.scores, first.scores)
    assert run(RidgeClassifier(alpha=2))[1] == 2
    assert run(random_state=1)[1] == 4
    assert run(cv=3)[1] == 6
    X = data[0].copy()
    X[60, 6] += 1e-9
    assert run(data=(X, data[1]))[1] == 4
    monkeypatch.setattr(_version, "__version__", "99")
    assert run()[1] == 4
    monkeypatch.setattr(plan, "OWN_SOURCE", "edited")
    assert run()[1] == 4


def test_jobs_of_an_earlier_run_do_not_leak(run, tmp_path, figures):
    run(RidgeClassifier(alpha=1e4), cv=3)
    run()
    assert figures(load_results(tmp_path)) == figures(run(out=None)[0])
    assert pd.read_csv(tmp_path / "scores.csv").fold.max() == 1


def test_lambdas_and_large_arrays_are_told_apart(run):
    def scaled(function):
        return make_pipeline(FunctionTransformer(function), RidgeClassifier())

    def times(weights):
        return scaled(lambda X: X * weights[2500])

    weights = np.ones(5000)
    run(times(weights))
    assert run(times(weights.copy()))[1] == 0
    weights[2500] = 2
    assert run(times(weights))[1] == 2
    run(scaled(lambda X: X + 1))
    assert run(scaled(lambda X: X + 1))[1] == 0
    assert run(scaled(lambda X: X + 2))[1] == 2
    assert run(scaled(np.sqrt))[1] == run(scaled(np.log1p))[1] == 2


def test_an_estimator_that_cannot_be_read_is_never_reused(run):
    lock = threading.Lock()
    model = make_pipeline(FunctionTransformer(lambda X: X + lock.locked()), RidgeClassifier())
    run(model)
    assert run(model)[1] == 2


OWN_MODULE = """
import functools
import numpy as np
from sklearn.linear_model import RidgeClassifier
import own_settings

CONSTANT = 1

def helper():
    return CONSTANT

@functools.cache
def cached():
    return 2

class Base(RidgeClassifier):
    attribute = 3

    @property
    def computed(self):
        return 4

    @staticmethod
    def static():
        return 5

class Own(Base):
    def fit(self, X, y):
        from colorsys import LATE
        scale = helper() + cached() + self.attribute + self.computed + self.static()
        return super().fit(X * (scale + own_settings.TABLE["scale"] + LATE), y)
"""
# One of them hides a module of the standard library.
OWN_FILES = {"own": OWN_MODULE, "own_settings": "TABLE = {'scale': 6}", "colorsys": "LATE = 7"}


def test_any_edit_to_what_an_own_estimator_uses_is_seen(run, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def fitted_with(old="", new=""):
        for name, source in OWN_FILES.items():
            (tmp_path / f"{name}.py").write_text(source.replace(old, new))
        importlib.invalidate_caches()
        monkeypatch.delitem(sys.modules, "colorsys", raising=False)
        try:
            return run(importlib.import_module("own").Own())[1]
        finally:
            for name in OWN_FILES:
                sys.modules.pop(name, None)

    assert [fitted_with(), fitted_with()] == [4, 0]
    assert [fitted_with(f" {n}", " 8") for n in range(1, 8)] == [2] * 7


@pytest.mark.parametrize(
    "scale", [lambda: float(os.environ.get("SCALE", 1)), lambda: len(Path(__file__).read_text())]
)
def test_code_that_reads_the_outside_world_is_never_reused(run, scale):
    model = make_pipeline(FunctionTransformer(lambda X: X * scale()), RidgeClassifier())
    run(model)
    results, fitted = run(model)
    assert fitted == 2
    assert "m is fitted anew in every run" in results.record.remarks[0]


def test_runs_that_share_a_folder_keep_their_records(run, figures, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda alpha: run(RidgeClassifier(alpha))[0], [1, 1, 50, 900]))
    saved = [load_results(path) for path in (tmp_path / "runs").glob("*.json")]
    assert sorted(map(figures, saved)) == sorted(map(figures, runs))
    written, latest = pd.read_csv(tmp_path / "scores.csv"), load_results(tmp_path).scores
    is_metric = ~latest.metric.str.endswith("_time")
    np.testing.assert_allclose(written.value[is_metric], latest.value[is_metric])


def test_a_fingerprint_is_the_same_in_another_process():
    source = (
        "import numpy as np, pandas as pd\n"
        "from sklearn.svm import SVC\n"
        "class Own(SVC):\n"
        "    def fit(self, X, y): return 'a' in {'a', 'b', 'c'}\n"
        "value = [Own(kernel=lambda a, b: np.dot(a, b)), {'x', 'y', 'z'}, np.log,\n"
        "         np.random.RandomState(0), pd.DataFrame({'t': ['u', None]})]\n"
    )
    namespace = {"__name__": "__main__"}
    exec(source.replace("class Own(SVC):", "class Own(SVC):\n    __module__ = 'own'"), namespace)
    script = source + (
        "Own.__module__ = 'own'\n"
        "from skml_ext.experiment.running.fingerprint import fingerprint\n"
        "print(fingerprint(value))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, env=environment)
    assert printed.strip() == fingerprint(namespace["value"])


def test_damaged_jobs_are_fitted_again(run, tmp_path, figures):
    first = run()[0]
    cut, empty, flipped, _ = sorted((tmp_path / "jobs").iterdir())
    cut.write_bytes(cut.read_bytes()[:500])
    empty.write_bytes(b"")
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    assert len(load_results(tmp_path).failures) == 3
    again, fitted = run()
    assert (fitted, figures(again)) == (3, figures(first))


def test_a_full_disk_keeps_the_finished_jobs(run, tmp_path, monkeypatch, figures):
    savez = np.savez

    def fill_up(file, **arrays):
        if len(list(tmp_path.glob("jobs/*.npz"))) == 2:
            file.write(b"PK")
            raise OSError(errno.ENOSPC, "No space left on device")
        savez(file, **arrays)

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill_up)
        with pytest.raises(OSError, match="No space"):
            run()
    assert len(list((tmp_path / "jobs").iterdir())) == 2
    resumed, fitted = run()
    assert (fitted, figures(resumed)) == (2, figures(run(out=None)[0]))


@pytest.mark.parametrize("name", ["scores.csv", "report.html", "run.json"])
def test_a_users_file_is_never_replaced(run, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises((FileExistsError, ValueError), match="not written by skml-ext"):
        run()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_other_files_are_left_alone(run, tmp_path):
    (tmp_path / "jobs").mkdir()
    paths = [tmp_path / name for name in ("notes.txt", "published_vs_measured.csv", "jobs/a.npz")]
    for path in paths:
        path.write_text("mine")
    run()
    run(cv=3)
    assert [path.read_text() for path in paths] == ["mine"] * 3


def test_a_newer_format_is_refused(run, tmp_path):
    run()
    index = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps({**index, "version": 3}))
    with pytest.raises(ValueError, match="Upgrade"):
        load_results(tmp_path)


def test_a_run_in_a_version_1_folder_keeps_the_old_run(run, tmp_path, figures):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    run()
    old = load_results(tmp_path / "runs" / "format-1.json")
    assert figures(old) == figures(load_results(VERSION_1))


@pytest.mark.parametrize("folder", [VERSION_1, VERSION_1.with_name("version_2")], ids=["1", "2"])
def test_a_folder_of_each_version_opens(folder):
    results = load_results(folder)
    assert results.failures.empty
    saved = pd.read_csv(folder / "scores.csv")
    keys = list(saved)[:-1]
    both = saved.merge(results.scores, on=keys, how="left")
    np.testing.assert_allclose(both.value_x, both.value_y)
    assert results.verdict() in html.unescape(results.to_html())


def test_a_new_metric_needs_no_refit():
    errors = Metric(lambda truth, predicted: (truth != predicted).mean(), "Errors", False, False)
    results = load_results(VERSION_1).with_metric("errors", errors)
    assert results.summary().errors.tolist() == results.summary().hamming_loss.tolist()
    assert results.tests("errors").equals(results.tests("hamming_loss"))


def test_a_lookup_tables_index_is_part_of_its_fingerprint():
    first, second = (pd.DataFrame({"weight": [1, 2]}, list(names)) for names in ("ab", "ba"))
    assert fingerprint(first) == fingerprint(first.copy()) != fingerprint(second)


def test_code_that_lists_a_folder_has_no_fingerprint():
    with pytest.raises(Unknowable, match="iterdir"):
        fingerprint(lambda folder: len(list(folder.iterdir())))
