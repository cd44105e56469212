"""Seeds."""

import numpy as np

from skml_ext._core.types import Seed


def draw_seeds(random_state: Seed, count: int) -> list[int]:
    """Draw seeds before any work is shared out, so that `n_jobs` cannot change a result."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        source = np.random if random_state is None else random_state
        random_state = int(source.randint(2**31 - 1))
    return (np.random.SeedSequence(int(random_state)).generate_state(count) >> 1).tolist()
