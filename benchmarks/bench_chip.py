"""The chip as it is made: sloped walls beside upright ones and fmmax's slices, layouts, and a fit.

fmmax comes with the `rcwa` extra. It gets more slices and plane waves until it is as near to the
finite elements as oamlink is, or has taken `PATIENCE` times as long.
"""

import json
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import gdstk
import numpy as np

import oamlink
from bench_rcwa import NM, PATIENCE, REFERENCE, Atom, measure, with_fmmax, with_oamlink
from harness import Case, Figure, duration
from oamlink.designer import Atoms, Cell, Metasurface, open_cell, read_layout, solve
from oamlink.designer.fab.layout import write_atom_table, write_layout

WALLS = json.loads((REFERENCE / "walls.json").read_text())
LADDER = ((2, 5), (4, 5), (4, 7), (6, 7), (8, 7), (8, 9), (12, 9))  # slices, and the highest order
SIDE = 1000
MADE = {
    "size_bias": -9e-9,
    "wall_angle": np.radians(88.6),
    "height_bias": 14e-9,
    "index_bias": -0.04,
}
RANGES = {
    "size_bias": ("-25 nm", "25 nm"),
    "wall_angle": ("87 deg", "91 deg"),
    "height_bias": ("-40 nm", "40 nm"),
    "index_bias": (-0.1, 0.1),
}


def beside_upright() -> Iterator[Figure]:
    """The processor time for random atoms over the cell's band, resonant ones included."""
    rng = np.random.default_rng(0)
    for name, shape, degrees in (
        ("silicon", "rectangle", 87),
        ("silicon", "ellipse", 87),
        ("gold", "rectangle", 70),
    ):
        upright = Cell.load(name).replace({"atom.shape": shape})
        sizes, times = rng.uniform(120, 480, (2, 60)) * NM, []
        for cell in (upright, upright.replace({"atom.wall_angle": f"{degrees} deg"})):
            solve(cell, *sizes[:, :20])
            started = time.process_time()
            solve(cell, *sizes[:, 20:])
            times.append(time.process_time() - started)
        title = f"{name} {shape} at {degrees} deg ({duration(times[1] / 40)})"
        yield Figure(f"{title}: times an upright one's", times[1] / times[0], 1, 5)


def beside_slices(name: str) -> Iterator[Figure]:
    atom = Atom(WALLS[name], 500)
    our_error, ours = measure(with_oamlink(atom), atom.expected, 5)
    print(f"\n{name}: oamlink errs by {our_error:.4f} in {duration(ours)}")
    for slices, order in LADDER:
        error, theirs = measure(with_fmmax(atom, order, slices), atom.expected, 1)
        print(f"fmmax, {slices} slices to order {order}: {error:.4f} in {duration(theirs)}")
        if error <= our_error or theirs > 2 * PATIENCE * ours:
            break
    yield Figure(f"{name}: times as fast as fmmax at equal error", theirs / ours, 10, np.inf)


def layouts(folder: Path) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    sides = 5 * NM * rng.integers(24, 80, (2, SIDE, SIDE))
    surface = Metasurface(open_cell("silicon"), 1.55e-6, atoms=Atoms.of(*sides))
    write_atom_table(surface, folder / "atoms.csv")
    for name in ("nested.gds", "nested.oas"):
        write_layout(surface, folder / name)
    flat = gdstk.Library()
    top = flat.new_cell("FLAT")
    for site, angle in zip(
        surface.sites.points.ravel() * 1e6, rng.uniform(0, 3, SIDE**2), strict=True
    ):
        top.add(gdstk.rectangle(-0.2 - 0.07j, 0.2 + 0.07j).rotate(angle).translate(complex(site)))
    flat.write_gds(folder / "flat, each atom turned.gds")
    for path in sorted(folder.glob("[!.]*")):
        yield Case(
            f"reading {path.name}",
            "a million atoms",
            lambda p=path: read_layout(p, "silicon"),
            repeats=0,
        )


def four_keys(folder: Path) -> Iterator[Figure]:
    """Spectra of three silicon arrays, with 0.05 dB of noise and an unknown level."""
    silicon, rng, gratings = Cell.load("silicon"), np.random.default_rng(0), []
    index = oamlink.designer.refractive_index("Si", silicon.band.wavelengths) + MADE["index_bias"]
    table = np.column_stack([silicon.band.wavelengths, index.real, index.imag])
    keys = {
        "wall_angle": MADE["wall_angle"],
        "height": 900 * NM + MADE["height_bias"],
        "material": table,
    }
    made = silicon.replace({f"atom.{key}": value for key, value in keys.items()})
    for number, drawn in enumerate(np.array([[240, 300], [330, 180], [400, 260]]) * NM):
        power = abs(solve(made, *drawn + MADE["size_bias"]).jones.diagonal(0, 1, 2)) ** 2
        readings = 10 * np.log10(0.96 * power) + rng.normal(0, 0.05, power.shape)
        rows = (
            f"{at / NM:.0f},{state},{level:.3f}"
            for at, pair in zip(silicon.band.wavelengths, readings, strict=True)
            for state, level in zip("xy", pair, strict=True)
        )
        (file := folder / f"{number}.csv").write_text(
            "\n".join(["wavelength (nm),pol,T (dB)", *rows])
        )
        gratings.append({"file": file, "length": drawn[0], "width": drawn[1]})
    fit = {f"fabrication.{key}": {"from": low, "to": high} for key, (low, high) in RANGES.items()}
    surface = {"cell": "silicon", "atoms": 96, "waist": "15 um", "levels": 4, "model": "local"}
    started = time.perf_counter()
    result = oamlink.run(
        oamlink.Scenario(
            compare=["designed"],
            metasurface=surface,
            measured={"grating": gratings},
            fit=fit,
            ber={"bits": 0},
        )
    )
    print(
        f"\nThe fit took {duration(time.perf_counter() - started)}.",
        result["fit_link_loss_db"].values,
    )
    for key, truth in MADE.items():
        one = result.sel(fit_key=f"fabrication.{key}")
        yield Figure(
            f"the true {key}, in its interval (SI)",
            truth,
            one["fit_value_low"].item(),
            one["fit_value_high"].item(),
        )


def cases() -> Iterator[Case | Figure]:
    yield from beside_upright()
    for name in ("silicon-87", "silicon-cone-85") if find_spec("fmmax") else ():
        yield from beside_slices(name)
    with TemporaryDirectory() as first, TemporaryDirectory() as second:
        yield from layouts(Path(first))
        yield from four_keys(Path(second))
