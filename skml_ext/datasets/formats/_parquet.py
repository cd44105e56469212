"""Read Parquet, through pyarrow."""

from collections.abc import Iterator
from typing import Any

from skml_ext.datasets._contents import VALUES_IN_A_PART, Contents
from skml_ext.datasets._files import file_error, import_extra, open_bytes, require_room
from skml_ext.datasets._selection import Request
from skml_ext.datasets.formats._records import frame_contents

_BYTES_PER_VALUE = 40
_BYTES_PER_BYTE = 4


def read_parquet(request: Request) -> Iterator[Contents]:
    arrow = import_extra("pyarrow", "parquet")
    parquet = import_extra("pyarrow.parquet", "parquet")
    with open_bytes(request.path) as file:
        try:
            for part in _parts(request, arrow, parquet.ParquetFile(file)):
                table = _flat(arrow, part, request.options.label_names() or [])
                roles = request.roles(table.column_names)
                ids = None if roles.id is None else table.column(roles.id).to_pylist()
                frame = table.to_pandas(ignore_metadata=True, date_as_object=False)
                yield frame_contents(request, roles, frame, ids)
        except MemoryError:
            raise
        except (arrow.ArrowException, OSError, UnicodeError) as error:
            cause = f"this is not a complete Parquet file ({error})."
            raise file_error(request.path, cause) from None


def _parts(request: Request, arrow: Any, file: Any) -> Iterator[Any]:
    about = file.metadata
    if not about.num_rows:
        raise file_error(request.path, "the file has no rows.")
    # pandas saves an index without a name under such a one.
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    if request.chunk_rows:
        n_rows = min(request.chunk_rows, 1 + VALUES_IN_A_PART // about.num_columns)
        for batch in file.iter_batches(n_rows, columns=names):
            yield arrow.Table.from_batches([batch])
        return
    n_bytes = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    n_values = about.num_rows * about.num_columns
    require_room(request.path, _BYTES_PER_VALUE * n_values + _BYTES_PER_BYTE * n_bytes)
    yield file.read(names)


def _flat(arrow: Any, table: Any, whole: list[str]) -> Any:
    """A struct gives columns like size.width, unless it is one of `whole`."""
    columns: dict[str, Any] = {}
    for name in table.column_names:
        part = table.select([name])
        if arrow.types.is_struct(part.schema.types[0]) and name not in whole:
            part = _flat(arrow, part.flatten(), whole)
        columns.update(zip(part.column_names, part.columns, strict=True))
    return arrow.table(columns)
