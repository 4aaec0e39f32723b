"""Zero-padded 2-D convolution by an even kernel, fused so that the padded array never exists.

Only rows that hold light are transformed along x. Then a few columns at a time are padded,
transformed, filtered, transformed back and cropped while they sit in cache.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numba
import numpy as np
from rocket_fft import c2c

from oamlink.channels.field import Complex
from oamlink.core.workers import thread_count

# Lines transformed at once: enough to fill the vector registers, few enough to stay in cache.
_LINES = 8
# Added to each line in memory, so that neighbours of a power-of-two length share no cache set.
_SKEW = 4
# Padded samples below which starting a thread costs more than it saves.
_THREADED = 2**17


def convolve(values: Complex, quadrant: Complex, conjugate: bool) -> Complex:
    """Filter `values[..., y, x]` by the transfer function whose quadrant is `[fx, fy]`."""
    fields = np.ascontiguousarray(values).reshape(-1, *values.shape[-2:])
    fields.flags.writeable = False  # one compiled version, whoever owns the array
    out = np.empty(fields.shape, fields.dtype)
    threads = thread_count() if 4 * quadrant.size * len(fields) >= _THREADED else 1
    whole = len(fields) - len(fields) % threads
    with ThreadPoolExecutor(threads) as pool:

        def share(count: int, task: Callable[[int, int], None]) -> None:
            edges = [count * part // threads for part in range(threads + 1)]
            others = [pool.submit(task, *edges[part : part + 2]) for part in range(1, threads)]
            task(0, edges[1])
            for other in others:
                other.result()

        def each_alone(start: int, stop: int) -> None:
            _fields(
                fields[start:stop],
                _workspace(fields, quadrant),
                quadrant,
                conjugate,
                out[start:stop],
            )

        if whole:
            share(whole, each_alone)
        for field, result in zip(fields[whole:], out[whole:], strict=True):
            work = _workspace(fields, quadrant)
            share(len(field), partial(_rows_forward, field, work))
            share(work.shape[1] - _SKEW, partial(_columns, work, quadrant, conjugate))
            share(len(field), partial(_rows_back, work, result))
    return out.reshape(values.shape)


def _workspace(fields: Complex, quadrant: Complex) -> Complex:
    return np.empty((fields.shape[1], 2 * (len(quadrant) - 1) + _SKEW), fields.dtype)


@numba.njit(cache=True, nogil=True)
def _fields(
    fields: Complex, work: Complex, quadrant: Complex, conjugate: bool, out: Complex
) -> None:
    start = np.int64(0)
    for index in range(len(fields)):
        _rows_forward(fields[index], work, start, len(work))
        _columns(work, quadrant, conjugate, start, work.shape[1] - _SKEW)
        _rows_back(work, out[index], start, len(work))


@numba.njit(cache=True, nogil=True)
def _rows_forward(field: Complex, work: Complex, start: int, stop: int) -> None:
    axis = np.array([1])
    width = work.shape[1] - _SKEW
    for first in range(start, stop, 2 * _LINES):
        last = min(first + 2 * _LINES, stop)
        c2c(field[first:last], work[first:last, :width], axis, True, 1.0, 1)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _columns(work: Complex, quadrant: Complex, conjugate: bool, start: int, stop: int) -> None:
    axis = np.array([1])
    rows, width, half = len(work), work.shape[1] - _SKEW, quadrant.shape[1] - 1
    strip = np.empty((_LINES, 2 * half + _SKEW), work.dtype)
    for first in range(start, stop, _LINES):
        count = min(_LINES, stop - first)
        lines = strip[:count, : 2 * half]
        for y in range(rows):
            for line in range(count):
                strip[line, y] = work[y, first + line]
        for line in range(count):
            for y in range(rows, 2 * half):
                strip[line, y] = 0
        c2c(lines, lines, axis, True, 1.0, 1)
        for line in range(count):
            gain = quadrant[min(first + line, width - first - line)]
            spectrum = strip[line]
            for y in range(half + 1):
                spectrum[y] *= gain[y].conjugate() if conjugate else gain[y]
            for y in range(1, half):
                spectrum[2 * half - y] *= gain[y].conjugate() if conjugate else gain[y]
        c2c(lines, lines, axis, False, 1.0 / (2 * half * width), 1)
        for y in range(rows):
            for line in range(count):
                work[y, first + line] = strip[line, y]


@numba.njit(cache=True, nogil=True)
def _rows_back(work: Complex, out: Complex, start: int, stop: int) -> None:
    axis = np.array([1])
    width = work.shape[1] - _SKEW
    for first in range(start, stop, 2 * _LINES):
        last = min(first + 2 * _LINES, stop)
        lines = work[first:last, :width]
        c2c(lines, lines, axis, False, 1.0, 1)
        for y in range(first, last):
            for x in range(out.shape[1]):
                out[y, x] = work[y, x]
