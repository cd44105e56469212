"""Seeds, and how they reach every part of an estimator."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from skml_ext._core.types import Seed


def draw_seeds(random_state: Seed, count: int) -> list[int]:
    """Draw seeds before any work is shared out, so that `n_jobs` cannot change a result."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        source = np.random if random_state is None else random_state
        random_state = int(source.randint(2**31 - 1))
    return (np.random.SeedSequence(int(random_state)).generate_state(count) >> 1).tolist()


def parts(value: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """Yield `value`, if it is an estimator or a splitter, and all those among its settings."""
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
        children = [child for name, child in vars(value).items() if not name.endswith("_")]
    for child in children:
        yield from parts(child, seen)


def set_seeds(value: Any, draw: Callable[[int], list[int]], *, override: bool = False) -> None:
    """Give `draw(count)` to each `random_state` in `value`; unless `override`, to unset ones."""
    seeded = [part for part in parts(value) if "random_state" in vars(part)]
    for part, seed in zip(seeded, draw(len(seeded)), strict=True):
        if override or part.random_state is None:
            part.random_state = seed


def seeded_clone(estimator: Any, seed: int, *, override: bool) -> Any:
    """An unfitted copy with every `random_state` in it set; unless `override`, the unset ones."""
    member = clone(estimator)
    set_seeds(member, partial(draw_seeds, seed), override=override)
    return member
