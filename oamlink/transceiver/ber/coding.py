"""Decoding with scikit-commpy's rate-1/2 convolutional code of constraint length 7."""

from collections.abc import Iterator
from functools import cache
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oamlink.core.kernels import kernel
from oamlink.transceiver.settings.ber import CountEngine
from oamlink.transceiver.symbols.mimo import Decisions
from oamlink.transceiver.symbols.modem import Complexes, Floats, Integers, Modem

_MEMORY = 6
MESSAGE_BITS = 1020  # with its tail, a codeword fills whole symbols of every format
CODEWORD_BITS = 2 * (MESSAGE_BITS + _MEMORY)


@cache
def trellis() -> Any:
    """Build the code with the octal generators 133 and 171, whose top bit is the newest input."""
    from commpy.channelcoding.convcode import Trellis

    # commpy's default order reads each generator backwards, which gives the code (155, 117).
    return Trellis(np.array([_MEMORY]), np.array([[0o133, 0o171]]), polynomial_format="Matlab")


def encode(message: Integers) -> Integers:
    """Encode a message as a codeword that ends in the zero state."""
    from commpy.channelcoding.convcode import conv_encode

    return np.asarray(conv_encode(message, trellis()), dtype=np.int64)


def decode(ratios: Floats, engine: CountEngine = "fast") -> Integers:
    """Find the likeliest message, from ln P(1)/P(0) of each bit of its codeword."""
    from commpy.channelcoding.convcode import viterbi_decode

    code = trellis()
    if engine == "commpy":
        # Certain zeros tell it the final state; its default traceback would be too short.
        ended = np.r_[ratios, np.full(4 * _MEMORY, -100.0)]
        bits = viterbi_decode(ended, code, ended.size // 2, decoding_type="soft")
    else:
        bits = _viterbi(np.ascontiguousarray(ratios), code.next_state_table, code.output_table)
    return np.asarray(bits[: ratios.size // 2 - _MEMORY], dtype=np.int64)


@kernel()
def _viterbi(ratios: Floats, following: Integers, outputs: Integers) -> Integers:
    steps, states = ratios.size // 2, len(following)
    came_by = np.empty((steps, states), np.int64)  # twice the state before, plus the bit
    scores, ahead = np.full(states, -1e300), np.empty(states)
    scores[0] = 0
    for step in range(steps):
        ahead[:] = -np.inf
        for state in range(states):
            for bit in range(2):
                pair, to = outputs[state, bit], following[state, bit]
                score = scores[state] + (pair >> 1) * ratios[2 * step]
                score += (pair & 1) * ratios[2 * step + 1]
                better = score > ahead[to]
                came_by[step, to] = 2 * state + bit if better else came_by[step, to]
                ahead[to] = max(score, ahead[to])
        scores, ahead = ahead, scores
    bits, state = np.empty(steps, np.int64), 0
    for step in range(steps - 1, -1, -1):
        state, bits[step] = divmod(came_by[step, state], 2)
    return bits


@cache
def _codeword() -> tuple[Integers, Integers, Integers]:
    """Draw a message, its codeword and an interleaver. One serves, as the code is linear."""
    rng = np.random.default_rng(0)
    message = rng.integers(2, size=MESSAGE_BITS)
    word = encode(message)
    return message, word, rng.permutation(word.size)


def soft_errors(
    received: Complexes, sent: NDArray[Any], modem: Modem, variance: ArrayLike
) -> Floats:
    """Compute ln P(wrong)/P(right) of the bits `sent[port, bit]`, from the received symbols.

    Differential coding gives the decoder only hard bits, as +1 and -1.
    """
    if modem.differential:
        ratios = 2.0 * modem.demodulate(received) - 1
    else:
        ratios = modem.log_likelihoods(received, variance).reshape(sent.shape)
    return np.asarray(ratios * (1 - 2.0 * sent))


def codewords(decisions: Decisions, rng: np.random.Generator) -> Iterator[Floats]:
    """Yield the `soft_errors` of endless codewords, each through the next realisation."""
    modem, (realizations, ports) = decisions.modem, decisions.noise.shape
    for index in cycle(range(realizations)):
        fade, sent = decisions[index], rng.integers(2, size=(ports, CODEWORD_BITS))
        received = fade.receive(modem.modulate(sent), rng)
        yield soft_errors(received, sent, modem, (fade.noise + fade.interference)[:, None])


def coded_errors(codewords: Iterator[Floats], bits: int, engine: CountEngine) -> Integers:
    """Count each port's wrong bits, after decoding, among `bits` message bits.

    `codewords` gives the `soft_errors` of random bits. Those stand for a scrambled and interleaved
    codeword, since a fresh scrambler turns any codeword into random bits.
    """
    message, word, interleaver = _codeword()
    errors = []
    for start, soft in zip(range(0, bits, MESSAGE_BITS), codewords, strict=False):
        decoded = np.array([decode(port[interleaver] * (1 - 2 * word), engine) for port in soft])
        errors.append(np.sum((decoded != message)[:, : bits - start], axis=1))
    return np.asarray(np.sum(errors, axis=0))
