"""The bench's lens, what an aperture can carry, and the fastest lens that the model holds."""

import math
from itertools import count, takewhile

import numpy as np
from numpy.typing import NDArray
from scipy import special

from oamlink.core.errors import InputError
from oamlink.core.units import show

TELESCOPE_KEYS = ("telescope", "receiver_telescope")
BENCH_FOCAL_LENGTH, BENCH_DIAMETER = 0.2, 0.0254
BENCH_RADII = 6.435  # the bench's aperture has this many times the radius of its beam
BENCH_ANGLE = BENCH_DIAMETER / BENCH_FOCAL_LENGTH
# At the rim of an f/3 lens, the sine and the tangent of a ray's angle differ by 1.4%.
LEAST_F_NUMBER = 3
MAX_APERTURE_MODES = 10_000  # whose transmissions take several seconds
_FAINTEST = 1e-9


def filling_radius(diameter: float, order: float) -> float:
    """The Gaussian radius at which a vortex of this `order` takes most from a far wider one.

    By reciprocity it is also the brightest far away. The line in the order fits the optimum.
    """
    return diameter / 2 / math.sqrt(1.256 + 0.53 * order)


def aperture_modes(first: float, second: float, wavelength: float, distance: float) -> float:
    """About how many spatial modes of each polarisation two apertures can exchange.

    It is the product of their areas over (wavelength x distance)^2, given their diameters, and is
    the sum of the powers that all their modes deliver. Under 1, a single mode brings that share.

    >>> round(aperture_modes(0.1, 0.1, 1.55e-6, 1e3), 1)
    25.7
    """
    if not distance:
        return math.inf
    across = math.pi * first * second / (4 * wavelength) / distance
    return across * across  # which goes to infinity where a power would raise an error


def aperture_transmissions(aperture_modes: float) -> list[NDArray[np.float64]]:
    """The share of its power that each of the best modes takes from one round aperture to another.

    These are the squared singular values of the step between them, in vacuum and for paraxial
    light. The modes are Slepian's, the singular functions of a Hankel transform. No beam does
    better than the first, and no n orthogonal beams do better in sum than the first n.

    Parameters
    ----------
    aperture_modes : float
        The product of the two areas over (wavelength x distance)^2, which is the sum of all shares.

    Returns
    -------
    list of ndarray
        For each charge from 0 up, its shares `[radial order]`, largest first. Each charge but 0
        stands for its opposite too. Shares under 1e-9 of the best are left out.

    Examples
    --------
    >>> from oamlink.channels import aperture_transmissions
    >>> [round(float(shares[0]), 3) for shares in aperture_transmissions(4.0)[:3]]
    [0.975, 0.785, 0.403]
    """
    if not 0 < aperture_modes <= MAX_APERTURE_MODES:
        raise InputError(
            f"{aperture_modes:.3g} modes will not do: give more than 0, and at most "
            f"{MAX_APERTURE_MODES:,}"
        )
    return _by_charge(aperture_modes, _FAINTEST)


def carried_modes(aperture_modes: float) -> tuple[int, int]:
    """How many spatial modes two round apertures carry, and the highest charge among them.

    A mode counts if it delivers at least half the power that the best one does.

    >>> carried_modes(0.01), carried_modes(25.0)
    ((1, 0), (23, 6))
    """
    counts = [len(shares) for shares in _by_charge(aperture_modes, 0.5)]
    return 2 * sum(counts) - counts[0], len(counts) - 1


def _by_charge(aperture_modes: float, least: float) -> list[NDArray[np.float64]]:
    """Each charge's transmissions, down to the share `least` of the best of all."""
    product = 2 * math.sqrt(aperture_modes)
    nodes, weights = special.roots_sh_legendre(math.ceil(product) + 8)
    scale = product * np.sqrt(np.outer(nodes * weights, nodes * weights))
    arguments = np.tril(product * np.outer(nodes, nodes))  # `eigvalsh` reads only this half

    def powers(charge: int) -> NDArray[np.float64]:
        kernel = scale * special.jv(charge, arguments)
        return np.sort(np.linalg.eigvalsh(kernel) ** 2)[::-1]

    least *= powers(0)[0]
    return list(takewhile(len, (shares[shares >= least] for shares in map(powers, count()))))


def is_too_fast(diameter: float, standoff: float) -> bool:
    """Whether a lens is past the paraxial limit, by more than sizes of three digits may be."""
    return LEAST_F_NUMBER * diameter > 1.005 * standoff


def check_paraxial(key: str, diameter: float, standoff: float) -> None:
    """Refuse a lens that is too wide, `standoff` from its surface, for paraxial optics."""
    if is_too_fast(diameter, standoff):
        sizes = (diameter, standoff, standoff / LEAST_F_NUMBER, LEAST_F_NUMBER * diameter)
        wide, near, widest, shortest = (show(size, "length", 3) for size in sizes)
        raise InputError(
            f"a lens {wide} across and {near} from its metasurface works at "
            f"f/{standoff / diameter:.3g}, and the paraxial model holds from f/{LEAST_F_NUMBER}: "
            f"lower {key}.diameter to {widest}, or raise {key}.focal_length to {shortest}"
        )
