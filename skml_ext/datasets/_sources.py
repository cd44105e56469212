"""Load whatever a user names: a file of either format, or a data set of the catalogue."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from skml_ext._core.text import printable
from skml_ext.datasets._assemble import assemble
from skml_ext.datasets._catalogue import available_datasets, load_dataset
from skml_ext.datasets._dataset import Dataset
from skml_ext.datasets._files import PathLike, file_error, without_gzip_suffix
from skml_ext.datasets._selection import Labels, Names, as_names, select
from skml_ext.datasets._table import Table
from skml_ext.datasets.formats._arff import read_arff
from skml_ext.datasets.formats._csv import CsvOptions, read_csv

_CSV_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")


def load(
    source: PathLike, *, data_home: PathLike | None = None, download: bool = False, **options: Any
) -> Dataset:
    """Load an ARFF file, a CSV file or a data set of the catalogue.

    Parameters
    ----------
    source : str or path
        A file ending in ``.arff``, ``.csv``, ``.tsv``, ``.tab`` or ``.txt``, perhaps followed by
        ``.gz``; or one of `available_datasets`, which gives its undivided variant.
    data_home, download
        As in `load_dataset`. They apply to a name only.
    **options
        The keywords of `load_csv`: ``labels``, ``label_count``, ``label_location``, ``ignore`` and
        ``encoding`` apply to both formats, the others to CSV. None applies to a name.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> load("Yeast").y.shape
    (2417, 14)
    """
    if _is_name(source):
        return load_dataset(str(source), data_home=data_home, download=download)
    return _load_files([source], **options)[0]


def load_pair(
    train: PathLike,
    test: PathLike,
    *,
    data_home: PathLike | None = None,
    download: bool = False,
    **options: Any,
) -> tuple[Dataset, Dataset]:
    """Load a training file and a test file, so that both have the same columns.

    Columns are matched by name, and take the order of the training file. A category or tag that
    occurs in only one of the files has its column in both.

    Parameters
    ----------
    train, test : str or path
        Two files, as in `load`; or the same catalogue name twice, for its usual split.
    data_home, download, **options
        As in `load`. The test file's labels are those of the training file.

    Returns
    -------
    train, test : Dataset

    Raises
    ------
    ValueError
        If one file lacks a column, or has numbers where the other has categories.
    """
    if not _is_name(train) and not _is_name(test):
        first, second = _load_files([train, test], **options)
    elif str(train).lower() == str(test).lower():
        first, second = (
            load_dataset(str(train), variant, data_home=data_home, download=download)
            for variant in ("train", "test")
        )
    else:
        raise ValueError(
            f"Cannot pair {printable(train)} with {printable(test)}: give two files, or one data "
            "set's name twice for its own split."
        )
    return first, second


def _is_name(source: PathLike) -> bool:
    return str(source).lower() in available_datasets()


def _load_files(
    sources: list[PathLike],
    *,
    labels: Labels = None,
    label_count: int | None = None,
    label_location: str | None = None,
    ignore: Names = None,
    encoding: str = "utf-8",
    categorical: Names = None,
    separator: str | None = None,
    decimal: str | None = None,
    tag_separator: str | None = None,
    header: bool | None = None,
) -> list[Dataset]:
    selection = select(labels, label_count, label_location, ignore)
    csv_options = CsvOptions(separator, decimal, header, as_names(categorical))
    tables: list[Table] = []
    for source in sources:
        path = Path(source).expanduser()
        if _is_arff(path):
            tables.append(read_arff(path, selection, encoding))
        else:
            tables.append(read_csv(path, selection, encoding, csv_options))
        selection = replace(selection, labels=[column.name for column in tables[0].labels])
    return assemble(tables, tag_separator)


def _is_arff(path: Path) -> bool:
    if not path.exists():
        raise FileNotFoundError(
            f"There is no file {printable(path)}, and no data set of that name. "
            f"The data sets: {', '.join(available_datasets())}."
        )
    suffix = without_gzip_suffix(path).suffix.lower()
    if path.is_dir() or suffix not in (".arff", *_CSV_SUFFIXES):
        raise file_error(
            path,
            f"expected a file ending in .arff, {', '.join(_CSV_SUFFIXES)}, with or without .gz.",
        )
    return suffix == ".arff"
