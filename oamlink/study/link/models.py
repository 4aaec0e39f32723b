"""Which model of the atoms judges a run, and how the local and the full-wave model differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import xarray as xr

from oamlink.channels.coupling import Coupling
from oamlink.channels.settings import Optics
from oamlink.core.cache import cached
from oamlink.core.errors import InputError
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.cell import Cell
from oamlink.designer.fab.production import Maker
from oamlink.designer.fullwave import limits
from oamlink.designer.fullwave.multiplexer import DESTINATIONS, Passage, full_wave
from oamlink.designer.fullwave.samples import sampled_error
from oamlink.designer.settings import Fabrication
from oamlink.designer.surface.specification import specify
from oamlink.study import link
from oamlink.study.link import Setup
from oamlink.study.link.production import couple_product, first_device
from oamlink.study.link.variants import Built, Designed, Plan, Unlike

MODELS = ("local", "full-wave")
_MOST_SECONDS = 120  # for all of a run's solves
_SAMPLE_SECONDS = 30  # a device that takes no longer is its own best sample
_MAP_SIDE = 64


@dataclass(frozen=True)
class Choice:
    """What `auto` means in one run. If it is local: why, and how long full wave would take."""

    model: str
    reason: str = ""
    seconds: float = math.nan


LOCAL = Choice("local")  # as if it had been asked for


@dataclass(frozen=True, eq=False)
class FullWave(Designed):
    """A metasurface, made as drawn, whose planes are each solved as a whole."""

    def maker(self, wavelength: float, errors: Fabrication, workers: Workers = SERIAL) -> Maker:
        return lambda generator: full_wave(self.surface, wavelength, workers)


@dataclass(frozen=True, eq=False)
class _End:
    """One end of a link: the model that it asks for, and its cell unless it has a library."""

    setup: Setup
    plan: Plan
    model: str
    cell: Cell | None
    is_optimized: bool

    @property
    def sites(self) -> int:
        """Of each of its surfaces."""
        grid = self.plan.footprint.lattice
        area = self.cell.tiling.lattice.area if self.cell else grid.pitch**2
        return round(math.prod(grid.shape) * grid.pitch**2 / area)

    def seconds(self, sites: int | None = None) -> float:
        """About how long its solve takes, or would with this many sites."""
        if not self.cell:
            return math.inf
        footprint, wavelength = self.plan.footprint, self.setup.optics.wavelength
        sizes = sites or self.sites, footprint.planes, footprint.ports
        return limits.seconds(self.cell, wavelength, *sizes, self.is_optimized)


def _asked(setup: Setup) -> list[_End]:
    """An end for each of the link's plans. One that has no atoms is local."""
    scenario, ends = setup.scenario, []
    entry = next((one for one in scenario.compare if one.name == setup.name), None)
    for plan, own in zip(setup.plans, (entry, entry.far_end) if entry else (), strict=False):
        spec = specify(own.over(scenario.metasurface), scenario.optics)
        has_atoms = own.kind in ("designed", "optimized") and not spec.pitch
        model, cell = (spec.settings.model, spec.catalog.cell) if has_atoms else ("local", None)
        ends.append(_End(setup, plan, model, cell, own.kind == "optimized"))
    return ends


def choose(setups: Sequence[Setup]) -> Choice:
    """The one meaning of `auto` for all these links. A full wave that cannot be had is refused."""
    ends = [end for setup in setups for end in _asked(setup)]
    for end in ends:
        if end.model == "full-wave":
            _check(end)
    return _automatic([end for end in ends if end.model == "auto"])


def _automatic(ends: Sequence[_End]) -> Choice:
    if not all(end.cell for end in ends):
        return Choice("local", "library")
    if not all(end.setup.scenario.fabrication.is_perfect for end in ends):
        return Choice("local", "fabrication")
    solves = {(end.plan.key, end.setup.optics.wavelength): end for end in ends}
    seconds = sum(end.seconds() for end in solves.values())
    if seconds <= _MOST_SECONDS:
        return Choice("full-wave")
    return Choice("local", "time", seconds) if seconds < math.inf else Choice("local", "size")


def _check(end: _End) -> None:
    refused = f"'{end.setup.name}' cannot have model = \"full-wave\""
    if not end.cell:
        raise InputError(
            f"{refused}, since an imported library does not tell how unlike atoms couple: describe "
            'the atoms in a cell file, or use "auto" or "local"'
        )
    if not end.setup.scenario.fabrication.is_perfect:
        raise InputError(
            f"{refused}, since errors of fabrication are computed with the local model: leave out "
            '[fabrication], or use "auto", which also checks the design as drawn by full wave'
        )
    limits.check_surface(end.cell, end.setup.optics.wavelength, end.sites)


def devices(
    batch: Sequence[Setup], choice: Choice, workers: Workers
) -> tuple[list[Built | None], list[xr.Dataset]]:
    """What stands at each link's ends, in its model; and that model's name and residual.

    Every full-wave solve is done here, once and on all the cores. Later stages find it cached.
    """
    built, notes = link.devices(batch, workers), []
    solved = cache(lambda end: FullWave(end.surface))
    residual = cache(lambda end, at: full_wave(end.surface, at, workers).passage.residual)
    with workers.progress("Surfaces", len(batch)) as advance:
        for number, setup in enumerate(batch):
            models = (choice.model if end.model == "auto" else end.model for end in _asked(setup))
            # Two plans that build the same thing have made only one device.
            given = zip(_ends(built[number]) * 2, models, strict=False)
            ends = [solved(end) if model == "full-wave" else end for end, model in given]
            found = [residual(e, setup.optics.wavelength) for e in ends if isinstance(e, FullWave)]
            if found:
                built[number] = ends[0] if ends[0] is ends[-1] else Unlike(*ends)
            note = {"model": "full-wave", "residual": max(found)} if found else {"model": "local"}
            notes.append(xr.Dataset(note))
            advance()
    return built, notes


