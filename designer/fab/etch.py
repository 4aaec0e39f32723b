"""A cell whose etch stopped above or below the plane that its atoms should stand on."""

from typing import Any

import numpy as np

from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.cell import Cell
from oamlink.designer.cell.atom import MAX_TIERS
from oamlink.designer.cell.geometry import Real
from oamlink.designer.cell.materials import refractive_index
from oamlink.designer.solver.stack import Complex

_NONE = 1e-13  # metres: a thinner rest of a film is none

Film = dict[str, Any]


def etched(cell: Cell, error: float) -> Cell:
    """The cell after an etch that is too deep by `error`, in metres, or too shallow if negative."""
    if abs(error) < _NONE:
        return cell
    atom = cell.atom
    tiers = [dict(tier) for tier in atom.tiers[: len(atom.under) + 1]]  # upwards, to the main one
    layers = [dict(layer) for layer in cell.layers]
    if -error > (depth := sum(tier["thickness"] for tier in tiers)) - _NONE:
        raise InputError(
            f"an etch that is {show(-error, 'length')} too shallow leaves no atoms, which are "
            f"{show(depth, 'length')} high: give a smaller fabrication.etch_error or etch_lag"
        )
    _move(*((layers, tiers) if error > 0 else (tiers, layers)), abs(error))
    *under, main = tiers
    if len(under) > MAX_TIERS:
        raise InputError(
            f"an etch that is {show(error, 'length')} too deep gives atoms {len(under)} lower "
            f"tiers, and the limit is {MAX_TIERS}: give a smaller fabrication.etch_error"
        )
    changes = {"atom.under": under[::-1], "atom.height": main["thickness"], "layers": layers}
    return cell.replace(changes)


def _move(source: list[Film], target: list[Film], depth: float) -> None:
    """Both lists start at the floor. Pass films of this depth from one to the other."""
    while depth > _NONE:
        film = source[0]
        taken = min(depth, film["thickness"] or np.inf)
        if film["thickness"] and (rest := film["thickness"] - taken) > _NONE:
            film["thickness"] = rest
        elif film["thickness"]:
            source.pop(0)
        if target[0]["material"] != film["material"]:
            target.insert(0, {"material": film["material"], "thickness": taken})
        elif target[0]["thickness"]:
            target[0]["thickness"] += taken
        depth -= taken


def lagging(depth: float, lag: float, lag_gap: float, gaps: Real) -> Real:
    """How much shallower an etch of this `depth` is in these gaps, if it is `lag` in `lag_gap`.

    The rate falls as one over (1 + a constant / gap), since less etchant reaches a narrow floor.
    """
    if lag >= depth:
        raise InputError(
            f"fabrication.etch_lag is {show(lag, 'length')}, and the whole etch is only "
            f"{show(depth, 'length')} deep: give a smaller one"
        )
    half_rate_gap = lag_gap * lag / (depth - lag)
    return np.asarray(depth * half_rate_gap / (half_rate_gap + gaps))


def floor_phase(cell: Cell, wavelength: float, rise: float) -> Complex:
    """What refers a Jones matrix, found on a floor that is `rise` higher, to the plane below it."""
    cover = float(cell.cover_index(wavelength))
    below = float(refractive_index(cell.layers[-1].material, wavelength).real)
    along = cover * np.sin(cell.tiling.incidence)
    above, below = (np.sqrt(max(index**2 - along**2, 0)) for index in (cover, below))
    reflected = -2 * above if cell.lit_from == "cover" else 2 * below
    path = rise * (reflected if cell.mode == "reflection" else below - above)
    return np.asarray(np.exp(2j * np.pi * path / wavelength))
