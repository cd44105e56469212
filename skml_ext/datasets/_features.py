"""Encode the features of one or more tables, so that all get the same columns."""

from collections.abc import Sequence

import numpy as np

from skml_ext._core.types import Matrix
from skml_ext.datasets._files import file_error, quoted, warn_about
from skml_ext.datasets._flags import flag_value, word_for_one
from skml_ext.datasets._indicators import Indicators, column_values, expand
from skml_ext.datasets._table import Column, Table
from skml_ext.datasets._words import is_prose, merge_spellings

_FEWEST_IDENTIFIERS = 20


def encode_features(tables: Sequence[Table]) -> tuple[list[Matrix], list[str]]:
    """X for each table, and the feature names. The tables list their features in one order."""
    groups = zip(*(table.features for table in tables), strict=True)
    plans = [_plan(tables, group) for group in groups]
    names = [name for plan in plans for name in plan.names]
    if not names:
        raise file_error(tables[0].path, "no column is left to serve as a feature.")
    return [expand(table.cells, table.features, plans) for table in tables], names


def _plan(tables: Sequence[Table], group: Sequence[Column]) -> Indicators:
    """How to encode one feature, given its column in each table."""
    name = group[0].name
    if not any(column.categories for column in group):
        return Indicators([name], {})
    if not group[0].declared and is_prose(name, len(group[0].categories or ()), tables[0].n_rows):
        warn_about(
            tables[0].path,
            f"left out {quoted(name)}: it holds identifiers or free text. If they are categories, "
            f"pass categorical=[{name!r}].",
        )
        return Indicators([], {})
    _refuse_numbers(tables, group)
    categories = list(dict.fromkeys(c for column in group for c in column.categories or ()))
    if one := word_for_one(categories):
        title = name if one == "1" else f"{name}={one}"
        return Indicators([title], {c: 0 for c in categories if flag_value(c)})
    if group[0].declared:
        _warn_if_identifier(tables[0], group[0])
        spelling = dict(zip(categories, categories, strict=True))
    else:
        spelling = merge_spellings(categories)
    kept = list(dict.fromkeys(spelling.values()))
    offsets = {category: i for i, category in enumerate(kept[1:] if len(kept) == 2 else kept)}
    return Indicators(
        [f"{name}={category}" for category in offsets],
        {raw: offsets[category] for raw, category in spelling.items() if category in offsets},
    )


def _refuse_numbers(tables: Sequence[Table], group: Sequence[Column]) -> None:
    for table, column in zip(tables, group, strict=True):
        if column.categories is None:
            other = next(t for t, c in zip(tables, group, strict=True) if c.categories)
            raise file_error(
                table.path,
                f"column {quoted(column.name)} holds numbers here, but categories in {other.path}.",
            )


def _warn_if_identifier(table: Table, column: Column) -> None:
    # It is kept: what a declared column becomes must not depend on which rows a file has.
    if len(column.categories or ()) >= table.n_rows >= _FEWEST_IDENTIFIERS:
        codes = column_values(table.cells, column.position)
        if np.unique(codes).size > 0.95 * table.n_rows:
            warn_about(
                table.path,
                f"{quoted(column.name)} looks like an identifier, and becomes a column for each "
                f"of its values. To leave it out, pass ignore=[{column.name!r}].",
            )
