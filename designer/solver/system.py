"""One atom's linear system at every wavelength, and its solution."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from oamlink.designer.cell.geometry import Real
from oamlink.designer.solver.heights import Index
from oamlink.designer.solver.stack import Complex, Matrix

Solved = tuple[Complex, Real]  # [w, open field, polarisation] and [w, polarisation]
_SMALL = 600  # unknowns: below this, one wavelength is as quick to solve directly
_NEW_VECTORS = 8
_MOST_ROUNDS = 30


def times(left: Matrix, right: Matrix) -> Matrix:
    """The product left @ right, without making a real `left` complex."""
    if np.iscomplexobj(left):
        return np.asarray(left @ right)
    return np.asarray((left @ np.ascontiguousarray(right).view(left.dtype)).view(right.dtype))


@dataclass(frozen=True, eq=False)
class Term:
    """Part of the far harmonics' matrix: a sum over r of Kronecker products.

    Between the unknowns (test, c) of `rows` and (source, c') of `columns`, it is
    moments[source, test, r] weights[node, r, c, c'] at each node of the wavelength axis.
    """

    rows: slice
    columns: slice
    moments: Matrix
    weights: Matrix

    def write(self, matrix: Matrix, spread: Real) -> None:
        """Fill its part of the matrix at the wavelength whose share of each node is `spread`."""
        (sources, tests, _), (_, _, rows, columns) = self.moments.shape, self.weights.shape
        weights = np.einsum("n,nrcd->crd", spread, self.weights).astype(matrix.dtype, order="C")
        block = matrix[self.rows, self.columns].reshape(tests, rows, sources, columns)
        if np.isrealobj(self.moments):
            weights, block = (both.view(self.moments.dtype) for both in (weights, block))
        np.matmul(self.moments.swapaxes(0, 1)[:, None], weights, out=block)

    def apply(self, vectors: Matrix) -> Matrix:
        """[node, row, vector], without ever forming the matrices."""
        (sources, tests, _), nodes = self.moments.shape, len(self.weights)
        summed = times(
            self.moments.reshape(sources, -1).T, vectors[self.columns].reshape(sources, -1)
        )
        weights = self.weights.swapaxes(1, 2).reshape(nodes * self.weights.shape[2], -1)
        images = weights @ summed.reshape(tests, -1, vectors.shape[1])
        return images.reshape(tests, nodes, -1).swapaxes(0, 1).reshape(nodes, -1, vectors.shape[1])


@dataclass(frozen=True, eq=False)
class AtomSystem:
    """A[w] x = outlet^H drive[w], where the matrix is, at wavelength w,

        sum of spread[w, node] far[node]  +  spectra^H near[w] spectra
        +  sum of diagonal[w, tier] over the unknowns of each tier  +  outlet^H radiation[w] outlet.

    The last term holds the harmonics that carry power away. The matrix is symmetric, unless
    `spectra` is complex: that takes both oblique light and an atom without mirror planes.
    """

    spread: Real  # [w, node]
    far: list[Term]
    spectra: Matrix  # [harmonic, field, n]
    near: Matrix  # [w, harmonic, field, field]
    diagonal: Matrix  # [w, tier]
    in_tier: Real  # [tier, n]
    overlaps: Real | None  # [tier, n, n]: added to those, where the unknowns are not orthonormal
    outlet: Matrix  # [open field, n]
    radiation: Complex  # [w, open field, open field]

    @property
    def size(self) -> int:
        return int(self.outlet.shape[1])

    @property
    def is_symmetric(self) -> bool:
        return np.isrealobj(self.spectra)

    def at(self, chosen: Index | slice) -> Self:
        """The same system at some of its wavelengths."""
        return replace(
            self,
            spread=self.spread[chosen],
            near=self.near[chosen],
            diagonal=self.diagonal[chosen],
            radiation=self.radiation[chosen],
        )

    def matrix(self, w: int) -> Complex:
        """The whole of A[w]."""
        return np.asarray(self.closed(w) + self.outlet.conj().T @ self.radiation[w] @ self.outlet)

    def solve(self, drive: Complex, tolerance: float) -> Solved:
        """outlet @ x and the squared norm of x; drive^T outlet x is good to about `tolerance`."""
        costly = len(self.spread) > 1 or self.size > _SMALL
        if costly and self.is_symmetric and (found := self._reduced(drive, tolerance)) is not None:
            return found
        # Leaving the radiation for last keeps a lossless system real.
        answers = [self._response(self.closed(w)) for w in range(len(self.spread))]
        response, vectors = (np.stack(part) for part in zip(*answers, strict=True))
        sources = np.linalg.solve(np.eye(len(self.outlet)) + self.radiation @ response, drive)
        return response @ sources, np.sum(np.abs(vectors @ sources) ** 2, axis=1)

    def _response(self, matrix: Matrix) -> tuple[Matrix, Matrix]:
        """The product outlet @ x, and x itself, where matrix @ x = outlet^H."""
        if not self.is_symmetric:
            exact = np.linalg.solve(matrix, self.outlet.conj().T)
            return self.outlet @ exact, exact
        rough = _rough_inverse(_single(matrix))(self.outlet.T).astype(matrix.dtype)
        # In this form the error of single precision enters only as its square.
        seen = self.outlet @ rough
        return seen + seen.T - rough.T @ (matrix @ rough), rough

    def closed(self, w: int, precision: Callable[[Matrix], Matrix] = np.asarray) -> Matrix:
        """A[w] without the radiation, from factors that `precision` may round."""
        flat = precision(self.spectra.reshape(-1, self.size))
        near = precision((self.near[w] @ self.spectra).reshape(-1, self.size))
        matrix = np.empty((self.size, self.size), near.dtype)
        for term in self.far:
            replace(term, moments=precision(term.moments)).write(matrix, self.spread[w])
        matrix += times(flat.conj().T, near)
        matrix.flat[:: self.size + 1] += self.diagonal[w] @ self.in_tier
        if self.overlaps is not None:
            matrix += np.tensordot(self.diagonal[w], self.overlaps, 1)
        return matrix

    def _images(self, vectors: Matrix) -> Matrix:
        """What each node's far matrix, and then each tier's diagonal, makes of the vectors."""
        far = np.zeros((self.spread.shape[1], *vectors.shape), vectors.dtype)
        for term in self.far:
            far[:, term.rows] += term.apply(vectors)
        own = self.in_tier[..., None] * vectors
        if self.overlaps is not None:
            own += times(self.overlaps, vectors)
        return np.concatenate([far, own])

    def _reduced(self, drive: Complex, tolerance: float) -> Solved | None:
        """Galerkin's method in one small space for all wavelengths, or None if that stalls.

        The space grows by the largest residuals, preconditioned with one factorisation in mid
        band. The system is symmetric, so the error is of second order in the residual.
        """
        precondition = _rough_inverse(self.closed(len(self.spread) // 2, _single))
        space, images = np.zeros((self.size, 0), self.near.dtype), []
        fresh = precondition(self.outlet.T)
        for _ in range(_MOST_ROUNDS):
            fresh = _orthonormal(fresh, space)
            space = np.concatenate([space, fresh], axis=1)
            images.append(self._images(fresh))
            solved, residual = self._galerkin(space, np.concatenate(images, axis=2), drive)
            if not np.iscomplexobj(space):
                residual = residual.view(float)
            strength, mixes = np.linalg.eigh(residual.conj().T @ residual)
            mixes = mixes[:, strength > 1e-6 * strength[-1]][:, -_NEW_VECTORS:]
            worst = residual @ mixes
            fresh = precondition(worst)
            errors = np.linalg.norm(worst, axis=0) * np.linalg.norm(fresh, axis=0)
            if np.max(np.abs(mixes) ** 2 @ errors, initial=0) < tolerance:
                return solved
            if space.shape[1] + _NEW_VECTORS > self.size // 2:
                break
        return None

    def _galerkin(self, space: Matrix, images: Matrix, drive: Complex) -> tuple[Solved, Complex]:
        """The result of `solve` within a space, and the residuals [n, w x polarisation]."""
        count, flat = space.shape[1], self.spectra.reshape(-1, self.size)
        seen, outlet = times(flat, space), times(self.outlet, space)
        near = self.near @ seen.reshape(*self.spectra.shape[:2], count)
        near = near.reshape(len(near), -1, count)
        spread = np.concatenate([self.spread, self.diagonal], axis=1)
        far = times(spread, (space.T @ images).reshape(len(images), -1))
        matrix = far.reshape(-1, count, count) + seen.T @ near + outlet.T @ self.radiation @ outlet
        weights = np.linalg.solve(matrix, outlet.T @ drive)
        current = outlet @ weights

        def columns(values: Complex) -> Complex:
            return np.moveaxis(values, 0, -2).reshape(
                *values.shape[1:-1], len(drive) * drive.shape[-1]
            )

        residual = times(flat.T, columns(near @ weights))
        residual += times(images, columns(spread[..., None, None] * weights[:, None])).sum(axis=0)
        residual += times(self.outlet.T, columns(self.radiation @ current - drive))
        return (current, np.sum(np.abs(weights) ** 2, axis=1)), residual


def _single(values: Matrix) -> Matrix:
    return values.astype("c8" if np.iscomplexobj(values) else "f4")


def _rough_inverse(single: Matrix) -> Callable[[Matrix], Matrix]:
    """Factorises in place. The matrix is symmetric, so its transpose is it in LAPACK's order."""
    factors = lu_factor(single.T, overwrite_a=True, check_finite=False)
    return lambda right: lu_solve(factors, right.astype(single.dtype), check_finite=False)


def _orthonormal(fresh: Matrix, space: Matrix) -> Matrix:
    for _ in range(2):  # twice is enough to undo rounding
        fresh = np.linalg.qr(fresh - space @ (space.conj().T @ fresh))[0]
    return fresh
