"""Fast multi-label classifiers and honest comparisons for scikit-multilearn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import skmultilearn.adapt

from skml_ext._compute.notice import announce_compiling
from skml_ext._core.migration import answer_to_old_names
from skml_ext._core.state import _restore  # noqa: F401  Pickles name it here.
from skml_ext._version import __version__
from skml_ext.art import FAM, MLFAM
from skml_ext.neural import ABP, BPMLL, SBP, MaxLDBP, NeuralClassifier
from skml_ext.transform import BR, CC, ECC, LP, RAkEL

if TYPE_CHECKING:
    from skml_ext.boosting import ADTBoost, BoosTexter
    from skml_ext.ensemble import SoftVoting, TunedThreshold
    from skml_ext.experiment import Results, compare
    from skml_ext.hierarchy import Hierarchical
    from skml_ext.inspection import feature_effects
    from skml_ext.linear import LinearBR
    from skml_ext.neighbors import DMLkNN, MLkNN
    from skml_ext.papers.reproduction import reproduce
    from skml_ext.papers.results import load_results
    from skml_ext.persistence import load_model, save_model
    from skml_ext.svm import RankSVM
    from skml_ext.tabular import TableClassifier
    from skml_ext.trees import C45, LabelForest

# Loaded at first use, so that importing the package stays quick.
_LAZY = {
    "ADTBoost": "boosting",
    "BoosTexter": "boosting",
    "DMLkNN": "neighbors",
    "MLkNN": "neighbors",
    "load_model": "persistence",
    "save_model": "persistence",
    "C45": "trees",
    "LabelForest": "trees",
    "LinearBR": "linear",
    "Hierarchical": "hierarchy",
    "TableClassifier": "tabular",
    "feature_effects": "inspection",
    "RankSVM": "svm",
    "SoftVoting": "ensemble",
    "TunedThreshold": "ensemble",
    "Results": "experiment",
    "compare": "experiment",
    "load_results": "papers.results",
    "reproduce": "papers.reproduction",
}

__all__ = [
    "ABP",
    "BPMLL",
    "BR",
    "C45",
    "CC",
    "ECC",
    "FAM",
    "LP",
    "MLFAM",
    "SBP",
    "ADTBoost",
    "BoosTexter",
    "DMLkNN",
    "Hierarchical",
    "LabelForest",
    "LinearBR",
    "MLkNN",
    "MaxLDBP",
    "NeuralClassifier",
    "RAkEL",
    "RankSVM",
    "Results",
    "SoftVoting",
    "TableClassifier",
    "TunedThreshold",
    "__version__",
    "compare",
    "feature_effects",
    "load_model",
    "load_results",
    "reproduce",
    "save_model",
]


def __getattr__(name: str) -> Any:
    if name in ("datasets", "metrics", "preprocessing"):
        return import_module(f"{__name__}.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def _join_scikit_multilearn() -> None:
    """It has no plugin registry, so add our two adapted algorithms, replacing nothing."""
    for estimator in (MLFAM, MaxLDBP):
        if not hasattr(skmultilearn.adapt, estimator.__name__):
            setattr(skmultilearn.adapt, estimator.__name__, estimator)
            skmultilearn.adapt.__all__.append(estimator.__name__)


_join_scikit_multilearn()
answer_to_old_names()
announce_compiling()
