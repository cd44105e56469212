"""A linear model per label."""

from skml_ext.linear._linear_br import LinearBR

__all__ = ["LinearBR"]
