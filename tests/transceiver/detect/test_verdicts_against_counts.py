"""Whatever the transceiver, a fresh count at the stated power agrees with the verdict."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oamlink
from oamlink.study.results import summary
from oamlink.study.verdict import verdict
from oamlink.transceiver import BerSettings, Transceiver, detect, simulate
from oamlink.transceiver.ber.metrics import q_factor_db

ONE_POWER = {"from": -20, "to": -20}
NOISY_LASERS = Transceiver(modulation="16qam", waveform={"linewidth": "5 MHz"})


def mixed(level, realizations=1, seed=0):
    leaks = np.random.default_rng(seed).normal(size=(realizations, 2, 2, 2)) @ [1, 1j]
    return 0.3 * (np.eye(2) + level * leaks)


def count_at(launch_dbm, result, h, transceiver, bits):
    """Each port's BER, from random bits that the verdict never saw."""
    offsets = result["launch_offset_db"].values
    noise_db = result["noise_dbm"].item() - (launch_dbm - offsets)
    return simulate(h * 10 ** (offsets / 20), noise_db, transceiver, bits, seed=99).count.ber


transceivers = st.builds(
    Transceiver,
    modulation=st.sampled_from(["qpsk", "dqpsk", "8psk", "16qam", "64qam"]),
    equalizer=st.sampled_from(["none", "zf", "mmse", "adaptive"]),
    transmitter_snr=st.sampled_from([None, 22, 16]),
    waveform=st.fixed_dictionaries(
        {
            "linewidth": st.sampled_from([0, 1e6, 8e6]),
            "converter_bits": st.sampled_from([None, 5, 3]),
            "frequency_offset": st.just(3e8),
            "delays": st.sampled_from([[], [0, 20e-12]]),
            "skews": st.sampled_from([[], [0, 90e-12]]),
        }
    ),
)


@settings(max_examples=8)
@given(transceivers, st.sampled_from([0.02, 0.1]), st.sampled_from([0, 5]), st.integers(0, 9))
@pytest.mark.slow
def test_counting_at_the_stated_power_agrees_with_the_verdict(transceiver, level, offset, seed):
    h, ber = mixed(level, seed=seed), BerSettings(power=ONE_POWER, bits=20_000, threshold=1e-2)
    result = detect(h, transceiver, ber, seed, [0, offset], pictures=False)
    floor = result["launch_dbm"].isnull().values
    counted = count_at(result["launch_dbm"].fillna(60).values, result, h, transceiver, 300_000)
    assert counted[~floor] == pytest.approx(1e-2, rel=0.15)
    assert counted[floor] == pytest.approx(result["error_floor"].values[floor], rel=0.25)
    assert (result["error_floor"].values[floor] > 1e-2).all()
    assert result["error_floor"][~floor].isnull().all()


def test_each_realisation_is_judged_by_its_own_waveform():
    """One matrix cannot undo a skew, and what it leaves depends on each realisation's mixing."""
    h = mixed(0.2, 20, seed=3)
    transceiver = Transceiver(equalizer="zf", waveform={"skews": ["0 ps", "200 ps"]})
    ber = BerSettings(power=ONE_POWER, bits=0, threshold=2e-2, availability=0.6)
    result = detect(h, transceiver, ber, pictures=False)
    launch = np.full(2, result["link_launch_dbm"].item())
    at_launch, unlimited = (
        np.array([count_at(power, result, one, transceiver, 29_000) for one in h])
        for power in (launch, launch + 60)
    )
    assert np.mean(at_launch.max(axis=1) <= 2e-2) == pytest.approx(0.65, abs=0.051)
    assert np.mean(unlimited.max(axis=1) <= 2e-2) == pytest.approx(
        result["best_availability"].item(), abs=0.051
    )
    assert result["best_availability"] < 0.95
    mean = count_at(result["launch_dbm"].values, result, h, transceiver, 20 * 29_760)
    assert mean == pytest.approx(2e-2, rel=0.08)


