"""The orders or the spectra of a test grating, which tell what the fab made of its atoms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from oamlink.channels.field import Floats
from oamlink.channels.settings.polarization import label_of, state_of
from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.core.variables import Variables
from oamlink.designer.catalog import Catalog
from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Geometry, distinct_rows
from oamlink.designer.fab.process import made_row
from oamlink.designer.fullwave.grating import check_grating, grating_orders
from oamlink.designer.solver import solve_atoms
from oamlink.designer.surface.specification import catalog_of
from oamlink.study.fit.measurements.base import Measurement
from oamlink.study.fit.measurements.orders import Orders
from oamlink.study.fit.trial import Trial
from oamlink.study.scenario import Scenario
from oamlink.transceiver.settings.grating import MeasuredGrating

_FLOOR = 0.02  # of the strongest reading: weaker ones count by their size, and not by their ratio
_LONGER_STEP = 25  # a fit's own steps for slopes would drown in the solver's rounding
_MOST_WAVELENGTHS = 64  # that are solved; a finer spectrum is thinned to them


@dataclass(frozen=True, eq=False)
class GratingOrders(Measurement):
    """The `orders` of a row of drawn `atoms`. Unless `calibrated`, their level is unknown."""

    name = "grating"
    atoms: Geometry
    orders: Orders
    calibrated: bool
    _known: WeakKeyDictionary[Trial, Floats] = field(default_factory=WeakKeyDictionary, init=False)

    @classmethod
    def read(cls, scenario: Scenario, calibrated: bool) -> Iterator[Self]:
        for given in scenario.measured.grating:
            if (cell := _drawn_catalog(scenario).cell) is None:
                raise InputError(
                    "a test grating is fitted by solving it, which a library or a mask does not "
                    "allow: describe the atoms in a cell file"
                )
            orders = _thinned(Orders.read(given, cell.mode, scenario.wavelength))
            found = cls(_row(given, cell), orders, calibrated)
            for wavelength, incidence in found._lights:
                check_grating(cell, found.atoms, wavelength, incidence)
            found._powers(scenario)  # refuses an order that does not travel
            yield found

    @property
    def freedom(self) -> float:
        return len(self.orders.power) - (not self.calibrated)

    def misses_db(self, trial: Trial) -> Floats:
        power = np.maximum(self._levelled(trial), 0)
        return np.asarray(10 * np.log10((power + self._floor) / (self.orders.power + self._floor)))

    def repeated(self, trial: Trial) -> Self:
        return replace(self, orders=replace(self.orders, power=self._predicted(trial)))

    @classmethod
    def compared(cls, every: Sequence[tuple[Self, Trial, Trial]]) -> Variables:
        tables = [one._table(number, *trials) for number, (one, *trials) in enumerate(every)]
        return {
            f"reading_{name}": ("reading", np.concatenate([table[name] for table in tables]))
            for name in tables[0]
        }

    def _table(self, number: int, designed: Trial, fitted: Trial) -> Variables:
        orders = self.orders
        return {
            "grating": np.full(len(orders.power), number),
            "wavelength": orders.wavelength,
            "incidence": orders.incidence,
            "order": orders.order,
            "polarization": [label_of(state_of(jones)) for jones in orders.jones],
            "measured": orders.power,
            "designed": self._levelled(designed),
            "fitted": self._levelled(fitted),
        }

    @property
    def _floor(self) -> float:
        return float(_FLOOR * self.orders.power.max())

    def _levelled(self, trial: Trial) -> Floats:
        """The trial's powers, at the level that fits best unless the readings are calibrated."""
        measured, power = self.orders.power, self._predicted(trial)
        if self.calibrated:
            return power
        weights = (measured + self._floor) ** -2.0
        return np.asarray(power * (weights @ (power * measured)) / (weights @ power**2))

    def _predicted(self, trial: Trial) -> Floats:
        if trial not in self._known:
            if trial.origin is None:
                self._known[trial] = self._powers(trial.scenario)
            else:
                here, further = self._predicted(trial.origin), trial.further(_LONGER_STEP)
                there = here if further is trial.origin else self._powers(further.scenario)
                self._known[trial] = here + (there - here) / _LONGER_STEP
        return self._known[trial]

    @property
    def _lights(self) -> list[list[float]]:
        """Each distinct wavelength and incidence."""
        both = np.column_stack([self.orders.wavelength, self.orders.incidence]).astype(float)
        return distinct_rows(both)[0].tolist()  # type: ignore[no-any-return]

    def _powers(self, scenario: Scenario) -> Floats:
        cell, atoms = made_row(_drawn_catalog(scenario), scenario.fabrication, self.atoms)
        orders, jones = self.orders, np.zeros((len(self.orders.power), 2, 2), complex)
        if len(atoms) == 1 and not orders.order.any():  # a whole spectrum is solved at once
            for incidence in np.unique(orders.incidence).tolist():
                lit = orders.incidence == incidence
                jones[lit] = solve_atoms(cell, atoms[0], orders.wavelength[lit], incidence).jones
        else:
            cell.tiling.check(atoms)
            for wavelength, incidence in self._lights:
                lit = (orders.wavelength == wavelength) & (orders.incidence == incidence)
                jones[lit] = _of_orders(cell, atoms, wavelength, incidence, orders.order[lit])
        return np.asarray((np.abs(jones @ orders.jones[..., None]) ** 2).sum(axis=(1, 2)))


def _of_orders(
    cell: Cell, atoms: Geometry, wavelength: float, incidence: float, wanted: np.ndarray
) -> np.ndarray:
    solved = grating_orders(cell, atoms, wavelength, incidence)
    found = {
        m: jones
        for (m, n), jones in zip(solved.orders.tolist(), solved.jones, strict=True)
        if not n
    }
    for order in set(wanted.tolist()) - found.keys():
        raise InputError(
            f"order {order} of the test grating does not travel at {show(wavelength, 'length')}, "
            f"where it has the orders {', '.join(map(str, found))}: give all atoms of its period, "
            "or leave that row out"
        )
    return np.array([found[order] for order in wanted.tolist()])


def _drawn_catalog(scenario: Scenario) -> Catalog:
    return catalog_of(scenario.surfaces_of(scenario.fitted_entry)[0])


def _row(given: MeasuredGrating, cell: Cell) -> Geometry:
    lists = {name: getattr(given, name) for name in ("length", "width", "angle", "shape")}
    lists = {n: v for n, v in lists.items() if v} | {one.size: one.values for one in given.sizes}
    if len({len(values) for values in lists.values()} - {1}) > 1:
        counts = ", ".join(f"{len(values)} of {name}" for name, values in lists.items())
        raise InputError(f"a test grating lists {counts}: give one for each atom, or one for all")
    return np.atleast_2d(cell.tiling.shape.atoms(**lists))


def _thinned(orders: Orders) -> Orders:
    """A spectrometer's thousands of points tell no more of four numbers than some dozens do."""
    distinct = np.unique(orders.wavelength)
    chosen = distinct[np.linspace(0, len(distinct) - 1, _MOST_WAVELENGTHS).round().astype(int)]
    kept = np.isin(orders.wavelength, chosen)
    return Orders(*(values[kept] for values in vars(orders).values()))
