"""A Fuzzy ART network: prototypes that grow as rows arrive, and their activations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from skml_ext._compute.rows import Rows, SparseRows, count_rows, count_values, with_padding
from skml_ext._compute.simd import aligned_zeros, padded
from skml_ext._core.memory import require_memory
from skml_ext._core.state import require_state, stored
from skml_ext._core.types import Array
from skml_ext.art import _kernels as kernels
from skml_ext.art._kernels import ABSENT, Prototypes, Rivals, Settings, Sides, SparseExtents
from skml_ext.art._screen import SCREEN_ROWS, Screen
from skml_ext.art._voting import Fired, Readout, fire

Records = TypeVar("Records", Prototypes, Rivals, Sides, SparseExtents)

# Comparisons between returns to Python, where Ctrl-C is noticed: about a tenth of a second.
_WORK_PER_STEP = 2**30
_SPANS_AT_ONCE = 2**15
_SCREEN_FROM_BOXES, _SCREEN_FROM_ROWS = 2048, 16
# Scanning this many rows takes about as long as building the screen, or a few failures of it.
_SCANNED_BEFORE_SCREEN = 1024
_REMEDY = "Use fewer rows or voters, or a lower vigilance."


class Box(NamedTuple):
    """A prototype's sides, in scaled units. A feature that is not listed runs from 0 to 0."""

    features: Array
    low: Array
    high: Array


def with_room(array: Array, length: int, fill: int = 0) -> Array:
    """`array`, or a longer copy. Doubling keeps the cost of growth in step with the new rows."""
    if length <= len(array) and array.flags.writeable:
        return array
    shape = max(length, 2 * len(array)), *array.shape[1:]
    require_memory(array.itemsize * np.prod(shape, dtype=float), "The prototypes", _REMEDY)
    longer = aligned_zeros(*shape) if array.dtype == np.float32 else np.zeros(shape, array.dtype)
    longer[: len(array)] = array
    if fill:
        longer[len(array) :] = fill
    return longer


def _empty(table: type[Records], *dtypes: type) -> Records:
    return table(*(np.zeros(0, dtype) for dtype in dtypes))


def within(indices: Array, low: int, end: Any) -> bool:
    return bool(((indices >= low) & (indices < end)).all())


def _like(table: Records, stored_columns: tuple[Array, ...]) -> Records:
    """Stored columns, with the types of `table` and one length."""
    pairs = zip(stored_columns, table, strict=True)
    columns = [np.array(column, model.dtype).ravel() for column, model in pairs]
    require_state(len(set(map(len, columns))) == 1, "network")
    return type(table)(*columns)


def _table_with_room(table: Records, length: int) -> Records:
    return type(table)(*(with_room(column, length) for column in table))


def _trimmed(table: Records, length: int) -> Records:
    return type(table)(*(column[:length].copy() for column in table))


class BoxNetwork(ABC):
    """What the dense and the sparse network share."""

    def __init__(self, n_features: int) -> None:
        self.n_features = n_features
        self.count = 0
        self.prototypes = _empty(Prototypes, np.int64, np.int64, np.float64, np.int64)
        self._newest = np.zeros(0, np.int64)
        self._forget_caches()

    def _forget_caches(self) -> None:
        self._search = _empty(Rivals, np.int64, np.float64, np.float64)
        self._forget_index()

    def _forget_index(self) -> None:
        self._index: Any = None

    def _state(self) -> dict[str, Any]:
        prototypes = tuple(column[: self.count] for column in self.prototypes)
        return {"n_features": self.n_features, "prototypes": prototypes, "newest": self._newest}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        network = cls(state["n_features"])
        network.prototypes = _like(network.prototypes, state["prototypes"])
        nodes, older = network.prototypes.node, network.prototypes.older
        network.count, network._newest = len(nodes), np.array(state["newest"], np.int64).ravel()
        require_state(
            within(nodes, 0, len(network._newest))
            and within(network._newest, ABSENT, network.count)
            and within(older, ABSENT, np.arange(network.count)),
            "list of prototypes",
        )
        return network

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget_caches()

    def learn(
        self,
        rows: Rows,
        order: Array,
        nodes: Array,
        settings: Settings,
        report: Callable[[int], None] = lambda _: None,
    ) -> Array:
        """Present `rows` in `order`, each with its ART_b node. Return who learned each row."""
        self._forget_index()
        self._newest = with_room(self._newest, int(nodes.max()) + 1, ABSENT)
        winners = np.full(count_rows(rows), ABSENT)
        done = 0
        while done < len(order):
            step = order[done : done + min(self.rows_per_step(rows), 8192)]
            self.prototypes = _table_with_room(self.prototypes, self.count + len(step))
            self._search = _table_with_room(self._search, self.count + len(step))
            self._learn_step(rows, step, nodes, settings, winners)
            done += len(step)
            report(done)
        return winners

    def rows_per_step(self, rows: Rows) -> int:
        cost = count_values(rows) / count_rows(rows) + 64
        return max(64, int(_WORK_PER_STEP / ((self.count + 1024) * cost)))

    def fire(self, rows: Rows, readout: Readout) -> Iterator[tuple[slice, Fired]]:
        """Yield a few rows at a time with the prototypes they keep. Each yield reuses the last."""
        gains, n_rows = self._gains(readout.choice), count_rows(rows)
        spans = self._span_buffer(n_rows)
        fired = Fired.with_room(len(spans), spans.size)
        for first in range(0, n_rows, len(spans)):
            block = spans[: n_rows - first]
            self._fill_spans(rows, first, block)
            fire(block, self.n_features, gains, readout, fired)
            yield slice(first, first + len(block)), fired

    def _gains(self, choice: float) -> Array:
        """1 / (α + |W|) for each prototype."""
        if self._index is None:
            self._index = self._build_index()
        return 1 / (choice + self.n_features - self._index[0][: self.count].astype(np.float64))

    def trim(self) -> None:
        """Give back the room kept for more prototypes."""
        self.prototypes = _trimmed(self.prototypes, self.count)
        self._forget_caches()

    @abstractmethod
    def box(self, prototype: int) -> Box: ...

    @abstractmethod
    def remap(self, factor: Array, shift: Array, ends: Array) -> None:
        """Move every box to `factor` times its place, plus `shift`, and within `ends`."""

    @abstractmethod
    def _learn_step(
        self, rows: Any, order: Array, nodes: Array, settings: Settings, winners: Array
    ) -> None: ...

    @abstractmethod
    def _build_index(self) -> tuple[Any, ...]:
        """The boxes' sizes, then the boxes in the layout that prediction reads fastest."""

    @abstractmethod
    def _span_buffer(self, n_rows: int) -> Array: ...

    @abstractmethod
    def _fill_spans(self, rows: Any, first: int, spans: Array) -> None: ...


