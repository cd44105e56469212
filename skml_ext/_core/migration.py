"""Open models that release 0.1.0 pickled. They name classes by module, and lack new parameters."""

import inspect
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
    "ensemble._ranks.RankScaler": "preprocessing._ranks:RankScaler",
    "neural._network.Network": "neural._network:Perceptron",
    "transform._base.Constant": "transform._members:Constant",
}
# The value with which a newer parameter does what 0.1.0 did, where its default does not.
_OLD_BEHAVIOUR = {"threshold": "method", "MaxLDBP.scaling": "standard"}


def _find(module: str, name: str) -> Any:
    if f"{module}.{name}" not in _OLD_NAMES:
        raise AttributeError(f"module 'skml_ext.{module}' has no attribute {name!r}")
    return resolve_name(f"skml_ext.{_OLD_NAMES[f'{module}.{name}']}")


def answer_to_old_names() -> None:
    """An old module must be gone, and gets a stand-in, or be among those imported by now."""
    for module in {name.rpartition(".")[0] for name in _OLD_NAMES}:
        home = sys.modules.setdefault(f"skml_ext.{module}", ModuleType(f"skml_ext.{module}"))
        vars(home)["__getattr__"] = partial(_find, module)


def restore_old_estimator(estimator: Any, attributes: dict[str, Any]) -> None:
    """The `__setstate__` of estimators, which this release's own pickles do not reach."""
    for name, parameter in inspect.signature(type(estimator)).parameters.items():
        if parameter.default is not parameter.empty:
            value = _OLD_BEHAVIOUR.get(name, parameter.default)
            vars(estimator)[name] = _OLD_BEHAVIOUR.get(f"{type(estimator).__name__}.{name}", value)
    vars(estimator).update(attributes)
    if hasattr(estimator, "partial_fit") and attributes.get("moments_") is not None:
        n_rows = estimator.moments_.columns.n_rows
        vars(estimator).setdefault("rows_seen_", (n_rows, float(n_rows)))
