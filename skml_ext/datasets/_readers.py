"""The public readers of files."""

from pathlib import Path

from skml_ext.datasets._arff import read_arff
from skml_ext.datasets._assemble import assemble
from skml_ext.datasets._dataset import Dataset
from skml_ext.datasets._files import PathLike
from skml_ext.datasets._selection import Labels, Names, select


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
