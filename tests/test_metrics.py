from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import metrics as reference
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from skml_ext import metrics
from skml_ext.metrics import METRICS

REFERENCES = {
    "hamming_loss": reference.hamming_loss,
    "subset_accuracy": reference.accuracy_score,
    "example_accuracy": partial(reference.jaccard_score, average="samples", zero_division=1),
    "example_f1": partial(reference.f1_score, average="samples", zero_division=1),
    "ranking_loss": reference.label_ranking_loss,
    "average_precision": reference.label_ranking_average_precision_score,
    "coverage": reference.coverage_error,
    "auc_micro": partial(reference.roc_auc_score, average="micro"),
    "auc_macro": reference.roc_auc_score,
    "pr_auc_macro": reference.average_precision_score,
} | {
    f"{name}_{average}": partial(
        getattr(reference, f"{name}_score"), average=average, zero_division=0
    )
    for name in ("precision", "recall", "f1")
    for average in ("micro", "macro")
}


def problem(n_labels=7, levels=4):
    """Has ties, a row with no label and a row with all."""
    rng = np.random.default_rng(n_labels)
    truth = (rng.random((60, n_labels)) < 0.3).astype(int)
    truth[0], truth[1] = 0, 1
    scores = np.floor((rng.random(truth.shape) + 0.3 * truth) * levels) / levels - 0.6
    return truth, (scores > 0).astype(int), scores


def measure(name, truth, predicted, scores):
    return METRICS[name].function(truth, scores if METRICS[name].needs_scores else predicted)


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize(("n_labels", "levels"), [(2, 2), (7, 4), (16, 3), (33, 10**9)])
def test_equals_scikit_learn(name, n_labels, levels):
    truth, predicted, scores = problem(n_labels, levels)
    expected = REFERENCES[name](truth, scores if METRICS[name].needs_scores else predicted)
    assert measure(name, truth, predicted, scores) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", METRICS)
def test_storage_and_column_order_do_not_matter(name):
    arrays = problem()
    expected = pytest.approx(measure(name, *arrays))
    for convert in (sp.lil_matrix, sp.csr_array, np.ndarray.tolist, lambda a: a[:, ::-1]):
        assert measure(name, *map(convert, arrays)) == expected


def test_example_precision_and_recall_by_hand():
    truth = [[1, 1, 0], [0, 0, 0], [0, 0, 0], [1, 0, 0], [1, 0, 0]]
    predicted = [[1, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 0], [1, 1, 1]]
    assert metrics.example_precision(truth, predicted) == pytest.approx((1 + 1 + 1 / 3) / 5)
    assert metrics.example_recall(truth, predicted) == pytest.approx((1 / 2 + 1 + 1) / 5)


def test_one_error_averages_over_ties():
    truth = [[1, 0, 0], [1, 0, 0], [1, 1, 0], [0, 0, 0]]
    scores = [[3, 2, 1], [5, 5, 5], [1, 2, 2], [1, 2, 3]]
    assert metrics.one_error(truth, scores) == pytest.approx((0 + 2 / 3 + 1 / 2 + 1) / 4)


@pytest.mark.parametrize("name", [name for name in METRICS if name.endswith("macro")])
def test_macro_leaves_out_a_label_with_no_positive_row(name):
    truth, predicted, scores = problem()
    truth[:, 0] = 0
    expected = measure(name, truth[:, 1:], predicted[:, 1:], scores[:, 1:])
    assert measure(name, truth, predicted, scores) == pytest.approx(expected)
    assert np.isnan(measure(name, 0 * truth, predicted, scores))


def test_per_label_averages_to_the_macro_metrics():
    truth, predicted, scores = problem()
    table = metrics.per_label(truth, predicted, scores)
    assert table["positives"].tolist() == truth.sum(axis=0).tolist()
    for name in ("precision", "recall", "f1", "auc"):
        assert table[name].mean() == pytest.approx(
            measure(f"{name}_macro", truth, predicted, scores)
        )


def test_infinite_scores_keep_their_order():
    truth, scores = [[1, 0, 1], [0, 0, 0]], np.array([[np.inf, 0, -np.inf], [np.inf, 0, 0]])
    for metric in METRICS.values():
        if metric.needs_scores:
            assert metric.function(truth, scores) == metric.function(truth, scores.clip(-9, 9))


@pytest.mark.parametrize("model", [KNeighborsClassifier(), RidgeClassifier()])
def test_scorers_negate_losses(model):
    X, y = make_multilabel_classification(random_state=0)
    for name in ("one_error", "hamming_loss", "average_precision"):
        scores = cross_val_score(model, X, y, cv=2, scoring=metrics.get_scorer(name))
        assert ((scores > 0) == METRICS[name].greater_is_better).all()
        assert np.isfinite(scores).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.hamming_loss([[0, 1]], [[0.2, 0.9]]), "y_pred must be binary"),
        (lambda: metrics.hamming_loss([[0, 1]], [[0, 1, 1]]), "shape"),
        (lambda: metrics.ranking_loss([[0, 1]], [[0.1, np.nan]]), "NaN"),
        (lambda: metrics.get_scorer("f2"), "Choose from"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
