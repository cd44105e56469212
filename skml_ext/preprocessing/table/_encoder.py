"""The transformer from a raw table, or a list of texts, to X."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn import preprocessing
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skml_ext._core.params import BOOLEAN, Rule, check_params, one_of
from skml_ext._core.state import stored
from skml_ext._core.types import Array, Matrix
from skml_ext.preprocessing.table._columns import Column, Columns, find_by_name
from skml_ext.preprocessing.table._encodings import Amounts, Dates, Indicators, Measure, fit_measure
from skml_ext.preprocessing.table._frames import as_columns
from skml_ext.preprocessing.table._kinds import KINDS, choose_kinds
from skml_ext.preprocessing.table._numeric import Gaps, Levels
from skml_ext.preprocessing.table._problems import DataError, Problems, quoted
from skml_ext.preprocessing.table._text import Terms

# The length of a column's part of a row, in a table that has text or lists.
# benchmarks/tuning/table_encoder.py chose these.
_WEIGHTS = {
    "text": 1.0, "short text": 0.5, "list": 0.9, "category": 0.4, "number": 0.5, "level": 0.4,
    "calendar": 0.1,
}  # fmt: skip
# More columns of one kind than this share the weight of so many.
_FULL_WEIGHT_COLUMNS, _FULL_WEIGHT_NUMBERS = 4, 16
_MOST_COLUMNS_WITH_LEVELS = 16
_SHORT_TEXT = 0.4  # Of the longest text column's mean length.
_MANY_ITEMS = 100
_SPARSE_BELOW = 0.1
_IN_USE = KINDS[:5]
_CALENDAR = [
    *(f"month={month}" for month in range(1, 13)),
    *(f"weekday={day}" for day in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")),
]
_RULES = {
    "kinds": one_of(None)
    | Rule(
        f"a dict from column names to {quoted(*KINDS[:4])}, {quoted(*KINDS[4:])}",
        lambda kinds: isinstance(kinds, Mapping) and all(kind in KINDS for kind in kinds.values()),
    ),
    "keep_missing": BOOLEAN,
    "day_first": BOOLEAN | one_of(None),
}


class _Feature(NamedTuple):
    source: str
    name: str
    term: str = ""


@stored("TableEncoder")
class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a table of numbers, dates, categories, lists and text into a matrix.

    It works out what each column holds, and weighs the columns so that no kind drowns another.
    A table of numbers alone keeps its units. In `transform`, columns match by name, extra ones
    are ignored, and a category or word that was not seen in `fit` counts for nothing.

    Parameters
    ----------
    kinds : dict, optional
        Overrules what a column is taken for: its name, and one of "number", "date", "category",
        "list", "text", "identifier" and "ignore". The last two are left out.
    keep_missing : bool, default=False
        Leave a missing number as NaN, for a model that takes it. Otherwise it becomes the
        column's median, and a further feature marks the gaps of a column that had any in `fit`.
    day_first : bool, optional
        Whether the day comes before the month. Needed only if every date is like ``01/02/2024``.

    Attributes
    ----------
    kinds_ : dict
        The kind of each column.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    See Also
    --------
    skml_ext.datasets.load_table : Reads a file's columns as they are.
    skml_ext.TableClassifier : This encoder with a model.

    Examples
    --------
    >>> import pandas as pd
    >>> films = pd.DataFrame({"film_id": [7, 8, 9], "length": ["90 min", "95 min", None],
    ...                       "sold_in": ["FR|PT", "FR", "PT"]})
    >>> encoder = TableEncoder().fit(films)
    >>> encoder.kinds_
    {'film_id': 'identifier', 'length': 'number', 'sold_in': 'list'}
    >>> encoder.get_feature_names_out()[-2:].tolist()
    ['sold_in=FR', 'sold_in=PT']
    """

    def __init__(
        self,
        kinds: Mapping[str, str] | None = None,
        keep_missing: bool = False,
        day_first: bool | None = None,
    ) -> None:
        self.kinds = kinds
        self.keep_missing = keep_missing
        self.day_first = day_first

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = inputs.categorical = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what each column holds, and its categories, words and range.

        Parameters
        ----------
        X : DataFrame, list of str, array or sparse matrix
            A pandas or polars frame, or a text for each row.
        y : None
            Not used.

        Returns
        -------
        TableEncoder
            This encoder, fitted.
        """
        self._fit(*as_columns(X), _problems_of(X))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Matrix:
        """Do `fit` and `transform`, taking X apart only once.

        Parameters
        ----------
        X : DataFrame, list of str, array or sparse matrix
            As in `fit`.
        y : None
            Not used.

        Returns
        -------
        ndarray or csr_matrix of shape (n_rows, n_features)
            As from `transform`.
        """
        table, has_names = as_columns(X)
        self._fit(table, has_names, _problems_of(X))
        return self._transform(table, has_names, Problems(is_quiet=True))

    def _fit(self, table: Columns, has_names: bool, problems: Problems) -> None:
        check_params(self, _RULES)
        if not table.n_rows:
            raise ValueError("X has no rows.")
        # A fit that fails leaves the earlier one in place.
        fitted = type(self)(**self.get_params())
        if self.day_first is not None:
            table = replace(table, notation=table.notation._replace(day_first=self.day_first))
        fitted._learn(table, problems)
        if has_names:
            fitted.feature_names_in_ = np.array(table.names, dtype=object)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(vars(fitted))

    def _learn(self, table: Columns, problems: Problems) -> None:
        self.n_features_in_ = len(table.columns)
        self.kinds_ = choose_kinds(table, self.kinds or {})
        # A column of plain numbers needs no encoding, and there may be very many.
        self._encodings: dict[str, Any] = {
            column.name: _fit_encoding(table, column, kind, problems)
            for column, kind in zip(table.columns, self.kinds_.values(), strict=True)
            if kind in _IN_USE and (kind != "number" or column.values is not None)
        }
        used = table.keep(c for c in table.columns if self.kinds_[c.name] in _IN_USE)
        numbers = self._numbers(used, problems)
        problems.raise_any()
        kinds = {self.kinds_[name] for name in used.names}
        self._gaps = None if self.keep_missing else Gaps.fit(numbers)
        self._levels = Levels.fit(numbers) if numbers.shape[1] and kinds != {"number"} else None
        self._weights = self._weigh(used, numbers.shape[1]) if kinds & {"text", "list"} else {}
        n_features = sum(1 for _ in self._features())
        if not n_features:
            raise DataError(
                f"No column can serve as a feature: {quoted(*table.names)} are empty or hold "
                "identifiers. To use one all the same, name its kind in kinds.",
                ["kinds"],
            )
        self._is_sparse = bool(self._weights) or sp.issparse(table.cells)
        self._is_sparse |= (
            n_features > _MANY_ITEMS and len(used.columns) < _SPARSE_BELOW * n_features
        )

    def _weigh(self, table: Columns, n_numbers: int) -> dict[str, float]:
        """A weight for each kind of feature, and for each text column under `text:name`."""
        counts = Counter(self.kinds_[name] for name in table.names)
        counts.update(level=n_numbers, calendar=counts["date"])
        weights = {
            kind: weight / max(1, counts[kind] / _FULL_WEIGHT_COLUMNS) ** 0.5
            for kind, weight in _WEIGHTS.items()
        }
        weights["number"] = _WEIGHTS["number"] / max(1, n_numbers / _FULL_WEIGHT_NUMBERS) ** 0.5
        if n_numbers > _MOST_COLUMNS_WITH_LEVELS:
            weights["level"] = 0
        lengths = {
            column.name: np.mean([0, *map(len, table.values(column).distinct)])
            for column in table.columns
            if self.kinds_[column.name] == "text"
        }
        for name, length in lengths.items():
            is_short = length < _SHORT_TEXT * max(lengths.values())
            weights[f"text:{name}"] = weights["text"] * (weights["short text"] if is_short else 1)
        return weights

    def transform(self, X: Any) -> Matrix:
        """Encode rows as `fit` learned to.

        Parameters
        ----------
        X : DataFrame, list of str, array or sparse matrix
            It must have every column that `fit` did not leave out.

        Returns
        -------
        ndarray or csr_matrix of shape (n_rows, n_features)
            Sparse if `fit` met text, lists, many categories or sparse columns.
        """
        check_is_fitted(self)
        return self._transform(*as_columns(X), _problems_of(X))

    def _transform(self, table: Columns, has_names: bool, problems: Problems) -> Matrix:
        blocks = list(self._blocks(self._match(table, has_names), problems))
        problems.raise_any()
        if not self._is_sparse:
            return np.hstack([b.toarray() if sp.issparse(b) else b for b in blocks])
        blocks = [sp.csr_matrix(block) for block in blocks if block.shape[1]]
        encoded = blocks[0] if len(blocks) == 1 else sp.hstack(blocks, format="csr")
        encoded.eliminate_zeros()
        encoded.sort_indices()
        return encoded

    def _match(self, table: Columns, has_names: bool) -> Columns:
        """The columns that are in use, in the order of `fit`."""
        used = [name for name, kind in self.kinds_.items() if kind in _IN_USE]
        # A frame's columns may be named by numbers, which scikit-learn does not count as names.
        is_same = self.kinds_.keys() == set(table.names)
        if not is_same and not (has_names and hasattr(self, "feature_names_in_")):
            names = used if len(table.columns) == len(used) else list(self.kinds_)
            if len(table.columns) == len(names):
                renamed = zip(names, table.columns, strict=True)
                table = table.keep(Column(name, *column[1:]) for name, column in renamed)
            elif not has_names:
                raise ValueError(
                    f"X has {len(table.columns)} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input: {quoted(*names)}."
                )
        found, absent = find_by_name(table, used)
        if absent:
            raise DataError(
                f"The table lacks {quoted(*absent)}, which the encoder was fitted with. Its "
                f"columns are {quoted(*table.names)}."
            )
        return found

    def _numbers(self, table: Columns, problems: Problems) -> Matrix:
        """The plain numbers, then the amounts and dates: an array or a CSC matrix, with gaps."""
        plain = [column for column in table.columns if column.name not in self._encodings]
        numbers = table.block(plain)
        parsed = {
            place: Amounts([""]).encode(table, column, problems)
            for place, column in enumerate(plain)
            if column.values is not None
        }
        further = [
            self._encodings[column.name].encode(table, column, problems)
            for column in table.columns
            if isinstance(self._encodings.get(column.name), Measure)
        ]
        if not parsed and not further:
            return numbers
        blocks = [numbers, *further, *parsed.values()]
        is_sparse = sp.issparse(numbers)
        numbers = sp.hstack(blocks, format="csc") if is_sparse else np.hstack(blocks)
        order = np.arange(numbers.shape[1] - len(parsed))
        order[list(parsed)] = len(order) + np.arange(len(parsed))
        return numbers[:, order]

    def _blocks(self, table: Columns, problems: Problems) -> Iterator[Matrix]:
        """The features in the order of `_features`."""

        def weighed(block: Matrix, kind: str) -> Matrix:
            if self._weights:
                cells = block.data if sp.issparse(block) else block
                cells *= self._weights[kind]
            return block

        numbers = self._numbers(table, problems)
        marks = [weighed(self._gaps.marks(numbers), "number")] if self._gaps else []
        if self._levels and self._weights.get("level"):
            marks.append(weighed(self._levels.nearness(numbers), "level"))
        for place, (name, _) in enumerate(self._number_names()):
            if self.kinds_[name] == "date":
                marks.append(weighed(_calendar(numbers[:, [place]]), "calendar"))
        if self._gaps:
            self._gaps.fill(numbers)
        yield weighed(self._levels.scale(numbers), "number") if self._levels else numbers
        yield from marks
        for column in table.columns:
            encoding: Any = self._encodings.get(column.name)
            kind = self.kinds_[column.name]
            if kind == "text":
                texts, codes = _texts(table, column)
                yield weighed(encoding.encode([*texts, ""]), f"text:{column.name}")[codes]
            elif kind in ("category", "list"):
                block = encoding.encode(table, column, problems)
                is_shared = kind == "list" and block.nnz
                yield weighed(preprocessing.normalize(block) if is_shared else block, kind)

    def _number_names(self) -> list[tuple[str, str]]:
        """The source and the name of each column of `_numbers`."""
        plain = [n for n, kind in self.kinds_.items() if kind == "number"]
        return [(name, name) for name in plain if name not in self._encodings] + [
            (source, name)
            for source, encoding in self._encodings.items()
            if isinstance(encoding, Measure)
            for name in encoding.names(source)
        ]

    def _features(self) -> Iterator[_Feature]:
        check_is_fitted(self)
        numbers = self._number_names()
        yield from (_Feature(*number) for number in numbers)
        for source, name in (numbers[i] for i in (self._gaps.marked if self._gaps else ())):
            yield _Feature(source, f"{name} is missing")
        if self._levels and self._weights.get("level"):
            for place, levels in zip(self._levels.ranked, self._levels.levels, strict=True):
                source, name = numbers[place]
                is_date = self.kinds_[source] == "date"
                for level in levels:
                    shown = np.datetime64(int(level), "s") if is_date else f"{level:.15g}"
                    yield _Feature(source, f"{name} near {shown}".removesuffix("T00:00:00"))
        for source, _ in numbers:
            if self.kinds_[source] == "date":
                yield from (_Feature(source, f"{source} {part}") for part in _CALENDAR)
        for source, encoding in self._encodings.items():
            if isinstance(encoding, Terms):
                yield from (_Feature(source, f"{source}: {t}", t) for t in encoding.terms())
            elif isinstance(encoding, Indicators):
                for name, item in zip(encoding.names(source), encoding.items, strict=True):
                    yield _Feature(source, name, item)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A name for each feature, such as ``colour=red`` or ``review: not bad``.

        Parameters
        ----------
        input_features : None
            Not used: the names are those that `fit` met.

        Returns
        -------
        ndarray of str
            In the order of the output's columns.
        """
        return np.array([feature.name for feature in self._features()], dtype=object)

    @property
    def feature_sources_(self) -> Array:
        """The column that each feature comes from."""
        return np.array([feature.source for feature in self._features()], dtype=object)

    @property
    def feature_terms_(self) -> Array:
        """Each feature's word, category or item; "" for a number. [un*] is the start of a word."""
        return np.array([feature.term for feature in self._features()], dtype=object)

    def summary(self) -> pd.DataFrame:
        """What each column became.

        Returns
        -------
        DataFrame
            A row for each column, with its `kind`, its number of `features`, and a `detail`.
        """
        counts = Counter(self.feature_sources_)
        rows = [
            (kind, counts[name], _detail(self._encodings.get(name), kind))
            for name, kind in self.kinds_.items()
        ]
        index = pd.Index(list(self.kinds_), name="column")
        return pd.DataFrame(rows, index, ["kind", "features", "detail"])