def check_design(setup: Setup, choice: Choice, workers: Workers) -> xr.Dataset:
    """All that a run would say of the model of this one link."""
    (device,), (note,) = devices([setup], choice, workers)
    return note.merge(compare(setup, device, choice, workers), compat="override")


def _ends(device: Built | None) -> list[Built]:
    return [device.near, device.far] if isinstance(device, Unlike) else [device] if device else []


def compare(setup: Setup, device: Built | None, choice: Choice, workers: Workers) -> xr.Dataset:
    """The two models side by side on the aligned link, or else the local one's sampled error.

    There is nothing to say of a link that has no atoms, or that asks for the local model.
    """
    ends = _asked(setup)
    asked = ("full-wave", "auto") if choice != LOCAL else ("full-wave",)
    checked = [pair for pair in zip(ends, _ends(device), strict=False) if pair[0].model in asked]
    if not checked or device is None:
        return xr.Dataset()
    (asking, end), wavelength, found = checked[0], setup.optics.wavelength, xr.Dataset()
    assert isinstance(end, Designed)
    if not isinstance(end, FullWave):
        found["local_reason"] = choice.reason
        found["full_wave_seconds"] = choice.seconds
    seconds = sum(one.seconds() for one in ends if one.cell or one is asking)
    if seconds < math.inf and (isinstance(end, FullWave) or seconds <= _SAMPLE_SECONDS):
        aligned = setup.optics.aligned(setup.optics.path.length, wavelength)
        links = _side_by_side(_in_model(device, Designed), aligned, workers)
        passage = full_wave(end.surface, wavelength, workers).passage
        power = _power(passage) if end is _ends(device)[0] else xr.Dataset()
        parts = [found, links, power, _difference(passage, end.surface.grid.pitch)]
        return xr.merge(parts, join="inner", compat="override")
    if asking.seconds(limits.PATCH**2) < math.inf:
        error = sampled_error(end.surface)
        found["sampled_loss_db"], found["sampled_spread_db"] = error.loss_db, error.spread_db
        found["sampled_field_error"] = error.field
    return found


def _in_model(device: Built, kind: type[Designed]) -> Built:
    """The same ends, with all that have atoms in this model."""
    if isinstance(device, Unlike):
        return Unlike(_in_model(device.near, kind), _in_model(device.far, kind))
    return kind(device.surface) if isinstance(device, Designed) and _is_solvable(device) else device


def _is_solvable(device: Designed) -> bool:
    return bool(device.surface.atoms and device.surface.catalog.cell)


@cached
def _side_by_side(local: Built, optics: Optics, workers: Workers) -> xr.Dataset:
    links, perfect = [], Fabrication()
    for product in (local, _in_model(local, FullWave)):
        first = first_device(product, optics.wavelength, perfect, 0, workers)
        links.append(Coupling.of(couple_product(product, first, optics, perfect, 0, workers)))
    dims = ("surface_model", "port")
    return xr.Dataset(
        {
            "model_loss_db": (dims, [one.loss_db for one in links]),
            "model_crosstalk_db": (dims, [one.crosstalk_db for one in links]),
        },
        {"surface_model": list(MODELS), "port": np.asarray(links[0].own_tx)},
    )


def _power(passage: Passage) -> xr.Dataset:
    """Where each port's power goes in the whole device."""
    shares = [passage.power[-1, 0], *passage.power[:, 1:].sum(axis=0)]
    shares.append(1 - np.sum(shares, axis=0))
    return xr.Dataset(
        {"surface_power": (("destination", "port"), np.array(shares))},
        {"destination": [*DESTINATIONS, "lost on the way"], "port": np.arange(len(shares[0]))},
    )


def _difference(passage: Passage, pitch: float) -> xr.Dataset:
    """A map of the surface on which the two models differ most, of one size for all surfaces."""
    shares = passage.difference.sum(axis=(1, 2)) / passage.arriving.sum(axis=(1, 2))
    plane = int(np.argmax(shares))
    rows, columns = (_averaging(side) for side in passage.arriving.shape[1:])
    difference, arriving = (
        rows @ values[plane] @ columns.T for values in (passage.difference, passage.arriving)
    )
    return xr.Dataset(
        {
            "model_difference": (("map_row", "map_column"), np.sqrt(difference / arriving.max())),
            "difference_plane": plane,
            "difference_width": passage.arriving.shape[-1] * pitch,
            "model_field_error": math.sqrt(shares[plane]),
        }
    )


def _averaging(side: int) -> np.ndarray:
    """The matrix `[pixel, point]` that averages a row of points over each of the map's pixels."""
    edges, points = np.linspace(0, side, _MAP_SIDE + 1)[:, None], np.arange(side)
    overlap = np.minimum(edges[1:], points + 1) - np.maximum(edges[:-1], points)
    return np.asarray(np.maximum(overlap, 0) * _MAP_SIDE / side)
