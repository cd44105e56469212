"""A file's rows with their labels decoded, and their features as they were written."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from skml_ext._core.types import Matrix
from skml_ext.datasets._contents import Contents
from skml_ext.datasets._dataset import Dataset
from skml_ext.datasets._features import PlainFeatures
from skml_ext.datasets._files import file_error
from skml_ext.datasets._labels import as_label_matrix, decode_flags
from skml_ext.datasets._options import ReadOptions
from skml_ext.datasets._tags import decode_tags, hold_tags
from skml_ext.preprocessing.table._columns import find_by_name
from skml_ext.preprocessing.table._frames import matrix_frame, to_frame
from skml_ext.preprocessing.table._problems import joined, quoted


class Table:
    """What `load_table` returns. It unpacks into two DataFrames, ``X, y``.

    Parameters
    ----------
    contents : object
        What a reader found.
    labels : ndarray, csr_matrix or None
        y as in a `Dataset`, kept as an attribute.
    label_names : list of str
        The names of its columns, kept as an attribute.

    Attributes
    ----------
    sample_weight : ndarray or None
        The rows' weights, if the file has any but 1.
    parents : dict or None
        Each label's parents by name, if the file declares a hierarchy.
    """

    def __init__(self, contents: Contents, labels: Matrix, label_names: list[str]) -> None:
        self._contents = contents
        self.labels, self.label_names = labels, label_names
        self.sample_weight, self.parents = contents.weights, contents.parents

    @cached_property
    def X(self) -> pd.DataFrame:
        """The features as the file has them, indexed by the ids."""
        return to_frame(self._contents.features, row_index(self._contents))

    @cached_property
    def y(self) -> pd.DataFrame | None:
        """A 0/1 column for each label, with NaN where it is unknown; None if there are none."""
        if self.labels is None:
            return None
        y = matrix_frame(self.labels, self.label_names)
        y.index = row_index(self._contents)
        return y

    @property
    def needs_encoder(self) -> bool:
        """Whether the columns of X would depend on which rows an encoder is fitted on."""
        is_declared = self._contents.declares_categories
        return any(
            column.values is not None and not (is_declared and column.declared == "category")
            for column in self._contents.features.columns
        )

    def __iter__(self) -> Iterator[Any]:
        return iter((self.X, self.y))

    def __getitem__(self, index: int) -> Any:
        return (self.X, self.y)[index]

    def __repr__(self) -> str:
        features = self._contents.features
        counts = features.n_rows, len(features.columns), len(self.label_names)
        return "<Table of {:,} rows, {:,} columns and {:,} labels>".format(*counts)

    def encode(self) -> Dataset:
        """The data set that `load` gives for this file.

        Returns
        -------
        Dataset
            Numbers in the file's own units, without identifiers and free text.
        """
        return encode_tables([self])[0]

    def encode_with(self, test: "Table") -> tuple[Dataset, Dataset]:
        """This table and a test table as data sets, with the columns that this one gives.

        Parameters
        ----------
        test : Table
            The other table from `load_table_pair`.

        Returns
        -------
        train, test : Dataset
            As from `load_pair`.
        """
        first, second = encode_tables([self, test])
        return first, second


def row_index(contents: Contents, start: int = 0) -> pd.Index:
    if contents.ids is None:
        return pd.RangeIndex(start, start + contents.features.n_rows)
    return pd.Index(contents.ids, dtype=object, name=contents.id_name)


def decode_tables(parts: Sequence[Contents], options: ReadOptions) -> list[Table]:
    """Tables with the same labels. Their problems wait in `parts`, for `raise_problems`."""
    first = parts[0]
    if not all(part.labels.columns for part in parts):
        return [Table(part, None, []) for part in parts]
    if hold_tags(parts, options.tag_separator):
        ys, names = decode_tags(parts, options.tag_separator)
    else:
        names = first.labels.names
        for part in parts[1:]:
            part.labels, absent = find_by_name(part.labels, names)
            if absent:
                raise file_error(part.path, f"label {quoted(*absent)} is not in this file.")
        ys = decode_flags(parts)
    if any(part.errors for part in parts):
        return [Table(part, None, names) for part in parts]
    if first.parents:
        parents = {name: list[str]() for name in names} | (parts[-1].parents or {}) | first.parents
        parts = [replace(part, parents=parents) for part in parts]
    return [
        Table(part, as_label_matrix(y, options.sparse_labels), list(names))
        for part, y in zip(parts, ys, strict=True)
    ]


def raise_problems(parts: Sequence[Contents]) -> None:
    if errors := [error for part in parts for error in part.errors]:
        raise joined(errors)


def encode_tables(tables: Sequence[Table]) -> list[Dataset]:
    """Data sets whose features are encoded as the first table's rows suggest."""
    parts = [replace(table._contents, errors=list(table._contents.errors)) for table in tables]
    features = PlainFeatures(parts[0])
    Xs = [features.encode(part) for part in parts]
    raise_problems(parts)
    return [
        Dataset(
            X,
            t.labels,
            list(features.names),
            t.label_names,
            t.sample_weight,
            t.parents,
            t._contents.features.missing_by_name(),
        )
        for X, t in zip(Xs, tables, strict=True)
    ]
