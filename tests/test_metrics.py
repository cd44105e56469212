from functools import partial
from itertools import permutations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn import config_context
from sklearn import metrics as reference
from sklearn.datasets import make_multilabel_classification
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from skml_ext import MLkNN, metrics
from skml_ext._core.targets import check_targets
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
    "pr_auc_micro": partial(reference.average_precision_score, average="micro"),
    "ndcg_at_1": partial(reference.ndcg_score, k=1),
    "ndcg_at_5": partial(reference.ndcg_score, k=5),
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
    scores = np.floor((rng.random(truth.shape) + 0.3 * truth) * levels) / levels / 1.3
    return truth, (scores > 0.45).astype(int), scores


def measure(name, truth, predicted, scores, **options):
    output = scores if METRICS[name].needs_scores else predicted
    return METRICS[name].function(truth, output, **options)


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize(("n_labels", "levels"), [(2, 2), (7, 4), (16, 3), (33, 10**9)])
def test_equals_scikit_learn(name, n_labels, levels):
    truth, predicted, scores = problem(n_labels, levels)
    expected = REFERENCES[name](truth, scores if METRICS[name].needs_scores else predicted)
    assert measure(name, truth, predicted, scores) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", REFERENCES)
def test_weights_equal_scikit_learns(name):
    truth, predicted, scores = problem()
    weights = np.random.default_rng(0).random(len(truth)) / 100
    output = scores if METRICS[name].needs_scores else predicted
    expected = pytest.approx(REFERENCES[name](truth, output, sample_weight=weights))
    assert measure(name, truth, predicted, scores, sample_weight=weights) == expected


def with_unknowns(truth):
    known = np.random.default_rng(1).random(truth.shape) < 0.7
    known[2] = False
    return np.where(known, truth, np.nan), known


@pytest.mark.parametrize("name", METRICS)
def test_a_whole_weight_repeats_a_row_in_any_storage(name, monkeypatch):
    truth, predicted, scores = problem()
    weights = np.arange(len(truth)) % 4
    for y in (truth, with_unknowns(truth)[0]):
        arrays = y, predicted, scores
        expected = pytest.approx(measure(name, *(a.repeat(weights, axis=0) for a in arrays)))
        monkeypatch.setattr("skml_ext.metrics._scores._CELLS_PER_BLOCK", 130)
        for first, rest in product((np.asarray, sp.csr_matrix), repeat=2):
            stored = first(y), rest(predicted), rest(scores)
            assert measure(name, *stored, sample_weight=weights) == expected
        assert measure(name, check_targets(y, None, weights), predicted, scores) == expected


@pytest.mark.parametrize("name", METRICS)
def test_unknown_cells_are_as_if_absent(name):
    truth, predicted, scores = arrays = problem()
    y, known = with_unknowns(truth)
    if name.endswith("micro") or name in ("hamming_loss", "log_loss"):
        parts = [[a[known][:, None] for a in arrays]]
    elif name.endswith("macro"):
        parts = [[a[cells, j][:, None] for a in arrays] for j, cells in enumerate(known.T)]
    else:
        parts = [
            [a[i, cells][None] for a in arrays] for i, cells in enumerate(known) if cells.any()
        ]
    expected = pytest.approx(np.mean([measure(name, *part) for part in parts]))
    assert measure(name, y, predicted, scores) == expected
    assert measure(name, *(np.ma.array(a, mask=~known) for a in arrays)) == expected


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("name", METRICS)
def test_frames_are_matched_by_name(name, frame):
    arrays = problem()
    expected = pytest.approx(measure(name, *arrays))
    truth, *outputs = (frame(dict(zip("abcdefg", a.T, strict=True))) for a in arrays)
    assert measure(name, truth, *(output[list("cabgfed")] for output in outputs)) == expected
    assert measure(name, truth, *map(frame, arrays[1:])) == expected
    renamed = frame(dict(zip("abcdefz", arrays[1].T, strict=True)))
    with pytest.raises(ValueError, match=r"only y_true has 'g', and only y_\w+ has 'z'"):
        measure(name, truth, renamed, renamed)


def test_numbers_and_repeats_as_names():
    y = pd.DataFrame([[1, 0, 0]])
    assert metrics.f1_micro(y, y[[2, 1, 0]]) == 1
    with pytest.raises(ValueError, match="repeated"):
        metrics.f1_micro(y.set_axis(list("aab"), axis=1), y.set_axis(list("aba"), axis=1))


