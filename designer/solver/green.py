"""The Green's function of the layers for each Floquet harmonic, integrated over the height.

Lengths are in periods, and kappa is the wavenumber of a harmonic along the surface.
"""

import numpy as np
import scipy

from oamlink.designer.cell.geometry import Real
from oamlink.designer.solver.heights import HeightBasis
from oamlink.designer.solver.stack import Complex, LayerStack, Matrix, decay

UU, VV, UZ, ZZ = range(4)
STEP = 2 * np.pi  # between the harmonics of a square lattice
LAST_KAPPA = 1e6
_MOST_NEAR = 8 * STEP


def kernel(stack: LayerStack, heights: HeightBasis, kappa: Matrix, slope: float = 0.0) -> Complex:
    """k0^2 G as [wavelength, kappa, (uu, vv, uz, zz), c, c'], with u along the harmonic.

    The z unknowns carry a factor i, so that zu is uz transposed and the system is symmetric.

    With a `slope`, it is between charges that move along u by so much for each unit of height.
    The far harmonics of an atom come from its walls, which slope one way on each side of it, so
    this is the mean for both signs.
    """
    gamma = decay(1.0, stack.k0, kappa)
    rates = [gamma + sign * 1j * kappa * slope for sign in ((1, -1) if slope else (0,))]
    found = [(rate / gamma, *heights.integrals(rate)) for rate in rates]
    gamma, r_s, r_p = (a[..., None, None] for a in (gamma, *stack.reflection(kappa)))
    k0, along, parts = stack.k0[..., None, None], kappa[:, None, None], []
    for (ratio, upward, profile), (other, _, mirrored) in zip(found, found[::-1], strict=True):
        ratio, other = ratio[..., None, None], other[..., None, None]
        direct, image = upward + upward.mT, profile[..., :, None] * mirrored[..., None, :]
        uu = gamma / 2 * (r_p * image - direct)
        vv = k0**2 / (2 * gamma) * (direct + r_s * image)
        uz = along / 2 * (ratio * (upward - upward.mT) + other * r_p * image)
        zz = ((ratio * gamma) ** 2 + k0**2) * direct + along**2 * ratio * other * r_p * image
        parts.append(np.stack([uu, vv, uz, zz / (2 * gamma) - np.eye(heights.z_count)], axis=2))
    return np.asarray(sum(parts) / len(parts))


def as_matrices(parts: Matrix) -> Matrix:
    """The result of `kernel` as [wavelength, kappa, (u, v, z) x c, (u, v, z) x c']."""
    uu, vv, uz, zz = np.moveaxis(parts, 2, 0)
    none = np.zeros_like(uu)
    return np.block([[uu, none, uz], [none, vv, none], [uz.mT, none, zz]])


def real_if_lossless(values: Matrix, tolerance: float = 1e-8) -> Matrix:
    """The same values, as real numbers if their imaginary parts are negligible."""
    return values.real.copy() if np.abs(values.imag).max() < tolerance else values


def near_limit(stack: LayerStack) -> float:
    """The kappa past which no layer guides a wave, so that the kernel is smooth."""
    index = np.sqrt(np.maximum(stack.eps.real, 1)).max(axis=0)
    fastest = float((index * stack.k0).max())
    # Plasmons of thin films and gaps are slower than light in any layer: r_p peaks at each.
    kappa = np.geomspace(fastest, max(_MOST_NEAR, 2 * fastest), 60)
    size = np.abs(stack.reflection(kappa)[1])
    middle = size[:, 1:-1]
    peaks = ((middle > size[:, :-2]) & (middle > size[:, 2:]) & (middle > 1.2)).any(axis=0)
    return max(1.5 * STEP, 1.5 * float(kappa[1:-1][peaks].max(initial=fastest)))


class FarKernel:
    """The kernel for kappa past `cut`, as a few functions of kappa times a few of wavelength.

    kernel[w, kappa] = sum over node, r of spread[w, node] radial(kappa)[r] weights[node, r].
    """

    def __init__(
        self, stack: LayerStack, heights: HeightBasis, cut: float, tolerance: float, slope: float
    ) -> None:
        self.cut = cut
        samples = np.arange(float(self._stretch(cut)), np.log(LAST_KAPPA) + 0.3, 0.25)
        table = kernel(stack, heights, np.exp(samples) + cut / 2, slope)
        self.spread, table = _compress(real_if_lossless(table), tolerance)
        radial, weights = _compress(table.swapaxes(0, 1), tolerance / 10)
        self.weights = weights.swapaxes(0, 1)
        self._radial = scipy.interpolate.make_interp_spline(samples, radial, k=5)

    def radial(self, kappa: Real) -> Real:
        """The functions of kappa, [..., r]."""
        return np.asarray(self._radial(self._stretch(np.clip(kappa, self.cut, LAST_KAPPA))))

    def _stretch(self, kappa: Real | float) -> Real:
        return np.asarray(np.log(kappa - self.cut / 2))


def _compress(table: Matrix, tolerance: float) -> tuple[Real, Matrix]:
    """The fewest real columns, and their coefficients, that give the first axis of `table`."""
    rows = np.ascontiguousarray(table).reshape(len(table), -1).view(float)
    columns = np.linalg.svd(np.transpose(np.linalg.qr(rows.T, "r")), full_matrices=False)[0]
    coefficients = columns.T @ rows
    errors = np.abs(coefficients).max(axis=1) * np.abs(columns).max(axis=0)
    rank = 1 + np.flatnonzero(errors > tolerance).max(initial=0)
    return columns[:, :rank], coefficients[:rank].view(table.dtype).reshape(rank, *table.shape[1:])
