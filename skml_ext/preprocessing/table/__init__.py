"""From a table's columns, whatever they hold, to a matrix of numbers."""

from skml_ext.preprocessing.table._encoder import TableEncoder

__all__ = ["TableEncoder"]
