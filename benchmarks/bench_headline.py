"""The built-in optimised scenarios at full length, against the figures that the manual gives.

From an empty cache this takes hours on two cores, mostly for silicon by full wave.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import oamlink
from harness import Figure
from oamlink.channels import Assembly, Folded, couple
from oamlink.channels.coupling import loss_db
from oamlink.designer import design

LOSS_DB, CROSSTALK_DB, PURITY = 0.1, 3.0, 0.01  # tolerances
NULL_DB = 6.0  # for crosstalk under -50 dB, a null whose depth depends on rounding
DRAWN_DB = 0.5  # for a quantile of 48 draws, which a few different atoms can move

# The worst port's loss in dB, its crosstalk in dB, and its purity, from docs/optimize.md.
OPTIMIZED = {
    "optimized": (8.58, -61.0, 0.961),
    "multiplane": (3.52, -53.0, 0.955),
    "sixteen": (2.83, -40.0, 0.960),
}
# The same at the worst of three wavelengths.
MADE = {
    "multiplane-made": (4.67, -52.0, 0.862),
    "sixteen-made": (3.04, -35.0, 0.893),
    "ninety-made": (7.69, -21.0, 0.744),
}
TOLERANCES = {"multiplane": {"spacing": 1.4e-6, "tilt": 1.8e-3, "decenter": 1.0e-6}}
UNFOLDED = {"metasurface.optimize.assembly": "unfolded", "metasurface.model": "local"}
# That of the design. An open telescope would widen to catch what the fold scatters.
LENS = {"telescope.focal_length": "200 mm", "telescope.diameter": "25.4 mm"}
# The ports' losses if the unfolded `multiplane` is folded after all, from docs/assemblies.md; and
# with only its gap tilted, from a separate program that used the same exact angular spectrum.
MISFOLDED, ONLY_THE_GAP = (4.3, 28.0, 15.3, 11.0), (4.1, 24.0, 13.3, 10.8)
# The loss of the ideal surface, and in the local model that of the paper's method.
SINGLE = {"optimized": (9.47, 11.84), "multiplane": (9.47, 11.84), "sixteen": (20.15, 21.16)}
# The loss with no errors, the median loss, and the loss and crosstalk that 90% of draws meet.
ROBUST = {
    "ideal": (9.47, 11.65, 18.48, -4.3),
    "nominal": (3.73, 7.28, 14.13, -15.0),
    "robust": (4.59, 6.56, 9.64, -24.1),
}


def optimized_figures(name: str) -> Iterator[Figure]:
    result = oamlink.run(oamlink.Scenario.load(name).replace({"metasurface.model": "full-wave"}))
    worst = result[["loss_db", "crosstalk_db"]].max("port")
    for variant, loss in zip(("ideal", "paper's method"), SINGLE[name], strict=True):
        one, found = result.sel(variant=variant), worst["loss_db"].sel(variant=variant).item()
        if one["model"] != "local":
            found = one["model_loss_db"].sel(surface_model="local").max().item()
        yield Figure.near(f"{name}: loss of {variant} (dB)", found, loss, LOSS_DB)
    loss, crosstalk, purity = OPTIMIZED[name]
    best, tolerance = worst.sel(variant="optimized"), NULL_DB if crosstalk < -50 else CROSSTALK_DB
    yield Figure.near(f"{name}: loss (dB)", best["loss_db"].item(), loss, LOSS_DB)
    yield Figure.near(f"{name}: crosstalk (dB)", best["crosstalk_db"].item(), crosstalk, tolerance)
    for error, size in TOLERANCES.get(name, {}).items():
        found = result[f"{error}_tolerance"].sel(variant="optimized").item()
        yield Figure.near(f"{name}: tolerance of {error} (SI)", found, size, 0.1 * size)
    least = result["purity"].sel(variant="optimized").min().item()
    yield Figure.near(f"{name}: purity", least, purity, PURITY)


def made_figures() -> Iterator[Figure]:
    for name, (loss, crosstalk, purity) in MADE.items():
        result = oamlink.run(name)
        found, leak = (result[key].max().item() for key in ("loss_db", "crosstalk_db"))
        yield Figure.near(f"{name}: loss (dB)", found, loss, LOSS_DB)
        yield Figure.near(f"{name}: crosstalk (dB)", leak, crosstalk, CROSSTALK_DB)
        yield Figure.near(f"{name}: purity", result["purity"].min().item(), purity, PURITY)


def robust_figures() -> Iterator[Figure]:
    result = oamlink.run(oamlink.Scenario.load("robust"))
    for variant, (nominal, median, most, crosstalk) in ROBUST.items():
        one = result.sel(variant=variant)
        losses, leaks = one["draw_loss_db"], one["draw_crosstalk_db"]
        for title, found, published, tolerance in (
            ("loss with no errors", one["loss_db"].max(), nominal, LOSS_DB),
            ("median loss", losses.quantile(0.5, method="higher"), median, DRAWN_DB),
            ("loss that 90% meet", losses.quantile(0.9, method="higher"), most, DRAWN_DB),
            (
                "crosstalk that 90% meet",
                leaks.quantile(0.9, method="higher"),
                crosstalk,
                CROSSTALK_DB,
            ),
        ):
            name = f"robust, {variant}: {title} (dB)"
            yield Figure.near(name, found.item(), published, tolerance)


class OnlyTheGap(Folded):
    """A fold that light enters and leaves as if it were head-on."""

    entrance, exit = Assembly.entrance, Assembly.exit


def misfolded_figures() -> Iterator[Figure]:
    scenario = oamlink.Scenario.load("multiplane").replace(UNFOLDED | LENS)
    surface = design("optimized", scenario.metasurface, scenario.ports, scenario.optics)
    sizes = {"spacing": surface.spacing, "angle": math.asin(surface.grid.width / surface.spacing)}
    for kind, losses in ((Folded, MISFOLDED), (OnlyTheGap, ONLY_THE_GAP)):
        device = replace(surface.multiplexer(surface.wavelength), assembly=kind(**sizes))
        found = loss_db(couple(device, device, scenario.optics)["h"].values[0])
        for port, loss in enumerate(losses):
            name = f"unfolded design as {kind.kind}: loss of port {port} (dB)"
            yield Figure.near(name, found[port], loss, 0.06 * loss)


def spin_figures() -> Iterator[Figure]:
    """Circular ports lose within 1 dB of the same ports on x and y, under the local model."""
    circular = oamlink.Scenario.load("spin").replace({"metasurface.model": "local"})
    linear = circular.replace({"ports": oamlink.Scenario.load("paper").ports})
    turned, straight = (oamlink.run(one)["loss_db"].max("port") for one in (circular, linear))
    for variant in turned["variant"].values:
        extra = (turned - straight).sel(variant=variant).item()
        yield Figure.near(f"spin, {variant}: loss over that of x and y (dB)", extra, 0.0, 1.0)


def many_modes_figures() -> Iterator[Figure]:
    """The upper bounds are those of docs/many-modes.md."""
    ninety = oamlink.run(oamlink.Scenario.load("ninety").replace({"metasurface.model": "local"}))
    yield Figure("ninety: local loss (dB)", ninety["loss_db"].max().item(), 4.0, 6.0)
    yield Figure("ninety: worst crosstalk (dB)", ninety["crosstalk_db"].max().item(), -50, -20)
    end = oamlink.run(oamlink.Scenario.load("sorter")).sel(variant="one end")
    yield Figure("sorter: mean loss (dB)", end["mean_mode_loss_db"].item(), 0.5, 1.8)
    yield Figure("sorter: spread (dB)", end["mode_dependent_loss_db"].item(), 0.3, 1.6)


def cases() -> Iterator[Figure]:
    for name in OPTIMIZED:
        yield from optimized_figures(name)
    yield from made_figures()
    yield from misfolded_figures()
    yield from spin_figures()
    yield from many_modes_figures()
    yield from robust_figures()
