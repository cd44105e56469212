"""Decide which columns of a file are labels, features and ids."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skml_ext.datasets._files import file_error
from skml_ext.datasets._mulan import Parents, read_label_xml, xml_beside
from skml_ext.datasets._options import ReadOptions, as_names
from skml_ext.preprocessing.table._columns import match_names
from skml_ext.preprocessing.table._problems import DataError, joined, quoted

_MEKA_COUNT = re.compile(r"(?:^|[\s:])-[Cc]\s*(-?\d{1,9})")
_MOVES_COLUMNS = re.compile(r"weka\.filters\.unsupervised\.attribute\.(Remove|Reorder)-")


class Roles(NamedTuple):
    """The positions of a file's columns, by what they are for."""

    features: list[int]
    labels: list[int]
    id: int | None
    categorical: set[int]
    parents: Parents | None


@dataclass(frozen=True)
class Request:
    """A file to read. It comes in one part, or in parts of about `chunk_rows`."""

    path: Path
    options: ReadOptions
    needs_labels: bool = True
    chunk_rows: int | None = None
    # The training file's mark, for a test file whose own numbers do not tell.
    usual_decimal: str | None = None

    def roles(self, names: Sequence[str], relation: str = "", stated: Sequence[int] = ()) -> Roles:
        """The labels are as the caller says, else as the format, an XML beside it, or -C does."""
        options = self.options
        ignored, ids, categorical, labels = self._find_all(
            names,
            ("ignore", "column to ignore", as_names(options.ignore)),
            ("id", "id column", as_names(options.id)),
            ("categorical", "categorical column", as_names(options.categorical)),
            ("labels", "label", options.label_names() or []),
        )
        left_out = {*ignored, *ids}
        if not labels and options.label_count is not None:
            kept = [position for position in range(len(names)) if position not in left_out]
            labels = self._counted(names, relation, kept, int(options.label_count))
        labels = labels or list(stated) or self._stated_by_file(names, relation)
        if not labels and self.needs_labels:
            raise file_error(
                self.path,
                "nothing says which columns are the labels. Give their names or an XML file as "
                "labels, or their number as label_count. The last columns are "
                f"{quoted(*names[-6:])}.",
                None,
                "labels",
                "label_count",
            )
        if labels and left_out.issuperset(labels):
            raise file_error(self.path, "ignore leaves no labels.", None, "ignore")
        taken = left_out.union(labels)
        labels = [position for position in labels if position not in left_out]
        return Roles(
            [position for position in range(len(names)) if position not in taken],
            labels,
            ids[0] if ids else None,
            set(categorical),
            self._parents([names[position] for position in labels]),
        )

    def without_label_columns(self, names: Sequence[str]) -> Roles:
        """For a format that keeps the labels apart from its columns."""
        wishes = [
            (n, "column", as_names(getattr(self.options, n)))
            for n in ("ignore", "id", "categorical")
        ]
        ignored, ids, categorical = self._find_all(names, *wishes)
        features = sorted(set(range(len(names))).difference(ignored, ids))
        return Roles(features, [], ids[0] if ids else None, set(categorical), None)

    def _find_all(
        self, names: Sequence[str], *wishes: tuple[str, str, list[str]]
    ) -> list[list[int]]:
        """For each option, role and list of names: their positions, in file order."""
        found, errors = [], []
        for option, role, wanted in wishes:
            positions = match_names(names, wanted) if wanted else []
            found.append(sorted({position for position in positions if position is not None}))
            if absent := [name for name, at in zip(wanted, positions, strict=True) if at is None]:
                cause = f"the {role} {quoted(*absent)} is not among the columns, which are"
                errors.append(file_error(self.path, f"{cause} {quoted(*names)}.", None, option))
        if errors:
            raise joined(errors)
        return found

    def _counted(
        self, names: Sequence[str], relation: str, kept: list[int], count: int
    ) -> list[int]:
        at_start = self.options.label_location == "start"
        if self.options.label_location is None:
            # A count that agrees with the file must not move the labels to the other end.
            with suppress(DataError):
                stated = self._stated_by_file(names, relation)
                if len(stated) == count:
                    return stated
                at_start = bool(stated) and stated[-1] == len(stated) - 1
        return self._at_one_end(kept, count if at_start else -count, f"label_count={count}")

    def _stated_by_file(self, names: Sequence[str], relation: str) -> list[int]:
        if xml := xml_beside(self.path):
            wanted = list(read_label_xml(xml))
            # New rows may lie beside the XML too, and have none of its labels.
            if self.needs_labels or not set(wanted).isdisjoint(names):
                return self._find_all(names, ("labels", f"label in {xml.name}", wanted))[0]
        meka = _MEKA_COUNT.search(relation)
        if meka is None or int(meka[1]) == 0:
            return []
        if _MOVES_COLUMNS.search(relation, meka.end()):
            raise file_error(
                self.path,
                f"@relation says -C {meka[1]}, but also that Weka has since removed or reordered "
                "columns. Give labels, or label_count and label_location.",
                None,
                *("labels", "label_count", "label_location"),
            )
        return self._at_one_end(list(range(len(names))), int(meka[1]), f"-C {meka[1]}")

    def _at_one_end(self, positions: list[int], count: int, source: str) -> list[int]:
        """The first `count` positions, or the last ones if it is negative."""
        if abs(count) >= len(positions):
            cause = f"{source} leaves no features: there are {len(positions)} columns."
            raise file_error(self.path, cause, None, "label_count")
        return positions[:count] if count > 0 else positions[count:]

    def _parents(self, labels: list[str]) -> Parents | None:
        """The nesting of these labels in their XML, under the names that the data file has."""
        nested: Parents = {}
        if xml := self.options.label_xml or xml_beside(self.path):
            with suppress(DataError):  # It was needed, and refused, only if it chose the labels.
                nested = read_label_xml(xml)
        found = zip(nested, match_names(labels, list(nested)), strict=True)
        named = {name: labels[position] for name, position in found if position is not None}
        parents: Parents = {label: [] for label in labels}
        for name, label in named.items():
            parents[label] = [named[parent] for parent in nested[name] if parent in named]
        return parents if any(parents.values()) else None
