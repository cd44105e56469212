"""The report's plots, to draw on axes of your own."""

from skml_ext.experiment.reporting.plots import (
    plot_convergence,
    plot_critical_difference,
    plot_precision_recall,
    plot_quality_time,
    plot_reliability,
    plot_roc,
)

__all__ = [
    "plot_convergence",
    "plot_critical_difference",
    "plot_precision_recall",
    "plot_quality_time",
    "plot_reliability",
    "plot_roc",
]
