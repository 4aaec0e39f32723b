"""A result against its swept keys: as lines along one, as a map over two, and candidates."""

import math
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import NDArray

from oamlink.core.errors import InputError
from oamlink.core.units import unit_for
from oamlink.core.variables import attributes, key_in_words
from oamlink.plot import parts
from oamlink.plot.fitting import name_ticks
from oamlink.plot.parts import curves, line, longest_first
from oamlink.plot.style import (
    COLORS,
    LEAST_DB,
    MATRIX_MAP,
    Legend,
    Look,
    axes_or_new,
    bound_db,
    color_bar,
    finish,
    label_of,
    level,
    mark,
    plain,
    power_of_ten,
    typeset,
)
from oamlink.study.scenario.axes import Axis
from oamlink.study.selection import axes_of, candidate_axes_of, has, needed_dbm, worst

# What belongs to a whole link in time: its label, and the factor from the variable's own unit.
LINK_IN_TIME = {
    "operating_dbm": ("launch (dBm)", 1),
    "link_time_outage": ("outage (% of time)", 100),
    "link_burst_rate": ("bursts a second", 1),
    "link_burst_duration": ("mean burst (ms)", 1e3),
    "link_longest_burst": ("longest burst (ms)", 1e3),
    "interleaver_time": ("interleaver (ms)", 1e3),
    "interleaver_bits": ("interleaver (Mbit a port)", 1e-6),
    "mimo_update_rate": ("MIMO updates a second", 1),
}
_LEAST_SPAN = 0.1  # dB or %, on a y axis: a flat curve must not show its rounding
_NEVER = "no power suffices"
_IN_TIME = ("link_time_outage", "link_burst_duration", "interleaver_time", "mimo_update_rate")
_QUANTITIES = (
    "launch_dbm",
    "loss_db",
    "crosstalk_db",
    "sensitivity_dbm",
    "purity",
    "yield",
    *_IN_TIME,
)


def sweep(
    result: xr.Dataset,
    ax: Axes | None = None,
    *,
    quantity: str = "launch_dbm",
    along: str | None = None,
    each_port: bool = False,
) -> Axes:
    """Draw the worst port against one swept key, with a curve for each value of a second.

    Of more than eight such values, an even choice is drawn, and any further key is at its first
    value. Where there is no crosstalk, a triangle marks a bound. A cross at the top marks a point
    where no power reaches the threshold. Bars are 95% intervals, and end in an arrow where they
    have no upper limit.

    Parameters
    ----------
    result : xarray.Dataset
        What `oamlink.run` or `oamlink.load_result` returns, whole or narrowed with `.sel`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one column wide.
    quantity : {"launch_dbm", "loss_db", "crosstalk_db", "sensitivity_dbm", "purity", "yield"}
        The y axis. Where the link fades, the worst port's launch power is for the availability.
        A link in time also has "link_time_outage", "link_burst_duration", "interleaver_time" and
        "mimo_update_rate".
    along : str, optional
        The swept key on the x axis. By default it is the numeric key with the most values.
    each_port : bool
        Draw every port in place of the worst, with the other keys at their first values.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import oamlink
    >>> tilts = {"path.tilt": ["0 urad", "20 urad", "40 urad"]}
    >>> result = oamlink.run(oamlink.Scenario(compare=["modes"], sweep=tilts))
    >>> oamlink.plot.sweep(result, quantity="crosstalk_db").get_xlabel()
    'tilt (µrad)'
    """
    data, label = _values(result, quantity, each_port)
    axes = {axis.key: axis for axis in longest_first(result)}
    axis = parts.choose("along", along or next(iter(axes)), axes)
    others = [other for other in axes.values() if other is not axis]
    if each_port and "port" in data.dims:
        data, where = parts.at_first(data, others)
        groups = parts.each_port(data)
    else:
        data, where, groups = parts.each_value(data, others)
    found, title, legend = curves(data, "value", groups, where, marked=True)
    ax, bound = axes_or_new(ax), bound_db(data["value"].values)
    x, x_label = _place(ax, axis)
    for one, look in found:
        legend |= _trace(ax, x, one["value"].values, look, bound, joined=bool(axis.numbers))
        if "low" in one:
            _intervals(ax, x, *(one[name].values for name in ("low", "value", "high")), look=look)
    if "low" in data and _NEVER in legend:  # the draws may be too few to say
        legend["no power is shown to suffice"] = legend.pop(_NEVER)
    if not np.isfinite(data["value"]).any():
        ax.set_yticks([bound] if quantity == "crosstalk_db" else [])
    elif quantity not in _IN_TIME and np.ptp(limits := ax.get_ylim()) < _LEAST_SPAN:
        ax.set_ylim(np.mean(limits) - _LEAST_SPAN / 2, np.mean(limits) + _LEAST_SPAN / 2)
    return finish(ax, x_label, label, title, legend)


