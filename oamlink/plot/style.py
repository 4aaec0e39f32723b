"""The look that all figures share. It is set on each artist, never in matplotlib's settings."""

import math
import textwrap
from collections.abc import Collection
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.ticker import LogLocator, NullLocator
from numpy.typing import NDArray

from oamlink.core.variables import attributes

# Okabe and Ito's palette, which survives colour blindness and grey print.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
LINES, MARKERS = ("-", "--", "-.", ":"), "osDPhp*X"
INTENSITY_MAP, PHASE_MAP, MATRIX_MAP = "inferno", "twilight", "viridis"
COLUMN = 3.4  # inches: one column of a journal
TEXT, SMALL = 8, 7  # points
LEAST_DB = -100  # weaker crosstalk is rounding error, or none at all
GREY = "0.25"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

Look = dict[str, Any]  # properties of a matplotlib line
Legend = dict[str, Look]  # by label
_ENTRY: Look = {"lw": 1.1, "ms": 3.5}


def axes_or_new(ax: Axes | None, height: float = 2.9) -> Axes:
    """The given axes, or those of a new figure that is one column wide."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # slow to load, and a report never needs it

    return pyplot.subplots(figsize=(COLUMN, height), layout="constrained")[1]


def finish(
    ax: Axes, x: str, y: str, title: str = "", legend: Legend | None = None, grid: bool = True
) -> Axes:
    """Label the axes. The legend stands over them, where it cannot hide any data."""
    ax.set_xlabel(x, size=TEXT)
    ax.set_ylabel(textwrap.fill(y, 32), size=TEXT)
    ax.tick_params(labelsize=SMALL)
    if grid:
        ax.grid(True, alpha=0.25)
    inches = ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi
    title = textwrap.fill(plain(title), max(24, int(17 * inches)))
    if not legend:
        ax.set_title(title, size=TEXT)
        return ax
    earlier = ax.get_legend_handles_labels()[1]
    for label, look in legend.items():
        if plain(label) not in earlier:
            ax.plot([], [], label=plain(label), **_ENTRY | look)
    place: Look = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0.1}
    ax.legend(title=title, title_fontsize=TEXT, **place, **legend_layout(legend, inches))
    return ax


def legend_layout(labels: Collection[str], inches: float) -> dict[str, Any]:
    """The options of a legend with as few rows as fit in this width."""
    rows = next(
        (rows for rows in range(1, len(labels)) if _legend_inches(list(labels), rows) < inches),
        len(labels),
    )
    spacing = {"handlelength": 1.8, "handletextpad": 0.4, "columnspacing": 1, "labelspacing": 0.25}
    return {"ncols": math.ceil(len(labels) / rows), "fontsize": SMALL, "frameon": False} | spacing


def _legend_inches(labels: list[str], rows: int) -> float:
    columns = np.array_split([len(label) for label in labels], math.ceil(len(labels) / rows))
    return float(sum(0.52 * column.max() + 3 for column in columns) * SMALL / 72)


def color_bar(ax: Axes, image: ScalarMappable, label: str, **options: Any) -> Colorbar:
    """A colour bar beside `ax`."""
    bar = ax.figure.colorbar(image, ax=ax, **options)
    bar.set_label(label, size=TEXT)
    bar.ax.tick_params(labelsize=SMALL)
    return bar


def decades(ax: Axes, low: float, high: float) -> None:
    """A logarithmic y axis. Its labels are plain text, which is drawn much faster than formulas."""
    ax.set(yscale="log", ylim=(low, high))
    ax.yaxis.set_major_locator(LogLocator(numticks=10))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter(power_of_ten)


def power_of_ten(value: float, _position: float = 0) -> str:
    """The nearest power of ten, as plain text."""
    exponent = round(math.log10(value))
    return f"10{str(exponent).translate(_SUPERSCRIPTS)}" if exponent else "1"


def level(ax: Axes, height: float, label: str) -> Legend:
    """A dotted horizontal line, such as a threshold."""
    look: Look = {"color": "black", "ls": (0, (1, 2)), "lw": 0.8}
    ax.axhline(height, **look)
    return {label: look}


def mark(marker: str, color: str = GREY) -> Look:
    """Open marks with no line. Triangles are filled: they are bounds, and not values."""
    face = color if marker in "<>^v" else "none"
    return {"color": color, "ls": "none", "marker": marker, "mfc": face, "mew": 0.7, "ms": 3.5}


def bound_db(levels_db: NDArray[Any]) -> int:
    """Where to draw the bound of a port with no crosstalk: just under all the real values."""
    real = levels_db[np.isfinite(levels_db) & (levels_db > LEAST_DB)]
    return max(LEAST_DB, 10 * math.floor((real.min() - 3) / 10)) if real.size else LEAST_DB


def label_of(name: str) -> str:
    """A variable in words, with its unit."""
    found = attributes(name)
    return found["long_name"] + ("" if found["units"] == "1" else f" ({found['units']})")


def plain(text: object) -> str:
    """Users' text as a label: matplotlib would read $...$ as mathematics and hide _names."""
    escaped = str(text).replace(r"\$", "$").replace("$", r"\$")
    return f"\u200b{escaped}" if escaped.startswith("_") else escaped


def typeset(text: str) -> str:
    """A quantity such as "-20 urad" as it is printed, with a true minus sign and µ."""
    for unit in ("m", "rad", "s", "W"):
        text = text.replace(f" u{unit}", f" µ{unit}")
    return f"−{text[1:]}" if text.startswith("-") else text
