"""`describe`."""

import shutil
import textwrap
from typing import Annotated, Any

from typer import Argument

from skml_ext._core.text import printable
from skml_ext.cli._reading import reads_data

_MOST_NAMES, _INDENT = 10, 21


@reads_data()
def describe(
    data: Annotated[str, Argument(help="A data file, or a catalogue name.")],
    *,
    reading: dict[str, Any],
) -> None:
    """Print a data set's size, label statistics and missing values."""
    from skml_ext.datasets import describe as describe_data
    from skml_ext.datasets import load_table

    found = describe_data(load_table(data, require_labels=True, **reading))
    empty = found.empty_labels
    kinds: dict[str, list[str]] = {}
    for column, kind in found.column_kinds.items():
        kinds.setdefault(f"  {kind}", []).append(column)
    lines = {
        "Rows": f"{found.n_rows:,}",
        "Features": f"{found.n_features:,} ({'sparse' if found.is_sparse else 'dense'})",
        **{kind: _counted(len(columns), columns) for kind, columns in kinds.items()},
        "Labels": f"{found.n_labels:,}",
        "Cardinality": f"{found.cardinality:.3f} labels per row",
        "Density": f"{found.density:.3f}",
        "Distinct label sets": f"{found.n_label_sets:,}",
        "Imbalance": f"mean {found.mean_imbalance:.2f}, max {found.max_imbalance:.2f} "
        "(count of the commonest label / a label's own)",
        "Empty labels": _counted(len(empty), empty),
        "Rows with no label": f"{found.n_empty_rows:,}",
        "Missing values": _counted(
            found.n_missing_values, [f"{name} {n:,}" for name, n in found.missing_by_column.items()]
        ),
        "Unknown labels": f"{found.n_unknown_labels:,}",
    }
    for name, value in lines.items():
        _show(name, value)
    for label, share in found.unknown_shares.items():
        _show(f"  {share:.1%} of", label)


def _show(name: str, value: str) -> None:
    width = max(shutil.get_terminal_size().columns, 2 * _INDENT)
    print(textwrap.TextWrapper(width, name.ljust(_INDENT), " " * _INDENT).fill(printable(value)))


def _counted(count: int, names: list[str]) -> str:
    shown = ", ".join(names[:_MOST_NAMES]) + ", ..." * (len(names) > _MOST_NAMES)
    return f"{count:,}" + f" ({shown})" * bool(names)
