"""The figure and table of a trained U-net, from `review_unet`."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from oamlink.plot.style import COLORS
from oamlink.report.style import Plot, new_figure
from oamlink.report.table import ReportTable

PAPER_MSE = 0.02  # what Jing et al. report


def draw_training(review: xr.Dataset) -> Figure:
    figure, ((loss, phase_x), (phase_y, efficiency)) = new_figure(2, 2, height=4.8)
    _draw_loss(loss, review)
    power = "Reflectance" if review.attrs["mode"] == "reflection" else "Transmittance"
    panels = (
        (phase_x, "(b)", "Phase, x-polarised (rad)", (-3.4, 3.4)),
        (phase_y, "(c)", "Phase, y-polarised (rad)", (-3.4, 3.4)),
        (efficiency, "(d)", f"{power}, co-polarised", (0, 1.02)),
    )
    wavelength = review["wavelength"] * 1e9
    for output, (axes, letter, label, limits) in enumerate(panels):
        for example, color in zip(review["example"].values, COLORS, strict=False):
            atom = review.sel(example=example).isel(output=output)
            axes.plot(wavelength, atom["solved"], "-_", color=color, label=_label(atom))
            axes.plot(wavelength, atom["predicted"], "o", color=color, markerfacecolor="none")
        axes.set(xlabel="Wavelength (nm)", ylabel=label, ylim=limits)
        axes.set_title(f"{letter} Solved (lines) and U-net (circles)", loc="left")
    figure.legend(*efficiency.get_legend_handles_labels(), loc="outside lower right", ncols=2)
    return figure


def _draw_loss(axes: Any, review: xr.Dataset) -> None:
    for name, label, color, line in (
        ("held_out_paper_mse", "the paper's outputs, held out", COLORS[6], "-"),
        ("held_out_loss", "Jones entries, held out", COLORS[2], "-"),
        ("training_loss", "Jones entries, training", COLORS[3], "--"),
    ):
        axes.semilogy(review["iteration"], review[name], line, color=color, label=label)
    axes.axhline(PAPER_MSE, color=COLORS[7], linestyle=":", label="reported by Jing et al.")
    axes.set(xlabel="Iteration", ylabel="Mean squared error", ylim=(None, 30))
    axes.set_title("(a) Training", loc="left")
    axes.legend(loc="upper right", labelspacing=0.2)


def _label(atom: xr.Dataset) -> str:
    sides = (f"{float(atom[side]) * 1e9:.0f}" for side in ("length", "width") if side in atom)
    angle = np.degrees(float(atom["angle"]))
    return f"{atom['example'].item()}: {' × '.join(sides)} nm, {angle:.0f}°"


PLOTS = (
    Plot(
        "unet-training",
        "The U-net's error during training, and its predicted spectra against the solved ones for "
        "the held-out atoms with the median and with the worst error.",
        draw_training,
    ),
)


def verdict(review: xr.Dataset) -> str:
    """The report's first line."""
    errors = review.sel(model="U-net").isel(test=0)
    return (
        f"On held-out samples the U-net's MSE of the paper's outputs is {errors['paper_mse']:.2g}, "
        f"and its Jones entries are off by {errors['rms_error']:.4f} (complex RMS)."
    )


def tables(review: xr.Dataset) -> list[ReportTable]:
    """Each model's error on each test."""
    rows = review[["test_atoms", "paper_mse", "rms_error"]].to_dataframe(["test", "model"])
    rows = rows.reset_index()
    frame = pd.DataFrame(
        {
            "test": rows["test"],
            "atoms": rows["test_atoms"],
            "model": rows["model"],
            "MSE of the paper's outputs": rows["paper_mse"],
            "complex RMS": rows["rms_error"],
        }
    )
    note = (
        f"Every model was given the same {review.attrs['samples']:,} samples. The paper's outputs "
        "are two phase spectra (radians, compared round the circle) and the co-polarised "
        "efficiency, averaged over x and y."
    )
    formats = {"MSE of the paper's outputs": ".2g", "complex RMS": ".4f"}
    return [ReportTable("The U-net beside other models", frame, note, formats)]
