"""Draw a row against prototypes' boxes."""

import textwrap

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from skml_ext._core.types import Array

_BAND = 0.76
_SHARES = {"tfidf": "Share of the row's tf-idf", "shares": "Share of the row's sum"}
_POSITIONS = {"ranks": "Rank among the training rows", **_SHARES}


def draw_boxes(
    title: str,
    features: list[str],
    row: Array,
    boxes: dict[str, Array],
    scaling: str,
    ax: Axes | None,
) -> Axes:
    """A band per feature, with a bar for each box's interval and a black line for the row."""
    if ax is None:
        height = 1.6 + 0.42 * len(features) + 0.25 * len(boxes)
        ax = plt.subplots(figsize=(9, height), layout="constrained")[1]
    bands, thickness = np.arange(len(features)), _BAND / len(boxes)
    handles = []
    for place, (low, high) in enumerate(boxes.values()):
        middle, colour = bands - _BAND / 2 + (place + 0.5) * thickness, f"C{place}"
        # The edge keeps a box that is a single point in sight.
        bars = ax.barh(middle, high - low, 0.6 * thickness, low, color=colour, ec=colour, lw=2)
        handles.append(bars)
    line = ax.vlines(row, bands - 0.46, bands + 0.46, color="black", linewidth=2, zorder=3)
    for band in bands[::2]:
        ax.axhspan(band - 0.5, band + 0.5, color="0.95", zorder=0)

    # Names are the user's text, never mathematics.
    ax.set_yticks(bands, features, parse_math=False)
    ax.set_title(textwrap.fill(title, 48, break_on_hyphens=False), loc="left", parse_math=False)
    drawn = np.append([*boxes.values()], row)
    least, most = (min(drawn.min(), 0), drawn.max() or 1) if scaling in _SHARES else (0, 1)
    margin = 0.02 * (most - least)
    ax.set(xlim=(least - margin, most + margin), ylim=(len(features) - 0.5, -0.5))
    ax.set_xlabel(_POSITIONS.get(scaling, "Position in the feature's training range"))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend = ax.legend(
        [line, *handles],
        ["this row", *(textwrap.fill(name, 64, break_on_hyphens=False) for name in boxes)],
        loc="upper left",
        bbox_to_anchor=(0, -1.3 / (len(features) + 1)),
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return ax
