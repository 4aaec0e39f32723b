"""The readings of a test grating, beside those of the designed and of the fitted process."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from oamlink.core.units import unit_for
from oamlink.plot import parts
from oamlink.plot.style import COLORS, GREY, Legend, Look, axes_or_new, finish, mark, typeset

_LIGHT = ("wavelength", "incidence", "order", "polarization")
_POWERS: dict[str, Look] = {
    "measured": mark("o"),
    "fitted": {"color": GREY, "ls": "-"},
    "designed": {"color": GREY, "ls": ":"},
}
_NAMES = {"incidence": "{:g}°", "order": "order {}", "polarization": "{}"}


def grating_fit(result: xr.Dataset, ax: Axes | None = None, grating: int = 0) -> Axes:
    """Draw a test grating's measured efficiencies, beside the designed and the fitted ones.

    They stand against the wavelength, or else the incidence, or else the order. Unless
    `fit.calibrated`, both predictions are scaled to the readings' level.

    Parameters
    ----------
    result : xarray.Dataset
        What `oamlink.run` or `oamlink.load_result` returns, whole or narrowed with `.sel`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one column wide.
    grating : int
        Its number, counted from 0 in the scenario's order.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import oamlink
    >>> from pathlib import Path
    >>> _ = Path("array.csv").write_text("wavelength (nm),R\\n1300,0.84\\n1550,0.90\\n1800,0.93")
    >>> grating = {"file": "array.csv", "length": "380 nm", "width": "300 nm"}
    >>> scenario = oamlink.Scenario(
    ...     compare=["designed"],
    ...     metasurface={"atoms": 96, "waist": "19 um", "levels": 4, "model": "local"},
    ...     measured={"grating": [grating]},
    ...     fit={"fabrication.size_bias": {"from": "-9 nm", "to": "9 nm"}, "starts": 1},
    ... )
    >>> ax = oamlink.plot.grating_fit(oamlink.run(scenario))
    """
    parts.require(result, "reading_measured", "give [fit] a [[measured.grating]]")
    tables = _tables(result)
    table, ax = parts.choose("grating", grating, tables), axes_or_new(ax)
    # The gratings of one result share their colours, and so can share a legend.
    names = list(dict.fromkeys(name for one in tables.values() for name in one["curve"]))
    x, label = _along(table)
    legend: Legend = dict(_POWERS)
    for name, curve in table.assign(x=x).sort_values("x").groupby("curve"):
        color = COLORS[names.index(name) % len(COLORS)]
        for power, look in _POWERS.items():
            colored: Look = look | {"color": color}
            ax.plot(curve["x"], 100 * curve[power], **colored)
        if name and len(names) <= len(COLORS):
            legend[str(name)] = {"color": color, "lw": 4}
    if label == "order":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    title = f"grating {grating}" if len(tables) > 1 else ""
    return finish(ax, label, "efficiency (%)", title, legend)


def _tables(result: xr.Dataset) -> dict[Any, pd.DataFrame]:
    """The readings of each grating, with the name of the curve that each lies on."""
    columns = ("grating", *_LIGHT, *_POWERS)
    every = pd.DataFrame({name: np.ravel(result[f"reading_{name}"]) for name in columns})
    every["incidence"] = np.degrees(every["incidence"]).round(6)
    found = {}
    for number, table in every.groupby("grating"):
        told = [name for name in _NAMES if name != _swept(table) and table[name].nunique() > 1]
        curves = [
            ", ".join(typeset(_NAMES[name].format(row[name])) for name in told)
            for row in table.to_dict("records")
        ]
        found[number] = table.assign(curve=curves)
    return found


def _swept(table: pd.DataFrame) -> str:
    return next((name for name in _LIGHT[:2] if table[name].nunique() > 1), "order")


def _along(table: pd.DataFrame) -> tuple[pd.Series, str]:
    """The readings' places on the x axis, and its label."""
    name = _swept(table)
    if name != "wavelength":
        return table[name], "incidence (deg)" if name == "incidence" else name
    unit, size = unit_for(table[name].min(), "length")
    return table[name] / size, f"wavelength ({typeset(f' {unit}').strip()})"
