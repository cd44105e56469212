"""Choose how an X is taken apart, and hand its changed copies back in the form that it came in."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skml_ext._core.types import Array
from skml_ext._core.validation import dense
from skml_ext.inspection._parts import ColumnPart, DenseParts, Parts, SparseParts, TableParts
from skml_ext.preprocessing.table._columns import match_names
from skml_ext.tabular._classifier import TableClassifier
from skml_ext.tabular._usual import low_and_high, sample_of, usual_cells

_FEWEST_BACKGROUND_ROWS = 20
# Takes some rows of X. Gives their parts, and the rows themselves as the model takes them.
_Maker = Callable[[slice], tuple[Parts, Any]]


def parts_maker(model: Any, X: Any, background: Any) -> _Maker:
    names = getattr(X, "columns", getattr(model, "feature_names_in_", None))
    if isinstance(model, TableClassifier) and sp.issparse(rows := model._checked(X)):
        used = model._used_columns()
        X, names = rows, used if len(used) == rows.shape[1] else list(model.encoder_.kinds_)
    if sp.issparse(X):
        return _sparse(X, names, lambda copies: copies)
    table, as_given = _as_table(X)
    if all(isinstance(t, pd.SparseDtype) and t.fill_value == 0 for t in table.dtypes):
        return _sparse(table.sparse.to_coo(), names, lambda copies: _sparse_frame(copies, names))
    columns = _columns(model, table, None if background is None else _as_table(background)[0])
    are_numbers = all(column.kind == "number" for column in columns.values())
    are_numbers &= not any(isinstance(c.stand_ins[0], str) for c in columns.values())
    if are_numbers and len(columns) == table.shape[1] and all(map(_holds_numbers, table.dtypes)):
        stand_ins = np.array([columns[name].stand_ins for name in table], dtype=float).T
        return _dense(table, stand_ins, names, as_given)

    def make(rows: slice) -> tuple[Parts, Any]:
        return TableParts(table.iloc[rows], columns, as_given), as_given(table.iloc[rows])

    return make


def _sparse(X: Any, names: Any, as_given: Callable[[Any], Any]) -> _Maker:
    X = sp.csr_matrix(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return lambda rows: (SparseParts(X[rows], names, as_given), as_given(X[rows]))


def _sparse_frame(copies: Any, names: Any) -> pd.DataFrame:
    frame = pd.DataFrame.sparse.from_spmatrix(copies, columns=names)
    return frame.astype(pd.SparseDtype(float, 0))


def _dense(table: pd.DataFrame, stand_ins: Array, names: Any, as_given: Any) -> _Maker:
    def from_array(copies: Array) -> Any:
        return as_given(pd.DataFrame(copies, columns=table.columns, copy=False))

    def make(rows: slice) -> tuple[Parts, Any]:
        X = np.ascontiguousarray(table.iloc[rows].to_numpy(dtype=float, na_value=np.nan))
        return DenseParts(X, stand_ins, names, from_array), from_array(X)

    return make


def _as_table(X: Any) -> tuple[pd.DataFrame, Callable[[pd.DataFrame], Any]]:
    """X as a pandas frame, and the way back."""
    if isinstance(X, pd.DataFrame):
        return X, lambda table: table
    if hasattr(X, "columns"):
        table = pd.DataFrame({name: X[name].to_list() for name in X.columns})
        return table, lambda copies: type(X)({name: _cells(copies[name]) for name in copies})
    if isinstance(X, list) and X and isinstance(X[0], dict):
        return pd.DataFrame(X), lambda copies: copies.to_dict("records")
    values = dense(X) if sp.issparse(X) or hasattr(X, "dtype") else np.array(X, dtype=object)
    if values.ndim == 1:
        return pd.DataFrame({"x0": values}), lambda copies: copies["x0"].tolist()
    table = pd.DataFrame(values, columns=[f"x{i}" for i in range(values.shape[1])])
    return table.infer_objects(), pd.DataFrame.to_numpy


def _cells(column: pd.Series) -> Any:
    if _holds_numbers(column.dtype):
        return column.to_numpy()
    return column.astype(object).where(column.notna(), None).tolist()


def _holds_numbers(dtype: Any) -> bool:
    return dtype.kind in "fiub"


def _columns(model: Any, table: pd.DataFrame, background: Any) -> dict[Any, ColumnPart]:
    """The columns that the model reads, and how to take each apart."""
    if isinstance(model, TableClassifier):
        return _encoded_columns(model, table, background)
    is_small = background is None and len(table) < _FEWEST_BACKGROUND_ROWS
    background = table if background is None else background
    if background.shape[1] != table.shape[1]:
        raise ValueError(f"background has {background.shape[1]} columns, and X {table.shape[1]}.")
    if set(background.columns) != set(table.columns):
        background = background.set_axis(table.columns, axis=1)
    numbers = [name for name, dtype in table.dtypes.items() if _holds_numbers(dtype)]
    background = sample_of(background)
    usual = low_and_high(background[numbers].to_numpy(dtype=float, na_value=np.nan))
    usual = np.zeros_like(usual) if is_small else usual
    found = {
        name: ColumnPart("number", tuple(pair)) for name, pair in zip(numbers, usual.T, strict=True)
    }
    is_bare = table.shape[1] == 1
    return {name: found.get(name) or _guessed(background[name], is_bare) for name in table}


def _guessed(cells: pd.Series, is_only_column: bool) -> ColumnPart:
    texts = [cell for cell in cells if isinstance(cell, str)]
    is_prose = sum(len(text) > 30 or " " in text for text in texts) > 0.8 * len(texts)
    if texts and cells.dtype.name != "category" and (is_prose or is_only_column):
        return ColumnPart("text")
    commonest = cells[cells.map(pd.api.types.is_hashable)].value_counts().index[:2].tolist()
    return ColumnPart("category", (commonest[0], commonest[-1]) if commonest else (None, None))


def _encoded_columns(
    model: TableClassifier, table: pd.DataFrame, background: Any
) -> dict[Any, ColumnPart]:
    """The encoder knows what each column is, and reads a blank in any."""
    kinds = model.encoder_.kinds_
    used = model._used_columns()
    places = match_names([str(name) for name in table.columns], used)
    if None in places:
        # The encoder has taken this table, so it went by position.
        order = {name: i for i, name in enumerate(used if table.shape[1] == len(used) else kinds)}
        places = [order[name] for name in used]
    own = dict(zip(used, table.columns[places], strict=True))
    usual = {own[name]: pair for name, pair in model.usual_cells_.items()}
    if background is not None:
        found = usual_cells(background, ())
        usual = {name: found.get(str(name), pair) for name, pair in usual.items()}
    return {
        c: ColumnPart(kinds[name], tuple(usual.get(c, (None, None)))) for name, c in own.items()
    }
