"""The `[ber]` table of a scenario."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from oamlink.core.errors import InputError
from oamlink.core.settings import Settings
from oamlink.core.units import (
    Decibels,
    PowerDbm,
)

MAX_POWERS = 501
MAX_BITS = 10**13
CountEngine = Literal["fast", "commpy"]
Power = Annotated[PowerDbm, Field(ge=-150, le=60)]


class PowerRange(Settings):
    """Evenly spaced powers. A file spells `start` and `stop` as ``from`` and ``to``.

    Examples
    --------
    >>> from oamlink.transceiver import PowerRange
    >>> PowerRange(start="-26 dBm", stop="-22 dBm", step="2 dB").dbm
    [-26.0, -24.0, -22.0]
    """

    start: Power = Field(-28, alias="from", description="The lowest.")
    stop: Power = Field(-18, alias="to", description="The highest.")
    step: Decibels = Field(0.5, gt=0, description="The spacing.")

    @property
    def dbm(self) -> list[float]:
        """Every power of the range, in dBm."""
        steps = math.floor((self.stop - self.start) / self.step + 1e-9)
        return [round(self.start + index * self.step, 9) for index in range(steps + 1)]

    @model_validator(mode="after")
    def _ascending_and_few(self) -> Self:
        if self.stop < self.start:
            raise InputError(f"from ({self.start:g} dBm) is above to ({self.stop:g}): swap them")
        if self.stop - self.start >= MAX_POWERS * self.step:
            raise InputError(
                f"a step of {self.step:g} dB gives more than {MAX_POWERS} powers: use a larger one"
            )
        return self


class BerSettings(Settings):
    """Where the error rate is evaluated, and how much is counted: the ``[ber]`` table.

    Examples
    --------
    >>> from oamlink.transceiver import BerSettings
    >>> ber = BerSettings(threshold=2.2e-4, power={"from": "-24 dBm", "to": "-23 dBm"})
    >>> ber.power.dbm
    [-24.0, -23.5, -23.0]
    """

    power: PowerRange | None = Field(
        None,
        description="Mean received power of each port's own signal. If not given, -28 to -18 dBm, "
        "moved to the receiver's sensitivity if that is not well inside it.",
    )
    threshold: float = Field(3.8e-3, ge=1e-15, le=0.1, description="The BER that FEC corrects.")
    availability: float = Field(
        0.95,
        ge=0.5,
        lt=1,
        description="Share of realisations, or of the time, that must meet the threshold.",
    )
    launch: Power | None = Field(
        None,
        description="Launch power at which the bursts of errors of a link in time are found. If "
        "not given, that for `availability`.",
    )
    bits: int = Field(
        600_000, ge=0, le=MAX_BITS, description="Most bits counted a port and power; 0 for none."
    )
    errors: int = Field(1000, ge=1, description="Counting stops early at this many errors.")
    engine: CountEngine = Field(
        "fast", description="`commpy` counts and decodes with scikit-commpy itself, slowly."
    )
    coded_bits: int = Field(
        0,
        ge=0,
        le=10**8,
        description="Message bits a port and power through a rate-1/2 convolutional code.",
    )
    constellations: tuple[Power, ...] = Field(
        (),
        max_length=6,
        description="Received powers to draw; if not given, the lowest, middle and highest.",
    )

    def idle_keys(self) -> Iterator[tuple[str, str]]:
        """The keys of counts that are not made."""
        if not self.bits:
            yield "errors", "ber.bits is 0, so nothing is counted"
        if not self.bits and not self.coded_bits:
            yield "engine", "ber.bits and ber.coded_bits are 0, so nothing is counted"

    def powers(self, sensitivity_dbm: float) -> list[float]:
        """List the received powers to evaluate, for a receiver of this sensitivity in dBm."""
        if self.power or -27 <= sensitivity_dbm <= -21 or math.isinf(sensitivity_dbm):
            return (self.power or PowerRange()).dbm
        return [power + round(sensitivity_dbm + 24.5) for power in PowerRange().dbm]
