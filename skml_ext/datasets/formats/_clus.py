"""Clus's hierarchical attribute: a tree of paths like 01/02, or a graph of parent/child edges."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from skml_ext.datasets._contents import Contents
from skml_ext.datasets._files import file_error
from skml_ext.datasets._mulan import Parents
from skml_ext.datasets.formats._arff_header import Attribute
from skml_ext.preprocessing.table._problems import quoted

_ROOT = "root"
_NO_LABELS = ("", "none", _ROOT)


def add_hierarchy(contents: Contents, attribute: Attribute) -> None:
    """Make each cell, such as 01/02@03, the tuple of its labels and all their ancestors."""
    [column] = contents.labels.columns
    values = contents.labels.values(column)
    lists = [str(cell).split("@") for cell in values.distinct]
    used = sorted({label for labels in lists for label in labels}.difference(_NO_LABELS))
    parents = _parents(attribute.values or used, used)
    lineage: dict[str, set[str]] = {}
    try:
        for label in TopologicalSorter(parents).static_order():
            lineage[label] = {label}.union(*(lineage[parent] for parent in parents[label]))
    except CycleError as error:
        cause = f"the hierarchy has a cycle: {quoted(*error.args[1])}."
        raise file_error(contents.path, cause, attribute.line) from None
    for cell, labels in zip(values.distinct, lists, strict=True):
        for label in set(labels).difference(parents, _NO_LABELS):
            cause = f"the label {quoted(label)} is not in the hierarchy on line {attribute.line}."
            contents.problems().add(cause, values.first_row(cell))
    closed = [tuple(set().union(*(lineage.get(label, ()) for label in labels))) for labels in lists]
    contents.labels = replace(contents.labels, columns=[column._replace(values=closed)])
    contents.parents, contents.tag_names = parents, list(parents)


def _parents(declared: Sequence[str], used: Sequence[str]) -> Parents:
    paths = [entry.split("/") for entry in declared]
    parents: Parents = {}
    # A tree of two levels can look like a list of edges, but its rows hold whole paths.
    if all(len(path) == 2 for path in paths) and not any("/" in label for label in used):
        for parent, child in paths:
            if parent != _ROOT:
                parents.setdefault(parent, [])
            parents.setdefault(child, []).extend([parent] * (parent != _ROOT))
        return parents
    for path in paths:
        for depth in range(1, len(path) + 1):
            parents.setdefault("/".join(path[:depth]), ["/".join(path[: depth - 1])][: depth - 1])
    return parents
