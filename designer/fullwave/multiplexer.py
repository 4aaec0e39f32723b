"""A multiplexer whose ports' light has been carried through full-wave surfaces."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from oamlink.channels.assemblies.unfolded import assembled
from oamlink.channels.field import Complex, Field, Floats
from oamlink.channels.multiplexer import Multiplexer
from oamlink.channels.multiplexer.inputs import port_beam
from oamlink.channels.steps import Step, run
from oamlink.core.cache import cached
from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.cell import Cell
from oamlink.designer.fullwave.surface import FullWaveSurface
from oamlink.designer.surface.metasurface import Atoms, Metasurface

DESTINATIONS = ("onward", "stray", "absorbed by atoms", "absorbed or guided by layers")
_FAINT = 1e-6  # of a beam's peak amplitude


@dataclass(frozen=True, eq=False)
class SolvedLight:
    """What becomes of each port's light in a train of full-wave surfaces.

    `leaving[port, polarization, y, x]` is as for a `Device`. `power[plane, destination, port]` is
    where the light that arrives at each surface goes, in the order of `DESTINATIONS`: stray light
    leaves on the wrong side, or too steeply for the grid. `difference[plane, y, x]` is the
    intensity of the full-wave field less the local one, and `arriving` that of the light, both
    summed over the ports.
    """

    wavelength: float
    leaving: Complex
    power: Floats
    difference: Floats
    arriving: Floats
    residual: float
    steps: int


def entering_light(device: Multiplexer, wavelength: float, ports: Iterable[int]) -> Complex:
    """The fields `[port, polarization, y, x]` that come from these ports' fibres."""
    return np.array([device.entering(port, wavelength) for port in ports], np.complex64)


def _surfaces(
    local: Multiplexer, cell: Cell, atoms: Atoms, device: str
) -> Iterator[FullWaveSurface]:
    """One at a time, since each holds much memory once it is solved."""
    incidence = assembled(local.assembly, local.spacing, local.mirror).incidence
    shared = {"shapes": atoms.shapes, "uses": atoms.uses, "incidence": incidence, "device": device}
    return (FullWaveSurface(cell=cell, index=index, **shared) for index in atoms.index)


@cached
def solve_train(
    local: Multiplexer, cell: Cell, atoms: Atoms, wavelength: float, device: str
) -> SolvedLight:
    """Every port's light through the surfaces of `local`, each solved as a whole."""
    surfaces = zip(_surfaces(local, cell, atoms, device), local.surfaces, strict=True)
    powers, differences, intensities, residuals, steps = [], [], [], [], []

    def next_surface(arriving: Field) -> Field:
        surface, in_local_model = next(surfaces)
        found = surface.solve(arriving)
        before, onward = (_power(values) for values in (arriving, found.leaving))
        stray = (found.reflected + found.transmitted) * before - onward
        powers.append([onward, stray, found.absorbed * before, found.in_layers * before])
        expected = in_local_model.forward(arriving)
        differences.append(_intensity(found.leaving.values - expected.values))
        intensities.append(_intensity(arriving.values))
        residuals.append(found.residual.max())
        steps.append(found.steps)
        return found.leaving

    entering = entering_light(local, wavelength, range(len(local.ports)))
    leaving = run(
        entering, local.steps_with([next_surface] * len(local.planes), wavelength).values()
    )
    maps = np.array(differences), np.array(intensities)
    return SolvedLight(
        wavelength, leaving, np.array(powers), *maps, float(max(residuals)), max(steps)
    )


def _power(light: Field) -> Floats:
    return np.asarray((np.abs(light.values) ** 2).sum(axis=(1, 2, 3), dtype=float) * light.pitch**2)


def _intensity(values: Complex) -> Floats:
    return np.asarray((np.abs(values) ** 2).sum(axis=(0, 1)), np.float32)


@dataclass(frozen=True, eq=False)
class CorrectedMultiplexer(Multiplexer):
    """A multiplexer whose `planes` are the local model's, but whose light is better known.

    That is no row of steps, so a link lists the whole device as one.
    """

    @property
    def first_step(self) -> str | None:
        return "device"

    def entering(self, port: int, wavelength: float) -> Complex:
        return np.asarray(self.leaving(port, wavelength))

    def steps(self, wavelength: float) -> dict[str, Step]:
        return {}

    @cached_property
    def local(self) -> Multiplexer:
        """The same device in the local model."""
        return Multiplexer(**fields_of(self))


