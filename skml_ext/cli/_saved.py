"""A model file, and how a data file is read for it."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skml_ext._core.targets import Targets, check_targets
from skml_ext._core.threads import RowCost, take_samples
from skml_ext._core.types import Array
from skml_ext.base import MultiLabelClassifier, require_fitted
from skml_ext.cli._messages import say
from skml_ext.datasets import DataError, ReadOptions, available_datasets, load_table
from skml_ext.datasets._contents import Contents
from skml_ext.datasets._selection import Request
from skml_ext.datasets._table import raise_problems, row_index
from skml_ext.datasets.formats import reader_for
from skml_ext.experiment.reporting.phrases import counted
from skml_ext.hierarchy import Hierarchical
from skml_ext.hierarchy._graph import LabelGraph
from skml_ext.persistence import load_model
from skml_ext.preprocessing.table._frames import to_frame
from skml_ext.tabular import TableClassifier

# These say what the data is. The others say how one file was saved, which the next may not share.
_LASTING = ("id", "header", "labels", "label_count", "label_location", "tag_separator", "day_first")
_ABOUT_LABELS = ("labels", "label_count", "label_location")
_BLOCKS_PER_CHUNK = 16
_MOST_NAMES = 5
_NOTABLE_SHARE_SEEN = 0.05


class Rows(NamedTuple):
    """Some rows as a model takes them, and their ids."""

    X: Any
    index: pd.Index


class Labelled(NamedTuple):
    """A file's rows and their truth in a model's label order, with what a reader should know."""

    rows: Rows
    truth: Targets
    graph: LabelGraph | None
    cautions: list[str]


def lasting_options(reading: dict[str, Any], table: Any) -> dict[str, Any]:
    """The reader options that a model keeps, so that `predict` and `evaluate` need none."""
    kept = {name: value for name, value in reading.items() if name in _LASTING}
    if table._contents.label_columns_have_names and (names := table._contents.labels.names):
        # An XML file may not travel with the model, and the next file may order its columns anew.
        return {k: v for k, v in kept.items() if k not in _ABOUT_LABELS} | {"labels": names}
    return kept


def figure(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:.3f}"


class SavedModel:
    """Any multi-label model that `save_model` wrote, from the command line or from Python."""

    def __init__(self, path: Path, jobs: int) -> None:
        self.path, self.model = path, load_model(path)
        if not isinstance(self.model, MultiLabelClassifier):
            raise ValueError(
                f"{path} holds a {type(self.model).__name__}, which is not multi-label."
            )
        require_fitted(self.model)
        self.label_names = self.model._label_names()
        self._options = dict(getattr(self.model, "read_options_", {}))
        self._graph: LabelGraph | None = None
        inner: Any = self.model
        while inner is not None:
            if hasattr(inner, "n_jobs"):
                inner.n_jobs = jobs
            self._graph = inner.graph_ if isinstance(inner, Hierarchical) else self._graph
            inner = getattr(inner, "estimator_", None)
        for name in self._columns_of("identifier")[:1]:
            self._options.setdefault("id", name)
        # In a short file, a category "None" or a list "1,2" would pass for another kind.
        self._options["as_text"] = self._columns_of("category", "list", "text")

    def _columns_of(self, *kinds: str) -> list[str]:
        found = self.model.encoder_.kinds_ if isinstance(self.model, TableClassifier) else {}
        return [name for name, kind in found.items() if kind in kinds]

    def telling_cells(self, rows: Rows, places: Array) -> Array:
        """The cells by which a person would know some of the rows."""
        names = self._columns_of("text") or self._columns_of("list", "category")[:_MOST_NAMES]
        if not isinstance(rows.X, pd.DataFrame):
            return np.empty((len(places), 0))
        return rows.X[[name for name in names if name in rows.X]].take(places).to_numpy(object)

    def chunks(self, data: str, reading: dict[str, Any]) -> Iterator[Rows]:
        size = RowCost(0, len(self.label_names) / _BLOCKS_PER_CHUNK).block_rows

        def begin(**options: Any) -> tuple[Contents, Iterator[Contents]]:
            parts = _parts(data, size, options)
            return next(parts), parts

        kept = {name: value for name, value in self._options.items() if name not in _ABOUT_LABELS}
        first, rest = _read(begin, data, kept, reading)
        start = 0
        for contents in chain([first], rest):
            X, index = self._rows(contents, start)
            start += len(index)
            # Some formats come whole.
            for part in (slice(row, row + size) for row in range(0, len(index), size)):
                yield Rows(X if len(index) <= size else take_samples(X, part), index[part])

    def labelled(self, data: str, reading: dict[str, Any]) -> Labelled:
        names_labels = reading.keys() & {"labels", "label_count"}
        kept = {k: v for k, v in self._options.items() if not (names_labels and k in _ABOUT_LABELS)}

        def load(**options: Any) -> tuple[Contents, Any]:
            table = load_table(data, require_labels=True, **options)
            return table._contents, table

        contents, table = _read(load, data, kept, reading)
        rows = self._rows(contents, 0)
        truth, cautions = self._lined_up(table, (kept | reading).get("labels"))
        if isinstance(self.model, TableClassifier):
            seen = self.model._share_seen(rows.X)
            if seen >= _NOTABLE_SHARE_SEEN:
                cautions.append(
                    f"{seen:.0%} of these rows have a copy in training, which flatters the model."
                )
        graph = self._graph
        if table.parents:
            own = set(self.label_names)
            parents = {k: own.intersection(v) for k, v in table.parents.items() if k in own}
            graph = LabelGraph.read(parents, len(own), self.label_names)
        return Labelled(rows, graph.complete(truth) if graph else truth, graph, cautions)

    def _lined_up(self, table: Any, named: Any) -> tuple[Targets, list[str]]:
        found, own = (
            check_targets(table.labels, sample_weight=table.sample_weight),
            self.label_names,
        )
        if not hasattr(self.model, "label_names_"):
            self.model._check_same_labels(None, found)
            self.label_names = list(table.label_names)
            return found, []
        places = pd.Index(table.label_names).get_indexer(own)
        if (places < 0).all():
            raise ValueError(
                f"None of the file's labels ({_some(table.label_names)}) is one of the model's "
                f"({_some(own)}). Say where they are with --labels."
            )
        positives = sp.csr_matrix(found.sparse[:, places].multiply(places >= 0), dtype=np.uint8)
        positives.eliminate_zeros()
        known = None if found.known is None else found.known[:, places] | (places < 0)
        cautions = []
        # A tag that no row lists is false in all. A label with no column was not judged at all.
        if (places < 0).any() and isinstance(named, list) and set(named) == set(table.label_names):
            known = np.tile(places >= 0, (len(found), 1)) & (True if known is None else known)
            absent = [name for name, place in zip(own, places, strict=True) if place < 0]
            cautions.append(f"Not scored, as the file has no column for them: {_some(absent)}.")
        if len(others := np.setdiff1d(np.flatnonzero(found.positive_counts), places)):
            share = found.positive_counts[others].sum() / found.positive_counts.sum()
            cautions.append(
                f"Left out: {counted(len(others), 'label')} that the model never saw "
                f"({_some([table.label_names[j] for j in others])}), {share:.1%} of those given."
            )
        return Targets(positives.sorted_indices(), known, found.weights), cautions

    def _rows(self, contents: Contents, start: int) -> Rows:
        index, columns = row_index(contents, start), contents.features
        X = self.model._sparse_matrix(columns) if isinstance(self.model, TableClassifier) else None
        return Rows(self._features(to_frame(columns, index)) if X is None else X, index)

    def _features(self, rows: pd.DataFrame) -> Any:
        if self._options.get("header") is False and rows.shape[1] == self.model.n_features_in_:
            # The columns were named by their places, which change once the labels are gone.
            rows = rows.set_axis(self.model.feature_names_in_, axis=1)
        if isinstance(self.model, TableClassifier):
            return rows
        if hasattr(self.model, "feature_names_in_"):
            if missing := [name for name in self.model.feature_names_in_ if name not in rows]:
                raise ValueError(f"The file lacks columns that the model needs: {_some(missing)}.")
            return rows[list(self.model.feature_names_in_)]
        if rows.shape[1] != self.model.n_features_in_:
            raise ValueError(
                f"The model takes {self.model.n_features_in_:,} unnamed columns, and the file has "
                f"{rows.shape[1]:,}. Leave the others out with --labels, --label-count or --ignore."
            )
        return rows.to_numpy()


def _parts(data: str, size: int, options: dict[str, Any]) -> Iterator[Contents]:
    """What `iter_table` reads, before it is made into frames."""
    if data.lower() in available_datasets():
        yield load_table(data, **options)._contents
        return
    options = {k: v for k, v in options.items() if k not in ("data_home", "download")}
    request = Request(Path(data).expanduser(), ReadOptions(**options), False, size)
    for contents in reader_for(request)(request):
        raise_problems([contents])
        yield contents


def _read(read: Any, data: str, kept: dict[str, Any], reading: dict[str, Any]) -> Any:
    """`read(**options)`, whose result starts with contents. They need not have the model's ids."""
    try:
        return read(**kept | reading)
    except DataError:
        if "id" in reading or "id" not in kept:
            raise
        found = read(**{name: value for name, value in (kept | reading).items() if name != "id"})
        if kept["id"] in found[0].features.names:
            raise
    say(f"{data} has no column {kept['id']!r}, so its rows have no ids.")
    return found


def _some(names: Any) -> str:
    return ", ".join(map(repr, list(names)[:_MOST_NAMES])) + ", ..." * (len(names) > _MOST_NAMES)
