"""The peers of the accuracy benchmarks. As a script, it scores one in the peers' environment."""

import signal
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from contenders import ExtraTrees, StandardisedSvcs, boomer, dense, prepared_for
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import label_ranking_average_precision_score
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from timing import _load

Scorer = Callable[[Any], Any]


def is_text(X: Any) -> bool:
    return sp.issparse(X) and X.min() >= 0 and X.nnz < 0.15 * X.shape[0] * X.shape[1]


def per_label(make: Callable[[], Any], X: Any, y: Any) -> Scorer:
    """A model for each label. A label that never occurs ranks last, and one that always first."""
    members = [make().fit(X, column) if np.ptp(column) else column[0] for column in y.T]

    def column(member: Any, rows: Any) -> Any:
        if not hasattr(make(), "predict_proba"):
            is_fitted = hasattr(member, "fit")
            return member.decision_function(rows) if is_fitted else member * 18.0 - 9
        return member.predict_proba(rows)[:, 1] if hasattr(member, "fit") else float(member)

    return lambda rows: np.column_stack(
        [np.broadcast_to(column(member, rows), rows.shape[0]) for member in members]
    )


def searched(make: Callable[..., Any], for_text: list[float], X: Any, y: Any) -> Scorer:
    """A linear model per label, on tf-idf or standardised values, with C from held-out rows."""
    text = is_text(X)
    scaler = TfidfTransformer(sublinear_tf=True) if text else StandardScaler()
    scale = scaler.fit(X if text else dense(X)).transform
    rows = scale(X if text else dense(X))
    splits = list(KFold(3, shuffle=True, random_state=0).split(rows))[: 1 if len(y) > 1200 else 3]

    def quality(C: float) -> float:
        return sum(
            label_ranking_average_precision_score(
                y[held], per_label(partial(make, C=C), rows[kept], y[kept])(rows[held])
            )
            for kept, held in splits
        )

    best = max(for_text if text else [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1], key=quality)
    score = per_label(partial(make, C=best), rows, y)
    return lambda new: score(scale(new if text else dense(new)))


def logistic_regression(X: Any, y: Any) -> Scorer:
    options = {"solver": "liblinear", "intercept_scaling": 10} if is_text(X) else {}
    return searched(partial(LogisticRegression, max_iter=300, **options), [3, 10, 30, 100], X, y)


def lightgbm(X: Any, y: Any) -> Scorer:
    make = import_module("lightgbm").LGBMClassifier
    # At its default rate and leaf size it overfits sets of this size.
    settings = {"learning_rate": 0.05, "num_leaves": 15, "colsample_bytree": 0.3, "reg_lambda": 1}
    return per_label(
        partial(make, n_estimators=150, min_child_samples=5, n_jobs=1, verbose=-1, **settings), X, y
    )


def catboost(X: Any, y: Any) -> Scorer:
    model = import_module("catboost").CatBoostClassifier(
        loss_function="MultiLogloss", thread_count=1, verbose=False, allow_writing_files=False
    )
    model.fit(dense(X), y)
    return lambda rows: model.predict_proba(dense(rows))


def label_tree(X: Any, y: Any, top: int | None = None) -> Scorer:
    """napkinXC's probabilistic label tree. With `top`, it scores only a row's best labels."""
    folder = tempfile.TemporaryDirectory()
    model = import_module("napkinxc.models").PLT(folder.name, threads=1, seed=0)
    model.fit(sp.csr_matrix(X, dtype=np.float32), sp.csr_matrix(y, dtype=np.float32))

    def score(rows: Any, _: Any = folder) -> Any:
        scores = np.zeros((rows.shape[0], y.shape[1]))
        found = model.predict_proba(sp.csr_matrix(rows, dtype=np.float32), top or y.shape[1])
        for row, pairs in zip(scores, found, strict=True):
            row[[label for label, _ in pairs]] = [value for _, value in pairs]
        return scores

    return score


def on_tfidf(fit: Callable[[Any, Any], Scorer], X: Any, y: Any) -> Scorer:
    scale = TfidfTransformer(sublinear_tf=True).fit(X).transform
    score = fit(scale(X), y)
    return lambda rows: score(scale(rows))


def whole(make: Callable[[], Any], X: Any, y: Any) -> Scorer:
    model = make()
    model.fit(X, y)
    return model.label_scores


def boosted_rules(X: Any, y: Any) -> Scorer:
    model = boomer().fit(X, y)
    return lambda rows: 1 / (1 + np.exp(-dense(model.decision_function(rows))))


class Rival(NamedTuple):
    package: str
    fit: Callable[[Any, Any], Scorer]
    gives_probabilities: bool = True
    text_only: bool = False
    most_labels: float = np.inf

    def suits(self, X: Any, y: Any) -> bool:
        return y.shape[1] <= self.most_labels and (is_text(X) or not self.text_only)


RIVALS = {
    "linear SVM": Rival(
        "scikit-learn", partial(searched, LinearSVC, [0.1, 0.25, 0.5, 1, 2]), False, True
    ),
    "napkinXC PLT": Rival("napkinxc", partial(on_tfidf, label_tree), text_only=True),
    "BOOMER": Rival("mlrl-boomer", boosted_rules),
    "logistic regression": Rival("scikit-learn", logistic_regression),
    "RBF SVM": Rival("scikit-learn", partial(whole, StandardisedSvcs), False),
    "extra trees": Rival("scikit-learn", partial(whole, partial(ExtraTrees, 300, random_state=0))),
    "LightGBM": Rival("lightgbm", lightgbm),
    # It takes 40 s on the 391 rows and 6 labels of emotions.
    "CatBoost": Rival("catboost", catboost, most_labels=8),
}
# At one C, on features that are already weighted.
AT_ONE_C = {
    "LinearSVC": Rival("scikit-learn", partial(per_label, partial(LinearSVC, C=0.5))),
    "PLT": Rival("napkinxc", partial(label_tree, top=5)),
}
_MODULES = {
    "scikit-learn": "sklearn",
    "mlrl-boomer": "mlrl.boosting",
    "napkinxc": "napkinxc.models",
}


if __name__ == "__main__":
    name, most_seconds, where = sys.argv[1:]
    rival = (RIVALS | AT_ONE_C)[name]
    X, y, test_X = (_load(Path(where), part) for part in ("X", "y", "test_X"))
    X, test_X = prepared_for(name, X, test_X)
    import_module(_MODULES.get(rival.package, rival.package))
    warnings.simplefilter("ignore")
    # This timer counts processor time, and its signal ends the process.
    signal.setitimer(signal.ITIMER_PROF, float(most_seconds))
    start = time.process_time()
    score = rival.fit(X, y)
    seconds = time.process_time() - start
    signal.setitimer(signal.ITIMER_PROF, 0)
    release = f"{rival.package} {version(rival.package)}"
    np.savez(Path(where) / "result.npz", scores=score(test_X), seconds=seconds, release=release)
