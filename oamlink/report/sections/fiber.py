"""The part of a report on a fibre: its modes, its impulse response, and what it assumes."""

from collections.abc import Iterator
from typing import Any

import xarray as xr

from oamlink.core.units import show
from oamlink.plot.fiber import impulse_response
from oamlink.report.style import Plot, for_each_variant
from oamlink.report.table import ReportTable, tables_with_rows
from oamlink.study.selection import has, variants
from oamlink.study.verdict.fiber import may_mix

PLOTS = (
    Plot(
        "impulse-response",
        "When each port's light arrives, in all receivers together. Each group of modes makes a "
        "peak, and light that has changed group on the way lies between the peaks.",
        for_each_variant(impulse_response, having="impulse_response"),
        ("impulse_response",),
    ),
)


def tables(result: xr.Dataset) -> list[ReportTable]:
    """The fibre's modes, and the collimator and the filter of each variant."""
    if not has(result, "fiber_length"):
        return []
    return tables_with_rows(
        result,
        (
            "The fibre's modes",
            _mode_rows,
            "Each has two polarisations and, unless it is round, two forms. Delays count from "
            "LP01's, and are those without coupling.",
        ),
        (
            "Into and out of the fibre",
            _link_rows,
            "The magnification is that of the fibre's face on the transmitter's lens. The adaptive "
            "filter's taps are half a symbol apart.",
        ),
        formats={"effective index": ".6f", "magnification": ".4g"},
    )


def assumptions(result: xr.Dataset) -> list[str]:
    """What the model of a fibre takes for granted."""
    if not has(result, "fiber_length"):
        return []
    found = [
        "The fibre is round, linear and weakly guiding, and its chromatic dispersion is taken as "
        "undone. Perfect collimators image its faces on the lenses, with no reflection. Its loss, "
        "and light that it does not guide, are on the budget's line for the path.",
    ]
    if may_mix(result):
        found.append(
            "Modes whose effective indices lie within 0.0003 form a group, and mix at random over "
            "the fibre's mixing_length. Loss, crosstalk and the BER of ideal symbols are those at "
            "the carrier; only counts on waveforms meet the delays."
        )
    return found


def _mode_rows(result: xr.Dataset) -> Iterator[dict[str, Any]]:
    _, part = variants(result, "fiber_length")[0]
    modes = part[["fiber_group", "fiber_index", "fiber_delay", "fiber_loss_db"]].to_dataframe()
    for name, mode in modes.dropna(subset="fiber_group").iterrows():
        yield {
            "mode": name,
            "group": int(mode["fiber_group"]),
            "effective index": mode["fiber_index"],
            "delay": show(mode["fiber_delay"], "time", 3) if mode["fiber_delay"] else "0",
            "loss (dB)": mode["fiber_loss_db"],
        }


def _link_rows(result: xr.Dataset) -> Iterator[dict[str, Any]]:
    for name, part in variants(result, "fiber_length"):
        row = {
            "variant": name,
            "length": show(float(part["fiber_length"]), "length"),
            "magnification": float(part["fiber_magnification"]),
        }
        yield row | ({"taps": int(part["equalizer_taps"])} if has(part, "equalizer_taps") else {})
