"""A low and a high value of each column, which stand in for a number that is taken away."""

import numpy as np
import pandas as pd

from skml_ext._core.types import Array

_SHARES = (0.2, 0.8)
_MOST_ROWS = 2000


def usual_values(numbers: pd.DataFrame | Array) -> Array:
    """A (2, columns) array of values that occur; NaN for a column that has none."""
    sample = pd.DataFrame(numbers).iloc[:: 1 + len(numbers) // _MOST_ROWS]
    ascending = np.sort(sample.to_numpy(dtype=float, na_value=np.nan), axis=0)
    last = np.maximum((~np.isnan(ascending)).sum(axis=0) - 1, 0)
    return np.take_along_axis(ascending, np.outer(_SHARES, last).round().astype(np.intp), axis=0)
