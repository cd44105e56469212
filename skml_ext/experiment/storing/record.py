"""What a run consists of: the contents of a result folder's `run.json`."""

from dataclasses import dataclass, field
from typing import Any, Self


@dataclass
class DatasetRecord:
    name: str
    protocol: str
    n_rows: int
    n_features: int
    n_missing: int
    label_names: list[str]
    checksum: str


@dataclass
class MethodRecord:
    dataset: str
    name: str
    estimator: str
    note: str


@dataclass
class JobRecord:
    dataset: str
    method: str
    repeat: int
    fold: int
    seed: int
    key: str
    error: str = ""
    traceback: str = ""


@dataclass
class RunRecord:
    """`remarks` say what the run left out. `papers` is kept for its caller, and never read here."""

    metric: str
    seed: int
    command: str
    papers: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    datasets: list[DatasetRecord] = field(default_factory=list)
    methods: list[MethodRecord] = field(default_factory=list)
    jobs: list[JobRecord] = field(default_factory=list)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        kinds = {"datasets": DatasetRecord, "methods": MethodRecord, "jobs": JobRecord}
        nested = {name: [kind(**entry) for entry in saved[name]] for name, kind in kinds.items()}
        return cls(**{**saved, **nested})

    def dataset(self, name: str) -> DatasetRecord:
        return next(dataset for dataset in self.datasets if dataset.name == name)
