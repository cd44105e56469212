"""How the package compiles its loops."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

from skml_ext._core.types import Array

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNEL_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SUBROUTINE_OPTIONS: Any = {"_nrt": False, "error_model": "numpy"}
_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^ *from (skml_ext[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _source_and_imports(module: str) -> tuple[bytes, set[str]]:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    imports = set()
    for parent, names in _OWN_IMPORT.findall(source):
        imports |= {parent, *(b"%s.%s" % (parent, name) for name in re.findall(rb"\w+", names))}
    return source, {name.decode() for name in imports}


@cache
def _digest(module: str) -> str:
    """Of the module's source, and of all of ours that it imports, however indirectly."""
    found = [module]
    for name in found:
        found += sorted(_source_and_imports(name)[1].difference(found))
    return hashlib.sha256(b"".join(_source_and_imports(name)[0] for name in found)).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile `function` at its first call, cached on disk and free of the GIL."""
    # Numba watches only the kernel's own file, and names the cached code after the function.
    function.__qualname__ += f"_{_digest(function.__module__)}"
    try:
        return cast(Function, numba.njit(cache=True, **_KERNEL_OPTIONS)(function))
    except RuntimeError:
        # Neither the install nor the home folder is writable: compile in each process.
        return cast(Function, numba.njit(**_KERNEL_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Let kernels call `function`, which must allocate no array.

    It gets no Python wrapper and counts no references, so it compiles and runs faster.
    """
    return cast(Function, register_jitable(**_SUBROUTINE_OPTIONS)(function))


def by_layout(dense: Callable[..., Any], sparse: Callable[..., Any]) -> Any:
    """A subroutine that compiles to `dense` or to `sparse`, by the type of its first argument."""

    def chosen(rows: Any, *rest: Any) -> None:
        raise TypeError("Subroutines can be called only from compiled kernels.")

    @overload(chosen, strict=False, jit_options=_SUBROUTINE_OPTIONS)
    def _(rows: Any, *rest: Any) -> Any:
        return dense if isinstance(rows, numba.types.Array) else sparse

    return chosen


def frozen(array: Array) -> Array:
    """Return a read-only view, so that writable and read-only input share one compiled kernel."""
    view = array.view()
    view.flags.writeable = False
    return view