@dataclass(frozen=True, eq=False)
class SolvedMultiplexer(CorrectedMultiplexer):
    """A multiplexer whose light is that of `solution`."""

    solution: SolvedLight = field(kw_only=True)

    def leaving(self, port: int, wavelength: float) -> Complex:
        """The field `[polarization, y, x]` just after the last surface, for unit power in."""
        if wavelength != self.solution.wavelength:
            raise InputError(
                f"this multiplexer was solved at {show(self.solution.wavelength, 'length')}, not "
                f"at {show(wavelength, 'length')}: make one for the link's wavelength"
            )
        return np.asarray(self.solution.leaving[port])

    def efficiency(self, wavelength: float) -> Floats:
        """As for any multiplexer, but of the light that really leaves."""
        if not self.footprint.keeps_waist:
            return super().efficiency(wavelength)
        devices = (self._equivalent(number, wavelength) for number in range(len(self.ports)))
        alone = (replace(one, ports=(port,)) for one, port in zip(devices, self.ports, strict=True))
        return np.concatenate([device.efficiency(wavelength) for device in alone])

    def reflected(self, wavelength: float) -> Floats:
        """As for any multiplexer, but of the light that really leaves."""
        if not (self.footprint.keeps_waist and self.reflective):
            return super().reflected(wavelength)
        numbers = range(len(self.ports))
        return np.array(
            [self._equivalent(n, wavelength).reflected(wavelength)[:, n] for n in numbers]
        ).T

    def _equivalent(self, number: int, wavelength: float) -> Multiplexer:
        """The device whose one Jones map does to this port's light what the surface does."""
        port = self.ports[number]
        beam = port_beam(port, self.grid, self.waist, wavelength)
        lit = np.abs(beam) > _FAINT * np.abs(beam).max()
        ratio = self.leaving(number, wavelength) * lit / np.where(lit, beam, 1)
        jones = ratio[:, None] * port.input_jones.conj().astype(np.complex64)[:, None, None]
        return replace(self.local, planes=(jones,))


def full_wave(
    surface: Metasurface, wavelength: float, workers: Workers | int | None = SERIAL
) -> SolvedMultiplexer:
    """A metasurface as the optical train takes it, with each plane solved as a whole.

    It stands in for `surface.multiplexer(wavelength)`, which is the local model. The solve is
    cached.

    Parameters
    ----------
    surface : Metasurface
        It needs atoms, of a cell that can be solved and not of an imported library.
    wavelength : float
        In metres.
    workers : int or Workers, optional
        They solve the local model's atoms, with which the light is compared, and the surfaces
        on their `torch_device`.

    Returns
    -------
    Multiplexer
        A device for `couple`. Its `solution` holds the `residual` and the account of the `power`.

    Examples
    --------
    >>> import numpy as np
    >>> from oamlink.channels import Port
    >>> from oamlink.designer import Atoms, Metasurface, full_wave, open_cell
    >>> atoms = Atoms.of(length=np.full((16, 16), 410e-9), width=260e-9)
    >>> ports = (Port(charge=0, angle=0),)
    >>> mirror = Metasurface(open_cell("gold"), 1.55e-6, atoms=atoms, ports=ports, waist=3e-6)
    >>> full_wave(mirror, 1.55e-6).efficiency(1.55e-6).round(1)
    array([0.8])
    """
    cell, atoms = surface.catalog.cell, surface.atoms
    if cell is None or atoms is None:
        raise InputError(
            "a full-wave solve needs atoms and the layers under them, which neither a phase map "
            "nor an imported library has: design with a cell file, or use the local model"
        )
    local = surface.multiplexer(wavelength, workers)
    solution = solve_train(local, cell, atoms, wavelength, Workers.of(workers).torch_device)
    return SolvedMultiplexer(**fields_of(local), solution=solution)


def fields_of(device: Multiplexer) -> dict[str, Any]:
    return {entry.name: getattr(device, entry.name) for entry in fields(Multiplexer)}