def test_a_floor_under_a_countable_ber_stops_the_link_and_its_rates():
    counts = {"bits": 2_000_000, "errors": 2000}  # the errors come in bursts, and so scatter
    ber = BerSettings(power={"from": -10, "to": 0, "step": 10}, threshold=2.2e-4, **counts)
    result = detect([[0.5]], NOISY_LASERS, ber, pictures=False)
    assert result["launch_dbm"].isnull().all() and result["waveform_penalty_db"].isnull().all()
    assert result["error_floor"].item() == pytest.approx(result["counted_ber"].item(-1), rel=0.3)
    assert result["net_rate"].sel(fec="KP4").values.tolist() == [0, 0]
    assert result["net_rate"].sel(fec="HD-FEC 7%")[-1] == pytest.approx(1e11 * 31 / 32 / 1.07)
    assert result["link_ber"].values == pytest.approx(result["counted_ber"][0].values)


def test_a_floor_holds_beyond_the_powers_that_a_port_was_counted_at():
    ber = BerSettings(power={"from": 0, "to": 0}, bits=0)
    result = detect(np.diag([1, 0.05]), NOISY_LASERS, ber, pictures=False)
    assert result["net_rate"].sel(fec="KP4").item() == 0
    assert result["net_rate"].sel(fec="HD-FEC 7%").item() == pytest.approx(2e11 * 31 / 32 / 1.07)


def test_a_threshold_too_low_to_count_is_extrapolated_and_marked():
    """A converter's distortion is close to Gaussian, so its cost follows from the error vector."""
    waveform = {"converter_bits": 5, "frequency_offset": 3e8}
    transceiver = Transceiver(modulation="16qam", waveform=waveform)
    ber = BerSettings(power={"from": 30, "to": 30}, bits=0, threshold=1e-12)
    result = detect([[0.5]], transceiver, ber, pictures=False)
    allowed = 10 ** ((result["noise_dbm"] - result["back_to_back_dbm"]).item() / 10)
    expected = -10 * np.log10(1 - result["evm"].item() ** 2 / allowed)
    assert result["waveform_penalty_db"].item() == pytest.approx(expected, abs=0.7)
    assert result["extrapolated_from_ber"] == 1e-5


def test_waveforms_can_close_a_link_that_aligned_symbols_would_not():
    """Half a symbol late, a pulse of full roll-off interferes with only half of its power."""
    h, ber = 0.5 * np.array([[1, 0.8], [0, 1]]), BerSettings(power=ONE_POWER, threshold=0.05)
    transceiver = Transceiver(waveform={"roll_off": 1, "delays": ["0 ps", "20 ps"]})
    assert detect(h, ber=ber, pictures=False)["launch_dbm"][0].isnull()
    result = detect(h, transceiver, ber, pictures=False)
    counted = count_at(result["launch_dbm"].values, result, h, transceiver, 100_000)
    assert counted == pytest.approx(0.05, rel=0.06)


@pytest.mark.parametrize("modulation", ["qpsk", "dqpsk"])
def test_the_code_decodes_what_the_waveforms_deliver(modulation):
    ber = BerSettings(power=ONE_POWER, bits=0, coded_bits=3000, threshold=0.05)
    errors = [
        detect(
            0.5 * np.array([[1, 0.9], [-0.9, 1]]),
            Transceiver(modulation=modulation, equalizer="zf", waveform={"skews": skews}),
            ber,
            pictures=False,
        )["coded_errors"].values
        for skews in ([], ["0 ps", "200 ps"])
    ]
    assert (errors[0] == 0).all()
    assert (errors[1] > 100).all()


def test_a_dark_port_has_the_floor_of_guessing():
    ber = BerSettings(power=ONE_POWER, bits=0, threshold=0.05)
    for transceiver in (Transceiver(), Transceiver(equalizer="adaptive")):
        result = detect([[1, 0], [0, 0]], transceiver, ber, pictures=False)
        assert result["error_floor"].values == pytest.approx([np.nan, 0.5], abs=0.02, nan_ok=True)


