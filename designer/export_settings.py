"""The `[export]` table of a scenario: how the layouts that go to a fab are written."""

from typing import Annotated

from pydantic import Field

from oamlink.core.errors import InputError
from oamlink.core.settings import Settings
from oamlink.core.units import Length

LayerNumber = Annotated[int, Field(ge=0, le=32767)]


class ExportSettings(Settings):
    """The layers and the grid of the layouts that `oamlink design` writes.

    Examples
    --------
    >>> from oamlink.designer import ExportSettings
    >>> ExportSettings(layers=[10, 20], grid="1 nm").atom_layer(1)
    20
    """

    layers: tuple[LayerNumber, ...] | LayerNumber = Field(
        1, description="Of each surface's atoms; or of the first, from which the others count on."
    )
    mark_layers: tuple[LayerNumber, ...] | LayerNumber = Field(
        101, description="The same for the alignment marks of several surfaces."
    )
    mirror_layer: LayerNumber = Field(201, description="Of the outline of a folded chip's mirror.")
    window_layer: LayerNumber = Field(202, description="Of the outlines of its windows.")
    datatype: LayerNumber = Field(0, description="The data type of every polygon.")
    grid: Length | None = Field(
        None,
        ge=1e-11,
        le=1e-3,
        description="The database's grid, on which every corner lies. If not given: 0.1 nm, or "
        "what a layout wider than 429 mm needs.",
    )

    def atom_layer(self, plane: int) -> int:
        """That of a plane, which counts from 0."""
        return _layer(self.layers, plane)

    def mark_layer(self, plane: int) -> int:
        """That of its marks."""
        return _layer(self.mark_layers, plane)

    def check(self, planes: int) -> None:
        """Refuse layers that do not serve so many surfaces, each with its own."""
        for key in ("layers", "mark_layers"):
            if isinstance(given := getattr(self, key), tuple) and len(given) != planes:
                raise InputError(
                    f"export.{key} lists {len(given)} layers for {planes} surface(s): give one for "
                    "each, or only the number of the first"
                )
        used = [self.atom_layer(plane) for plane in range(planes)]
        if planes > 1:
            used += [*map(self.mark_layer, range(planes)), self.mirror_layer, self.window_layer]
        for layer in (layer for layer in used if used.count(layer) > 1):
            raise InputError(f"[export] puts two things on layer {layer}: give each its own")


def _layer(given: tuple[int, ...] | int, plane: int) -> int:
    return given[plane] if isinstance(given, tuple) else given + plane
