"""A checked hierarchy, and what it does to labels and scores."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from numbers import Integral
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array


@stored("LabelGraph")
@dataclass(frozen=True, eq=False)
class LabelGraph:
    """Each label's parents, by position."""

    parents: list[list[int]]

    @classmethod
    def read(cls, parents: Any, n_labels: int, names: Sequence[str] | None) -> Self:
        """From a list with an entry for each label, or a mapping from labels to their parents."""
        if not hasattr(parents, "items"):
            if len(parents) != n_labels:
                raise ValueError(f"parents has {len(parents)} entries for {n_labels} labels.")
            parents = dict(enumerate(parents))
        places = {} if names is None else {name: j for j, name in enumerate(names)}
        found: list[set[int]] = [set() for _ in range(n_labels)]
        for label, above in parents.items():
            child = _position(label, places, n_labels, f"parents lists {label!r}")
            for parent in _listed(above):
                subject = f"Label {_shown(child, names)} has the parent {parent!r}"
                found[child].add(_position(parent, places, n_labels, subject))
        try:
            TopologicalSorter(dict(enumerate(found))).prepare()
        except CycleError as error:
            cycle = " → ".join(_shown(label, names) for label in error.args[1])
            raise ValueError(f"The hierarchy has a cycle: {cycle}.") from None
        return cls([sorted(above) for above in found])

    @cached_property
    def _steps(self) -> list[tuple[Array, Array]]:
        """Edges as (children, parents), from the roots down, with no child twice in a step."""
        sorter = TopologicalSorter(dict(enumerate(self.parents)))
        sorter.prepare()
        steps = []
        while level := sorter.get_ready():
            sorter.done(*level)
            for nth in range(max(len(self.parents[label]) for label in level)):
                children = [label for label in level if len(self.parents[label]) > nth]
                steps.append(
                    (np.array(children), np.array([self.parents[c][nth] for c in children]))
                )
        return steps

    @cached_property
    def _lineage(self) -> Any:
        """Row j marks label j and all its ancestors."""
        lines: list[set[int]] = [{label} for label in range(len(self.parents))]
        for children, parents in self._steps:
            for child, parent in zip(children, parents, strict=True):
                lines[child] |= lines[parent]
        columns = np.concatenate([sorted(line) for line in lines])
        starts = np.cumsum([0, *map(len, lines)])
        return sp.csr_matrix((np.ones(len(columns), bool), columns, starts), (len(lines),) * 2)

    @cached_property
    def downwards(self) -> Array:
        """The labels, each after its ancestors."""
        return np.argsort(np.diff(self._lineage.indptr), kind="stable")

    def with_ancestors(self, labels: Any) -> Any:
        """0/1 labels as booleans, dense or sparse as they came, with all that they imply."""
        closed = sp.csr_matrix(labels, dtype=bool) @ self._lineage
        return closed.sorted_indices() if sp.issparse(labels) else closed.toarray()

    def complete(self, targets: Targets) -> Targets:
        """A label's ancestors are true, and an unknown label under a false one is false."""
        positives = self.with_ancestors(targets.positives).astype(np.uint8)
        if targets.known is None:
            return replace(targets, positives=positives)
        true = Targets(positives).dense.view(bool)
        known = true | ~self.capped(true | ~targets.known)
        return replace(targets, positives=positives, known=None if known.all() else known)

    def capped(self, scores: Array) -> Array:
        """Each score, lowered to that of its lowest ancestor."""
        by_label = scores.T.copy()
        for children, parents in self._steps:
            by_label[children] = np.minimum(by_label[children], by_label[parents])
        return np.ascontiguousarray(by_label.T)

    def lifted(self, scores: Array) -> Array:
        """Each score, raised to that of its highest descendant."""
        by_label = scores.T.copy()
        for children, parents in reversed(self._steps):
            for child, parent in zip(children.tolist(), parents.tolist(), strict=True):
                np.maximum(by_label[parent], by_label[child], out=by_label[parent])
        return np.ascontiguousarray(by_label.T)


def _listed(above: Any) -> Iterable[Any]:
    if above is None:
        return ()
    return (above,) if isinstance(above, str) or not isinstance(above, Iterable) else above


def _position(label: Any, places: Mapping[str, int], n_labels: int, subject: str) -> int:
    if isinstance(label, str) and label in places:
        return places[label]
    if isinstance(label, Integral) and 0 <= int(label) < n_labels:
        return int(label)
    if isinstance(label, str) and not places:
        raise ValueError(
            f"{subject}, but y has no column names. Pass y as a DataFrame, or parents by position."
        )
    raise ValueError(f"{subject}, which is not one of the {n_labels} labels.")


def _shown(label: int, names: Sequence[str] | None) -> str:
    return str(label) if names is None else repr(str(names[label]))
