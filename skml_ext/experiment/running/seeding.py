"""Give each job its own copy of an estimator, with no randomness left unseeded."""

import copy
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import clone
from skmultilearn.base import MLClassifierBase

from skml_ext._core.seeds import parts, set_seeds

_GLOBAL_GENERATORS = threading.RLock()


def derive_seed(*path: int) -> int:
    """A seed that depends on every number in `path`."""
    return int(np.random.SeedSequence([len(path), *path]).generate_state(1)[0] >> 1)


def unfitted_copy(estimator: Any) -> Any:
    # `clone` resets the parameters that scikit-multilearn's `get_params` leaves out.
    if getattr(type(estimator), "get_params", None) is not MLClassifierBase.get_params:
        estimator = clone(estimator, safe=False)
    return copy.deepcopy(estimator)


def fill_seeds(value: Any, seed: int) -> None:
    """Set every `random_state` in `value` that is None: the outermost one to `seed` itself."""
    set_seeds(value, lambda count: [derive_seed(seed, n) if n else seed for n in range(count)])


def has_fixed_seed(estimator: Any) -> bool:
    return any(vars(part).get("random_state") is not None for part in parts(estimator))


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the global generators for a while: parts of scikit-multilearn use no other.

    A process has one set of them, so its threads take turns.
    """
    with _GLOBAL_GENERATORS:
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
