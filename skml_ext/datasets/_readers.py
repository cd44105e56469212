"""The public readers of files."""

from pathlib import Path

from skml_ext.datasets._assemble import assemble
from skml_ext.datasets._dataset import Dataset
from skml_ext.datasets._files import PathLike
from skml_ext.datasets._selection import Labels, Names, as_names, select
from skml_ext.datasets.formats._arff import read_arff
from skml_ext.datasets.formats._csv import CsvOptions, read_csv


def load_arff(
    path: PathLike,
    *,
    labels: Labels = None,
    label_count: int | None = None,
    label_location: str | None = None,
    ignore: Names = None,
    encoding: str = "utf-8",
) -> Dataset:
    """Read a dense or sparse ARFF file, gzipped if its name ends in ``.gz``.

    Unless told, the labels are those of the MULAN XML file beside it (``NAME.xml`` for
    ``NAME.arff``, ``NAME-train.arff`` and ``NAME-test.arff``), or else those of MEKA's ``-C`` in
    the relation. The columns of X depend on the header alone, never on the rows.

    Parameters
    ----------
    path : str or path
        The file.
    labels : str, path or list of str, optional
        The labels' names, or the path of a MULAN XML file. They keep the order of the data file.
    label_count : int, optional
        The number of labels, if they are side by side at one end.
    label_location : {"start", "end"}, optional
        Which end. By default, where the XML or ``-C`` puts them, and otherwise the end.
    ignore : str or list of str, optional
        Columns to leave out, such as an identifier.
    encoding : str, default="utf-8"
        The text encoding.

    Returns
    -------
    Dataset
        ``(X, y, feature_names, label_names)``. X is a CSR matrix if any row is sparse. Nominal
        features are one-hot, or one column if they have two values; dates are seconds since 1970;
        string attributes are left out with a warning.

    Raises
    ------
    ValueError
        If the file cannot be read without guessing. The message has the file, line and cause.
    """
    selection = select(labels, label_count, label_location, ignore)
    return assemble([read_arff(Path(path).expanduser(), selection, encoding)])[0]


def load_csv(
    path: PathLike,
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
) -> Dataset:
    """Read a CSV or TSV file, gzipped if its name ends in ``.gz``.

    The labels are columns of 0/1, true/false or yes/no, or a single column of delimited tags.
    Titles above the header and blank rows are skipped. The categories and tags are those that
    occur, so use `load_pair` for a training file and its test file.

    Parameters
    ----------
    path, labels, label_count, label_location, ignore, encoding
        As in `load_arff`.
    categorical : str or list of str, optional
        Columns to one-hot encode even though they look like numbers or identifiers.
    separator : str, optional
        The character between columns. By default the comma, semicolon, tab or ``|`` that fits.
    decimal : {".", ","}, optional
        The decimal mark. Needed only if every number is as ambiguous as ``1,234``.
    tag_separator : str, optional
        What separates tags. By default the comma, semicolon or ``|``, if just one of them occurs.
    header : bool, optional
        False if there is no row of names: the columns are then ``column1``, ``column2`` and so on.
        True to accept a header that looks like data.

    Returns
    -------
    Dataset
        ``(X, y, feature_names, label_names)``, with X dense. Text columns are one-hot, or one
        column if they have two values; ISO dates are seconds since 1970; identifiers and free text
        are left out with a warning.

    Raises
    ------
    ValueError
        If the file cannot be read without guessing. The message has the file, line and cause.
    """
    selection = select(labels, label_count, label_location, ignore)
    options = CsvOptions(separator, decimal, header, as_names(categorical))
    table = read_csv(Path(path).expanduser(), selection, encoding, options)
    return assemble([table], tag_separator)[0]
