"""Links between devices as a fab makes them, and the share of them that are good."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from oamlink.channels import train
from oamlink.channels.coupling import Coupling, crosstalk_db, loss_db
from oamlink.channels.multiplexer import Modes, Multiplexer
from oamlink.channels.settings import Optics
from oamlink.core.cache import cached
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.fabrication import Foundry
from oamlink.designer.metasurface import Metasurface
from oamlink.designer.settings import Fabrication
from oamlink.transceiver.intervals import count_interval

Device = Metasurface | Modes
Made = Multiplexer | Modes
_CHUNK = 10  # links between two entries of the cache
_STREAM = 0xFAB  # keeps these draws apart from the air's, which has the same seed


def as_made(
    device: Device,
    wavelength: float,
    errors: Fabrication,
    seed: int,
    draws: range,
    workers: Workers = SERIAL,
) -> Iterator[tuple[Made, Made]]:
    """The transmitter and the receiver of each draw: two devices, each with errors of its own."""
    if isinstance(device, Modes):
        yield from ((device, device) for _ in draws)
        return
    foundry = Foundry(device, wavelength, errors, workers)
    for draw in draws:
        near, far = np.random.default_rng([_STREAM, seed, draw]).spawn(2)
        first = foundry.draw(near)
        yield first, foundry.draw(far) if errors.is_random else first


def couple_made(
    device: Device, optics: Optics, errors: Fabrication, seed: int, workers: Workers = SERIAL
) -> xr.Dataset:
    """`train.couple` for `path.realizations` pairs of devices, each pair in its own air."""
    draws = range(optics.path.realizations)
    if isinstance(device, Modes) or device.atoms is None:
        made, _ = next(as_made(device, optics.wavelength, errors, seed, range(1)))
        return train.couple(made, made, optics, seed, draws, workers)
    chunks = (draws[start : start + _CHUNK] for start in draws[::_CHUNK])
    items = [(device, optics, errors, seed, chunk) for chunk in chunks]
    return train.combine(list(workers.map(_couple_chunk, items, "Fabrication draws")))


@cached
def _couple_chunk(
    surface: Metasurface, optics: Optics, errors: Fabrication, seed: int, draws: range
) -> xr.Dataset:
    pairs = zip(as_made(surface, optics.wavelength, errors, seed, draws), draws, strict=True)
    return train.combine([train.couple(*ends, optics, seed, range(i, i + 1)) for ends, i in pairs])


def yields(coupling: Coupling, limits: Fabrication) -> dict[str, float]:
    """The share of links whose every port is within both limits, with its 95% interval."""
    h = coupling.ensemble
    good = np.all((loss_db(h) <= limits.max_loss) & (crosstalk_db(h) <= limits.max_crosstalk), 1)
    low, high = count_interval(good.sum(), len(good), 1)
    return {"yield": float(good.mean()), "yield_low": float(low), "yield_high": float(high)}
