"""Between columns and what users hold: pandas and polars frames, arrays, and lists of texts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import check_array

from skml_ext._core.types import Array, Matrix
from skml_ext.preprocessing.table._columns import Column, Columns, Notation, Values
from skml_ext.preprocessing.table._problems import DataError, quoted

_NOTATION = "skml_ext_notation"
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")
_SECOND = pd.Timedelta(1, "s").as_unit("s")


def as_columns(X: Any) -> tuple[Columns, bool]:
    """The columns of X, and whether X names them."""
    if isinstance(X, str | bytes):
        raise ValueError("X is a single text. Put it in a list: [text].")
    if type(X) is dict or (isinstance(X, list) and X and isinstance(X[0], dict)):
        X = pd.DataFrame(X)
    if hasattr(X, "collect_schema") or isinstance(X, pd.DataFrame):
        X = as_pandas(X)
        return from_frame(X), all(isinstance(name, str) for name in X.columns)
    if not sp.issparse(X):
        # An array of strings would pad each text to the length of the longest.
        X = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
        if X.dtype.kind in "OUST" and X.ndim == 1:
            values = Values.of(X.astype(object))
            column = Column("text", 0, values.distinct, "text")
            return Columns(values.as_numbers()[:, None], [column]), False
        if X.dtype.kind in "OUSTM" and X.ndim == 2:
            return from_frame(pd.DataFrame(X).infer_objects().add_prefix("x")), False
    cells = check_array(X, accept_sparse="csc", dtype=np.float64, ensure_all_finite=False)
    return Columns(cells, [Column(f"x{i}", i) for i in range(cells.shape[1])]), False


def as_pandas(frame: Any) -> pd.DataFrame:
    """A polars frame goes by way of NumPy, since `to_pandas` needs pyarrow."""
    if isinstance(frame, pd.DataFrame):
        return frame
    if not hasattr(frame, "get_columns"):
        raise ValueError("X is a lazy frame. Call its collect() first.")
    return pd.DataFrame({series.name: _from_polars(series) for series in _flat(frame)})


def _flat(frame: Any) -> Iterator[Any]:
    """A struct gives columns like size.width, as it does in a file."""
    for series in frame.get_columns():
        if hasattr(series.dtype, "fields"):
            yield from (s.alias(f"{series.name}.{s.name}") for s in _flat(series.struct.unnest()))
        else:
            yield series


def _from_polars(series: Any) -> Any:
    if series.dtype.is_numeric():
        return (series if series.dtype.is_integer() else series.cast(float)).to_numpy()
    if str(series.dtype).startswith(("Categorical", "Enum")):
        return pd.Categorical(series.to_list())
    if series.dtype.is_temporal():
        return series.to_numpy()
    return pd.Series(series.to_list(), dtype=object)


def from_frame(frame: pd.DataFrame) -> Columns:
    names = [str(name) for name in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"The table has more than one column named {quoted(*repeated)}.")
    dtypes = frame.dtypes.tolist()
    sparse = [i for i, dtype in enumerate(dtypes) if _is_sparse_numbers(dtype)]
    dense = sorted(set(range(len(names))).difference(sparse))
    places = np.argsort(dense + sparse).tolist()
    columns = [Column(name, place) for name, place in zip(names, places, strict=True)]
    cells = np.empty((len(frame), len(dense)))
    if numeric := [i for i in dense if dtypes[i].kind in "fiu"]:
        numbers = frame.iloc[:, numeric].to_numpy(float, na_value=np.nan)
        cells[:, [places[i] for i in numeric]] = numbers
    for i in set(dense).difference(numeric):
        cells[:, places[i]], values, declared = _from_series(frame.iloc[:, i])
        columns[i] = Column(names[i], places[i], values, declared)
    if sparse:
        stored = frame if len(sparse) == len(names) else frame.iloc[:, sparse]
        cells = sp.hstack([sp.csc_matrix(cells), stored.sparse.to_coo()], "csc", np.float64)
    return Columns(cells, columns, Notation(*frame.attrs.get(_NOTATION, ())))


def _is_sparse_numbers(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and dtype.kind in "fiub" and dtype.fill_value == 0


def _from_series(series: pd.Series) -> tuple[Array, Sequence[Any] | None, str | None]:
    if series.dtype.kind == "M":
        moments = pd.to_datetime(series, utc=True)
        return ((moments - _EPOCH) / _SECOND).to_numpy(float, na_value=np.nan), None, "date"
    if series.dtype.kind == "m":
        return (series / _SECOND).to_numpy(float, na_value=np.nan), None, None
    if isinstance(series.dtype, pd.CategoricalDtype):
        categories = Values.of(series.cat.categories.to_numpy(object))
        codes = categories._replace(codes=np.append(categories.codes, -1)[series.cat.codes])
        return codes.as_numbers(), categories.distinct, "category"
    values = Values.of(series.to_numpy(object))
    return values.as_numbers(), values.distinct, None


def to_frame(table: Columns, index: pd.Index) -> pd.DataFrame:
    plain = [c for c in table.columns if c.values is None and c.declared is None]
    frame = matrix_frame(table.block(plain), [column.name for column in plain])
    if len(plain) < len(table.columns):
        others = {
            column.name: _to_series(table, column)
            for column in table.columns
            if column.values is not None or column.declared
        }
        frame = pd.concat([frame, pd.DataFrame(others)], axis=1)[table.names]
    frame.index = index
    if table.notation != Notation():
        frame.attrs[_NOTATION] = list(table.notation)
    return frame


def matrix_frame(matrix: Matrix, names: Sequence[str]) -> pd.DataFrame:
    """A frame with sparse columns if the matrix is sparse."""
    if not sp.issparse(matrix):
        return pd.DataFrame(matrix, columns=names, copy=False)
    frame = pd.DataFrame.sparse.from_spmatrix(matrix, columns=names)
    if all(map(_is_sparse_numbers, frame.dtypes[:1])):
        return frame
    # pandas 3.0 takes the omitted values of a float matrix for NaN.
    matrix, from_column = matrix.tocsc(), pd.arrays.SparseArray.from_spmatrix
    return pd.DataFrame({name: from_column(matrix[:, i : i + 1]) for i, name in enumerate(names)})


def _to_series(table: Columns, column: Column) -> pd.Series:
    if column.declared == "date":
        return pd.Series(np.round(table.numbers(column) * 1e6).astype("datetime64[us]"))
    distinct, codes = table.values(column)
    if column.declared == "category" and all(isinstance(value, str) for value in distinct):
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(distinct, dtype=object)))
    cells: list[Any] = [*distinct, np.nan]
    if tuple in map(type, cells):
        cells = [list(cell) if isinstance(cell, tuple) else cell for cell in cells]
    return pd.Series(np.fromiter(cells, object, len(cells))[codes], dtype=object)
