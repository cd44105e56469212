"""The result folder. `docs/harness.md` describes its format."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile

import numpy as np

from skml_ext.experiment.storing.outcome import Outcome
from skml_ext.experiment.storing.record import RunRecord

FORMAT = "skml-ext results"
FORMAT_VERSION = 1
_ARRAYS = ("rows", "truth", "predicted", "scores", "loss_curve")
_DETAILS = ("score_source", "n_train", "facts")

PathLike = str | os.PathLike[str]


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{path.name}.skml-ext-draft")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike | None, text: str) -> str:
    """Write `text` atomically, unless `path` is None, and return it."""
    if path is not None:
        with _replacing(Path(path)) as file:
            file.write(text.encode(errors="backslashreplace"))
    return text


class Store:
    """One result folder. It replaces no file that it did not write itself."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()
        self._index = self.folder / "run.json"
        self._reports: list[str] = []

    def begin(self, record: RunRecord, reports: Sequence[str]) -> None:
        """Claim the folder for a run that will write the files named in `reports`."""
        if self.folder.exists() and not self.folder.is_dir():
            raise NotADirectoryError(f"{self.folder} is a file. Choose a folder for the results.")
        ours = self._read_index()["reports"] if self._index.exists() else []
        for name in reports:
            if name not in ours and os.path.lexists(self.folder / name):
                raise FileExistsError(
                    f"{self.folder / name} was not written by skml-ext and would be replaced. "
                    "Move it, or choose another folder."
                )
        (self.folder / "jobs").mkdir(parents=True, exist_ok=True)
        self._reports = sorted({*ours, *reports})
        self.save_record(record)

    def discard_reports_but(self, kept: Sequence[str]) -> None:
        """Remove the reports of an earlier run that this one does not write again."""
        for path in self.folder.iterdir():
            if path.name in self._reports and path.name not in kept:
                path.unlink()
        self._reports = sorted(kept)

    def save_record(self, record: RunRecord) -> None:
        index = {"format": FORMAT, "version": FORMAT_VERSION, "reports": self._reports}
        write_text(self._index, json.dumps({**index, "run": asdict(record)}, indent=1) + "\n")

    def load(self) -> tuple[RunRecord, dict[str, Outcome]]:
        if not self._index.exists():
            raise FileNotFoundError(f"{self.folder} holds no results: it has no run.json.")
        try:
            record = RunRecord.from_dict(self._read_index()["run"])
        except (KeyError, TypeError) as error:
            raise ValueError(f"{self._index} is damaged ({error}).") from error
        return record, self.load_outcomes(record)

    def save_outcome(self, key: str, outcome: Outcome) -> None:
        details = json.dumps({name: getattr(outcome, name) for name in _DETAILS})
        with _replacing(self._job_path(key)) as file:
            np.savez(file, details=details, **{name: getattr(outcome, name) for name in _ARRAYS})

    def load_outcomes(self, record: RunRecord) -> dict[str, Outcome]:
        """The finished jobs of `record`. Jobs that other runs left here are not read."""
        loaded = {job.key: self._load_outcome(job.key) for job in record.jobs}
        return {key: outcome for key, outcome in loaded.items() if outcome is not None}

    def _load_outcome(self, key: str) -> Outcome | None:
        """Return None for a file that is missing or fails its checksum."""
        try:
            with self._job_path(key).open("rb") as file, np.load(file, allow_pickle=False) as saved:
                arrays = {name: saved[name] for name in _ARRAYS}
                return Outcome(**arrays, **json.loads(saved["details"].item()))
        except (OSError, BadZipFile, EOFError, KeyError, ValueError):
            return None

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
        if index.get("version") != FORMAT_VERSION:
            raise ValueError(
                f"{self.folder} has results in format {index.get('version')}, and this release "
                f"reads format {FORMAT_VERSION}. Upgrade skml-ext, or choose another folder."
            )
        return index
