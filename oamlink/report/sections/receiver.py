"""The receiver's part of a report: its figures, tables and assumptions."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from oamlink.plot.error_rates import ber, coded, measured, outage
from oamlink.plot.signals import constellations, eyes, noise, quality, rates
from oamlink.report.style import Plot, for_each_variant, side_by_side
from oamlink.report.table import ReportTable
from oamlink.study.selection import has, port_labels, variants
from oamlink.transceiver.ber.metrics import FEC

_WORST = "Of more than four ports, the four worst are drawn."
PLOTS = (
    Plot(
        "ber",
        "Bit error rate. Lines are exact, for ideal symbols; under fading they are means, shaded "
        "to their 95% intervals. Open marks are counted, with 95% intervals, and a filled triangle "
        "bounds the first count without an error. Only launch power shows a design's loss.",
        side_by_side(ber, partial(ber, against="launch"), height=3.4),
        ("ber",),
    ),
    Plot(
        "outage",
        "The share of realisations in which a port misses the FEC threshold. A curve ends where "
        "none does, or where no power would help the rest.",
        side_by_side(outage),
        ("needed_launch_dbm",),
    ),
    Plot(
        "measured",
        "Measured BER (marks; filled triangles bound counts without an error) and its fits "
        "(coloured lines), over the simulated ports (grey).",
        side_by_side(measured, height=3.4),
        ("measured_ber",),
    ),
    Plot(
        "osnr",
        "BER against OSNR, with all of the receiver's noise taken as optical noise in both "
        "polarisations, and the sources of that noise.",
        side_by_side(partial(ber, against="osnr"), noise),
        ("noise_share", "osnr_db"),
    ),
    Plot(
        "coded",
        "BER on the channel (lines), and counted after soft Viterbi decoding of a rate-1/2 "
        "convolutional code (marks), which halves the data rate.",
        side_by_side(coded),
        ("coded_errors",),
    ),
    Plot(
        "constellations",
        "Each port's recovered symbols, by received power; in direct detection, the photocurrents "
        f"of one symbol after another. {_WORST}",
        for_each_variant(constellations, having="constellation", height=3.2),
        ("constellation",),
    ),
    Plot(
        "eyes",
        "Eyes of the in-phase signal over two symbols, after the matched filter, equaliser and "
        f"carrier recovery, interpolated between the decision instants. {_WORST}",
        for_each_variant(eyes, having="roll_off", height=3.2),
        ("constellation", "roll_off"),
    ),
    Plot(
        "rates",
        "Each port's error vector magnitude and generalised mutual information, and for the whole "
        "link its Shannon capacity and its net rate with the best of the named FEC codes. MIMO is "
        "an equaliser across the ports.",
        side_by_side(quality, partial(quality, quantity="gmi"), rates, height=2.9),
        ("evm", "gmi", "net_rate"),
    ),
)
_OF_PORTS = {
    "sensitivity_dbm": "sensitivity (dBm)",
    "penalty_db": "penalty (dB)",
    "waveform_penalty_db": "of it, waveform (dB)",
    "required_osnr_db": "OSNR needed (dB)",
    "error_floor": "error floor",
}
_AVAILABLE = {
    "available_launch_dbm": "launch (dBm)",
    "available_launch_low_dbm": "from",
    "available_launch_high_dbm": "to",
}
_MIMO = {
    "net_rate_mimo": ("net rate, MIMO", 1e9),
    "net_rate_no_mimo": ("net rate, no MIMO", 1e9),
    "capacity": ("capacity, MIMO", 1e9),
    "capacity_no_mimo": ("capacity, no MIMO", 1e9),
    "mean_mode_loss_db": ("mean loss (dB)", 1),
    "mode_dependent_loss_db": ("mode-dependent loss (dB)", 1),
}


def tables(result: xr.Dataset) -> list[ReportTable]:
    """Each port at the threshold and at the highest power, the link's rates, and any fits."""
    first = _variants(result)[0][1]
    top = f"{first['power'].values[-1]:g} dBm received"
    codes = "; ".join(f"{name} corrects {code.threshold:g}" for name, code in FEC.items())
    found = [
        ReportTable(
            "Receivers",
            pd.DataFrame(_port_rows(result, _OF_PORTS)).assign(**_quality(result)),
            f"Penalty is against back to back, {float(first['back_to_back_dbm']):.2f} dBm. "
            f"EVM, Q and GMI are at {top}; Q is a dash where errors are too rare to give it."
            f"{_beyond_range(first)}",
            {"error floor": ".2g"},
        ),
        ReportTable(
            f"Rates of all ports together (Gbit/s), with the neediest port at {top}",
            pd.DataFrame(_rate_row(name, part) for name, part in _variants(result)),
            f"A net rate counts the ports that meet the code's threshold: {codes}.",
        ),
    ]
    if has(result, "capacity_no_mimo"):
        rows = pd.DataFrame(_mimo_row(name, part) for name, part in _variants(result))
        note = (
            "Net rates are those of the best code. Without MIMO, the capacity takes crosstalk as "
            "Gaussian noise. The losses are those of the coupling's singular values."
        )
        found.append(
            ReportTable("With and without MIMO (Gbit/s), at that launch power", rows, note)
        )
    if has(result, "noise_share") and not has(result, "osnr_db"):
        shares = {name: [100 * share] for name, share in first["noise_share"].to_series().items()}
        found.append(ReportTable("Sources of noise (%), back to back", pd.DataFrame(shares)))
    if has(result, "availability"):
        title = f"Launch power for {100 * float(result['availability'].max()):g}% availability"
        note = (
            "With its 95% interval. A dash: no power suffices, or there are too few realisations."
        )
        found.insert(0, ReportTable(title, pd.DataFrame(_port_rows(result, _AVAILABLE)), note))
    if has(result, "measured_ber"):
        found.append(_fits(first))
    return found


