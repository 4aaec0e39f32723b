"""The part of a report on eye safety."""

from collections.abc import Iterator
from typing import Any

import xarray as xr

from oamlink.plot.outdoors import exposure
from oamlink.report.style import Plot, side_by_side
from oamlink.report.table import ReportTable, tables_with_rows
from oamlink.study.link.eye_safety import STANDARD
from oamlink.study.selection import has, variants

PLOTS = (
    Plot(
        "exposure",
        "The peak irradiance of all ports together, with no loss on the way, at the launch power "
        "that the link needs or, if none serves, at 0 dBm.",
        side_by_side(exposure),
        ("irradiance",),
    ),
)
_COLUMNS = {
    "exposure_launch_dbm": "launch (dBm)",
    "peak_irradiance": "peak (W/m²)",
    "peak_distance": "at (m)",
    "exposure_limit": "limit (W/m²)",
    "hazard_distance": "safe beyond (m)",
    "eye_safe_launch_dbm": "safe everywhere up to (dBm)",
}


def tables(result: xr.Dataset) -> list[ReportTable]:
    """The light against the limit for the eye."""
    note = (
        f"Against the limit of {STANDARD} for a long look with the naked eye. This is an estimate "
        "for a design, and no certification."
    )
    formats = {_COLUMNS["peak_irradiance"]: ".3g"}
    return tables_with_rows(result, ("Eye safety", _rows, note), formats=formats)


def assumptions(result: xr.Dataset) -> list[str]:
    """What the judging of eye safety takes for granted."""
    if not has(result, "exposure_limit"):
        return []
    medium = "with the water taken away" if has(result, "scattering_db") else "in still air"
    return [
        f"Eye safety counts only the light that leaves the transmitter's lens, {medium}, and no "
        "binoculars, faults or open housings."
    ]


def _rows(result: xr.Dataset) -> Iterator[dict[str, Any]]:
    for name, part in variants(result, "exposure_limit"):
        present = {title: part[key].item() for key, title in _COLUMNS.items() if key in part}
        yield {"variant": name} | present
