"""Hash data and estimators by content, so that the hash is the same in every process.

A repr is truncated, and a pickle depends on object identity and cannot hold a lambda. An installed
library counts by its release. The user's own code counts with all that it refers to.
"""

import builtins
import copyreg
import dis
import hashlib
import re
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

_WITHOUT_EFFECT = ("n_jobs", "verbose")
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__", "__orig_bases__"),
}
_KNOWN_BY_VERSION = ("numpy", "scipy", "sklearn", "pandas", "numba")
# Ways for code to learn something that is in neither its source nor its variables.
_READS_OUTSIDE = re.compile(
    r"open|(\w+_)?(read|load)\w*|imread|genfromtxt|fromfile|memmap|File"
    r"|from_pretrained|environ|getenv|argv|input|connect|urlopen|requests|subprocess|popen"
    r"|eval|exec|globals|modules|import_module|__import__"
    r"|listdir|scandir|iterdir|[ir]?glob|walk|exists|is_?file|is_?dir|stat|getmtime|getsize"
)
_STANDARD_LIBRARY = Path(re.__file__).parents[1]
_PACKAGE = Path(__file__).parents[2]


class Unknowable(Exception):
    """A value depends on something that cannot be hashed."""


def _own_source() -> str:
    sources = (path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


# Read on import, so that it describes the code that runs, whatever is edited or installed later.
OWN_SOURCE = _own_source()


def fingerprint(value: Any) -> str:
    """Return a hash of `value`, or raise if some part of it cannot be read."""
    return _Hasher().hash(value)


class _Hasher:
    def __init__(self) -> None:
        self._ancestors: list[int] = []
        self._code_seen: dict[Any, int] = {}

    def hash(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if isinstance(value, type | FunctionType | ModuleType):
            if value in self._code_seen:
                return f"code {self._code_seen[value]}"
            self._code_seen[value] = len(self._code_seen)
        if id(value) in self._ancestors:
            return f"cycle {self._ancestors.index(id(value))}"
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            digest = hashlib.sha256(f"{value.dtype} {value.shape}".encode())
            digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            digest.update(np.ma.getmask(value).tobytes())
        else:
            self._ancestors.append(id(value))
            hashes = [self.hash(part) for part in _contents(value)]
            self._ancestors.pop()
            if isinstance(value, set | frozenset):
                hashes.sort()
            digest = hashlib.sha256(repr([type(value).__name__, hashes]).encode())
        return digest.hexdigest()[:32]


def _contents(value: Any) -> list[Any]:
    if type(value) in (list, tuple, set, frozenset):
        return list(value)
    if type(value) in (dict, MappingProxyType):
        return list(value.items())
    if isinstance(value, np.ndarray):
        return [value.shape, *value.ravel().tolist()]
    if isinstance(value, pd.DataFrame):
        columns = [(name, repr(cells.dtype), cells.to_numpy()) for name, cells in value.items()]
        return [value.attrs, value.index.to_numpy(), *columns]
    if sp.issparse(value):
        rows = value.tocsr()
        return [rows.shape, rows.data, rows.indices, rows.indptr]
    if isinstance(value, ModuleType):
        return _module_contents(value)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, FunctionType):
        return _function_contents(value)
    if isinstance(value, type):
        return _class_contents(value)
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, MemberDescriptorType):
        return [value.__name__]
    return _instance_contents(value)


def _release(module: str | None) -> str | None:
    """What tells apart the releases of the library that `module` is in; None for own code."""
    name = str(module).partition(".")[0]
    package = sys.modules.get(name)
    if name == "__main__":
        return None
    if name == "skml_ext":
        return OWN_SOURCE
    if name in _KNOWN_BY_VERSION:
        return str(getattr(package, "__version__", ""))
    file = Path(getattr(package, "__file__", None) or "")
    if {"site-packages", "dist-packages"} & set(file.parts):
        return _installed_files(file)
    if name in sys.stdlib_module_names and (not file.name or _STANDARD_LIBRARY in file.parents):
        return ""
    return _installed_files(file) if file.suffix in (".so", ".pyd") else None


@cache
def _installed_files(file: Path) -> str:
    """A version would not do: people reinstall their own packages without changing it."""
    files = sorted(file.parent.rglob("*")) if file.stem == "__init__" else [file]
    stats = [path.stat() for path in files if path.suffix in (".py", ".so", ".pyd")]
    return fingerprint([number for stat in stats for number in (stat.st_size, stat.st_mtime_ns)])


def _module_contents(module: ModuleType) -> list[Any]:
    if (release := _release(module.__name__)) is not None:
        return [module.__name__, release]
    return [(name, value) for name, value in vars(module).items() if not name.startswith("__")]


def _function_contents(function: FunctionType) -> list[Any]:
    # A decorator may have copied `__module__` and `__qualname__` from the function that it wraps.
    module, code = function.__globals__.get("__name__"), function.__code__
    bound = [
        function.__defaults__,
        function.__kwdefaults__,
        [cell.cell_contents for cell in function.__closure__ or ()],
    ]
    if (release := _release(module)) is not None:
        named = [module, code.co_qualname, release]
        is_made_at_run_time = "<" in code.co_qualname and _release(function.__module__) is None
        return (
            [*named, code, bound] if is_made_at_run_time or "<" in function.__qualname__ else named
        )
    names = sorted({name for inner in _with_inner(code) for name in inner.co_names})
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    for name in (*names, *(v.__name__ for v in used if callable(v) and hasattr(v, "__name__"))):
        if _READS_OUTSIDE.fullmatch(name):
            raise Unknowable(f"{code.co_qualname} uses {name}")
    return [code, bound, used, vars(function), list(_imported_inside(function))]


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _imported_inside(function: FunctionType) -> Iterator[ModuleType]:
    for code in _with_inner(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                arguments = step.argval, function.__globals__, None, names.argval, level.argval
                yield builtins.__import__(*arguments)


def _class_contents(cls: type) -> list[Any]:
    if (release := _release(cls.__module__)) is not None and "<" not in cls.__qualname__:
        return [cls.__module__, cls.__qualname__, release]
    members = {name: value for name, value in vars(cls).items() if name not in _BOOKKEEPING}
    return [cls.__qualname__, cls.__bases__, members]


def _instance_contents(value: Any) -> list[Any]:
    if hasattr(type(value), "get_params") and hasattr(value, "__dict__"):
        return [type(value), {k: v for k, v in vars(value).items() if k not in _WITHOUT_EFFECT}]
    if hasattr(value, "py_func"):  # compiled by Numba
        return [value.py_func]
    reducer: Any = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):
        module = getattr(value, "__module__", None)
        return [recipe, module, _release(module), getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]
