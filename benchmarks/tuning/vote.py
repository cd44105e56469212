"""Try changes to the recipe of `SoftVoting()`, by cross-validation within training rows.

    python benchmarks/tuning/vote.py [--data small|large|NAME ...] [--only WORD ...] [--cache DIR]

No test row is scored. Each member's scores are cached, so that a change to the stack costs little.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Memory
from sklearn.base import clone

sys.path.insert(0, str(Path(__file__).parents[1]))
from bench import markdown
from problems import ELEVEN, problem

import skml_ext
from skml_ext import metrics
from skml_ext._core.holdout import HeldOut, holdout_splits
from skml_ext._core.targets import check_targets
from skml_ext.ensemble import _recipe
from skml_ext.ensemble._gaps import filled, typical_values
from skml_ext.ensemble._rare_labels import kinder_cut
from skml_ext.ensemble._stack import Stack
from skml_ext.linear._linear_br import split_sizes
from skml_ext.thresholds import Calibration, learn_cut

GROUPS = {
    "small": [*ELEVEN, "tox21", "eisen", "thresholds", "smooth"],
    "large": ["netflix", "goemotions", "delicious", "thresholds, large", "smooth, large"],
}
NAMES = "average_precision", "pr_auc_micro", "f1_micro", "f1_macro", "log_loss"
MEASURES = [metrics.METRICS[name] for name in NAMES]
Members = dict[str, Any]


@dataclass
class Change:
    members: Callable[[Members], Members] = dict
    constants: dict[str, Any] = field(default_factory=dict)


def without(start: str) -> Change:
    return Change(lambda members: {k: m for k, m in members.items() if not k.startswith(start)})


def adding(name: str, *args: Any, **params: Any) -> Change:
    return Change(lambda members: members | {"added": getattr(skml_ext, name)(*args, **params)})


def setting(start: str, **params: Any) -> Change:
    return Change(
        lambda members: {
            name: clone(member).set_params(**params) if name.startswith(start) else member
            for name, member in members.items()
        }
    )


CHANGES = {
    "The recipe": Change(),
    **{
        f"without {name}": without(name)
        for name in ("linear", "forest", "boosted", "kernel", "maxldbp")
    },
    "with MLFAM": adding("MLFAM", threshold="method"),
    "with MaxLDBP": adding("MaxLDBP", threshold="method"),
    "with BoosTexter": adding("BoosTexter", 100),
    **{f"pull {v}": Change(constants={"PULL": v}) for v in (1, 3, 10, 30)},
    **{f"least worth {v}": Change(constants={"LEAST_WORTH": v}) for v in (0, 2e-4, 5e-4, 2e-3)},
    **{f"macro {v}": Change(constants={"MACRO_WEIGHT": v}) for v in (None, 0, 0.1, 0.25, 0.5)},
    **{f"floor {v}": Change(constants={"FLOOR": v}) for v in (0.01, 0.05, 0.2, 0.5)},
    **{
        f"{member} {name} {value}": setting(member, **{name: value})
        for member, name, values in [
            ("forest", "n_estimators", (48, 100, 200)),
            ("forest", "min_samples_leaf", (1, 3)),
            ("maxldbp", "n_hidden", (32, "auto")),
            ("kernel", "sharpness", (1, 1.5, 2)),
            ("kernel", "ridge", (0.05, 0.15, 0.4)),
            ("kernel", "focus", (0, 0.35, 0.6)),
            ("boosted", "learning_rate", (0.1, 0.15, 0.25)),
            ("boosted", "ridge", (1, 3, 10)),
        ]
        for value in values
    },
}


def outer_splits(data: str) -> list[Any]:
    X = problem(data).X
    return holdout_splits(X, 1, n_folds=5, enough_held_out=1200, most_rows=X.shape[0])


def inputs(data: str, fold: int) -> tuple[Any, ...]:
    """X with and without its gaps, the targets, and the rows to fit on and to score."""
    X, y = problem(data).X, problem(data).y
    return X, filled(X, typical_values(X)), check_targets(y), *outer_splits(data)[fold]


def trial(data: str, fold: int, member: Any) -> tuple[Any, Any, Any, float]:
    """A member's held-out rows and their scores, its scores for the outer fold, and its time."""
    X, whole, targets, fit, scored = inputs(data, fold)
    X, targets = X if member._capabilities.missing_features else whole, targets.take(fit)
    splits = holdout_splits(X[fit], 0, **split_sizes(targets))
    if "random_state" in member.get_params():
        member = clone(member).set_params(random_state=0)
    start = time.process_time()
    test = member._fit_on_splits(X[fit], targets, splits)
    seconds = time.process_time() - start
    return test.rows, test.outputs, member.predict_proba(X[scored]), seconds


def evaluate(data: str, changes: list[Change], run: Callable[..., Any]) -> list[list[float]]:
    scores: list[list[Any]] = [[] for _ in changes]
    seconds, folds = np.zeros(len(changes)), outer_splits(data)
    for fold in range(len(folds)):
        _, whole, everything, fit, _ = inputs(data, fold)
        targets = everything.take(fit)
        usual = _recipe.candidates(whole[fit], targets, None)
        for place, change in enumerate(changes):
            members, values = change.members(usual), vars(_recipe) | change.constants
            rows, inner, outer, took = zip(
                *(run(data, fold, m) for m in members.values()), strict=True
            )
            tests = [HeldOut(s, targets.take(r), r) for r, s in zip(rows, inner, strict=True)]
            floors = _recipe.floors(members, targets, values["FLOOR"])
            stack, kept = Stack.learn(
                tests, floors, targets, values["LEAST_WORTH"], values["PULL"], 0
            )
            margins, truth = stack(inner[member] for member in kept), tests[0].targets
            calibrate = Calibration.learn(margins, truth)
            never_empty = targets.every_row_has_a_label
            cut = learn_cut(calibrate(margins), truth, "auto", never_empty=never_empty)
            if values["MACRO_WEIGHT"] is not None:
                cut = kinder_cut(cut, calibrate(margins), truth, values["MACRO_WEIGHT"])
            found = calibrate(stack(outer[member] for member in kept))
            scores[place].append((found, cut(found)))
            seconds[place] += sum(took) / len(folds)
    truth = everything.take(np.concatenate([scored for _, scored in folds]))
    results = []
    for parts, took in zip(scores, seconds, strict=True):
        found, labels = map(np.vstack, zip(*parts, strict=True))
        results.append(
            [*(m.function(truth, found if m.needs_scores else labels) for m in MEASURES), took]
        )
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["small"])
    parser.add_argument("--only", nargs="+", default=[""], help="Words in the changes to try.")
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    sets = [data for name in arguments.data for data in GROUPS.get(name, [name])]
    titles = [t for t in CHANGES if t == "The recipe" or any(word in t for word in arguments.only)]
    run = Memory(arguments.cache, verbose=0).cache(trial)
    # By change, data set and measure.
    results = np.stack([evaluate(data, [CHANGES[t] for t in titles], run) for data in sets], axis=1)
    table = [["Change", *(data[:4] for data in sets), *NAMES, "Seconds"]]
    for title, result in zip(titles, results, strict=True):
        # Each set's average precision, then means over the sets. Log loss is beside the recipe's.
        means = *result[:, :4].mean(axis=0), (result[:, 4] / results[0, :, 4]).mean()
        cells = [f"{value:.3f}" for value in result[:, 0]] + [f"{mean:.4f}" for mean in means]
        table.append([title, *cells, f"{result[:, 5].sum():.1f}"])
    print(markdown(table))
