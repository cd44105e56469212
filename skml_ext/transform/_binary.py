"""Binary relevance."""

import numpy as np

from skml_ext._core.state import stored
from skml_ext._core.targets import Targets
from skml_ext._core.types import Array, Matrix
from skml_ext.transform._base import Transformation
from skml_ext.transform._members import answer_of, column_of


@stored("BR")
class BR(Transformation):
    """Binary relevance: an independent classifier for each label, on the rows where it is known.

    Parameters
    ----------
    classifier : scikit-learn classifier, default=NeuralClassifier()
        Scores are its probabilities, else the logistic of its decision function, else its votes.
        A target with one class gets a constant predictor. A pipeline may take texts or a table.
    threshold : "method", "auto", metric name or float, default="method"
        How scores become labels: by the method's own cut; by one learned on held-out rows, for
        micro F1 or for the metric named; or from that score up.
    random_state : int or RandomState, optional
        Seeds the members, unless `classifier` has a seed of its own. If None, that seed is used.
    n_jobs : int, optional
        Threads for our classifiers, or processes for others.
    verbose : int, default=0
        1 prints progress, and 2 every step.

    Attributes
    ----------
    classifiers_ : list
        The fitted member of each label.
    alpha_ : float
        The members' L2 weight, if they are networks. "auto" is searched for once, not per member.

    See Also
    --------
    LinearBR : A linear model per label, many times faster.
    CC : Members that also see the earlier labels.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skml_ext import BR
    >>> BR(DecisionTreeClassifier()).fit([[0], [9]], [[1, 0], [1, 1]]).predict([[8]])
    array([[1, 1]])
    """

    def _fit(self, X: Matrix, targets: Targets) -> None:
        search_seed, *seeds = self._seeds(self.n_labels_ + 1)
        columns = [column_of(targets, label) for label in range(self.n_labels_)]
        learner, rows = self._learner(X, columns, search_seed)
        jobs = [(rows, column, seed) for column, seed in zip(columns, seeds, strict=True)]
        self.classifiers_ = self._fit_all(learner.fit, jobs, "label")

    def _members_answer(self, X: Matrix) -> tuple[Array, Array]:
        labels, scores = np.empty((2, X.shape[0], self.n_labels_))
        for label, member in enumerate(self.classifiers_):
            labels[:, label], confidences = answer_of(member, X)
            scores[:, label] = confidences[:, 1]
        return labels, scores
