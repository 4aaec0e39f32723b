"""What the solver and the optical train make of a design on other apertures and in unseen draws."""

from contextlib import suppress

import numpy as np
import xarray as xr

from oamlink.channels.coupling import crosstalk_db, loss_db
from oamlink.channels.field import Floats
from oamlink.channels.multiplexer.lens_need import need_of_ports
from oamlink.channels.settings import Optics
from oamlink.channels.sizing.need import Light
from oamlink.channels.train.results import coupling_of
from oamlink.core.cache import cached
from oamlink.core.errors import InputError
from oamlink.core.variables import Variables, dataset_of, variables_of
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.assembly.tolerance import assembly_tolerance
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.optimize.settings import Tolerance
from oamlink.designer.production.ends import (
    Draws,
    Ends,
    Fabricated,
    Production,
    couple_draws,
)
from oamlink.designer.surface.metasurface import Metasurface

APERTURES = (0.5, 0.63, 0.8, 1.0, 1.25, 1.6, 2.0)  # of the scenario's
# Of the band's width: both edges, and none of the wavelengths that the optimiser sees.
_WAVELENGTHS = (-0.5, -0.3, -0.1, 0.1, 0.3, 0.5)
_STREAM = 0x7E57


def assess(
    surface: Metasurface,
    optics: Optics,
    tolerance: Tolerance,
    seed: int = 1,
    workers: Workers | int | None = SERIAL,
    model: str = "auto",
) -> xr.Dataset:
    """Try a design behind lenses of other sizes, and with errors that it was not designed on.

    Parameters
    ----------
    surface : Metasurface
        The device at both ends.
    optics : Optics
        The telescopes. Only the distance is taken from the path.
    tolerance : Tolerance
        The band, and the standard deviations of size, tilt and offset, from which links are drawn.
    seed : int
        Equal seeds give every design the same draws.
    workers : Workers or int
        The processes among which the draws are shared.
    model : {"auto", "full-wave", "sampled", "local"}
        How the atoms are judged, as for the key `metasurface.model`.

    Returns
    -------
    xarray.Dataset
        The worst port's loss and crosstalk in dB, by `aperture` (over that of `optics`) and, if
        the tolerance gives anything, by `draw`. Several surfaces add their `assembly_tolerance`.

    Examples
    --------
    >>> from oamlink.channels import Optics, Port
    >>> from oamlink.designer import MetasurfaceSettings, Tolerance, assess, design
    >>> surface = design("ideal", MetasurfaceSettings(), [Port(charge=1)], Optics())
    >>> losses = assess(surface, Optics(), Tolerance())["aperture_loss_db"]
    >>> bool(losses.sel(aperture=0.5) > losses.sel(aperture=2.0))
    True
    """
    light: Light = "grating" if surface.planes == 1 else "shaped"
    sized = optics.fitted(need_of_ports(surface.ports, surface.waist, surface.wavelength, light))
    made = Production(
        Fabricated(surface.as_intended, model),
        surface.wavelength,
        Fabrication(),
        seed,
        Workers.of(workers),
    )
    return dataset_of(assess_link(Ends(made, made), sized.seeded(seed), tolerance))


def assess_link(
    ends: Ends, optics: Optics, tolerance: Tolerance, is_direct: bool = False
) -> Variables:
    """`assess` for any two ends, whose `optics` have their sizes.

    The wavelength of any design at the transmitter is the middle of the band.
    """
    product = ends.near.product
    surface = product.surface if isinstance(product, Fabricated) else None
    wavelength = surface.wavelength if surface else optics.wavelength
    optics = optics.aligned(optics.path.length, wavelength)
    found = _over_apertures(
        ends.under(wavelength=wavelength, errors=ends.near.errors.intended), optics, is_direct
    )
    if surface and surface.planes > 1:
        found |= variables_of(assembly_tolerance(surface.as_intended, optics, ends.near.workers))
    return (
        found | _unseen_draws(ends, optics, tolerance, is_direct)
        if tolerance.is_given and tolerance.draws
        else found
    )


def _unseen_draws(ends: Ends, optics: Optics, tolerance: Tolerance, is_direct: bool) -> Variables:
    nodes = _WAVELENGTHS if tolerance.band else (0.0,) * len(_WAVELENGTHS)
    wavelengths = optics.wavelength + tolerance.band * np.array(nodes)
    shares = np.array_split(np.arange(tolerance.draws), len(nodes))
    spreads = {"size_bias_sigma": tolerance.size_bias, "size_sigma": tolerance.size_sigma}
    errors = ends.near.errors.intended.model_copy(update=spreads)
    sigmas = {key + y: getattr(tolerance, key) for key in ("tilt", "offset") for y in ("", "_y")}
    items = [
        (
            ends.under(wavelength=wavelength, errors=errors),
            optics.at_wavelength(wavelength),
            Draws(_STREAM, ends.near.seed, numbers.tolist(), sigmas),
            is_direct,
        )
        for wavelength, numbers in zip(wavelengths.tolist(), shares, strict=True)
        if numbers.size
    ]
    try:
        parts = ends.near.workers.map(couple_draws, items, "Unseen draws")
        losses, leaks = np.hstack([_worst_ports(part) for part in parts])
    except InputError:  # a design that was not made for it may lie at the edge of its cell's data
        losses, leaks = np.full((2, tolerance.draws), np.nan)
    return {
        "draw": np.arange(tolerance.draws),
        "draw_wavelength": ("draw", np.repeat(wavelengths, [len(share) for share in shares])),
        "draw_loss_db": ("draw", losses),
        "draw_crosstalk_db": ("draw", leaks),
    }


@cached
def _over_apertures(ends: Ends, optics: Optics, is_direct: bool) -> Variables:
    scopes = {key: getattr(optics, key) for key in ("telescope", "receiver_telescope")}
    losses, leaks = np.full((2, len(APERTURES)), np.nan)
    for index, scale in enumerate(APERTURES):
        sizes = {f"{key}.diameter": f"{scale * s.diameter!r} m" for key, s in scopes.items() if s}
        with suppress(InputError):  # a lens past the grid's limits leaves a gap in the curve
            link = ends.coupled(optics.replace(sizes), is_direct)
            losses[index], leaks[index] = _worst_ports(link)[:, 0]
    return {
        "aperture": np.array(APERTURES),
        "aperture_loss_db": ("aperture", losses),
        "aperture_crosstalk_db": ("aperture", leaks),
    }


def _worst_ports(link: Variables) -> Floats:
    """The worst loss and the worst crosstalk in dB, as `[2, realization]`."""
    h = np.sqrt(coupling_of(link).paired_power)
    return np.array([loss_db(h).max(axis=1), crosstalk_db(h).max(axis=1)])
