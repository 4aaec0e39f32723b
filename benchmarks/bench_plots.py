"""Each figure of `oamlink.plot`, drawn and saved as a PNG, for every result here that has it."""

import io
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import oamlink
from harness import Case
from oamlink.designer import Cell, solve

TILTS = {"from": "0 urad", "to": "99 urad", "step": "9 urad"}
MODES = {"compare": ["modes"], "ber.bits": 0}
PLANES = {"planes": 2, "atoms": 96, "waist": "15 um", "optimize.steps": 10}
PLANES |= {"optimize.tolerance.tilt": "10 urad"}
WEATHER = Path(__file__).parents[1] / "tests/study/weather.csv"
BUILT_IN = ("as-built", "bench", "few-mode", "measured", "receiver", "windy")
RESULTS = {
    "4 ports": ("paper", {"ber.coded_bits": 2000}),
    "81 ports": ("paper", MODES | {"ports": [{"charge": n} for n in range(-40, 41)]}),
    "144 points": ("paper", MODES | {"sweep.path.tilt": TILTS, "sweep.path.tilt_y": TILTS}),
    "two surfaces": ("multiplane", {f"metasurface.{key}": one for key, one in PLANES.items()}),
    "a choice": ("paper", MODES | {"choose": {"path.tilt": [0.0, 1e-5, 1e-4]}}),
    "weather": ("paper", MODES | {"weather.files": WEATHER, "path.distance": 9.0}),
} | {name: (name, {}) for name in BUILT_IN}


def with_grating(file: Path) -> dict[str, object]:
    """The keys of a fit to an array's spectrum, which is written to `file`."""
    band = np.linspace(1300e-9, 1900e-9, 61)
    power = abs(solve(Cell.load("gold"), 388e-9, 308e-9, wavelength=band).jones[:, 0, 0]) ** 2
    np.savetxt(file, np.c_[1e9 * band, power], delimiter=",", header="wavelength (nm),R")
    return {
        "compare": ["designed"],
        "metasurface.model": "local",
        "measured.grating": {"file": file, "length": "380 nm", "width": "300 nm"},
        "fit": {"fabrication.size_bias": {"from": "-20 nm", "to": "20 nm"}, "starts": 1},
    }


def results() -> Iterator[tuple[str, xr.Dataset]]:
    with tempfile.TemporaryDirectory() as folder:
        grating = {"61 readings": ("paper", with_grating(Path(folder, "array.csv")))}
        for size, (scenario, changes) in (grating | RESULTS).items():
            yield size, oamlink.run(oamlink.Scenario.load(scenario).replace(changes))


def saved(name: str, result: xr.Dataset) -> None:
    figure = Figure(figsize=(3.4, 2.8), layout="constrained")
    getattr(oamlink.plot, name)(result, ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png", dpi=300)


def cases() -> Iterator[Case]:
    for size, result in results():
        for name in oamlink.plot.__all__:
            try:
                getattr(oamlink.plot, name)(result, ax=Figure().subplots())
            except oamlink.InputError:  # this result lacks the figure's data
                continue
            yield Case(name, size, partial(saved, name, result), repeats=0)
