"""What every figure and table of a report shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from threading import RLock
from typing import Any

import matplotlib
import xarray as xr
from matplotlib.figure import Figure

from oamlink.core.files import atomic

# Okabe and Ito's palette, which survives colour blindness and grey print.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
LINES = ("-", "--", "-.", ":")
INTENSITY_MAP, PHASE_MAP, MATRIX_MAP = "inferno", "twilight", "viridis"
WIDTH = 7.2  # inches: two columns of a journal
_DRAWING = RLock()  # matplotlib's settings are global, and a dask worker may have threads
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLORS),
    "grid.alpha": 0.25,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "image.origin": "lower",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}


@dataclass(frozen=True)
class Plot:
    """A figure of the report, drawn when the result has every variable in `needs`."""

    name: str
    caption: str
    draw: Callable[[xr.Dataset], Figure]
    needs: tuple[str, ...] = ()


@contextmanager
def styled() -> Iterator[None]:
    """The report's look, for all that is drawn and saved inside the block."""
    with _DRAWING, matplotlib.rc_context(_STYLE):
        yield


def new_figure(
    rows: int = 1, columns: int = 1, height: float = 2.8, width: float = WIDTH, **options: Any
) -> tuple[Figure, Any]:
    """A figure, sized in inches, and its axes as a [row, column] array. No pyplot state."""
    figure = Figure(figsize=(width, height), layout=options.pop("layout", "constrained"))
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def figure_files(figure: Figure) -> dict[str, bytes]:
    """The figure as PNG and as PDF."""
    files = {"png": BytesIO(), "pdf": BytesIO()}
    for suffix, file in files.items():
        figure.savefig(file, format=suffix)
        figure.set_layout_engine("none")  # the first pass has placed everything
    return {suffix: file.getvalue() for suffix, file in files.items()}


def write_figure(files: dict[str, bytes], stem: Path) -> None:
    """Write `figure_files` as `stem`.png and `stem`.pdf."""
    for suffix, content in files.items():
        with atomic(f"{stem}.{suffix}") as scratch:
            scratch.write_bytes(content)


def save_figure(figure: Figure, stem: Path) -> None:
    """Write `stem`.png and `stem`.pdf."""
    write_figure(figure_files(figure), stem)


def plain(text: object) -> str:
    """Users' text as a label: matplotlib would read $...$ as mathematics and hide _names."""
    return "\u200b" * str(text).startswith("_") + str(text).replace("$", r"\$")
