"""Read multi-label data from ARFF and CSV files, or load a public data set by name."""

from skml_ext.datasets._catalogue import available_datasets, citation, load_dataset
from skml_ext.datasets._dataset import Dataset
from skml_ext.datasets._readers import load_arff

__all__ = ["Dataset", "available_datasets", "citation", "load_arff", "load_dataset"]
