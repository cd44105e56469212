"""The report's plots. Each draws on the matplotlib axis `ax`, or a new one, and returns it.

`dataset` may be left out when the results hold one; `methods` picks some of its methods.
"""

from skml_ext.experiment.reporting.plots import (
    plot_convergence,
    plot_critical_difference,
    plot_quality_time,
    plot_roc,
)

__all__ = ["plot_convergence", "plot_critical_difference", "plot_quality_time", "plot_roc"]
