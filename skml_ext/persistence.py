"""The model file: a zip archive of `model.json` and `.npy` arrays, with no pickle in it."""

import json
import os
import zlib
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import numpy as np
import scipy.sparse as sp
from numpy.lib.format import read_array, write_array

from skml_ext._core.files import replacing
from skml_ext._core.memory import require_memory
from skml_ext._core.state import NewerStateError, form_of, from_state, state_of, stored_class
from skml_ext._core.types import Array
from skml_ext._version import __version__

__all__ = ["ModelFileError", "is_model_file", "load_model", "save_model"]

_FORMAT, _VERSION, _INDEX = "skml_ext model", 1, "model.json"
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_SPARSE = {"csr": sp.csr_matrix, "csc": sp.csc_matrix}
_GENERATORS = {name: getattr(np.random, name) for name in ("PCG64", "MT19937")}
# Arrays are not compressed, so no file of ours unpacks to more than this.
_MOST_GROWTH, _SMALL = 100, 2**26
_BYTES_PER_INDEX_BYTE = 30
_SIGNS_OF_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ArithmeticError),
    *(ValueError, TypeError, LookupError, AttributeError, SyntaxError),
)


class ModelFileError(ValueError):
    """A file is not a model that this release can open."""


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to one file, which every later release opens.

    The file appears whole or not at all.

    Parameters
    ----------
    model : estimator
        One of this package's, with none from elsewhere inside it.
    path : str or path
        Where to write, by convention ending in `.skml`.

    Raises
    ------
    TypeError
        If the model holds another library's estimator, or a function. Pickle such a model.

    See Also
    --------
    load_model : Read it back.
    """
    if not hasattr(model, "fit"):
        raise TypeError(f"save_model takes a model and then a path; got {type(model).__name__}.")
    writer = _Writer()
    index = {"format": _FORMAT, "version": _VERSION, "release": __version__}
    text = json.dumps({**index, "model": writer.write(model)}, separators=(",", ":"))
    with replacing(path) as file, ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(_INDEX), text, ZIP_DEFLATED)
        for number, array in enumerate(writer.arrays):
            with archive.open(ZipInfo(f"{number}.npy"), "w", force_zip64=True) as entry:
                write_array(entry, array, allow_pickle=False)


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save_model` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    estimator
        The model, which predicts exactly as it did.

    Raises
    ------
    ModelFileError
        A ValueError: the file is no model, is damaged or oversized, or is from a later release.

    See Also
    --------
    save_model : Write one.
    """
    with Path(path).open("rb") as file:
        try:
            with ZipFile(file) as archive:
                index = _read_index(archive, Path(path))
                if index["version"] > _VERSION:
                    raise NewerStateError(f"It has format {index['version']}. Upgrade skml_ext.")
                model = _Reader(archive).read(index["model"])
            if not hasattr(model, "fit"):
                raise ValueError("It holds no estimator.")
        except NewerStateError as error:
            raise ModelFileError(f"{path} is from a newer release. {error}") from None
        except _SIGNS_OF_DAMAGE as error:
            raise ModelFileError(
                f"{path} is not a model file that save_model wrote, or is truncated or damaged "
                f"({type(error).__name__}: {error}). A pickled model opens with pickle.load."
            ) from error
    return model


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Tell whether `save_model`, of any release, wrote a file.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    bool
        Whether it calls itself a model. Its arrays are not read.
    """
    try:
        with ZipFile(path) as archive:
            return bool(_read_index(archive, Path(path)))
    except _SIGNS_OF_DAMAGE:
        return False


def _read_index(archive: ZipFile, path: Path) -> dict[str, Any]:
    size = sum(entry.file_size for entry in archive.infolist())
    if size > _SMALL + _MOST_GROWTH * path.stat().st_size:
        raise ValueError(f"It is too large: it would unpack to {size:,} bytes.")
    size += _BYTES_PER_INDEX_BYTE * archive.getinfo(_INDEX).file_size
    require_memory(size, f"Opening {path}", "Use a larger machine.")
    index = json.loads(archive.read(_INDEX))
    if index["format"] != _FORMAT:
        raise ValueError(f"Its format is {index['format']!r}.")
    return index


class _Writer:
    """Turns a state into JSON. All but plain scalars and lists become {kind: content}."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        # The objects themselves are kept, so that no other can take their ids.
        self._written: dict[int, tuple[int, Any]] = {}

    def write(self, value: Any) -> Any:
        if (form := form_of(value)) is not None:
            if id(value) in self._written:
                return {"same": self._written[id(value)][0]}
            # Requests for metadata are a pipeline's business, and scikit-learn's own objects.
            state = {
                k: self.write(v) for k, v in state_of(value).items() if k != "_metadata_request"
            }
            self._written[id(value)] = len(self._written), value
            return {"object": [*form, state]}
        if isinstance(value, np.generic):
            return {"scalar": self.write(np.asarray(value))}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | range):
            return [self.write(item) for item in value]
        if type(value) in _COLLECTIONS.values():
            return {type(value).__name__: self.write(list(value))}
        if isinstance(value, dict):
            return {"dict": [self.write(list(pair)) for pair in value.items()]}
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, np.random.Generator):
            return {"generator": self.write(value.bit_generator.state)}
        if isinstance(value, np.random.RandomState):
            return {"random_state": self.write(value.get_state(legacy=False))}
        if sp.issparse(value):
            matrix = value if value.format in _SPARSE else value.tocsr()
            parts = [matrix.data, matrix.indices, matrix.indptr]
            return {"sparse": self.write([matrix.format, list(map(int, matrix.shape)), *parts])}
        if hasattr(value, "__array__"):
            return self._write_array(np.asarray(value))
        raise TypeError(
            f"save_model stores only skml_ext's own models, and this one is or holds a "
            f"{type(value).__name__}. Use pickle or joblib.dump for it."
        )

    def _write_array(self, array: Array) -> Any:
        if array.dtype == object:
            return {"objects": [list(array.shape), self.write(array.ravel().tolist())]}
        self.arrays.append(array)
        return {"array": len(self.arrays) - 1}


