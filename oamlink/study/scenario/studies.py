"""Checks of the tables that study a link: `[sweep]`, `[candidates]`, `[fit]` and `[choose]`."""

from typing import TYPE_CHECKING

from pydantic import ValidationInfo

from oamlink.core.bands import WAVE_KEYS
from oamlink.core.errors import InputError
from oamlink.core.settings.idle import is_within
from oamlink.study.scenario.axes import Axis, resolve_axes
from oamlink.study.scenario.choose import Choose
from oamlink.study.scenario.fit import Fit

if TYPE_CHECKING:
    from oamlink.study.scenario.whole import Candidates, Scenario

STUDIES = (
    "sweep",
    "arrival",
    "candidates",
    "fit",
    "choose",
    "goal",
    "wdm",
    "export",
    "title",
    "version",
    "set_aside",
    "torch_device",
)
_NOT_CHOSEN = ("measured", "seed", "path.realizations", "ber.availability")


def check_studies(scenario: "Scenario", info: ValidationInfo) -> None:
    """Refuse a study that does not suit its link, and read the values that it tries."""
    if WAVE_KEYS.issubset(scenario.sweep):
        raise InputError("sweep: wavelength and frequency both say what the waves are: keep one")
    if scenario.sweep:
        try:
            scenario.sweep.update(resolve_axes(scenario.sweep, scenario.alone, info, together=True))
        except InputError as error:
            raise InputError(f"sweep: {error}") from None
    if scenario.candidates:
        _check_candidates(scenario, scenario.candidates, info)
    if scenario.fit:
        try:
            _check_fit(scenario, scenario.fit, info)
        except InputError as error:
            raise InputError(f"fit: {error}") from None
    if scenario.choose or scenario.goal:
        try:
            _check_choice(scenario, scenario.choose or Choose(), info)
        except InputError as error:
            raise InputError(f"choose: {error}") from None


def _check_choice(scenario: "Scenario", choose: Choose, info: ValidationInfo) -> None:
    if scenario.sweep or scenario.candidates or scenario.fit or not scenario.simulates_optics:
        raise InputError(
            "it finds one link: give compare, and no [sweep], [candidates] or [fit]. Those can "
            "go into the chosen.toml that it writes"
        )
    scenario.entry(choose.variant)
    for key in choose.keys:
        if is_within(key, (*STUDIES, *_NOT_CHOSEN)):
            raise InputError(f"'{key}' is no part of a link's design: choose another key")
    if choose.modes and scenario.receiver_ports:
        raise InputError("`modes` chooses the receiver's too: leave out receiver_ports")
    choose.resolve(scenario.alone, info)


def _check_fit(scenario: "Scenario", fit: Fit, info: ValidationInfo) -> None:
    if scenario.sweep or scenario.candidates or not scenario.simulates_optics:
        raise InputError("it fits one link: give compare, and no [sweep] or [candidates]")
    scenario.entry(fit.variant)
    for key in fit.ranges:
        if is_within(key, (*STUDIES, "measured")):
            raise InputError(f"'{key}' does not describe the link: fit another key")
    fit.resolve(scenario.alone, info)
    for measurement in fit.measurements:
        measurement.resolve(scenario.at({key: fit.ranges[key]["to"] for key in fit.ranges}), info)


def _check_candidates(scenario: "Scenario", candidates: "Candidates", info: ValidationInfo) -> None:
    if scenario.sweep or not scenario.simulates_optics:
        raise InputError("[candidates] varies one simulated link: give compare, and no [sweep]")
    ports = min(len(scenario.ports), len(scenario.received_ports))
    if not 1 < len(candidates.crosstalk) == ports:
        raise InputError(
            f"candidates.crosstalk has {len(candidates.crosstalk)} values for "
            f"{ports} ports: give one for each of two or more ports"
        )
    amounts = candidates.amounts
    amounts.update(resolve_axes(amounts, scenario.alone, info, together=False))
    for key, values in amounts.items():
        if len(Axis.of(type(scenario), key, values).numbers or ()) < 2:
            raise InputError(f"candidates.amounts: give '{key}' two or more numeric values")
