"""Fast multi-label classifiers and honest comparisons for scikit-multilearn."""

from skml_ext._version import __version__

__all__ = ["__version__"]
