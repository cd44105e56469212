"""What a run consists of: the contents of a result folder's `run.json`.

A field that format 1 lacks has a default, which stands for what that format did.
"""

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
    n_unknown: int = 0
    copied_share: float | None = None
    weighted: bool = False
    hierarchical: bool = False


@dataclass
class MethodRecord:
    dataset: str
    name: str
    estimator: str
    note: str
    imputed: bool = True
    encoded: bool = False
    unweighted: bool = False
    fixed_seed: bool = False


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
    metric_reason: str = ""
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

    def methods_on(self, dataset: str) -> list[MethodRecord]:
        return [method for method in self.methods if method.dataset == dataset]
