"""Separable Fourier transforms between two centred grids, with a phase factor on each side.

Both grids are symmetric, so the even part of a field needs only a cosine transform over half of
each axis, and the odd part a sine transform. Those matrices are real, which in all leaves a quarter
of the work of a product with the complex matrices.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from oamlink.channels.field import Complex, Floats, phasor
from oamlink.core.kernels import kernel, share
from oamlink.core.threads import one_blas_thread
from oamlink.core.workers import thread_count

_ROWS_AT_ONCE = 128  # which stay in the cache between their folding and their product
_PIECE = 2**22  # products in the least piece of work that is worth handing to another thread


@dataclass(frozen=True, eq=False)
class ChirpedFourier:
    """The matrix `after[m] exp(-i angle[m, n]) before[n]`, whose angle is odd in m and in n.

    `halves` has the cosine and the sine of the angle, for the first half of each index.
    """

    after: Complex
    halves: Floats
    before: Complex
    _kept: dict[Any, tuple[Complex, Floats, Complex]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, after: Complex, frequencies: Floats, places: Floats, before: Complex) -> Self:
        """The transform from centred `places` to centred `frequencies`, which are angular."""
        angle = np.outer(frequencies[: (after.size + 1) // 2], places[: (before.size + 1) // 2])
        return cls(after, np.array([np.cos(angle), np.sin(angle)]), before)

    @property
    def shape(self) -> tuple[int, int]:
        """That of the matrix."""
        return self.after.size, self.before.size

    @property
    def T(self) -> Self:  # as an array has it
        """The transpose."""
        return replace(self, after=self.before, halves=self.halves.mT, before=self.after)

    def conj(self) -> Self:
        """The conjugate."""
        halves = self.halves * np.array([[[1]], [[-1]]])
        return replace(self, after=self.after.conj(), halves=halves, before=self.before.conj())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Complex:
        (rows, columns), angle = self.shape, np.arctan2(self.halves[1], self.halves[0])
        angle = np.vstack([angle, -angle[: rows // 2][::-1]])
        angle = np.hstack([angle, -angle[:, : columns // 2][:, ::-1]])
        return np.asarray(self.after[:, None] * phasor(-angle) * self.before, dtype)

    def parts(self, dtype: np.dtype[Any]) -> tuple[Complex, Floats, Complex]:
        """Its three factors, in the precision of `dtype`."""
        if dtype not in self._kept:
            halves = self.halves.astype(np.finfo(dtype).dtype, order="C")
            halves[..., self.before.size // 2 :] /= 2  # a middle sample is its own mirror image
            self._kept[dtype] = self.after.astype(dtype), halves, self.before.astype(dtype)
        return self._kept[dtype]


def apply_both(along_y: ChirpedFourier, along_x: ChirpedFourier, samples: Complex) -> Complex:
    """`along_y @ samples @ along_x.T`, for `samples[..., y, x]`."""
    after_y, halves_y, before_y = along_y.parts(samples.dtype)
    after_x, halves_x, before_x = along_x.parts(samples.dtype)
    fields = np.ascontiguousarray(samples).reshape(-1, *samples.shape[-2:])
    fields.flags.writeable = False  # one compiled version, whoever owns the array
    out = np.empty((len(fields), after_y.size, after_x.size), samples.dtype)
    (_, targets, sources), real = halves_y.shape, halves_y.dtype
    threads, pieces = thread_count(), 8 * sources * halves_x[0].size / _PIECE
    # Parts are [parity in x, parity in y, real or imaginary, y, x].
    half_done = np.empty((2, 2, 2, sources, halves_x.shape[1]), real)

    def rows(source: Complex, start: int, stop: int) -> None:
        for first in range(start, stop, _ROWS_AT_ONCE):
            count = min(_ROWS_AT_ONCE, stop - first)
            folded = np.empty((2, 2, 2, count, halves_x.shape[2]), real)
            _fold(source, before_y, before_x, first, folded)
            done = folded.reshape(2, 4 * count, -1) @ halves_x.mT
            half_done[..., first : first + count, :] = done.reshape(2, 2, 2, count, -1)

    def columns(result: Complex, start: int, stop: int) -> None:
        for first in range(start, stop, _ROWS_AT_ONCE):
            part = halves_y[:, None, first : min(first + _ROWS_AT_ONCE, stop)]
            _unfold(part @ half_done, after_y, after_x, first, result)

    with one_blas_thread():  # threads of our own share the folding too
        for source, result in zip(fields, out, strict=True):
            share(partial(rows, source), sources, min(pieces, threads), threads)
            work = 4 * targets * half_done[0, 0].size / _PIECE
            share(partial(columns, result), targets, min(work, threads), threads)
    return out.reshape(*samples.shape[:-2], *out.shape[1:])


@kernel(nogil=True, fastmath={"contract"})
def _fold(source: Complex, along_y: Complex, along_x: Complex, first: int, folded: Floats) -> None:
    """Multiply by both factors, and split into the four parts that are even or odd in x and y."""
    rows, columns = source.shape
    line = np.empty(columns, source.dtype)
    for y in range(folded.shape[3]):
        above, below = first + y, rows - 1 - first - y
        top, bottom = source[above], source[below]
        for odd_y in range(2):
            upper, lower = along_y[above], -along_y[below] if odd_y else along_y[below]
            for x in range(columns):
                line[x] = (upper * top[x] + lower * bottom[x]) * along_x[x]
            even, odd = folded[0, odd_y], folded[1, odd_y]
            for x in range(folded.shape[4]):
                left, right = line[x], line[np.uint64(columns - 1 - x)]
                even[0, y, x], even[1, y, x] = left.real + right.real, left.imag + right.imag
                # A sine transform comes with a factor of -i.
                odd[0, y, x], odd[1, y, x] = left.imag - right.imag, right.real - left.real


@kernel(nogil=True, fastmath={"contract"})
def _unfold(
    folded: Floats, along_y: Complex, along_x: Complex, first: int, result: Complex
) -> None:
    """Join the four parts, and multiply by both factors."""
    rows, columns = result.shape
    lines = np.empty((2, 2 * columns), folded.dtype)
    even_y, odd_y = lines[0].view(result.dtype), lines[1].view(result.dtype)
    for y in range(folded.shape[3]):
        for parity in range(2):
            even, odd, line = folded[0, parity], folded[1, parity], lines[parity]
            for x in range(folded.shape[4]):
                line[2 * x] = even[0, y, x] + odd[0, y, x]
                line[2 * x + 1] = even[1, y, x] + odd[1, y, x]
            for x in range(columns // 2):
                mirrored = 2 * (columns - 1 - x)
                line[np.uint64(mirrored)] = even[0, y, x] - odd[0, y, x]
                line[np.uint64(mirrored + 1)] = even[1, y, x] - odd[1, y, x]
        for row, turn in ((first + y, -1j), (rows - 1 - first - y, 1j)):
            target, factor, turned = (
                result[row],
                along_y[row],
                result.dtype.type(turn * along_y[row]),
            )
            for x in range(columns):
                target[x] = (factor * even_y[x] + turned * odd_y[x]) * along_x[x]
