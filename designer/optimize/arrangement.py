"""Where the ports and the surfaces of an optimised device stand."""

from dataclasses import dataclass

from oamlink.channels.field import Grid
from oamlink.channels.settings import PORT_SEPARATION, Port

MAX_BYTES = 8e9
# Of the surface's width: the widest chosen spot, and the ring that the spots may reach to.
_SPOT, _RING = 1 / 15, 0.5
# In waists: between neighbouring spots, and from a spot to the edge of the surface.
_APART, _TO_EDGE = 1.12 * PORT_SEPARATION, 2.2


@dataclass(frozen=True)
class Arrangement:
    """`planes` lattices, `spacing` apart, with `mirror` in amplitude between each two."""

    grid: Grid
    ports: tuple[Port, ...]
    waist: float
    planes: int = 1
    spacing: float = 0.0
    mirror: complex = 1.0
