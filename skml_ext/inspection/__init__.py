"""Ask any fitted model why it gave its labels."""

from skml_ext.inspection._effects import feature_effects

__all__ = ["feature_effects"]
