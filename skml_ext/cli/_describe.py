"""`describe`."""

from typing import Annotated, Any

from typer import Argument

from skml_ext._core.text import printable
from skml_ext.cli._reading import reads_data

_MOST_NAMES = 10


@reads_data()
def describe(
    data: Annotated[str, Argument(help="An ARFF or CSV file, or a catalogue name.")],
    *,
    reading: dict[str, Any],
) -> None:
    """Print a data set's size, label statistics and missing values."""
    from skml_ext.datasets import describe as describe_data
    from skml_ext.datasets import load

    found = describe_data(load(data, **reading))
    empty = found.empty_labels
    shown = ", ".join(empty[:_MOST_NAMES]) + ", ..." * (len(empty) > _MOST_NAMES)
    lines = {
        "Rows": f"{found.n_rows:,}",
        "Features": f"{found.n_features:,} ({'sparse' if found.is_sparse else 'dense'})",
        "Labels": f"{found.n_labels:,}",
        "Cardinality": f"{found.cardinality:.3f} labels per row",
        "Density": f"{found.density:.3f}",
        "Distinct label sets": f"{found.n_label_sets:,}",
        "Imbalance": f"mean {found.mean_imbalance:.2f}, max {found.max_imbalance:.2f} "
        "(count of the commonest label / a label's own)",
        "Empty labels": f"{len(empty):,}" + f" ({shown})" * bool(empty),
        "Rows with no label": f"{found.n_empty_rows:,}",
        "Missing values": f"{found.n_missing_values:,}",
    }
    for name, value in lines.items():
        print(f"{name:<21}{printable(value)}")
