"""Timing and frequency recovery and the matched filter, from a port's known symbols.

`known[time]` holds the training symbols that open a frame, and any pilots, and is 0 elsewhere: no
function here sees the data. Signals are `[receiver, time]`, and frames are periodic.
"""

import numpy as np
from scipy import fft

from oamlink.transceiver.pulses import Samples, frequencies, root_raised_cosine, rotation

_EXCERPT = 1024  # training symbols that set the fine timing
_SEGMENT = 32  # symbols over which the carrier's phase counts as constant


def synchronize(samples: Samples, known: Samples, roll_off: float) -> Samples:
    """The matched filter's output at two samples a symbol, with the symbols on the even ones."""
    samples = _two_per_symbol(samples, known.size)
    samples = np.roll(samples, -_coarse_delay(samples, known), axis=-1)
    spectrum = np.sum(np.abs(fft.fft(samples[:, ::2] * known.conj())) ** 2, axis=0)
    samples *= rotation(
        -frequencies(known.size, 1)[spectrum.argmax()] / 2 * np.arange(2 * known.size)
    )
    delay = _fine_delay(samples[:, : 2 * _EXCERPT], known[:_EXCERPT], roll_off)
    return np.asarray(fft.ifft(fft.fft(samples) * _matched(known.size, roll_off, delay)))


def _two_per_symbol(samples: Samples, symbols: int) -> Samples:
    rate = samples.shape[-1] // symbols
    if rate == 1:  # the matched filter interpolates between the samples
        return np.stack([2 * samples, 0 * samples], axis=-1).reshape(len(samples), -1)
    if rate == 2:
        return samples
    return np.asarray(fft.ifft(fft.fft(samples)[:, np.r_[:symbols, -symbols:0]]) * (2 / rate))


def _matched(symbols: int, roll_off: float, delay: float) -> Samples:
    frequency = frequencies(symbols, 2)
    return np.asarray(root_raised_cosine(frequency, roll_off) * rotation(frequency * delay))


def _coarse_delay(samples: Samples, known: Samples) -> int:
    """In samples. Products of neighbouring symbols correlate whatever the frequency offset."""
    heard = np.sum(samples * np.roll(samples, 2, axis=-1).conj(), axis=0)
    expected = np.tile(fft.fft(known * np.roll(known, 1).conj()), 2)
    return int(np.abs(fft.ifft(fft.fft(heard) * expected.conj())).argmax())


def _fine_delay(samples: Samples, training: Samples, roll_off: float) -> float:
    """In symbols: Gauss-Newton steps to the instant that leaves the least unexplained."""
    spectrum, delay = fft.fft(samples), 0.0
    slope = (2j * np.pi * frequencies(training.size, 2)).astype(np.complex64)
    for _ in range(6):
        filtered = spectrum * _matched(training.size, roll_off, delay)
        outputs = fft.ifft(np.stack([filtered, filtered * slope]))[..., ::2]
        value, change = unexplained(outputs, training)[..., _SEGMENT:-_SEGMENT]  # ends wrap round
        delay -= np.vdot(change, value).real / max(np.vdot(change, change).real, 1e-30)
    return float(delay)


def unexplained(heard: Samples, training: Samples) -> Samples:
    """What is left of `heard[..., time]` once each short segment's copy of `training` is gone."""
    parts, sent = heard.reshape(*heard.shape[:-1], -1, _SEGMENT), training.reshape(-1, _SEGMENT)
    gain = np.vecdot(sent, parts) / np.vecdot(sent, sent)
    return np.asarray((parts - gain[..., None] * sent).reshape(heard.shape))
