"""From a raw file to a file of predictions, through the command line with default settings.

    python benchmarks/commands.py FOLDER [--only goemotions netflix million]

FOLDER, or else SKML_EXT_MORE_DATA, holds {goemotions,netflix}-{train,test}.csv.gz. Times are of
whole commands, after one small fit has filled the kernels' cache. F1 is scikit-learn's, on the
labels in the CSV that `predict` wrote.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

# The label and id columns, and the targets for micro F1, macro F1 and the fit's seconds.
FILES = {
    "goemotions": ("emotions", "id", 0.58, 0.47, 60),
    "netflix": ("listed_in", "show_id", 0.71, 0.51, 30),
}
MILLION, MOST_MIB = 1_000_000, 1024
# A child's peak starts from that of its parent, so a small process starts the command.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run(*arguments):
    """A command's seconds and its peak MiB."""
    command = [
        sys.executable,
        "-c",
        MEASURE,
        sys.executable,
        "-m",
        "skml_ext",
        *map(str, arguments),
    ]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, int(done.stdout) / 2 ** (
        20 if sys.platform == "darwin" else 10
    )


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def fit(folder, work, name, rows=None):
    labels, id_column, *_ = FILES[name]
    train = folder / f"{name}-train.csv.gz"
    if rows:
        read(train).head(rows).to_csv(train := work / "few.csv", index=False)
    return run("fit", train, "--labels", labels, "--id", id_column, "--out", work / f"{name}.skml")


def against(value, target, shape, *, most=False):
    missed = value > target if most else value < target
    return f"{value:{shape}} ({target}{', missed' * missed})"


def quality(folder, work, name):
    labels, _, micro, macro, limit = FILES[name]
    fit(folder, work, name, rows=1500)
    seconds, peak = fit(folder, work, name)
    predict = ["predict", work / f"{name}.skml", test := folder / f"{name}-test.csv.gz", "--out"]
    plain, _ = run(*predict, work / "plain.csv")
    explained, _ = run(*predict, work / "explained.csv", "--explain")
    cells = pd.concat([read(test)[labels], read(work / "plain.csv").labels])
    tags = [{tag.strip() for tag in row} - {""} for row in cells.str.split("[|,]", regex=True)]
    both = MultiLabelBinarizer().fit_transform(tags)
    truth, predicted = both[: len(both) // 2], both[len(both) // 2 :]
    scores = [f1_score(truth, predicted, average=a, zero_division=0) for a in ("micro", "macro")]
    return [
        name,
        *(
            against(score, target, ".3f")
            for score, target in zip(scores, (micro, macro), strict=True)
        ),
        against(seconds, limit, ".1f", most=True),
        f"{peak:.0f}",
        f"{len(truth):,}",
        f"{plain:.1f}",
        f"{explained:.1f}",
    ]


def million(folder, work):
    if not (model := work / "goemotions.skml").exists():
        fit(folder, work, "goemotions")
    texts = read(folder / "goemotions-train.csv.gz").text
    for n_rows in (MILLION // 10, MILLION):
        rows = texts.sample(n_rows, replace=True, random_state=0, ignore_index=True)
        # The encoder works once for each distinct text, so no two may be equal.
        rows += " " + rows.index.astype(str)
        rows.to_csv(work / "many.csv", index_label="id")
        seconds, peak = run("predict", model, work / "many.csv", "--out", work / "out.csv")
        written = len(read(work / "out.csv"))
        yield [f"{written:,}", f"{seconds:.1f}", against(peak, MOST_MIB, ".0f", most=True)]


def show(header, rows):
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "folder", nargs="?", type=Path, default=os.environ.get("SKML_EXT_MORE_DATA")
    )
    parser.add_argument(
        "--only", nargs="+", choices=[*FILES, "million"], default=[*FILES, "million"]
    )
    options = parser.parse_args()
    if options.folder is None:
        parser.error("give FOLDER, or set SKML_EXT_MORE_DATA")
    with tempfile.TemporaryDirectory() as work:
        folders = options.folder, Path(work)
        if names := [name for name in options.only if name in FILES]:
            header = [
                "File",
                "Micro F1 (target)",
                "Macro F1 (target)",
                "Fit, s (target)",
                "Fit, MiB",
            ]
            header += ["Test rows", "Predict, s", "With --explain, s"]
            show(header, (quality(*folders, name) for name in names))
        if "million" in options.only:
            show(["Texts", "Predict, s", "Peak MiB (target)"], million(*folders))


if __name__ == "__main__":
    main()
