"""Choosing the beams for a kilometre of air: how long it takes, and what the manual says."""

import tomllib
from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
import xarray as xr

import oamlink
from harness import Case, Figure
from oamlink.study.choose.figures import Figures

KILOMETRE = oamlink.Scenario(
    compare=["modes"],
    ports=[{"charge": charge} for charge in range(-2, 2)],
    telescope={"diameter": "130 mm"},
    path={"distance": "1 km", "cn2": 5e-15, "correction": "tip-tilt"},
    ber={"bits": 0},
)
SHAPES = {
    "telescope.beam_waist": {"from": "10 mm", "to": "40 mm"},
    "telescope.focus": {"from": "300 m", "to": "inf"},
}
LOSSLESS_DBM = -24.5
SILICON = {"cell": "silicon", "planes": 4, "atoms": 128, "waist": "16 um", "optimize.steps": 100}
# In dB over a lossless link: with exact modes, and with those that silicon makes.
PUBLISHED = {"charges": (2.9, 6.96), "any": (0.9, 1.65)}


def excess_db(result: xr.Dataset) -> float:
    return float(result["link_launch_dbm"].item() - LOSSLESS_DBM)


def exhaustive_db() -> float:
    """Every four of the charges up to 5, with 15 telescopes, on the draws that are reported."""
    least, ports = np.inf, [{"charge": charge} for charge in range(-5, 6)]
    for waist, focus in product((0.021, 0.024, 0.027, 0.030, 0.033), (400, 500, 700)):
        keys = {"ports": ports, "telescope.beam_waist": waist, "telescope.focus": focus}
        h = oamlink.Link(KILOMETRE.replace(keys)).coupling(range(1000)).h
        for four in map(list, combinations(range(len(ports)), 4)):
            coupling = oamlink.Coupling(h[:, four][..., four])
            least = min(least, Figures.of(KILOMETRE, coupling).launch_dbm)
    return float(least - LOSSLESS_DBM)


def cases() -> Iterator[Case | Figure]:
    results = {}
    for modes, (exact, made) in PUBLISHED.items():
        scenario = KILOMETRE.replace({"choose": SHAPES | {"modes": modes, "yardsticks": False}})
        yield Case(f"choose {modes}", "1 km, 4 ports", lambda s=scenario: oamlink.run(s), repeats=0)
        results[modes] = result = oamlink.run(scenario)
        yield Figure.near(f"{modes}: dB over a lossless link", excess_db(result), exact, 0.2)
        chosen = oamlink.Scenario.from_dict(tomllib.loads(result.attrs["chosen"]))
        keys = {f"metasurface.{key}": value for key, value in SILICON.items()}
        found = excess_db(oamlink.run(chosen.replace({"compare": ["optimized"], **keys})))
        yield Figure.near(f"{modes}: the same from silicon", found, made, 0.25)
    gap = excess_db(results["charges"]) - exhaustive_db()
    yield Figure("charges: dB over an exhaustive search", gap, -0.3, 0.3)
    yield Case("run requirement", "with its design", lambda: oamlink.run("requirement"), repeats=0)
