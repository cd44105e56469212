"""A data set with its splits."""

import copy
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from iterstrat.ml_stratifiers import MultilabelStratifiedKFold
from sklearn.model_selection import GroupKFold, check_cv

from skml_ext._core.types import Array
from skml_ext._core.validation import check_labels, column_names
from skml_ext.experiment.running.seeding import derive_seed, fill_seeds, seeded_globals


@dataclass(frozen=True)
class Split:
    repeat: int
    fold: int
    train: Array
    test: Array


@dataclass(frozen=True)
class Problem:
    """X is an array, a CSR matrix or a DataFrame, and `protocol` says how it was split."""

    name: str
    X: Any
    y: Array
    label_names: list[str]
    splits: tuple[Split, ...] = ()
    protocol: str = ""

    @classmethod
    def of(cls, name: str, data: Any) -> Self:
        """Check a pair `(X, y)` or a `Dataset`."""
        if not isinstance(data, tuple | list) or len(data) not in (2, 4):
            raise ValueError(f"Give {name!r} as X and y, a pair (X, y) or a Dataset.")
        X = _indexable(data[0])
        y = check_labels(data[1], X.shape[0]).astype(bool)
        names = data[3] if len(data) == 4 else column_names(data[1])
        if names is None:
            names = [f"y{j}" for j in range(y.shape[1])]
        if len(names) != y.shape[1]:
            raise ValueError(f"{name!r} has {y.shape[1]} labels but {len(names)} label names.")
        return cls(name, X, y, [str(label) for label in names])

    def tested_on(self, test: "Problem") -> Self:
        """Train on these rows and test on those of `test`."""
        if self.X.shape[1:] != test.X.shape[1:] or _columns(self.X) != _columns(test.X):
            raise ValueError(f"The training and test rows of {self.name!r} differ in features.")
        if self.label_names != test.label_names:
            raise ValueError(f"The training and test rows of {self.name!r} differ in labels.")
        n_train, n_test = len(self.y), len(test.y)
        return replace(
            self,
            X=_stack(self.X, test.X),
            y=np.vstack([self.y, test.y]),
            splits=(Split(0, 0, np.arange(n_train), n_train + np.arange(n_test)),),
            protocol=f"{n_train:,} training and {n_test:,} test rows",
        )

    def repeated(self, repeats: int) -> Self:
        """The same splits `repeats` times, so that only the methods' seeds change."""
        splits = (replace(split, repeat=r) for r in range(repeats) for split in self.splits)
        return replace(self, splits=tuple(splits))

    def cross_validated(self, cv: Any, seed: int, repeats: int = 1, groups: Any = None) -> Self:
        """Split by a number of folds, a splitter or (train, test) pairs, anew in each repeat."""
        y = self.y.astype(np.int8)
        if not isinstance(cv, Integral):
            splitter = check_cv(cv)
            protocol = f"splits by {type(cv).__name__}" if splitter is cv else "given splits"
        elif not 2 <= int(cv) <= len(y):
            raise ValueError(f"cv must be from 2 to the {len(y)} rows of {self.name!r}; got {cv}.")
        elif groups is not None:
            splitter = GroupKFold(cv, shuffle=True)
            protocol = f"{cv}-fold cross-validation by group"
        else:
            splitter = MultilabelStratifiedKFold(cv, shuffle=True)
            protocol = f"{cv}-fold cross-validation with iterative stratification"
            # The stratifier refuses a single column.
            y = np.tile(y, 2) if y.shape[1] == 1 else y
        splits = []
        for repeat in range(repeats):
            seeded = copy.deepcopy(splitter)
            fill_seeds(seeded, derive_seed(seed, repeat))
            with seeded_globals(derive_seed(seed, repeat)):
                for fold, pair in enumerate(seeded.split(self.X, y, groups)):
                    splits.append(Split(repeat, fold, *self._checked_rows(*pair)))
        if not splits:
            raise ValueError("cv gave no splits.")
        return replace(self, splits=tuple(splits), protocol=protocol)

    def _checked_rows(self, train: Any, test: Any) -> tuple[Array, Array]:
        if not len(train) or not len(test):
            raise ValueError(f"A split of {self.name!r} has an empty side. Use fewer folds.")
        rows = np.arange(len(self.y))
        train, test = rows[np.asarray(train)], rows[np.asarray(test)]
        if np.isin(test, train).any():
            raise ValueError(f"A split of {self.name!r} tests on some of its training rows.")
        return train, test


def _indexable(X: Any) -> Any:
    """Leave the values as they are: a pipeline may start from text or named columns."""
    if sp.issparse(X):
        return sp.csr_matrix(X)
    if isinstance(X, pd.DataFrame):
        return X
    if np.ma.isMaskedArray(X):
        return np.ma.filled(X.astype(np.float64), np.nan)
    is_text = isinstance(X, list) and bool(X) and isinstance(X[0], str)
    X = np.asarray(X, dtype=object if is_text else None)
    if X.ndim == 0:
        raise ValueError("X must have a row per example. skml_ext.datasets.load reads files.")
    return X


def _columns(X: Any) -> list[Any]:
    return list(getattr(X, "columns", []))


def _stack(first: Any, second: Any) -> Any:
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, second], ignore_index=True)
    if sp.issparse(first) or sp.issparse(second):
        return sp.vstack([sp.csr_matrix(first), sp.csr_matrix(second)], format="csr")
    return np.concatenate([first, second])
