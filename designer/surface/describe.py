"""What a report says about one metasurface, as labelled arrays."""

from itertools import starmap

import numpy as np

from oamlink.core.variables import Variables, dims_and_values
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.cell.geometry import Geometry, Real, distinct_rows
from oamlink.designer.fab.layout import air_side, clearance, outlines, places
from oamlink.designer.phase.ghosts import GHOSTS_PER_PORT, find_ghosts
from oamlink.designer.phase.polarization import in_basis
from oamlink.designer.search.palette import Palette
from oamlink.designer.surface.metasurface import VACANT, Metasurface
from oamlink.designer.surface.record import Design

MAP_ATOMS, PATCH_ATOMS = 512, 12  # the most, along a side, that are kept for figures


def describe(surface: Metasurface, workers: Workers = SERIAL) -> Variables:
    """Phase maps, ports, ghosts and, where there are any, atoms and the record of their search.

    Maps are cut to the centre, and their rows and columns are counted from there.
    """
    rows, columns = (middle(side, MAP_ATOMS) for side in surface.shape[1:])
    phase = surface.as_intended.phases(workers)[..., rows, columns]
    nowhere = (np.nan, np.nan)
    variables: Variables = {
        "phase_map": (("plane", "axis", "atom_row", "atom_column"), phase),
        "design_wavelength": surface.wavelength,
        "period": surface.grid.pitch,
        "atoms_per_side": surface.shape[-1],
        "planes": surface.planes,
        "plane_spacing": surface.assembled.spacing,
        "mirror_efficiency": surface.assembled.kept(),
        "port_angle": ("port", np.array([port.angle for port in surface.ports], float)),
        "port_position": (
            ("port", "axis"),
            np.reshape([port.position or nowhere for port in surface.ports], (-1, 2)),
        ),
    }
    if surface.phase is not None and surface.planes == 1 and surface.ports:
        variables |= _ghosts(surface)
    if surface.atoms:
        variables |= _atoms(surface)
    if isinstance(surface, Design):
        variables |= {f"history_{name}": ("step", row) for name, row in surface.history.items()}
        if surface.record.palette:
            variables |= _palette(surface.as_intended, surface.record.palette, workers)
    return numbered(variables)


def numbered(variables: Variables) -> Variables:
    """The variables with each axis counted from 0, which for a map is at its centre."""
    centred, labels = {"atom_row", "atom_column", "patch_row", "patch_column"}, {}
    for dims, values in starmap(dims_and_values, variables.items()):
        for dim, size in zip(dims, values.shape, strict=True):
            labels[dim] = np.arange(size) - size // 2 * (dim in centred)
    return variables | labels


def middle(side: int, most: int) -> slice:
    """At most this many of the central places along a side."""
    kept = min(side, most)
    return slice(side // 2 - kept // 2, side // 2 - kept // 2 + kept)


def _ghosts(surface: Metasurface) -> Variables:
    ports = surface.ports
    phase, sites = np.asarray(surface.phase)[0], surface.sites
    if not sites.is_square:
        phase = np.angle(sites.to_grid(np.exp(1j * phase)))
    table = np.full((len(ports), GHOSTS_PER_PORT, 3 + len(ports)), np.nan)
    for ghost in find_ghosts(phase, ports, surface.grid, surface.waist, surface.wavelength):
        rank = np.isfinite(table[ghost.port, :, 0]).sum()
        table[ghost.port, rank] = (ghost.level_db, ghost.charge, ghost.offset, *ghost.order)
    return {
        "ghost_db": (("port", "ghost"), table[..., 0]),
        "ghost_charge": (("port", "ghost"), table[..., 1]),
        "ghost_offset": (("port", "ghost"), table[..., 2]),
        "ghost_order": (("port", "ghost", "tx"), table[..., 3:]),
    }


def _atoms(surface: Metasurface) -> Variables:
    """A patch of the last plane, whose centre is lit whatever the ports' positions."""
    atoms, found = air_side(surface), clearance(surface)
    rows, columns = (middle(side, PATCH_ATOMS) for side in surface.shape[1:])
    index, patch = atoms.index[-1, rows, columns], ("patch_row", "patch_column")
    sites = places(surface)[rows, columns]
    is_filled = (index != VACANT)[..., None]
    named = _sides_and_angle(surface, atoms.shapes[index] * is_filled)
    drawn = outlines(surface)[index] * is_filled + sites[..., None]
    return {
        **{f"patch_{name}": (patch, values) for name, values in named.items()},
        "patch_outline": ((*patch, "vertex"), drawn),
        "distinct_atoms": len(atoms.shapes),
        "smallest_feature": found.feature,
        "smallest_gap": found.gap,
    }


def _sides_and_angle(surface: Metasurface, atoms: Geometry) -> dict[str, Real]:
    """What a result keeps of atoms. Any other sizes are in the design file and the atom table."""
    sizes = surface.catalog.tiling.shape.sizes(atoms)
    sides = {side: sizes[side] for side in ("length", "width") if side in sizes}
    return sides | {"angle": atoms[..., -1]}


def _palette(surface: Metasurface, palette: Palette, workers: Workers) -> Variables:
    found = palette.found
    shapes, rows = distinct_rows(found.shapes)  # as the surface asks, so that solves are shared
    truth = surface.catalog.truth_of(shapes, surface.wavelength, workers)[rows]
    solved, predicted = (in_basis(jones, palette.basis) for jones in (truth, found.jones[:, 0]))
    diagonal, each = (slice(None), [0, 1], [0, 1]), ("target", "axis")
    return {
        "target_phase": (each, palette.phases),
        "predicted_phase": (each, np.angle(predicted[diagonal])),
        "achieved_phase": (each, np.angle(solved[diagonal])),
        "achieved_efficiency": (each, abs(solved[diagonal]) ** 2),
        "crossed_efficiency": (each, abs(solved[:, [1, 0], [0, 1]]) ** 2),
        **{
            f"atom_{name}": ("target", values)
            for name, values in _sides_and_angle(surface, found.shapes).items()
        },
        "search_best": (("generation", "target"), found.best),
        "search_mean": (("generation", "target"), found.mean),
        "search_evaluated": found.evaluated,
    }
