"""One outcome as a NumPy archive with no pickles."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import scipy.sparse as sp

from skml_ext._core.files import replacing
from skml_ext.experiment.storing.outcome import Outcome

_MATRICES = ("truth", "predicted", "scores")
_OTHERS = ("rows", "loss_curve", "known", "weights")
_DETAILS = ("score_source", "n_train", "facts", "probabilities")
_CSR_PARTS = ("data", "indices", "indptr", "shape")


def save_outcome(path: Path, outcome: Outcome) -> None:
    arrays = {name: getattr(outcome, name) for name in (*_MATRICES, *_OTHERS)}
    if outcome.is_abridged:
        for name in _MATRICES:
            matrix = arrays.pop(name)
            arrays |= {f"{name}.{part}": getattr(matrix, part) for part in _CSR_PARTS}
        for group, values in outcome.measured.items():
            arrays |= {f"{group}.{name}": value for name, value in values.items()}
    details = json.dumps({name: getattr(outcome, name) for name in _DETAILS})
    with replacing(path) as file:
        np.savez(file, details=details, **{k: v for k, v in arrays.items() if v is not None})


def load_outcome(path: Path) -> Outcome | None:
    """Return None for a file that is missing or fails its checksum."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            return _outcome(saved)
    except (OSError, BadZipFile, EOFError, KeyError, TypeError, ValueError, NotImplementedError):
        return None


def _outcome(saved: Mapping[str, Any]) -> Outcome:
    fields: dict[str, Any] = {}
    groups: dict[str, dict[str, Any]] = {}
    for key in saved:
        group, dot, name = key.rpartition(".")
        (groups.setdefault(group, {}) if dot else fields)[name] = saved[key][()]
    if groups:
        for name in _MATRICES:
            *parts, shape = map(groups.pop(name).__getitem__, _CSR_PARTS)
            fields[name] = sp.csr_matrix(tuple(parts), tuple(shape))
    details = json.loads(fields.pop("details"))
    return Outcome(**fields, **details, measured=groups)
