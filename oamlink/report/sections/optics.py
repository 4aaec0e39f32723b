"""Figures and tables of the optics: beams, spectra, crosstalk, fades and the link budget."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import xarray as xr

from oamlink.channels.coupling import decibels
from oamlink.channels.settings.polarization import label_of, state_of
from oamlink.channels.train.budget import LINES as BUDGET_LINES
from oamlink.core.units import show
from oamlink.plot.optics import arriving_spectrum, budget, crosstalk, fades, oam_spectrum
from oamlink.plot.pictures import arriving_beams, beams
from oamlink.report.style import Plot, for_each_variant, side_by_side
from oamlink.report.table import ReportTable, tables_with_rows
from oamlink.study.selection import beam_labels, has, port_labels, settings_of, variants

_OF_MOVING_AIR = {
    "isoplanatic angle": ("isoplanatic_angle", "angle"),
    "Greenwood frequency": ("greenwood_frequency", "frequency"),
    "mirror's lag": ("loop_lag", "time"),
    "slew": ("slew", "angular rate"),
    "point-ahead": ("point_ahead", "angle"),
}
_DEVICES = {
    "plates": "Spiral plates are exact and lossless, and their splitters lose no more than they "
    "must.",
    "sorter": "The sorter's log-polar map is exact and lossless, and ends in single-mode fibres.",
    "ring": "A ring has no lens. Its antennas are Gaussian apertures with no side lobes and no "
    "mutual coupling, and the network that feeds them is lossless. Nothing reflects on the way. "
    "N antennas also send the charges l ± N, l ± 2N and so on, which count against the purity.",
    "mask": "A mask is thin and absorbs only what its file says. Its pixels are points, unless a "
    "fill factor makes them flat squares.",
}
_LENSES = (
    "Each port is a Gaussian beam, as from a single-mode fibre or a horn. Lenses are thin and "
    "lossless, and each stands a focal length from its device, but for any defocus."
)
_WATER = (
    "Each end is dry, behind a flat, lossless window. Light that the water scatters counts as "
    "lost: most goes on forwards, but in so many modes that it adds no signal and no crosstalk. "
    "The water's own turbulence has Nikishov's spectrum, and there are no bubbles and no daylight."
)

PLOTS = (
    Plot(
        "beams",
        "Each port's beam as it is launched: intensity, phase (a turn of the colours for each "
        "unit of charge), and the focal plane of a cylindrical lens (amplitude, each to its own "
        "scale), where charge l shows |l| dark fringes that lean by its sign.",
        for_each_variant(beams, having="beam_intensity", height=2.6),
        ("beam_intensity",),
    ),
    Plot(
        "oam-spectrum",
        "The OAM spectrum of each port's launched beam, inside the aperture. Numbers give the "
        "percentage in the strongest charge.",
        for_each_variant(oam_spectrum, having="oam_spectrum", height=2.3),
        ("oam_spectrum",),
    ),
    Plot(
        "arriving-beams",
        "Each port's light at the receiver's aperture, after any pointing error and correction. "
        "Where the path changes, the mean is followed by single realisations. The phase leaves out "
        "the beam's own curvature.",
        for_each_variant(arriving_beams, having="arriving_intensity", height=3.0),
        ("arriving_intensity",),
    ),
    Plot(
        "arriving-spectrum",
        "The mean mode spectrum of that light: in each charge, with all its radial orders, and in "
        "the exact mode of each of the receiver's ports. Numbers give the largest percentage.",
        for_each_variant(
            arriving_spectrum,
            partial(arriving_spectrum, basis="mode"),
            having="arriving_oam_spectrum",
            height=2.3,
        ),
        ("arriving_oam_spectrum",),
    ),
    Plot(
        "crosstalk",
        "Mean power from each transmitter to each receiver, over the launch power. The diagonal is "
        "the loss; the rest of a row is that port's crosstalk. A dash: under −100 dB.",
        for_each_variant(crosstalk, having="h"),
        ("h",),
    ),
    Plot(
        "fades",
        "Distributions of loss and crosstalk over the realisations.",
        side_by_side(fades, partial(fades, quantity="crosstalk_db")),
        ("h", "loss_spread_db"),
    ),
    Plot(
        "budget",
        "Where each port's power goes, both ends together.",
        side_by_side(budget),
        ("budget_db",),
    ),
)


def tables(result: xr.Dataset) -> list[ReportTable]:
    """The budget, the link's dimensions, and the power that returns to the transmitter."""
    if "budget_db" not in result:
        return []
    note = " ".join(f"{line.capitalize()}: {text}." for line, text in BUDGET_LINES.items())
    return tables_with_rows(
        result,
        ("Link budget (dB)", _budget_rows, note),
        (
            "Beam and path",
            lambda result: starmap(_dimension_row, variants(result, "budget_db")),
            "Radii are those of the Gaussian beam that underlies the modes; vortices are wider.",
        ),
        (
            "Fading",
            _fading_rows,
            "Of each port's own received power, over all realisations. The scintillation index is "
            "its variance over its squared mean, and the spread is the standard deviation in dB.",
        ),
        (
            "Light in the fibres",
            _input_rows,
            "What the transmitter's device needs, to give each beam its polarisation in the path.",
        ),
        (
            "Reflection into the facing ports",
            _reflection_rows,
            "What the transmitter's surface sends back into its ports, in either polarisation.",
        ),
        formats={"Rytov variance": ".3g", "scintillation index": ".3g"},
    )


