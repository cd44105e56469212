"""Decide which columns of a file are labels, and which are left out."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from os import PathLike as OsPath
from pathlib import Path
from typing import TypeAlias
from xml.etree import ElementTree

from skml_ext.datasets._files import PathLike, file_error, quoted, without_gzip_suffix
from skml_ext.datasets._words import loosely

Labels: TypeAlias = PathLike | Iterable[str] | None
Names: TypeAlias = str | Iterable[str] | None

_SPLIT_SUFFIX = re.compile(r"[-_. ](train(ing)?|test(ing)?|val(id(ation)?)?|dev)[-_]?\d*$")
_MEKA_COUNT = re.compile(r"(?:^|[\s:])-C\s*(-?\d+)")
_MOVES_COLUMNS = re.compile(r"weka\.filters\.unsupervised\.attribute\.(Remove|Reorder)-")


def as_names(names: Names) -> list[str]:
    if names is None:
        return []
    return [names] if isinstance(names, str) else [str(name) for name in names]


@dataclass(frozen=True)
class Selection:
    """What the caller said about a file's columns."""

    labels: list[str] | None
    label_count: int | None
    label_location: str | None
    ignore: list[str]

    def label_positions(self, path: Path, names: Sequence[str], relation: str = "") -> list[int]:
        """Where the labels are: by the caller's word, else by the XML beside the file, else -C."""
        ignored = self.ignored_positions(path, names)
        if positions := [p for p in self._all_labels(path, names, relation) if p not in ignored]:
            return positions
        raise file_error(path, "ignore leaves no labels.")

    def _all_labels(self, path: Path, names: Sequence[str], relation: str) -> list[int]:
        if self.labels is not None:
            return find_columns(path, names, self.labels, "label")
        if self.label_count is not None:
            return self._counted(path, names, relation, self.label_count)
        if positions := _stated_by_file(path, names, relation):
            return positions
        raise file_error(
            path,
            "nothing says which columns are the labels. Give their names or an XML file as "
            f"labels, or their number as label_count. The last columns are {quoted(*names[-6:])}.",
        )

    def ignored_positions(self, path: Path, names: Sequence[str]) -> set[int]:
        return set(find_columns(path, names, self.ignore, "column to ignore"))

    def _counted(self, path: Path, names: Sequence[str], relation: str, count: int) -> list[int]:
        at_start = self.label_location == "start"
        if self.label_location is None:
            # A count that agrees with the file must not move the labels to the other end.
            with suppress(ValueError):
                stated = _stated_by_file(path, names, relation)
                if len(stated) == count:
                    return stated
                at_start = bool(stated) and stated[-1] == len(stated) - 1
        ignored = self.ignored_positions(path, names)
        kept = [position for position in range(len(names)) if position not in ignored]
        return _at_one_end(path, kept, count if at_start else -count, f"label_count={count}")


def select(
    labels: Labels, label_count: int | None, label_location: str | None, ignore: Names
) -> Selection:
    """Check the keywords that every reader takes."""
    if label_location not in (None, "start", "end"):
        raise ValueError(f"label_location must be 'start' or 'end', not {label_location!r}.")
    if label_count is not None and (
        isinstance(label_count, bool) or not isinstance(label_count, Integral) or label_count < 1
    ):
        raise ValueError(f"label_count must be a whole number above 0, not {label_count!r}.")
    names = None if labels is None else _label_names(labels)
    if names is not None and label_count not in (None, len(names)):
        raise ValueError(f"labels names {len(names)} columns, but label_count is {label_count}.")
    count = None if label_count is None else int(label_count)
    return Selection(names, count, label_location, as_names(ignore))


def _label_names(labels: PathLike | Iterable[str]) -> list[str]:
    if isinstance(labels, OsPath) or (isinstance(labels, str) and labels.lower().endswith(".xml")):
        return _names_in_xml(Path(labels).expanduser())
    if not isinstance(labels, Iterable) or not (names := as_names(labels)):
        raise ValueError(
            f"labels must be column names or the path of an XML file, not {labels!r}. "
            "The number of labels goes in label_count."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"labels names {quoted(*repeated)} more than once.")
    return names


def find_columns(path: Path, names: Sequence[str], wanted: Sequence[str], role: str) -> list[int]:
    """The positions of `wanted` in file order. An exact match goes before a loose one."""
    exact = {name: position for position, name in enumerate(names)}
    found = {name: exact[name] for name in wanted if name in exact}
    if inexact := [name for name in wanted if name not in exact]:
        loose = [loosely(name) for name in names]
        for name in inexact:
            if loose.count(loosely(name)) != 1:
                raise file_error(
                    path,
                    f"the {role} {quoted(name)} is not among the columns, which are "
                    f"{quoted(*names)}.",
                )
            found[name] = loose.index(loosely(name))
    return sorted(set(found.values()))


def _stated_by_file(path: Path, names: Sequence[str], relation: str) -> list[int]:
    if xml := _xml_beside(path):
        return find_columns(path, names, _names_in_xml(xml), f"label in {xml.name}")
    meka = _MEKA_COUNT.search(relation)
    if meka is None or int(meka[1]) == 0:
        return []
    if _MOVES_COLUMNS.search(relation, meka.end()):
        raise file_error(
            path,
            f"@relation says -C {meka[1]}, but also that Weka has since removed or reordered "
            "columns. Give labels, or label_count and label_location.",
        )
    return _at_one_end(path, list(range(len(names))), int(meka[1]), f"-C {meka[1]}")


def _at_one_end(path: Path, positions: list[int], count: int, source: str) -> list[int]:
    """The first `count` positions, or the last ones if it is negative."""
    if abs(count) >= len(positions):
        raise file_error(path, f"{source} leaves no features: there are {len(positions)} columns.")
    return positions[:count] if count > 0 else positions[count:]


def _xml_beside(path: Path) -> Path | None:
    stem = without_gzip_suffix(path).stem.lower()
    beside = {file.stem.lower(): file for file in sorted(path.parent.glob("*.[xX][mM][lL]"))}
    return beside.get(stem) or beside.get(_SPLIT_SUFFIX.sub("", stem))


def _names_in_xml(path: Path) -> list[str]:
    """The labels of a MULAN file, at any depth."""
    try:
        elements = ElementTree.parse(path).iterfind(".//{*}label")
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise file_error(path, f"this is not well-formed XML ({error}).") from error
    names = [element.get("name", "") for element in elements]
    if not names or not all(names):
        raise file_error(path, 'every label must be given as <label name="...">.')
    return list(dict.fromkeys(names))
