import numpy as np
import pytest
from scipy.constants import c, e, h

from oamlink.core.errors import InputError
from oamlink.transceiver.detect import detect
from oamlink.transceiver.detect.symbols import noise_dbm
from oamlink.transceiver.settings import BerSettings, Receiver, Transceiver
from oamlink.transceiver.settings.receiver import Preamplifier

SHOT_LIMIT_DBM = -46.42
QUIET = {"thermal_noise": 0, "intensity_noise": -400}


def back_to_back(wavelength=1.55e-6, ber=None, **keys):
    ber = ber or BerSettings(bits=0)
    return detect([[1]], Transceiver(**keys), ber, wavelength=wavelength, pictures=False)


def sensitivity(**keys):
    return back_to_back(**keys)["sensitivity_dbm"].item()


def test_an_ideal_receiver_reaches_the_shot_limit():
    assert sensitivity(receiver=Receiver(**QUIET)) == pytest.approx(SHOT_LIMIT_DBM, abs=0.006)
    at_1310 = sensitivity(receiver=Receiver(**QUIET), wavelength=1.31e-6)
    assert at_1310 == pytest.approx(SHOT_LIMIT_DBM + 10 * np.log10(1550 / 1310), abs=0.006)


def test_a_strong_oscillator_drowns_thermal_noise_until_its_own_noise_takes_over():
    weak, best, strong = (sensitivity(receiver=Receiver(local_oscillator=p)) for p in (-5, 11, 30))
    assert SHOT_LIMIT_DBM < best < SHOT_LIMIT_DBM + 2
    assert min(weak, strong) > best + 4


def test_a_preamplifier_hides_the_receiver_behind_its_noise_figure():
    for figure in (3.01, 5.0):
        amplifier = Preamplifier(gain=50, noise_figure=figure)
        poor = Receiver(local_oscillator=0, responsivity=0.5, loss=3, preamplifier=amplifier)
        assert sensitivity(receiver=poor) == pytest.approx(SHOT_LIMIT_DBM + figure - 3.01, abs=0.01)


@pytest.mark.parametrize(
    "parts",
    [
        QUIET,
        {"local_oscillator": -3, "loss": 2},
        {"intensity_noise": -135, "common_mode_rejection": 15},
        {"local_oscillator": -3, "preamplifier": Preamplifier(gain=10, noise_figure=6)},
    ],
)
def test_the_noise_is_that_of_photoelectrons_counted_behind_a_hybrid(parts):
    receiver, rate, power, size = Receiver(responsivity=0.8, **parts), 25e9, 1e-7, 200_000
    rng, amplifier = np.random.default_rng(0), receiver.preamplifier
    field = np.full(size, np.sqrt(power) + 0j)
    if amplifier:
        gain, figure = 10 ** (amplifier.gain / 10), 10 ** (amplifier.noise_figure / 10)
        emission = (figure * gain - 1) / 2 * h * c / 1.55e-6 * rate
        field = field * np.sqrt(gain) + rng.normal(0, np.sqrt(emission / 2), (size, 2)) @ [1, 1j]
    field *= 10 ** (-receiver.loss / 20)
    oscillator = 1e-3 * 10 ** (receiver.local_oscillator / 10)
    diodes = 0.8 * np.abs(field + np.sqrt(oscillator) * 1j ** np.arange(4)[:, None]) ** 2 / 4
    currents = rng.poisson(diodes / (e * rate)) * e * rate
    pairs = (
        currents[:2]
        - currents[2:]
        + rng.normal(0, receiver.thermal_noise, (2, size)) * (rate / 2) ** 0.5
    )
    leak = 10 ** ((receiver.intensity_noise - receiver.common_mode_rejection) / 20)
    pairs += 0.8 * oscillator / 2 * leak * rng.normal(0, np.sqrt(rate / 2), size)
    symbols = pairs[0] + 1j * pairs[1]
    snr_db = 10 * np.log10(abs(symbols.mean()) ** 2 / symbols.var())
    assert -40 - noise_dbm(Transceiver(receiver=receiver), 3.8e-3) == pytest.approx(
        snr_db, abs=0.04
    )


def test_other_formats_and_rates_pay_their_due_under_the_default_noise():
    assert sensitivity() == pytest.approx(-24.5, abs=1e-3)
    assert sensitivity(symbol_rate="50 GBd") == pytest.approx(-21.49, abs=2e-3)
    assert sensitivity(modulation="bpsk") == pytest.approx(-27.51, abs=2e-3)
    assert sensitivity(modulation="QAM-16") == pytest.approx(-24.5 + 15.19 - 8.528, abs=0.01)


@pytest.mark.parametrize("ceiling", [None, 25])
def test_a_stated_sensitivity_holds_for_the_chosen_format_rate_and_threshold(ceiling):
    keys = {"modulation": "16qam", "symbol_rate": 1e9, "transmitter_snr": ceiling}
    found = sensitivity(sensitivity=-31, ber=BerSettings(bits=0, threshold=1e-6), **keys)
    assert found == pytest.approx(-31, abs=2e-3)


def test_the_transmitters_snr_is_a_floor_under_the_ber():
    ber = BerSettings(bits=0, power={"from": 30, "to": 30})
    assert back_to_back(ber=ber, transmitter_snr=10)["ber"].item() == pytest.approx(7.827e-4, 1e-3)
    assert np.isnan(sensitivity(transmitter_snr=8))


def test_osnr_is_snr_in_a_tenth_of_a_nanometre_and_both_polarisations():
    result = back_to_back(receiver=Receiver(), symbol_rate=50e9)
    assert result["required_osnr_db"].item() == pytest.approx(8.528 + 3.010, abs=2e-3)
    at_threshold = np.interp(result["sensitivity_dbm"], result["power"], result["osnr_db"])
    assert at_threshold == pytest.approx(result["required_osnr_db"].item())
    assert result["noise_share"].sum() == pytest.approx(1)


@pytest.mark.parametrize("keys", [{}, {"modulation": "64qam"}, {"receiver": Receiver()}])
def test_the_default_powers_show_the_threshold(keys):
    result = back_to_back(**keys)
    assert result["ber"][0, 0] > 3.8e-3 > result["ber"][0, -1]
    assert (result["power"].values[[0, -1]].tolist() == [-28, -18]) == (not keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"receiver": {"responsivity": 1.3}}, "at most 1.250 A/W"),
        ({"receiver": {"preamplifier": {"noise_figure": 2}}}, "quantum limit"),
        ({"receiver": {}, "sensitivity": -20}, "keep one"),
        ({"transmitter_snr": 8, "sensitivity": -20}, "no power gives"),
    ],
)
def test_impossible_receivers_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        back_to_back(**keys)
