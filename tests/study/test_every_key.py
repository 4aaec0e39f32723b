"""Every key that a user gives either changes the result or is refused, beside every variant."""

from contextlib import suppress
from functools import cache

import pytest

import oamlink
import stages
from oamlink import InputError, Scenario
from oamlink.channels.lenses import TELESCOPE_KEYS
from oamlink.core.cache import fingerprint
from oamlink.core.settings.keys import nested_tables
from oamlink.core.workers import SERIAL
from oamlink.designer import export
from oamlink.study.link.stages import couplings, receptions

TELESCOPE = {
    "focal_length": "9 mm", "diameter": "1.5 mm", "focus": "5 m", "obscuration": 0.2, "spiders": 3,
    "beam_waist": "0.3 mm", "magnification": 30, "iris": "50 mrad",
    "spider_width": "0.2 mm", "aberrations": [{"noll": 5, "rms": "90 nm"}],
    "elements": [{"optic": "SquareAperture", "parameters": {"size": 0.001}}],
}  # fmt: skip
IN_TIME = {
    "duration": "3 ms", "time_step": "0.7 ms", "wind": "9 m/s", "jitter_bandwidth": "90 Hz",
    "correction_at": "transmitter", "loop_rate": "0.7 kHz", "loop_delay": "1 ms", "loop_gain": 0.9,
    "sensor_power": "-90 dBm",
}  # fmt: skip
ON_SLANT = {
    "direction": "down", "altitude": "900 km", "zenith": "9 deg", "slew": "0.1 deg/s",
    "point_ahead": "9 urad", "ground_cn2": 1e-15, "high_wind": "9 m/s",
}  # fmt: skip
# For each key, a value that is not its default and that is large enough to show.
VALUES = {
    "": {"wavelength": "1560 nm", "frequency": "192 THz", "mounting": "y"},
    "telescope.": TELESCOPE,
    "receiver_telescope.": TELESCOPE,
    "path.": {
        "distance": "0.2 m", "offset": "50 um", "offset_y": "50 um", "tilt": "20 urad",
        "tilt_y": "20 urad", "defocus": "9 um", "roll": "9 deg", "transmitter_offset": "50 um",
        "transmitter_offset_y": "50 um", "transmitter_tilt": "20 urad",
        "transmitter_tilt_y": "20 urad", "transmitter_defocus": "9 um", "extinction": "9 dB",
        "r0_wavelength": "1 um", "outer_scale": "1 m", "inner_scale": "1 mm", "screens": 2,
        "correction": "zernike", "zernike_modes": 6, "beacon_waist": "1 mm", "realizations": 3,
        "attenuation": "1 dB/m", "visibility": "9 m", "rain": "90 mm/h", "grid_scale": 1.3,
        "jitter": "9 urad", "transmitter_jitter": "9 urad", "cn2": 1e-12, "r0": "10 cm",
        "index": 1.5, "vapor_density": "20 g/m3",
        "cn2_profile": [{"at": "0 m", "cn2": 1e-12}], **IN_TIME, **ON_SLANT,
    },
    "path.water.": {
        "name": "harbor", "absorption": "1 /m", "scattering": "1 /m", "microscale": "3 mm",
        "temperature_dissipation": 1e-6, "energy_dissipation": 1e-3, "thermo_optic": 1e-4,
        "temperature_salinity_ratio": -1,
    },
    "ports.0.": {
        "charge": -1, "polarization": "y", "angle": "-14 deg", "position": ["5 um", "0 um"],
        "launch_offset": "3 dB", "radial_index": 1, "hermite": [1, 0], "input_polarization": "y",
        "angle_y": "3 deg",
    },
    "arrival.": {"snapshots": [1], "averaged": 2, "every_point": True},
    "metasurface.": {
        "cell": "silicon", "atoms": 56, "levels": 3, "waist": "9 um", "fitness": "paper",
        "design_wavelength": "1560 nm", "min_feature": "200 nm", "min_gap": "400 nm", "planes": 3,
        "network": "unet", "pitch": "1 um", "fiber_distance": "0.1 mm",
    },
    "metasurface.search.": {
        "population": 12, "crossover": 0.1, "mutation": 0.9, "angle_step": "45 deg",
        "threshold": 0.1, "patience": 1, "generations": 1, "solves": 3, "relative": True,
        "wavelengths": ["1650 nm"], "angles": ["25 deg"],
    },
    "metasurface.optimize.": {
        "crosstalk": "-5 dB", "crosstalk_price": 5, "purity": 0.1, "steps": 11, "distance": "0.3 m",
        "spacing": "0.2 mm", "mirror": "Al", "max_deflection": "9 deg", "robust": False,
        "assembly": "unfolded", "incidence": "30 deg", "plate_thickness": "80 um",
        "back_face": "bare", "corrections": 3, "far_end": "modes",
    },
    "metasurface.optimize.tolerance.": {
        "band": "20 nm", "tilt": "30 urad", "offset": "20 um", "size_bias": "9 nm",
        "size_sigma": "9 nm", "draws": 4,
    },
    "fabrication.": {
        "size_bias": "9 nm", "size_bias_sigma": "9 nm", "size_sigma": "9 nm", "missing": 0.1,
        "angle_sigma": "9 deg", "height_bias": "4 nm", "height_sigma": "2 nm",
        "spacer_bias": "4 nm", "spacer_sigma": "2 nm", "max_loss": "1 dB", "max_crosstalk": "-9 dB",
        "corner_radius": "40 nm", "wall_angle": "80 deg", "wall_angle_sigma": "3 deg",
        "etch_error": "9 nm", "etch_sigma": "3 nm", "etch_lag": "2 nm", "etch_lag_sigma": "1 nm",
        "lag_gap": "50 nm", "material": "Au/McPeak", "index_bias": 0.3, "index_sigma": 0.05,
        "size_table": [["40 nm", "50 nm"], ["520 nm", "500 nm"]], "compensate": True,
        "cell": {"atom": {"height": "40 nm"}},
    },
    "transceiver.": {
        "modulation": "bpsk", "symbol_rate": "10 GBd", "equalizer": "zf", "phases": "locked",
        "sensitivity": "-23 dBm", "transmitter_snr": "20 dB", "extinction_ratio": "6 dB",
    },
    "transceiver.receiver.": {
        "local_oscillator": "0 dBm", "responsivity": "0.5 A/W", "loss": "1 dB",
        "thermal_noise": "90 pA/sqrt(Hz)", "intensity_noise": "-120 dB/Hz",
        "common_mode_rejection": "0 dB", "preamplifier.gain": "9 dB",
        "preamplifier.noise_figure": "9 dB", "preamplifier.bandwidth": "900 GHz",
        "avalanche.gain": 4, "avalanche.ionization_ratio": 0.1, "dark_current": "90 uA",
        "noise_figure": "3 dB", "antenna_temperature": "50 K",
    },
    "transceiver.waveform.": {
        "samples_per_symbol": 4, "roll_off": 0.5, "delays": ["0 ps", "13 ps"], "step": 0.1,
        "skews": ["0 ps", "13 ps"], "linewidth": "9 MHz", "frequency_offset": "1 GHz",
        "converter_bits": 3, "pilot_spacing": 8, "taps": 5,
    },
    "ber.": {
        "power.from": "-26 dBm", "power.to": "-12 dBm", "power.step": "2 dB", "threshold": 1e-2,
        "availability": 0.6, "bits": 3000, "errors": 5, "engine": "commpy", "coded_bits": 200,
        "constellations": ["-21 dBm"], "launch": "0 dBm",
    },
    "measured.": {"unit": "dB", "rows": "tx", "launch": "0 dBm", "normalize": True},
    "wdm.": {"penalty": "2 dB", "spacing": "100 GHz"},
}  # fmt: skip
KEYS = {table + key: value for table, keys in VALUES.items() for key, value in keys.items()}
# These choose what is run, where, or under which name, and have tests of their own.
NOT_WALKED = {
    "metasurface.model",
    *("version", "title", "seed", "compare", "sweep", "set_aside", "torch_device"),
    "receiver_ports",
    *("path.medium", "ports.0.mode", "metasurface.design", "measured.matrix", "measured.crosstalk"),
    *("measured.sheet", "measured.variable", "measured.ber_sheet"),
    *("measured.ber", "measured.beams", "candidates.crosstalk", "candidates.amounts"),
    *("fit", "choose", "goal", "receiver_modes"),
    *("path.fiber", "measured.grating", "export"),
    *("weather.files", "path.jitter_spectrum", "path.transmitter_jitter_spectrum"),
}
RECEIVER = ("transceiver", "ber", "ports.0.launch_offset")

