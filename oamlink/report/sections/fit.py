"""The part of a report on a fit: its figures, its table of measurements and its assumptions."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from oamlink.plot.diagnosis import faults, mending
from oamlink.plot.readings import grating_fit
from oamlink.report.style import Plot, side_by_side
from oamlink.report.table import ReportTable, tables_with_rows
from oamlink.study.selection import settings_of

_MOST_GRATINGS = 12


def _gratings(result: xr.Dataset) -> Figure:
    numbers = range(min(int(result["reading_grating"].max()) + 1, _MOST_GRATINGS))
    return side_by_side(*(partial(grating_fit, grating=number) for number in numbers))(result)


PLOTS = (
    Plot(
        "faults",
        "Each fitted key within its range, and what the worst port would gain if that key alone "
        "went back to its designed value. A fault that partly makes up for another gains less "
        "than nothing.",
        side_by_side(faults, mending),
        ("fit_value",),
    ),
    Plot(
        "test_gratings",
        f"The readings of each test grating, up to {_MOST_GRATINGS}, beside those of the designed "
        "and of the fitted process. Unless the readings are calibrated, both are scaled to their "
        "level.",
        _gratings,
        ("reading_measured",),
    ),
)


def tables(result: xr.Dataset) -> list[ReportTable]:
    """How far each measurement is missed, before the fit and after it."""
    note = (
        "RMS, once the instruments' own unknowns are allowed for. The miss of a field or a complex "
        "matrix is the change that it would make to the brightest reading."
    )
    return tables_with_rows(result, ("Misses of the readings (dB)", _rows, note))


def assumptions(result: xr.Dataset) -> list[str]:
    """What the intervals take for granted."""
    if "fit_value" not in result:
        return []
    instruments = (
        "The readings are those of the optics alone."
        if settings_of(result)["fit"].get("calibrated")
        else "Each fibre has an unknown loss and phase, a camera an unknown place and focus, and a "
        "test grating an unknown level, which the fitted link's figures leave out."
    )
    return [
        "The fit's intervals hold if the bench has no other fault that matters, and each key lies "
        f"within its range. {instruments}"
    ]


def _rows(result: xr.Dataset) -> Iterator[dict[str, Any]]:
    for name in result["measurement"].values if "measurement" in result.dims else ():
        one = result.sel(measurement=name)
        states = ("designed", "fitted")
        yield {"measurement": name} | {f"as {s}": one[f"measurement_{s}_db"].item() for s in states}
