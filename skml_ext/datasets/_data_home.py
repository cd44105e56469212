"""Find the catalogue's files in the data home, check them, and download them when asked."""

import hashlib
import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from skml_ext._core.text import printable
from skml_ext.datasets._files import PathLike, file_error

_TIMEOUT_SECONDS = 30
_PAUSES_SECONDS = (0.5, 2, 5)
_BUSY = (408, 429, 500, 502, 503, 504)


class RemoteFile(NamedTuple):
    """`file` is the path inside the data home."""

    file: str
    sha256: str
    url: str


def resolve_data_home(data_home: PathLike | None) -> Path:
    if chosen := data_home or os.environ.get("SKML_EXT_DATA"):
        return Path(chosen).expanduser()
    import pooch

    return Path(pooch.os_cache("skml_ext"))


def ensure_files(name: str, files: Sequence[RemoteFile], home: Path, *, download: bool) -> None:
    """Return only if every file is in `home` with the right contents."""
    needed = [remote for remote in files if not _is_intact(home / remote.file, remote.sha256)]
    if not needed:
        return
    if download:
        _download(name, needed, home)
        return
    how = "pass download=True (--download on the command line)"
    for remote in needed:
        if (home / remote.file).exists():
            cause = f"the file is damaged or changed: its SHA-256 should be {remote.sha256}."
            raise file_error(home / remote.file, f"{cause} To replace it, {how}.")
    raise FileNotFoundError(
        f"The data set {name!r} is not in {printable(home)}. To fetch it, {how}; or set data_home "
        f"or SKML_EXT_DATA to a folder that has {', '.join(remote.file for remote in needed)}."
    )


def _is_intact(path: Path, sha256: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def _download(name: str, files: Sequence[RemoteFile], home: Path) -> None:
    """Fetch into a scratch folder first, so that a failure leaves no part of the set behind."""
    try:
        home.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(dir=home, prefix=".download-")
    except OSError as error:
        raise OSError(
            f"Cannot download {name!r} into {printable(home)} ({error.strerror}). "
            "Set data_home or SKML_EXT_DATA to a folder that you can write to."
        ) from error
    with scratch as folder:
        fetched = {}
        for number, remote in enumerate(files):
            try:
                # pooch's file is readable by its owner alone. A copy gets the usual mode.
                copy = shutil.copyfile(_fetch(remote, folder), Path(folder, str(number)))
            except (OSError, ValueError) as error:
                reason = error if isinstance(error, OSError) else "its SHA-256 is wrong"
                raise OSError(
                    f"Could not download {remote.url}: {printable(reason)}. Nothing was saved."
                ) from error
            fetched[home / remote.file] = copy
        for target, source in fetched.items():
            target.parent.mkdir(exist_ok=True)
            source.replace(target)


def _fetch(remote: RemoteFile, folder: str) -> str:
    """Try again if the server is busy or the connection breaks, but not if the file is wrong."""
    import pooch
    import requests

    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    pauses = list(_PAUSES_SECONDS)
    while True:
        try:
            known_hash = f"sha256:{remote.sha256}"
            return pooch.retrieve(remote.url, known_hash, path=folder, downloader=downloader)
        except requests.RequestException as error:
            if not pauses or (
                error.response is not None and error.response.status_code not in _BUSY
            ):
                raise
            time.sleep(pauses.pop(0))
