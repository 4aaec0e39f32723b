"""The link as torch sees it: from each atom's transmission to loss, crosstalk and purity.

Unrotated atoms do not mix the polarisations, so a surface is a pair of complex maps, and each
polarisation is a scalar problem. Both ends are the same device, so light crosses it only once.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import linalg, special
from torch import Tensor

from oamlink.channels import elements
from oamlink.channels.field import Complex, Grid, Pair
from oamlink.channels.fresnel import Transform, scaled_transform
from oamlink.channels.multiplexer import port_beam
from oamlink.channels.sampling import Sampling
from oamlink.channels.settings import Optics
from oamlink.channels.terminal import End, Footprint, ends
from oamlink.designer.optimize.arrangement import Arrangement
from oamlink.designer.optimize.operators import propagate, transform

# The optical train, which judges a design, refines its first pitch at least twofold.
_REFINEMENT = 1.5
_FAINT = 1e-12


@dataclass(frozen=True)
class Pose:
    """The wavelength, the receiver's tilt and the transmitter's offset in one draw."""

    wavelength: float
    tilt: Pair = (0.0, 0.0)
    offset: Pair = (0.0, 0.0)


@dataclass(frozen=True)
class Figures:
    """Each port's loss and crosstalk, in dB, and its purity."""

    loss_db: Tensor
    crosstalk_db: Tensor
    purity: Tensor


@dataclass(frozen=True)
class _Lens:
    """From the last surface to just outside one end's lens, in that end's own axes."""

    transform: Transform
    pupil: Tensor


class Link:
    """Two facing copies of a device whose surfaces are sampled on `grid`."""

    def __init__(
        self, arrangement: Arrangement, optics: Optics, grid: Grid, device: str = "cpu"
    ) -> None:
        self.arrangement, self.optics, self.grid, self.device = arrangement, optics, grid, device
        ports = arrangement.ports
        self.groups = {
            axis: [number for number, port in enumerate(ports) if port.axis == axis]
            for axis in sorted({port.axis for port in ports})
        }
        self._order = np.argsort(np.concatenate(list(self.groups.values()))).tolist()
        footprint = Footprint(ports, arrangement.waist, arrangement.grid, arrangement.planes)
        sampling = Sampling(optics, footprint, footprint)
        self.lens_grid = sampling.still_grid(sampling.first_pitch() / _REFINEMENT)
        self._beams: dict[float, dict[int, Tensor]] = {}
        self._lenses: dict[Pose, tuple[_Lens, _Lens]] = {}
        self._transforms: dict[tuple[object, ...], Transform] = {}
        self._rim = self._tensor(np.sqrt(elements.pupil(self.lens_grid, ends(optics)[0].diameter)))
        bases = [self._own_charge(port.charge) for port in ports]
        self._bases = self._tensor(np.conj(bases))

    def beams(self, wavelength: float) -> dict[int, Tensor]:
        """The ports' incident fields `[port, y, x]` for each polarisation."""
        if wavelength not in self._beams:
            ports, waist = self.arrangement.ports, self.arrangement.waist
            self._beams[wavelength] = {
                axis: self._tensor(
                    [port_beam(ports[n], self.grid, waist, wavelength) for n in group]
                )
                for axis, group in self.groups.items()
            }
        return self._beams[wavelength]

    def hop(self, fields: Tensor, wavelength: float, direction: int = 1) -> Tensor:
        """From one surface to the next, or back; without the mirror's loss."""
        return propagate(fields, self.grid.pitch, wavelength, direction * self.arrangement.spacing)

    def figures(self, masks: Tensor, pose: Pose) -> Figures:
        """What surfaces of transmission `masks[plane, polarization, y, x]` make of the link."""
        near, far = self._ends(pose)
        nominal = self._ends(Pose(pose.wavelength))[0]
        mirrors = abs(self.arrangement.mirror) ** (2 * (self.arrangement.planes - 1))
        flipped = -2 if self.optics.mounting == "x" else -1
        own, others, beams = [], [], []
        for axis, planes in enumerate(masks.unbind(1)):
            if axis not in self.groups:
                continue
            leaving = self._leaving(axis, planes, pose.wavelength)
            lenses = {id(lens.transform): lens.transform for lens in (nominal, near, far)}
            at = {key: transform(leaving, lens) for key, lens in lenses.items()}
            launched = at[id(near.transform)] * near.pupil
            arriving = propagate(
                launched, self.lens_grid.pitch, pose.wavelength, self.optics.path.distance
            )
            accepted = at[id(far.transform)].flip(flipped) * far.pupil
            h = accepted.flatten(1) @ arriving.flatten(1).T * (self.lens_grid.pitch**2 * mirrors)
            power = h.real**2 + h.imag**2
            own.append(power.diagonal())
            others.append((power - power.diagonal().diag()).sum(1))
            beams.append(at[id(nominal.transform)])
        signal, leaked, fields = (torch.cat(parts)[self._order] for parts in (own, others, beams))
        return Figures(
            -10 * torch.log10(signal + _FAINT),
            10 * torch.log10(leaked / (signal + _FAINT) + _FAINT),
            self._purity(fields),
        )

    def _leaving(self, axis: int, planes: Tensor, wavelength: float) -> Tensor:
        first, *rest = planes.unbind()
        fields = self.beams(wavelength)[axis] * first
        for plane in rest:
            fields = self.hop(fields, wavelength) * plane
        return fields

    def _purity(self, fields: Tensor) -> Tensor:
        inside = (fields * self._rim).flatten(1)
        own = (self._bases @ inside[..., None])[..., 0]
        return _power(own) / (_power(inside) + _FAINT)

    def _own_charge(self, charge: int) -> Complex:
        """Orthonormal rows that span the fields of this charge that the surface can launch."""
        near, grid = ends(self.optics)[0], self.lens_grid
        steepest = self.grid.width / 2 / near.standoff + abs(near.convergence) * near.diameter / 2
        highest = 2 * math.pi * min(steepest / self.optics.wavelength, 0.5 / grid.pitch)
        count = math.ceil(highest * near.diameter / math.pi) + 4
        radii, ring = np.unique(grid.radius.ravel(), return_inverse=True)
        frequencies = np.linspace(0, highest, count + 1)[1:]
        radial = special.jv(abs(charge), radii[:, None] * frequencies)[ring]
        weighted = radial * self._rim.real.numpy(force=True).reshape(-1, 1)
        basis = linalg.orth(weighted, rcond=1e-6).T * np.exp(1j * charge * grid.azimuth.ravel())
        return np.pad(basis, ((0, count - len(basis)), (0, 0)))

    def _ends(self, pose: Pose) -> tuple[_Lens, _Lens]:
        if pose not in self._lenses:
            near, far = ends(self.optics.model_copy(update={"wavelength": pose.wavelength}))
            self._lenses[pose] = (
                self._lens(replace(near, center=pose.offset)),
                self._lens(replace(far, tilt=pose.tilt)),
            )
        return self._lenses[pose]

    def _lens(self, end: End) -> _Lens:
        center = (-end.center[0], -end.center[1])
        key = (end.optics.wavelength, end.standoff, end.focal_length, center)
        if key not in self._transforms:
            self._transforms[key] = scaled_transform(self.grid, self.lens_grid, *key)
        return _Lens(self._transforms[key], self._tensor(end.pupil(self.lens_grid)[0]))

    def _tensor(self, values: object) -> Tensor:
        return torch.from_numpy(np.asarray(values, np.complex64)).to(self.device)


def _power(values: Tensor) -> Tensor:
    return (values.real**2 + values.imag**2).sum(-1)