@stored("dense_boxes")
class DenseNetwork(BoxNetwork):
    _screen: Screen | None
    _rows_to_scan: int

    def __init__(self, n_features: int) -> None:
        super().__init__(n_features)
        self._boxes = aligned_zeros(0, 2, padded(n_features))

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "boxes": self._boxes[: self.count, :, : self.n_features]}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        network = super()._from_state(state)
        network._boxes = with_padding(state["boxes"].reshape(network.count, 2, network.n_features))
        return network

    def _learn_step(
        self, rows: Array, order: Array, nodes: Array, settings: Settings, winners: Array
    ) -> None:
        self._boxes = with_room(self._boxes, self.count + len(order))
        common = rows, order, nodes, settings, self.prototypes, self._newest, self._search
        self.count = kernels.learn_dense(*common, self._boxes, self.count, winners)

    def trim(self) -> None:
        super().trim()
        self._boxes = with_padding(self._boxes[: self.count])

    def box(self, prototype: int) -> Box:
        return Box(np.arange(self.n_features), *self._boxes[prototype, :, : self.n_features].copy())

    def remap(self, factor: Array, shift: Array, ends: Array) -> None:
        self._forget_index()
        self._boxes = with_room(self._boxes, self.count)
        self.prototypes = _table_with_room(self.prototypes, self.count)
        moved = np.flatnonzero((factor != 1) | (shift != 0))
        boxes = self._boxes[: self.count]
        boxes[:, :, moved] = np.clip(
            boxes[:, :, moved] * factor[moved] + shift[moved], *ends[:, moved]
        )
        self.prototypes.size[: self.count] = (boxes[:, 1] - boxes[:, 0]).sum(axis=1)

    def fire(self, rows: Any, readout: Readout) -> Iterator[tuple[slice, Fired]]:
        """Through the screen where that pays. Either way gives the same bits."""
        if self.count < _SCREEN_FROM_BOXES or len(rows) < _SCREEN_FROM_ROWS:
            yield from super().fire(rows, readout)
            return
        for first in range(0, len(rows), SCREEN_ROWS):
            block = rows[first : first + SCREEN_ROWS]
            if (fired := self._screened(block, readout)) is not None:
                yield slice(first, first + len(block)), fired
                continue
            for part, fired in super().fire(block, readout):
                yield slice(first + part.start, first + part.stop), fired

    def _screened(self, rows: Array, readout: Readout) -> Fired | None:
        if self._rows_to_scan > 0:
            self._rows_to_scan -= len(rows)
            return None
        screen = self._screen
        if screen is None or screen.choice != readout.choice:
            boxes, gains = self._boxes[: self.count], self._gains(readout.choice)
            screen = self._screen = Screen(boxes, self.n_features, readout.choice, gains)
        if (fired := screen.fire(rows, readout)) is None:
            self._rows_to_scan = _SCANNED_BEFORE_SCREEN
        return fired

    def _forget_index(self) -> None:
        super()._forget_index()
        self._screen = None
        self._rows_to_scan = _SCANNED_BEFORE_SCREEN

    def _build_index(self) -> tuple[Array, Array]:
        return kernels.tiled(self._boxes[: self.count], self.n_features)

    def _span_buffer(self, n_rows: int) -> Array:
        # Enough rows to repay fetching each tile of boxes from memory.
        block = max(32, _SPANS_AT_ONCE // self.count // 4 * 4)
        return np.empty((min(n_rows, block), padded(self.count)), np.float32)

    def _fill_spans(self, rows: Array, first: int, spans: Array) -> None:
        kernels.dense_spans(rows, first, self._index[1], spans)


@stored("sparse_boxes")
class SparseNetwork(BoxNetwork):
    """Stores only the sides that some row has moved off zero: at most one per non-zero of X."""

    def __init__(self, n_features: int) -> None:
        super().__init__(n_features)
        self._n_sides = 0
        self._sides = _empty(Sides, np.int32, np.int32, np.float32, np.float32, np.int32)
        self._extents = _empty(SparseExtents, np.float64, np.int64, np.int64)

    def _forget_caches(self) -> None:
        super()._forget_caches()
        self._table = np.zeros(0, np.int32)
        self._shared = np.zeros(0)
        self._by_prototype: tuple[Array, Array] | None = None

    def _state(self) -> dict[str, Any]:
        sides = tuple(column[: self._n_sides] for column in self._sides)
        extents = tuple(column[: self.count] for column in self._extents)
        return {**super()._state(), "sides": sides, "extents": extents}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        network = super()._from_state(state)
        sides = network._sides = _like(network._sides, state["sides"])
        extents = network._extents = _like(network._extents, state["extents"])
        network._n_sides = len(sides.feature)
        require_state(
            within(sides.prototype, 0, network.count)
            and within(sides.feature, 0, network.n_features)
            and len(extents.end_side) == network.count
            and within(np.array(extents[1:]), 0, network._n_sides + 1),
            "list of sides",
        )
        return network

    def _learn_step(
        self, rows: SparseRows, order: Array, nodes: Array, settings: Settings, winners: Array
    ) -> None:
        most_sides = self._n_sides + int((rows.starts[order + 1] - rows.starts[order]).sum())
        self._sides = _table_with_room(self._sides, most_sides)
        self._extents = _table_with_room(self._extents, self.count + len(order))
        self._shared = with_room(self._shared, self.count + len(order))
        self._by_prototype = None
        if len(self._table) <= 2 * most_sides:
            self._table = np.full(4 << most_sides.bit_length(), ABSENT, np.int32)
            kernels.rehash(self._table, self._sides, self._n_sides, self.prototypes.node, settings)
        common = rows, order, nodes, settings, self.prototypes, self._newest, self._search
        scratch = self._table, self._shared, np.zeros(self.n_features, np.float32)
        self.count, self._n_sides = kernels.learn_sparse(
            *common, self._extents, self._sides, *scratch, self.count, self._n_sides, winners
        )

    def trim(self) -> None:
        super().trim()
        self._sides = _trimmed(self._sides, self._n_sides)
        self._extents = _trimmed(self._extents, self.count)

    def _sorted_by(self, key: Array, n_keys: int) -> tuple[Array, Array]:
        key = key[: self._n_sides]
        offsets = np.concatenate([[0], np.cumsum(np.bincount(key, minlength=n_keys))])
        # NumPy sorts 16-bit keys by radix.
        return offsets, np.argsort(key.astype(np.min_scalar_type(n_keys)), kind="stable")

    def box(self, prototype: int) -> Box:
        if self._by_prototype is None:
            self._by_prototype = self._sorted_by(self._sides.prototype, self.count)
        offsets, order = self._by_prototype
        own = order[offsets[prototype] : offsets[prototype + 1]]
        return Box(self._sides.feature[own], self._sides.low[own], self._sides.high[own])

    def remap(self, factor: Array, shift: Array, ends: Array) -> None:
        # A shift needs no new sides: it moves only features that no row has had at zero.
        self._forget_index()
        self._sides = _table_with_room(self._sides, self._n_sides)
        self._extents = _table_with_room(self._extents, self.count)
        self.prototypes = _table_with_room(self.prototypes, self.count)
        owner, feature, low, high, _ = (column[: self._n_sides] for column in self._sides)
        for bound in (low, high):
            bound[:] = np.clip(bound * factor[feature] + shift[feature], *ends[:, feature])
        reach = np.maximum(high, 0.0, dtype=float) - np.minimum(low, 0)
        self.prototypes.size[: self.count] = np.bincount(
            owner, high - low.astype(float), self.count
        )
        self._extents.zero_span[: self.count] = np.bincount(owner, reach, self.count)

    def _build_index(self) -> tuple[Array, Array, Sides]:
        offsets, order = self._sorted_by(self._sides.feature, self.n_features)
        return self.prototypes.size, offsets, Sides(*(column[order] for column in self._sides))

    def _span_buffer(self, n_rows: int) -> Array:
        return np.empty((min(n_rows, max(4, _SPANS_AT_ONCE // self.count)), self.count))

    def _fill_spans(self, rows: SparseRows, first: int, spans: Array) -> None:
        _, offsets, sides = self._index
        kernels.sparse_spans(rows, first, offsets, sides, self._extents.zero_span, spans)