def _problems_of(X: Any) -> Problems:
    """A frame's rows go by their index, which may hold the ids."""
    if not isinstance(X, pd.DataFrame):
        return Problems()
    return Problems(lambda row: "The table" if row is None else f"Row {X.index[row]}")


def _fit_encoding(table: Columns, column: Column, kind: str, problems: Problems) -> Any:
    if kind == "text":
        return Terms.fit(_texts(table, column)[0])
    if kind in ("number", "date"):
        return fit_measure(table, column, kind)
    encoding = (Indicators.of_lists if kind == "list" else Indicators.of_categories)(table, column)
    # Among many, an item of one row can only be learned by heart.
    counts = encoding.encode(table, column, problems).getnnz(axis=0)
    fewest = 2 if len(counts) > _MANY_ITEMS else 1 - encoding.is_flag
    by_count = np.argsort(-counts, kind="stable")
    return replace(encoding, items=[encoding.items[i] for i in by_count if counts[i] >= fewest])


def _texts(table: Columns, column: Column) -> tuple[list[str], Array]:
    distinct, codes = table.values(column)
    return [cell if isinstance(cell, str) else ", ".join(cell) for cell in distinct], codes


def _calendar(seconds: Matrix) -> Matrix:
    seconds = (seconds.toarray() if sp.issparse(seconds) else seconds).ravel()
    rows = np.flatnonzero(np.isfinite(seconds))
    days = (seconds[rows] // 86400).astype("datetime64[D]")
    months, weekdays = days.astype("datetime64[M]").astype(int) % 12, (days.astype(int) + 3) % 7
    cells = np.tile(rows, 2), np.concatenate([months, 12 + weekdays])
    return sp.csr_matrix((np.ones(2 * len(rows)), cells), (len(seconds), len(_CALENDAR)))


def _detail(encoding: Any, kind: str) -> str:
    if isinstance(encoding, Terms):
        counts = len(encoding.words), len(encoding.pairs), len(encoding.fragments)
        return "{:,} words, {:,} pairs, {:,} fragments".format(*counts)
    if isinstance(encoding, Indicators):
        return quoted(*encoding.items[:3]) + ", ..." * (len(encoding.items) > 3)
    if isinstance(encoding, Amounts) and any(encoding.units):
        return f"in {quoted(*encoding.units)}"
    if isinstance(encoding, Dates) and encoding.day_first is not None:
        return "day first" if encoding.day_first else "month first"
    return "" if kind in _IN_USE else "left out"