def test_the_verdict_and_the_summary_name_a_floor():
    scenario = oamlink.Scenario(
        measured={"crosstalk": ["-40 dB", "-40 dB"]},
        transceiver=NOISY_LASERS,
        ber={"threshold": 2.2e-4, "power": ONE_POWER},
    )
    result = oamlink.run(scenario, 1)
    floor = result["error_floor"].max().item()
    assert (
        f"never reach BER 0.00022, because of an error floor at {floor:.2g}" in verdict(result)[0]
    )
    for port in summary(result)["variants"]["measured"]["ports"]:
        assert port["launch_dbm"] is None
        assert 4e-4 < port["error_floor"] < 2e-3


def test_gain_is_refused_only_where_powers_are_absolute():
    normalised = np.array([[1, 0.2], [0.2, 1]])
    with pytest.raises(oamlink.InputError, match=r"gain of 1\.58 dB.*divide h by 1\.2"):
        detect(normalised)
    assert oamlink.exact_ber(normalised, 10) == pytest.approx(oamlink.exact_ber(normalised / 2, 10))


@pytest.mark.parametrize(
    ("table", "idle"),
    [
        (Transceiver(waveform={}), {"waveform.taps", "waveform.step"}),
        (Transceiver(equalizer="adaptive", modulation="dqpsk"), {"waveform.pilot_spacing"}),
        (
            Transceiver(equalizer="adaptive", waveform={"samples_per_symbol": 1}),
            {"waveform.roll_off"},
        ),
        (BerSettings(bits=0), {"errors", "engine"}),
        (BerSettings(bits=0, coded_bits=10), {"errors"}),
        (BerSettings(), set()),
    ],
)
def test_keys_that_cannot_act_are_named(table, idle):
    of_direct_detection = {
        "extinction_ratio",
        "receiver.avalanche",
        "receiver.dark_current",
        "receiver.preamplifier.bandwidth",
    }
    always = of_direct_detection if isinstance(table, Transceiver) else set()
    assert {key for key, _ in table.idle_keys()} == idle | always


photodiodes = st.builds(
    Transceiver,
    modulation=st.sampled_from(["ook", "pam4"]),
    phases=st.sampled_from(["drifting", "locked"]),
    extinction_ratio=st.sampled_from([None, 12, 5]),
    receiver=st.fixed_dictionaries(
        {
            "avalanche": st.sampled_from([None, {}]),
            "preamplifier": st.sampled_from([None, {}]),
            "intensity_noise": st.sampled_from([-150, -125]),
        }
    ),
)


@settings(max_examples=10)
@given(photodiodes, st.sampled_from([0.02, 0.1, 0.3]), st.sampled_from([1, 20]), st.integers(0, 9))
def test_counting_agrees_with_the_verdict_of_direct_detection(transceiver, level, fades, seed):
    h, ber = mixed(level, fades, seed), BerSettings(power=ONE_POWER, bits=0, threshold=1e-2)
    result = detect(h, transceiver, ber, seed, pictures=False)
    expected = result["error_floor"].fillna(1e-2).values
    assert (result["launch_dbm"].isnull() == (expected > 1e-2)).all()
    for port, power in enumerate(result["sensitivity_dbm"].fillna(50).values):
        there = BerSettings(power={"from": power, "to": power}, bits=400_000, errors=4000)
        counted = detect(h, transceiver, there, 99, pictures=False)["counted_ber"].item(port)
        assert counted == pytest.approx(expected[port], rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_flawless_waveforms_give_the_ideal_q_factor_or_none(seed):
    """The last few errors of a curve must not be carried on to powers at which none is counted."""
    ber = BerSettings(bits=20_000, power={"from": -27, "to": -12})
    result = detect(np.eye(4), Transceiver(waveform={}), ber, seed, pictures=False)
    ideal = q_factor_db(result["ber"])
    given = result["q_db"].notnull().values
    assert given[result["ber"] > 1e-4].all() and not given[result["ber"] < 1e-12].any()
    assert result["q_db"].values[given] == pytest.approx(ideal[given], abs=0.6)