def sweep_map(result: xr.Dataset, ax: Axes | None = None, *, quantity: str = "launch_dbm") -> Axes:
    """Draw one variant's worst port over the two swept keys that have the most values.

    Any further key is at its first value. A cell is blank where no power reaches the threshold.

    Parameters
    ----------
    result : xarray.Dataset
        What `oamlink.run` or `oamlink.load_result` returns, whole or narrowed with `.sel`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one column wide.
    quantity : {"launch_dbm", "loss_db", "crosstalk_db", "sensitivity_dbm", "purity", "yield"}
        What the colours show. A link in time has the further ones of `sweep`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import oamlink
    >>> keys = {"path.tilt": ["0 urad", "20 urad", "40 urad"], "path.offset": ["0 mm", "1 mm"]}
    >>> result = oamlink.run(oamlink.Scenario(compare=["modes"], sweep=keys))
    >>> ax = oamlink.plot.sweep_map(result, quantity="loss_db")
    """
    data, label = _values(result, quantity, each_port=False)
    if len(axes := longest_first(result)) < 2:
        raise InputError(f"a map needs two swept keys, and only {axes[0].key} is: use plot.sweep")
    across, up, *others = axes
    part, title = parts.last_variant(*parts.at_first(data, others), "value")
    ax, values = axes_or_new(ax), part["value"].transpose(up.key, across.key).values
    (rows, y_label), (columns, x_label) = _cells(ax, "y", up), _cells(ax, "x", across)
    is_bound = values <= LEAST_DB
    shown = np.where(is_bound, bound_db(values), values)[np.ix_(rows, columns)]
    image = ax.imshow(shown, MATRIX_MAP, aspect="auto", origin="lower", interpolation="none")
    color_bar(ax, image, label, extend="min" if is_bound.any() else "neither")
    return finish(ax, x_label, y_label, title, grid=False)


def candidates(result: xr.Dataset, ax: Axes | None = None, *, key: str | None = None) -> Axes:
    """Draw the ports' mean crosstalk under one impairment of `[candidates]`, and the measured mean.

    Parameters
    ----------
    result : xarray.Dataset
        What `oamlink.run` or `oamlink.load_result` returns, whole or narrowed with `.sel`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one column wide.
    key : str, optional
        The impairment's key, such as "path.tilt". By default it is the first.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import oamlink
    >>> trials = {"crosstalk": ["-20 dB"] * 4, "amounts": {"path.tilt": ["20 urad", "60 urad"]}}
    >>> result = oamlink.run(oamlink.Scenario(compare=["modes"], candidates=trials))
    >>> ax = oamlink.plot.candidates(result, key="path.tilt")
    """
    parts.require(result, "scan_crosstalk_db", "give the scenario a [candidates] table")
    kept = np.atleast_1d(result["impairment"])
    axes = {axis.key: axis for axis in candidate_axes_of(result) if axis.key in kept}
    axis = parts.choose("key", key or kept[0], axes)
    one = result.sel(impairment=axis.key) if "impairment" in result.dims else result
    ax, scan = axes_or_new(ax), one["scan_crosstalk_db"].values[: len(axis.values)]
    x, label = _place(ax, axis)
    look = {"color": COLORS[0], "ls": "-", "marker": "o"}
    legend = _trace(ax, x, scan, look, bound_db(scan), joined=True)
    legend |= level(ax, one["measured_mean_db"].item(), "measured")
    return finish(ax, label, label_of("scan_crosstalk_db"), legend=legend)


