"""Boosted rules on single features."""

from skml_ext.boosting._adtboost import ADTBoost
from skml_ext.boosting._boostexter import BoosTexter

__all__ = ["ADTBoost", "BoosTexter"]
