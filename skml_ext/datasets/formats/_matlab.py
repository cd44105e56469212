"""Read a MATLAB file: a matrix of features and one of labels, with rows or columns as samples."""

import re
import zlib
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from skml_ext._core.types import Matrix
from skml_ext.datasets._contents import Contents, by_role
from skml_ext.datasets._files import file_error, open_bytes, require_room
from skml_ext.datasets._options import ReadOptions, as_names
from skml_ext.datasets._selection import Request
from skml_ext.preprocessing.table._columns import Column, Columns

_LABELS = re.compile(r"(?i:target|label|gnd|tag|class)|(?:^|_)[Yy](?:_|$|[Tt])|[a-z]Y$")
_FEATURES = re.compile(r"(?i:data|feat|fea$|input)|(?:^|_)[Xx](?:_|$|[Tt])|[a-z]X$")
_BYTES_PER_VALUE = 26


def read_matlab(request: Request) -> Iterator[Contents]:
    matrices = _matrices(request.path, as_names(request.options.ignore))
    x_name, y_name = _choose(request, matrices)
    X, y = matrices[x_name], matrices[y_name] if y_name else None
    if y is not None:
        X, y = _with_samples_in_rows(X, y)
    columns = [Column(f"feature{i + 1}", i) for i in range(X.shape[1])]
    # The options name variables here, not columns.
    whole = Request(request.path, ReadOptions())
    roles = whole.without_label_columns([column.name for column in columns])
    contents = by_role(whole, roles, _as_cells(X), columns)
    if y is not None:
        labels = [Column(f"label{i + 1}", i) for i in range(y.shape[1])]
        contents.labels = Columns(_as_cells(y), labels)
    contents.label_columns_have_names = False
    yield contents


def _matrices(path: Path, ignored: list[str]) -> dict[str, Matrix]:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    with open_bytes(path) as file:
        try:
            sizes = {
                name: max(shape) if kind == "sparse" else prod(shape)
                for name, shape, kind in whosmat(file)
                if kind not in ("cell", "struct", "char", "object") and name not in ignored
            }
            require_room(path, _BYTES_PER_VALUE * sum(sizes.values()))
            file.seek(0)
            variables = loadmat(file, variable_names=list(sizes))
            for matrix in filter(sp.issparse, variables.values()):
                matrix.tocsc().check_format()
        except NotImplementedError:
            cause = "this is MATLAB's format 7.3. Save it again with save(..., '-v7')."
            raise file_error(path, cause) from None
        except (MatReadError, OSError, ValueError, TypeError, LookupError, zlib.error) as error:
            raise file_error(path, f"this is not a complete MATLAB file ({error}).") from None
    return {name: value for name, value in variables.items() if _is_matrix(value)}


def _is_matrix(value: Any) -> bool:
    is_table = getattr(value, "ndim", 0) == 2 and prod(value.shape) > 1
    return is_table and value.dtype.kind in "biuf"


def _choose(request: Request, matrices: dict[str, Matrix]) -> tuple[str, str | None]:
    """The variables of features and of labels: by the caller's word, their values, their names."""

    def narrowed(names: list[str], pattern: re.Pattern[str]) -> list[str]:
        return [name for name in names if pattern.search(name)] or names

    stated = request.options.label_names()
    ys = [name for name in matrices if name in stated] if stated else []
    if not stated:
        named = [name for name in matrices if _LABELS.search(name) and len(matrices) > 1]
        binary = [n for n in named or matrices if _is_binary(matrices[n]) and len(matrices) > 1]
        ys = [name for name in binary if not _FEATURES.search(name)] or binary or named
    xs = [name for name in matrices if name not in ys and not (stated and _LABELS.search(name))]
    if len(ys) == 1:
        xs = [name for name in xs if set(matrices[name].shape) & set(matrices[ys[0]].shape)]
    if len(ys) == 1 and len(xs) > 1:  # train_target goes with train_data.
        side = re.search(r"(?i)train|test|$", ys[0])
        xs = narrowed(xs, re.compile(side[0] if side else "", re.IGNORECASE))
    xs = narrowed(xs, _FEATURES)
    if len(xs) == 1 and (len(ys) == 1 or not (ys or stated or request.needs_labels)):
        return xs[0], ys[0] if ys else None
    shapes = [f"{name} ({m.shape[0]} by {m.shape[1]})" for name, m in matrices.items()]
    raise file_error(
        request.path,
        f"cannot tell which variables hold the features and the labels. The matrices are: "
        f"{', '.join(shapes[:20]) or 'none'}. Name that of the labels in labels, and any that are "
        "not the features in ignore.",
        None,
        "labels",
        "ignore",
    )


def _is_binary(matrix: Matrix) -> bool:
    cells = matrix.data if sp.issparse(matrix) else matrix
    return bool((np.isin(cells, (-1, 0, 1)) | np.isnan(cells)).all())


def _with_samples_in_rows(X: Matrix, y: Matrix) -> tuple[Matrix, Matrix]:
    """The length that both share is the samples'. If two do, the longer one is."""
    n_rows = max(set(X.shape) & set(y.shape))
    return X if X.shape[0] == n_rows else X.T, y if y.shape[0] == n_rows else y.T


def _as_cells(matrix: Matrix) -> Matrix:
    return sp.csc_matrix(matrix, dtype=float) if sp.issparse(matrix) else matrix.astype(float)
