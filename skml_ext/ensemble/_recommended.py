"""The members of `SoftVoting()`, chosen by cross-validation within public training sets."""

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from skml_ext._compute.scaling import summarise_columns
from skml_ext._core.types import Array, Matrix
from skml_ext.art import MLFAM
from skml_ext.base import MultiLabelClassifier
from skml_ext.boosting import BoosTexter
from skml_ext.neural import MaxLDBP
from skml_ext.preprocessing._ranks import RankScaler, ranks_would_matter
from skml_ext.svm import RankSVM

# Rank-SVM's memory grows with rows² and with pairs of labels, and its time with rows² · labels.
_MOST_KERNEL_ROWS = 8000
_MOST_LABEL_PAIRS = 2**26
_MOST_KERNEL_WORK = 2**33
# Tables with one-hot columns lie above this share of non-zeros, and can afford to be filled in.
_TEXT_DENSITY = 0.1


def recommended_members(X: Matrix, Y: Array, n_jobs: int | None) -> dict[str, Any]:
    """Members that err in different ways. In a vote, none gains from being fully converged."""
    n_rows, n_labels = Y.shape
    kernel_is_cheap = (
        n_rows <= _MOST_KERNEL_ROWS
        and int(Y.sum()) * n_labels <= _MOST_LABEL_PAIRS
        and n_rows**2 * n_labels <= _MOST_KERNEL_WORK
    )
    # Beside Rank-SVM, a wider network adds only time. Members run side by side, and only the
    # slowest gains from threads of its own.
    network = MaxLDBP(32 if kernel_is_cheap else "auto", tol=1e-3, n_jobs=n_jobs)
    voters = MLFAM("auto", n_voters=10, label_counts="prototype")
    members = {"maxldbp": network, "mlfam": voters, "boostexter": BoosTexter(100)}
    columns = summarise_columns(X)
    if columns.nonzeros.sum() < _TEXT_DENSITY * n_rows * X.shape[1]:
        # Boxes say little about bags of words, and gain the vote nothing over a box for each row.
        voters.set_params(vigilance=1.0, n_voters=1)
    elif ranks_would_matter(X, columns):
        # Ranks spread the activations more widely, so the cut must be wider too.
        voters.set_params(activation_threshold=0.1)
        for name in ("maxldbp", "mlfam"):
            members[name] = Pipeline([("ranks", RankScaler()), (name, members[name])])
        if not kernel_is_cheap:
            members["maxldbp_on_values"] = network
    if kernel_is_cheap:
        members["ranksvm"] = RankSVM(tol=0.03)
    return members


def with_choices_fixed(model: Any) -> Any:
    """An unfitted copy that takes over what `model` searched for, and so fits much sooner."""
    if isinstance(model, Pipeline):
        name, final = model.steps[-1]
        return clone(model).set_params(**{name: with_choices_fixed(final)})
    return model._with_choices_fixed() if isinstance(model, MultiLabelClassifier) else clone(model)
