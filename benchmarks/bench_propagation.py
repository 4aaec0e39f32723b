"""Propagation, the scaled transform, modes and overlaps, beside other optics packages."""

from collections.abc import Callable, Iterator
from functools import partial

import astropy.units as u
import hcipy
import LightPipes
import numpy as np
import poppy
import torch
import torchoptics

import oamlink
from harness import Case
from oamlink.channels.field import Field, Grid
from oamlink.channels.modes import laguerre_gauss
from oamlink.channels.overlap import oam_spectrum, overlap_matrix
from oamlink.channels.propagation import propagate
from oamlink.channels.propagation.fresnel import scaled_transform

WAVELENGTH, PITCH = 1.55e-6, 20e-6
PUBLISHED = {256: {"double": 5.8, "single": 8.2}, 1024: {"double": 7.4, "single": 7.2}}
Job = Callable[[], object]


def speckle(shape: tuple[int, ...], dtype: type, pitch: float = PITCH) -> Field:
    """A field that fills its window and its band, so that nothing can be skipped."""
    phase = np.random.default_rng(0).uniform(0, 2 * np.pi, shape)
    return Field(np.exp(1j * phase).astype(dtype), pitch, WAVELENGTH)


def with_hcipy(field: Field, distance: float) -> Job:
    side = field.grid.shape[0]
    grid = hcipy.make_pupil_grid(side, side * field.pitch)
    propagator = hcipy.AngularSpectrumPropagator(grid, distance, num_oversampling=1)
    rows = field.values.reshape(-1, side * side).copy()
    waves = [hcipy.Wavefront(hcipy.Field(row, grid), WAVELENGTH) for row in rows]
    return lambda: [propagator(wave) for wave in waves]


def with_poppy(field: Field, distance: float) -> Job:
    side = field.grid.shape[0]

    def job() -> None:
        wave = poppy.FresnelWavefront(
            side * PITCH / 2 * u.m, wavelength=WAVELENGTH * u.m, npix=side, oversample=2
        )
        wave.wavefront = np.pad(field.values, side // 2)
        wave.propagate_fresnel(distance * u.m)

    return job


def with_lightpipes(field: Field, distance: float) -> Job:
    """Its convolution method, the one that does not wrap."""
    wave = LightPipes.Begin(field.grid.width, WAVELENGTH, field.grid.shape[0])
    wave.field = field.values.copy()
    return partial(LightPipes.Fresnel, wave, distance)


def with_torchoptics(field: Field, distance: float) -> Job:
    wave = torchoptics.Field(torch.tensor(field.values), wavelength=WAVELENGTH, spacing=PITCH)
    return partial(wave.propagate_to_z, distance)


def propagation_cases() -> Iterator[Case]:
    for side, distance in ((256, 1.0), (1024, 1.0), (1000, 0.05), (2048, 2.5)):
        for dtype, precision in ((np.complex128, "double"), (np.complex64, "single")):
            field = speckle((side, side), dtype)
            peers = {"HCIPy": with_hcipy(field, distance)}
            if side == 256 and precision == "double":
                peers["POPPY"] = with_poppy(field, distance)
                peers["LightPipes"] = with_lightpipes(field, distance)
                peers["TorchOptics"] = with_torchoptics(field, distance)
            size = f"{side} x {side}, {distance:g} m"
            job = partial(propagate, field, distance)
            published = {"HCIPy": PUBLISHED[side][precision]} if side in PUBLISHED else {}
            repeats = 3 if side > 1024 else 9
            yield Case(f"propagate, {precision}", size, job, peers, repeats, published)
    batch = speckle((64, 128, 128), np.complex64)
    peers = {"HCIPy": with_hcipy(batch, 0.01)}
    yield Case(
        "propagate, single", "64 of 128 x 128, 0.01 m", partial(propagate, batch, 0.01), peers
    )


def transform_case(side: int) -> Case:
    field, target = speckle((side, side), np.complex64, 0.8e-6), Grid(256, 1e-4)
    transform = scaled_transform(field.grid, target, WAVELENGTH, 0.2, 0.2)
    grid = hcipy.make_pupil_grid(side, field.grid.width)
    peer = hcipy.FraunhoferPropagator(grid, hcipy.make_pupil_grid(256, target.width), 0.2)
    wave = hcipy.Wavefront(hcipy.Field(field.values.flatten(), grid), WAVELENGTH)
    job = partial(transform.forward, field.values)
    return Case("surface to lens", f"{side} to 256", job, {"HCIPy": partial(peer, wave)}, 9)


def mode_cases(side: int) -> Iterator[Case]:
    grid, charges, size = Grid(side, 8e-3 / side), [1, 2, 3, 4], f"4 of {side} x {side}"
    theirs = hcipy.make_pupil_grid(side, 8e-3)
    make = partial(laguerre_gauss, grid, WAVELENGTH, 1e-3, charges)

    def peer() -> object:
        return [hcipy.gaussian_laguerre(0, charge, 2e-3, theirs) for charge in charges]

    yield Case("Laguerre-Gauss modes", size, make, {"HCIPy": peer}, repeats=3)
    yield Case("overlap matrix", size, partial(overlap_matrix, make(), make()), repeats=3)
    yield Case("OAM spectrum", size, partial(oam_spectrum, make(), range(-8, 9)), repeats=1)


def focused_link(focus: str) -> None:
    """The optics of three variants, with the surface's design already in the cache."""
    keys = {"telescope.focus": focus, "compare": ["modes", "ideal", "designed"]}
    oamlink.run(oamlink.Scenario.load("paper").replace(keys | {"metasurface.model": "local"}))


def cases() -> Iterator[Case]:
    yield from propagation_cases()
    yield from (transform_case(side) for side in (64, 256, 2048))
    for side in (64, 256, 1024):
        yield from mode_cases(side)
    focused_link("inf")
    yield Case(
        "a link focused on its middle", "3 variants", partial(focused_link, "0.5 m"), repeats=0
    )
