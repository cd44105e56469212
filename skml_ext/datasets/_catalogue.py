"""The public data sets that load by name."""

import csv
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from skml_ext.datasets._data_home import RemoteFile, ensure_files, resolve_data_home
from skml_ext.datasets._dataset import Dataset
from skml_ext.datasets._files import PathLike, open_text
from skml_ext.datasets._options import ReadOptions
from skml_ext.datasets._selection import Request
from skml_ext.datasets._table import decode_tables
from skml_ext.datasets.formats import read_arff

_BUNDLED = Path(__file__).with_name("_data")
_VARIANTS = ("train", "test", "undivided")
_YEAST_LABELS, _YEAST_TEST_ROWS = 14, 917


class _Entry(NamedTuple):
    citation: str
    identifier: str | None = None
    # These two are for a set that comes as one file without XML, training rows first.
    label_count: int | None = None
    train_rows: int | None = None


_XU = "J. Xu (2013). Fast multi-label core vector machine. Pattern Recognition 46(3)."
_CATALOGUE = {
    "bibtex": _Entry(
        "I. Katakis, G. Tsoumakas and I. Vlahavas (2008). Multilabel text classification for "
        "automated tag suggestion. ECML/PKDD Discovery Challenge."
    ),
    "birds": _Entry(
        "F. Briggs et al. (2013). The 9th annual MLSP competition: new methods for acoustic "
        "classification of multiple simultaneous bird species in a noisy environment. IEEE MLSP."
    ),
    "delicious": _Entry(
        "G. Tsoumakas, I. Katakis and I. Vlahavas (2008). Effective and efficient multilabel "
        "classification in domains with large number of labels. ECML/PKDD Workshop on Mining "
        "Multidimensional Data."
    ),
    "emotions": _Entry(
        "K. Trohidis, G. Tsoumakas, G. Kalliris and I. Vlahavas (2008). Multi-label "
        "classification of music into emotions. ISMIR."
    ),
    "enron": _Entry("UC Berkeley Enron Email Analysis Project."),
    "flags": _Entry(
        "E. C. Gonçalves, A. Plastino and A. A. Freitas (2013). A genetic algorithm for "
        "optimizing the label ordering in multi-label classifier chains. IEEE ICTAI, 469-476."
    ),
    "genbase": _Entry(
        "S. Diplaris, G. Tsoumakas, P. Mitkas and I. Vlahavas (2005). Protein classification "
        "with multiple algorithms. Panhellenic Conference on Informatics, 448-456.",
        identifier="protein",
    ),
    "human": _Entry(_XU, label_count=14, train_rows=1862),
    "medical": _Entry(
        "J. P. Pestian et al. (2007). A shared task involving multi-label classification of "
        "clinical free text. BioNLP, 97-104."
    ),
    "plant": _Entry(_XU, label_count=12, train_rows=588),
    "yeast": _Entry(
        "A. Elisseeff and J. Weston (2001). A kernel method for multi-labelled classification. "
        "Advances in Neural Information Processing Systems 14, 681-687."
    ),
}


def available_datasets() -> list[str]:
    """The names that `load_dataset` knows, whether or not their files are present.

    Returns
    -------
    list of str
        In alphabetical order.

    Examples
    --------
    >>> available_datasets()[:3]
    ['bibtex', 'birds', 'delicious']
    """
    return list(_CATALOGUE)


def citation(name: str) -> str:
    """The work to cite for a data set.

    Parameters
    ----------
    name : str
        One of `available_datasets`.

    Returns
    -------
    str
        Authors, year, title and venue.
    """
    return _CATALOGUE[_known_name(name)].citation


def load_dataset(
    name: str,
    variant: str = "undivided",
    *,
    data_home: PathLike | None = None,
    download: bool = False,
) -> Dataset:
    """Load a public data set by name. Yeast comes with the package; the rest are downloads.

    Parameters
    ----------
    name : str
        One of `available_datasets`, in any letter case.
    variant : {"undivided", "train", "test"}, default="undivided"
        One side of the usual split, or the training rows followed by the test rows.
    data_home : str or path, optional
        The folder with a subfolder per data set. By default ``SKML_EXT_DATA``, or else the user's
        cache folder. It may be read-only.
    download : bool, default=False
        Fetch the files that are missing or damaged. Otherwise the network is never used.

    Returns
    -------
    Dataset
        ``(X, y, feature_names, label_names)``.

    Raises
    ------
    FileNotFoundError
        If the data set is not in the data home, and `download` is false.
    ValueError
        If a file there has the wrong SHA-256, and `download` is false.
    OSError
        If a download fails. Nothing of it is kept.

    Examples
    --------
    >>> X, y, feature_names, label_names = load_dataset("yeast", "train")
    >>> X.shape, y.shape
    ((1500, 103), (1500, 14))
    """
    name = _known_name(name)
    if variant not in _VARIANTS:
        raise ValueError(f"variant must be one of {', '.join(_VARIANTS)}, not {variant!r}.")
    if name == "yeast":
        return _bundled_yeast(variant)
    entry, home = _CATALOGUE[name], resolve_data_home(data_home)
    unwanted = {"train": "-test.arff", "test": "-train.arff"}.get(variant, ())
    files = [remote for remote in _remote_files(name) if not remote.file.endswith(unwanted)]
    ensure_files(name, files, home, download=download)
    if entry.train_rows is not None:
        whole = _read(home / files[0].file, label_count=entry.label_count, label_location="end")
        return _split(whole, entry.train_rows, variant)
    parts = [
        _read(
            home / name / f"{name}-{part}.arff",
            labels=home / name / f"{name}.xml",
            ignore=entry.identifier,
        )
        for part in ("train", "test")
        if variant in (part, "undivided")
    ]
    return parts[0] if len(parts) == 1 else _joined(*parts)


def _read(path: Path, **keywords: Any) -> Dataset:
    options = ReadOptions(**keywords)
    return decode_tables(list(read_arff(Request(path, options))), options)[0].encode()


def _known_name(name: str) -> str:
    if (key := str(name).strip().lower()) not in _CATALOGUE:
        raise ValueError(f"Unknown data set {name!r}. The known ones: {', '.join(_CATALOGUE)}.")
    return key


def _remote_files(name: str) -> list[RemoteFile]:
    with open_text(_BUNDLED / "files.csv", "utf-8") as file:
        return [RemoteFile(*row) for row in csv.reader(file) if row[0].startswith(f"{name}/")]


def _bundled_yeast(variant: str) -> Dataset:
    with open_text(_BUNDLED / "yeast.csv.gz", "utf-8") as file:
        names = file.readline().strip().split(",")
        # The file has the test rows first.
        cells = np.roll(np.loadtxt(file, delimiter=","), -_YEAST_TEST_ROWS, axis=0)
    n = len(names) - _YEAST_LABELS
    whole = Dataset(cells[:, :n].copy(), cells[:, n:].astype(np.int64), names[:n], names[n:])
    return _split(whole, len(cells) - _YEAST_TEST_ROWS, variant)


def _split(whole: Dataset, train_rows: int, variant: str) -> Dataset:
    if variant == "undivided":
        return whole
    rows = slice(train_rows) if variant == "train" else slice(train_rows, None)
    return whole._replace(X=whole.X[rows], y=whole.y[rows])


def _joined(train: Dataset, test: Dataset) -> Dataset:
    stack = sp.vstack if sp.issparse(train.X) else np.vstack
    return train._replace(X=stack([train.X, test.X]), y=np.vstack([train.y, test.y]))