PORTS = [{"charge": 1, "angle": "-20 deg"}, {"charge": 2, "angle": "20 deg"}]
QUICK = {"ber.power.step": "5 dB", "ber.bits": 2000, "ber.threshold": 2e-2}
BENCH = {"telescope": {"focal_length": "8 mm", "diameter": "2.4 mm"}, "path.distance": "0.1 m"}
SMALL = {**BENCH, **QUICK, "ports": PORTS, "metasurface.waist": "10 um"}
SURFACE = {**SMALL, "metasurface.atoms": 48}
SEARCH = {**SURFACE, "metasurface.levels": 4, "metasurface.search.population": 20}
LOCAL = {"metasurface.model": "local"}
OPTIMIZED = {"compare": "optimized", "metasurface.optimize.steps": 10}
SERIES = {
    "compare": "modes", "ports": [{"charge": 0}], "path.duration": "2 ms",
    "path.time_step": "1 ms", "path.correction": "tip-tilt",
}  # fmt: skip
LINKS = {
    "in time": {
        **SERIES, "path.cn2": 1e-11, "path.wind": 5, "path.jitter": 1e-5, "path.loop_rate": 1e3,
        "path.jitter_bandwidth": 50,
    },
    "radio": {
        "compare": [{"name": "ring", "ring": {"antennas": 4, "radius": 0.1, "gain": 20}}],
        "ports": [{"charge": 1}], "frequency": "28 GHz", **QUICK,
    },
    "under water": {
        "compare": "modes", "ports": [{"charge": 0}], "wavelength": "520 nm",
        "path.water": {"name": "coastal", "temperature_dissipation": 1e-7},
    },
    "uplink": {
        **SERIES, "path.direction": "up", "path.altitude": 5e5, "path.screens": 1,
        "path.cn2_profile": "hufnagel-valley",
    },
    "modes": {"compare": "modes", "ports": [{"charge": 1}, {"charge": 2}], "path.distance": "20 m"},
    "ideal": {**SURFACE, "compare": "ideal"},
    "quantized": {**SURFACE, "compare": "quantized"},
    "designed": {**SEARCH, **LOCAL, "compare": "designed"},
    "one surface": {**SEARCH, **OPTIMIZED, **LOCAL},
    "two surfaces": {
        **SURFACE, **OPTIMIZED, "metasurface.planes": 2, "metasurface.atoms": 128,
        "ports": [{"charge": 1}, {"charge": 2}],
    },
    "two plates": {**SURFACE, **OPTIMIZED, "metasurface.planes": 2, "metasurface.cell": "silicon",
        "metasurface.atoms": 128, "ports": [{"charge": 1}, {"charge": 2}],
    },
    "two masks": {**SURFACE, **OPTIMIZED, "metasurface.planes": 2, "metasurface.pitch": "2 um",
        "ports": [{"charge": 1}, {"charge": 2}],
    },
    "design file": {**BENCH, **LOCAL, "ports": PORTS, "compare": "designed"},
    "direct": {
        "measured.crosstalk": ["-25 dB", "-20 dB"], "ber.power.step": "5 dB", "ber.bits": 2000,
        "transceiver.modulation": "ook",
    },
    "measured": {"measured.crosstalk": ["-15 dB", "-20 dB"], **QUICK},
    "long count": {"measured.crosstalk": ["-15 dB", "-20 dB"], "ber.power.step": "5 dB"},
}  # fmt: skip
# Each link walks the keys of the design. What comes after it is the same code for every
# multiplexer, so those keys are walked once.
DESIGN = ("metasurface", "fabrication", "ports.0.charge", "ports.0.angle", "ports.0.position")
WALKED_BY = {
    "in time": tuple(f"path.{key}" for key in IN_TIME),
    "radio": ("frequency", "path.vapor", "path.rain", "path.def", "telescope.f", "transceiver.rec"),
    "under water": ("path.water", "path.index", "path.att", "path.rain", "path.inn", "path.out"),
    "uplink": tuple(f"path.{key}" for key in (*ON_SLANT, "distance")),
    "modes": (*DESIGN, "mounting", "wavelength"),
    "ideal": (*DESIGN, "ports", "wavelength", "mounting", "path", "wdm", *TELESCOPE_KEYS),
    "one surface": ("metasurface.optimize", "metasurface.levels", "metasurface.min", "ports.0.pos"),
    "two surfaces": ("metasurface", "ports.0.angle", "ports.0.position"),
    "two plates": ("metasurface.optimize",),
    "two masks": ("metasurface", "fabrication"),
    "direct": ("transceiver", "ber.engine", "ber.coded_bits", "ber.constellations"),
    "measured": tuple(key for key in KEYS if key not in ("wavelength", "frequency", "ber.errors")),
    "long count": ("ber.errors",),
}


