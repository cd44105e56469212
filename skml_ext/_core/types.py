"""Type names shared by the package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A checked X: a C-ordered float64 array or a canonical float64 CSR matrix. SciPy has no stubs.
Matrix: TypeAlias = Any
Seed: TypeAlias = int | np.random.RandomState | None
