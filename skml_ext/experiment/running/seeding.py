"""Give each job its own copy of an estimator, with no randomness left unseeded."""

import copy
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import clone
from skmultilearn.base import MLClassifierBase


def derive_seed(*path: int) -> int:
    """A seed that depends on every number in `path`."""
    return int(np.random.SeedSequence([len(path), *path]).generate_state(1)[0] >> 1)


def parts(value: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """Yield `value`, if it is an estimator or a splitter, and all those nested in it."""
    seen = set() if seen is None else seen
    if id(value) in seen or isinstance(value, type):
        return
    seen.add(id(value))
    children: Any = ()
    if isinstance(value, dict):
        children = value.values()
    elif isinstance(value, list | tuple):
        children = value
    elif hasattr(value, "__dict__") and any(hasattr(type(value), m) for m in ("fit", "split")):
        yield value
        children = list(vars(value).values())
    for child in children:
        yield from parts(child, seen)


def is_ours(part: Any) -> bool:
    return type(part).__module__.startswith("skml_ext.")


def unfitted_copy(estimator: Any) -> Any:
    # `clone` resets the parameters that scikit-multilearn's `get_params` leaves out.
    if getattr(type(estimator), "get_params", None) is not MLClassifierBase.get_params:
        estimator = clone(estimator, safe=False)
    return copy.deepcopy(estimator)


def fill_seeds(value: Any, seed: int) -> None:
    """Set every `random_state` in `value` that is None: the outermost one to `seed` itself."""
    unseeded = [part for part in parts(value) if vars(part).get("random_state", 0) is None]
    for position, part in enumerate(unseeded):
        part.random_state = derive_seed(seed, position) if position else seed


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the global generators for a while: parts of scikit-multilearn use no other."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