def keys_of(model, prefix=""):
    for key, field in model.fields_by_key().items():
        key = "ports.0" if key == "ports" else prefix + key
        if key in KEYS or key in NOT_WALKED or not nested_tables(field):
            yield key
        else:
            yield from keys_of(nested_tables(field)[0], f"{key}.")


def test_the_walk_covers_every_key():
    assert set(keys_of(Scenario)) == KEYS.keys() | NOT_WALKED


class OptimizerCalledError(Exception):
    """Stands in for the optimisation, which takes seconds, with the fingerprint of its inputs."""


def not_optimized(*inputs):
    raise OptimizerCalledError(fingerprint(inputs))


def outcome(changes, with_receiver):
    scenario = Scenario().replace(changes)
    scenario.check_keys()
    if scenario.is_random or scenario.fabrication.is_random:
        scenario = scenario.replace({"path.realizations": 1})
    setups = stages.setups(scenario)
    try:
        built = stages.devices(setups, SERIAL)
    except OptimizerCalledError as called:
        return called.args
    found = couplings(setups, built, SERIAL)
    if (
        scenario.compare[0].kind == "designed" and built[0] and not with_receiver
    ):  # searches that differ may well end at the same atoms
        found.append(built[0].near.product.describe(SERIAL).get("search_mean"))
    return fingerprint(receptions(setups, found, 1, SERIAL) if with_receiver else found)


