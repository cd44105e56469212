"""Wrappers around multi-label estimators."""

from skml_ext.ensemble._tuned import TunedThreshold
from skml_ext.ensemble._voting import SoftVoting

__all__ = ["SoftVoting", "TunedThreshold"]
