"""scikit-learn's own estimator checks."""

import pytest
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import skml_ext

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

QUICK = {"random_state": 0, "n_chains": 2, "n_rounds": 10, "n_estimators": 10}
NOT_ZERO_ONE = "It trains on classes other than 0 and 1, and a label must be binary."
ONE_DIMENSIONAL = "It expects single-label shapes; ours have a column per label."
MULTI_LABEL_FAILURES = {
    "check_mixin_order": "scikit-multilearn's base class puts BaseEstimator first.",
    "check_estimators_dtypes": NOT_ZERO_ONE,
    "check_classifier_data_not_an_array": NOT_ZERO_ONE,
    "check_classifiers_classes": NOT_ZERO_ONE,
    "check_fit2d_1feature": NOT_ZERO_ONE,
    "check_estimator_sparse_array": ONE_DIMENSIONAL,
    "check_estimator_sparse_matrix": ONE_DIMENSIONAL,
    "check_classifiers_one_label": ONE_DIMENSIONAL,
    "check_classifiers_train": ONE_DIMENSIONAL,
    "check_classifier_multioutput": "It expects the cut at a score of 0.5 and a margin of 0.",
    "check_decision_proba_consistency": ONE_DIMENSIONAL,
    "check_sample_weights_pandas_series": NOT_ZERO_ONE,
    "check_sample_weights_not_an_array": NOT_ZERO_ONE,
    "check_sample_weights_shape": NOT_ZERO_ONE,
    "check_sample_weights_not_overwritten": NOT_ZERO_ONE,
}
NO_WEIGHTS = {"check_sample_weights_list": "It refuses weights, as its tags say."}
SEEDED = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "Weights equal repeats in the loss, but rows are drawn and held out one by one.",
)
BALANCED_ONLY = {"check_class_weight_classifiers": "It gives class weights as a dict."}
CERTAIN = {
    "check_classifiers_multilabel_output_format_predict_proba": (
        "It forbids scores of exactly 0 and 1, which unanimous prototypes give."
    )
}
OWN_FAILURES = {"FAM": CERTAIN, "MLFAM": CERTAIN}


def estimators():
    for cls in (getattr(skml_ext, name) for name in skml_ext.__all__):
        if isinstance(cls, type) and issubclass(cls, BaseEstimator):
            needs = {
                "TunedThreshold": {"estimator": skml_ext.MaxLDBP(alpha=1), "cv": 2},
                "Hierarchical": {"parents": {}},
            }
            model = cls(**needs.get(cls.__name__, {}))
            yield model.set_params(**{k: v for k, v in QUICK.items() if k in model.get_params()})


def expected_failures(model):
    if isinstance(model, skml_ext.C45):
        return {}
    if isinstance(model, skml_ext.NeuralClassifier):
        return SEEDED | BALANCED_ONLY
    failures = MULTI_LABEL_FAILURES | SEEDED | OWN_FAILURES.get(type(model).__name__, {})
    failures |= {} if get_tags(model).capabilities.sample_weight else NO_WEIGHTS
    return failures | BALANCED_ONLY


@parametrize_with_checks(list(estimators()), expected_failed_checks=expected_failures)
def test_scikit_learn_check(estimator, check):
    check(estimator)
