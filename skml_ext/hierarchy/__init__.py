"""Labels that form a tree or an acyclic graph."""

from skml_ext.hierarchy._hierarchical import Hierarchical

__all__ = ["Hierarchical"]
