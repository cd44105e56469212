"""The keywords that every reader takes."""

import codecs
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from os import PathLike as OsPath
from pathlib import Path
from typing import Any, TypeAlias

from skml_ext.datasets._files import PathLike
from skml_ext.datasets._mulan import read_label_xml
from skml_ext.preprocessing.table._problems import DataError, quoted

Names: TypeAlias = str | Iterable[str] | None

_CHOICES = {
    "label_location": ("start", "end"),
    "decimal": (".", ","),
    "day_first": (True, False),
    "header": (True, False),
    "sparse_labels": (True, False),
}


@dataclass(frozen=True)
class ReadOptions:
    """What a caller says about a file. Every loader takes these as keywords.

    Parameters
    ----------
    labels : str, path or list of str, optional
        The label columns, a column of tags, or the path of a MULAN XML file. Labels keep the
        order of the data file. In a MATLAB file, the variable that holds them.
    label_count : int, optional
        The number of labels, if they are side by side at one end.
    label_location : {"start", "end"}, optional
        Which end. By default, where the XML or ``-C`` puts them, and otherwise the end.
    ignore : str or list of str, optional
        Columns to leave out.
    id : str, optional
        The column that names the rows. It is kept as written, and is not a feature.
    encoding : str, default="utf-8"
        The text encoding.
    categorical : str or list of str, optional
        Columns that are categories, even though they look like numbers or identifiers.
    separator : str, optional
        The character between columns. By default the comma, semicolon, tab or ``|`` that fits.
    decimal : {".", ","}, optional
        The decimal mark. Needed only if every number is as ambiguous as ``1,234``.
    day_first : bool, optional
        Whether the day comes before the month. Needed only if every date is like ``01/02/2024``.
    tag_separator : str, optional
        What separates tags. By default a comma, semicolon or ``|``, if just one of them occurs.
    header : bool, optional
        False if there is no row of names: the columns are then ``column1``, ``column2`` and so on.
        True to accept a header that looks like data.
    sheet : str, optional
        The sheet of an Excel workbook. By default the largest.
    sparse_labels : bool, optional
        Whether y is sparse. By default it is with over 1,000 labels or 2**25 cells.
    as_text : str or list of str, optional
        Columns of a CSV file or a sheet to keep as written even if they look like numbers, such
        as ``007`` or the list ``1,2``. The file need not have them.
    """

    labels: PathLike | Iterable[str] | None = None
    label_count: int | None = None
    label_location: str | None = None
    ignore: Names = None
    id: str | None = None
    encoding: str = "utf-8"
    categorical: Names = None
    separator: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    tag_separator: str | None = None
    header: bool | None = None
    sheet: str | None = None
    sparse_labels: bool | None = None
    as_text: Names = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value is not None and (type(value), value) not in [(type(c), c) for c in choices]:
                raise _invalid(name, " or ".join(map(repr, choices)), value)
        count = self.label_count
        if count is not None and (
            isinstance(count, bool) or not isinstance(count, Integral) or count < 1
        ):
            raise _invalid("label_count", "a whole number above 0", count)
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise _invalid("separator", "one character", self.separator)
        if self.tag_separator == "":
            raise _invalid("tag_separator", "at least one character", "")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise _invalid("encoding", "a name like 'utf-8' or 'cp1252'", self.encoding) from None
        for name in ("labels", "ignore", "categorical", "as_text"):
            value = getattr(self, name)
            if isinstance(value, Iterable) and not isinstance(value, str):
                object.__setattr__(self, name, as_names(value))  # It may be an iterator.
        if (names := self.label_names()) is not None and count not in (None, len(names)):
            cause = f"labels names {len(names)} columns, but label_count is {count}."
            raise DataError(cause, ["labels", "label_count"])

    @property
    def label_xml(self) -> Path | None:
        """The MULAN file that `labels` names, if it names one."""
        labels = self.labels
        if isinstance(labels, OsPath) or (
            isinstance(labels, str) and labels[-4:].lower() == ".xml"
        ):
            return Path(labels).expanduser()
        return None

    def label_names(self) -> list[str] | None:
        """The columns that `labels` names.

        Returns
        -------
        list of str or None
            None if `labels` is.
        """
        if self.labels is None:
            return None
        if self.label_xml:
            return list(read_label_xml(self.label_xml))
        if not isinstance(self.labels, Iterable) or not (names := as_names(self.labels)):
            raise DataError(
                f"labels must be column names or the path of an XML file, not {self.labels!r}. "
                "The number of labels goes in label_count.",
                ["labels", "label_count"],
            )
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise DataError(f"labels names {quoted(*repeated)} more than once.", ["labels"])
        return names


def as_names(names: Names) -> list[str]:
    if names is None:
        return []
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _invalid(option: str, wanted: str, value: Any) -> DataError:
    return DataError(f"{option} must be {wanted}, not {value!r}.", [option])
