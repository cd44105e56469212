"""From margins to scores, and from scores to labels."""

from skml_ext.thresholds._calibration import Calibration, squash
from skml_ext.thresholds._cut import THRESHOLD_RULE, Cut, learn_cut, top_k
from skml_ext.thresholds._rowwise import LinearThreshold, best_row_cuts

__all__ = [
    "THRESHOLD_RULE",
    "Calibration",
    "Cut",
    "LinearThreshold",
    "best_row_cuts",
    "learn_cut",
    "squash",
    "top_k",
]
