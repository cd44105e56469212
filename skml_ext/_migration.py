"""Open models that release 0.1.0 pickled, whose classes have since moved."""

import sys
from functools import partial
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

_OLD_NAMES = {
    "_scaling.ColumnSummary": "_compute.scaling:ColumnSummary",
    "_scaling.Scaler": "_compute.scaling:Scaler",
    "_scaling.SparseRows": "_compute.rows:SparseRows",
    "_space.Space": "_compute.space:Space",
}


def _find(module: str, name: str) -> Any:
    if f"{module}.{name}" not in _OLD_NAMES:
        raise AttributeError(name)
    return resolve_name(f"skml_ext.{_OLD_NAMES[f'{module}.{name}']}")


def answer_to_old_names() -> None:
    for module in {name.rpartition(".")[0] for name in _OLD_NAMES}:
        stand_in = sys.modules.setdefault(f"skml_ext.{module}", ModuleType(f"skml_ext.{module}"))
        vars(stand_in)["__getattr__"] = partial(_find, module)
