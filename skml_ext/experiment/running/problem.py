"""A data set with its splits."""

import copy
from collections import Counter
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.model_selection import GroupKFold, check_cv

from skml_ext._core.targets import Targets, check_targets
from skml_ext._core.threads import take_samples
from skml_ext._core.types import Array
from skml_ext._core.validation import dense, is_frame
from skml_ext.datasets import Table
from skml_ext.experiment.running.features import indexable, needs_encoding
from skml_ext.experiment.running.seeding import derive_seed, fill_seeds, seeded_globals
from skml_ext.experiment.running.stratify import StratifiedFolds
from skml_ext.hierarchy._graph import LabelGraph
from skml_ext.preprocessing.table._frames import as_pandas


@dataclass(frozen=True)
class NumberedSplit:
    repeat: int
    fold: int
    train: Array
    test: Array


@dataclass(frozen=True)
class Problem:
    """X is an array, a CSR matrix or a DataFrame, and `protocol` says how it was split.

    Given test rows follow the others in `targets`. Their features stay apart in `X_test`, or
    their types would shape the training columns.
    """

    name: str
    X: Any
    targets: Targets
    label_names: list[str]
    columns: list[str] | None = None
    is_raw: bool = False
    parents: Any = None
    X_test: Any = None
    splits: tuple[NumberedSplit, ...] = ()
    protocol: str = ""

    @classmethod
    def of(cls, name: str, data: Any, sample_weight: Any = None, parents: Any = None) -> Self:
        """Check a pair `(X, y)`, a `Dataset` or a table, with what its file declares."""
        is_table = isinstance(data, Table)
        if not is_table and (not isinstance(data, tuple | list) or len(data) not in (2, 4)):
            raise ValueError(f"Give {name!r} as X and y, a pair (X, y) or a Dataset.")
        given: Any = (data.X, data.labels, None, data.label_names) if is_table else data
        X, y, *names = given
        if y is None:
            raise ValueError(f"{name!r} has no labels. Name them when you load it.")
        X = as_pandas(X) if is_frame(X) else X
        columns: Any = X.columns if is_frame(X) else names[0] if names else None
        X = indexable(X)
        weights = getattr(data, "sample_weight", None) if sample_weight is None else sample_weight
        targets = check_targets(y, X.shape[0], weights)
        labels = [str(label) for label in names[-1]] if names else _label_names(y, targets)
        if len(labels) != (width := targets.shape[1]):
            raise ValueError(f"{name!r} has {width} labels but {len(labels)} label names.")
        is_raw = is_table or needs_encoding(X)
        parents = getattr(data, "parents", None) if parents is None else parents
        return cls(
            name, X, targets, labels, None if columns is None else list(map(str, columns)), is_raw
        )._under(parents)

    def tested_on(self, test: "Problem") -> Self:
        """Train on these rows and test on those of `test`, whose columns match by name."""
        X = test.X
        if self.columns is not None and test.columns is not None:
            X = getattr(X, "iloc", X)[:, self._positions("features", self.columns, test.columns)]
        if is_frame(self.X) != is_frame(X):
            raise self._mismatch("features", "only one of them is a DataFrame")
        if self.X.shape[1:] != X.shape[1:]:
            raise self._mismatch("features", f"their shapes are {self.X.shape} and {X.shape}")
        if sp.issparse(self.X) != sp.issparse(X):
            X = sp.csr_matrix(X) if sp.issparse(self.X) else dense(X)
        labels = test.targets.select(self._positions("labels", self.label_names, test.label_names))
        n_train, n_test = len(self.targets), len(labels)
        joined = replace(
            self,
            X_test=X,
            targets=Targets.stack([self.targets, labels]),
            splits=(NumberedSplit(0, 0, np.arange(n_train), n_train + np.arange(n_test)),),
            protocol=f"{n_train:,} training and {n_test:,} test rows",
        )
        return joined._under(self.parents)

    def repeated(self, repeats: int) -> Self:
        """The same splits `repeats` times, so that only the methods' seeds change."""
        splits = (replace(split, repeat=r) for r in range(repeats) for split in self.splits)
        return replace(self, splits=tuple(splits))

    def cross_validated(self, cv: Any, seed: int, repeats: int = 1, groups: Any = None) -> Self:
        """Split by a number of folds, a splitter or (train, test) pairs, anew in each repeat.

        A splitter sees the known positives: an unknown cell is 0 to it, whatever a mask hid.
        """
        y, n_rows = self.targets.sparse, len(self.targets)
        if not isinstance(cv, Integral):
            splitter, y = check_cv(cv), self.targets.dense.astype(np.int8)
            protocol = f"splits by {type(cv).__name__}" if splitter is cv else "given splits"
        elif not 2 <= int(cv) <= n_rows:
            raise ValueError(f"cv must be from 2 to the {n_rows} rows of {self.name!r}; got {cv}.")
        elif groups is not None:
            splitter = GroupKFold(cv, shuffle=True)
            protocol = f"{cv}-fold cross-validation by group"
        else:
            splitter = StratifiedFolds(int(cv))
            protocol = f"{cv}-fold cross-validation with iterative stratification"
        splits = []
        for repeat in range(repeats):
            seeded = copy.deepcopy(splitter)
            fill_seeds(seeded, derive_seed(seed, repeat))
            with seeded_globals(derive_seed(seed, repeat)):
                for fold, pair in enumerate(seeded.split(self.X, y, groups)):
                    splits.append(NumberedSplit(repeat, fold, *self._checked_rows(*pair)))
        if not splits:
            raise ValueError("cv gave no splits.")
        return replace(self, splits=tuple(splits), protocol=protocol)

    def features_of(self, train: Array, test: Array) -> tuple[Any, Any]:
        if self.X_test is None:
            return take_samples(self.X, train), take_samples(self.X, test)
        return take_samples(self.X, train), take_samples(self.X_test, test - self.X.shape[0])

    def _under(self, parents: Any) -> Self:
        """With a hierarchy, if there is one, in which each label brings its ancestors."""
        if parents is None:
            return self
        graph = LabelGraph.read(parents, len(self.label_names), self.label_names)
        return replace(self, targets=graph.complete(self.targets), parents=graph.parents)

    def _checked_rows(self, train: Any, test: Any) -> tuple[Array, Array]:
        if not len(train) or not len(test):
            raise ValueError(f"A split of {self.name!r} has an empty side. Use fewer folds.")
        rows = np.arange(len(self.targets))
        train, test = rows[np.asarray(train)], rows[np.asarray(test)]
        if np.isin(test, train).any():
            raise ValueError(f"A split of {self.name!r} tests on some of its training rows.")
        return train, test

    def _positions(self, kind: str, wanted: list[Any], found: list[Any]) -> Any:
        """Where the training columns are among the test columns."""
        if wanted == found:
            return slice(None)
        for side, own, other in (("training", wanted, found), ("test", found, wanted)):
            if only := list(Counter(own) - Counter(other)):
                shown = ", ".join(map(repr, only[:5])) + ", ..." * (len(only) > 5)
                raise self._mismatch(kind, f"only the {side} rows have {shown}")
        if len(set(found)) < len(found):
            raise self._mismatch(kind, "their order differs, and a name is repeated")
        return pd.Index(found).get_indexer(wanted)

    def _mismatch(self, kind: str, reason: str) -> ValueError:
        return ValueError(
            f"The training and test rows of {self.name!r} differ in {kind}: {reason}."
        )


def _label_names(y: Any, targets: Targets) -> list[str]:
    names = y.columns if is_frame(y) else [y.name] if getattr(y, "name", None) else None
    names = range(targets.shape[1]) if names is None else names
    return [f"y{name}" if isinstance(name, Integral) else str(name) for name in names]
