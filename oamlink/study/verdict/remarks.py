"""The verdict: the sentences that the terminal, the report and a notebook open with."""

import math

import numpy as np
import xarray as xr

from oamlink.channels.lenses import carried_modes
from oamlink.core.units import show
from oamlink.designer.search.coverage import coverage_note
from oamlink.study.selection import axes_of, has, settings_of, variants
from oamlink.study.verdict import assemblies, closing, in_time, outdoors
from oamlink.study.verdict.choice import choice_remarks
from oamlink.study.verdict.differences import beside_measured
from oamlink.study.verdict.fiber import mixed_modes
from oamlink.study.verdict.fit import fit_remarks
from oamlink.study.verdict.measured import measured_points
from oamlink.study.verdict.model_notes import model_notes
from oamlink.study.verdict.real_beams import real_beams

_LEAST_PURITY = 0.9


def verdict(result: xr.Dataset) -> list[str]:
    """A few sentences that say how the link does, and what a reader must know beside that."""
    summary = closing.of_sweep if axes_of(result) else closing.of_point
    # A new kind of remark is one more function here. It may be given a sweep, or one point.
    remarks = (
        _telescopes,
        real_beams,
        _impure_beams,
        _poor_coverage,
        measured_points,
        closing.too_few,
        _extrapolated,
    )
    return [
        line
        for write in (
            fit_remarks,
            choice_remarks,
            summary,
            mixed_modes,
            outdoors.over_record,
            outdoors.eye_safety,
            beside_measured,
            in_time.bursts,
            in_time.mirror_lag,
            _too_many_modes,
            model_notes,
            assemblies.remarks,
            *remarks,
            in_time.too_short,
            in_time.too_coarse,
        )
        for line in write(result)
    ]


def _telescopes(result: xr.Dataset) -> list[str]:
    """The sizes of the lenses, which most variants share, and what they were chosen for."""
    sharing: dict[str, list[str]] = {}
    for name, one in variants(result, "focal_length", "diameter"):
        near = _lens(one, "")
        far = _lens(one, "receiver_") if "receiver_diameter" in one else near
        lenses = f"{near} at each end" if near == far else f"{near}, and at the receiver {far}"
        sharing.setdefault(lenses, []).append(name)
    return [
        f"Telescope of {', '.join(names)}: {lenses}.{_why_chosen(result)}"
        for lenses, names in sharing.items()
    ]


def _lens(result: xr.Dataset, end: str) -> str:
    def size(name: str, kind: str = "length") -> str:
        extremes = (result[end + name].min().item(), result[end + name].max().item())
        return " to ".join(dict.fromkeys(show(value, kind) for value in extremes))

    if not has(result, end + "focal_length"):
        return "no lens"
    lens = f"focal length {size('focal_length')} and diameter {size('diameter')}"
    if has(result, end + "iris"):
        return f"{lens}, with the device at the pupil behind an iris of {size('iris', 'angle')}"
    return lens


def _why_chosen(result: xr.Dataset) -> str:
    settings = settings_of(result)
    swept = settings.get("sweep", {})
    given = {*settings.get("telescope", {}), *(key.removeprefix("telescope.") for key in swept)}
    deciding = {"focal length": {"focal_length", "beam_waist"}, "diameter": {"diameter"}}
    chosen = [size for size, keys in deciding.items() if not keys & given]
    if not chosen or "telescope" in swept:
        return ""
    return f" oamlink chose the {' and '.join(chosen)} for these beams and this path."


def _too_many_modes(result: xr.Dataset) -> list[str]:
    """Say how many modes the apertures carry, where that is fewer than the ports ask for."""
    if not has(result, "aperture_modes") or "mode" not in result.coords:
        return []
    number = result["aperture_modes"].min().item()
    asked = len(set(result["mode"].values.flat) - {""})
    charge = np.nan_to_num(np.abs(result["charge"].values)).max()
    if number > (max(asked, charge) + 2) ** 2:  # plenty, and costly to count
        return []
    count, highest = carried_modes(number)
    if count >= asked and highest >= charge:
        return []
    modes = "1 spatial mode" if count == 1 else f"{count} spatial modes"
    where = " at the worst point" if result["aperture_modes"].max() > number else ""
    return [
        f"The apertures can carry only {modes} on each polarisation{where}, with charges up to "
        f"{highest}, and the ports ask for {asked}, with charges up to {charge:.0f}. The product "
        f"of their areas over (wavelength x distance)^2 is {number:.2g}: widen them, or use fewer "
        "and lower modes."
    ]


def _impure_beams(result: xr.Dataset) -> list[str]:
    """A link can close on beams that are not its modes, since the receiver has the same faults."""
    where = " at the worst point" if axes_of(result) else ""
    return [
        f"{name}: the beams are not the modes asked for{where}; purity as launched is only "
        f"{least:.0%}.{_other_charge(one)}"
        for name, one in variants(result, "purity")
        if (least := one["purity"].min().item()) < _LEAST_PURITY
    ]


def _other_charge(link: xr.Dataset) -> str:
    """What the least pure beam is instead, as when a layout or a mask has the other sign."""
    if "oam_spectrum" not in link or "oam_charge" not in link.dims:
        return ""
    worst = link.isel(link["purity"].argmin(...))
    spectrum = worst["oam_spectrum"]
    if not worst["purity"] < 0.5 < spectrum.max():
        return ""
    return f" That beam has {spectrum.max():.0%} in the charge {spectrum.idxmax():+.0f}."


def _poor_coverage(result: xr.Dataset) -> list[str]:
    """Name each variant whose atoms miss their phases badly; in a sweep, at its worst point."""
    lines = []
    for name, one in variants(result):
        coverage = one.get("phase_coverage_deg", xr.DataArray(math.nan)).min().item()
        cost = one.get("phase_error_db", xr.DataArray(math.nan)).max().item()
        if note := coverage_note(coverage, cost, only_if_poor=True):
            lines.append(f"{name}{', at worst' if axes_of(result) else ''}: {note}.")
    return lines


def _extrapolated(result: xr.Dataset) -> list[str]:
    """Say so where the threshold lies under the lowest BER that was counted on waveforms."""
    if not has(result, "extrapolated_from_ber"):
        return []
    return [
        f"Waveforms were counted down to a BER of {result['extrapolated_from_ber'].max():.2g}, and "
        "extrapolated from there to the threshold: raise ber.bits to count further."
    ]
