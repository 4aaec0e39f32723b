"""Finite arrays against Meep: tests/reference/finite_array.py remakes its results."""

import json
from pathlib import Path

import numpy as np
import pytest

from oamlink.channels import Field, Grid
from oamlink.designer import Atoms, Cell, FullWaveSurface, bare_jones


def scattered(case):
    """The scattered wave in each direction, in square micrometres, under a flat-topped beam."""
    materials = {"atom.material": {"n": case["pillar"]}, "layers.0.material": {"n": case["glass"]}}
    cell = Cell.load("silicon").replace(materials)
    atoms = Atoms.of(np.multiply(case["length"], 1e-6), np.multiply(case["width"], 1e-6))
    surface = FullWaveSurface(cell=cell, shapes=atoms.shapes, index=atoms.index[0])
    grid, wavelength = Grid(100, 700e-9), case["wavelength"] * 1e-6
    beam = np.exp(-((grid.radius / 22e-6) ** 4))
    leaving = surface.forward(Field([beam, 0 * beam], grid.pitch, wavelength)).values[0]
    extra = (leaving - bare_jones(cell, wavelength)[0, 0] * beam) * beam * (grid.pitch * 1e6) ** 2
    phases = (2j * np.pi / wavelength * (x * grid.x + y * grid.y) for x, y in case["sines"])
    return np.array([np.sum(extra * np.exp(-phase)) for phase in phases])


def meep_errors(side):
    """How far Meep is from us on each of its grids, over the strongest wave."""
    path = Path(__file__).parents[2] / "reference" / f"finite_array_{side}.json"
    case = json.loads(path.read_text())
    ours = scattered(case)
    meep = [np.array(run["found"]) @ [1, 1j] for run in case["runs"]]
    return [np.abs(found - ours).max() / np.abs(ours).max() for found in meep]


@pytest.mark.parametrize("side", [3, 12])
def test_meep_converges_on_our_result(side):
    errors = meep_errors(side)
    assert errors[0] > 1.7 * errors[1] > 1.7**2 * errors[2]
    assert errors[2] < 0.03
