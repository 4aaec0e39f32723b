"""The optics and the receiver of many links, each run once for each distinct input."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oamlink.channels.coupling import Coupling, crosstalk_db, loss_db
from oamlink.channels.settings import Optics
from oamlink.channels.train.results import coupling_of, coupling_variables
from oamlink.core.cache import cached, fingerprint
from oamlink.core.variables import Variables, selected
from oamlink.core.workers import Workers
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.production.ends import Ends
from oamlink.study.link.differences import differences
from oamlink.study.link.measured import measured_coupling
from oamlink.study.link.port_overlaps import port_overlaps
from oamlink.study.link.setup import Setup
from oamlink.study.scenario import Scenario
from oamlink.transceiver.ber.intervals import count_interval
from oamlink.transceiver.detect.detection import Reception, detected
from oamlink.transceiver.points import read_points

_SECONDS_A_DRAW = 7e-4  # in the receiver: a guess, to decide whether to spread the first links


def couplings(
    batch: Sequence[Setup], built: Sequence[Ends | None], workers: Workers
) -> list[Variables]:
    """Each link's coupling matrix, budget and purity."""
    links = [(setup, ends) for setup, ends in zip(batch, built, strict=True) if ends]
    random = any(setup.optics.is_random or ends.vary for setup, ends in links)
    # A few ensembles spread their own realisations better than they spread as wholes.
    outer = replace(workers, count=1, scheduler=None) if random and len(links) < 16 else workers
    items = [(ends, setup.optics, setup.scenario.transceiver.is_direct) for setup, ends in links]
    found = once_each(propagate, items, "Propagation", outer)
    return [
        _with_losses(next(found) if ends else _measured(setup.scenario), setup)
        for setup, ends in zip(batch, built, strict=True)
    ]


@cached
def propagate(ends: Ends, optics: Optics, is_direct: bool) -> Variables:
    """The optical stage of one link. Where devices differ, purity is the first one's."""
    return ends.coupled(optics, is_direct) | ends.near.figures(optics)


def port_labels(scenario: Scenario, transmitters: Sequence[int]) -> Variables:
    """The mode, the charge and the polarisation of these of the scenario's ports."""
    ports = [scenario.ports[tx] for tx in transmitters]
    charges = [port.target.topological_charge for port in ports]
    return {
        "port": np.array(transmitters),
        "mode": ("port", [port.mode_label for port in ports]),
        "charge": ("port", [np.nan if charge is None else charge for charge in charges]),
        "polarization": ("port", [port.polarization_label for port in ports]),
    }


def for_ports(part: Variables, ports: Sequence[int]) -> Variables:
    """A part of a link's result without the spare transmitters, which are no ports."""
    labels = list(part.get("port", ports))
    return part if labels == list(ports) else selected(part, "port", [*map(labels.index, ports)])


def _measured(scenario: Scenario) -> Variables:
    return coupling_variables(measured_coupling(scenario))


def _with_losses(optical: Variables, setup: Setup) -> Variables:
    coupling, scenario = coupling_of(optical), setup.scenario
    own_tx = coupling.own_tx.tolist()
    found = for_ports(optical, own_tx) | {
        "coupling": (("rx", "tx"), coupling.power),
        "loss_db": ("port", coupling.loss_db),
        "crosstalk_db": ("port", coupling.crosstalk_db),
    }
    if scenario.fabrication.is_random and setup.entries:
        found |= _yields(coupling, scenario.fabrication)
    if not scenario.simulates_optics:
        return found
    if scenario.receiver_ports:
        for end, ports in (("tx", scenario.ports), ("rx", scenario.receiver_ports)):
            found[f"{end}_label"] = end, [port.label for port in ports]
    return found | port_labels(scenario, own_tx) | port_overlaps(setup, coupling)


def _yields(coupling: Coupling, limits: Fabrication) -> Variables:
    """The share of links whose every port is within both limits, with its 95% interval."""
    # A link that fades in time is judged by its mean power.
    power = coupling.paired_power
    times = coupling.h.shape[-3] if coupling.time_step else 1
    h = np.sqrt(power.reshape(-1, times, *power.shape[1:]).mean(axis=1))
    good = np.all((loss_db(h) <= limits.max_loss) & (crosstalk_db(h) <= limits.max_crosstalk), 1)
    low, high = count_interval(good.sum(), len(good), 1)
    return {"yield": float(good.mean()), "yield_low": float(low), "yield_high": float(high)}


def reception_of(scenario: Scenario, coupling: Coupling) -> Reception:
    """The scenario's transceivers on a coupling of its ports."""
    offsets = [port.launch_offset for port in scenario.ports]
    return Reception.of(coupling, scenario.transceiver, scenario.ber, offsets, scenario.wavelength)


def receptions(
    batch: Sequence[Setup], optical: Sequence[Variables], pictured: int, workers: Workers
) -> list[Variables]:
    """Each link's optics with its error rates; the first `pictured` get constellations too."""
    items = [
        (*_electrical_inputs(setup, coupled), index < pictured, workers)
        for index, (setup, coupled) in enumerate(zip(batch, optical, strict=True))
    ]
    draws = max(math.prod(coupled["h"][1].shape[:-2]) for coupled in optical)
    found = once_each(detected, items, "Receivers", workers, _SECONDS_A_DRAW * max(draws, 20))
    links = [next(found) | coupled for coupled in optical]
    return [link | differences(setup, link) for setup, link in zip(batch, links, strict=True)]


def _electrical_inputs(setup: Setup, optical: Variables) -> tuple[Any, ...]:
    """Files are read here, since a worker may not see them."""
    scenario = setup.scenario
    data, transceiver = scenario.measured, scenario.transceiver
    coupling = coupling_of(optical) if setup.entries else measured_coupling(scenario)
    offsets = [port.launch_offset for port in scenario.ports] if scenario.simulates_optics else None
    points = None if data.ber is None else read_points(data.ber, data.ber_sheet)
    return coupling, transceiver, scenario.ber, scenario.seed, offsets, scenario.wavelength, points


def once_each(
    stage: Callable[..., Variables],
    items: Sequence[tuple[Any, ...]],
    label: str,
    workers: Workers,
    seconds: float | None = None,
) -> Iterator[Variables]:
    """What the stage gives for each item. Equal items are done once."""
    keys = [tuple(p if isinstance(p, Ends) else fingerprint(p) for p in item) for item in items]
    distinct = dict(zip(keys, items, strict=True))
    found = workers.map(stage, distinct.values(), label, seconds)
    results = dict(zip(distinct, found, strict=True))
    return (results[key] for key in keys)
