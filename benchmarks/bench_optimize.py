"""Gradients through several surfaces, beside TorchOptics, and whole optimisations."""

from collections.abc import Iterator
from functools import partial

import torch
import torchoptics

from harness import Case
from oamlink import Scenario
from oamlink.channels.settings import Optics
from oamlink.designer.design import design
from oamlink.designer.optimize.arrangement import arrange
from oamlink.designer.optimize.assess import assess
from oamlink.designer.optimize.link import DifferentiableLink
from oamlink.designer.optimize.settings import Tolerance
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.designer.surface.specification import specify

PORTS, OPTICS = Scenario().ports, Optics().sized(50e-6)
SIDES = (80, 256, 800)  # a tenth of the usual atoms, the usual, and ten times


def settings_for(atoms: int, planes: int, steps: int = 20) -> MetasurfaceSettings:
    waist = 50e-6 * atoms / 256
    options = {"steps": steps, "assembly": "unfolded"}  # as the peer's surfaces are
    return MetasurfaceSettings(
        atoms=atoms, waist=waist, planes=planes, model="local", optimize=options
    )


def gradient_case(atoms: int) -> Case:
    """The slope of the power on the axis to the phases of four surfaces, on every atom."""
    settings, wavelength = settings_for(atoms, 4), OPTICS.wavelength
    placed = arrange(specify(settings, OPTICS), PORTS, OPTICS)
    link = DifferentiableLink(placed, OPTICS, placed.grid)
    phases = torch.rand((4, 2, atoms, atoms), requires_grad=True)

    def ours() -> None:
        link.leaving(torch.exp(1j * phases), wavelength).sum().abs().backward()

    def theirs() -> None:
        masks, total = torch.exp(1j * phases), 0
        for axis, values in link.beams(wavelength).items():
            for mask in masks[:-1, axis]:
                wave = torchoptics.Field(values * mask, wavelength, spacing=placed.grid.pitch)
                values = wave.propagate_to_z(placed.assembly.spacing).data
            total += (values * masks[-1, axis]).sum()
        total.abs().backward()

    return Case("gradient, 4 ports", f"4 x {atoms}² atoms", ours, {"TorchOptics": theirs}, 2)


def cases() -> Iterator[Case]:
    """Designs and their trials are called once, since the cache would answer a second call."""
    yield from map(gradient_case, SIDES)
    for planes in (1, 3):
        for atoms in SIDES:
            job = partial(design, "optimized", settings_for(atoms, planes), PORTS, OPTICS)
            yield Case("optimise, 60 steps", f"{planes} x {atoms}² atoms", job, repeats=0)
    for atoms in SIDES:
        surface = design("optimized", settings_for(atoms, 3), PORTS, OPTICS)
        job = partial(assess, surface, OPTICS, Tolerance(tilt=2e-5, draws=12), model="local")
        yield Case("assess, 7 apertures and 12 draws", f"3 x {atoms}² atoms", job, repeats=0)
