"""Time the readers and TableEncoder beside their peers, and measure what the readers hold.

SKML_EXT_DATA=folder SKML_EXT_MORE_DATA=folder python benchmarks/readers.py
"""

import gzip
import os
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union
from sklearn.preprocessing import MultiLabelBinarizer
from skmultilearn.dataset import load_from_arff
from timing import best_time

from skml_ext.datasets import iter_table, load, load_table
from skml_ext.preprocessing import TableEncoder
from skml_ext.preprocessing.table import _text

Race = tuple[str, Callable[[], Any], str, Callable[[], Any]]


def _require_equal(what: str, ours: Any, theirs: Any) -> None:
    if abs(sp.csr_matrix(ours) - sp.csr_matrix(theirs)).max() > 1e-12:
        raise AssertionError(f"The readers disagree on {what}.")


def _readers(home: Path, more: Path, folder: Path) -> Iterator[Race]:
    for name, n_labels in {"yeast": 14, "bibtex": 159, "delicious": 983}.items():
        path = home / name / f"{name}-train.arff"
        ours = partial(load, path)
        peer = partial(load_from_arff, str(path), n_labels, load_sparse=name != "yeast")
        _require_equal(name, ours().X, peer()[0])
        yield f"`load`, ARFF, {name}", ours, "`load_from_arff`", peer

    rng, path = np.random.default_rng(0), folder / "numbers.csv"
    numbers = pd.DataFrame(rng.normal(size=(15_000, 100)).round(6)).add_prefix("x")
    numbers.join(pd.DataFrame(rng.integers(2, size=(15_000, 14)))).to_csv(path, index=False)
    ours = partial(load, path, label_count=14, header=True)
    _require_equal(path.name, ours().X, numbers.to_numpy())
    peer = partial(pd.read_csv, path)
    yield "`load`, CSV, 15,000 × 114", ours, "`pandas.read_csv`, which it calls", peer

    comments = more / "goemotions-train.csv.gz"

    def by_pandas() -> Any:
        frame = pd.read_csv(comments, index_col="id")
        return frame, frame.emotions.str.get_dummies("|")

    ours = partial(load_table, comments, labels="emotions", id="id")
    _require_equal(comments.name, ours().labels, by_pandas()[1].to_numpy())
    yield "`load_table`, GoEmotions", lambda: tuple(ours()), "pandas with `get_dummies`", by_pandas

    counted, path = more / "stackex_cs-train.txt.gz", folder / "stackex.svm"
    path.write_bytes(gzip.decompress(counted.read_bytes()).partition(b"\n")[2])

    def by_scikit_learn() -> Any:
        X, labels = load_svmlight_file(str(path), multilabel=True)
        return X, MultiLabelBinarizer().fit_transform(labels)

    _require_equal(path.name, load(path).y, by_scikit_learn()[1])
    peer_name = "`load_svmlight_file`, which it calls"
    yield "`load`, LIBSVM, stackex_cs", partial(load, path), peer_name, by_scikit_learn


def _encoders(more: Path) -> Iterator[Race]:
    """The peer makes the same three kinds of term, with the same least number of texts."""
    train, test = (
        load_table(more / f"goemotions-{part}.csv.gz").X.text.tolist() for part in ("train", "test")
    )
    fewest, tfidf = _text._FEWEST_TEXTS, partial(TfidfVectorizer, sublinear_tf=True)
    words = partial(tfidf, token_pattern=r"\w+(?:'\w+)?|\S")
    ours = TableEncoder()
    peer = make_union(
        words(min_df=fewest["words"]),
        words(min_df=fewest["pairs"], ngram_range=(2, 2)),
        tfidf(min_df=fewest["fragments"], analyzer="char_wb", ngram_range=_text._FRAGMENT_LENGTHS),
    )
    for method, texts in ("fit_transform", train), ("transform", test), ("transform", test[:1]):
        mine, theirs = (partial(getattr(encoder, method), texts) for encoder in (ours, peer))
        widths = [f"{call().shape[1]:,} terms" for call in (mine, theirs)]
        title = f"`TableEncoder.{method}`, texts: {len(texts):,}, {widths[0]}"
        yield title, mine, f"`TfidfVectorizer`s, {widths[1]}", theirs


def _holdings(folder: Path) -> Iterator[tuple[str, Path, Callable[[], Any]]]:
    rng = np.random.default_rng(0)
    path, tags = folder / "tags.csv", rng.integers(5000, size=(20_000, 4))
    path.write_text("a,tags\n" + "".join("1,t{}|t{}|t{}|t{}\n".format(*row) for row in tags))
    yield "`load`, 5,000 tags in 20,000 rows", path, partial(load, path, labels="tags")

    path, row = folder / "bits.csv", ",".join("01" * 100) + "\n"
    path.write_text(",".join(f"c{i}" for i in range(200)) + "\n" + row * 125_000)
    yield "`load`, 125,000 × 200 zeros and ones", path, partial(load, path, label_count=10)

    texts = folder / "texts.csv"
    for n_rows in 30_000, 300_000:
        texts.write_text("id,text\n" + "".join(f"{i},a short text {i}\n" for i in range(n_rows)))
        title = f"`iter_table`, {n_rows:,} texts"
        yield title, texts, lambda: sum(map(len, iter_table(texts, id="id")))


def main() -> None:
    home, more = (Path(os.environ[name]) for name in ("SKML_EXT_DATA", "SKML_EXT_MORE_DATA"))
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        print("| Ours | Time | Peer | Time | Ratio |\n|---|--:|---|--:|--:|")
        for races in _readers(home, more, Path(folder)), _encoders(more):
            for title, ours, peer_title, peer in races:
                mine, theirs = best_time(ours), best_time(peer)
                times = f"{1000 * mine:,.1f} ms | {peer_title} | {1000 * theirs:,.1f} ms"
                print(f"| {title} | {times} | {theirs / mine:.1f}x |", flush=True)
        print("\n| Reading | File | Peak of allocations |\n|---|--:|--:|")
        for title, path, call in _holdings(Path(folder)):
            tracemalloc.start()
            call()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"| {title} | {path.stat().st_size / 2**20:.1f} MiB | {peak / 2**20:.0f} MiB |")


if __name__ == "__main__":
    main()
