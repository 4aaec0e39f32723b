"""The `[fit]` table: the keys to find, and what was measured beside `[measured]`."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationInfo, field_validator

from oamlink.core.errors import InputError
from oamlink.core.settings import Settings
from oamlink.core.settings.values import needs_units
from oamlink.core.units import Decibels, Quantity, parse
from oamlink.study.scenario.axes import dotted, number_at, quantity_at, resolve_axes
from oamlink.study.scenario.free_keys import FreeKeys
from oamlink.transceiver.settings.measured import Measured


class FurtherMeasurement(Measured):
    """One more measurement of the same bench, with some keys changed by known amounts."""

    add: dict[str, Any] = Field(
        default_factory=dict,
        description='What was added to keys, fitted or not: `{ "path.offset" = "0.5 mm" }`.',
    )
    set: dict[str, Any] = Field(
        default_factory=dict,
        description='Values that keys were set to: `{ wavelength = "1530 nm" }`.',
    )

    @field_validator("add", "set", mode="before")
    @classmethod
    def _dotted(cls, table: Any) -> Any:
        return dict(dotted(table)) if isinstance(table, Mapping) else table

    def resolve(self, base: Settings, info: ValidationInfo) -> None:
        """Check its changes on the scenario, and give them units."""
        values = {key: (value,) for key, value in self.set.items()}
        self.set.update({k: v for k, (v,) in resolve_axes(values, base, info, True).items()})
        for key, amount in self.add.items():
            if key in self.set or number_at(base, key) is None:
                raise InputError(f"add: '{key}' has no number to add to: give it under `set`")
            if step := _step_of(base, key):
                number = parse(str(amount), step.kind) if needs_units(info) else step.read(amount)
                self.add[key] = step.write(number)
            elif type(amount) not in (int, float):
                raise InputError(f"add: {amount!r:.60} will not do for '{key}': give a number")

    def added(self, base: Settings) -> dict[str, float]:
        """The amounts of `add`, in SI units."""
        steps = ((key, _step_of(base, key), amount) for key, amount in self.add.items())
        return {key: step.read(amount) if step else amount for key, step, amount in steps}


def _step_of(base: Settings, key: str) -> Quantity | None:
    """What is added to a key: to a power in dBm, that is a ratio."""
    quantity = quantity_at(base, key)
    return Quantity("ratio") if quantity and quantity.kind == "power" else quantity


class Fit(FreeKeys):
    """Find the values of some keys at which the link gives what was measured."""

    variant: str | None = Field(
        None, description="The entry of `compare` that stands on the bench; else the last."
    )
    noise: Decibels | None = Field(
        None,
        ge=1e-3,
        le=10,
        description="The RMS error of one reading of a matrix, a BER curve or a grating. If not "
        "given, it is judged from the misses.",
    )
    calibrated: bool = Field(
        False,
        description="Whether the readings are those of the optics alone. If not, each fibre has an "
        "unknown loss and phase, a camera an unknown shift, tilt and curvature, and a test grating "
        "an unknown level.",
    )
    starts: int = Field(
        24, ge=1, le=1000, description="The most starting points from which the search descends."
    )
    measurements: tuple[FurtherMeasurement, ...] = Field(
        (), max_length=64, description="Further measurements, each with the keys of `[measured]`."
    )
