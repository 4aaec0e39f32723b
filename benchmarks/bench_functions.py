"""The public functions of fields and of atoms that no other area times, small and large."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import poppy

import oamlink
from harness import Case
from oamlink import channels, designer
from oamlink.channels import Grid

WAVELENGTH, WIDTH, WAIST, NM = 1.31e-6, 12e-3, 1.3e-3, 1e-9
Jobs = dict[str, Callable[[], object]]


def of_fields(side: int, folder: Path) -> Jobs:
    grid, small = Grid(side, WIDTH / side), Grid(side, 40e-6 / side)
    beam = channels.laguerre_gauss(grid, WAVELENGTH, WAIST, 3)
    air = channels.FrozenTurbulence(at=[0.1, 0.2], strengths=[1e-11, 1e-11])
    np.save(folder / "mask.npy", grid.azimuth)
    on_the_beam = {
        "propagate": (0.3,),
        "propagate_through": (air, 0.3),
        "fresnel": (9.0, Grid(side, 4 * grid.pitch), 9.0),
        "far_field": (Grid(side, 4e-3 / side),),
        "lens": (1.0,),
        "cylindrical_lens": (1.0, 0.4),
        "tilt": (1e-3, 2e-3),
        "shift": (1e-4, 2e-4),
        "aperture": (5e-3,),
        "apply_optic": (poppy.HexagonAperture(side=3e-3),),
        "to_poppy": (),
        "purity": (3,),
        "analyze_beams": (),
    }
    jobs: Jobs = {
        name: partial(getattr(channels, name), beam, *more) for name, more in on_the_beam.items()
    }
    return jobs | {
        "from_poppy": partial(channels.from_poppy, channels.to_poppy(beam)),
        "gaussian": partial(channels.gaussian, grid, WAVELENGTH, WAIST),
        "fiber_mode": partial(channels.fiber_mode, small, WAVELENGTH, 7e-6, 0.14, 1),
        "read_mask": partial(channels.read_mask, folder / "mask.npy"),
    }


def of_atoms(count: int, folder: Path) -> Jobs:
    """`count` atoms in a row or a list, and a surface of 20 times as many on each side."""
    rng, catalog = np.random.default_rng(count), designer.open_cell("gold")
    lengths, widths = 5 * NM * rng.integers(30, 100, (2, count))
    atoms = designer.Atoms.of(*rng.choice(lengths, (2, 20 * count, 20 * count)))
    ports, waist = (oamlink.Port(charge=0, angle=0),), 3e-6 * count
    surface = designer.Metasurface(catalog, 1.55e-6, atoms=atoms, ports=ports, waist=waist)
    designer.export(surface, folder)
    cell, engine = catalog.cell, designer.INTEGRAL_ENGINE
    return {
        "solve_grating": partial(designer.solve_grating, cell, lengths, widths),
        "estimate_error": partial(designer.estimate_error, cell, lengths, widths, 0.0, 1.55e-6),
        "build_library": partial(designer.build_library, cell, np.unique(lengths), [0.0], engine),
        "as_made": partial(designer.as_made, surface, designer.Fabrication(size_bias="-6 nm")),
        "full_wave": lambda: designer.full_wave(surface, 1.55e-6).efficiency(1.55e-6),
        "load_design": partial(designer.load_design, folder / "design.npz"),
    }


def cases() -> Iterator[Case]:
    for jobs_of, size, title in (
        (of_fields, 150, "150² samples"),
        (of_fields, 1500, "1500² samples"),
        (of_atoms, 2, "2 atoms, or 40²"),
        (of_atoms, 12, "12 atoms, or 240²"),
    ):
        with TemporaryDirectory() as folder:
            for name, job in jobs_of(size, Path(folder)).items():
                yield Case(name, title, job, repeats=1)
    for modes in (30, 3000):
        job = partial(channels.aperture_transmissions, modes)
        yield Case("aperture_transmissions", f"{modes} modes", job, repeats=1)
    for count in (1, 16):
        ports = [{"charge": charge - count // 2} for charge in range(count)]
        link = oamlink.Link(oamlink.Scenario(compare=["modes"], ports=ports))
        yield Case("eye_safety", f"{count} ports", partial(oamlink.eye_safety, link, 20), repeats=1)