def assumptions(result: xr.Dataset) -> list[str]:
    """What the optics take for granted."""
    if "budget_db" not in result:
        return []
    found = [_LENSES] if has(result, "focal_length") else []
    found.append(
        "Unless an entry names another, the receiver is the same kind of device, made for its "
        "ports' beams and facing back."
    )
    found += [
        f"'{name}' launches and receives the pure modes, with no device. It is a reference and not "
        "a bound: behind an offset or an obscuration, a real device can lose less."
        for name, part in variants(result, "planes", "focal_length")
        if part["planes"] == 0
    ]
    entries = settings_of(result).get("compare", [])
    ends = [*entries, *(entry["receiver"] for entry in entries if "receiver" in entry)]
    kinds = {"ring" for end in ends if end.get("ring")}
    kinds |= {"mask" if end.get("mask") else end.get("variant", end.get("name")) for end in ends}
    found += [text for kind, text in _DEVICES.items() if kind in kinds]
    if medium := settings_of(result).get("path", {}).get("medium"):
        found.append(f"The path holds the medium '{medium['kind']}', as thin screens in vacuum.")
    elif has(result, "scattering_db"):
        found.append(_WATER)
    elif result["screens"].max() > 0:
        found.append("Turbulence has a von Karman spectrum, and realisations are independent.")
    return found + _path_assumptions(result)


def _path_assumptions(result: xr.Dataset) -> list[str]:
    """What wind, correction and a slant path take for granted."""
    found, settings = [], settings_of(result)
    corrects = settings.get("path", {}).get("correction", "none") != "none"
    if has(result, "greenwood_frequency"):
        flow = "current" if has(result, "scattering_db") else "wind"
        found.append(f"Each layer of turbulence keeps its shape as the {flow} carries it.")
    if has(result, "loop_lag"):
        found.append(
            "The correction's loop allows for its own delay, and its mirror moves at once. Any "
            "noise of its sensor is the least that a sensor can have."
        )
    elif corrects or "path.correction" in settings.get("sweep", {}):
        found.append("Adaptive optics has no noise and no delay.")
    if has(result, "slew"):
        found.append(
            "The slant path is straight, and its length and zenith angle stay as they are. Unless "
            "they are given, the wind is Bufton's, and slew and point-ahead are those of a "
            "circular orbit that passes overhead."
        )
    return found


def _budget_rows(result: xr.Dataset) -> Iterator[dict[str, Any]]:
    for name, part in variants(result, "budget_db"):
        lines = part["budget_db"].sel(budget_line=list(BUDGET_LINES)).transpose("port", ...).values
        for label, sizes in zip(port_labels(result), lines, strict=True):
            items = dict(zip(BUDGET_LINES, sizes.round(6) + 0.0, strict=True))
            yield {"variant": name, "port": label, **items, "loss": sizes.sum().round(6) + 0.0}


def _dimension_row(name: str, part: xr.Dataset) -> dict[str, Any]:
    def length(variable: str) -> str:
        return show(float(part[variable]), "length", 3)

    row: dict[str, Any] = {
        "variant": name,
        "focal length": length("focal_length") if has(part, "focal_length") else "no lens",
        "aperture": length("diameter"),
        "beam radius": length("beam_waist"),
    }
    if not has(part, "fiber_length"):
        row["on arrival"] = length("arriving_waist")
        row["Rayleigh range"] = length("rayleigh_range")
        row["distance"] = length("distance")
    if part["fried_parameter"] < math.inf:
        rytov, screens = float(part["rytov_variance"]), int(part["screens"])
        row |= {"r0": length("fried_parameter"), "Rytov variance": rytov, "screens": screens}
    for title, (variable, kind) in _OF_MOVING_AIR.items():
        if has(part, variable):
            row[title] = show(float(part[variable]), kind, 3)
    if has(part, "scattering_db"):
        row["absorbed (dB)"] = float(part["weather_db"] - part["scattering_db"])
        row["scattered (dB)"] = float(part["scattering_db"])
    elif part["weather_db"] > 0:
        row["weather (dB)"] = float(part["weather_db"])
    return row | {"grid": f"{int(part['grid_samples'])} samples of {length('grid_pitch')}"}


def _fading_rows(result: xr.Dataset) -> Iterator[dict[str, Any]]:
    for name, part in variants(result, "scintillation_index", "loss_spread_db"):
        for port, label in enumerate(port_labels(result)):
            index, spread = (
                part[key].item(port) for key in ("scintillation_index", "loss_spread_db")
            )
            yield {"variant": name, "port": label} | {
                "scintillation index": index,
                "spread of the loss (dB)": spread,
            }


def _input_rows(result: xr.Dataset) -> Iterator[dict[str, Any]]:
    """Only for a variant that changes some port's polarisation."""
    for name, part in variants(result, "input_jones"):
        vectors = part["input_jones"].transpose("port", ...).values
        states = [label_of(state_of(vector)) for vector in vectors]
        if states != part["polarization"].values.tolist():
            for label, state in zip(port_labels(result), states, strict=True):
                yield {"variant": name, "port": label, "polarisation in its fibre": state}


def _reflection_rows(result: xr.Dataset) -> Iterator[dict[str, Any]]:
    labels = list(beam_labels(result, "tx").values())
    for name, part in variants(result):
        levels = decibels(part["reflected"].transpose("tx", "rx").values)
        for port, row in enumerate(levels if not np.isnan(levels).any() else []):
            yield {
                "variant": name,
                "from port": labels[port],
                "into itself (dB)": row[port],
                "most into port": labels[int(np.argmax(row))],
                "by (dB)": row.max(),
            }