def _values(result: xr.Dataset, quantity: str, each_port: bool) -> tuple[xr.Dataset, str]:
    """A quantity as `value`, with `low` and `high` if it has an interval, and its label."""
    parts.choose("quantity", quantity, dict.fromkeys(_QUANTITIES))
    parts.require(result, "loss_db")
    if not axes_of(result):
        raise InputError(
            "this result has no swept key to draw against: give the scenario a [sweep]"
        )
    if quantity not in result:
        parts.require(result, quantity, "choose another quantity")
    if quantity in _IN_TIME:
        label, factor = LINK_IN_TIME[quantity]
        return xr.Dataset({"value": factor * result[quantity]}), label
    label, interval = label_of(quantity), {}
    if quantity == "yield":
        value, interval = result["yield"], {end: f"yield_{end}" for end in ("low", "high")}
    elif each_port:
        value = result[quantity].fillna(math.inf).where(result["loss_db"].notnull())
    elif quantity != "launch_dbm":
        value, label = worst(result, quantity), f"worst {label}"
    else:
        value = needed_dbm(result)
        if has(result, "availability"):
            label = "launch power for the availability (dBm)"
            interval = {end: f"link_launch_{end}_dbm" for end in ("low", "high")}
    data = xr.Dataset({"value": value} | {end: result[name] for end, name in interval.items()})
    return (100 * data, f"{label} (%)") if quantity in ("purity", "yield") else (data, label)


def _trace(ax: Axes, x: Any, y: Any, look: Look, bound: float, joined: bool) -> Legend:
    """Values as open marks, no crosstalk as a bound, and infinities as crosses at the top."""
    x, y = x[np.argsort(x)], y[np.argsort(x)]
    none, never, legend = y <= LEAST_DB, y == math.inf, Legend()
    marks = mark(look["marker"], look["color"]) | {"ls": look["ls"] if joined else "none"}
    line(ax, x, np.where(none | never, np.nan, y), {}, **marks)
    if none.any():
        ax.plot(x[none], np.full(none.sum(), bound), **mark("v", look["color"]))
        legend[f"under {typeset(f'{bound:g}')} dB"] = mark("v")
    if never.any():
        on_top: Look = {"transform": ax.get_xaxis_transform(), "clip_on": False}
        ax.plot(x[never], np.ones(never.sum()), **mark("x", look["color"]), **on_top)
        legend[_NEVER] = mark("x")
    return legend


def _intervals(ax: Axes, x: Any, low: Any, value: Any, high: Any, *, look: Look) -> None:
    x, low, value, high = (column[np.isfinite(value)] for column in (x, low, value, high))
    bounded = np.isfinite(high)
    top = np.where(bounded, high, 2 * value - low)
    ax.vlines(x, low, top, color=look["color"], lw=0.7)
    ax.plot(x[~bounded], top[~bounded], **mark("^", look["color"]))


def _place(ax: Axes, axis: Axis) -> tuple[NDArray[Any], str]:
    """Scale the x axis for a key, and return where its values lie, and its label."""
    numbers = np.array(axis.numbers or [math.inf], float)
    if not np.isfinite(numbers).all():
        labels = [plain(typeset(label)) for label in axis.labels]
        name_ticks(ax, "x", labels)
        ax.set_xlim(-0.5, len(labels) - 0.5)
        return np.arange(len(labels)), key_in_words(axis.key)
    steps = np.diff(np.sort(numbers))
    if 0 < 20 * numbers.min() < numbers.max() and steps.max() > 5 * steps.min():
        ax.set_xscale("log")
        return _in_one_unit(axis)
    whole = isinstance(axis.values[0], int)
    ax.locator_params("x", integer=whole)
    values, label = _in_one_unit(axis)
    if not 0 < (largest := abs(values).max()) < 1e-4:
        return values, label
    # matplotlib would print this factor over the end of the label.
    factor = 10.0 ** math.floor(math.log10(largest))
    return values / factor, f"{label}\nin units of {power_of_ten(factor)}"


def _in_one_unit(axis: Axis) -> tuple[NDArray[Any], str]:
    """A numeric key's values in a unit that suits them all, and a label that names it."""
    numbers, words = np.array(axis.numbers, float), key_in_words(axis.key)
    if not axis.kind:
        return numbers, label_of(axis.key) if attributes(axis.key) else words
    unit, size = unit_for(abs(numbers[np.isfinite(numbers)]).max(initial=0), axis.kind)
    return numbers / size, f"{words} ({typeset(f' {unit}').strip()})"


def _cells(ax: Axes, side: Literal["x", "y"], axis: Axis) -> tuple[NDArray[Any], str]:
    """Tick one side of a map, a cell to each value, and return the values' order and a label."""
    order, texts, label = np.arange(len(axis.values)), axis.labels, key_in_words(axis.key)
    if axis.numbers:
        numbers, label = _in_one_unit(axis)
        order, texts = np.argsort(numbers), [f"{number:.4g}" for number in numbers]
    ticks = np.arange(len(order))[:: math.ceil(len(order) / 5)]
    name_ticks(ax, side, [plain(typeset(texts[index])) for index in order[ticks]], ticks)
    return order, label