@pytest.mark.parametrize("name", LINKS)
def test_each_key_acts_or_is_refused(name, tmp_path, monkeypatch):
    monkeypatch.setattr("oamlink.designer.optimize.job.optimized", not_optimized)
    base = LINKS[name]
    if name == "design file":
        (setup,) = stages.setups(Scenario().replace(LINKS["designed"]))
        export(stages.designed(setup, SERIAL), tmp_path)
        base = {**base, "metasurface.design": tmp_path / "design.npz"}
    unchanged = cache(lambda with_receiver: outcome(base, with_receiver))
    outcome(base, False)
    ignored = []
    for key, value in KEYS.items():
        if key.startswith(WALKED_BY.get(name, DESIGN)):
            with_receiver = key.startswith(RECEIVER)
            with suppress(InputError):
                if outcome({**base, key: value}, with_receiver) == unchanged(with_receiver):
                    ignored.append(key)
    assert ignored == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metasurface.planes": 1}, r"metasurface\.planes .* no variant of compare uses it"),
        ({"compare": [{"name": "ideal", "levels": 8}]}, r"compare\.0\.levels .* not a key of"),
        ({"compare": [{"name": "a", "levels": 4}], "metasurface.levels": 6}, "'a' gives its own"),
        ({"sweep.path.zernike_modes": [6, 10]}, 'correction is not "zernike"'),
        ({"measured.crosstalk": [-9, -9], "ports.0.launch_offset": 0}, "replaces the optics"),
    ],
)
def test_a_key_that_cannot_act_is_refused_even_at_its_default(changes, message, empty_cache):
    with pytest.raises(InputError, match=message):
        oamlink.run(Scenario.load("paper").replace(changes))
    assert not empty_cache.exists()


def test_a_key_needs_to_act_at_only_one_point_of_a_sweep():
    sweep = {"path.correction": ["none", "zernike"]}
    Scenario(path={"zernike_modes": 10}, sweep=sweep).check_keys()


def test_choosing_a_part_of_a_scenario_sets_the_keys_of_the_rest_aside(tmp_path):
    ideal = Scenario.load("multiplane").replace({"compare": ["ideal"]})
    (tmp_path / "ideal.toml").write_text(ideal.to_toml())
    for scenario in (ideal, Scenario.load(tmp_path / "ideal.toml").replace({"seed": 2})):
        scenario.check_keys()
        assert scenario.set_aside == ("metasurface.planes",)
    assert ideal.replace({"compare": ["optimized"]}).metasurface.planes == 2
    with pytest.raises(InputError, match="planes has no effect"):
        ideal.replace({"metasurface.planes": 3}).check_keys()
