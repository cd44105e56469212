"""Problem transformations over any scikit-learn classifier."""

from skml_ext.transform._binary import BR
from skml_ext.transform._chains import CC, ECC
from skml_ext.transform._powerset import LP, RAkEL

__all__ = ["BR", "CC", "ECC", "LP", "RAkEL"]
