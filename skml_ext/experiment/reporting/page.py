"""The report: one self-contained page."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from skml_ext.experiment.analysis import Analysis
from skml_ext.experiment.reporting import plots, tables, wording
from skml_ext.experiment.reporting.html import Picture, Section, fill
from skml_ext.experiment.statistics import MIN_DATASETS

_METRIC_GROUPS = {
    "Ranking of each row's labels": ("average_precision", "ranking_loss", "one_error", "coverage"),
    "The top of each row's ranking": tuple(
        f"{name}_at_{k}" for name in ("precision", "recall", "ndcg") for k in (1, 3, 5)
    ),
    "Example-based": (
        "hamming_loss",
        "subset_accuracy",
        *(f"example_{name}" for name in ("accuracy", "precision", "recall", "f1")),
    ),
    "Label-based, micro-averaged": (
        *(f"{name}_micro" for name in ("precision", "recall", "f1", "auc", "pr_auc")),
        "log_loss",
    ),
    "Label-based, macro-averaged": (
        *(f"{name}_macro" for name in ("precision", "recall", "f1", "auc", "pr_auc")),
    ),
}
# Text stays text, so the browser finds a font for any script.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "skml-ext", "text.usetex": False}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_WIDTH = 5.4


def comparison_page(results: Analysis) -> str:
    return render(
        "experiment/reporting/page.html.jinja",
        results,
        title="Comparison of multi-label methods",
        verdict=wording.verdict(results),
        sections=_sections(results),
        settings=tables.settings_table(results),
    )


def render(template: str, results: Analysis, **content: Any) -> str:
    """Fill our template, or one that extends it, given by its path in the package."""
    alerts = {"failures": wording.failure_lines(results), "remarks": results.record.remarks}
    return fill(template, record=results.record, **alerts, **content)


def _sections(results: Analysis) -> list[Section]:
    several = len(results.datasets) > 1
    sections = [_across_datasets(results)] if several else []
    for dataset, main in zip(results.datasets, tables.main_tables(results), strict=True):
        methods = list(results.outcomes(dataset))
        section = dataset_section(results, dataset if several else "Results", dataset, methods)
        section.lead = wording.dataset_verdict(results, dataset) if several else ""
        section.tables.append(main)
        if len(methods) > 1 and (leader := wording.leader(results, dataset)):
            section.tables.append(tables.tests_table(results, dataset, leader))
            if not several:
                section.tables.append(tables.wins_table(results, leader))
        sections.append(section)
    return sections


def _across_datasets(results: Analysis) -> Section:
    ranking = results.ranking()
    section = Section("Across data sets")
    if len(ranking.mean_ranks) > 1:
        best = ranking.mean_ranks.index[0]
        section.tables = [tables.ranks_table(results), tables.wins_table(results, best)]
    if len(ranking.mean_ranks) > 1 and ranking.n_datasets >= MIN_DATASETS:
        section.tables.insert(1, tables.signed_ranks_table(results, best))
        caption = "Mean ranks. A bar joins methods among which no signed-rank test is clear."
        height = 1.4 + 0.2 * len(ranking.mean_ranks)
        svg = _svg(partial(plots.plot_critical_difference, results), height, tight=True)
        section.pictures.append(Picture(svg, caption))
    return section


def dataset_section(results: Analysis, title: str, dataset: str, methods: Sequence[str]) -> Section:
    section = Section(title, cautions=wording.cautions(results, dataset))
    if not methods:
        return section
    outcomes = results.outcomes(dataset)

    def add(plot: Callable[..., Any], caption: str, legend_width: float = 0) -> None:
        svg = _svg(partial(plot, results, dataset, methods=methods), 4.1, legend_width)
        section.pictures.append(Picture(svg, caption))

    add(plots.plot_roc, "Micro-averaged ROC curves.")
    add(plots.plot_precision_recall, "Micro-averaged precision-recall curves.")
    if set(methods) & set(tables.with_probabilities(results, dataset)):
        add(
            plots.plot_reliability,
            "Reliability of the methods that give probabilities. On the diagonal, labels are "
            "true as often as predicted. Larger points hold more (row, label) pairs.",
        )
    if any(len(outcomes[method][0].loss_curve) for method in methods):
        add(
            plots.plot_convergence,
            "Convergence in the first run. Each network has its own error function: compare "
            "where the curves level off, not how low they go.",
        )
    if wording.leader(results, dataset):
        add(
            plots.plot_quality_time,
            "Quality against time. Times leave out kernel compilation.",
            legend_width=0.5 + 0.08 * min(max(map(len, methods)), plots.LONGEST_NAME),
        )

    grouped = {name for names in _METRIC_GROUPS.values() for name in names}
    added = [name for name in results.metrics if name not in grouped]
    groups = {**_METRIC_GROUPS, "Added metrics": added, "Time": ("fit_time", "predict_time")}
    section.folded = {
        "All metrics and times": [
            tables.summary_table(results, dataset, names, name, methods)
            for name, names in groups.items()
            if names
        ],
        "Results for each label": tables.label_tables(results, dataset, methods),
    }
    return section


def _svg(
    draw: Callable[..., Any], height: float, legend_width: float = 0, tight: bool = False
) -> Markup:
    """Sizes are in inches. The margins are fixed, as a layout engine would draw it all twice."""
    width = _WIDTH + legend_width
    buffer = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(width, height))
        draw(ax=figure.add_axes((0.9 / width, 0.12, (_WIDTH - 1.1) / width, 0.85)))
        figure.savefig(
            buffer, format="svg", metadata=_NO_METADATA, bbox_inches="tight" if tight else None
        )
    document = buffer.getvalue()
    return Markup(document[document.index("<svg") :])
