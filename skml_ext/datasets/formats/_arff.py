"""Read ARFF as Weka, MULAN, MEKA and Clus write it."""

from collections.abc import Iterator, Sequence

import numpy as np

from skml_ext.datasets._contents import MOST_ERRORS, VALUES_IN_A_PART, Contents, by_role
from skml_ext.datasets._files import check_size, file_error, open_text, require_room
from skml_ext.datasets._labels import SPELLINGS
from skml_ext.datasets._selection import Request, Roles
from skml_ext.datasets.formats._arff_header import (
    Attribute,
    content_lines,
    read_header,
    strptime_format,
)
from skml_ext.datasets.formats._arff_rows import RowParser
from skml_ext.datasets.formats._clus import add_hierarchy
from skml_ext.preprocessing.table._columns import Column
from skml_ext.preprocessing.table._problems import DataError, joined, quoted

_DECLARED = {"nominal": "category", "string": "string", "hierarchical": "string", "date": "date"}
_LINES_BETWEEN_CHECKS = 1024


def read_arff(request: Request) -> Iterator[Contents]:
    path, most_rows = request.path, request.chunk_rows
    check_size(path, b", \t", whole=most_rows is None)
    with open_text(path, request.options.encoding) as file:
        lines = content_lines(file)
        relation, attributes = read_header(path, lines)
        hierarchical = [p for p, a in enumerate(attributes) if a.kind == "hierarchical"]
        roles = request.roles([a.name for a in attributes], relation, hierarchical[-1:])
        attributes = _as_needed(request, roles, attributes)
        rows, is_empty = RowParser(attributes), True
        errors: list[DataError] = []
        for count, (number, line) in enumerate(lines, 1):
            if most_rows and (len(rows.weights) >= most_rows or rows.n_values > VALUES_IN_A_PART):
                yield _contents(request, roles, attributes, rows, errors)
                rows, is_empty = RowParser(attributes), False
            try:
                rows.add(number, line)
            except ValueError as error:
                errors.append(file_error(path, str(error), number))
                if len(errors) > MOST_ERRORS:
                    raise joined(errors) from None
            if count % _LINES_BETWEEN_CHECKS == 0:
                require_room(path, 3 * 8 * rows.n_values)
    if rows.weights:
        yield _contents(request, roles, attributes, rows, errors)
    elif errors or is_empty:
        raise joined(errors or [file_error(path, "there are no rows after @data.")])


def _as_needed(request: Request, roles: Roles, attributes: Sequence[Attribute]) -> list[Attribute]:
    """The attributes, with the id and those to ignore as strings, so that any value will do."""
    used, labels, errors = {*roles.features, *roles.labels}, set(roles.labels), []
    for position, (name, kind, line, _, date_format) in enumerate(attributes):
        is_lone = len(labels) == 1 and kind in ("string", "hierarchical")
        if position in labels and kind not in ("numeric", "nominal") and not is_lone:
            cause = f"label {quoted(name)} is a {kind}, but must hold {SPELLINGS}."
            errors.append(file_error(request.path, cause, line))
        elif position in used and kind == "date" and not strptime_format(date_format):
            cause = (
                f"the date format {quoted(date_format)} is not supported. Use one like "
                f"yyyy-MM-dd HH:mm:ss, or pass ignore=[{name!r}]."
            )
            errors.append(file_error(request.path, cause, line, "ignore"))
    if errors:
        raise joined(errors)
    return [
        attribute
        if position in used or (attribute.kind == "nominal" and position == roles.id)
        else attribute._replace(kind="string")
        for position, attribute in enumerate(attributes)
    ]


def _contents(
    request: Request,
    roles: Roles,
    attributes: Sequence[Attribute],
    rows: RowParser,
    errors: list[DataError],
) -> Contents:
    columns = [
        Column(name, position)
        if kind == "numeric" or (kind, values) == ("nominal", ("0", "1"))
        else Column(
            name, position, getattr(rows.codes.get(position), "words", None), _DECLARED[kind]
        )
        for position, (name, kind, _, values, _) in enumerate(attributes)
    ]
    contents = by_role(request, roles, rows.cells(), columns)
    contents.line_of_row, contents.errors = rows.line_numbers.__getitem__, errors
    contents.declares_categories = True
    if roles.id is not None and attributes[roles.id].kind == "string" and contents.ids is not None:
        # A sparse row omits the number 0.
        contents.ids[(contents.ids == "") & (contents.labels.numbers(columns[roles.id]) == 0)] = "0"
    weights = np.asarray(rows.weights)
    contents.weights = weights if (weights != 1).any() else None
    if len(roles.labels) == 1 and attributes[roles.labels[0]].kind == "hierarchical":
        add_hierarchy(contents, attributes[roles.labels[0]])
    return contents
