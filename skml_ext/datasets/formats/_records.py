"""From a frame whose types the file itself declares, as JSON and Parquet do, to its contents."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from skml_ext.datasets._contents import Contents, by_role
from skml_ext.datasets._selection import Request, Roles
from skml_ext.preprocessing.table._frames import from_frame


def frame_contents(
    request: Request, roles: Roles, frame: pd.DataFrame, ids: Sequence[Any] | None
) -> Contents:
    """`ids` come apart from the frame, in which a long one could have become a float."""
    table = from_frame(frame)
    # Which categories a part of a file lists is up to the program that wrote it.
    labels = set(roles.labels)
    columns = [
        column._replace(declared=None) if position in labels else column
        for position, column in enumerate(table.columns)
    ]
    contents = by_role(request, roles, table.cells, columns)
    if ids is not None:
        contents.ids = np.array(["" if name is None else str(name) for name in ids], dtype=object)
    contents.has_blanks = True
    return contents
