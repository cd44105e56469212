"""Load whatever a user names: a file of any format, or a data set of the catalogue."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import scipy.sparse as sp

from skml_ext._core.text import printable
from skml_ext.datasets._catalogue import available_datasets, load_dataset
from skml_ext.datasets._contents import Contents
from skml_ext.datasets._dataset import Dataset
from skml_ext.datasets._files import PathLike, file_error
from skml_ext.datasets._mulan import Parents, read_label_xml
from skml_ext.datasets._options import ReadOptions
from skml_ext.datasets._selection import Request
from skml_ext.datasets._table import Table, decode_tables, encode_tables, raise_problems, row_index
from skml_ext.datasets.formats import Reader, read_arff, read_csv, reader_for
from skml_ext.preprocessing.table._columns import Column, Columns
from skml_ext.preprocessing.table._frames import to_frame


def load(
    source: PathLike, *, data_home: PathLike | None = None, download: bool = False, **options: Any
) -> Dataset:
    """Load a file, or a data set of the catalogue, as numbers.

    Categories and lists become 0/1 columns, and dates become seconds since 1970. Identifiers and
    free text are left out with a warning.

    Parameters
    ----------
    source : str or path
        An ARFF, CSV, JSON Lines, LIBSVM, MATLAB, Excel or Parquet file, known by its suffix; or one
        of `available_datasets`, which gives its undivided variant.
    data_home : str or path, optional
        As in `load_dataset`. It applies to a name only.
    download : bool, default=False
        As in `load_dataset`.
    **options
        The keywords of `ReadOptions`. None applies to a name.

    Returns
    -------
    Dataset
        ``(X, y, feature_names, label_names)``.

    Raises
    ------
    DataError
        If the file cannot be read without guessing. It gives the line and cause of each problem.

    See Also
    --------
    load_table : Keeps the columns as they are, text included.

    Examples
    --------
    >>> load("Yeast").y.shape
    (2417, 14)
    """
    if _is_name(source):
        return load_dataset(str(source), data_home=data_home, download=download)
    return encode_tables(_read([source], options))[0]


def load_arff(path: PathLike, **options: Any) -> Dataset:
    """Read a dense or sparse ARFF file, whatever its suffix.

    Unless told, the labels are Clus's hierarchical attribute, those of the MULAN XML file beside
    it (``NAME.xml`` for ``NAME.arff`` and ``NAME-train.arff``), or those of MEKA's ``-C``.

    Parameters
    ----------
    path : str or path
        The file, compressed if its name ends in ``.gz``, ``.bz2`` or ``.xz``.
    **options
        The keywords of `ReadOptions`.

    Returns
    -------
    Dataset
        As from `load`. X is a CSR matrix if any row is sparse.
    """
    return encode_tables(_read([path], options, read_arff))[0]


def load_csv(path: PathLike, **options: Any) -> Dataset:
    """Read a CSV or TSV file, whatever its suffix.

    The labels are a column each, or a single column of tags. Titles above the header and blank
    rows are skipped. The categories and tags are those that occur, so use `load_pair` for a
    training file and its test file.

    Parameters
    ----------
    path : str or path
        The file, compressed if its name ends in ``.gz``, ``.bz2`` or ``.xz``.
    **options
        The keywords of `ReadOptions`.

    Returns
    -------
    Dataset
        As from `load`, with X dense.
    """
    return encode_tables(_read([path], options, read_csv))[0]


def load_pair(
    train: PathLike,
    test: PathLike,
    *,
    data_home: PathLike | None = None,
    download: bool = False,
    **options: Any,
) -> tuple[Dataset, Dataset]:
    """Load a training file and a test file, so that both have the same columns.

    Columns are matched by name. The training file alone decides the features, so a category of
    the test file alone is 0 in all of them. A tag of either file is a label of both.

    Parameters
    ----------
    train, test : str or path
        Two files, as in `load`; or the same catalogue name twice, for its usual split.
    data_home : str or path, optional
        As in `load_dataset`.
    download : bool, default=False
        As in `load_dataset`.
    **options
        The keywords of `ReadOptions`. The test file's labels are those of the training file.

    Returns
    -------
    train, test : Dataset
        With the same feature names and label names.

    Raises
    ------
    DataError
        If one file lacks a column, or has numbers where the other has categories.
    """
    first, second = _split(train, test, data_home, download) or encode_tables(
        _read([train, test], options)
    )
    return first, second


def load_table(
    source: PathLike,
    *,
    require_labels: bool = False,
    data_home: PathLike | None = None,
    download: bool = False,
    **options: Any,
) -> Table:
    """Load a file's columns as they are, for `TableClassifier` or `TableEncoder`.

    A column is numbers only if every cell is a number or missing. Any other stays text.

    Parameters
    ----------
    source : str or path
        As in `load`.
    require_labels : bool, default=False
        Raise an error, in place of giving None for y, if nothing says which are the labels.
    data_home : str or path, optional
        As in `load_dataset`.
    download : bool, default=False
        As in `load_dataset`.
    **options
        The keywords of `ReadOptions`.

    Returns
    -------
    Table
        It unpacks into the DataFrames X and y, both indexed by the column that ``id`` names.

    See Also
    --------
    iter_table : Reads a large file in parts.

    Examples
    --------
    >>> X, y = load_table("yeast")
    >>> X.shape, y.columns[0]
    ((2417, 103), 'Class1')
    """
    if _is_name(source):
        return _as_table(source, load(source, data_home=data_home, download=download))
    return _sound(_read([source], options, needs_labels=require_labels))[0]


def load_table_pair(
    train: PathLike,
    test: PathLike,
    *,
    data_home: PathLike | None = None,
    download: bool = False,
    **options: Any,
) -> tuple[Table, Table]:
    """Load a training file and a test file as in `load_table`, with the same labels.

    Parameters
    ----------
    train, test : str or path
        As in `load_pair`.
    data_home : str or path, optional
        As in `load_dataset`.
    download : bool, default=False
        As in `load_dataset`.
    **options
        The keywords of `ReadOptions`.

    Returns
    -------
    train, test : Table
        With the same label names. Each has its own file's columns.
    """
    datasets = _split(train, test, data_home, download)
    first, second = [_as_table(train, dataset) for dataset in datasets] or _sound(
        _read([train, test], options)
    )
    return first, second


def iter_table(
    path: PathLike, *, chunk_rows: int = 10_000, **options: Any
) -> Iterator[pd.DataFrame]:
    """Read the X of `load_table` in parts, in memory that does not grow with the file.

    A column has one type in all parts. MATLAB files and Excel sheets are read whole first.

    Parameters
    ----------
    path : str or path
        A file, as in `load`.
    chunk_rows : int, default=10000
        The most rows in a part. A part of a very wide file has fewer.
    **options
        The keywords of `ReadOptions`. The file need not have labels.

    Yields
    ------
    DataFrame
        Indexed by the ids, or else by the rows' positions in the whole file.
    """
    if chunk_rows < 1:
        raise ValueError(f"chunk_rows must be at least 1, not {chunk_rows!r}.")
    request = Request(_existing(path), ReadOptions(**options), False, chunk_rows)
    start = 0
    for contents in reader_for(request)(request):
        raise_problems([contents])
        frame = to_frame(contents.features, row_index(contents, start))
        start += len(frame)
        if len(frame) <= chunk_rows:
            yield frame
        else:
            yield from (frame.iloc[i : i + chunk_rows] for i in range(0, len(frame), chunk_rows))


def load_hierarchy(path: PathLike, *, encoding: str = "utf-8") -> Parents:
    """Read the hierarchy of labels in Clus's ARFF, or in MULAN's nested XML.

    Parameters
    ----------
    path : str or path
        The XML file; or an ARFF file that has a hierarchical attribute, or such an XML beside it.
    encoding : str, default="utf-8"
        The ARFF file's text encoding.

    Returns
    -------
    dict
        Each label's name, and the list of its parents' names.

    See Also
    --------
    skml_ext.Hierarchical : A model that respects the hierarchy.
    """
    file = Path(path).expanduser()
    if file.suffix.lower() == ".xml":
        return read_label_xml(file)
    first = next(read_arff(Request(file, ReadOptions(encoding=encoding), False, 1000)))
    if first.parents is None:
        raise file_error(file, "it has no hierarchical attribute, and no nested XML beside it.")
    return first.parents


def _read(
    sources: Sequence[PathLike],
    keywords: dict[str, Any],
    reader: Reader | None = None,
    needs_labels: bool = True,
) -> list[Table]:
    options, parts = ReadOptions(**keywords), list[Contents]()
    for source in sources:
        decimal = parts[0].features.notation.decimal if parts else None
        request = Request(_existing(source), options, needs_labels, usual_decimal=decimal)
        [contents] = (reader or reader_for(request))(request)
        parts.append(contents)
        if contents.label_columns_have_names and options.label_xml is None:
            options = replace(options, labels=contents.labels.names or None, label_count=None)
    return decode_tables(parts, options)


def _sound(tables: list[Table]) -> list[Table]:
    raise_problems([table._contents for table in tables])
    return tables


def _is_name(source: PathLike) -> bool:
    return str(source).lower() in available_datasets()


def _existing(source: PathLike) -> Path:
    if not (path := Path(source).expanduser()).exists():
        raise FileNotFoundError(
            f"There is no file {printable(path)}, and no data set of that name. "
            f"The data sets: {', '.join(available_datasets())}."
        )
    return path


def _split(
    train: PathLike, test: PathLike, data_home: PathLike | None, download: bool
) -> list[Dataset]:
    """The two sides of a catalogue's data set; none for two files."""
    if not _is_name(train) and not _is_name(test):
        return []
    if str(train).lower() != str(test).lower():
        raise ValueError(
            f"Cannot pair {printable(train)} with {printable(test)}: give two files, or one data "
            "set's name twice for its own split."
        )
    return [
        load_dataset(str(train), variant, data_home=data_home, download=download)
        for variant in ("train", "test")
    ]


def _as_table(name: PathLike, dataset: Dataset) -> Table:
    cells = dataset.X.tocsc() if sp.issparse(dataset.X) else dataset.X
    features = Columns(cells, [Column(name, i) for i, name in enumerate(dataset.feature_names)])
    contents = Contents(Path(name), features, features.keep([]))
    return Table(contents, dataset.y, dataset.label_names)
