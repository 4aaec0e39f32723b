"""Designing for the atoms that a process makes, and then finding the sizes to draw."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.catalog import Catalog
from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Span
from oamlink.designer.fab.process import MadeCatalog, made_catalog, process_base
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.fab.size_table import SizeTable
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.designer.surface.metasurface import Metasurface
from oamlink.designer.surface.record import Design

_DECIMALS = 1e10 / 2  # sizes are drawn in steps of 0.2 nm, so that their halves lie on 0.1 nm


@dataclass(frozen=True, eq=False)
class Compensation:
    """For the layouts of the `drawn` catalog, which go through this `process`.

    Turned atoms take ten times as long to tabulate, so a design has them only if it needs `turns`.
    """

    drawn: Catalog
    process: Fabrication
    turns: bool

    @cached_property
    def catalog(self) -> Catalog:
        """The atoms that can be made: those that come of the sizes that may be drawn."""
        base = process_base(self.drawn, self.process)
        if base.cell and self._changes_sizes:
            base = Catalog(self._with_made_sizes(base.cell))
        made = made_catalog(base, self.process)
        if isinstance(made, MadeCatalog):
            return replace(made, turns=self.turns)
        is_known = made.cell is None or made.saved or made.weights()
        return made if is_known else MadeCatalog(made.source, turns=self.turns)

    def rules(self, settings: MetasurfaceSettings) -> MetasurfaceSettings:
        """Design rules for the made atoms, which the drawn ones then keep too."""
        if not self._changes_sizes:
            return settings
        low, high = self.drawn.limits.size_span
        sizes = np.clip([low, *self._table.drawn], low, high)
        gains = np.interp(sizes, self._table.drawn, self._table.made - self._table.drawn)
        feature, gap = max(gains.max(), 0), max(-gains.min(), 0)
        limits = {"min_feature": settings.min_feature + feature, "min_gap": settings.min_gap + gap}
        return settings.model_copy(update=limits)

    def to_draw(self, made: Design) -> Design:
        """The design as its layout has it, which remembers the atoms that were intended."""
        assert made.atoms
        shape, shapes = self.drawn.tiling.shape, made.atoms.shapes.copy()
        if self._changes_sizes:
            exact, is_size = self._table.to_draw(shape, shapes), shape.size_mask > 0
            shapes[:, is_size] = np.round(exact[:, is_size] * _DECIMALS) / _DECIMALS
        intended = Metasurface(Catalog(made.catalog.source), made.wavelength, atoms=made.atoms)
        atoms = replace(made.atoms, shapes=shapes)
        return replace(made, catalog=self.drawn, atoms=atoms, intended=intended)

    @property
    def _changes_sizes(self) -> bool:
        return bool(self.process.size_bias or self.process.size_table)

    @cached_property
    def _table(self) -> SizeTable:
        return SizeTable.of(self.process)

    def _with_made_sizes(self, cell: Cell) -> Cell:
        atom = cell.atom
        growth: dict[str, tuple[Span, float]] = {}
        for member in cell.tiling.shape.members:
            spans = zip(member.columns, atom.spans(member), strict=True)
            growth |= {name: (span, member.growth.get(name, 1.0)) for name, span in spans}
        low, high = self._made_span(cell, (atom.min_size, atom.max_size), 1.0)
        keys: dict[str, object] = {"atom.min_size": low, "atom.max_size": high}
        if atom.bounds or not cell.tiling.shape.has_few_sizes:
            made = {name: self._made_span(cell, *growth[name]) for name in growth}
            keys["atom.bounds"] = [
                {"size": name, "from": start, "to": min(stop, high)}
                for name, (start, stop) in made.items()
                if name in cell.tiling.shape.parameters
            ]
        return cell.replace(keys)

    def _made_span(self, cell: Cell, span: Span, rate: float) -> Span:
        """On the cell's grid of sizes, and with room between the atoms."""
        table, step, room = self._table, cell.atom.step, cell.tiling.lattice
        if not rate:
            return span
        ends = np.interp(span, table.drawn, table.made_of(rate))
        low, high = np.clip(ends, step, room.longest - room.shortest / 20) / step
        if (low := math.ceil(low - 1e-6)) >= (high := math.floor(high + 1e-6)) and np.ptp(span):
            raise InputError(
                f"of the sizes from {show(span[0], 'length')} to {show(span[1], 'length')}, none "
                "can be made: let fabrication.size_table span them, or give a smaller size_bias"
            )
        return round(low * step, 15), round(max(low, high) * step, 15)
