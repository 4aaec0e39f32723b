"""Small results that between them hold the data of every figure."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import oamlink
from oamlink.channels import Coupling, Folded, Grid, Plates, analyze_beams, laguerre_gauss
from oamlink.designer import Cell, solve
from oamlink.transceiver import BerSettings, Transceiver, detect

MODES = {"compare": ["modes", {"name": "$wide", "variant": "modes"}], "ber": {"bits": 0}}


def run(**keys):
    return oamlink.run(oamlink.Scenario(**MODES | keys), 1)


@pytest.fixture(scope="session")
def released():
    """A designed surface, swept over tilt, as the first release stored it."""
    return oamlink.load_result(Path(__file__).parents[1] / "stored" / "1")


@pytest.fixture(scope="session")
def optimized():
    optimize = {"steps": 10, "tolerance": {"tilt": "10 urad", "draws": 4}}
    small = {"atoms": 32, "waist": "6 um", "levels": 2, "model": "local", "optimize": optimize}
    ports = [{"charge": 1}, {"charge": 0, "polarization": "y"}]
    return run(compare=["designed", "optimized"], ports=ports, metasurface=small)


def with_assembly(result, planes, assembly):
    """Only the numbers of an assembly are drawn, so no design is needed for them."""
    return result.assign(assembly.dimensions() | {"planes": planes})


@pytest.fixture(scope="session")
def folded(optimized):
    return with_assembly(optimized, 3, Folded(spacing="65 um", angle="25 deg"))


@pytest.fixture(scope="session")
def stacked(optimized):
    return with_assembly(optimized, 8, Plates(spacing="90 um", thickness="0.1 mm"))


@pytest.fixture(scope="session")
def solved():
    small = {"atoms": 32, "waist": "6 um", "levels": 2, "model": "full-wave"}
    ports = [{"charge": 1}, {"charge": 0, "polarization": "y"}]
    return run(compare=["designed"], ports=ports, metasurface=small)


@pytest.fixture(scope="session")
def produced():
    """With a bandwidth and a yield."""
    small = {"atoms": 32, "waist": "6 um", "levels": 2, "design_wavelength": "1550 nm"}
    small["model"] = "local"
    keys = {"fabrication": {"size_sigma": "2 nm"}, "sweep": {"wavelength": [1.55e-6, 1.56e-6]}}
    one = {"ports": [{"charge": 1}], "path": {"realizations": 2}}
    return run(compare=["designed"], metasurface=small, **keys, **one)


@pytest.fixture(scope="session")
def swept():
    return run(sweep={"path.tilt": ["0 urad", "20 urad", "200 urad"], "path.offset": [0.0, 5e-4]})


@pytest.fixture(scope="session")
def fading():
    return run(path={"jitter": "20 urad", "realizations": 20})


@pytest.fixture(scope="session")
def recorded():
    weather = {"files": Path(__file__).parents[1] / "study" / "weather.csv"}
    return run(
        path={"distance": 9.0, "realizations": 5},
        ports=[{"charge": 1}, {"charge": 0}],
        weather=weather,
    )


@pytest.fixture(scope="session")
def guided():
    span = {"profile": {"core_radius": "7 um", "numerical_aperture": 0.12}, "length": "300 m"}
    ports = [{"mode": {"lp": [order, 1]}} for order in (0, 1)]
    return run(ports=ports, path={"fiber": span, "realizations": 2})


@pytest.fixture(scope="session")
def chosen():
    ports = [{"charge": 1}, {"charge": 2}]
    return run(ports=ports, choose={"path.tilt": [0.0, 1e-4, 1e-3]})


@pytest.fixture(scope="session")
def sixteen():
    ports = [{"charge": c, "polarization": p} for c in range(-4, 4) for p in "xy"]
    return run(ports=ports, path={"offset": "0.3 mm"})


@pytest.fixture(scope="session")
def named(fading):
    """With the long labels that a user's own modes may have."""
    return fading.assign_coords(mode=("port", ["flat top wide", "flat top narrow", "ring", "spot"]))


