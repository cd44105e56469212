"""Compare multi-label methods on your data, or rerun the papers' comparisons."""

from skml_ext.experiment.baseline import LabelFrequency
from skml_ext.experiment.comparison import compare
from skml_ext.experiment.reproduction import reproduce
from skml_ext.experiment.results import Results, load_results

__all__ = ["LabelFrequency", "Results", "compare", "load_results", "reproduce"]
