"""A model for raw tables and texts."""

from skml_ext.tabular._classifier import TableClassifier

__all__ = ["TableClassifier"]
