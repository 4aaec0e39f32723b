"""How exactly an assembly must be put together: its spacing, its tilt and its decentre."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import xarray as xr

from oamlink.channels import elements
from oamlink.channels.assemblies.base import Assembly, Deviation
from oamlink.channels.coupling import crosstalk_db, loss_db
from oamlink.channels.field import Complex, Field, Grid
from oamlink.channels.multiplexer import Multiplexer
from oamlink.channels.multiplexer.lens_need import need_of_ports
from oamlink.channels.settings import Optics
from oamlink.channels.surfaces.base import Surface
from oamlink.channels.telescope import ends
from oamlink.core.cache import cached
from oamlink.core.errors import InputError
from oamlink.core.variables import labelled
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.surface.metasurface import Metasurface

ALLOWED_DB = 0.5
ERRORS = ("spacing", "tilt", "decenter")
_CLOSE_ENOUGH, _MOST_TRIALS, _MOST_CHANGE = 0.02, 8, 8.0
_MOST_SAMPLES = 5e7  # atoms times ports
_AROUND = (1, -1, 1j, -1j)

Mistake = Callable[[complex, int], tuple[Assembly, list[Deviation]]]


def is_slow_to_assess(surface: Metasurface) -> bool:
    """Whether trials of it would take far longer than its design, so that none runs unasked."""
    return math.prod(surface.shape) * len(surface.ports) > _MOST_SAMPLES


def assembly_tolerance(
    surface: Metasurface, optics: Optics, workers: Workers | int | None = SERIAL
) -> xr.Dataset:
    """Find the errors of assembly that each cost the worst port 0.5 dB, in their worst direction.

    Each error acts alone, on one device, and nothing is aligned again afterwards. Its cost is the
    power that the beams lose, inside the lens, from the beams of a perfect assembly. The atoms
    follow the local model.

    Parameters
    ----------
    surface : Metasurface
        A device of several planes.
    optics : Optics
        Its wavelength, and the telescope that the device looks into.
    workers : Workers or int
        The processes that solve the atoms.

    Returns
    -------
    xarray.Dataset
        `spacing_tolerance` is an error, in metres, of the mirror's height or of every gap of air.
        `tilt_tolerance` is a tilt, in radians, of the mirror or of every second plate.
        `decenter_tolerance` is an offset, in metres, of every second surface. Each has a partner
        such as `tilt_crosstalk_db`, the worst crosstalk at that error. An error that never costs
        so much has NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from oamlink.channels import Folded, Optics, Port
    >>> from oamlink.designer import Metasurface, assembly_tolerance, open_cell
    >>> flat = Metasurface(
    ...     open_cell("gold"), 1.55e-6, np.zeros((2, 2, 128, 128)), waist=20e-6,
    ...     ports=(Port(charge=0, angle=0),), assembly=Folded(spacing="0.3 mm", angle="22 deg"),
    ... )
    >>> found = assembly_tolerance(flat, Optics(telescope={"focal_length": "0.1 m"}))
    >>> f"{found['tilt_tolerance'].item() * 1e3:.0f} mrad"
    '4 mrad'
    """
    if surface.planes < 2:
        raise InputError("a single surface has no assembly: give a design of several planes")
    need = need_of_ports(surface.ports, surface.waist, surface.wavelength, "shaped")
    aligned = optics.fitted(need).aligned(0.0, optics.wavelength)
    return labelled(_tolerance(surface, aligned, Workers.of(workers)))


@cached
def _tolerance(surface: Metasurface, optics: Optics, workers: Workers) -> xr.Dataset:
    trial, assembly = (
        _Trial(surface.multiplexer(optics.wavelength, workers), optics),
        surface.assembled,
    )
    wavelength, width = optics.wavelength, surface.grid.width

    def longer(error: complex, planes: int) -> tuple[Assembly, list[Deviation]]:
        return assembly.with_spacing_error(error.real, planes)

    found = (
        trial.limit(longer, (1, -1), 2 * wavelength, 0.99 * assembly.air_gap),
        trial.limit(assembly.with_tilt, _AROUND, wavelength / (4 * width), 0.1),
        trial.limit(assembly.with_decenter, _AROUND, wavelength / 2, width / 4),
    )
    variables: dict[str, float] = {}
    for name, (size, crosstalk) in zip(ERRORS, found, strict=True):
        variables |= {f"{name}_tolerance": size, f"{name}_crosstalk_db": crosstalk}
    return xr.Dataset(variables)


def misassembled(device: Multiplexer, assembly: Assembly, errors: list[Deviation]) -> Multiplexer:
    """The device on another assembly, with these deviations at each surface and after the last."""
    after = [*[Deviation()] * (len(device.planes) - 1), errors[-1]]
    planes = tuple(
        _Misplaced(surface=surface, before=before, after=behind)
        for surface, before, behind in zip(device.surfaces, errors, after, strict=False)
    )
    shape = device.grid.shape
    return replace(device, planes=planes, spacing=0.0, mirror=1.0, assembly=assembly, shape=shape)


class _Misplaced(Surface):
    """A surface at which the light arrives, and from which it leaves, off its course."""

    surface: Surface
    before: Deviation
    after: Deviation

    def prepared(self, grid: Grid, wavelength: float) -> Surface:
        return self.model_copy(update={"surface": self.surface.prepared(grid, wavelength)})

    def forward(self, fields: Field) -> Field:
        return _deviated(self.surface.forward(_deviated(fields, self.before)), self.after)


def _deviated(fields: Field, by: Deviation) -> Field:
    fields, grid = elements.shift(fields, by.shift.real, by.shift.imag), fields.grid
    if not by.turn:
        return fields
    path = by.turn.real * grid.x + by.turn.imag * grid.y
    ramp = np.exp(2j * np.pi / fields.wavelength * path).astype(fields.values.dtype)
    return fields * ramp


class _Trial:
    """Compares the beams of devices that were put together wrongly with those of a perfect one."""

    def __init__(self, device: Multiplexer, optics: Optics) -> None:
        self.device, self.wavelength, lens = device, optics.wavelength, ends(optics)[0]
        # Two samples to each fringe that the surface's two edges make at the lens.
        fringes = 2 * lens.diameter * lens.steepest(device.grid.width / 2) / self.wavelength
        count = math.ceil(2 * fringes)
        patch = Grid(count + 8, lens.diameter / (count + 6))
        self._to_lens = lens.transform(device.grid, patch, (0.0, 0.0))
        self._pupil = np.sqrt(elements.pupil(patch, lens.diameter))
        perfect = self._beams(device)
        self._matched = perfect.conj() / np.sum(abs(perfect) ** 2, axis=1, keepdims=True)

    def limit(
        self, mistake: Mistake, directions: tuple[complex, ...], size: float, most: float
    ) -> tuple[float, float]:
        """The size of a mistake that costs `ALLOWED_DB`, and the crosstalk that it brings.

        The cost grows nearly as the square of the size, from which each next trial follows.
        """
        size = min(size, most)
        for trial in range(_MOST_TRIALS):
            costs = {way: self._cost(mistake, way * size) for way in directions}
            worst = max(costs, key=costs.__getitem__)
            change = math.sqrt(ALLOWED_DB / max(costs[worst][0], 1e-9))
            if abs(change - 1) < _CLOSE_ENOUGH:
                return size * change, costs[worst][1]
            if size == most and change > 1:
                break
            if trial:  # by now the size is nearly right, and so is the choice of direction
                directions = (worst,)
            size = min(size * min(change, _MOST_CHANGE), most)
        return math.nan, math.nan

    def _cost(self, mistake: Mistake, error: complex) -> tuple[float, float]:
        wrong = misassembled(self.device, *mistake(complex(error), len(self.device.planes)))
        h = self._matched @ self._beams(wrong).T
        return float(loss_db(h).max()), float(crosstalk_db(h).max())

    def _beams(self, device: Multiplexer) -> Complex:
        """Each port's field inside the lens, as a row."""
        leaving = (device.leaving(port, self.wavelength) for port in range(len(device.ports)))
        return np.array([(self._to_lens.forward(field) * self._pupil).ravel() for field in leaving])
