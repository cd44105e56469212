"""From tables and texts to numbers, and from numbers to the scale that suits a model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skml_ext.preprocessing.table import TableEncoder

__all__ = ["TableEncoder"]


def __getattr__(name: str) -> Any:
    # The encoder needs pandas, which the models that share this package's scalings do not.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.table"), name)
