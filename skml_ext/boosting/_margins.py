"""Turn unbounded margins into scores."""

import numpy as np

from skml_ext._types import Array


def squash(margins: Array) -> Array:
    """Map margins into (0, 1), keeping their order and putting 0 at 0.5.

    Near 0 this is the logistic function of twice the margin. That one rounds to 1 from a margin
    of 19 on, which would tie the surest labels; these tails are logarithmic.
    """
    damped = np.arcsinh(margins)
    return 0.5 + 0.5 * damped / np.sqrt(1 + damped * damped)