@pytest.fixture(scope="session")
def fitted():
    fit = {"path.tilt": {"from": "-60 urad", "to": "60 urad"}, "starts": 2}
    return run(measured={"crosstalk": ["-23 dB", "-20 dB", "-21 dB", "-19 dB"]}, fit=fit)


@pytest.fixture(scope="session")
def gratings(tmp_path_factory):
    """Two arrays whose atoms came out 8 nm too large, read at 80% of their level."""
    folder, band = tmp_path_factory.mktemp("gratings"), np.array([1300, 1500, 1700, 1900])
    given = []
    for length in (380e-9, 240e-9):
        jones = solve(Cell.load("gold"), length + 8e-9, 308e-9, wavelength=band * 1e-9).jones
        rows = [
            f"{wavelength},{state},{0.8 * abs(one[axis, axis]) ** 2}"
            for wavelength, one in zip(band, jones, strict=True)
            for axis, state in enumerate("xy")
        ]
        file = folder / f"{len(given)}.csv"
        file.write_text("\n".join(["wavelength (nm),pol,R", *rows]))
        given.append({"file": file, "length": length, "width": 300e-9})
    return run(
        compare=["designed"],
        telescope={"focal_length": "8 mm", "diameter": "2.4 mm"},
        path={"distance": "0.1 m"},
        ports=[{"charge": 1, "angle": "-15 deg"}, {"charge": 2, "angle": "15 deg"}],
        metasurface={"waist": "10 um", "atoms": 48, "levels": 4, "model": "local"},
        measured={"grating": given},
        fit={"fabrication.size_bias": {"from": "-20 nm", "to": "20 nm"}, "starts": 1},
    )


@pytest.fixture(scope="session")
def impaired():
    amounts = {"path.tilt": ["0 urad", "100 urad"]}
    return run(candidates={"crosstalk": ["-20 dB"] * 4, "amounts": amounts})


@pytest.fixture(scope="session")
def lab():
    return oamlink.run(oamlink.Scenario.load("measured").replace({"ber.bits": 2000}), 1)


@pytest.fixture(scope="session")
def beside():
    """A bench beside its design."""
    fields = laguerre_gauss(Grid(64, 2e-4), 1.55e-6, 2e-3, [1, 2], center=(3e-4, 0)).values
    bench = {"matrix": np.array([[-3.0, -20], [-22, -4]]), "unit": "dB"}
    bench["beams"] = {"files": fields, "pitch": 2e-4}
    link = {"telescope": {"beam_waist": "2 mm"}, "path": {"offset": "0.1 mm"}}
    return run(ports=[{"charge": 1}, {"charge": 2}], measured=bench, **link)


@pytest.fixture(scope="session")
def detected():
    counts = BerSettings(power={"from": -46, "to": -36, "step": 5}, bits=2000, coded_bits=1000)
    return detect([[0.9, 0.05], [0.05, 0.8]], Transceiver(receiver={}, waveform={}), counts)


@pytest.fixture(scope="session")
def in_time():
    waves = np.sin(np.arange(200)[:, None, None] / [[7, 3], [4, 11]])
    h = np.diag([0.4, 0.3]) + waves * [[0.3, 0.01], [0.01, 0.2]]
    return detect(Coupling(h, time_step=1e-3), ber=BerSettings(bits=0))


@pytest.fixture(scope="session")
def direct():
    return run(transceiver={"modulation": "pam4"})


@pytest.fixture
def ax():
    """Axes one column wide."""
    return Figure(figsize=(3.4, 2.8), layout="constrained").subplots()


@pytest.fixture(scope="session")
def seen():
    """Beams as from a camera."""
    return analyze_beams(laguerre_gauss(Grid(96, 5e-5), 1.55e-6, 5e-4, [1, -2, 3], [0, 1, 0]))
