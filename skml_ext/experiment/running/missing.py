"""Fill missing features from the training rows alone."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp


def count_missing(X: Any) -> int:
    if isinstance(X, pd.DataFrame):
        return int(X.select_dtypes(["number", "bool"]).isna().to_numpy().sum())
    values = X.data if sp.issparse(X) else X
    return int(np.isnan(values).sum()) if values.dtype.kind == "f" else 0


def impute(train: Any, test: Any) -> tuple[Any, Any]:
    """Put each numeric column's training mean, or 0 if it has none, in place of NaN."""
    if isinstance(train, pd.DataFrame):
        means = train.select_dtypes(["number", "bool"]).astype(float).mean().fillna(0)
        as_float = dict.fromkeys(means.index, float)
        return train.astype(as_float).fillna(means), test.astype(as_float).fillna(means)
    from sklearn.impute import SimpleImputer  # slow to import, and seldom needed

    imputer = SimpleImputer(keep_empty_features=True).fit(train)
    return imputer.transform(train), imputer.transform(test)
