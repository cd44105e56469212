"""Classifiers that count the labels of a row's nearest neighbours."""

from skml_ext.neighbors._dmlknn import DMLkNN
from skml_ext.neighbors._mlknn import MLkNN

__all__ = ["DMLkNN", "MLkNN"]
