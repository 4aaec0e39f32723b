"""The figures and tables of a trained cell, from `Training.review`."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from oamlink.core.units import show
from oamlink.plot.style import COLORS, LINES, MATRIX_MAP, PHASE_MAP
from oamlink.report.style import Plot, new_figure
from oamlink.report.table import ReportTable

_PHASE_TICKS = [-180, -90, 0, 90, 180]


def draw_response(review: xr.Dataset) -> Figure:
    figure, ((phase, power, plane),) = new_figure(1, 3, height=2.3)
    figure.set_layout_engine("constrained", wspace=0.06)
    xx, sizes = review["xx"].values, (review["length"] * 1e9, review["width"] * 1e9)
    for axes, values, colors, (low, high), title in (
        (phase, np.angle(xx, deg=True), PHASE_MAP, (-180, 180), "Phase (deg)"),
        (power, np.abs(xx) ** 2, MATRIX_MAP, (0, 1), "Efficiency"),
    ):
        if len(values) == 1:  # one size; or many, for which the root of the area stands
            axes.plot(sizes[0], values[0], ".", ms=2)
            axes.set(xlabel="Size (nm)", ylabel=title, ylim=(low, 1.02 * high), box_aspect=1)
            continue
        mesh = axes.pcolormesh(*sizes, values, cmap=colors, vmin=low, vmax=high, rasterized=True)
        axes.set(xlabel="Length (nm)", ylabel="Width (nm)", title=title, box_aspect=1)
        figure.colorbar(mesh, ticks=np.linspace(low, high, 5), shrink=0.8)
    plane.plot(np.angle(xx.ravel(), deg=True), np.abs(xx.ravel()) ** 2, ".", ms=1, rasterized=True)
    plane.set(xlabel="Phase (deg)", ylabel="Efficiency", xticks=_PHASE_TICKS, box_aspect=1)
    plane.set(xlim=(-180, 180), ylim=(0, 1.02), title=f"All atoms, {_shown(review)}")
    return figure


def draw_band(review: xr.Dataset) -> Figure:
    figure, ((coverage, power),) = new_figure(1, 2, height=2.3)
    wavelength = review["wavelength"] * 1e9
    coverage.plot(wavelength, np.degrees(review["phase_coverage"]), "o-")
    coverage.set(ylabel="Phase coverage (deg)", ylim=(0, 370), yticks=range(0, 361, 90))
    for name, line in zip(("median", "least"), LINES, strict=False):
        power.plot(wavelength, review[f"{name}_efficiency"], marker="o", ls=line, label=name)
    power.set(ylabel="Efficiency", ylim=(0, 1.02))
    power.legend()
    for axes in (coverage, power):
        axes.set(xlabel="Wavelength (nm)")
        axes.grid()
    return figure


def draw_errors(review: xr.Dataset) -> Figure:
    figure, ((share, phase, power),) = new_figure(1, 3, height=2.4)
    errors = abs(review["predicted"] - review["solved"]).max(("out", "in"))
    for model, line in zip(errors["model"].values, LINES, strict=False):
        values = np.maximum(errors.sel(model=model).values.ravel(), 1e-6)
        share.ecdf(values, ls=line, label=model, compress=True)
    share.set(xscale="log", xlabel="Error of the worst Jones entry", ylabel="Share of tests below")
    share.legend(loc="upper left")
    ranked = np.argsort(errors.sel(model="surrogate").mean("test_wavelength").values)
    for rank, name, color in ((len(ranked) // 2, "median", COLORS[0]), (-1, "worst", COLORS[1])):
        atom = review.isel(atom=ranked[rank], out=0, model=0).isel({"in": 0})
        wavelength = atom["test_wavelength"] * 1e9
        for xx, style in ((atom["solved"], "o"), (atom["predicted"], "-_")):
            turned = np.angle(xx / atom["solved"]) + np.unwrap(np.angle(atom["solved"]))
            label = f"{name} atom" if style == "o" else None
            phase.plot(wavelength, np.degrees(turned), style, color=color)
            power.plot(wavelength, abs(xx) ** 2, style, color=color, label=label)
    phase.set(xlabel="Wavelength (nm)", ylabel="Phase of xx (deg)")
    power.set(xlabel="Wavelength (nm)", ylabel="Power in xx", ylim=(0, 1.02))
    power.legend()
    return figure


PLOTS = (
    Plot(
        "cell-response",
        "Unrotated atoms under x-polarised light: phase and co-polarised efficiency against size, "
        "and against each other. Phases with no dot are out of the cell's reach.",
        draw_response,
    ),
    Plot(
        "cell-band",
        "Phase coverage and co-polarised efficiency of the unrotated atoms across the band.",
        draw_band,
    ),
    Plot(
        "cell-errors",
        "Errors of the surrogate and of plain interpolation, and the surrogate (lines) against the "
        "solved values (dots) for its median and its worst test atom.",
        draw_errors,
    ),
)


def verdict(review: xr.Dataset) -> str:
    """The report's first line."""
    error = review["rms_error"].sel(model="surrogate").item()
    tests = "atoms that it never saw" if review.attrs["held_out"] else "the library's own samples"
    return f"The surrogate's Jones entries are off by {error:.4f} (complex RMS) on {tests}."


def tables(review: xr.Dataset) -> list[ReportTable]:
    """Accuracy first, then what the cell reaches at the ends of its band and in between."""
    tests = f"{review.sizes['atom']} atoms at {review.sizes['test_wavelength']} wavelengths"
    held_out = review.attrs["held_out"]
    accuracy = pd.DataFrame(
        {"model": review["model"].values}
        | {
            title: review[f"{title.lower()}_error"].values.astype(float)
            for title in ("RMS", "median", "largest")
        }
    )
    ends = [*review["wavelength"].values[[0, -1]], float(review["shown_wavelength"])]
    rows = review.sel(wavelength=np.unique(ends), method="nearest").drop_duplicates("wavelength")
    reach = pd.DataFrame(
        {
            "wavelength": [show(value, "length") for value in rows["wavelength"].values],
            "phase coverage (deg)": np.degrees(rows["phase_coverage"].values).round().astype(int),
            "median efficiency": rows["median_efficiency"].values,
            "least efficiency": rows["least_efficiency"].values,
        }
    )
    return [
        ReportTable(
            "Held-out error" if held_out else "Error on the library's own samples",
            accuracy,
            f"Complex Jones entries of {tests}"
            + (", random and off every grid." if held_out else ": nothing was held out.")
            + f" The library has {review.attrs['samples']:,} atoms ({review.attrs['origin']}).",
            dict.fromkeys(accuracy.columns, ".4f"),
        ),
        ReportTable(
            "Phase coverage and efficiency",
            reach,
            "Unrotated atoms on the fabrication grid, co-polarised. Coverage is a full turn less "
            "the widest gap, among atoms with at least half the best efficiency.",
        ),
    ]


def _shown(review: xr.Dataset) -> str:
    return show(float(review["shown_wavelength"]), "length")
