"""Error rates, waveforms, signal processing and measured data, beside OptiCommPy and commpy.

Run by itself, it prints the BERs that the two receivers of the "filter and phase" rows reach.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from optic.comm.metrics import fastBERcalc, monteCarloGMI
from optic.comm.modulation import modulateGray
from optic.dsp.carrierRecovery import cpr
from optic.dsp.equalization import mimoAdaptEqualizer
from optic.models.channels import awgn
from optic.utils import parameters
from scipy import fft

from harness import Case
from oamlink import count_errors, exact_ber
from oamlink.transceiver.ber import coding, metrics
from oamlink.transceiver.detect import detect
from oamlink.transceiver.measured import read_matrix
from oamlink.transceiver.points import fit_sensitivity, read_points
from oamlink.transceiver.settings import BerSettings, Transceiver, Waveform
from oamlink.transceiver.symbols.mimo import MimoChannel, white_noise
from oamlink.transceiver.symbols.modem import modem
from oamlink.transceiver.waveform import simulate
from oamlink.transceiver.waveform.adaptive import equalize
from oamlink.transceiver.waveform.carrier import recover_phase
from oamlink.transceiver.waveform.chain import SignalChain
from oamlink.transceiver.waveform.pulses import frequencies, root_raised_cosine

rng = np.random.default_rng(0)
# What follows training in OptiCommPy's filter. These did best among the rules and steps tried.
PEER_RECEIVERS = {"lowest BER": ("rde", 1e-4), "fastest": ("static", 0.0)}


def leaky(ports: int, crosstalk_db: float, *realizations: int) -> np.ndarray:
    others = white_noise((*realizations, ports, ports), rng) * (1 - np.eye(ports))
    return np.eye(ports) + others * 10 ** (crosstalk_db / 20) / max(ports - 1, 1) ** 0.5


def peer_parameters(**values: object) -> parameters:
    bag = parameters()
    vars(bag).update(values)
    return bag


def peer_count(h: np.ndarray, snr_db: float, bits: int, order: int) -> object:
    sent = np.stack([modulateGray(rng.integers(2, size=bits), order, "qam") for _ in h], axis=1)
    return fastBERcalc(awgn(sent @ h.T, peer_parameters(snr=snr_db)), sent, order, "qam")


class Race:
    """One frame of matched-filtered samples, for both adaptive filters and phase recoveries."""

    def __init__(self, modulation: str, ports: int, snr_db: float, symbols: int = 100_000) -> None:
        settings = Transceiver(
            modulation=modulation, phases="locked", waveform=Waveform(linewidth=1e5)
        )
        chain, self.training = SignalChain(settings, ports), 1024 * ports
        self.modem, self.phase_variance = chain.modem, chain.phase_variance
        self.labels = rng.integers(self.modem.points.size, size=(ports, symbols))
        self.sent = self.modem.points[self.labels].astype(np.complex64)
        time = np.arange(symbols)
        self.data = (time >= self.training) & (time % 32 > 0)
        mixing = np.linalg.qr(leaky(ports, -6))[0] * np.linspace(1, 0.8, ports)
        fields = chain.transmit(self.sent, MimoChannel(mixing[None], settings), rng)
        fields += white_noise(fields.shape, rng) * np.sqrt(2 * 10 ** (-snr_db / 10))
        self.samples = fft.ifft(fft.fft(fields) * root_raised_cosine(frequencies(symbols, 2), 0.1))

    def ours(self) -> np.ndarray:
        known = self.sent * ~self.data
        mixed = equalize(self.samples, known, self.modem, 11, 0.005, self.phase_variance)
        ports = zip(mixed, known, strict=True)
        return np.array([recover_phase(*port, self.modem, self.phase_variance) for port in ports])

    def theirs(self, rule: str, step: float) -> np.ndarray:
        order, length = self.modem.points.size, self.sent.shape[1]
        stages = {"alg": ["nlms", rule], "mu": [0.02, step], "numIter": 2}
        stages["L"] = [self.training, length - self.training]
        bag = peer_parameters(nTaps=11, M=order, prgsBar=False, **stages)
        mixed = mimoAdaptEqualizer(self.samples.T, bag, self.sent.T)
        phase = "viterbi" if order == 4 else "bps"
        return cpr(mixed, peer_parameters(alg=phase, M=order, runFOE=False, N=151)).T

    def ber(self, symbols: np.ndarray) -> float:
        """After the best quarter turn and gain for each port, so that neither counts as errors."""
        fit = np.vecdot(self.sent, symbols) / self.sent.shape[1]
        fit = np.abs(fit) * 1j ** np.rint(np.angle(fit) / (np.pi / 2))
        wrong = self.modem.decide(symbols / fit[:, None]) ^ self.labels
        return float(np.bitwise_count(wrong[:, self.data]).mean() / self.modem.bits)


def counting() -> Iterator[Case]:
    jobs = [("qpsk", 1, 10, bits) for bits in (10**5, 10**6, 10**7)]
    jobs += [("qpsk", 4, 0, 10**6), ("qpsk", 4, 10, 10**6), ("qpsk", 16, 10, 10**6)]
    for name, ports, snr_db, bits in [*jobs, ("16qam", 4, 16, 10**6), ("64qam", 4, 22, 1_200_000)]:
        h = leaky(ports, -snr_db - 10)
        run = partial(count_errors, h, snr_db, bits, modulation=name)
        peers = {"OptiCommPy": partial(peer_count, h, snr_db, bits, modem(name).points.size)}
        if bits == 10**5:
            peers["commpy"] = partial(run, engine="commpy")
        size = f"{name}, {ports} x {bits:,} bits, {snr_db} dB"
        published = {"OptiCommPy": 260} if (name, ports, snr_db) == ("qpsk", 4, 10) else {}
        yield Case("count_errors", size, run, peers, repeats=2, published=published)


def exact() -> Iterator[Case]:
    for name, ports in (("qpsk", 4), ("qpsk", 16), ("64qam", 16), ("64qam", 64)):
        run = partial(exact_ber, leaky(ports, -25), 20, modulation=name)
        yield Case("exact_ber", f"{name}, {ports} ports", run)
    for ports, draws in ((4, 1), (40, 1), (4, 400), (4, 4000)):
        run = partial(detect, 0.5 * leaky(ports, -15, draws), Transceiver(equalizer="mmse"))
        yield Case("detect", f"{ports} ports, {draws} realisations, 21 powers", run, repeats=1)


def waveforms() -> Iterator[Case]:
    for equalizer, ports, symbols in (
        *(("none", 4, count) for count in (10**4, 10**5, 10**6)),
        *(("adaptive", ports, 10**5) for ports in (4, 16)),
    ):
        impaired = Waveform(
            delays=np.linspace(0, 3e-9, ports).tolist(),
            linewidth=1e5,
            frequency_offset=3e8,
            converter_bits=8,
        )
        settings = Transceiver(equalizer=equalizer, waveform=impaired)
        run = partial(simulate, leaky(ports, -20), -10, settings, 2 * symbols)
        yield Case("simulate", f"{equalizer}, {ports} x {symbols:,} symbols", run, repeats=1)
    for name, race in races():
        peers = {f"OptiCommPy, {k}": partial(race.theirs, *v) for k, v in PEER_RECEIVERS.items()}
        yield Case("filter and phase", name, race.ours, peers, repeats=2)


def verdicts() -> Iterator[Case]:
    """The search for the threshold on waveforms, with next to no counting of curves."""
    settings = Transceiver(waveform=Waveform(linewidth=1e5))
    ber = BerSettings(bits=0, power={"from": -20, "to": -20})
    for draws in (1, 100):
        run = partial(detect, 0.5 * leaky(4, -20, draws), settings, ber, pictures=False)
        yield Case("detect", f"waveforms, 4 ports, {draws} realisations", run, repeats=1)


def races() -> Iterator[tuple[str, Race]]:
    for name, ports, snr_db in (("qpsk", 2, 10), ("qpsk", 4, 10), ("16qam", 4, 17)):
        yield f"{name}, {ports} x 100,000 symbols", Race(name, ports, snr_db)


def soft_decisions() -> Iterator[Case]:
    qam = modem("64qam")
    for size in (10**4, 10**5, 10**6):
        labels = rng.integers(64, size=size)
        sent = qam.points[labels]
        received = sent + 0.1 * white_noise((size,), rng)
        peers = {"OptiCommPy": partial(monteCarloGMI, received, sent, 64, "qam")}
        run = partial(metrics.gmi, received, qam.unpack(labels), qam, 0.01)
        yield Case("gmi", f"64qam, {size:,} symbols", run, peers, repeats=1)
    ratios = rng.normal(size=2 * 1026)
    peers = {"commpy": partial(coding.decode, ratios, "commpy")}
    yield Case("Viterbi decoding", "1,020 bits", partial(coding.decode, ratios), peers, repeats=1)


def measured() -> Iterator[Case]:
    with TemporaryDirectory() as folder:
        file = Path(folder, "data.csv")
        for ports in (4, 40):
            np.savetxt(file, np.abs(leaky(ports, -20)) ** 2 / 2, delimiter=",")
            yield Case("read_matrix", f"{ports} ports", partial(read_matrix, file))
        for size in (20, 200, 2000):
            points = np.linspace(-28, -20, size), np.geomspace(4e-2, 2e-6, size)
            np.savetxt(file, np.transpose(points), delimiter=",", header="power (dBm),BER")
            yield Case("read_points", f"{size} points", partial(read_points, file))
            yield Case("fit_sensitivity", f"{size} points", partial(fit_sensitivity, *points))


def cases() -> Iterator[Case]:
    for group in (counting, exact, waveforms, verdicts, soft_decisions, measured):
        yield from group()


if __name__ == "__main__":
    for title, race in races():
        theirs = (f"{k} {race.ber(race.theirs(*v)):.2e}" for k, v in PEER_RECEIVERS.items())
        print(f"{title}: oamlink {race.ber(race.ours()):.2e}; OptiCommPy, {', '.join(theirs)}")
