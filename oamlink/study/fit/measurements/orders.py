"""The table of a test grating: the power in each order, for each light that it was lit with."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from oamlink.channels.field import Complex, Floats
from oamlink.channels.settings.polarization import UniformPolarization, jones_of
from oamlink.core.errors import InputError
from oamlink.core.settings import no_effect
from oamlink.core.tables import Table, read_table
from oamlink.core.tables.columns import Column, is_number, plain
from oamlink.transceiver.settings.grating import MeasuredGrating

MOST_READINGS = 100_000
_MOST_POWER = 1.2  # of a ratio: more is no error of calibration
_POWERS = ("efficiency", "diffraction efficiency", "power", "de")
_OF_MODE = {
    "transmission": ("transmission", "transmittance", "t"),
    "reflection": ("reflection", "reflectance", "reflectivity", "r"),
}
_STATES = {"p": "x", "tm": "x", "s": "y", "te": "y", "lcp": "left", "rcp": "right"}


@dataclass(frozen=True, eq=False)
class Orders:
    """For each reading: its light, the number of its order along x, and its share of the power."""

    wavelength: Floats
    incidence: Floats
    jones: Complex
    order: NDArray[np.int_]
    power: Floats

    @classmethod
    def read(cls, given: MeasuredGrating, mode: str, usual_wavelength: float) -> Self:
        """For a cell of this `mode`. A row with no reading is left out."""
        table = read_table(given.file, given.sheet, "measured.grating.sheet")
        if len(table.lines) > MOST_READINGS:
            raise InputError(
                f"{given.file} has {len(table.lines):,} rows, and the limit is {MOST_READINGS:,}: "
                "average neighbouring wavelengths"
            )
        power = _powers(table.column(*_POWERS, *_OF_MODE[mode]))
        wavelength = _quantity(
            table.find("wavelength", "lambda", "λ", "wl"), "length", usual_wavelength
        )
        tilts = table.find("incidence", "angle of incidence", "aoi")
        states = table.find("polarization", "polarisation", "pol")
        for key, column in (("incidence", tilts), ("polarization", states)):
            if column and getattr(given, key) is not None:
                raise no_effect(f"measured.grating.{key}", f"{given.file} has a column of it")
        incidence = _quantity(tilts, "angle", given.incidence or 0.0)
        usual = jones_of("x" if given.polarization is None else given.polarization)
        jones = _states(states) if states else np.tile(usual, (len(power), 1))
        if not (kept := power > 0).any():
            raise InputError(f"{given.file} has no reading above 0: fill in its efficiencies")
        kept |= power == 0
        columns = np.broadcast_arrays(wavelength, incidence, power)
        return cls(
            columns[0][kept], columns[1][kept], jones[kept], _orders(table)[kept], power[kept]
        )


def _quantity(column: Column | None, kind: str, usual: float) -> Floats:
    return (column.numbers() * column.scale(kind)).round(15) if column else np.array(usual)


def _powers(column: Column) -> Floats:
    power = column.amplitudes(from_power=True) ** 2
    if (over := power > _MOST_POWER).any():
        raise column.error(
            int(over.argmax()), "is more than all the light: if it is in %, title it (%)"
        )
    return power


def _orders(table: Table) -> NDArray[np.int_]:
    column = table.find("order", "diffraction order", "m")
    if column is None:
        return np.zeros(len(table.lines), int)
    numbers = column.numbers()
    if (broken := (numbers % 1 != 0) | (np.abs(numbers) > 1000)).any():
        raise column.error(int(broken.argmax()), "is no order: give a whole number, such as -1")
    return numbers.astype(int)


def _states(column: Column) -> Complex:
    known = {}
    for cell in dict.fromkeys(column.cells):
        text = _STATES.get(plain(cell), plain(cell))
        if is_number(cell):
            own = column.of_rows([column.cells.index(cell)])
            text = f"{own.numbers()[0] * own.scale('angle')} rad"
        try:
            known[cell] = jones_of(TypeAdapter(UniformPolarization).validate_python(text))
        except ValidationError:
            problem = "is no polarisation: give x, y, left, right or an angle such as 45 deg"
            raise column.error(column.cells.index(cell), problem) from None
    return np.array([known[cell] for cell in column.cells])
