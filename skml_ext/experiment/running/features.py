"""X in the form that a method takes, with all that is learned taken from the training rows."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import get_tags

from skml_ext._core.foreign import capabilities
from skml_ext._core.holdout import row_keys
from skml_ext._core.seeds import parts
from skml_ext._core.types import Array
from skml_ext._core.validation import holds_text, is_frame
from skml_ext.preprocessing.table import TableEncoder
from skml_ext.preprocessing.table._frames import from_frame
from skml_ext.preprocessing.table._kinds import choose_kinds, has_row_numbers


def indexable(X: Any) -> Any:
    """An array, a CSR matrix or a pandas DataFrame, with the values as they are."""
    if sp.issparse(X):
        return sp.csr_matrix(X)
    if isinstance(X, pd.DataFrame):
        is_sparse = all(isinstance(t, pd.SparseDtype) and t.fill_value == 0 for t in X.dtypes)
        return sp.csr_matrix(X.sparse.to_coo()) if is_sparse and X.size else X
    if np.ma.isMaskedArray(X):
        return np.ma.filled(X.astype(np.float64), np.nan)
    X = np.asarray(X, dtype=object if holds_text(X) else None)
    if X.ndim == 0:
        raise ValueError("X must have a row per example. skml_ext.datasets.load reads files.")
    return X


def needs_encoding(X: Any) -> bool:
    """Whether X has text, or a column of row numbers, which must not become a feature."""
    return holds_text(X) or (is_frame(X) and has_row_numbers(X))


def identifiers(X: Any) -> list[str]:
    """The columns of a table that an encoder leaves out because they only name the rows."""
    kinds = choose_kinds(from_frame(X), {}) if isinstance(X, pd.DataFrame) else {}
    return [name for name, kind in kinds.items() if kind == "identifier"]


def count_missing(X: Any) -> int:
    if isinstance(X, pd.DataFrame):
        return int(X.select_dtypes(["number", "bool"]).isna().to_numpy().sum())
    values = X.data if sp.issparse(X) else X
    return int(np.isnan(values).sum()) if values.dtype.kind == "f" else 0


def takes_missing(estimator: Any, *, in_sparse: bool) -> bool:
    """scikit-learn's trees declare that they take NaN, but refuse it in a sparse X."""
    from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.multioutput import MultiOutputClassifier
    from sklearn.tree import BaseDecisionTree

    # These hand X on unchecked, but their tags do not say so.
    wrappers = GridSearchCV, RandomizedSearchCV, OneVsRestClassifier, MultiOutputClassifier
    while isinstance(estimator, wrappers):
        estimator = estimator.estimator
    takes = capabilities(estimator).missing_features
    if takes and in_sparse and not any(hasattr(part, "transform") for part in parts(estimator)):
        return not any(isinstance(part, BaseDecisionTree) for part in parts(estimator))
    return takes


def impute(train: Any, test: Any) -> tuple[Any, Any]:
    """Put each numeric column's training mean, or 0 if it has none, in place of NaN."""
    if isinstance(train, pd.DataFrame):
        means = train.select_dtypes(["number", "bool"]).astype(float).mean().fillna(0)
        as_float = dict.fromkeys(means.index, float)
        return train.astype(as_float).fillna(means), test.astype(as_float).fillna(means)
    from sklearn.impute import SimpleImputer  # slow to import, and seldom needed

    imputer = SimpleImputer(keep_empty_features=True).fit(train)
    return imputer.transform(train), imputer.transform(test)


def encode(train: Any, test: Any, keep_missing: bool) -> tuple[Any, Any]:
    encoder = TableEncoder(keep_missing=keep_missing)
    return encoder.fit_transform(train), encoder.transform(test)


def encodes_for_itself(estimator: Any) -> bool:
    """Whether some part of it takes text or categories, or may do for all that its tags say."""
    from sklearn.compose import ColumnTransformer
    from sklearn.preprocessing import FunctionTransformer

    for part in (part for part in parts(estimator) if hasattr(part, "fit")):
        if isinstance(part, ColumnTransformer | FunctionTransformer):
            return True
        if not hasattr(part, "__sklearn_tags__"):
            return True
        takes = get_tags(part).input_tags
        if takes.string or takes.dict:
            return True
        # Few people give tags to a transformer of their own, so only scikit-learn's are trusted.
        is_trusted = type(part).__module__.partition(".")[0] in ("sklearn", "skml_ext")
        if hasattr(part, "transform") and (takes.categorical or not is_trusted):
            return True
    return False


def keys_of_rows(X: Any) -> Array:
    """A hash of each row, which its copies share."""
    if sp.issparse(X):
        return row_keys(X.astype(np.float64))
    table = X if isinstance(X, pd.DataFrame) else X.reshape(len(X), -1)
    if not holds_text(table) and (is_frame(table) or table.dtype.kind in "fiub"):
        numbers = table.to_numpy(float, na_value=np.nan) if is_frame(table) else table
        return row_keys(numbers)
    columns = [cells for _, cells in pd.DataFrame(table).items()]
    alike = [c.astype(float if c.dtype.kind in "fiub" else str) for c in columns]
    return pd.util.hash_pandas_object(pd.concat(alike, axis=1), index=False).to_numpy()
