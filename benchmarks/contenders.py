"""Everything that is timed, by name. The peers' environment imports this too, without skml_ext."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC


def dense(matrix: Any) -> Any:
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def ours(name: str, *args: Any, **params: Any) -> Any:
    model = getattr(import_module("skml_ext"), name)(*args, **params)
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def network(name: str, epochs: int, **params: Any) -> Any:
    """With nothing to search for, as the peers have nothing."""
    params |= {"threshold": "method"} if name == "MaxLDBP" else {}
    return ours(name, 10, alpha=50, max_iter=epochs, tol=0, **params)


def mlp(epochs: int, **params: Any) -> Any:
    settings = {"activation": "tanh", "tol": 0, "n_iter_no_change": epochs, "random_state": 0}
    return MLPClassifier((10,), max_iter=epochs, **settings, **params)


def prepared_for(name: str, X: Any, test_X: Any) -> tuple[Any, Any]:
    """What a peer needs done to its input. It is done outside the timing; ours scale inside it."""
    if name in ("MLARAM", "artlib FuzzyARTMAP"):
        scaler = MinMaxScaler(clip=True).fit(dense(X))
        pair = scaler.transform(dense(X)), scaler.transform(dense(test_X))
        return pair if name == "MLARAM" else tuple(np.hstack([a, 1 - a]) for a in pair)
    if sp.issparse(X) and X.nnz > X.shape[0] * X.shape[1] / 4:
        # Peers are faster on such data when it is dense.
        X, test_X = dense(X), dense(test_X)
    if name == "BOOMER":
        # It stops for good when a sample of features holds only constant ones, as on genbase.
        varying = np.flatnonzero(np.ptp(dense(X), axis=0))
        return X[:, varying], test_X[:, varying]
    if "MLP" in name:
        scaler = (MaxAbsScaler() if sp.issparse(X) else StandardScaler()).fit(X)
        return scaler.transform(X), scaler.transform(test_X)
    return X, test_X


class Mlaram:
    def fit(self, X: Any, y: Any) -> None:
        self.model = import_module("skmultilearn.adapt").MLARAM(0.7, 0.05)
        self.model.fit(X, y)
        self.n_prototypes_ = len(self.model.neurons)

    def predict(self, X: Any) -> Any:
        return self.model.predict(X)


class Artlib:
    """Its C++ Fuzzy ARTMAP, with label sets as classes."""

    def fit(self, X: Any, y: Any) -> None:
        self.sets, classes = np.unique(y, axis=0, return_inverse=True)
        backend = import_module("artlib.optimized.backends.cpp.FuzzyARTMAP")
        self.model = backend.FuzzyARTMAP(rho=0.0, alpha=1e-4, beta=1.0).fit(X, classes.ravel())
        self.n_prototypes_ = len(self.model.module_a.W)

    def predict(self, X: Any) -> Any:
        return self.sets[self.model.predict(X)]


class Chains:
    """scikit-learn's chains, bagged as ECC bags them."""

    def __init__(self, epochs: int, n_chains: int) -> None:
        self.chains = [
            ClassifierChain(mlp(epochs), order="random", random_state=k) for k in range(n_chains)
        ]

    def fit(self, X: Any, y: Any) -> None:
        rng = np.random.default_rng(0)
        for chain in self.chains:
            rows = rng.integers(len(y), size=len(y))
            chain.fit(X[rows], y[rows])

    def predict(self, X: Any) -> Any:
        return np.mean([chain.predict_proba(X) for chain in self.chains], axis=0) >= 0.5


class StandardisedSvcs:
    """A default RBF SVC per label. They share one kernel matrix, to save time on many labels."""

    def fit(self, X: Any, y: Any) -> None:
        self.scaler = StandardScaler()
        self.rows = self.scaler.fit_transform(dense(X))
        self.gamma = 1 / (X.shape[1] * self.rows.var())
        gram = self._kernel(X)
        self.members = [
            SVC(kernel="precomputed").fit(gram, column) if np.ptp(column) else column[0]
            for column in y.T
        ]

    def _kernel(self, X: Any) -> Any:
        return rbf_kernel(self.scaler.transform(dense(X)), self.rows, self.gamma)

    def predict(self, X: Any) -> Any:
        return self.label_scores(X) > 0

    def label_scores(self, X: Any) -> Any:
        """A label that never occurs ranks last, and one that always does first."""
        gram = self._kernel(X)
        return np.column_stack(
            [
                m.decision_function(gram) if isinstance(m, SVC) else np.full(len(gram), m * 18 - 9)
                for m in self.members
            ]
        )


