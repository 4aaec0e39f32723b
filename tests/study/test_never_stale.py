"""Whatever a run reads may change, and the next run follows it."""

import importlib
import os
import sys

import numpy as np
import pytest
from pytest import approx

import oamlink
from oamlink import Port, Scenario, Workers
from oamlink.channels import Mode, SampledMode, ThinSurface
from oamlink.core.cache import cached, entries
from oamlink.designer import Cell, Shape, solve

CONSTANT = {}


class Filter(ThinSurface):
    def transmission(self, grid, wavelength):
        from lab_constants import AMPLITUDE

        return np.full(grid.shape, AMPLITUDE)


class Blob(Mode):
    def field(self, points):
        return points.x ** CONSTANT["power"] * np.exp(-(points.radius**2))


class WideBlob(Blob):
    @property
    def reach(self):
        return 5.0


class Diamond(Shape):
    has_mirror = sides_exchangeable = True

    def outline(self, length, width):
        corners = length * np.array([1, 0, -1, 0]) + width * np.array([0, 1j, 0, -1j])
        return CONSTANT["scale"] * corners / 2


@cached
def measured(mode):
    return mode, mode.order


def amplitude(surface):
    return surface.transmission(np.zeros(1), 1.0).item()


@pytest.fixture
def set_amplitude(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def edit(value):
        (tmp_path / "lab_constants.py").write_text(f"AMPLITUDE = {value}")
        importlib.invalidate_caches()
        sys.modules.pop("lab_constants", None)

    return edit


def test_a_surface_that_imports_a_constant_follows_it(set_amplitude):
    compare = [{"name": "filter", "surfaces": [Filter()]}]
    scenario = Scenario(ports=[Port(charge=0, angle=0)], compare=compare, ber={"bits": 0})
    losses = []
    for value in (1.0, 0.5):
        set_amplitude(value)
        losses.append(oamlink.run(scenario, workers=1)["loss_db"].item())
    assert losses[1] - losses[0] == approx(-40 * np.log10(0.5), abs=1e-3)  # one at each end


@pytest.mark.slow
def test_workers_of_an_earlier_run_do_not_keep_a_users_code(set_amplitude):
    for value in (1.0, 0.5):
        set_amplitude(value)
        assert set(Workers(2).map(amplitude, [(Filter(),)] * 4, seconds=9)) == {value}


@pytest.mark.parametrize(("mode", "kept"), [(Blob(), 2), (WideBlob(), 0)])
def test_a_mode_is_known_by_its_field(mode, kept, empty_cache):
    for power in (0, 1, 0):
        CONSTANT["power"] = power
        assert measured(mode) == (mode, approx(power, abs=1e-6))
    assert len(entries()) == kept


def test_a_shape_is_known_by_its_outline():
    CONSTANT["scale"] = 1.0
    cell = Cell.load("gold").replace({"atom.shape": Diamond()})
    small, large = (solve(cell, side, side, wavelength=1.55e-6).jones for side in (2e-7, 4e-7))
    CONSTANT["scale"] = 0.5
    assert solve(cell, 4e-7, 4e-7, wavelength=1.55e-6).jones == approx(small, abs=0.005)
    assert abs(large - small).max() > 0.1


def test_a_file_is_known_by_its_content_and_not_by_its_date(tmp_path):
    x, file = np.linspace(-4, 4, 64), tmp_path / "beam.npy"
    for power in (0, 1):
        np.save(file, x**power * np.exp(-(x**2) - x[:, None] ** 2))
        os.utime(file, (0, 0))
        assert SampledMode(file=file, pitch=1e-5).order == approx(power, abs=0.01)


MIRROR = """
compare = ["optimized"]
ports = [{ charge = 1 }]
ber = { bits = 0 }
[metasurface]
atoms = 32
waist = "5 um"
planes = 2
model = "local"
optimize = { steps = 0, assembly = "unfolded", mirror = "mirror.csv" }
"""


def write_index(file, n, k):
    file.write_text(f"wavelength (nm),n,k\n1200,{n},{k}\n2000,{n},{k}\n")


def test_a_mirrors_table_is_found_beside_the_scenario_and_read_at_each_run(command, tmp_path):
    (folder := tmp_path / "lab").mkdir()
    (folder / "link.toml").write_text(MIRROR)
    losses = []
    for index in (0.5 + 10j, 3 + 3j):
        write_index(folder / "mirror.csv", index.real, index.imag)
        assert command("run", "lab/link.toml", "--no-report", "--workers", 1).status == 0
        loss = oamlink.load_result("results/link")["loss_db"].item()
        losses.append(loss + 40 * np.log10(abs((1 - index) / (1 + index))))  # once at each end
    assert losses[0] == approx(losses[1], abs=0.05)
    assert Scenario.load(folder / "link.toml").files == [folder / "mirror.csv"]


def test_a_cells_tables_are_among_the_scenarios_files(tmp_path):
    (cells := tmp_path / "cells").mkdir()
    tables = [cells / "film.csv", cells / "metal.txt"]
    for table in tables:
        write_index(table, 1.5, 0)
    (cells / "mine.toml").write_text(
        'atom = { material = { file = "metal.txt" } }\n[[layers]]\nmaterial = "film.csv"'
    )
    (tmp_path / "link.toml").write_text('[sweep]\n"metasurface.cell" = ["gold", "cells/mine.toml"]')
    assert set(Scenario.load(tmp_path / "link.toml").files) == {cells / "mine.toml", *tables}
