"""Impairments that would each, alone, give a measured crosstalk."""

import math

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from oamlink.axes import Axis
from oamlink.core.units import show
from oamlink.report.style import COLORS, Plot, new_figure
from oamlink.report.sweeps import place
from oamlink.report.table import Table, port_labels
from oamlink.results import settings_of
from oamlink.scenario import Scenario

_COLUMNS = 4


def _axes(result: xr.Dataset) -> list[Axis]:
    amounts = settings_of(result)["candidates"]["amounts"]
    return [Axis.of(Scenario, key, tuple(values)) for key, values in amounts.items()]


def _amount(axis: Axis, amount: float) -> str:
    if math.isnan(amount):
        return "none in range"
    return show(amount, axis.kind, 3) if axis.kind else f"{amount:.3g}"


def _scans(result: xr.Dataset) -> Figure:
    axes, level = _axes(result), result["measured_mean_db"].item()
    rows = -(-len(axes) // _COLUMNS)
    figure, panels = new_figure(rows, min(len(axes), _COLUMNS), 1.8 * rows, sharey=True)
    for panel, axis in zip(panels.flat, axes, strict=False):
        one = result.sel(impairment=axis.key)
        panel.plot(place(panel, axis), one["scan_crosstalk_db"].values[: len(axis.values)], "o-")
        panel.axhline(level, color=COLORS[1], ls="--", lw=0.9)
        panel.set_title(_amount(axis, one["candidate_amount"].item()))
        panel.grid(True)
    for panel in panels.flat[len(axes) :]:
        panel.set_axis_off()
    figure.supylabel("mean crosstalk (dB)", fontsize="medium")
    return figure


def tables(result: xr.Dataset) -> list[Table]:
    if "candidate_amount" not in result:
        return []
    ports, measured = port_labels(result), result["measured_crosstalk_db"].values
    rows = [{"impairment": "measured", "amount": ""} | dict(zip(ports, measured, strict=True))]
    for axis in _axes(result):
        one = result.sel(impairment=axis.key)
        row = {"impairment": axis.key, "amount": _amount(axis, one["candidate_amount"].item())}
        if "candidate_crosstalk_db" in one:
            crosstalk = one["candidate_crosstalk_db"].values
            row |= dict(zip(ports, crosstalk, strict=True))
            row["RMS miss"] = np.sqrt(np.mean((crosstalk - measured) ** 2))
            row["worst loss"] = one["candidate_loss_db"].values.max()
        rows.append(row)
    note = (
        "Each port's crosstalk, in dB, at the amount that matches the measured mean. These are "
        "candidates, not a fit: one number is matched, and a real link has several faults at once."
    )
    return [Table("What would give the measured crosstalk", pd.DataFrame(rows), note)]


PLOTS = (
    Plot(
        "candidates",
        "The ports' mean crosstalk under each impairment alone, for the last variant. Dashed: the "
        "measured mean. Each title is the amount at which the two meet.",
        _scans,
        ("candidate_amount",),
    ),
)
