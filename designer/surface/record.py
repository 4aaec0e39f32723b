"""A design: a metasurface, together with the record of how it was found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from oamlink.channels.field import phasor
from oamlink.channels.multiplexer import Multiplexer
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.catalog import Catalog
from oamlink.designer.cell.geometry import Real
from oamlink.designer.phase.polarization import from_basis, in_basis
from oamlink.designer.search.palette import Palette
from oamlink.designer.settings import DesignKind
from oamlink.designer.surface.metasurface import Atoms, JonesMaps, Metasurface


@dataclass(frozen=True, eq=False)
class Record:
    """How a metasurface was found. Nothing in it changes what the surface does to light.

    Parameters
    ----------
    variant : {"ideal", "quantized", "designed", "optimized"}
        The method that made the surface.
    keys : dict
        The `[metasurface]` keys that chose its atoms, by their dotted names and in SI units.
    coverage : float
        The arc of phase that the cell's atoms reach, in radians. NaN if it is not known.
    ideal_efficiency, quantized_efficiency : ndarray, shape (ports,), optional
        The share of each port's power that the exact phase map, and that map rounded to its
        levels, would turn into the port's own vortex. The link budget starts from these.
    palette : Palette, optional
        The atoms that the genetic search found for each pair of levels.
    history : dict of ndarray, each of shape (steps,)
        The worst port's `loss_db`, `crosstalk_db` and `purity` at each step of the optimiser.
    deflection : float
        The largest angle by which an optimised surface turns useful light, in radians.
    corrections : int, optional
        The most rounds of full-wave correction that the optimiser had, given or chosen.
    seams : bool, optional
        Whether the optimiser counted the light that seams scatter. Like `corrections`, it is None
        for other methods, and for files that do not record it.
    entry : str
        The name of the entry of `compare` from which `oamlink design` made it, if any.

    Examples
    --------
    >>> from oamlink.channels import Optics, Port
    >>> from oamlink.designer import MetasurfaceSettings, design
    >>> settings = MetasurfaceSettings(atoms=64, waist="10 um", levels=4)
    >>> record = design("quantized", settings, [Port(charge=1)], Optics()).record
    >>> record.variant, record.ideal_efficiency.round(2)
    ('quantized', array([1.]))
    """

    variant: DesignKind = "designed"
    keys: dict[str, Any] = field(default_factory=dict)
    coverage: float = math.nan
    ideal_efficiency: Real | None = None
    quantized_efficiency: Real | None = None
    palette: Palette | None = None
    history: dict[str, Real] = field(default_factory=dict)
    deflection: float = 0.0
    entry: str = ""
    corrections: int | None = None
    seams: bool | None = None

    def of_ports(self, numbers: Sequence[int]) -> Self:
        """The record of only the ports with these numbers, in this order."""
        ideal, quantized = self.ideal_efficiency, self.quantized_efficiency
        return replace(
            self,
            ideal_efficiency=None if ideal is None else ideal.take(numbers),
            quantized_efficiency=None if quantized is None else quantized.take(numbers),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Design(Metasurface):
    """A `Metasurface` that carries the `Record` of how it was found. `design` returns one.

    Parameters
    ----------
    catalog, wavelength, phase, atoms, ports, waist, spacing, mirror, spot, assembly, basis, pitch
        The device, as for `Metasurface`.
    record : Record
        How it was found.
    receiver : Design, optional
        The device for the far end, if a copy of this one cannot receive its beams.
    intended : Metasurface, optional
        If it compensates a process: the cell and the atoms that this makes of the drawn ones.

    Examples
    --------
    >>> from oamlink.channels import Optics, Port
    >>> from oamlink.designer import MetasurfaceSettings, design
    >>> settings = MetasurfaceSettings(atoms=64, waist="10 um")
    >>> surface = design("ideal", settings, [Port(charge=1)], Optics())
    >>> surface.shape, surface.record.variant
    ((1, 64, 64), 'ideal')
    """

    record: Record = field(default_factory=Record)
    receiver: "Design | None" = field(default=None, kw_only=True)
    intended: Metasurface | None = field(default=None, kw_only=True)

    def with_atoms(self, catalog: Catalog, atoms: Atoms) -> Self:
        """The same device with other atoms on its sites, which are then those intended."""
        return replace(self, catalog=catalog, atoms=atoms, intended=None)

    @property
    def as_intended(self) -> Self:
        """With the atoms that should come out of the fab."""
        made = self.intended
        return self.with_atoms(made.catalog, made.atoms) if made and made.atoms else self

    @property
    def history(self) -> dict[str, Real]:
        """The worst port's `loss_db`, `crosstalk_db` and `purity` at each step of the optimiser."""
        return self.record.history

    @property
    def deflection(self) -> float:
        """The largest angle by which an optimised surface turns useful light, in radians."""
        return self.record.deflection

    def mounted(self, jones: JonesMaps) -> Multiplexer:
        """A multiplexer of these Jones maps, with the efficiencies that its budget starts from."""
        return replace(
            super().mounted(jones),
            ideal_efficiency=self.record.ideal_efficiency,
            quantized_efficiency=self.record.quantized_efficiency,
        )

    def summary(self, workers: Workers | int | None = SERIAL) -> dict[str, float]:
        """The numbers that a result holds about this design, by the names of its variables."""
        found = {}
        if self.atoms:
            found["phase_coverage_deg"] = math.degrees(self.record.coverage)
        if self.atoms and self.phase is not None:
            found["phase_error_db"] = self.as_intended._phase_error_db(Workers.of(workers))
        if self.record.variant == "optimized":
            found |= {"deflection_deg": math.degrees(self.deflection), "spot": self.spot}
        if self.planes > 1:
            found |= self.assembled.dimensions()
        return found

    def _phase_error_db(self, workers: Workers) -> float:
        """What the worst port would gain, over both ends, if each atom had its target phase."""
        jones = self.jones(self.wavelength, workers)
        actual = self.mounted(jones).efficiency(self.wavelength)
        jones, diagonal = self.changed(jones, in_basis), (slice(None), [0, 1], [0, 1])
        jones[diagonal] = abs(jones[diagonal]) * phasor(np.asarray(self.phase))
        corrected = self.mounted(self.changed(jones, from_basis)).efficiency(self.wavelength)
        return float(20 * np.log10(corrected.min() / actual.min()))
