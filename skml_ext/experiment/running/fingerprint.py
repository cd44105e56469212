"""Hash data and estimators by content, so that the hash is the same in every process.

A repr is truncated, and a pickle depends on object identity and cannot hold a lambda.
"""

import copyreg
import hashlib
import inspect
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

_WITHOUT_EFFECT = ("n_jobs", "verbose")


def fingerprint(value: Any) -> str:
    """Return a hash of `value`, or raise if some part of it cannot be read."""
    return _hash(value, ())


def _hash(value: Any, ancestors: tuple[int, ...]) -> str:
    if id(value) in ancestors:
        return f"cycle {ancestors.index(id(value))}"
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        return repr(value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        digest = hashlib.sha256(f"{value.dtype} {value.shape}".encode())
        digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
    else:
        hashes = [_hash(part, (*ancestors, id(value))) for part in _contents(value)]
        if isinstance(value, set | frozenset):
            hashes.sort()
        digest = hashlib.sha256(repr([type(value).__name__, hashes]).encode())
    return digest.hexdigest()[:32]


def _contents(value: Any) -> list[Any]:
    if type(value) in (list, tuple, set, frozenset):
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if isinstance(value, np.ndarray):
        return [value.shape, *value.ravel().tolist()]
    if isinstance(value, pd.DataFrame):
        return [(name, str(column.dtype), column.to_numpy()) for name, column in value.items()]
    if sp.issparse(value):
        rows = value.tocsr()
        return [rows.shape, rows.data, rows.indices, rows.indptr]
    if isinstance(value, ModuleType):
        return [value.__name__, _library_version(value.__name__)]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, FunctionType):
        return _function_contents(value)
    if isinstance(value, type):
        return _class_contents(value)
    return _instance_contents(value)


def _library_version(module: str | None) -> str | None:
    """The version of the installed library that `module` is in; None for the user's own code."""
    name = str(module).partition(".")[0]
    package = sys.modules.get(name)
    installed = "-packages" in str(getattr(package, "__file__", ""))
    if installed or name == "skml_ext" or name in sys.stdlib_module_names:
        return str(getattr(package, "__version__", ""))
    return None


def _function_contents(function: FunctionType) -> list[Any]:
    version = _library_version(function.__module__)
    if version is not None and "<" not in function.__qualname__:
        return [function.__module__, function.__qualname__, version]
    names = sorted(set(_names_used(function.__code__)) & set(function.__globals__))
    return [
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        [cell.cell_contents for cell in function.__closure__ or ()],
        [function.__globals__[name] for name in names],
    ]


def _names_used(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_used(constant)


def _class_contents(cls: type) -> list[Any]:
    version = _library_version(cls.__module__)
    if version is not None:
        return [cls.__module__, cls.__qualname__, version]
    methods = [inspect.unwrap(m) for m in vars(cls).values() if callable(m)]
    code = [(m.__code__, m.__defaults__) for m in methods if isinstance(m, FunctionType)]
    return [cls.__module__, cls.__qualname__, cls.__bases__, code]


def _instance_contents(value: Any) -> list[Any]:
    if hasattr(type(value), "get_params") and hasattr(value, "__dict__"):
        return [type(value), {k: v for k, v in vars(value).items() if k not in _WITHOUT_EFFECT}]
    reducer: Any = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):
        return [recipe, getattr(value, "__module__", None), getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]
