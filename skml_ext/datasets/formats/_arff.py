"""Read an ARFF file into a table."""

from pathlib import Path

from skml_ext.datasets._files import file_error, open_text, quoted, warn_about
from skml_ext.datasets._flags import FLAG_SPELLINGS
from skml_ext.datasets._selection import Selection
from skml_ext.datasets._table import Column, Table
from skml_ext.datasets.formats._arff_rows import RowReader
from skml_ext.datasets.formats._arff_syntax import content_lines, read_header


def read_arff(path: Path, selection: Selection, encoding: str) -> Table:
    with open_text(path, encoding) as file:
        lines = content_lines(file)
        relation, attributes = read_header(path, lines)
        names = [attribute.name for attribute in attributes]
        ignored = selection.ignored_positions(path, names)
        labels = selection.label_positions(path, names, relation)
        for name, kind, line, _ in (attributes[position] for position in labels):
            if kind in ("string", "date"):
                cause = f"label {quoted(name)} is a {kind}, but must hold {FLAG_SPELLINGS}."
                raise file_error(path, cause, line)
        for position in ignored:
            attributes[position] = attributes[position]._replace(kind="string")
        reader = RowReader(path, attributes)
        cells = reader.read(lines)

    strings = {p for p, attribute in enumerate(attributes) if attribute.kind == "string"}
    if unasked := [names[position] for position in sorted(strings - ignored)]:
        warn_about(path, f"left out {quoted(*unasked)}: a string attribute is not a feature.")
    columns = [
        Column(names[position], position, categories, declared=True)
        for position, categories in enumerate(reader.categories)
    ]
    not_features = strings.union(labels)
    return Table(
        path,
        cells,
        features=[column for column in columns if column.position not in not_features],
        labels=[columns[position] for position in labels],
        line_of_row=reader.line_numbers.__getitem__,
    )
