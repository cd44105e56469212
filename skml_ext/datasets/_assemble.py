"""Turn tables into data sets that have the same columns."""

from collections.abc import Sequence
from dataclasses import replace

from skml_ext.datasets._dataset import Dataset
from skml_ext.datasets._features import encode_features
from skml_ext.datasets._files import file_error, quoted
from skml_ext.datasets._labels import decode_flags
from skml_ext.datasets._table import Column, Table
from skml_ext.datasets._tags import decode_tags, hold_tags
from skml_ext.datasets._words import loosely


def assemble(tables: Sequence[Table], tag_separator: str | None = None) -> list[Dataset]:
    first = tables[0]
    tables = [first, *(_in_order_of(first, table) for table in tables[1:])]
    if hold_tags(tables, tag_separator):
        ys, label_names = decode_tags(tables, tag_separator)
    else:
        ys = [decode_flags(table) for table in tables]
        label_names = [column.name for column in first.labels]
    Xs, feature_names = encode_features(tables)
    return [
        Dataset(X, y, list(feature_names), list(label_names)) for X, y in zip(Xs, ys, strict=True)
    ]


def _in_order_of(first: Table, table: Table) -> Table:
    def matched(wanted: list[Column], present: list[Column]) -> list[Column]:
        unused = {column.name: column for column in present}
        exact = [unused.pop(column.name, None) for column in wanted]
        loose = {loosely(name): name for name in unused}
        columns = []
        for column, match in zip(wanted, exact, strict=True):
            match = match or unused.pop(loose.get(loosely(column.name), column.name), None)
            if match is None:
                cause = f"column {quoted(column.name)} of {first.path} is not in this file."
                raise file_error(table.path, cause)
            columns.append(match)
        if unused:
            raise file_error(table.path, f"column {quoted(*unused)} is not in {first.path}.")
        return columns

    return replace(
        table,
        features=matched(first.features, table.features),
        labels=matched(first.labels, table.labels),
    )
