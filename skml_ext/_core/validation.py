"""Turn what users pass as X and y into the two forms that estimators work on."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import validate_data

from skml_ext._core.threads import map_in_threads
from skml_ext._core.types import Array, Matrix

_VALUES_PER_CHECK = 2**20
_TEXT_REMEDY = (
    "For texts and raw tables use skml_ext.TableClassifier(model), or put "
    "skml_ext.preprocessing.TableEncoder before the model in a pipeline."
)


def check_features(estimator: Any, X: Any, *, reset: bool, allow_nan: bool = False) -> Matrix:
    """Return X as a C-ordered float64 array or a canonical float64 CSR matrix.

    `reset` records the number and names of the columns on `estimator`; otherwise they must match.
    The result may share memory with the caller's X: never write to it.
    """
    if isinstance(X, np.matrix):
        X = np.asarray(X)
    elif np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if _is_plain(estimator, X, reset):
        # scikit-learn's checks cost more than a small prediction does.
        X = X.tocsr() if sp.issparse(X) else np.ascontiguousarray(X, dtype=np.float64)
        estimator.n_features_in_ = X.shape[1]
    else:
        X = _convert(estimator, X, reset)
    if sp.issparse(X):
        X = _canonical(X)
    _refuse_non_finite(estimator, X, allow_nan)
    return X


def check_raw_features(estimator: Any, X: Any, *, reset: bool, allow_nan: bool = True) -> Any:
    """Leave a table or texts as they are, for a member to encode. Check anything else."""
    if is_frame(X):
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    if holds_text(X):
        return np.asarray(X, dtype=object)
    return check_features(estimator, X, reset=reset, allow_nan=allow_nan)


def is_frame(X: Any) -> bool:
    """Whether X is a pandas or polars DataFrame."""
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def holds_text(X: Any) -> bool:
    """Whether X is a table with a column that is not numeric, or has text among its cells."""
    if is_frame(X):
        return not all(
            dtype.kind in "fiub" if hasattr(dtype, "kind") else dtype.is_numeric()
            for dtype in X.dtypes
        )
    if sp.issparse(X) or not hasattr(X, "__len__") or isinstance(X, str):
        return False
    if getattr(getattr(X, "dtype", None), "kind", "O") not in "OUT":
        return False
    return any(isinstance(cell, str | dict) for cell in np.asarray(X[:100], dtype=object).flat)


def count_samples(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def dense(matrix: Any) -> Array:
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def _is_plain(estimator: Any, X: Any, reset: bool) -> bool:
    return (
        (X.dtype.kind in "fiub" if type(X) is np.ndarray else sp.issparse(X) and X.dtype == float)
        and X.ndim == 2
        and min(X.shape) > 0
        and not hasattr(estimator, "feature_names_in_")
        and (reset or X.shape[1] == estimator.n_features_in_)
    )


def _convert(estimator: Any, X: Any, reset: bool) -> Matrix:
    if hasattr(X, "iloc") and X.ndim == 2:
        X = _numeric_frame(X)
    try:
        return validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=np.float64,
            order="C",
            ensure_all_finite=False,
        )
    except ValueError as error:
        if (hasattr(X, "iloc") and X.ndim == 2) or not holds_text(X):
            raise
        raise ValueError(f"X holds text ({str(error)[:100]}). {_TEXT_REMEDY}") from error


def _numeric_frame(frame: Any) -> Any:
    """Convert a DataFrame's text and object columns, or name the one that holds no numbers."""
    others = [i for i, dtype in enumerate(frame.dtypes) if dtype.kind not in "fiubc"]
    if others:
        frame = frame.copy(deep=False)
    for position in others:
        column = frame.iloc[:, position]
        try:
            frame.isetitem(position, column.astype(np.float64))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"X column {column.name!r} is not numeric ({str(error)[:100]}). {_TEXT_REMEDY}"
            ) from error
    return frame


def _canonical(X: Matrix) -> Matrix:
    """Sorted indices, no duplicates and no stored zeros: equal data gets equal storage."""
    if not isinstance(X, sp.csr_matrix):
        X = sp.csr_matrix(X)
    if not X.has_canonical_format or not X.data.all():
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def _refuse_non_finite(estimator: Any, X: Matrix, allow_nan: bool) -> None:
    values = X.data if sp.issparse(X) else X.ravel()

    def is_fine(part: Array) -> Array:
        return ~np.isinf(part) if allow_nan else np.isfinite(part)

    if len(values) <= _VALUES_PER_CHECK:
        if is_fine(values).all():
            return
    else:
        # On a large X this takes a third as long as a network's prediction.
        parts = np.array_split(values, len(values) // _VALUES_PER_CHECK)
        n_jobs = getattr(estimator, "n_jobs", None)
        if all(map_in_threads(lambda part: is_fine(part).all(), parts, n_jobs)):
            return
    first = int(np.argmin(is_fine(values)))
    if sp.issparse(X):
        row, column = int(np.searchsorted(X.indptr, first, side="right")) - 1, int(X.indices[first])
    else:
        row, column = divmod(first, X.shape[1])
    name = column_label(getattr(estimator, "feature_names_in_", None), column)
    if np.isnan(values[first]):
        raise ValueError(
            f"X contains NaN in column {name} (row {row}). Fill missing values first, "
            "for example with sklearn.impute.SimpleImputer in a Pipeline."
        )
    raise ValueError(f"X contains infinity in column {name} (row {row}).")


def column_label(names: Array | None, column: int) -> str:
    return str(column) if names is None else repr(names[column])


def display_names(names: Any, argument: str, prefix: str, count: int) -> list[str]:
    """`names` as text or, if there are none, the prefix and a number."""
    if names is None:
        return [f"{prefix}{i}" for i in range(count)]
    if len(names) != count:
        raise ValueError(f"{argument} has {len(names)} names; the model needs {count}.")
    return [str(name) for name in names]


def column_names(table: Any) -> Array | None:
    """The names of a DataFrame's columns, if it is one and they are all text."""
    columns = getattr(table, "columns", None)
    names = [getattr(table, "name", None)] if columns is None else list(columns)
    return np.array(names, dtype=object) if all(isinstance(n, str) for n in names) else None
