"""Beside an optimised design, how each link fares on other apertures and within the tolerance."""

from oamlink.core.variables import Variables
from oamlink.designer.assembly.tolerance import is_slow_to_assess
from oamlink.designer.optimize.assess import assess_link
from oamlink.designer.optimize.settings import Tolerance
from oamlink.designer.production.ends import Ends, Fabricated
from oamlink.study.entries.variant import Variant
from oamlink.study.link.setup import Setup
from oamlink.study.scenario import Scenario


def assessment(setup: Setup, ends: Ends) -> Variables:
    """Within the variant's own tolerance, or else within the first that is given."""
    scenario = setup.scenario
    own_first = sorted(scenario.compare, key=lambda variant: variant.name != setup.name)
    tolerances = [one for variant in own_first for one in _tolerances(scenario, variant)]
    if not tolerances:
        return {}
    tolerance = max(tolerances, key=lambda one: one.is_given)
    products = ends.near.product, ends.far.product
    surfaces = [product.surface for product in products if isinstance(product, Fabricated)]
    if not (surfaces or tolerance.is_given):
        return {}
    if any(map(is_slow_to_assess, surfaces)) and not (tolerance.is_given and tolerance.draws):
        return {}
    return assess_link(ends, setup.optics, tolerance, scenario.transceiver.is_direct)


def _tolerances(scenario: Scenario, variant: Variant) -> list[Tolerance]:
    """Those of its ends that are optimised."""
    ends = zip((variant, variant.far_end), scenario.surfaces_of(variant), strict=True)
    return [settings.optimize.tolerance for end, settings in ends if end.kind == "optimized"]
