"""A C4.5 tree for each label, beside a warm J48 and scikit-learn's CART, on one thread.

    python benchmarks/c45.py [--weka /usr/share/java/weka.jar] [--data yeast emotions]

It needs a JDK and Weka's jar, as in Debian's packages `default-jdk-headless` and `weka`.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from bench import Split, machine, markdown, publish, seconds, times
from sklearn.tree import DecisionTreeClassifier

from skml_ext import BR, C45
from skml_ext._core.validation import dense
from skml_ext.metrics import hamming_loss

_TURNS = 5
# Prints the shortest processor time of building all the trees, their leaves, and the Hamming loss.
_J48 = """
import weka.classifiers.trees.J48;
import weka.core.Instances;

public class Timer {
  static Instances read(String path) throws Exception {
    var rows = new Instances(new java.io.BufferedReader(new java.io.FileReader(path)));
    rows.setClassIndex(rows.numAttributes() - 1);
    return rows;
  }

  public static void main(String[] args) throws Exception {
    int labels = Integer.parseInt(args[1]);
    var clock = java.lang.management.ManagementFactory.getThreadMXBean();
    var train = new Instances[labels];
    var trees = new J48[labels];
    for (int j = 0; j < labels; j++) train[j] = read(args[0] + "/train" + j);
    double best = 1e9, leaves = 0, loss = 0;
    for (int turn = 0; turn < Integer.parseInt(args[2]); turn++) {
      long start = clock.getCurrentThreadCpuTime();
      for (int j = 0; j < labels; j++) (trees[j] = new J48()).buildClassifier(train[j]);
      best = Math.min(best, (clock.getCurrentThreadCpuTime() - start) / 1e9);
    }
    for (int j = 0; j < labels; j++) {
      var evaluation = new weka.classifiers.Evaluation(train[j]);
      evaluation.evaluateModel(trees[j], read(args[0] + "/test" + j));
      leaves += trees[j].measureNumLeaves();
      loss += evaluation.errorRate() / labels;
    }
    System.out.println(best + " " + leaves + " " + loss);
  }
}
"""


def j48(split: Split, jar: Path) -> list[float]:
    features = [f"@attribute x{i} numeric" for i in range(split.X.shape[1])]
    header = ["@relation r", *features, "@attribute y {0,1}", "@data"]
    with tempfile.TemporaryDirectory() as folder:
        for part, X, y in ("train", split.X, split.y), ("test", split.test_X, split.test_y):
            rows = [",".join(map(repr, row)) for row in dense(X).tolist()]
            for label, column in enumerate(dense(y).T):
                lines = (f"{row},{value:d}" for row, value in zip(rows, column, strict=True))
                Path(folder, f"{part}{label}").write_text("\n".join([*header, *lines]))
        (source := Path(folder, "Timer.java")).write_text(_J48)
        command = ["java", "-cp", jar, source, folder, str(split.y.shape[1]), str(_TURNS)]
        return [float(word) for word in subprocess.check_output(command, text=True).split()]


def in_python(tree: Any, split: Split) -> list[float]:
    model, took = BR(tree, random_state=0), []
    for _ in range(_TURNS):
        start = time.process_time()
        model.fit(split.X, split.y)
        took.append(time.process_time() - start)
    leaves = [t.n_leaves_ if isinstance(t, C45) else t.get_n_leaves() for t in model.classifiers_]
    return [min(took), np.sum(leaves), hamming_loss(split.test_y, model.predict(split.test_X))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weka", type=Path, default=Path("/usr/share/java/weka.jar"))
    parser.add_argument("--data", nargs="+", default=["yeast", "emotions"])
    options = parser.parse_args()
    if not options.weka.is_file():
        parser.error(f"{options.weka} is missing: install Weka, or give --weka")
    table = [["Data", "Trees", "Fit", "C45 is faster by", "Leaves", "Hamming loss"]]
    for name in options.data:
        split = Split.of(name)
        found = {
            "C45": in_python(C45(), split),
            "Weka's J48, warm": j48(split, options.weka),
            "scikit-learn's CART": in_python(DecisionTreeClassifier(), split),
        }
        for trees, (took, leaves, loss) in found.items():
            ratio = "" if trees == "C45" else times(took / found["C45"][0])
            table.append([name, trees, seconds(took), ratio, f"{leaves:.0f}", f"{loss:.4f}"])
    how = f"{machine()} The shortest processor time of {_TURNS} fits."
    publish("trees.md", "c45", f"{how}\n\n{markdown(table)}")
