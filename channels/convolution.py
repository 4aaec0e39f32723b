"""Zero-padded 2-D convolution by an even kernel, fused so that the padded array never exists.

Only rows that hold light are transformed along x. Then a few columns at a time are padded,
transformed, filtered, transformed back and cropped while they sit in cache.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numba
import numpy as np
from rocket_fft import c2c

from oamlink.channels.field import Complex
from oamlink.core.workers import thread_count

# Lines transformed at once: enough to fill the vector registers, few enough to stay in cache.
_LINES = 8
# Added to each line in memory, so that neighbours of a power-of-two length share no cache set.
# It also lets the last strip of columns be as wide as the others.
_SKEW = 8
# Padded samples in the least piece of work that is worth handing to another thread.
_PIECE = 2**16


def convolve(values: Complex, quadrant: Complex, conjugate: bool) -> Complex:
    """Filter `values[..., y, x]` by the transfer function whose quadrant is `[fx, fy]`."""
    fields = np.ascontiguousarray(values).reshape(-1, *values.shape[-2:])
    fields.flags.writeable = False  # one compiled version, whoever owns the array
    out = np.empty(fields.shape, fields.dtype)
    rows, width = fields.shape[1], 2 * (len(quadrant) - 1)
    threads, pieces = thread_count(), 4 * quadrant.size / _PIECE

    def whole_fields(start: int, stop: int) -> None:
        work = np.empty((rows, width + _SKEW), fields.dtype)
        _fields(fields[start:stop], work, quadrant, conjugate, out[start:stop])

    # A thread keeps whole fields in its own cache; only those left over are split among threads.
    whole = len(fields) - (len(fields) % threads if pieces >= 2 else 0)
    _share(whole_fields, whole, whole * pieces, threads)
    for field, result in zip(fields[whole:], out[whole:], strict=True):
        work = np.empty((rows, width + _SKEW), fields.dtype)
        _share(partial(_rows_forward, field, work), _strips(rows), pieces / 2, threads)
        _share(partial(_columns, work, quadrant, conjugate), _strips(width), pieces, threads)
        _share(partial(_rows_back, work, result), _strips(rows), pieces / 2, threads)
    return out.reshape(values.shape)


def _share(task: Callable[[int, int], None], count: int, pieces: float, threads: int) -> None:
    """Run `task` over range(count) in pieces, each taken by whichever thread is free."""
    parts = min(count, max(int(pieces), 1), 8 * threads - 7)
    queue = iter([(count * n // parts, count * (n + 1) // parts) for n in range(parts)])

    def drain() -> None:
        for start, stop in queue:
            task(start, stop)

    others = [_pool(os.getpid()).submit(drain) for _ in range(min(threads, parts) - 1)]
    drain()
    for other in others:
        if not other.cancel():
            other.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads for one process: a forked child inherits its parent's pool but not its threads."""
    return ThreadPoolExecutor(os.cpu_count())


@numba.njit(cache=True, nogil=True)
def _strips(lines: int) -> int:
    return -(-lines // _LINES)


@numba.njit(cache=True, nogil=True)
def _fields(
    fields: Complex, work: Complex, quadrant: Complex, conjugate: bool, out: Complex
) -> None:
    zero = len(work) - len(work)  # not a literal, which would compile each pass a second time
    for index in range(len(fields)):
        _rows_forward(fields[index], work, zero, _strips(len(work)))
        _columns(work, quadrant, conjugate, zero, _strips(work.shape[1] - _SKEW))
        _rows_back(work, out[index], zero, _strips(len(work)))


@numba.njit(cache=True, nogil=True)
def _rows_forward(field: Complex, work: Complex, start: int, stop: int) -> None:
    axis = np.array([1])
    for first in range(start * _LINES, stop * _LINES, _LINES):
        lines = work[first : first + _LINES]
        for line in range(len(lines)):
            source, target = field[first + line], lines[line]
            for x in range(len(source)):
                target[x] = source[x]
            target[len(source) :] = 0
        c2c(lines[:, :-_SKEW], lines[:, :-_SKEW], axis, True, 1.0, 1)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _columns(work: Complex, quadrant: Complex, conjugate: bool, start: int, stop: int) -> None:
    axis = np.array([1])
    rows, width, half = len(work), work.shape[1] - _SKEW, quadrant.shape[1] - 1
    strip = np.empty((_LINES, 2 * half + _SKEW), work.dtype)
    lines = strip[:, :-_SKEW]
    for first in range(start * _LINES, stop * _LINES, _LINES):
        # Unsigned indices spare the checks for negative ones, which would stop vectorisation.
        for y in range(rows):
            for line in range(_LINES):
                strip[line, y] = work[y, np.uint64(first + line)]
        for line in range(_LINES):
            strip[line][rows:] = 0
        c2c(lines, lines, axis, True, 1.0, 1)
        for line in range(min(_LINES, width - first)):
            gain = quadrant[min(first + line, width - first - line)]
            positive, negative = strip[line], strip[line, half:]
            for y in range(half):
                positive[y] *= gain[y].conjugate() if conjugate else gain[y]
            for y in range(half):
                mirrored = gain[np.uint64(half - y)]
                negative[y] *= mirrored.conjugate() if conjugate else mirrored
        c2c(lines, lines, axis, False, 1.0 / (2 * half * width), 1)
        for y in range(rows):
            for line in range(_LINES):
                work[y, np.uint64(first + line)] = strip[line, y]


@numba.njit(cache=True, nogil=True)
def _rows_back(work: Complex, out: Complex, start: int, stop: int) -> None:
    axis = np.array([1])
    for first in range(start * _LINES, stop * _LINES, _LINES):
        lines = work[first : first + _LINES]
        c2c(lines[:, :-_SKEW], lines[:, :-_SKEW], axis, False, 1.0, 1)
        for line in range(len(lines)):
            source, target = lines[line], out[first + line]
            for x in range(len(target)):
                target[x] = source[x]
