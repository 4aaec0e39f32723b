"""The report's account of the two models of a surface: side by side, and where they differ."""

from collections.abc import Iterator
from typing import Any

import xarray as xr

from oamlink.plot.full_wave import model_difference
from oamlink.report.style import Plot, for_each_variant
from oamlink.report.table import ReportTable, tables_with_rows
from oamlink.study.selection import port_labels, variants

PLOTS = (
    Plot(
        "model-difference",
        "Where the light that leaves a surface differs between the full-wave solve and the local "
        "model, over all ports. Of several surfaces, the one that differs most is shown.",
        for_each_variant(model_difference, having="model_difference"),
        ("model_difference",),
    ),
)


def tables(result: xr.Dataset) -> list[ReportTable]:
    """The link by both models, and the account of its power."""
    return tables_with_rows(
        result,
        (
            "The two models side by side",
            _side_by_side,
            "For the aligned, steady link, with no random errors. The local model takes each "
            "atom to stand in its own array; the full-wave solve couples it to all the others.",
        ),
        (
            "Where the transmitter's power goes, by full wave (%)",
            _power,
            "Onward light leaves the last surface on the side that the link uses, in any of its "
            "orders. Stray light leaves on the other side, or too steeply for the grid. Light is "
            "lost on the way where it misses a surface, or at a mirror or plate.",
        ),
    )


def _side_by_side(result: xr.Dataset) -> Iterator[dict[str, Any]]:
    for name, one in variants(result, "model_loss_db"):
        for port, label in enumerate(port_labels(result)):
            row: dict[str, Any] = {"variant": name, "mode": label}
            for figure in ("loss", "crosstalk"):
                values = one[f"model_{figure}_db"].isel(port=port)
                for model in ("local", "full-wave"):
                    row[f"{model} {figure} (dB)"] = float(values.sel(surface_model=model))
            yield row


def _power(result: xr.Dataset) -> Iterator[dict[str, Any]]:
    for name, one in variants(result, "surface_power"):
        for port, label in enumerate(port_labels(result)):
            shares = 100 * one["surface_power"].isel(port=port).to_series()
            yield {"variant": name, "mode": label, **shares.to_dict()}


def assumptions(result: xr.Dataset) -> list[str]:
    """What the full-wave and the sampled model take as given."""
    notes = []
    if names := ", ".join(name for name, _ in variants(result, "residual")):
        notes.append(
            f"Each surface of {names} is solved as a whole, on layers that go on bare past its "
            "edge. No light returns to it from another surface. Phase maps, the search, the "
            "optimiser's history, the tolerances of assembly and the light that random errors of "
            "fabrication scatter follow the local model."
        )
    sampled = (name for name, one in variants(result, "model") if (one["model"] == "sampled").any())
    if names := ", ".join(sampled):
        notes.append(
            f"The light of {names} follows the local model, in which each atom stands in an array "
            "of its own copies. Each port also has the loss that full-wave solves of patches show."
        )
    return notes