def assumptions(result: xr.Dataset) -> list[str]:
    """What the receiver takes for granted."""
    first = _variants(result)[0][1]
    found = [
        _detection(first),
        "The other ports interfere as independent symbols of the same format and rate. Their "
        "relative phases drift uniformly, unless transceiver.phases is locked.",
    ]
    if has(result, "roll_off"):
        found.append(
            "Counts, EVM and GMI come from waveforms, with one carrier at each end for all ports. "
            "Sensitivities, outage and rates are found by counting in each realisation."
        )
    return found


def _detection(part: xr.Dataset) -> str:
    source = "follows from its parts" if has(part, "noise_share") else "is calibrated"
    if not has(part, "noise_dbm"):
        return (
            f"A diode detects the power directly, and its noise {source}. The noise is "
            "Gaussian, and the thresholds follow every fade. All ports share one wavelength, so "
            "their fields add before the diode squares them."
        )
    return (
        f"The receiver is coherent, and its noise {source}: Es/N0 is 0 dB at "
        f"{float(part['noise_dbm']):.2f} dBm received. The noise is white and Gaussian, and the "
        "same in every fade and behind every equaliser."
    )


def _variants(result: xr.Dataset) -> list[tuple[str, xr.Dataset]]:
    """Each variant at its own powers."""
    return [(n, part.dropna("power", how="all", subset=["ber"])) for n, part in variants(result)]


def _beyond_range(part: xr.Dataset) -> str:
    level, powers = float(part["back_to_back_dbm"]), part["power"].values
    if not (level < powers[0] or level > powers[-1]):
        return ""
    return (
        f" The curves miss the threshold: set ber.power from {level - 4:.0f} dBm to "
        f"{level + 7:.0f} dBm to see it."
    )


def _port_rows(result: xr.Dataset, titles: dict[str, str]) -> Iterator[dict[str, Any]]:
    present = {key: title for key, title in titles.items() if has(result, key)}
    for name, part in variants(result):
        for port, label in enumerate(port_labels(result)):
            values = {title: part[key].item(port) for key, title in present.items()}
            yield {"variant": name, "port": label} | values


def _quality(result: xr.Dataset) -> dict[str, list[float]]:
    columns = {"EVM (%)": ("evm", 100), "Q (dB)": ("q_db", 1), "GMI (bit)": ("gmi", 1)}
    tops = [part.isel(power=-1) for _, part in _variants(result)]
    return {
        title: [scale * value for top in tops for value in top[key].values.tolist()]
        for title, (key, scale) in columns.items()
    }


def _rate_row(name: str, part: xr.Dataset) -> dict[str, Any]:
    top = part.isel(power=-1)
    row = {"variant": name, "launch (dBm)": top["link_power_dbm"].item()}
    row["gross"] = top["bit_rate"].item() * top.sizes["port"] / 1e9
    row |= {code: top["net_rate"].sel(fec=code).item() / 1e9 for code in FEC}
    return row


def _mimo_row(name: str, part: xr.Dataset) -> dict[str, Any]:
    top = part.isel(power=-1)
    present = [(key, *column) for key, column in _MIMO.items() if key in top]
    return {"variant": name} | {title: top[key].max().item() / by for key, title, by in present}


def _fits(part: xr.Dataset) -> ReportTable:
    columns = {
        "curve": part["series"].values,
        "points": part["measured_ber"].count("reading").values,
        "sensitivity (dBm)": part["fitted_sensitivity_dbm"].values,
        "RMS misfit (dB)": part["fitted_residual_db"].values,
    }
    note = (
        "The sensitivity is where the points cross the threshold, and includes whatever crosstalk "
        "the measurement had. The misfit is that of the drawn law: receiver noise and a floor."
    )
    frame = pd.DataFrame(columns)
    return ReportTable("Fits to the measured BER", frame[frame["points"] > 0], note)
