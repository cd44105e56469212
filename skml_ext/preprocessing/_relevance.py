"""Weigh features by how much they say about the labels."""

import numpy as np
import scipy.sparse as sp

from skml_ext._compute.rows import Rows, as_matrix
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array


def relevance(rows: Rows, n_axes: int, targets: Targets) -> Array:
    """How much of the labels' variance each axis explains alone: Σ cov(x, y)² / var(x)."""
    X, shares = as_matrix(rows, n_axes).astype(np.float64), targets.row_weights
    shares, frequencies = shares / shares.sum(), targets.frequencies
    mean = X.T @ shares
    squares = X.multiply(X).T @ shares if sp.issparse(X) else np.einsum("ij,ij,i->j", X, X, shares)
    if targets.known is None and sp.issparse(X):
        products = X.T @ targets.sparse.multiply(shares[:, None]).tocsr()
        explained = np.asarray(products.multiply(products).sum(axis=1)).ravel()
        explained += mean * (mean * (frequencies @ frequencies) - 2 * (products @ frequencies))
    else:
        # An unknown cell is taken at its label's mean, where it adds nothing.
        centred = (targets.dense - frequencies) * shares[:, None]
        centred *= 1 if targets.known is None else targets.known
        explained = np.square(X.T @ centred).sum(axis=1)
    variance = squares - mean**2
    varies = variance > 1e-9 * squares
    result = np.divide(explained.clip(0), variance, out=np.zeros(n_axes), where=varies)
    # What is constant so far may vary in a later chunk, and counts as an ordinary feature.
    return np.where(varies, result, np.median(result[varies]) if varies.any() else 0)
