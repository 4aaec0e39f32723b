"""Small scenarios that cross the product's features at random, with the defaults that users get.

A new feature joins by adding a function to one of the lists below. Each function takes a random
generator and gives dotted keys. `OAMLINK_SCENARIOS=200 pytest tests/study/test_random_scenarios.py`
tries more of them than the suite has time for.
"""

import atexit
from pathlib import Path
from tempfile import TemporaryDirectory

import gdstk
import numpy as np

from oamlink import Cell, Scenario
from oamlink.channels import Grid, laguerre_gauss
from oamlink.designer import solve
from oamlink.designer.surface.specification import catalog_of

FOLDER = TemporaryDirectory()
atexit.register(FOLDER.cleanup)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def vortices(rng):
    return [{"charge": int(charge)} for charge in rng.choice([-2, -1, 0, 1, 2], 2, replace=False)]


def crossed(rng):
    return [{"charge": pick(rng, -1, 1)}, {"charge": pick(rng, 1, 2), "polarization": "y"}]


def circular(rng):
    return [{"charge": 1, "polarization": "left"}, {"charge": -1, "polarization": "right"}]


def hermite(rng):
    return [{"hermite": [1, 0]}, {"hermite": pick(rng, [0, 1], [0, 0])}]


def petals(rng):
    return [{"mode": {"parts": [{"charge": 1}, {"charge": -1}], "weights": [1, "1j"]}}]


def radial(rng):
    return [{"charge": 0, "polarization": pick(rng, "radial", "azimuthal")}]


def real_beams(rng):
    """Fields as a camera gives them: noisy, and not quite on one axis."""
    grid, ports = Grid(64, 80e-6), []
    for charge in (0, 1):
        beam = laguerre_gauss(grid, 1.55e-6, 6e-4, charge, center=(rng.normal(0, 5e-5), 0)).values
        noise = rng.normal(0, 0.01 * abs(beam).max(), (*beam.shape, 2)) @ [1, 1j]
        ports.append({"mode": {"file": beam + noise, "pitch": grid.pitch}})
    return {"compare": [pick(rng, "modes", "plates")], "ports": ports}


def bench_device(rng):
    kind, ports = pick(rng, "modes", "plates"), pick(rng, *ANY_PORTS)(rng)
    receiver = pick(rng, {}, {"receiver": "modes"}) if kind == "plates" else {}
    return {"compare": [{"name": kind, **receiver}], "ports": ports} | place(rng)


def sorter(rng):
    return {"compare": ["sorter"], "ports": vortices(rng)} | place(rng)


def place(rng):
    return pick(rng, {"telescope.magnification": rng.uniform(30, 50)}, {})


def phase_map(rng):
    size = {"metasurface.atoms": 64, "metasurface.waist": "12 um"}
    return {
        "compare": [pick(rng, "ideal", "quantized")],
        "ports": pick(rng, *ANY_PORTS)(rng),
    } | size


def masks(rng):
    keys = {"pitch": "8 um", "atoms": 48, "waist": "60 um", "planes": 2, "optimize": {"steps": 5}}
    ports, entry = vortices(rng), {"name": "optimized", "modulator": modulator(rng)}
    return {"compare": [entry], "ports": ports, "metasurface": keys | {"fiber_distance": "2 mm"}}


def modulator(rng):
    mount = {"shift": rng.normal(0, 3e-6), "gap_error": rng.normal(0, 1e-4), "curvature": 2.0}
    pixels = pick(rng, {}, {"blur": 0.0}, {"blur": "3 um"}, {"blur": "2 um", "zero_order": 0.01})
    return {"loss": rng.uniform(0, 0.5), "masks": [{}, mount]} | pixels


def atoms(rng):
    cell = pick(rng, "gold", "gold", "silicon", "clad-posts")
    keys = {"cell": cell, "atoms": 24, "waist": "5 um", "levels": 4, "search": {"population": 30}}
    ports = [{"charge": pick(rng, -1, 1)}] if cell == "clad-posts" else crossed(rng)
    receiver = pick(rng, {}, {}, {"receiver": "modes"}, {"receiver": {"levels": 3}})
    return {"compare": [{"name": "designed", **receiver}], "ports": ports, "metasurface": keys}


def atoms_for_a_band(rng):
    band = pick(rng, {"wavelengths": [1.52e-6, 1.58e-6]}, {"angles": "ports", "relative": True})
    keys = atoms(rng) | {"metasurface.levels": 2, "metasurface.search.solves": 3}
    return keys | {f"metasurface.search.{key}": value for key, value in band.items()}


def compensated(rng):
    """Atoms that are designed for the process which then makes them."""
    bias = {"size_bias": rng.uniform(-12e-9, 12e-9), "compensate": True}
    process = pick(rng, {}, {"height_bias": 20e-9}, {"wall_angle": np.radians(88.5)})
    keys = atoms(rng) | {"ports": [{"charge": pick(rng, -1, 1)}], "metasurface.cell": "clad-posts"}
    return keys | {"fabrication": bias | process}


