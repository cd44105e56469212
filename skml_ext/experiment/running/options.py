"""Check the options that every run has."""

from numbers import Integral
from types import SimpleNamespace

from sklearn.utils import check_random_state

from skml_ext._core.params import check_params, integer
from skml_ext._core.types import Seed


class Comparison(SimpleNamespace):
    """Error messages name this class as the owner of the parameters."""


def check_options(*, repeats: int, n_jobs: int | None, random_state: Seed) -> int:
    """Return the run's seed: `random_state`, or one drawn from it so that it can be recorded."""
    options = Comparison(repeats=repeats, n_jobs=n_jobs, random_state=random_state)
    check_params(options, {"repeats": integer(1)})
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
