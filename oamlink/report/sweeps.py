"""Figures of a sweep, chosen by its axes: lines along a number, a map over two, else markers."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from oamlink.axes import Axis
from oamlink.core.units import unit_for
from oamlink.report.overview import needed_dbm, worst
from oamlink.report.style import COLORS, LINES, MATRIX_MAP, Plot, new_figure, plain
from oamlink.report.table import port_labels
from oamlink.results import axes_of

_MAX_CURVES = 8
_MARKERS = "osD^v<>P"


def plots(result: xr.Dataset) -> list[Plot]:
    """The figures that suit this result's axes."""
    axes = axes_of(result)
    if not axes:
        return []
    along, *others = _by_length(axes)
    held = f" Where more than {_MAX_CURVES} would crowd it, an even choice of values is drawn."
    chosen = [Plot("sweep", f"The worst port against {along.key}.{held * bool(others)}", _lines)]
    if others and along.numbers and others[0].numbers and len(others[0].values) > 2:
        caption = "The worst port over two keys; any further key is at its first value."
        chosen.append(Plot("sweep-map", f"{caption} Blank: the link never closes.", _maps))
    if not others and "charge" in result and result["charge"].ndim == 1:
        chosen.append(Plot("sweep-ports", f"Each port against {along.key}.", _ports))
    caption = f"The worst port's BER against launch power; the FEC threshold is dotted.{held}"
    return [*chosen, Plot("sweep-ber", caption, _ber)]


def _by_length(axes: list[Axis]) -> list[Axis]:
    return sorted(axes, key=lambda axis: (axis.numbers is None, -len(axis.values)))


def _metrics(result: xr.Dataset, axes: list[Axis]) -> dict[str, xr.DataArray]:
    """What is worth a panel: a sweep of the receiver alone leaves the optics flat."""
    launch = "launch power at threshold (dBm)"
    if "availability" in result:
        launch = "launch power for the availability (dBm)"
    electrical = all(axis.key.startswith(("transceiver", "ber")) for axis in axes)
    if electrical:
        found = {"sensitivity (dBm)": worst(result, "sensitivity_dbm")}
    else:
        found = {
            "loss (dB)": worst(result, "loss_db"),
            "crosstalk (dB)": worst(result, "crosstalk_db"),
        }
    found[launch] = needed_dbm(result)
    if "yield" in result:
        found["yield (%)"] = 100 * result["yield"]
    return {title: values.where(np.isfinite(values)) for title, values in found.items()}


def place(panel: Any, axis: Axis, which: str = "x") -> np.ndarray:
    """Label one side of a panel for `axis`, and return where its values lie."""
    side, numbers = getattr(panel, f"{which}axis"), np.array(axis.numbers or [math.inf], float)
    if not np.isfinite(numbers).all():
        positions = np.arange(len(axis.values))
        labels = [plain(label) for label in axis.labels]
        slant = {"rotation": 30, "ha": "right"} if len("".join(labels)) > 24 else {}
        side.set_ticks(positions, labels, **slant)
        side.set_label_text(axis.key)
        return positions
    unit, size = unit_for(abs(numbers).max(), axis.kind) if axis.kind else ("", 1.0)
    steps = np.diff(np.sort(numbers))
    if numbers.min() > 0 and len(steps) > 1 and steps.max() > 5 * steps.min():
        getattr(panel, f"set_{which}scale")("log")
    side.set_label_text(f"{axis.key} ({unit.replace('u', 'µ')})" if unit else axis.key)
    return numbers / size


def _curves(axes: list[Axis]) -> Iterator[tuple[str, str, dict[str, int]]]:
    """A label, a colour and an index for at most `_MAX_CURVES` combinations of these axes."""
    every = list(product(*(range(len(axis.values)) for axis in axes)))
    kept = np.unique(np.linspace(0, len(every) - 1, _MAX_CURVES).round().astype(int))
    for color, number in zip(COLORS, kept, strict=False):
        at = list(zip(axes, every[number], strict=True))
        label = ", ".join(f"{axis.key.split('.')[-1]} {axis.labels[i]}" for axis, i in at)
        yield label, color, {axis.key: index for axis, index in at}


