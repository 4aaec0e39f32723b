"""The keys of a scenario that were given, and have nothing to act on."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from oamlink.channels.atmosphere.record import read_record, turbulence_keys
from oamlink.channels.lenses import TELESCOPE_KEYS
from oamlink.core.settings.idle import ignored_keys, is_within
from oamlink.study.entries.kinds import idle_at_pupils, idle_in_entries, idle_in_ports
from oamlink.study.scenario.axes import number_at

if TYPE_CHECKING:
    from oamlink.study.scenario.whole import Scenario

_OPTICS = (
    "ports",
    "receiver_ports",
    "arrival",
    "metasurface",
    "fabrication",
    "export",
    "path",
    "weather",
    "mounting",
    "measured.beams",
    *TELESCOPE_KEYS,
)


def refused(scenario: "Scenario") -> dict[str, str]:
    """The ignored keys that are not set aside, each with the reason."""
    varied = {*scenario.sweep, *(scenario.candidates.amounts if scenario.candidates else ())}
    varied |= set(scenario.fit.ranges if scenario.fit else ())
    varied |= set(scenario.choose.keys if scenario.choose else ())
    excused = [key for key in scenario.set_aside or () if not is_within(key, varied)]
    return {key: why for key, why in ignored(scenario).items() if key not in excused}


def ignored(scenario: "Scenario") -> dict[str, str]:
    """The given keys that act on no link of the run, each with the reason."""
    found = ignored_keys(links_of(scenario))
    if not scenario.has_band:
        why = "no design with a design_wavelength is swept over wavelength"
        found |= {f"wdm.{key}": why for key in scenario.wdm.given_values()}
    if scenario.measured.grating and not scenario.fit:
        found["measured.grating"] = "only [fit] reads test gratings"
    if not scenario.sweep and scenario.arrival.was_given("every_point"):
        found["arrival.every_point"] = "nothing is swept"
    return found


def links_of(scenario: "Scenario") -> Iterator["Scenario"]:
    """Every link that a run simulates."""
    for point in scenario.each_point():
        yield point
        if point.weather and "cn2" in (record := read_record(point.weather)):
            yield point.at(turbulence_keys(point.path, float(np.nanmin(record["cn2"]))))
    if scenario.candidates:
        for key, values in scenario.candidates.amounts.items():
            yield from (scenario.at({key: value}) for value in values)
    if scenario.fit:
        within = {one.key: one.value(0.7) for one in scenario.free_keys}  # an end may be 0
        yield scenario.at(within)
        for one in scenario.fit.measurements:
            added = one.added(scenario).items()
            moved = {key: (number_at(scenario, key) or 0) + step for key, step in added}
            yield scenario.at(moved | within | one.set)
    if scenario.choose:
        yield from map(scenario.at, scenario.choose.extremes())


def idle_keys(scenario: "Scenario") -> Iterator[tuple[str, str]]:
    """Each key that one link does not use, with the reason."""
    if scenario.transceiver.uses_waveforms and not scenario.ber.coded_bits:
        yield "ber.engine", "waveforms are not counted with commpy"
    if scenario.transceiver.is_direct and not scenario.ber.coded_bits:
        yield "ber.engine", "commpy has no modem for direct detection"
    given = scenario.measured.given_coupling
    if scenario.path.duration is None and not (given and given.time_step):
        yield "ber.launch", "bursts of errors need a link in time, with path.duration"
    is_drawn = bool(given and given.h.ndim > 2)
    if not scenario.simulates_optics:
        for key in _OPTICS if is_drawn else (*_OPTICS, "ber.availability"):
            yield key, "the coupling in [measured] replaces the optics unless compare is given"
        return
    surfaces = [(entry, *scenario.surfaces_of(entry)) for entry in scenario.compare]
    near = [(entry, keys) for entry, keys, _ in surfaces]
    far = [(entry.far_end, keys) for entry, _, keys in surfaces]
    yield from idle_in_entries(near, far, scenario.metasurface)
    yield from idle_at_pupils(
        (scenario.telescope, scenario.receiver_telescope), scenario.path, near, far
    )
    yield from idle_in_ports(
        "ports", len(scenario.ports), near if scenario.receiver_ports else near + far
    )
    yield from idle_in_ports("receiver_ports", len(scenario.receiver_ports or ()), far)
    for index in range(len(scenario.receiver_ports or ())):
        yield f"receiver_ports.{index}.launch_offset", "the receiver launches nothing"
    if scenario.path.fiber:
        yield "arrival", "a fibre delivers only its own modes"
        yield "weather", "the light is in a fibre"
    if not (scenario.is_random or scenario.path.duration):
        for key in ("arrival.snapshots", "arrival.averaged"):
            yield key, "the path neither is random nor changes in time"
    if not (scenario.fabrication.is_random or scenario.is_random):
        for key in (
            "path.realizations",
            *([] if is_drawn or scenario.weather else ["ber.availability"]),
        ):
            yield key, "nothing in the link is random"
