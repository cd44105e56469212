"""How much each feature has to say about the labels."""

import numpy as np
import scipy.sparse as sp

from skml_ext._core.targets import Targets
from skml_ext._core.types import Array, Matrix


def explained_variance(X: Matrix, targets: Targets, rows: Array, power: float) -> Array:
    """For each feature, the sum over labels of r² times the label's variance to `power`.

    Only `rows` are read. An unknown cell counts as a negative.
    """
    weights = np.zeros(len(targets))
    weights[rows] = targets.row_weights[rows] / targets.row_weights[rows].sum()
    weighted = sp.csr_matrix(targets.sparse.multiply(weights[:, None]))
    frequencies = np.ravel(weighted.sum(axis=0))
    scales = np.maximum(frequencies * (1 - frequencies), 1e-9) ** (power - 1)
    means = X.T @ weights
    variances = (X.power(2) if sp.issparse(X) else X * X).T @ weights - means**2
    # The covariances are joint − means · frequencies, which is dense even if the joint is sparse.
    joint = (weighted.T @ X).T
    explained = (joint.power(2) if sp.issparse(joint) else joint * joint) @ scales
    explained += means * (means * (frequencies**2 @ scales) - 2 * (joint @ (frequencies * scales)))
    varies = variances > 1e-9 * means**2
    return np.divide(np.maximum(explained, 0), variances, out=np.zeros(len(means)), where=varies)
