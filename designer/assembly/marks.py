"""Where the surfaces of an assembly lie in its layout, and the marks by which it is aligned."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from oamlink.designer.cell.geometry import Points, Real
from oamlink.designer.export_settings import ExportSettings
from oamlink.designer.surface.metasurface import Metasurface

_ARM, _LINE, _PLAY = 20e-6, 2e-6, 0.5e-6  # of a cross: half its size, its lines, room round it
_CLEAR = 50e-6  # from the edge of the atoms to the centre of a mark
_CORNERS = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])


def centres(surface: Metasurface) -> Real:
    """The x of each plane's centre in the whole layout, whose own centre is the origin."""
    return surface.assembled.stride * (np.arange(surface.planes) - (surface.planes - 1) / 2)


def marks(
    surface: Metasurface, planes: Sequence[int] | None, layers: ExportSettings
) -> Iterator[tuple[int, Points]]:
    """The layer and the outline of each mark in the layout of these planes, or of the whole."""
    kind = surface.assembled.kind
    if surface.planes > 1 and kind == "plates":
        yield from _on_plates(surface, range(surface.planes) if planes is None else planes, layers)
    if surface.planes > 1 and kind == "folded" and planes is None:
        yield from _on_chip(surface, layers)


def _on_chip(surface: Metasurface, layers: ExportSettings) -> Iterator[tuple[int, Points]]:
    """The mirror's four corners stand straight above four crosses."""
    end, stride = centres(surface)[-1], surface.assembled.stride
    side = surface.grid.width / 2 + _CLEAR
    mirror = _box(0, complex(end, side))
    yield from ((layers.mark_layer(0), _cross(corner)) for corner in mirror)
    yield layers.mirror_layer, mirror
    for sign in (-1, 1):
        yield layers.window_layer, _box(sign * (end + stride / 2), complex(stride / 2, side))


def _on_plates(
    surface: Metasurface, planes: Sequence[int], layers: ExportSettings
) -> Iterator[tuple[int, Points]]:
    """Seen through the stack, each plate's crosses fit between the squares of its neighbours."""
    inner = _LINE / 2 + _PLAY
    for plane, corner in product(planes, _CORNERS * (surface.grid.width / 2 + _CLEAR)):
        middles, half = corner + _CORNERS * (_ARM + inner) / 2, (1 + 1j) * (_ARM - inner) / 2
        outlines = [_box(middle, half) for middle in middles] if plane % 2 else [_cross(corner)]
        yield from ((layers.mark_layer(plane), outline) for outline in outlines)


def _box(middle: complex, half: complex) -> Points:
    return np.asarray(middle + _CORNERS.real * half.real + 1j * _CORNERS.imag * half.imag)


def _cross(middle: complex) -> Points:
    arm = np.array([complex(_ARM, -_LINE / 2), complex(_ARM, _LINE / 2), (1 + 1j) * _LINE / 2])
    return np.asarray(middle + np.outer(1j ** np.arange(4), arm).ravel())
