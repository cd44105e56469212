"""A file's contents as every format hands them over, before features and labels are encoded."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from skml_ext._core.types import Matrix


class Column(NamedTuple):
    """A column's name, its place in the cells, and its categories unless it holds numbers."""

    name: str
    position: int
    categories: tuple[str, ...] | None = None
    # Declared categories are taken as they are. Others are whatever text occurs, perhaps prose.
    declared: bool = False


@dataclass(frozen=True)
class Table:
    """`cells` is float64, dense or CSC. It holds a category as its index, and a gap as NaN."""

    path: Path
    cells: Matrix
    features: list[Column]
    labels: list[Column]
    line_of_row: Callable[[int], int]
    may_hold_tags: bool = False

    @property
    def n_rows(self) -> int:
        return self.cells.shape[0]


def seconds_since_1970(moment: datetime) -> float:
    """A date as a cell holds it. Without a time zone it is UTC, the same on every machine."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
