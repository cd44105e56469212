"""Rank-SVM."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skml_ext._compute.products import as_panels, multiply
from skml_ext._compute.rows import take_rows
from skml_ext._compute.space import SCALE_RULE, Space
from skml_ext._core.memory import require_memory
from skml_ext._core.params import integer, number, one_of
from skml_ext._core.progress import Progress
from skml_ext._core.state import require_state, stored, with_attributes
from skml_ext._core.tags import Capabilities
from skml_ext._core.targets import Targets
from skml_ext._core.threads import RowCost, jobs_for, map_in_threads
from skml_ext._core.types import Array, Matrix
from skml_ext.base import MultiLabelClassifier
from skml_ext.svm._similarity import LARGEST, Similarity
from skml_ext.svm._solver import count_variables, solve
from skml_ext.thresholds import LinearThreshold, squash

# Puts held-out scores near their true frequencies, so that they can be averaged with others.
_LOG_ODDS_PER_MARGIN = 6
_BYTES_PER_SCORE = 80


@stored("RankSVM")
class RankSVM(MultiLabelClassifier):
    """Rank-SVM (Elisseeff and Weston, 2001): a kernel machine that ranks each row's labels.

    With f_k(x) = w_k · φ(x) + b_k, and Y and N a row's relevant and irrelevant labels, it minimises

        ½ Σ_k ‖w_k‖² + Σ_rows C / (|Y| |N|) Σ_{k∈Y, l∈N} max(0, 1 − f_k(x) + f_l(x)).

    A label is predicted where f_k is above a threshold that is a learned linear function of all
    the row's scores. A single label is ranked against its own absence, which is an ordinary SVM.

    Parameters
    ----------
    C : "auto" or float, default="auto"
        The weight of the ranking loss. That loss is a mean over a row's label pairs, so a fixed
        C learns less the more labels there are: "auto" is a quarter of their number, at least 1.
    kernel : {"rbf", "poly", "linear", "sigmoid"}, default="rbf"
        As in `sklearn.svm.SVC`.
    degree : int, default=3
        Of the polynomial kernel (gamma · x · x′ + coef0) ** degree.
    gamma : "scale", "auto" or float, default="scale"
        "scale" is 1 over the sum of the features' variances, and "auto" 1 over their number.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    tol : float, default=1e-3
        Stop when the duality gap is at most this share of the objective.
    max_iter : int, default=1000
        The most passes over the rows. Reaching it gives a `ConvergenceWarning`.
    scale : "auto" or bool, default="auto"
        Whether to divide each feature by its training range, as in `MLkNN`. Unless it is False,
        outliers are clipped, and a feature whose range leaves out 0 is shifted to reach it.
    threshold : "method", "auto", metric name or float, default="method"
        How scores become labels: by the method's own cut; by one learned on held-out rows, for
        micro F1 or for the metric named; or from that score up.
    n_jobs : int, optional
        Threads for large data.
    verbose : int, default=0
        1 prints progress, and 2 every step.

    Attributes
    ----------
    C_ : float
    objective_ : float
    duality_gap_ : float
        As a share of `objective_`.
    n_iter_ : int
    rescaled_ : bool
        Whether the features were divided by their ranges.

    See Also
    --------
    BPMLL : A network with a ranking loss and the same threshold.

    References
    ----------
    Elisseeff and Weston (2001). A kernel method for multi-labelled classification.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [1.0], [1.1], [1.2]]
    >>> y = [[1, 0, 0], [1, 0, 0], [1, 0, 0], [0, 1, 1], [0, 1, 1], [0, 1, 1]]
    >>> RankSVM().fit(X, y).predict([[0.05], [0.9]])
    array([[1, 0, 0],
           [0, 1, 1]])
    """

    _rules = {
        "C": one_of("auto") | number(1e-12, 1e12),
        "kernel": one_of("rbf", "poly", "linear", "sigmoid"),
        "degree": integer(1),
        "gamma": one_of("scale", "auto") | number(0, above=True),
        "coef0": number(-1e12, 1e12),
        "tol": number(0),
        "max_iter": integer(1),
        "scale": SCALE_RULE,
    }
    _capabilities = Capabilities(thread_safe=True)

    def __init__(
        self,
        C: float | str = "auto",
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        *,
        max_iter: int = 1000,
        scale: bool | str = "auto",
        threshold: float | str = "method",
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.max_iter = max_iter
        self.scale = scale
        self.threshold = threshold
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit(self, X: Matrix, targets: Targets) -> None:
        Y = targets.dense
        if self.n_labels_ == 1:
            Y = np.hstack([Y, 1 - Y])
        n_rows, n_variables = len(Y), int(count_variables(Y).sum())
        require_memory(
            4 * (n_rows**2 + n_variables) + _BYTES_PER_SCORE * Y.size,
            f"A kernel matrix of {n_rows:,} rows, with {Y.shape[1]:,} labels to rank in each,",
            "Fit on a sample of the rows, or use a method without a kernel.",
        )
        # With free biases, a shift changes nothing under these two kernels.
        may_shift = bool(self.scale) or self.kernel in ("rbf", "linear")
        space = Space.learn(X, self.scale, may_shift=may_shift)
        self.rescaled_ = space.rescaled
        self.similarity_ = Similarity.over(space, self.kernel, self.gamma, self.degree, self.coef0)
        self.C_ = max(1.0, self.n_labels_ / 4) if self.C == "auto" else float(self.C)
        progress = Progress(self, "epoch", self.max_iter)
        solution = solve(self._gram(), Y, self.C_, self.tol, self.max_iter, self.n_jobs, progress)
        self.objective_, self.duality_gap_ = solution.objective, solution.gap
        self.n_iter_ = solution.n_epochs
        if solution.gap > self.tol:
            warnings.warn(
                f"RankSVM stopped after max_iter={self.max_iter} passes with a duality gap of "
                f"{solution.gap:.2g}, above tol={self.tol:g}. Raise max_iter, lower C or set "
                "scale=True.",
                ConvergenceWarning,
                stacklevel=3,
            )
        self.coefficient_panels_ = as_panels(solution.coefficients)
        self.intercept_ = solution.biases
        self.threshold_ = (
            LinearThreshold.learn(solution.scores, Y)
            if self.n_labels_ > 1
            else LinearThreshold(np.zeros(2), 0.0)
        )

    def _gram(self) -> Array:
        space = self.similarity_.space
        n_rows, step = len(space.norms), space.row_cost.block_rows
        gram = np.empty((n_rows, n_rows), dtype=np.float32)

        def fill(start: int) -> int:
            stop = min(start + step, n_rows)
            gram[start:stop] = self.similarity_(take_rows(space.rows, np.arange(start, stop)))
            return stop

        progress = Progress(self, "kernel row", n_rows)
        jobs = jobs_for(n_rows * space.row_cost.work, self.n_jobs)
        for done in map_in_threads(fill, range(0, n_rows, step), jobs):
            progress.update(done)
        if abs(gram.diagonal()).max() >= LARGEST:
            raise ValueError(
                f"The {self.kernel} kernel exceeds {LARGEST:g} on the training rows. "
                "Lower gamma or degree, or set scale=True."
            )
        return gram

    def _label_scores(self, X: Matrix) -> Array:
        """f_k for each row."""
        values = self.similarity_(self.similarity_.space.scaler.transform(X))
        sums = multiply(values, np.arange(len(values)), self.coefficient_panels_)
        return np.nan_to_num(sums[:, : len(self.intercept_)]) + self.intercept_

    def _margins(self, X: Matrix) -> Array:
        return self.threshold_.margins(self._label_scores(X))[:, : self.n_labels_]

    def _squash(self, margins: Array) -> Array:
        return squash(margins, _LOG_ODDS_PER_MARGIN)

    def _row_cost(self) -> RowCost:
        return self.similarity_.space.row_cost

    def _state(self) -> dict[str, Any]:
        state = dict(vars(self))
        if (panels := state.pop("coefficient_panels_", None)) is not None:
            state["coefficients"] = np.hstack(panels)[:, : len(self.intercept_)]
        return state

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        if (coefficients := state.pop("coefficients", None)) is not None:
            require_state(len(coefficients) == len(state["similarity_"].space.norms), "RankSVM")
            state["coefficient_panels_"] = as_panels(coefficients)
        return with_attributes(cls, state)
