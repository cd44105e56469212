"""The model file. That every estimator survives it is among the common tests."""

import io
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression

from skml_ext import (
    BR,
    MLFAM,
    MaxLDBP,
    RankSVM,
    TunedThreshold,
    load_model,
    persistence,
    save_model,
)
from skml_ext.persistence import ModelFileError, is_model_file


@pytest.fixture
def saved(tmp_path, make_data):
    save_model(MaxLDBP(5, random_state=0).fit(*make_data()), tmp_path / "model.skml")
    return tmp_path / "model.skml"


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, entries):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_arrays_are_plain_and_unpadded(saved):
    entries = entries_of(saved)
    assert json.loads(entries.pop("model.json"))["model"]["object"][:2] == ["MaxLDBP", 1]
    shapes = [np.load(io.BytesIO(entry), allow_pickle=False).shape for entry in entries.values()]
    assert {(7, 5), (6, 3)} <= set(shapes)


def test_a_new_process_opens_files_and_pickles(tmp_path, make_data):
    model = TunedThreshold(RankSVM(), cv=2).fit(*make_data())
    save_model(model, tmp_path / "m.skml")
    (tmp_path / "m.pickle").write_bytes(pickle.dumps(model))
    for script in (
        "import pickle, sys; print(pickle.load(open(sys.argv[1] + '/m.pickle', 'rb')).n_labels_)",
        "import skml_ext, sys; print(skml_ext.load_model(sys.argv[1] + '/m.skml').n_labels_)",
    ):
        assert subprocess.check_output([sys.executable, "-c", script, tmp_path]).strip() == b"3"


@pytest.mark.parametrize("cls", [MaxLDBP, MLFAM])
@pytest.mark.parametrize("density", [1, 0.1])
def test_a_stream_goes_on_as_if_never_saved(cls, density, tmp_path, make_data):
    X, y = make_data(300, 40, density=density)
    X, model = sp.csr_matrix(X), cls(random_state=np.random.RandomState(0))
    for start in range(0, 150, 10):
        model.partial_fit(X[start : start + 10], y[start : start + 10])
    save_model(model, tmp_path / "m.skml")
    twins = [m.partial_fit(X[150:], y[150:]) for m in (model, load_model(tmp_path / "m.skml"))]
    for method in ("predict", "predict_proba"):
        assert_array_equal(*(getattr(twin, method)(X) for twin in twins))


def test_a_foreign_part_is_refused_and_the_old_file_stays(saved, make_data):
    before = saved.read_bytes()
    for model in (BR(LogisticRegression()), LogisticRegression(), TunedThreshold(MLFAM(), len)):
        with pytest.raises(TypeError, match="pickle"):
            save_model(model, saved)
    assert saved.read_bytes() == before


def test_an_interrupted_save_leaves_nothing_behind(saved, monkeypatch):
    before, model = saved.read_bytes(), load_model(saved)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(persistence, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_model(model, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_other_files_are_named_as_such(saved):
    assert is_model_file(saved)
    for content in (b"", b"a,b\n1,2\n", pickle.dumps(MLFAM()), saved.read_bytes()[:-100]):
        saved.write_bytes(content)
        assert not is_model_file(saved)
        with pytest.raises(ModelFileError, match="not a model file"):
            load_model(saved)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":2', "newer release"),
        ('"MaxLDBP",1', '"MaxLDBP",2', "newer release"),
        ('"MaxLDBP",1', '"os.system",1', "cannot read"),
        ('"MaxLDBP",1', '"compare",1', "cannot read"),
        ('{"array":0}', '{"eval":"1"}', "damaged"),
        ('{"array":0}', "[" * 10**5, "damaged"),
    ],
    ids=lambda text: text[:20],
)
def test_an_edited_index_is_refused(saved, old, new, message):
    entries = entries_of(saved)
    assert old.encode() in entries["model.json"]
    write(
        saved, entries | {"model.json": entries["model.json"].replace(old.encode(), new.encode())}
    )
    with pytest.raises(ModelFileError, match=message):
        load_model(saved)


def test_pickled_and_oversized_arrays_are_refused(saved):
    entries = entries_of(saved)
    boastful = as_npy(np.zeros(1)).replace(b"(1,), }" + b" " * 14, b"(999999999999999,), }")
    for content, message in [
        (as_npy(np.array([print], dtype=object)), "allow_pickle"),
        (boastful, "larger than it is"),
        (bytes(2**27), "too large"),
    ]:
        write(saved, entries | {"0.npy": content})
        with pytest.raises(ModelFileError, match=message):
            load_model(saved)


def test_random_damage_gives_the_same_model_or_a_clear_error(saved, make_data):
    X, whole, rng = make_data()[0], saved.read_bytes(), np.random.default_rng(0)
    expected, refused = load_model(saved).predict_proba(X), 0
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] = rng.integers(256)
        saved.write_bytes(damaged)
        try:
            assert_array_equal(load_model(saved).predict_proba(X), expected)
        except ModelFileError:
            refused += 1
    assert refused > 200
