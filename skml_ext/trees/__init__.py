"""Decision trees: one readable tree for one target, and a forest for all labels at once."""

from skml_ext.trees._c45 import C45
from skml_ext.trees._forest import LabelForest

__all__ = ["C45", "LabelForest"]
