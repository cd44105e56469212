"""Adaptive resonance classifiers."""

from skml_ext.art._fam import FAM
from skml_ext.art._mlfam import MLFAM

__all__ = ["FAM", "MLFAM"]
