import gc
import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from skml_ext.datasets import (
    _catalogue,
    _data_home,
    available_datasets,
    citation,
    load_arff,
    load_dataset,
)
from skml_ext.datasets._data_home import RemoteFile, resolve_data_home

# Columns of X, labels, training rows, test rows, and 1s in y. The columns are the published
# attributes, except that birds and flags have nominal ones, and genbase has an identifier.
COUNTS = {
    "bibtex": (1836, 159, 4880, 2515, 17762),
    "birds": (260 + 11, 19, 322, 323, 654),
    "delicious": (500, 983, 12920, 3185, 306317),
    "emotions": (72, 6, 391, 202, 1108),
    "enron": (1001, 53, 1123, 579, 5750),
    "flags": (19 + 24, 7, 129, 65, 658),
    "genbase": (1186 - 1, 27, 463, 199, 829),
    "human": (440, 14, 1862, 1244, 3681),
    "medical": (1449, 45, 333, 645, 1218),
    "plant": (440, 12, 588, 390, 1055),
    "yeast": (103, 14, 1500, 917, 10241),
}
SPARSE = {"bibtex", "delicious", "enron", "human", "medical", "plant"}


def data_folder(name):
    home = os.environ.get("SKML_EXT_DATA")
    if not home or not (Path(home) / name).is_dir():
        pytest.skip(f"SKML_EXT_DATA has no {name}")
    return Path(home) / name


def test_every_data_set_has_a_citation():
    assert available_datasets() == list(COUNTS)
    assert "Elisseeff" in citation("Yeast")
    assert all(map(citation, COUNTS))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", COUNTS)
def test_published_counts(name):
    if name != "yeast":
        data_folder(name)
    n_features, n_labels, n_train, n_test, n_ones = COUNTS[name]
    whole, test = load_dataset(name), load_dataset(name, "test")
    assert whole.X.shape == (n_train + n_test, n_features)
    assert whole.y.shape == (n_train + n_test, n_labels)
    assert whole.y.sum() == n_ones
    assert isinstance(whole.X, sp.csr_matrix if name in SPARSE else np.ndarray)
    assert whole[2:] == test[2:]
    assert (whole.X[n_train:] != test.X).sum() == 0
    np.testing.assert_array_equal(whole.y[n_train:], test.y)


@pytest.mark.parametrize("variant", ["train", "test"])
def test_the_bundled_yeast_equals_mulans(variant):
    mulan = load_arff(data_folder("yeast") / f"yeast-{variant}.arff")
    for ours, theirs in zip(load_dataset("yeast", variant), mulan, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_in_genbase_1_means_yes():
    text = (data_folder("genbase") / "genbase-test.arff").read_text()
    X, _, names, _ = load_dataset("genbase", "test")
    assert names[0] == "PS00010=YES"
    assert X.sum() == text.count(",YES")


def test_yeast_needs_no_data_home(tmp_path):
    assert load_dataset("yeast", "train", data_home=tmp_path / "none").y.sum() == 6342
    assert not any(tmp_path.iterdir())


def test_the_data_home_in_order_of_precedence(monkeypatch):
    monkeypatch.setenv("SKML_EXT_DATA", "from-environment")
    assert resolve_data_home("given") == Path("given")
    assert resolve_data_home(None) == Path("from-environment")
    monkeypatch.delenv("SKML_EXT_DATA")
    assert "skml_ext" in resolve_data_home(None).parts


def test_unknown_names_list_the_choices():
    with pytest.raises(ValueError, match="bibtex, birds"):
        load_dataset("scene")
    with pytest.raises(ValueError, match="train, test, undivided"):
        load_dataset("yeast", "validation")


HEADER = b"@relation r\n@attribute a real\n@attribute l {0,1}\n@data\n"
FILES = {
    "flags/flags-train.arff": HEADER + b"1,1\n",
    "flags/flags-test.arff": HEADER + b"2,0\n",
    "flags/flags.xml": b'<labels><label name="l"/></labels>',
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        self.server.requests.append(name)
        if self.server.n_busy:
            self.server.n_busy -= 1
            self.send_error(503)
            return
        if name not in self.server.files:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(FILES[name])))
        self.end_headers()
        self.wfile.write(self.server.files[name])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serves a tiny stand-in for flags on loopback, and points the catalogue at it."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.n_busy = dict(FILES), [], 0
        monkeypatch.setattr(_data_home, "_PAUSES_SECONDS", (0, 0, 0))
        url = f"http://127.0.0.1:{server.server_port}"
        remote = [RemoteFile(f, hashlib.sha256(FILES[f]).hexdigest(), f"{url}/{f}") for f in FILES]
        monkeypatch.setattr(_catalogue, "_remote_files", lambda _: remote)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
    # pooch leaves a refused response open, and its warning would fall on a later test.
    gc.collect()


def test_downloads_happen_once_and_only_when_asked(server, tmp_path, check):
    home = tmp_path / "new" / "home"
    with pytest.raises(FileNotFoundError, match=r"download=True.*flags/flags-train\.arff"):
        load_dataset("flags", data_home=home)
    assert server.requests == []
    check(load_dataset("flags", "train", data_home=home, download=True), [[1]], [[1]])
    check(load_dataset("flags", data_home=home, download=True), [[1], [2]], [[1], [0]])
    assert sorted(server.requests) == sorted(FILES)
    assert [path.name for path in home.iterdir()] == ["flags"]


@pytest.mark.parametrize("fault", ["absent", "altered", "cut short"])
def test_a_broken_download_leaves_nothing(server, tmp_path, fault):
    good = server.files.pop("flags/flags.xml")
    if fault != "absent":
        server.files["flags/flags.xml"] = good.upper() if fault == "altered" else good[:5]
    with pytest.raises(OSError, match=r"Could not download .*flags\.xml"):
        load_dataset("flags", data_home=tmp_path, download=True)
    assert not any(tmp_path.iterdir())


def test_a_damaged_file_is_caught_and_can_be_replaced(server, tmp_path):
    load_dataset("flags", data_home=tmp_path, download=True)
    (tmp_path / "flags/flags-test.arff").write_bytes(HEADER + b"3,0\n")
    with pytest.raises(ValueError, match=r"flags-test\.arff.*SHA-256.*download=True"):
        load_dataset("flags", data_home=tmp_path)
    assert load_dataset("flags", "test", data_home=tmp_path, download=True).X[0, 0] == 2


def test_a_data_home_that_cannot_be_written(server, write):
    with pytest.raises(OSError, match="folder that you can write to"):
        load_dataset("flags", data_home=write("a-file", ""), download=True)
    assert server.requests == []


def test_a_busy_server_is_asked_again_but_not_for_ever(server, tmp_path):
    server.n_busy = 10
    with pytest.raises(OSError, match="503"):
        load_dataset("flags", data_home=tmp_path, download=True)
    assert len(server.requests) == 4
    server.n_busy = 2
    assert load_dataset("flags", data_home=tmp_path, download=True).X.shape == (2, 1)


def test_a_missing_file_is_asked_for_once(server, tmp_path):
    server.files.clear()
    with pytest.raises(OSError, match="404"):
        load_dataset("flags", data_home=tmp_path, download=True)
    assert len(server.requests) == 1


def test_downloads_are_as_readable_as_any_new_file(server, tmp_path, write):
    load_dataset("flags", data_home=tmp_path, download=True)
    modes = {path.stat().st_mode for path in (tmp_path / "flags").iterdir()}
    assert modes == {write("new", "").stat().st_mode}