def _legend(figure: Figure, colors: dict[str, str], variants: list[str]) -> None:
    handles = [Line2D([], [], color=color, label=plain(label)) for label, color in colors.items()]
    handles += [
        Line2D([], [], color="0.3", label=plain(name), **_look(index))
        for index, name in enumerate(variants)
    ]
    longest = max(len(handle.get_label()) for handle in handles)  # type: ignore[arg-type]
    figure.legend(handles=handles, loc="outside lower center", ncols=max(1, 130 // (longest + 9)))


def _look(variant: int) -> dict[str, Any]:
    return {"ls": LINES[variant % len(LINES)], "marker": _MARKERS[variant % len(_MARKERS)]}


def _trace(panel: Any, axis: Axis, values: xr.DataArray, color: str, variant: int) -> None:
    x = place(panel, axis)
    order, look = np.argsort(x), _look(variant) | ({} if axis.numbers else {"ls": "none"})
    panel.plot(x[order], values.values[order], color=color, mfc="none", **look)
    panel.grid(True)


def _lines(result: xr.Dataset) -> Figure:
    along, *others = axes = _by_length(axes_of(result))
    metrics, variants = _metrics(result, axes), list(result["variant"].values)
    figure, panels = new_figure(1, len(metrics), 3.0, sharex=True)
    colors = {}
    for panel, (title, values) in zip(panels[0], metrics.items(), strict=True):
        for (label, color, at), (index, name) in product(_curves(others), enumerate(variants)):
            shade = colors[label or name] = color if others else COLORS[index % len(COLORS)]
            curve = values.isel(variant=index, **at)
            _trace(panel, along, curve, shade, index * bool(others))
            bounds = _bounds(result, title)
            if bounds:
                low, high = (bound.isel(variant=index, **at).values for bound in bounds)
                panel.vlines(place(panel, along), low, high, color=shade, lw=0.7)
        panel.set_ylabel(title)
    _legend(figure, colors, variants if others else [])
    return figure


def _bounds(result: xr.Dataset, title: str) -> list[xr.DataArray]:
    """The 95% interval of a metric that comes from random draws."""
    if "availability" in title:
        return [result[f"link_launch_{end}_dbm"] for end in ("low", "high")]
    return [100 * result[f"yield_{end}"] for end in ("low", "high") if "yield" in title]


def _ports(result: xr.Dataset) -> Figure:
    (along,), variants = axes_of(result), list(result["variant"].values)
    titles = {
        "loss_db": "loss (dB)",
        "crosstalk_db": "crosstalk (dB)",
        "sensitivity_dbm": "sensitivity (dBm)",
    }
    figure, panels = new_figure(1, 3, 3.0, sharex=True)
    colors = dict(zip(port_labels(result), COLORS, strict=False))
    for panel, (name, title) in zip(panels[0], titles.items(), strict=True):
        for (port, color), index in product(enumerate(colors.values()), range(len(variants))):
            _trace(panel, along, result[name].isel(variant=index, port=port), color, index)
        panel.set_ylabel(title)
    _legend(figure, colors, variants)
    return figure


def _maps(result: xr.Dataset) -> Figure:
    across, up, *rest = axes = _by_length(axes_of(result))
    metrics, variants = _metrics(result, axes), result["variant"].values
    figure, panels = new_figure(len(variants), len(metrics), 0.6 + 1.9 * len(variants))
    for column, (title, values) in zip(panels.T, metrics.items(), strict=True):
        shown = values.isel({axis.key: 0 for axis in rest}).transpose("variant", up.key, across.key)
        limits = {"vmin": shown.min().item(), "vmax": shown.max().item()} if shown.count() else {}
        for panel, name, grid in zip(column, variants, shown.values, strict=True):
            x, y = place(panel, across), place(panel, up, "y")
            ordered = grid[np.ix_(np.argsort(y), np.argsort(x))]
            mesh = panel.pcolormesh(np.sort(x), np.sort(y), ordered, cmap=MATRIX_MAP, **limits)
            panel.set_title(plain(name))
        figure.colorbar(mesh, ax=column, location="bottom", label=title.replace(" power", ""))
    return figure


def _ber(result: xr.Dataset) -> Figure:
    variants, colors = list(result["variant"].values), {}
    figure, ((panel,),) = new_figure(height=3.6)
    for (label, color, at), index in product(_curves(axes_of(result)), range(len(variants))):
        point, colors[label] = result.isel(variant=index, **at), color
        launch, ber = worst_ber(point["launch_power_dbm"].values, point["ber"].values)
        panel.semilogy(launch, ber, color=color, markevery=4, mfc="none", **_look(index))
    for threshold in np.unique(result["threshold"]):
        panel.axhline(threshold, color="k", ls=":", lw=0.8)
    panel.set(xlabel="launch power per port (dBm)", ylabel="BER of the worst port")
    panel.set_ylim(min(1e-9, result["threshold"].min().item() / 100), 0.5)
    panel.grid(True)
    _legend(figure, colors, variants)
    return figure


def worst_ber(launch: np.ndarray, ber: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The highest of the curves `[port, power]`, at the launch powers of the lossiest port."""
    curves = [(x[x == x], y[x == x]) for x, y in zip(launch, ber, strict=True) if (x == x).any()]
    if not curves:
        return np.empty(0), np.empty(0)
    common = max((x for x, _ in curves), key=min)
    logs = [np.interp(common, x, np.log(np.maximum(y, 1e-300)), right=np.nan) for x, y in curves]
    return common, np.exp(np.nanmax(logs, axis=0))