def layout(rng):
    """Someone else's fork of silicon, in outlines that are known or not, on leaning walls."""
    corners = pick(rng, 4, 6, 64)
    turn, library = rng.uniform(0, 1), gdstk.Library()
    chip, sites = library.new_cell("CHIP"), 0.65 * (np.arange(24) - 11.5)
    for x, y in ((x, y) for x in sites for y in sites):
        level = round(4 * (np.arctan2(y, x) / (2 * np.pi) + x / 7.8)) % 4
        side = 2 * (0.115, 0.18, 0.21, 0.24)[level] * np.sin(np.pi / corners)
        chip.add(gdstk.regular_polygon((x, y), side, corners, turn))
    file = Path(FOLDER.name, f"fork-{corners}-{turn}.{pick(rng, 'gds', 'oas')}")
    if not file.exists():  # a second writing would have another time stamp
        (library.write_gds if file.suffix == ".gds" else library.write_oas)(file)
    entry = {"name": "theirs", "layout": file, "cell": "silicon", "waist": "4 um"}
    walls = {"fabrication.wall_angle": np.radians(rng.uniform(88, 89.5))}
    return {"compare": [entry], "ports": [{"charge": -1}]} | walls


def given_cell(rng):
    keys = atoms(rng)
    return keys | {"metasurface.cell": Cell.load(keys["metasurface"]["cell"])}


def assembly(rng):
    options = {"steps": 4, "assembly": pick(rng, "built", "unfolded")}
    keys = {"atoms": 32, "waist": "3.5 um", "planes": 2, "optimize": options}
    return {"compare": ["optimized"], "ports": crossed(rng), "metasurface": keys}


def medium(rng):
    """Air, a clear liquid, or water whose own values hold at any wavelength."""
    water = {key: rng.uniform(0, 0.05) for key in ("absorption", "scattering")}
    return pick(rng, {}, {"path.index": rng.uniform(1.3, 1.6)}, {"path.water": water})


def aligned(rng):
    return medium(rng)


def in_weather(rng):
    record = {"weather.files": Path(__file__).with_name("weather.csv"), "path.realizations": 2}
    return record | {"path.rain": 50.0}


def misaligned(rng):
    sizes = {"offset": 1e-4, "transmitter_offset_y": 1e-4, "tilt": 3e-5, "roll": 0.2}
    return {f"path.{key}": rng.normal(0, size) for key, size in sizes.items()} | medium(rng)


def aberrated(rng):
    terms = [{"noll": pick(rng, 4, 5, 7), "rms": rng.uniform(0, 2e-7)}]
    return {"telescope.aberrations": terms, "path.extinction": 20.0}


def turbulent(rng):
    correction = {"path.correction": pick(rng, "none", "tip-tilt")}
    sea = {"path.water": {"absorption": 0.01, "temperature_dissipation": 1e-6}}
    eddies = pick(rng, {"path.cn2": 1e-11}, sea)
    return {"path.distance": 2.0, "path.realizations": 3} | eddies | correction


def in_time(rng):
    series = {"path.duration": 3e-3, "path.time_step": 1e-3, "path.jitter_bandwidth": 100.0}
    return series | {"path.jitter": 2e-5} | medium(rng)


def shaken(rng):
    spectrum = np.array([[1.0, 2e-11], [10, 2e-11], [300, 1e-14]])
    return {"path.transmitter_jitter_spectrum": spectrum, "path.realizations": 2}


def in_fiber(rng):
    """A patch cord, whose delays are too short to need waveforms, between any ends."""
    profile = pick(
        rng,
        {"core_radius": 14e-6, "numerical_aperture": 0.155, "exponent": 2},
        {"core_radius": 12e-6, "numerical_aperture": 0.12},
    )
    span = {"profile": profile, "length": 20.0, "differential_delay": 1e-14, "crosstalk": -10.0}
    ends = pick(rng, aligned, misaligned, aberrated, in_time)(rng)
    ends = {key: value for key, value in ends.items() if key not in ("path.index", "path.water")}
    return ends | {"path.fiber": span, "path.realizations": 2}


def at_radio(rng):
    """A device, a path and a receiver, since none of light's suits millimetre waves."""
    ring = {"antennas": pick(rng, 6, 8), "radius": rng.uniform(0.06, 0.08), "gain": 25.0}
    device = pick(rng, {"name": "ring", "ring": ring}, "plates", "modes")
    errors = {"offset": rng.normal(0, 3e-3), "tilt": rng.normal(0, 1e-3), "roll": 0.1}
    series = {"duration": 0.03, "time_step": 0.01, "jitter": 1e-3, "jitter_bandwidth": 10.0}
    weather = {"distance": 3.0, "rain": 50.0, "vapor_density": rng.uniform(0, 20)}
    return {
        "frequency": rng.uniform(100e9, 140e9),
        "compare": [device],
        "ports": pick(rng, vortices, crossed)(rng),
        "path": weather | errors | pick(rng, {}, series),
        "transceiver.receiver": {"noise_figure": rng.uniform(3, 12)},
    } | coherent(rng)


