"""Support vector machines that rank labels."""

from skml_ext.svm._ranksvm import RankSVM

__all__ = ["RankSVM"]
