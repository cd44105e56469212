"""ML-FAM's quality with no arguments, and the time to predict with a large one.

    python benchmarks/mlfam.py quality
    python benchmarks/mlfam.py predict --released FOLDER

SKML_EXT_DATA holds the catalogue, and SKML_EXT_MORE_DATA stackex_cs and Tox21. `--released` names
a folder from which release 0.1.0 can be imported.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bench import Split, command_line, generated, markdown, publish, seconds, times

from skml_ext import MLFAM
from skml_ext.datasets import available_datasets, load_pair
from skml_ext.metrics import auc_macro, average_precision, f1_micro, pr_auc_macro

SEEDS = range(5)
LARGE = [(100_000, 100, 10), (100_000, 100, 14), (100_000, 50, 10)]
NEW_ROWS = 20_000
# Run under either release. A model made afresh pays for its own index.
PREDICT = """
import pickle, sys, time
from skml_ext import MLFAM
X, y, new = pickle.load(open(sys.argv[1], "rb"))
MLFAM(0.7).fit(X[:20_000], y[:20_000]).predict(X[:2000])
results = []
for rows in (X, new):
    model = MLFAM(0.7, random_state=0).fit(X, y)
    start = time.perf_counter()
    answers = model.predict_with_proba(rows)
    results.append((time.perf_counter() - start, answers))
pickle.dump((model.n_prototypes_, results), sys.stdout.buffer)
"""


def more_data(pattern: str) -> Split:
    folder = Path(os.environ["SKML_EXT_MORE_DATA"])
    train, test = load_pair(*(folder / pattern.format(part) for part in ("train", "test")))
    return Split(train.X, train.y, test.X, test.y)


def quality() -> Iterator[list[str]]:
    splits = {name: Split.of(name) for name in available_datasets() if name != "delicious"}
    splits["stackex_cs"] = more_data("stackex_cs-{}.txt.gz")

    def measured(split: Split, vigilance: float | str, seed: int) -> list[float]:
        model = MLFAM(vigilance, random_state=seed).fit(split.X, split.y)
        labels, scores = model.predict_with_proba(split.test_X)
        ranking = average_precision(split.test_y, scores)
        return [ranking, f1_micro(split.test_y, labels), model.n_prototypes_]

    yield ["Data", "Label frequency", "`MLFAM(0.7)`", "`MLFAM()`", "Its micro F1", "Boxes", "Rows"]
    table = []
    for name, split in sorted(splits.items()):
        frequencies = np.tile(split.y.mean(axis=0), (len(split.test_y), 1))
        paper, tuned = (np.mean([measured(split, v, s) for s in SEEDS], 0) for v in (0.7, "auto"))
        table.append([average_precision(split.test_y, frequencies), paper[0], *tuned[:2]])
        yield [name, *(f"{v:.3f}" for v in table[-1]), f"{tuned[2]:.0f}", str(len(split.y))]
    yield ["Mean", *(f"**{value:.3f}**" for value in np.mean(table, axis=0)), "", ""]


def unknown_labels() -> Iterator[list[str]]:
    split = more_data("tox21-{}.arff.gz")
    yield ["Tox21's unknown cells", "Macro AUC", "`pr_auc_macro`"]
    for title, y in (("Marked", split.y), ("Filled with 0", np.nan_to_num(split.y))):
        runs = [MLFAM(random_state=s).fit(split.X, y).predict_proba(split.test_X) for s in SEEDS]
        values = [
            [metric(split.test_y, run) for run in runs] for metric in (auc_macro, pr_auc_macro)
        ]
        yield [title, *(f"{np.mean(v):.3f} ± {np.std(v, ddof=1):.3f}" for v in values)]


def predict(released: Path) -> Iterator[list[str]]:
    yield ["Training data", "Boxes", "Rows predicted", "0.1.0", "Now", "Ratio", "Same bits"]
    for n_rows, width, n_labels in LARGE:
        X, y = generated(n_rows, width, n_labels)
        new = np.random.default_rng(1).normal(size=(NEW_ROWS, width))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "data").write_bytes(pickle.dumps((X, y, new)))
            (_, old), (n_boxes, now) = (
                pickle.loads(
                    subprocess.check_output(
                        [sys.executable, "-c", PREDICT, Path(folder, "data")],
                        cwd=where,
                        env=os.environ | {"PYTHONPATH": str(where)},
                    )
                )
                for where in (released.resolve(), Path(__file__).resolve().parents[1])
            )
        data = f"{n_rows:,} × {width}, {n_labels} labels", f"{n_boxes:,}"
        for rows, before, after in zip(("The same", f"{NEW_ROWS:,} new"), old, now, strict=True):
            same = "yes" if np.array_equal(before[1], after[1]) else "**no**"
            took = seconds(before[0]), seconds(after[0]), times(before[0] / after[0])
            yield [*data, rows, *took, same]


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("section", choices=["quality", "predict"])
    parser.add_argument("--released", type=Path)
    arguments = parser.parse_args()
    if arguments.section == "quality":
        publish("explanations.md", "quality", markdown(list(quality())))
        publish("explanations.md", "unknown", markdown(list(unknown_labels())))
    elif arguments.released is None:
        parser.error("predict needs --released")
    else:
        publish("speed.md", "skipping", markdown(list(predict(arguments.released))))
