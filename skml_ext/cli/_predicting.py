"""From a file of rows to a CSV of predictions, a chunk at a time."""

import csv
import gzip
import io
import re
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skml_ext._core.files import replacing
from skml_ext._core.progress import tell_a_person
from skml_ext._core.text import printable
from skml_ext.cli._messages import say
from skml_ext.cli._saved import Rows, SavedModel
from skml_ext.experiment.reporting.phrases import counted
from skml_ext.inspection import feature_effects
from skml_ext.persistence import is_model_file

_REASONS_PER_LABEL = 3
_SECONDS_PER_LINE = 5
# A sign before letters and digits alone calls nothing, and many real ids start so.
_FORMULA = re.compile(r"(?![+-][\w.-]*\Z)\s*[=+\-@]")


class Wanted(NamedTuple):
    top_k: int | None
    scores: bool
    explain: bool


def predict_file(
    saved: SavedModel, data: str, out: Path | None, wanted: Wanted, reading: dict[str, Any]
) -> None:
    if out is not None and out.is_file():
        is_data = Path(data).exists() and out.samefile(data)
        if is_data or is_model_file(out):
            what = "the data" if is_data else "a model"
            raise ValueError(f"{out} is {what}, and is left alone. Give --out another name.")
    if joined := [name for name in saved.label_names if "|" in name]:
        warnings.warn(f"| joins the labels, and is also in {joined[0]!r}.", stacklevel=1)
    n_rows, next_line = 0, time.monotonic() + _SECONDS_PER_LINE
    with _opened(out) as file:
        writer = csv.writer(file, lineterminator="\n")
        for chunk in saved.chunks(data, reading):
            header, columns = _columns(saved, chunk, wanted)
            lines: Any = zip(*columns, strict=True)
            if file.isatty():
                header, lines = map(printable, header), (map(printable, line) for line in lines)
            writer.writerows([] if n_rows else [header])
            writer.writerows(lines)
            n_rows += len(chunk.index)
            if out is not None and time.monotonic() > next_line:
                next_line = time.monotonic() + _SECONDS_PER_LINE
                tell_a_person(f"{n_rows:,} rows so far")
    if out is not None:
        say(f"Wrote {counted(n_rows, 'row')} to {out}.")


@contextmanager
def _opened(out: Path | None) -> Iterator[Any]:
    """A file appears whole or not at all. A pipe or a device is written as it is."""
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        yield sys.stdout
        return
    with (
        out.open("wb") if out.exists() and not out.is_file() else replacing(out) as raw,
        gzip.GzipFile("", "wb", 4, raw) if out.suffix == ".gz" else nullcontext(raw) as packed,
    ):
        text = io.TextIOWrapper(packed, "utf-8", "backslashreplace", newline="")
        try:
            yield text
        finally:
            text.detach()


def _columns(saved: SavedModel, chunk: Rows, wanted: Wanted) -> tuple[Any, list[Any]]:
    X, names = chunk.X, np.array(saved.label_names, dtype=object)
    model, scores = saved.model, None
    if wanted.top_k is None:
        labels, scores = model.predict_with_proba(X)
        labels = sp.csr_matrix(labels)
        places = labels.tocoo()
        best_first = labels.indices[np.lexsort((-scores[places.row, places.col], places.row))]
        starts = labels.indptr
    else:
        best = model.predict_top_k(X, wanted.top_k)[0]
        best_first, starts = best.ravel(), np.arange(0, best.size + 1, best.shape[1])
    tags, edges = names[best_first].tolist(), starts.tolist()
    header = ["labels"]
    columns: list[Any] = [_inert("|".join(tags[a:b]) for a, b in pairwise(edges))]
    if chunk.index.name is not None:
        header, columns = [str(chunk.index.name), *header], [_ids(chunk.index), *columns]
    if wanted.explain:
        shape = len(chunk.index), len(names)
        labels = sp.csr_matrix((np.ones(len(best_first)), best_first, starts), shape)
        header, columns = [*header, "explanation"], [*columns, _explanations(model, X, labels)]
    if wanted.scores:
        scores = model.predict_proba(X) if scores is None else scores
        prefix = "score_" if set(header) & set(names) else ""
        header += [prefix + name for name in names]
        columns += [map("{:.6g}".format, column.tolist()) for column in scores.T]
    return _inert(header), columns


def _ids(index: pd.Index) -> list[str]:
    ids = ["" if pd.isna(value) else str(value) for value in index.tolist()]
    if (safe := _inert(ids)) != ids:
        warnings.warn(
            "Ids that a spreadsheet would run as formulas got an apostrophe in front.", stacklevel=1
        )
    return safe


def _inert(texts: Any) -> list[str]:
    return [f"'{text}" if _FORMULA.match(text) else text for text in texts]


def _explanations(model: Any, X: Any, labels: Any) -> list[str]:
    """For each row, `label (reason, reason) | label (reason)`."""
    X = X.reset_index(drop=True) if hasattr(X, "iloc") else X
    effects = feature_effects(model, X, _REASONS_PER_LABEL, labels=labels)
    rows: list[dict[str, list[str]]] = [{} for _ in range(labels.shape[0])]
    for row, label, feature, value in effects[["row", "label", "feature", "value"]].to_numpy(
        object
    ):
        rows[row].setdefault(label, []).append(_reason(feature, value))
    return _inert(
        printable(" | ".join(f"{label} ({', '.join(reasons)})" for label, reasons in row.items()))
        for row in rows
    )


def _reason(feature: str, value: Any) -> str:
    if value is None:
        return feature
    if isinstance(value, float):
        return f"{feature} is blank" if np.isnan(value) else f"{feature} = {value:.6g}"
    return f"{feature} = {value}"
