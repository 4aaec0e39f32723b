"""What a result says of the model that judged the atoms, and how the two models differ."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from oamlink.channels.settings import Optics
from oamlink.channels.train.results import coupling_of
from oamlink.core.cache import cached
from oamlink.core.variables import Variables
from oamlink.designer.fullwave.multiplexer import DESTINATIONS, SolvedLight, SolvedMultiplexer
from oamlink.designer.fullwave.samples import SampledMultiplexer
from oamlink.designer.production.ends import Ends, Fabricated, Production
from oamlink.study.link.setup import Setup
from oamlink.study.link.stages import for_ports

MODELS = ("local", "full-wave")
_MAP_SIDE = 64


def model_notes(ends: Ends | None) -> Variables:
    """What a link's result says of the model of its atoms. Any full-wave solve is done here."""
    notes = [_note(production) for production in ends or ()]
    found = {
        name: max(one[name] for one in notes if name in one) for each in notes for name in each
    }
    model = "full-wave" if "residual" in found else "local"
    for name in found.keys() & {"sampled_loss_db", "sampled_spread_db"}:
        found[name], model = sum(one.get(name, 0.0) for one in notes), "sampled"
    return {"model": model, **found}


def _note(production: Production) -> Variables:
    """One end's share of the link's variables."""
    product = production.product
    if not isinstance(product, Fabricated) or not product.has_errors or product.asked == "local":
        return {}
    if product.model == "local":
        return {"local_reason": "size" if product.surface.catalog.cell else "library"}
    device = production.first.device
    if isinstance(device, SolvedMultiplexer):
        return {"residual": device.solution.residual}
    assert isinstance(device, SampledMultiplexer)
    loss_db = -20 * float(np.log10(device.sampled.gains).mean())
    return {"sampled_loss_db": loss_db, "sampled_spread_db": device.sampled.spread_db / 2}


def compare(setup: Setup, ends: Ends) -> Variables:
    """The two models side by side on the aligned link of mean devices, if one is solved whole."""
    if not any(map(_is_solved, ends)):
        return {}
    errors = ends.near.errors
    mean = ends.under(errors=errors.fixed) if errors.is_random else ends
    return _side_by_side(
        mean, setup.optics.aligned(setup.optics.path.length, setup.optics.wavelength)
    )


def _is_solved(production: Production) -> bool:
    return isinstance(production.product, Fabricated) and production.product.model == "full-wave"


def _local(production: Production) -> Production:
    if not isinstance(production.product, Fabricated):
        return production
    return replace(production, product=replace(production.product, asked="local"))


@cached
def _side_by_side(ends: Ends, optics: Optics) -> Variables:
    near = _local(ends.near)
    local = Ends(near, near if ends.far is ends.near else _local(ends.far))
    links = [coupling_of(pair.coupled(optics, is_direct=False)) for pair in (local, ends)]
    solved = next(filter(_is_solved, ends))
    device, own_tx = cast(SolvedMultiplexer, solved.first.device), links[0].own_tx.tolist()
    power = for_ports(_power(device.solution), own_tx) if solved is ends.near else {}
    dims = ("surface_model", "port")
    return (
        _difference(device.solution, device.pitch)
        | power
        | {
            "model_loss_db": (dims, np.array([one.loss_db for one in links])),
            "model_crosstalk_db": (dims, np.array([one.crosstalk_db for one in links])),
            "surface_model": np.array(MODELS),
            "port": np.array(own_tx),
        }
    )


def _power(solution: SolvedLight) -> Variables:
    """Where each port's power goes in the whole device."""
    shares = [solution.power[-1, 0], *solution.power[:, 1:].sum(axis=0)]
    shares.append(1 - np.sum(shares, axis=0))
    return {
        "surface_power": (("destination", "port"), np.array(shares)),
        "destination": np.array([*DESTINATIONS, "lost on the way"]),
        "port": np.arange(len(shares[0])),
    }


def _difference(solution: SolvedLight, pitch: float) -> Variables:
    """A map of the surface on which the two models differ most, of one size for all surfaces."""
    shares = solution.difference.sum(axis=(1, 2)) / solution.arriving.sum(axis=(1, 2))
    plane = int(np.argmax(shares))
    rows, columns = (_averaging(side) for side in solution.arriving.shape[1:])
    difference, arriving = (
        rows @ values[plane] @ columns.T for values in (solution.difference, solution.arriving)
    )
    return {
        "model_difference": (("map_row", "map_column"), np.sqrt(difference / arriving.max())),
        "difference_plane": plane,
        "difference_width": solution.arriving.shape[-1] * pitch,
        "model_field_error": math.sqrt(shares[plane]),
    }


def _averaging(side: int) -> np.ndarray:
    """The matrix `[pixel, point]` that averages a row of points over each of the map's pixels."""
    edges, points = np.linspace(0, side, _MAP_SIDE + 1)[:, None], np.arange(side)
    overlap = np.minimum(edges[1:], points + 1) - np.maximum(edges[:-1], points)
    return np.asarray(np.maximum(overlap, 0) * _MAP_SIDE / side)