@pytest.mark.parametrize("k", [1, 2, 4, 9])
def test_top_k_is_the_mean_over_all_ways_to_break_ties(k):
    truth, _, scores = problem(n_labels=4, levels=2)
    tops = [np.argsort(-scores + 1e-6 * np.array(p))[:, :k] for p in permutations(range(4))]
    hits = np.mean([np.take_along_axis(truth, top, 1).sum(axis=1) for top in tops], axis=0)
    recalls = hits / np.maximum(truth.sum(axis=1), 1)
    assert metrics.precision_at_k(truth, scores, k) == pytest.approx(hits.mean() / min(k, 4))
    assert metrics.get_metric(f"recall_at_{k}").function(truth, scores) == pytest.approx(
        recalls.mean()
    )


def test_log_loss_clips():
    expected = -np.log([1e-4, 1 - 1e-4, 0.75, 1e-4]).mean()
    assert metrics.log_loss([[1, 1], [0, 0]], [[0, 1], [0.25, 1]]) == pytest.approx(expected)


def test_sparse_labels_are_never_made_dense():
    y = sp.eye(10**6, format="csr")
    for name, metric in METRICS.items():
        if not metric.needs_scores:
            assert metric.function(y, y) == (name != "hamming_loss")


def test_per_label_carries_names():
    truth = pd.DataFrame({"oak": [1, 1], "elm": [0, 1]})
    output = pd.DataFrame({"elm": [0, 1], "oak": [1, 0]})
    table = metrics.per_label(truth, output, output)
    assert dict(zip(table["label"], table["recall"], strict=True)) == {"oak": 0.5, "elm": 1}


@pytest.mark.parametrize("n_labels", [1, 2, 4])
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_scorers_read_scikit_learns_classifiers_when_training_lacks_a_label(n_labels):
    X, y = make_multilabel_classification(n_classes=n_labels, random_state=0)
    seen = y * (np.arange(n_labels) > 0)
    model = KNeighborsClassifier(1).fit(X, seen)
    for name, metric in METRICS.items():
        value = metric.function(y, seen) * (1 if metric.greater_is_better else -1)
        assert metrics.get_scorer(name)(model, X, y) == pytest.approx(value)


def test_scorers_match_names_with_the_models():
    X, y = make_multilabel_classification(n_classes=3, random_state=0)
    y = pd.DataFrame(y, columns=list("abc"))
    model = MLkNN().fit(X, y)
    for scorer in map(metrics.get_scorer, ("f1_micro", "ranking_loss")):
        assert scorer(model, X, y[list("cab")]) == pytest.approx(scorer(model, X, y))
        with pytest.raises(ValueError, match="only the model has 'c'"):
            scorer(model, X, y.rename(columns={"c": "d"}))


def test_a_search_with_several_scorers_takes_weights():
    X, y = make_multilabel_classification(random_state=0)
    scoring = {name: metrics.get_scorer(name) for name in ("f1_micro", "precision_at_2")}
    search = GridSearchCV(RidgeClassifier(), {"alpha": [1]}, scoring=scoring, refit="f1_micro")
    assert search.fit(X, y, sample_weight=np.arange(100)).best_score_ > 0.3


def test_scorers_take_routed_weights():
    X, y = make_multilabel_classification(random_state=0)
    weights, split = np.arange(100.0), [(np.arange(50), np.arange(50, 100))]
    predicted = KNeighborsClassifier().fit(X[:50], y[:50]).predict(X[50:])
    expected = metrics.f1_micro(y[50:], predicted, sample_weight=weights[50:])
    with config_context(enable_metadata_routing=True):
        scorer = metrics.get_scorer("f1_micro").set_score_request(sample_weight=True)
        options = {"cv": split, "scoring": scorer, "params": {"sample_weight": weights}}
        assert cross_val_score(KNeighborsClassifier(), X, y, **options) == [expected]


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
        if metric.needs_scores and not metric.needs_probabilities:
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
        (lambda: metrics.f1_micro([[0, 1]], [[0, np.nan]]), "y_pred must be binary"),
        (lambda: metrics.log_loss([[0, 1]], [[-2, 0.5]]), "needs probabilities"),
        (lambda: metrics.ndcg_at_k([[0, 1]], [[0, 1]], k=0), "k must be"),
        (lambda: metrics.get_scorer("f2"), "Choose from"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