class _Reader:
    """Undoes `_Writer`. It makes only arrays, collections and the classes that `stored` names."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._objects: list[Any] = []
        self._unread = set(archive.namelist())

    def read(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return [self.read(item) for item in node] if isinstance(node, list) else node
        ((kind, content),) = node.items()
        if kind == "object":
            name, version, state = content
            cls = stored_class(name, version)
            self._objects.append(from_state(cls, {k: self.read(v) for k, v in state.items()}))
            return self._objects[-1]
        if kind == "array":
            return self._read_array(f"{content}.npy")
        return self._build(kind, self.read(content))

    def _read_array(self, name: str) -> Array:
        self._unread.remove(name)
        with self._archive.open(name) as entry:
            try:
                array = read_array(entry, allow_pickle=False)
            except MemoryError as error:
                raise ValueError(f"{name} claims to be larger than it is.") from error
            # Reading to the end has the checksum verified.
            if entry.read(1):
                raise ValueError(f"{name} is longer than its array.")
        return array

    def _build(self, kind: str, content: Any) -> Any:
        match kind:
            case "same":
                return self._objects[content]
            case "scalar":
                return content[()]
            case "dict":
                return dict(content)
            case "bytes":
                return bytes.fromhex(content)
            case "objects":
                return np.fromiter(content[1], dtype=object).reshape(content[0])
            case "sparse":
                matrix = _SPARSE[content[0]](tuple(content[2:]), shape=content[1])
                matrix.check_format(full_check=True)
                return matrix
            case "generator":
                bits = _GENERATORS[content["bit_generator"]]()
                bits.state = content
                return np.random.Generator(bits)
            case "random_state":
                source = np.random.RandomState(_GENERATORS[content["bit_generator"]]())
                source.set_state(content)
                return source
        return _COLLECTIONS[kind](content)
