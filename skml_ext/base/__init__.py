"""The estimator contract, and all that a new method needs to import."""

from skml_ext._core.holdout import HeldOut
from skml_ext._core.params import BOOLEAN, Rule, integer, number, one_of
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost
from skml_ext.base._classifier import (
    MultiLabelClassifier,
    fresh_fit,
    held_out_scores,
    require_fitted,
)
from skml_ext.base._online import OnlineClassifier

__all__ = [
    "BOOLEAN",
    "Capabilities",
    "HeldOut",
    "MultiLabelClassifier",
    "OnlineClassifier",
    "RowCost",
    "Rule",
    "Targets",
    "fresh_fit",
    "held_out_scores",
    "integer",
    "number",
    "one_of",
    "require_fitted",
]