def coherent(rng):
    format_ = {"transceiver.modulation": pick(rng, "qpsk", "16qam")}
    return format_ | {"transceiver.equalizer": pick(rng, "none", "mmse")}


def direct(rng):
    return {"transceiver.modulation": "ook"}


ANY_PORTS = (vortices, crossed, circular, hermite, petals, radial)
DEVICES = (bench_device, atoms, phase_map, masks, real_beams, assembly, sorter, given_cell)
PATHS = (misaligned, turbulent, aligned, aberrated, in_time, in_weather, shaken)
RECEIVERS = (coherent, direct, coherent)
FIBER_SEEDS = 1000  # from here on, a fibre takes the place of the path
RADIO_SEEDS = 2000  # and from here on, radio waves take that of light
# From each of these seeds up to the next, or to those of fibres, all devices are of one kind.
OWN_DEVICES = {500: atoms_for_a_band, 700: compensated, 800: layout}
SWEEPS = (
    {"path.tilt_y": [0.0, 2e-5]},
    {"path.distance": [1.0, 30.0]},
    {"transceiver.symbol_rate": [10e9, 40e9]},
)


def random_scenario(seed):
    """The lists have lengths with no common factor, so that seeds in a row cross them evenly."""
    rng = np.random.default_rng(seed)
    keys = {"seed": seed, "ber.bits": 0}
    if seed >= RADIO_SEEDS:
        return Scenario().replace(keys | at_radio(rng))
    own = [device for first, device in OWN_DEVICES.items() if first <= seed < FIBER_SEEDS]
    devices = own[-1:] or DEVICES
    for features in (devices, (in_fiber,) if seed >= FIBER_SEEDS else PATHS, RECEIVERS):
        keys |= features[seed % len(features)](rng)
    return Scenario().replace(keys)


def random_bench(seed, result):
    """A measured matrix that is this link's behind fibres, and their loss `[rx, tx]` in dB."""
    rng, power = np.random.default_rng(seed), result["coupling"].values[0]
    fibres = np.add.outer(*(rng.uniform(0.5, 3, count) for count in power.shape))
    power, first = power * 10 ** (-fibres / 10), result["h"].values.reshape(-1, *power.shape)[0]
    if random_scenario(seed).transceiver.equalizer == "none":
        return {"measured.matrix": power, "measured.unit": "linear"}, fibres
    return {"measured.matrix": np.sqrt(power) * np.exp(1j * np.angle(first))}, fibres


def random_grating(seed, file):
    """The keys of a test grating's spectrum, which is written to `file`, and its true bias."""
    rng, scenario = np.random.default_rng(seed), random_scenario(seed)
    cell, bias = catalog_of(scenario.metasurface).cell, rng.uniform(-8e-9, 8e-9)
    side = rng.uniform(0.45, 0.6) * (cell.atom.min_size + cell.atom.max_size)
    band = np.linspace(cell.band.start, cell.band.stop, 7)
    power = abs(solve(cell, side + bias, side + bias, wavelength=band).jones[:, 0, 0]) ** 2
    np.savetxt(file, np.c_[1e9 * band, power], delimiter=",", header="wavelength (nm),efficiency")
    fit = {"fabrication.size_bias": {"from": -1e-8, "to": 1e-8}, "calibrated": True}
    grating = {"file": file, "length": side, "width": side}
    return {"measured.grating": grating, "fit": fit | {"noise": 0.001}}, bias


def random_choice(seed):
    """A search whose winner is known: the least loss, with the beams as they are or chosen anew."""
    rng, scenario = np.random.default_rng(seed), random_scenario(seed)
    choose = {"path.attenuation": [300.0, 0.0]}
    if scenario.path.water:
        choose = {"path.water.absorption": [1.0, 0.0]}
    if scenario.path.fiber:
        choose = {"path.fiber.attenuation": [300.0, 0.0]}
    is_scalar = not any(port.target.is_vector for port in scenario.ports)
    kinds = {"modes": ("charges", "spots"), "plates": ("charges",)}.get(scenario.compare[0].name)
    if kinds and is_scalar:
        choose |= {"modes": pick(rng, *kinds), "yardsticks": False, "trials": 3}
    is_drawn = scenario.is_random and not scenario.path.duration
    return choose | ({"draws": 20} if is_drawn or scenario.weather else {})


def random_sweep(seed):
    if seed >= RADIO_SEEDS:
        return {"frequency": [110e9, 130e9]}
    if seed >= FIBER_SEEDS:
        return {"path.fiber.length": [10.0, 20.0]}
    return pick(np.random.default_rng(seed), *SWEEPS)


def random_fault(seed):
    """A key with a value that the link may truly have, and the `[fit]` that seeks it."""
    rng = np.random.default_rng(seed)
    key, most = pick(rng, ("path.tilt_y", 1e-4), ("path.transmitter_offset", 5e-4))
    most *= 50 if seed >= RADIO_SEEDS else 1
    fit = {key: {"from": 0, "to": most}, "calibrated": True}
    return {key: most * rng.uniform(0.4, 0.8)}, fit
