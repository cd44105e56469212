"""Short names for methods, and the notation that builds an estimator from text."""

import ast
import pkgutil
import re
from collections.abc import Iterator, Mapping
from typing import Any

from skml_ext._core.foreign import is_ours
from skml_ext._core.params import ESTIMATOR
from skml_ext.base import MultiLabelClassifier
from skml_ext.experiment.baseline import BASELINE, LabelFrequency
from skml_ext.transform import BR

DEFAULT_METHODS = "softvoting,mlfam,maxldbp,br,cc,rakel,ecc"

# Short name: (name in tables, import path). A family is imported only when it is used.
SHORT_NAMES = {
    "mlfam": ("ML-FAM", "skml_ext.art.MLFAM"),
    "fam": ("FAM", "skml_ext.art.FAM"),
    "maxldbp": ("MaxLDBP", "skml_ext.neural.MaxLDBP"),
    "sbp": ("SBP", "skml_ext.neural.SBP"),
    "abp": ("ABP", "skml_ext.neural.ABP"),
    "bpmll": ("BP-MLL", "skml_ext.neural.BPMLL"),
    "neuralclassifier": ("NeuralClassifier", "skml_ext.neural.NeuralClassifier"),
    "br": ("BR", "skml_ext.transform.BR"),
    "cc": ("CC", "skml_ext.transform.CC"),
    "lp": ("LP", "skml_ext.transform.LP"),
    "rakel": ("RAkEL", "skml_ext.transform.RAkEL"),
    "ecc": ("ECC", "skml_ext.transform.ECC"),
    "mlknn": ("ML-kNN", "skml_ext.neighbors.MLkNN"),
    "dmlknn": ("DML-kNN", "skml_ext.neighbors.DMLkNN"),
    "boostexter": ("BoosTexter", "skml_ext.boosting.BoosTexter"),
    "adtboost": ("ADTBoost", "skml_ext.boosting.ADTBoost"),
    "ranksvm": ("Rank-SVM", "skml_ext.svm.RankSVM"),
    "c45": ("C4.5", "skml_ext.trees.C45"),
    "linearbr": ("LinearBR", "skml_ext.linear.LinearBR"),
    "labelforest": ("LabelForest", "skml_ext.trees.LabelForest"),
    "softvoting": ("SoftVoting", "skml_ext.ensemble.SoftVoting"),
    "tunedthreshold": ("TunedThreshold", "skml_ext.ensemble.TunedThreshold"),
    "frequency": (BASELINE, "skml_ext.experiment.LabelFrequency"),
}


def named_methods(methods: Any) -> dict[str, Any]:
    """Return `{name: estimator}` for the `methods` of `compare`, with the baseline last."""
    if isinstance(methods, Mapping):
        pairs = [(str(k), build(v) if isinstance(v, str) else v) for k, v in methods.items()]
    else:
        entries = methods if isinstance(methods, list | tuple) else [methods]
        pairs = [pair for entry in entries for pair in _name_each(entry)]
    named: dict[str, Any] = {}
    for name, estimator in pairs:
        if not ESTIMATOR.accepts(estimator):
            raise ValueError(f"Method {name!r} must be {ESTIMATOR.wording}; got {estimator!r}.")
        if name in named:
            raise ValueError(f"Two methods are called {name!r}. Give each its own name.")
        is_single_target = is_ours(estimator) and not isinstance(estimator, MultiLabelClassifier)
        named[name] = BR(estimator) if is_single_target else estimator
    if not named:
        raise ValueError("Give at least one method.")
    if not isinstance(baseline := named.pop(BASELINE, LabelFrequency()), LabelFrequency):
        raise ValueError(f"The name {BASELINE!r} is taken by the baseline.")
    return {**named, BASELINE: baseline}


def build(text: str) -> Any:
    """Build an estimator from a short name or an import path, with arguments as in Python.

    Examples
    --------
    >>> build("sklearn.multiclass.OneVsRestClassifier(sklearn.svm.SVC(C=2))")
    OneVsRestClassifier(estimator=SVC(C=2))
    """
    node = _parse(text)
    if node is None:
        raise _unreadable(text)
    try:
        value = _evaluate(node)
        return value() if isinstance(value, type) else value
    except TypeError as error:
        raise ValueError(f"Cannot build the method {text!r}: {error}") from error


def _name_each(entry: Any) -> Iterator[tuple[str, Any]]:
    """Name an estimator by its class, or each `[NAME=]METHOD` of a comma-separated text."""
    if isinstance(entry, tuple) and len(entry) == 2:
        yield str(entry[0]), entry[1]
        return
    if not isinstance(entry, str):
        yield type(entry).__name__, entry
        return
    pending: list[str] = []
    for piece in entry.split(","):
        pending.append(piece)
        joined = ",".join(pending).strip()
        named = re.match(r"([^()=]+)=", joined)
        text = joined[named.end() :].strip() if named else joined
        # A comma inside brackets leaves a piece that does not parse yet.
        if _parse(text) is not None:
            yield named[1].strip() if named else _default_name(text), build(text)
            pending.clear()
        elif not joined:
            pending.clear()
    if pending:
        raise _unreadable(",".join(pending))


def _default_name(text: str) -> str:
    head, bracket, arguments = text.partition("(")
    name = SHORT_NAMES.get(_short(head), (head.rpartition(".")[2],))[0]
    return name if arguments == ")" else name + bracket + re.sub(r"\b[a-z_][\w.]*\.", "", arguments)


def _short(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


def _unreadable(text: str) -> ValueError:
    return ValueError(f"Cannot read the method {text!r}. Write it like mlfam(vigilance=0.8).")


def _parse(text: str) -> ast.expr | None:
    try:
        return ast.parse(text.strip(), mode="eval").body
    except SyntaxError:
        return None


def _evaluate(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=function, args=arguments, keywords=keywords):
            options = {str(keyword.arg): _argument(keyword.value) for keyword in keywords}
            return _resolve(ast.unparse(function))(*map(_argument, arguments), **options)
        # The subtraction is a name with a hyphen, such as ML-FAM.
        case ast.Name() | ast.Attribute() | ast.BinOp(op=ast.Sub(), right=ast.Name()):
            return _resolve(ast.unparse(node))
        case ast.List(elts=items):
            return [_argument(item) for item in items]
        case ast.Tuple(elts=items):
            return tuple(_argument(item) for item in items)
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise _unreadable(ast.unparse(node)) from None


def _argument(node: ast.expr) -> Any:
    """A bare word that is no short name is text, which spares quotes in the shell."""
    if isinstance(node, ast.Name) and _short(node.id) not in SHORT_NAMES:
        return {"true": True, "false": False}.get(node.id, node.id)
    value = _evaluate(node)
    return value() if isinstance(value, type) and hasattr(value, "fit") else value


def _resolve(name: str) -> Any:
    if _short(name) in SHORT_NAMES:
        return pkgutil.resolve_name(SHORT_NAMES[_short(name)][1])
    if "." not in name:
        raise ValueError(
            f"Unknown method {name!r}. Use an import path, such as "
            f"sklearn.ensemble.ExtraTreesClassifier, or one of: {', '.join(SHORT_NAMES)}."
        )
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"Cannot import {name!r}: {error}") from error
