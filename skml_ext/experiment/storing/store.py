"""The result folder. `docs/harness.md` describes its format."""

import json
import os
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from skml_ext._core.files import replacing
from skml_ext.experiment.storing import archive
from skml_ext.experiment.storing.outcome import Outcome
from skml_ext.experiment.storing.record import RunRecord

FORMAT = "skml-ext results"
FORMAT_VERSION = 2
_LONGEST_WAIT = 600

PathLike = str | os.PathLike[str]


def write_text(path: PathLike | None, text: str) -> str:
    """Write `text` atomically, unless `path` is None, and return it."""
    if path is not None:
        with replacing(path) as file:
            file.write(text.encode(errors="backslashreplace"))
    return text


class Store:
    """One result folder, which runs may share. It replaces no file that it did not write itself.

    Given one of the records in `runs/`, it loads that run in place of the latest.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()
        self._index = self.folder / "run.json"
        self._run_name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:8]}.json"

    def begin(self, record: RunRecord, reports: Sequence[str]) -> None:
        """Claim the folder for a run that will write the files named in `reports`."""
        if self.folder.exists() and not self.folder.is_dir():
            raise NotADirectoryError(f"{self.folder} is a file. Choose a folder for the results.")
        # Listed before the index is read, as another run claims a name before it writes the file.
        present = [name for name in reports if os.path.lexists(self.folder / name)]
        for name in sorted(set(present) - set(self._claimed())):
            raise FileExistsError(
                f"{self.folder / name} was not written by skml-ext and would be replaced. "
                "Move it, or choose another folder."
            )
        for name in ("jobs", "runs"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        with self._locked():
            if self._index.exists() and self._read_index()["version"] == 1:
                write_text(self.folder / "runs" / "format-1.json", self._index.read_text())
            self._save_record(record, [*self._claimed(), *reports])

    def finish(self, record: RunRecord, reports: Mapping[str, Callable[[Path], Any]]) -> None:
        """Make this run the folder's latest: its record, its reports and no earlier run's."""
        with self._locked():
            for path in self.folder.iterdir():
                if path.name not in reports and path.name in self._claimed():
                    path.unlink()
            self._save_record(record, list(reports))
            for name, write in reports.items():
                write(self.folder / name)

    def load(self) -> tuple[RunRecord, dict[str, Outcome]]:
        if self.folder.is_file() and self.folder.resolve().parent.name == "runs":
            self._index, self.folder = self.folder, self.folder.resolve().parents[1]
        if not self._index.exists():
            raise FileNotFoundError(f"{self.folder} holds no results: it has no run.json.")
        try:
            record = RunRecord.from_dict(self._read_index()["run"])
        except (KeyError, TypeError) as error:
            raise ValueError(f"{self._index} is damaged ({error}).") from error
        return record, self.load_outcomes(record)

    def save_outcome(self, key: str, outcome: Outcome) -> None:
        archive.save_outcome(self._job_path(key), outcome)

    def load_outcomes(self, record: RunRecord) -> dict[str, Outcome]:
        """The finished jobs of `record`. Jobs that other runs left here are not read."""
        loaded = {job.key: archive.load_outcome(self._job_path(job.key)) for job in record.jobs}
        return {key: outcome for key, outcome in loaded.items() if outcome is not None}

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """SQLite's lock works on every system, and ends with a process that is killed."""
        with closing(sqlite3.connect(self.folder / "runs" / ".lock", _LONGEST_WAIT)) as lock:
            # Some network disks have no locks. Each run's own record is safe without one.
            with suppress(sqlite3.OperationalError):
                lock.execute("BEGIN EXCLUSIVE")
            yield

    def _save_record(self, record: RunRecord, reports: Sequence[str]) -> None:
        index = {"format": FORMAT, "version": FORMAT_VERSION, "reports": sorted(set(reports))}
        text = json.dumps({**index, "run": asdict(record)}, indent=1) + "\n"
        write_text(self.folder / "runs" / self._run_name, text)
        write_text(self._index, text)

    def _claimed(self) -> list[str]:
        return list(self._read_index().get("reports", [])) if self._index.exists() else []

    def _job_path(self, key: str) -> Path:
        return self.folder / "jobs" / f"{key}.npz"

    def _read_index(self) -> dict[str, Any]:
        try:
            index = json.loads(self._index.read_bytes())
        except ValueError:
            index = None
        if not isinstance(index, dict) or index.get("format") != FORMAT:
            raise ValueError(
                f"{self._index} is damaged, or was not written by skml-ext. "
                "Move it, or choose another folder."
            )
        if index.get("version") not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f"{self.folder} has results in format {index.get('version')}, and this release "
                f"reads up to format {FORMAT_VERSION}. Upgrade skml-ext, or choose another folder."
            )
        return index
