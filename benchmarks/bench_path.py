"""The optical train: aligned links, turbulence beside HCIPy, adaptive optics and telescopes."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial

import hcipy
import numpy as np
import xarray as xr

from harness import Case
from oamlink.channels.atmosphere.media.screens import Screens, VonKarman
from oamlink.channels.atmosphere.path import medium_of
from oamlink.channels.field import Grid, phasor
from oamlink.channels.modes import laguerre_gauss
from oamlink.channels.multiplexer import Modes, Multiplexer
from oamlink.channels.settings import Optics, Port
from oamlink.channels.train import beams, couple
from oamlink.channels.train.train import Train

WAVELENGTH = 1.55e-6
KILOMETRE = {"distance": 1e3, "cn2": 1e-14, "outer_scale": 20}
MODES = Modes(tuple(Port(charge=charge) for charge in (1, 2, 3, 4)), 50e-6)


def grating(atoms: int, count: int) -> Multiplexer:
    """A phase-only sum of vortices, half of them on each polarisation."""
    grid, rng = Grid(atoms, 0.8e-6), np.random.default_rng(1)
    angles = np.linspace(-0.45, 0.5, count // 2)
    ports = tuple(
        Port(charge=index - count // 4, polarization=axis, angle=angle)
        for axis in "xy"
        for index, angle in enumerate(angles)
    )
    azimuth, jones = grid.azimuth, np.zeros((2, 2, atoms, atoms), np.complex64)
    for port in ports:
        phase = port.charge * azimuth - 2 * math.pi / WAVELENGTH * port.sine * grid.x
        along = "xy".index(port.polarization)
        jones[along, along] += phasor((phase + 7 * rng.random()).astype(np.float32))
    np.divide(jones, np.abs(jones), out=jones, where=jones != 0)
    jones /= np.maximum(abs(jones), 1)
    return Multiplexer((jones,), grid.pitch, ports, atoms * grid.pitch / 4)


def fresh(device: Multiplexer | Modes, optics: Optics) -> Callable[[], xr.Dataset]:
    """A call that has a new seed each time, so that the cache never answers."""
    seeds = itertools.count(np.random.default_rng().integers(2**60))
    return lambda: couple(device, device, optics, int(next(seeds)))


def hcipy_link(optics: Optics, side: int) -> Callable[[], object]:
    """The same modes, screens and steps in HCIPy, with its fastest layer and propagator."""
    sized, air, path = optics.sized(MODES.waist), medium_of(optics), optics.path
    waist = WAVELENGTH * float(sized.telescope.focal_length or 0) / (math.pi * MODES.waist)
    width = 1.5 * float(sized.telescope.diameter or 0)
    grid, ours = hcipy.make_pupil_grid(side, width), Grid(side, width / side)
    sent, expected = (
        laguerre_gauss(ours, WAVELENGTH, waist, [1, 2, 3, 4], distance=z).values.reshape(4, -1)
        for z in (0, path.distance)
    )
    screens = [hcipy.FiniteAtmosphericLayer(grid, s, path.outer_scale) for s in air.strengths]
    steps = [hcipy.FresnelPropagator(grid, z) for z in np.diff([0, *air.at, path.distance])]

    def realization() -> object:
        waves = [hcipy.Wavefront(hcipy.Field(mode, grid), WAVELENGTH) for mode in sent]
        for screen, step in zip(screens, steps, strict=False):
            screen.reset(make_independent_realization=True)
            factor = np.exp(1j * screen.phase_for(WAVELENGTH))
            waves = [hcipy.Wavefront(step(w).electric_field * factor, WAVELENGTH) for w in waves]
        arrived = np.array([steps[-1](wave).electric_field for wave in waves])
        return expected.conj() @ arrived.T * ours.pitch**2

    return lambda: [realization() for _ in range(path.realization_count)]


def screen_case(side: int) -> Case:
    screens, rng = Screens(Grid(side, 1 / side), VonKarman(0.1, 20)), np.random.default_rng(1)
    strength = hcipy.Cn_squared_from_fried_parameter(0.1, WAVELENGTH)
    layer = hcipy.FiniteAtmosphericLayer(hcipy.make_pupil_grid(side, 1), strength, 20)

    def theirs() -> object:
        layer.reset(make_independent_realization=True)
        return layer.phase_for(WAVELENGTH)

    return Case("phase screen", f"{side} x {side}", partial(screens.draw, rng), {"HCIPy": theirs})


def cases() -> Iterator[Case]:
    usual = grating(256, 4)
    for atoms, count in ((64, 4), (256, 4), (256, 32), (810, 4), (2048, 4)):
        device, size = grating(atoms, count), f"{atoms} x {atoms} atoms, {count} ports"
        yield Case("aligned link", size, fresh(device, Optics()), repeats=2)
        train = Train.of(device, device, Optics())
        yield Case(
            "beam pictures", size, partial(beams.pictures, train.near, train.optics), repeats=1
        )
    yield from (screen_case(side) for side in (64, 256, 810))
    # HCIPy gets 256 samples. We run on the grid that we choose, and on one as large as its.
    for scale, ratio in ((1, 100), (1.76, 32)):
        optics = Optics(path=KILOMETRE | {"screens": 5, "realizations": 20, "grid_scale": scale})
        ours, peer = fresh(MODES, optics), {"HCIPy": hcipy_link(optics, 256)}
        size = f"20 draws, 4 modes, 5 screens, our grid {ours()['grid_samples'].item():.0f}"
        yield Case("turbulence", size, ours, peer, repeats=1, published={"HCIPy": ratio})
    for size, path in (
        ("400 draws, 10 m", {"distance": 10, "cn2": 1e-12, "realizations": 400}),
        ("4000 draws, 10 m", {"distance": 10, "cn2": 1e-12, "realizations": 4000}),
        ("200 draws, 1 km", KILOMETRE),
        ("200 draws, 1 km, 21 Zernike modes", KILOMETRE | {"correction": "zernike"}),
        ("20 draws, 10 km", {"distance": 1e4, "cn2": 1e-15, "realizations": 20}),
    ):
        yield Case("turbulence", size, fresh(usual, Optics(path=path)), repeats=0)
    yield Case("jitter", "200 draws", fresh(usual, Optics(path={"jitter": 3e-5})), repeats=2)
    obscured = Optics(telescope={"obscuration": 0.2, "spiders": 4})
    yield Case("obscured telescope", "4 spiders", fresh(usual, obscured), repeats=2)
