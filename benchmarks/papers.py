"""Rerun both papers into docs/reproduction.md, and draw the picture of docs/explanations.md."""

import os
import time

from bench import DOCS, machine, publish

from skml_ext import MLFAM, reproduce
from skml_ext.datasets import load_dataset

if __name__ == "__main__":
    start = time.perf_counter()
    results = reproduce(data_home=os.environ["SKML_EXT_DATA"], verbose=1)
    took = f"The run took {time.perf_counter() - start:.0f} s with the kernels compiled."
    parts = f"{machine()} {took}", results.verdict(), results.to_markdown().strip()
    publish("reproduction.md", "tables", "\n\n".join(parts))

    train, test = load_dataset("emotions", "train"), load_dataset("emotions", "test")
    model = MLFAM(random_state=0).fit(train.X, train.y)
    why = model.explain(test.X[:1], feature_names=test.feature_names, label_names=test.label_names)
    why.plot(max_features=7).figure.savefig(DOCS / "images" / "explanation.png", dpi=90)
