"""The report's account of an optimisation: its course, its gain, and what a design withstands."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from oamlink.core.units import show
from oamlink.plot.design import apertures, optimization, tolerance
from oamlink.report.style import Plot, side_by_side
from oamlink.report.table import ReportTable, tables_with_rows
from oamlink.study.evidence import shown_gap_db
from oamlink.study.selection import has, variants, worst
from oamlink.transceiver.ber.intervals import quantile_interval

_CREDIBLE_DEGREES = 25
_SHARE = 0.9  # of the draws, for the table's second column of each kind
_COURSE = [partial(optimization, quantity=name) for name in ("loss_db", "crosstalk_db", "purity")]


def _draw_apertures(result: xr.Dataset) -> Figure:
    """The losses and, if there are several, the gains over the first."""
    (first, _), *others = variants(result, "aperture_loss_db")
    gains = [partial(apertures, over=first)] if others else []
    return side_by_side(apertures, *gains)(result)


PLOTS = (
    Plot(
        "apertures",
        "The aligned link on other lenses. Every design stays as it was made for the diameter at "
        "the vertical line, so a wider lens may let in the other orders of a single surface. To "
        "design for each diameter, sweep telescope.diameter.",
        _draw_apertures,
        ("aperture_loss_db",),
    ),
    Plot(
        "tolerance",
        "Draws of metasurface.optimize.tolerance that no optimiser saw, judged with solved atoms. "
        "Every variant meets the same draws; a phase map with no atoms has no errors of size.",
        side_by_side(tolerance, partial(tolerance, quantity="crosstalk_db")),
        ("draw_loss_db",),
    ),
    Plot(
        "optimization",
        "The optimiser's own model at each step: two thirds on the atoms' phases, then a third on "
        "their sizes. It counts any estimate of what seams scatter, and a robust design shows its "
        "mean over new errors. All other figures are those of atoms snapped to the fabrication "
        "grid, and solved.",
        side_by_side(*_COURSE, height=2.5),
        ("history_loss_db",),
    ),
)


def tables(result: xr.Dataset) -> list[ReportTable]:
    """What each optimised design gains, and how every design does in unseen draws."""
    return tables_with_rows(
        result,
        (
            "Optimised designs",
            _designs,
            "A gain is the launch power saved at the FEC threshold, where the draws show one. The "
            "largest deflection is the angle of the steepest grating that any port needs, on any "
            "surface, for 99% of its coupled amplitude.",
        ),
        (
            "Unseen draws",
            _draws,
            f"The worst port of each draw: its median, and the level that {_SHARE:.0%} of the "
            "draws meet, with its 95% interval. A dash: too few draws to say.",
        ),
    )


def _designs(result: xr.Dataset) -> Iterator[dict[str, Any]]:
    designs = dict(variants(result, "deflection_deg"))
    others = [name for name in result["variant"].values if name not in designs]
    for name, one in designs.items():
        gaps = (shown_gap_db(result.sel(variant=other), one) for other in others)
        gains = [gap[0] if gap else math.nan for gap in gaps]
        yield {
            "variant": name,
            "surfaces": int(one["planes"]),
            "ports' waist": show(float(one["spot"]), "length", 3),
            "largest deflection (deg)": float(one["deflection_deg"]),
            "loss (dB)": float(worst(one, "loss_db")),
            "least purity as launched (%)": 100 * float(worst(one, "purity")),
            **{f"gain over {other} (dB)": gain for other, gain in zip(others, gains, strict=True)},
        }


def _draws(result: xr.Dataset) -> Iterator[dict[str, Any]]:
    for name, one in variants(result, "draw_loss_db"):
        row: dict[str, Any] = {"variant": name, "draws": one.sizes["draw"]}
        for kind in ("loss", "crosstalk"):
            drawn = one[f"draw_{kind}_db"].dropna("draw").values
            median, level = np.quantile(drawn, (0.5, _SHARE), method="higher").tolist()
            bound, low, high = map(float, quantile_interval(drawn, _SHARE))
            row[f"median {kind} (dB)"] = median
            row[f"{_SHARE:.0%} {kind} (dB)"] = level if bound < math.inf else math.nan
            row[f"{kind} from"], row[f"{kind} to"] = low, high
        yield row


def assumptions(result: xr.Dataset) -> list[str]:
    """What the optimiser takes for granted."""
    notes = []
    if has(result, "deflection_deg"):
        notes.append(
            "Optimised surfaces are designed for the aligned link, with no turbulence. "
            "Their crosstalk is that of this model with no errors, which a made device will have."
        )
    notes += [
        f"'{name}' turns light by up to {float(one['deflection_deg']):.0f} degrees, where the "
        "response of atoms in their own periodic array is a rough guide only."
        for name, one in variants(result, "deflection_deg")
        if one["deflection_deg"] > _CREDIBLE_DEGREES
    ]
    if "draw_loss_db" in result:
        judged = [name for name, _ in variants(result, "draw_loss_db")]
        notes += [
            f"'{name}' is not judged over the tolerance, which its cell's data do not cover."
            for name, _ in variants(result, "aperture_loss_db")
            if name not in judged
        ]
    return notes
