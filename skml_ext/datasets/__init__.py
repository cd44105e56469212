"""Read multi-label data from a file of any usual format, or load a public data set by name."""

from skml_ext.datasets._catalogue import available_datasets, citation, load_dataset
from skml_ext.datasets._dataset import Dataset
from skml_ext.datasets._describe import Description, describe
from skml_ext.datasets._loaders import (
    iter_table,
    load,
    load_arff,
    load_csv,
    load_hierarchy,
    load_pair,
    load_table,
    load_table_pair,
)
from skml_ext.datasets._options import ReadOptions
from skml_ext.datasets._table import Table
from skml_ext.preprocessing.table._problems import DataError, DataWarning

__all__ = [
    "DataError",
    "DataWarning",
    "Dataset",
    "Description",
    "ReadOptions",
    "Table",
    "available_datasets",
    "citation",
    "describe",
    "iter_table",
    "load",
    "load_arff",
    "load_csv",
    "load_dataset",
    "load_hierarchy",
    "load_pair",
    "load_table",
    "load_table_pair",
]
