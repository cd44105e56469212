"""A model's explicit state: a lasting name, a version and plain values.

Pickles and model files both hold this, and name no module, so classes are free to move.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

Class = TypeVar("Class", bound=type)


class Form(NamedTuple):
    name: str
    version: int


_FORMS: dict[type, Form] = {}
_CLASSES: dict[str, type] = {}


class NewerStateError(ValueError):
    """The state was written by a later release."""


def stored(name: str, version: int = 1) -> Callable[[Class], Class]:
    """Store a class under `name`, for ever. An estimator's is its public name.

    The state is its fields or attributes, unless it defines `_state()` and the class method
    `_from_state(state)`. Those leave out padding and caches, and check what a kernel will trust.
    """

    def register(cls: Any) -> Any:
        _FORMS[cls], _CLASSES[name] = Form(name, version), cls
        cls.__reduce_ex__ = _reduce
        return cls

    return register


def form_of(value: Any) -> Form | None:
    return _FORMS.get(type(value))


def state_of(value: Any) -> dict[str, Any]:
    if hasattr(type(value), "_state"):
        return value._state()
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return dict(vars(value))


def stored_class(name: str, version: int) -> Any:
    """Families load lazily, and each registers its estimators and their parts as it does."""
    for package in () if name in _CLASSES else ("skml_ext", "skml_ext.preprocessing"):
        module = import_module(package)
        for public in [name] if name in module.__all__ else module.__all__:
            if name not in _CLASSES:
                getattr(module, public, None)
    if name not in _CLASSES or version > _FORMS[_CLASSES[name]].version:
        raise NewerStateError(
            f"This release cannot read version {version} of {name!r}. Upgrade skml_ext."
        )
    return _CLASSES[name]


def from_state(cls: Any, state: dict[str, Any]) -> Any:
    if hasattr(cls, "_from_state"):
        return cls._from_state(state)
    if issubclass(cls, tuple) or is_dataclass(cls):
        return cls(**state)
    return with_attributes(cls, state)


def with_attributes(cls: Any, attributes: dict[str, Any]) -> Any:
    """An instance that has these attributes, made without its constructor."""
    value = object.__new__(cls)
    vars(value).update(attributes)
    return value


def require_state(holds: Any, what: str) -> None:
    """Refuse a state whose parts do not fit together: kernels check no bounds."""
    if not holds:
        raise ValueError(f"The stored {what} is inconsistent.")


def _restore(name: str, version: int, state: dict[str, Any]) -> Any:
    return from_state(stored_class(name, version), state)


# The one name that a pickle holds.
_restore.__module__ = "skml_ext"


def _reduce(value: Any, protocol: int) -> Any:
    if (form := form_of(value)) is None:
        return object.__reduce_ex__(value, protocol)
    return _restore, (*form, state_of(value))
