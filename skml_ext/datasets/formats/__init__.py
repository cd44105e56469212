"""A reader for each file format. Each yields a file's contents, whole or in parts."""

from collections.abc import Callable, Iterator

from skml_ext.datasets._contents import Contents
from skml_ext.datasets._files import file_error, without_compression
from skml_ext.datasets._selection import Request
from skml_ext.datasets.formats._arff import read_arff
from skml_ext.datasets.formats._csv import read_csv
from skml_ext.datasets.formats._excel import read_excel
from skml_ext.datasets.formats._json import read_json
from skml_ext.datasets.formats._libsvm import looks_like_libsvm, read_libsvm
from skml_ext.datasets.formats._matlab import read_matlab
from skml_ext.datasets.formats._parquet import read_parquet

Reader = Callable[[Request], Iterator[Contents]]

_READERS: dict[str, Reader] = {
    ".arff": read_arff,
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], read_csv),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json),
    **dict.fromkeys([".svm", ".libsvm", ".svmlight"], read_libsvm),
    ".mat": read_matlab,
    **dict.fromkeys([".xlsx", ".xlsm"], read_excel),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
}


def reader_for(request: Request) -> Reader:
    """By the suffix. LIBSVM files have no suffix of their own, so they are also known by sight."""
    path = request.path
    suffix = without_compression(path).suffix.lower()
    if not path.is_dir():
        if suffix in (".txt", ".dat", "") and looks_like_libsvm(request):
            return read_libsvm
        if suffix in _READERS:
            return _READERS[suffix]
    advice = " Save it as .xlsx or .csv." if suffix in (".xls", ".ods") else ""
    cause = f"expected a file ending in {', '.join(_READERS)}, with or without .gz."
    raise file_error(path, cause + advice)
