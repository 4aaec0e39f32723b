"""A cell as Meep sees it: prisms of fitted media on a Yee grid, checked before anything runs."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from pydantic import Field

from oamlink.core.errors import InputError
from oamlink.core.settings import Settings
from oamlink.core.units import Length
from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Geometry, Points, Real, without_repeats
from oamlink.designer.cell.lattice import Lattice
from oamlink.designer.cell.materials import Material, describe, permittivity
from oamlink.designer.cell.shapes import Shape
from oamlink.designer.cell.shapes.ellipse import Ellipse
from oamlink.designer.cell.shapes.rectangle import RECTANGLE
from oamlink.designer.fdtd.poles import Poles, fit_poles
from oamlink.designer.fdtd.script import Job

UM = 1e-6  # Meep's unit of length here
WORST_FIT = 0.03
FEWEST_POINTS = 10  # to a wavelength in any dielectric
MAX_VOXELS = 100_000_000
_MISFIT = 0.003  # the most by which whole grid steps may stretch the lattice along y
_STAIR = 0.25  # of a step: the most by which a slice of a sloped wall is wider than the next
_MARGIN = 0.1  # of a step, by which a metal reaches past its outermost nodes


class MeepSettings(Settings):
    """How finely and for how long Meep's finite differences run.

    Examples
    --------
    >>> from oamlink.designer import MeepSettings
    >>> MeepSettings(grid="15 nm").grid
    1.5e-08
    """

    grid: Length = Field(
        20e-9, ge=1e-10, description="Greatest grid step; an even number of steps fills a period."
    )
    courant: float = Field(0.5, ge=0.01, description="Time step, in grid steps over c.")
    tolerance: float = Field(
        3e-3,
        ge=1e-6,
        le=0.1,
        description="A run ends when running a third longer changes no Jones entry by this much.",
    )
    max_cycles: int = Field(
        2000, ge=1, le=100_000, description="A run still ringing after this many cycles fails."
    )


@dataclass(frozen=True)
class Domain:
    """All of a Meep run except its atom's sizes and its polarisation. Lengths are in um.

    Light comes from above, so a cell that is lit from its substrate stands on its head. The
    tiers lie between the `faces`, the first of which is the plane that atoms stand on.
    """

    job: Job
    faces: Real
    shape: Shape
    media: tuple[Poles, ...]
    metallic: tuple[bool, ...]
    cover: Poles
    flare: float  # in metres, as in `Tiling`

    @property
    def foot(self) -> float:
        """The height of the plane that atoms stand on."""
        return float(self.faces[0])

    def with_atom(self, atom: Geometry, polarization: str) -> Job:
        """The run for one atom, given in metres and radians."""
        number, _, (atom,) = next(self.shape.split(atom))
        shape, centre, faces = self.shape.members[number], 0j, self.faces
        if any(self.metallic):
            (atom, centre), faces = self._on_nodes(shape, atom), self._faces_on_nodes()
        prisms = list(self.job["prisms"])
        for tier in np.argsort(self.metallic, kind="stable"):  # a later prism hides an earlier one
            margin = _MARGIN * self.job["grid"] * self.metallic[tier]
            for bottom, top, growth in self._slices(faces, tier):
                section = shape.grown(atom, growth)
                polygons = shape.polygons(section), *shape.hole_polygons(section)
                media = self.media[tier], *[self.cover] * (len(polygons) - 1)
                for medium, points in zip(media, polygons, strict=True):
                    outline = without_repeats(points) / UM + centre
                    prism = _prism(medium, top + margin, bottom - margin, outline)
                    prisms += [prism | {"site": site} for site in self.job["sites"]]
        return {**self.job, "prisms": prisms, "polarization": polarization}

    def _slices(self, faces: Real, tier: int) -> Iterator[tuple[float, float, float]]:
        """The bottom and top of each upright slice of a tier, and how much it exceeds the top."""
        rise, height = faces[tier + 1] - faces[tier], faces[-1] - faces[0]
        steps = abs(self.flare / UM / 2 * rise / height) / (_STAIR * self.job["grid"])
        ends = np.linspace(faces[tier], faces[tier + 1], max(math.ceil(steps), 1) + 1)
        for first, second in pairwise(ends):
            depth = (faces[-1] - (first + second) / 2) / height
            yield min(first, second), max(first, second), self.flare * depth

    def _on_nodes(self, shape: Shape, atom: Geometry) -> tuple[Geometry, complex]:
        """The nearest metal atom whose sides lie on the grid's nodes, and its centre.

        Meep does not smooth metal. A face between nodes grows a spike of metal at each of them, and
        a gold atom then resonates as if it were three steps longer.
        """
        grid, edges = self.job["grid"] * UM, np.diff(shape.polygons(atom))
        if shape.has_few_sizes:
            is_upright, stride = not isinstance(shape, Ellipse), 1
        else:  # about one centre, all sides are on nodes only if all sizes are even
            is_upright, stride = np.abs(edges.real * edges.imag).max() < 1e-6 * grid**2, 2
        # Turned, sloped and curved sides keep some spikes, which act as half a step of size.
        if atom[-1] or self.flare or not is_upright:
            return shape.grown(atom, -grid / 2), 0j
        steps = stride * _whole_steps(atom[:-1] / grid / stride)
        centre = complex(*steps[:2] % 2 * self.job["grid"] / 2)
        return shape.grown(np.append(steps * grid, 0), 2 * _MARGIN * grid), centre

    def _faces_on_nodes(self) -> Real:
        grid, rises = self.job["grid"], np.diff(self.faces)
        steps = np.sign(rises) * _whole_steps(abs(rises) / grid)
        return np.asarray(grid * np.cumsum([round(self.foot / grid), *steps]))

    def bare(self) -> Job:
        """The run for the layers alone, which needs no width."""
        return {**self.job, "size": [2 * self.job["grid"]] * 2, "sites": [[0, 0]]}

    def empty(self) -> Job:
        """The run that gives the incident wave: only the source, with an absorber below it."""
        job = self.bare()
        rise = job["grid"] * math.ceil(job["absorber"] / job["grid"])
        return job | {
            "prisms": [],
            "open_below": True,
            "height": job["height"] + 2 * rise,
            "source": job["source"] + rise,
            "monitors": [z + rise for z in job["monitors"]],
        }


def build_domain(cell: Cell, wavelengths: Real, settings: MeepSettings) -> Domain:
    """Place the stack, monitors, source and absorbers, or refuse settings that cannot work."""
    cell.check(wavelengths)
    lattice, frequency = cell.tiling.lattice, UM / wavelengths
    grid, size, sites = _supercell(lattice, settings.grid)

    def medium(material: Material) -> Poles:
        return _medium(material, tuple(wavelengths), grid, settings.courant)

    tiers = tuple(medium(tier.material) for tier in cell.atom.tiers)
    atom_faces = np.cumsum([0.0, *(tier.thickness / UM for tier in cell.atom.tiers)])
    lit, *media = map(medium, [cell.cover, *(layer.material for layer in cell.layers)])
    tops = -np.cumsum([0.0, *((layer.thickness or 0) / UM for layer in cell.layers[:-1])])
    if cell.lit_from == "substrate":
        (lit, *media), tops, atom_faces = [*media[::-1], lit], -tops[::-1], -atom_faces
    tops, anchor = _align_mirror(tops, media, frequency, grid)

    def node(z: float) -> float:
        """The first plane above `z` where Ex and Ey live; `anchor` is half way between two."""
        return anchor + grid * (math.ceil((z - anchor) / grid) + 0.5)

    def clearance(medium: Poles) -> float:
        index = np.sqrt(medium.permittivity(frequency)).real.max()
        return _clearance(lattice.area / lattice.shortest / UM, frequency.max(), index)

    absorber = max(12 * grid, 1 / frequency.min() / 3)
    above = node(max(atom_faces[-1], tops[0]) + clearance(lit))
    index = np.sqrt(media[-1].permittivity(frequency))
    open_below = bool(np.any(index.real > index.imag))
    if open_below:
        below = node(min(atom_faces[-1], tops[-1]) - 2 * grid - clearance(media[-1]))
        monitors, bottom = [above, below], node(below - absorber - 4 * grid)
    else:  # six skin depths of metal hide whatever lies behind them
        monitors = [above]
        bottom = node(tops[-1] - 2 * grid - 6 / (2 * np.pi * frequency * index.imag).min())
    height = 2 * grid * math.ceil((above + 4 * grid + absorber - bottom) / grid / 2)
    _check_size(math.prod(size) * height, grid)
    foot = -bottom - height / 2
    faces = [*(tops + foot), -height / 2]
    slabs = zip(media, faces, faces[1:], strict=False)
    wide = RECTANGLE.polygons(np.array([3 * size[0], 3 * size[1], 0]))
    job = {
        "size": size,
        "sites": sites,
        "medium": asdict(lit),
        "height": height,
        "grid": grid,
        "absorber": absorber,
        "open_below": open_below,
        "prisms": [_prism(medium, top, floor, wide) for medium, top, floor in slabs],
        "source": above + foot + 2 * grid,
        "monitors": [z + foot for z in monitors],
        "polarization": "x",
        **_timing(frequency, height, grid, settings),
    }
    metallic = tuple(bool(tier.permittivity(frequency).real.mean() < 0) for tier in tiers)
    shape, cover = cell.tiling.shape, medium(cell.cover)
    return Domain(job, foot + atom_faces, shape, tiers, metallic, cover, cell.atom.flare)


def _whole_steps(steps: Real) -> Real:
    return np.maximum(np.ceil(steps - 0.5 - 1e-6), 1)


def _supercell(lattice: Lattice, coarsest: float) -> tuple[float, list[float], list[list[float]]]:
    """A grid step that fits a rectangle of the lattice, that rectangle, and the sites in it."""
    rows = 2 if lattice.row_step.real else 1
    ratio = rows * lattice.row_step.imag / lattice.period
    pairs = math.ceil(lattice.period / coarsest / 2 - 1e-9)
    while abs(round(pairs * ratio) / (pairs * ratio) - 1) > _MISFIT:
        pairs += 1
    grid = lattice.period / UM / (2 * pairs)
    size = [lattice.period / UM, 2 * round(pairs * ratio) * grid]
    return grid, size, [[row * side / 2 for side in size] for row in range(rows)]


def _prism(medium: Poles, top: float, bottom: float, outline: Points) -> Job:
    vertices = np.column_stack([outline.real, outline.imag]).tolist()
    return {"poles": asdict(medium), "top": top, "bottom": bottom, "outline": vertices}


@lru_cache(maxsize=64)
def _medium(
    material: Material, wavelengths: tuple[float, ...], grid: float, courant: float
) -> Poles:
    """The poles of a material, if the grid and the time step can carry them."""
    frequency, wanted = UM / np.array(wavelengths), permittivity(material, wavelengths)
    poles, name = fit_poles(frequency, wanted), describe(material)
    if (error := poles.error(frequency, wanted)) > WORST_FIT:
        raise InputError(
            f"no causal medium has the permittivity of {name} at all these wavelengths (the best "
            f"fit is {error:.0%} off, the limit {WORST_FIT:.0%}): ask Meep for one wavelength at "
            "a time, or name a page of the database"
        )
    coarsest = 1 / (FEWEST_POINTS * (frequency * np.maximum(np.sqrt(wanted).real, 1)).max())
    if grid > coarsest:
        raise InputError(
            f"a grid of {grid * 1e3:.3g} nm is too coarse for {name}: set grid to at most "
            f"{math.floor(coarsest * 1e3)} nm"
        )
    media = (poles, Poles(1.0))
    if not all(medium.is_stable(grid, courant) for medium in media):
        trials = np.arange(0.57, 0, -0.01)
        safe = next((c for c in trials if all(m.is_stable(grid, c) for m in media)), 0.01)
        raise InputError(
            f"FDTD with {name} is unstable at courant = {courant:g} on a grid of "
            f"{grid * 1e3:.3g} nm: set courant to at most {safe:.2f}"
        )
    return poles


def _align_mirror(
    tops: Real, media: list[Poles], frequency: Real, grid: float
) -> tuple[Real, float]:
    """The layers' top faces as drawn, and the face that must lie half way between grid planes.

    Meep staircases metal, so the first metal's face is that one. On the grid, a metal of skin
    depth d reflects as if its depth were sqrt(d^2 + grid^2 / 4): it is raised by the difference.
    """
    middle = frequency.mean(keepdims=True)
    for number, medium in enumerate(media):
        index = np.sqrt(medium.permittivity(middle))[0]
        if index.imag > index.real:
            depth = 1 / (2 * np.pi * middle[0] * index.imag)
            lift = math.hypot(depth, grid / 2) - depth
            raised = np.where(np.arange(len(tops)) < number, tops, tops + lift)
            return np.maximum.accumulate(raised[::-1])[::-1], float(raised[number])
    return tops, 0.0


def _clearance(spacing: float, frequency: float, index: float) -> float:
    """Room for the evanescent orders of lines of this `spacing` to fade before an absorber."""
    fading = 2 * np.pi * math.sqrt(max(spacing**-2 - (index * frequency) ** 2, 1e-12))
    return min(2 / fading, 2 / frequency)


def _check_size(volume: float, grid: float) -> None:
    if (voxels := volume / grid**3) > MAX_VOXELS:
        raise InputError(
            f"a grid of {grid * 1e3:.3g} nm gives this cell {voxels:.2g} voxels, and the limit is "
            f"{MAX_VOXELS:.0e} (about 20 GB): use a coarser grid"
        )


def _timing(frequency: Real, height: float, grid: float, settings: MeepSettings) -> Job:
    """A pulse just wide enough for the band, so that it wakes few resonances outside it."""
    centre = float(frequency.max() + frequency.min()) / 2
    pulse = 1 / (2 * np.pi * max(np.ptp(frequency) / 3, 0.08 * centre))
    lit = 10 * pulse + 4 * height  # by then the pulse has crossed the cell
    return {
        "frequencies": frequency.tolist(),
        "centre": centre,
        "pulse": pulse,
        "lit": lit,
        "longest": 2 * lit + settings.max_cycles / centre,
        "tolerance": settings.tolerance,
        "courant": settings.courant,
        "stride": max(1, int(1 / (6 * frequency.max() * settings.courant * grid))),
    }
