"""Where a model and the given labels disagree: labels that it confuses, and rows that it doubts."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skml_ext._core.targets import Targets
from skml_ext._core.types import Array

_CELLS_PER_BLOCK = 2**20


def confusions(truth: Targets, predicted: Any) -> pd.DataFrame:
    """Pairs of a missed label and a wrong one predicted for the same row, the commonest first.

    `rows` is their weight, and `share` is that over the weight of the missed label's rows.
    """
    predicted = sp.csr_matrix(predicted, dtype=bool)
    given = truth.sparse.astype(bool)
    missed, wrong = given > predicted, predicted > given
    wrong = wrong if truth.known is None else wrong.multiply(truth.known)
    pairs = sp.coo_matrix(missed.T @ sp.diags(truth.row_weights) @ wrong)
    pairs.eliminate_zeros()
    shares = pairs.data / truth.positive_counts[pairs.row]
    table = {"given": pairs.row, "predicted": pairs.col, "rows": pairs.data, "share": shares}
    return pd.DataFrame(table).iloc[np.lexsort((pairs.col, pairs.row, -shares, -pairs.data))]


def doubts(truth: Targets, predicted: Any, scores: Array) -> pd.DataFrame:
    """The rows with a mistake, by how surely the model disputes their known labels.

    `unlikely` is the lowest-scored given label that was not predicted, and `lacking` the
    highest-scored predicted one that was not given; −1 if there is none. `doubt` is the mean of
    one's score and the other's complement: a rare label that scores low in every row is weak
    evidence, until the model is sure of another.
    """
    step = 1 + _CELLS_PER_BLOCK // truth.shape[1]
    blocks = (slice(start, start + step) for start in range(0, len(truth), step))
    parts = [
        _doubts(truth.take(rows), Targets(predicted[rows]).dense, scores[rows]) for rows in blocks
    ]
    table = pd.concat(parts, ignore_index=True).rename_axis("row").reset_index()
    return table[table.doubt > 0].sort_values("doubt", ascending=False, kind="stable")


def _doubts(truth: Targets, predicted: Array, scores: Array) -> pd.DataFrame:
    given, predicted = truth.dense.astype(bool), predicted.astype(bool)
    lacking = predicted & ~given if truth.known is None else predicted & ~given & truth.known
    sides = {"unlikely": (given & ~predicted, 1 - scores), "lacking": (lacking, scores)}
    table, doubt = {}, np.zeros(len(given))
    for side, (cells, against) in sides.items():
        labels, has_one = np.where(cells, against, -1).argmax(axis=1), cells.any(axis=1)
        picked = np.arange(len(labels)), labels
        table[side] = np.where(has_one, labels, -1)
        table[f"{side}_score"] = np.where(has_one, scores[picked], np.nan)
        doubt += has_one * against[picked] / 2
    return pd.DataFrame({**table, "doubt": doubt * (truth.row_weights > 0)})
