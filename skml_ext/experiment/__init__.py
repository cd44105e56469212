"""Compare multi-label methods on your data."""

from skml_ext.experiment.baseline import LabelFrequency
from skml_ext.experiment.comparison import compare
from skml_ext.experiment.results import Results

__all__ = ["LabelFrequency", "Results", "compare"]
