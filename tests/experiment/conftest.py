import pytest
from sklearn.datasets import make_multilabel_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier


@pytest.fixture(scope="session")
def data():
    return make_multilabel_classification(120, 12, n_classes=4, random_state=0)


@pytest.fixture(scope="session")
def methods():
    """One with a list of probabilities, one with margins, and one with no seed."""
    return {
        "kNN": KNeighborsClassifier(),
        "ridge": RidgeClassifier(),
        "trees": ExtraTreesClassifier(3),
    }


@pytest.fixture(scope="session")
def figures():
    """The scores that must repeat exactly: all but the times."""

    def without_times(results):
        scores = results.scores
        return scores[~scores.metric.str.endswith("_time")].to_csv(index=False)

    return without_times
