"""Draw the plots that `skml_ext.experiment.plots` offers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from skml_ext._core.text import printable
from skml_ext._core.types import Array
from skml_ext.experiment.analysis import Analysis
from skml_ext.experiment.baseline import BASELINE
from skml_ext.experiment.curves import RATES
from skml_ext.experiment.storing.outcome import Outcome

# Okabe and Ito's colours stay apart for colour-blind readers; dashes and markers help in print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", "-.")
_MARKERS = "osD^vPX<>*"
LONGEST_NAME = 32

Methods = Sequence[str] | None


def plot_roc(
    results: Analysis, dataset: str | None = None, ax: Axes | None = None, methods: Methods = None
) -> Axes:
    """Draw micro-averaged ROC curves, averaged over runs at each false positive rate.

    Parameters
    ----------
    results : Results
        The run.
    dataset : str, optional
        Needed only if the run has several.
    ax : Axes, optional
        By default, a new one.
    methods : list of str, optional
        By default, all.

    Returns
    -------
    Axes
        What it was drawn on.
    """
    ax, chosen = _start(results, dataset, ax, methods)
    areas = results.summary(dataset=results.dataset_name(dataset)).auc_micro
    for method, (runs, style) in chosen.items():
        if (curve := _mean_curve(runs, "roc")) is not None:
            label = f"{_shown(method)} ({areas[method]:.3f})"
            ax.plot([0, *RATES], [0, *curve], label=label, **_line(style))
    ax.set(xlabel="False positive rate", ylabel="True positive rate", xlim=(0, 1), ylim=(0, 1.005))
    return _finish(ax, loc="lower right", title="Method (AUC)")


def plot_precision_recall(
    results: Analysis, dataset: str | None = None, ax: Axes | None = None, methods: Methods = None
) -> Axes:
    """Draw micro-averaged precision-recall curves, averaged over runs at each recall.

    Parameters
    ----------
    results : Results
        The run.
    dataset : str, optional
        Needed only if the run has several.
    ax : Axes, optional
        By default, a new one.
    methods : list of str, optional
        By default, all.

    Returns
    -------
    Axes
        What it was drawn on.
    """
    ax, chosen = _start(results, dataset, ax, methods)
    areas = results.summary(dataset=results.dataset_name(dataset)).pr_auc_micro
    for method, (runs, style) in chosen.items():
        if (curve := _mean_curve(runs, "precision")) is not None:
            ax.plot(RATES, curve, label=f"{_shown(method)} ({areas[method]:.3f})", **_line(style))
    ax.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.005))
    is_high = areas.median() > 0.5
    return _finish(ax, loc="lower left" if is_high else "upper right", title="Method (area)")


def plot_reliability(
    results: Analysis, dataset: str | None = None, ax: Axes | None = None, methods: Methods = None
) -> Axes:
    """Draw how often labels are true, for each tenth of the range of probabilities.

    Parameters
    ----------
    results : Results
        The run.
    dataset : str, optional
        Needed only if the run has several.
    ax : Axes, optional
        By default, a new one.
    methods : list of str, optional
        By default, all.

    Returns
    -------
    Axes
        What it was drawn on.
    """
    ax, chosen = _start(results, dataset, ax, methods)
    losses = results.summary(dataset=results.dataset_name(dataset)).log_loss
    for method, (runs, style) in chosen.items():
        if method != BASELINE and all(run.probabilities for run in runs):
            bins = np.sum([run.curves["reliability"] for run in runs], axis=0)
            weight, predicted, true = bins[:, bins[0] > 0]
            points = predicted / weight, true / weight
            ax.plot(*points, label=f"{_shown(method)} ({losses[method]:.3f})", **_line(style))
            ax.scatter(*points, 4 + 70 * np.sqrt(weight / weight.sum()), style["color"], zorder=3)
    ax.set(xlabel="Predicted probability", ylabel="Share that is true", xlim=(0, 1), ylim=(0, 1))
    _finish(ax, loc="upper left", title="Method (log loss)")
    ax.plot([0, 1], [0, 1], color="0.5", linestyle=":", linewidth=1, zorder=1)
    return ax


def plot_convergence(
    results: Analysis, dataset: str | None = None, ax: Axes | None = None, methods: Methods = None
) -> Axes:
    """Draw each network's `loss_curve_` in its first run, relative to its first value.

    Parameters
    ----------
    results : Results
        The run.
    dataset : str, optional
        Needed only if the run has several.
    ax : Axes, optional
        By default, a new one.
    methods : list of str, optional
        By default, all.

    Returns
    -------
    Axes
        What it was drawn on.
    """
    ax, chosen = _start(results, dataset, ax, methods)
    for method, (runs, style) in chosen.items():
        if len(curve := runs[0].loss_curve):
            epochs = np.arange(1, len(curve) + 1)
            ax.plot(epochs, curve / (abs(curve[0]) or 1), label=_shown(method), **_line(style))
    ax.set(xlabel="Epoch", ylabel="Training error, relative to the first epoch")
    _use_log_x(ax)
    return _finish(ax, loc="upper right")


def plot_quality_time(
    results: Analysis,
    dataset: str | None = None,
    ax: Axes | None = None,
    methods: Methods = None,
    metric: str | None = None,
) -> Axes:
    """Draw each method's metric against its time to fit and predict.

    Parameters
    ----------
    results : Results
        The run.
    dataset : str, optional
        Needed only if the run has several.
    ax : Axes, optional
        By default, a new one.
    methods : list of str, optional
        By default, all.
    metric : str, optional
        By default, the run's own.

    Returns
    -------
    Axes
        What it was drawn on.
    """
    ax, chosen = _start(results, dataset, ax, methods)
    name = results.metric_name(metric)
    means = results.summary(dataset=results.dataset_name(dataset))
    for method, (_, style) in chosen.items():
        row = means.loc[method]
        if method == BASELINE:
            ax.axhline(row[name], label=method, **_line(style))
        else:
            point = {**style, "linestyle": "none", "markersize": 7, "alpha": 0.85}
            ax.plot(row.fit_time + row.predict_time, row[name], label=_shown(method), **point)
    better = "higher" if results.metrics[name].greater_is_better else "lower"
    ax.set_xlabel("Seconds to fit and predict")
    ax.set_ylabel(
        f"{printable(results.metrics[name].title)} ({better} is better)", parse_math=False
    )
    _use_log_x(ax)
    # Inside the axes, the legend's markers would pass for data.
    return _finish(ax, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def plot_critical_difference(
    results: Analysis, ax: Axes | None = None, metric: str | None = None
) -> Axes:
    """Draw mean ranks across data sets, with a bar over methods that no test tells apart.

    Parameters
    ----------
    results : Results
        The run.
    ax : Axes, optional
        By default, a new one.
    metric : str, optional
        By default, the run's own.

    Returns
    -------
    Axes
        What it was drawn on.
    """
    ranking = results.ranking(metric)
    if len(results.datasets) < 2 or len(ranking.mean_ranks) < 2:
        raise ValueError("This plot needs several data sets and two methods.")
    ax = ax or _new_axis()
    ranks, n_methods = ranking.mean_ranks.to_numpy(), len(ranking.mean_ranks)
    clear = ranking.tests[ranking.tests.clear]
    firsts, seconds = map(ranking.mean_ranks.index.get_indexer, (clear.method, clear.other))
    ends = [seconds[firsts >= start].min(initial=n_methods) - 1 for start in range(n_methods)]
    groups = [(i, end) for i, end in enumerate(ends) if end > i and (i == 0 or end > ends[i - 1])]
    for level, (start, end) in enumerate(groups, start=1):
        span = [ranks[start] - 0.03, ranks[end] + 0.03]
        ax.plot(span, [level / 2] * 2, color=_COLOURS[0], linewidth=4, zorder=3)
    for position, (method, rank) in enumerate(ranking.mean_ranks.items()):
        on_left = position < n_methods / 2
        depth = len(groups) / 2 + 1 + (position if on_left else n_methods - 1 - position)
        edge = 0.9 if on_left else n_methods + 0.1
        ax.plot([rank, rank, edge], [0, depth, depth], color="0.25", linewidth=1)
        ax.annotate(
            f"{_shown(method)} ({rank:.2f})",
            (edge, depth),
            xytext=(-4 if on_left else 4, 0),
            textcoords="offset points",
            ha="right" if on_left else "left",
            va="center",
            parse_math=False,
        )
    ax.set(xlim=(0.9, n_methods + 0.1), xticks=range(1, n_methods + 1), yticks=[])
    ax.set_ylim(len(groups) / 2 + (n_methods + 1) // 2 + 0.5, 0)
    ax.set_xlabel("Mean rank")
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    return ax


def _mean_curve(runs: Sequence[Outcome], name: str) -> Array | None:
    defined = [run.curves[name] for run in runs if not np.isnan(run.curves[name]).any()]
    return np.mean(defined, axis=0) if defined else None


def _new_axis() -> Axes:
    from matplotlib import pyplot  # picks a display backend, which the report does without

    return pyplot.subplots(layout="constrained")[1]


def _start(
    results: Analysis, dataset: str | None, ax: Axes | None, methods: Methods
) -> tuple[Axes, dict[str, tuple[list[Outcome], dict[str, Any]]]]:
    """The axis, and each chosen method's outcomes and style, the same in every plot."""
    outcomes = results.outcomes(dataset)
    chosen = {}
    for index, method in enumerate(outcomes if methods is None else methods):
        if method not in outcomes:
            raise ValueError(f"No results for {method!r}. Choose from: {list(outcomes)}.")
        style = {
            "color": _COLOURS[index % len(_COLOURS)],
            "linestyle": _DASHES[index // len(_COLOURS) % len(_DASHES)],
            "marker": _MARKERS[index % len(_MARKERS)],
        }
        baseline = {"color": "0.5", "linestyle": ":"}
        chosen[method] = outcomes[method], baseline if method == BASELINE else style
    return ax or _new_axis(), chosen


def _line(style: dict[str, Any]) -> dict[str, Any]:
    return {**style, "marker": None, "linewidth": 1.4}


def _shown(name: str) -> str:
    text = printable(name)
    half = LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def _use_log_x(ax: Axes) -> None:
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if high < 5 * low:
        ax.set_xlim(right=5 * low)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_locator(NullLocator())


def _finish(ax: Axes, **legend_options: Any) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92")
    if lines := list(ax.get_lines()):
        # Set afterwards, as a legend drops names that start with _ and typesets those with $.
        legend = ax.legend(lines, ["name"] * len(lines), fontsize="small", **legend_options)
        for text, line in zip(legend.get_texts(), lines, strict=True):
            text.set(text=line.get_label(), parse_math=False)
    return ax
