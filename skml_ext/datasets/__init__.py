"""Read multi-label data from ARFF and CSV files, or load a public data set by name."""

from skml_ext.datasets._catalogue import available_datasets, citation, load_dataset
from skml_ext.datasets._dataset import Dataset
from skml_ext.datasets._describe import Description, describe
from skml_ext.datasets._readers import load_arff, load_csv
from skml_ext.datasets._sources import load, load_pair

__all__ = [
    "Dataset",
    "Description",
    "available_datasets",
    "citation",
    "describe",
    "load",
    "load_arff",
    "load_csv",
    "load_dataset",
    "load_pair",
]
