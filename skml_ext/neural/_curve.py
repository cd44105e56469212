"""The error by epoch, and the rule that ends training."""

import math
from collections.abc import Callable

import numpy as np

from skml_ext._compute.jit import subroutine
from skml_ext._core.types import Array

_ERROR, _LOWEST = range(2)


@subroutine
def record(table: Array, epoch: int, error: float, tol: float, patience: int) -> bool:
    """Enter an epoch's E. Have the last `patience` lowered the best E by under `tol` each?"""
    lowest = min(error, table[epoch - 1, _LOWEST]) if epoch else error
    table[epoch, _ERROR], table[epoch, _LOWEST] = error, lowest
    if tol == 0 or epoch < patience:
        return False
    before = table[epoch - patience, _LOWEST]
    # Epochs spent finding a usable step size are no sign of convergence.
    has_started = before < table[0, _LOWEST] or epoch > 10 * patience
    return has_started and before - lowest <= tol * patience * lowest


class Curve:
    """A solver adds epochs until it is `finished`."""

    def __init__(
        self,
        max_iter: int,
        tol: float,
        patience: int,
        report: Callable[[int, float, bool], None] | None = None,
    ) -> None:
        self.rule = float(tol), patience
        self.n_epochs, self.converged, self.finished = 0, False, False
        self._max_iter, self._report = int(max_iter), report
        self._table = np.empty((0, 2))

    @property
    def errors(self) -> list[float]:
        return self._table[: self.n_epochs, _ERROR].tolist()

    def add(self, error: float) -> None:
        converged = record(self.room_for(1), self.n_epochs, error, *self.rule)
        self.reach(self.n_epochs + 1, bool(converged))

    def room_for(self, more: int) -> Array:
        """The table for `record`, ending after `more` new epochs or at `max_iter`."""
        end = min(self.n_epochs + more, self._max_iter)
        if end > len(self._table):
            self._table = np.vstack([self._table, np.empty((end + 256, 2))])
        return self._table[:end]

    def reach(self, n_epochs: int, converged: bool) -> None:
        """Take in the epochs that have been recorded."""
        if self._report:
            for epoch in range(self.n_epochs + 1, n_epochs + 1):
                self._report(epoch, self._table[epoch - 1, _ERROR], converged and epoch == n_epochs)
        self.n_epochs, self.converged = n_epochs, converged
        diverged = not math.isfinite(self._table[n_epochs - 1, _ERROR])
        self.finished = converged or diverged or n_epochs == self._max_iter