class ExtraTrees(ExtraTreesClassifier):
    def label_scores(self, X: Any) -> Any:
        pairs = zip(self.predict_proba(X), self.classes_, strict=True)
        return np.column_stack([table[:, classes == 1].sum(axis=1) for table, classes in pairs])


def boomer() -> Any:
    # It would take every core, whatever OMP_NUM_THREADS says.
    steps = "rule_refinement", "statistic_update", "prediction"
    model = import_module("mlrl.boosting").BoomerClassifier(
        **{f"parallel_{step}": "false" for step in steps}
    )
    # Its raw scores rank as its probabilities do, and have no ties from rounding.
    model.label_scores = model.decision_function
    return model


def fork(module: str, name: str, *args: Any, **params: Any) -> Any:
    return getattr(import_module(f"skmultilearn.{module}"), name)(*args, **params)


# Each takes the amount of work: epochs or rounds.
OURS: dict[str, Callable[[int], Any]] = {
    "MLFAM": lambda _: ours("MLFAM", 0.7, shuffle=False),
    "FAM": lambda _: ours("FAM", shuffle=False),
    **{n: lambda e, n=n: network(n, e) for n in ("SBP", "ABP", "BPMLL", "MaxLDBP")},
    **{n: lambda e, n=n: ours(n, network("NeuralClassifier", e)) for n in ("BR", "CC", "LP")},
    "ECC": lambda e: ours("ECC", network("NeuralClassifier", e)),
    "ECC, Algorithm 1": lambda e: ours("ECC", network("NeuralClassifier", e, solver="sgd")),
    "ECC, 2 chains": lambda e: ours("ECC", network("NeuralClassifier", e), n_chains=2),
    "RAkEL": lambda e: ours("RAkEL", network("NeuralClassifier", e)),
    "MLkNN": lambda _: ours("MLkNN"),
    "DMLkNN": lambda _: ours("DMLkNN"),
    "BoosTexter": lambda rounds: ours("BoosTexter", rounds),
    "ADTBoost": lambda rounds: ours("ADTBoost", rounds),
    "RankSVM": lambda _: ours("RankSVM"),
    "RankSVM, the paper's kernel": lambda _: ours("RankSVM", 1, "poly", 8, 1, 1, scale=False),
    "TunedThreshold": lambda e: ours(
        "TunedThreshold", ours("BR", network("NeuralClassifier", e)), "f1_macro"
    ),
    "MLFAM()": lambda _: ours("MLFAM"),
    "MaxLDBP()": lambda _: ours("MaxLDBP"),
    "SoftVoting()": lambda _: ours("SoftVoting"),
}
PEERS: dict[str, Callable[[int], Any]] = {
    "MLARAM": lambda _: Mlaram(),
    "artlib FuzzyARTMAP": lambda _: Artlib(),
    "MLP, Adam": mlp,
    "MLP, SGD by row": lambda e: mlp(e, solver="sgd", batch_size=1, momentum=0),
    "an MLP per label": lambda e: OneVsRestClassifier(mlp(e)),
    "a chain of MLPs": lambda e: ClassifierChain(mlp(e)),
    "10 chains of MLPs": lambda e: Chains(e, 10),
    "2 chains of MLPs": lambda e: Chains(e, 2),
    "LabelPowerset of MLP": lambda e: fork(
        "problem_transform", "LabelPowerset", mlp(e), [False, True]
    ),
    "RakelO of MLPs": lambda e: Rakel(e),
    "a tuned MLP per label": lambda e: OneVsRestClassifier(
        TunedThresholdClassifierCV(mlp(e), scoring="f1")
    ),
    "the fork's MLkNN": lambda _: fork("adapt", "MLkNN"),
    "an AdaBoost per label": lambda rounds: OneVsRestClassifier(
        AdaBoostClassifier(n_estimators=rounds)
    ),
    "a LinearSVC per label": lambda _: OneVsRestClassifier(LinearSVC()),
    "an SVC per label": lambda _: OneVsRestClassifier(SVC()),
    "SVCs, standardised": lambda _: StandardisedSvcs(),
    "ExtraTrees(300)": lambda _: ExtraTrees(300, random_state=0),
    "BOOMER": lambda _: boomer(),
}


class Rakel:
    def __init__(self, epochs: int) -> None:
        self.base = mlp(epochs)

    def fit(self, X: Any, y: Any) -> None:
        self.model = fork("ensemble", "RakelO", self.base, 2 * y.shape[1], 3, [False, True])
        self.model.fit(X, y)

    def predict(self, X: Any) -> Any:
        return self.model.predict(X)
