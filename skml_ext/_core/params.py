"""Rules for estimator parameters, checked when fitting starts."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Rule:
    """What a parameter may be. `first | second` accepts what either accepts."""

    wording: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.wording} or {other.wording}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def _is_a(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def integer(low: int) -> Rule:
    return Rule(f"an integer of at least {low}", lambda v: _is_a(v, Integral) and v >= low)


def number(low: float, high: float = math.inf, *, above: bool = False) -> Rule:
    """A finite number from `low` to `high`; `above` leaves `low` itself out."""
    wording = f"a number {'above' if above else 'of at least'} {low:g}"
    return Rule(
        wording + (f" and at most {high:g}" if high < math.inf else ""),
        lambda v: (
            _is_a(v, Real) and math.isfinite(v) and (v > low if above else v >= low) and v <= high
        ),
    )


def one_of(*options: str | None) -> Rule:
    return Rule(
        " or ".join(map(repr, options)),
        lambda v: (v is None or isinstance(v, str)) and v in options,
    )


NONE = one_of(None)
BOOLEAN = Rule("True or False", lambda v: isinstance(v, bool | np.bool_))
ESTIMATOR = Rule(
    "an estimator instance with fit and predict",
    lambda v: not isinstance(v, type) and hasattr(v, "fit") and hasattr(v, "predict"),
)

_COMMON_RULES = {
    "random_state": NONE
    | Rule("an integer from 0 to 2**32 - 1", lambda v: _is_a(v, Integral) and 0 <= v < 2**32)
    | Rule("a numpy RandomState", lambda v: isinstance(v, np.random.RandomState)),
    "n_jobs": NONE | Rule("an integer other than 0", lambda v: _is_a(v, Integral) and v != 0),
    "verbose": BOOLEAN | integer(0),
}


def check_params(estimator: Any, rules: Mapping[str, Rule]) -> None:
    """Raise a ValueError that names the first parameter to break its rule."""
    settings = vars(estimator)
    for name, rule in {**_COMMON_RULES, **rules}.items():
        if name in settings and not rule.accepts(settings[name]):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be {rule.wording}; "
                f"got {settings[name]!r}."
            )
