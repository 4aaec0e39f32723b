"""The tables that the terminal and the page open with: ports, bandwidth and candidates."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from oamlink.core.units import show
from oamlink.core.variables import key_in_words
from oamlink.report.table import ReportTable
from oamlink.study.scenario.axes import Axis
from oamlink.study.selection import axes_of, candidate_axes_of, port_labels
from oamlink.study.verdict.choice import shown, values_of
from oamlink.study.verdict.fit import free_keys_of, ranking
from oamlink.study.verdict.headline import headline


def headline_tables(result: xr.Dataset) -> list[ReportTable]:
    """What to read first."""
    note = (
        "Sensitivity is the received power, and launch the power into the port, at the FEC "
        "threshold. Purity is that of the beam as it leaves the transmitter, before the path. "
        "A dash: no power reaches the threshold, or the value does not apply."
    )
    if "link_launch_dbm" in result:
        note += (
            " Where the link fades, launch is for the availability, with its 95% interval, and the"
            " other figures are means over the draws. A dash may also mean too few draws to say."
        )
    first = ReportTable(
        "Worst port at each point" if axes_of(result) else "Ports", headline(result), note
    )
    studies = {"band_from": band_table, "candidate_amount": candidates_table}
    studies["fit_value"] = fit_table
    studies["choice_role"] = choice_table
    return [first, *(table(result) for name, table in studies.items() if name in result)]


def band_table(result: xr.Dataset) -> ReportTable:
    """The bandwidth of one design, and the WDM capacity in it."""
    names = ["band_from", "band_to", "band_is_open", "wdm_channels", "wdm_capacity"]
    frame = result[names].reset_coords(drop=True).to_dataframe().reset_index()
    least = ["at least " if is_open else "" for is_open in frame["band_is_open"]]
    widths = frame["band_to"] - frame["band_from"]
    columns: dict[str, Any] = {
        "from (nm)": frame["band_from"] * 1e9,
        "to (nm)": frame["band_to"] * 1e9,
        "width": [
            a + show(w, "length") if w >= 0 else "none" for a, w in zip(least, widths, strict=True)
        ],
        "channels": frame["wdm_channels"].astype(int),
        "gross rate (Tbit/s)": frame["wdm_capacity"] / 1e12,
    }
    note = (
        "The band in which the worst port needs at most wdm.penalty more launch power than at its "
        "best wavelength, filled with channels wdm.spacing apart that do not interfere."
    )
    return ReportTable("Bandwidth", frame.drop(columns=names).assign(**columns), note)


def fit_table(result: xr.Dataset) -> ReportTable:
    """The fitted keys, with the one that costs most first."""
    keys, rows = free_keys_of(result), []
    for index in ranking(result):
        one, key = result.isel(fit_key=index), keys[index]
        value, low, high = key.shown_apart(
            *(one[f"fit_value{end}"].item() for end in ("", "_low", "_high"))
        )
        row = {"key": key.key, "value": value, "95% interval": f"{low} to {high}"}
        gains = {f"{of} gain (dB)": f"fit_{of}_gain_db" for of in ("launch", "crosstalk", "loss")}
        rows.append(row | {title: one[name].item() for title, name in gains.items() if name in one})
    note = (
        "A gain is what the worst port would win if that key alone went back "
        "to its value in the scenario. All other figures are those of the fitted link."
    )
    return ReportTable("What the fit found", pd.DataFrame(rows), note)


def choice_table(result: xr.Dataset) -> ReportTable:
    """The winner, its runners-up and the other kinds of beam, by the keys in which they differ."""
    rows = [values_of(result, row) for row in range(result.sizes["choice"])]
    frame = pd.DataFrame({key: shown(key, value) for key, value in row.items()} for row in rows)
    frame = frame.loc[:, frame.nunique() > 1].fillna("").rename(columns=key_in_words)
    frame.insert(0, "candidate", result["choice_role"].values)
    for title, end in (("launch", ""), ("95% low", "_low"), ("95% high", "_high")):
        frame[f"{title} (dBm)"] = result[f"choice_launch{end}_dbm"].values
    note = (
        f"All with {result['choice_variant'].item()} at both ends, on the same draws, which the "
        "search never met. So a runner-up may do better than the winner here, by chance."
    )
    return ReportTable("The winner and its rivals", frame, note)


def candidate_amount(result: xr.Dataset, axis: Axis) -> str:
    """How much of one impairment gives the measured crosstalk."""
    amount = result["candidate_amount"].sel(impairment=axis.key).item()
    if math.isnan(amount):
        return "none in range"
    return show(amount, axis.kind, 3) if axis.kind else f"{amount:.3g}"


def candidates_table(result: xr.Dataset) -> ReportTable:
    """Each impairment at the amount that gives the measured crosstalk."""
    ports, measured = port_labels(result), result["measured_crosstalk_db"].values
    rows = [{"impairment": "measured", "amount": ""} | dict(zip(ports, measured, strict=True))]
    for axis in candidate_axes_of(result):
        one = result.sel(impairment=axis.key)
        row = {"impairment": axis.key, "amount": candidate_amount(result, axis)}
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
    return ReportTable("What would give the measured crosstalk (dB)", pd.DataFrame(rows), note)
