"""Optimised devices as users get them: judged by the train, cached, resumed and exported."""

import json
import math
from contextlib import contextmanager

import klayout.db as db
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oamlink
import stages
from oamlink import InputError, Port, Workers
from oamlink.channels.settings import Optics
from oamlink.designer.export import export
from oamlink.designer.optimize import job
from oamlink.designer.optimize.arrangement import arrange
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.designer.surface.specification import specify

TOLERANCE = {"band": "60 nm", "tilt": "100 urad", "offset": "20 um", "size_bias": "3 nm"}


class Steps:
    """Counts the optimiser's steps, and can stop it as Ctrl-C would."""

    def __init__(self, stop_at=None):
        self.calls, self.stop_at = [], stop_at
        self.workers = Workers(1, progress=self.progress)

    @contextmanager
    def progress(self, label, total):
        def advance(steps=1):
            if label == "Optimising atoms":
                self.calls.append(steps)
                if sum(self.calls) == self.stop_at:
                    raise KeyboardInterrupt

        yield advance


def surface_of(scenario, workers=None):
    return stages.designed(stages.setups(scenario)[-1], workers or Workers(1))


def sizes_of(surface):
    return surface.atoms.shapes[surface.atoms.index]


def test_several_surfaces_beat_the_split_of_an_ideal_single_one(small):
    result = oamlink.run(small({"compare": ["ideal", "optimized"]}), 1)
    best = result.sel(variant="optimized")
    assert result["loss_db"].sel(variant="ideal").max() > 7.8
    assert -120 * math.log10(0.98) < best["loss_db"].min() <= best["loss_db"].max() < 3
    assert best["crosstalk_db"].max() < -45
    assert best["purity"].min() > 0.94
    assert abs(best["loss_db"].max() - best["history_loss_db"][-1]) < 0.1
    assert abs(best["loss_db"].max() - best["aperture_loss_db"].sel(aperture=1)) < 1e-6
    assert best["aperture_loss_db"].sel(aperture=0.5) > best["loss_db"].max() + 1


def test_one_surface_starts_from_the_genetic_design_and_improves_on_it(small):
    result = oamlink.run(small({"compare": ["designed", "optimized"], "metasurface.planes": 1}), 1)
    before, after = result["loss_db"].max("port").values
    assert result["history_loss_db"].sel(variant="optimized")[0] == pytest.approx(before, abs=0.2)
    assert after < before - 0.5


@pytest.mark.parametrize(("limit", "most"), [(20, 20), (12, 12), (8, 10.5)])
def test_deflections_follow_their_limit(small, limit, most):
    """These narrow spots spread by 4 degrees, and so overrun the tightest."""
    surface = surface_of(small({"metasurface.optimize.max_deflection": f"{limit} deg"}))
    assert 0.6 * limit < math.degrees(surface.deflection) <= most


def test_atoms_lie_on_the_fabrication_grid_and_keep_the_design_rules(small):
    surface = surface_of(
        small({"metasurface.min_feature": "130 nm", "metasurface.min_gap": "240 nm"})
    )
    sides, step = surface.atoms.shapes[:, :2], surface.catalog.limits.step
    assert 130e-9 <= sides.min() + 1e-15 < 130e-9 + step
    assert sides.max() == pytest.approx(460e-9)
    assert (sides - 100e-9) / step == pytest.approx(np.round((sides - 100e-9) / step), abs=1e-6)


@pytest.mark.slow
def test_a_robust_design_does_better_on_draws_that_it_never_saw(small, tmp_path):
    nominal = {"name": "nominal", "variant": "optimized", "optimize": {"robust": False}}
    tolerance = TOLERANCE | {"size_sigma": "2 nm", "draws": 12}
    keys = {"compare": [nominal, "optimized"], "metasurface.optimize.tolerance": tolerance}
    keys |= {"metasurface.min_feature": "130 nm", "metasurface.min_gap": "230 nm"}
    result = oamlink.run(small(keys | {"metasurface.optimize.steps": 30}), 1)
    plain, robust = result["draw_loss_db"].mean("draw").values
    assert result["loss_db"].sel(variant="optimized").max() < robust < plain - 0.2
    seen = 1310e-9 + 60e-9 * np.array([-0.4, -0.2, 0, 0.2, 0.4])
    assert abs(result["draw_wavelength"].values[..., None] - seen).min() > 5e-9

    oamlink.write(result, tmp_path, workers=Workers(1))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Unseen draws" in page
    assert "stand on plates of" in page
    for name in ("tolerance", "apertures", "optimization", "oam-spectrum"):
        assert (tmp_path / "figures" / f"{name}.pdf").exists()
    summary = json.loads((tmp_path / "summary.json").read_text())["variants"]["optimized"]
    assert summary["planes"] == 3
    assert 5 < summary["deflection_deg"] < 20


@pytest.mark.parametrize("stop_at", [7, 25])
def test_an_interrupted_design_resumes_to_the_same_atoms(small, stop_at, request, monkeypatch):
    options = {"steps": 10, "tolerance": TOLERANCE, "purity": 0.95, "crosstalk": -50}
    keys = {"metasurface.optimize": options, "metasurface.planes": 2}
    whole = surface_of(small(keys))
    cache = request.getfixturevalue("empty_cache")
    monkeypatch.setattr(job, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        surface_of(small(keys), Steps(stop_at).workers)
    steps = Steps()
    assert np.array_equal(sizes_of(surface_of(small(keys), steps.workers)), sizes_of(whole))
    assert steps.calls == [stop_at] + [1] * (30 - stop_at)
    assert not list(cache.rglob("*unfinished*"))


@pytest.mark.parametrize(
    "keys",
    [
        {"path.tilt": "50 urad", "path.cn2": 1e-13, "seed": 5},
        {"ports.0.launch_offset": "2 dB", "metasurface.levels": 4},
        {"path.distance": "30 cm", "metasurface.optimize.distance": "10 cm"},
        {"wavelength": "1320 nm", "metasurface.design_wavelength": "1310 nm"},
        {"metasurface.optimize.tolerance": TOLERANCE, "metasurface.optimize.robust": False},
    ],
)
def test_keys_that_do_not_shape_the_atoms_cause_no_new_design(small, keys):
    first, steps = surface_of(small()), Steps()
    assert np.array_equal(sizes_of(surface_of(small(keys), steps.workers)), sizes_of(first))
    assert steps.calls == []


def test_each_plane_has_a_layout_and_the_design_file_gives_the_same_link(small, tmp_path):
    surface = surface_of(small())
    export(surface, tmp_path)
    for plane, sizes in enumerate(sizes_of(surface), start=1):
        layout = db.Layout()
        layout.read(str(tmp_path / f"layout-plane{plane}.gds"))
        area = db.Region(layout.top_cell().begin_shapes_rec(layout.layer(plane, 0))).area()
        assert area * (layout.dbu * 1e-6) ** 2 == pytest.approx(
            sizes[..., :2].prod(-1).sum(), 1e-9, 0
        )
    # Far enough for the telescope to be sized by the waist, which the file must remember.
    far = {"telescope": {}, "path.distance": "500 m", "metasurface.optimize.steps": 10}
    export(surface_of(small(far)), tmp_path)
    saved = small(far | {"metasurface": {"design": str(tmp_path / "design.npz")}})
    assert oamlink.run(saved, 1)["h"].equals(oamlink.run(small(far), 1)["h"])


def test_an_optimised_design_file_does_not_pass_for_the_papers_method(small, tmp_path):
    export(surface_of(small()), tmp_path)
    keys = {"metasurface.design": str(tmp_path / "design.npz")}
    assert surface_of(small(keys | {"compare": ["designed"]})).planes == 3
    assert surface_of(
        small(keys | {"compare": [{"name": "paper", "fitness": "paper"}]})
    ).record.palette
    assert surface_of(small(keys | {"metasurface.optimize.tolerance.tilt": 1e-5})).planes == 3
    for key, value, has in (("planes", 1, 3), ("planes", 4, 3), ("optimize.steps", 200, 20)):
        with pytest.raises(InputError, match=f"{key} differs from .* which has {has}:"):
            stages.setups(small(keys | {f"metasurface.{key}": value}))
    both = stages.setups(small(keys | {"compare": ["designed", "optimized"]}))
    assert [setup.entries[0].footprint.planes for setup in both] == [1, 3]


def test_impairments_of_the_path_and_the_fab_reach_an_optimised_link(small):
    aligned = oamlink.run(small(), 1)
    for keys in (
        {"path.tilt": "150 urad"},
        {"path.cn2": 1e-9, "path.realizations": 4},
        {"fabrication.angle_sigma": "8 deg", "path.realizations": 4},
    ):
        result = oamlink.run(small(keys), 1)
        assert result["loss_db"].max() > aligned["loss_db"].max() + 0.05
        assert result["crosstalk_db"].max() > aligned["crosstalk_db"].max() + 3


def test_given_positions_waist_and_spacing_are_kept(small):
    ports = [{"charge": c, "position": [f"{10 * c} um", "3 um"]} for c in (-1, 1)]
    keys = {"ports": ports, "metasurface.waist": "5 um", "metasurface.optimize.spacing": "90 um"}
    surface = surface_of(small(keys | {"metasurface.optimize.steps": 10}))
    assert [port.position for port in surface.ports] == [(-1e-5, 3e-6), (1e-5, 3e-6)]
    assert (surface.spot, surface.spacing, surface.mirror) == (5e-6, 90e-6, 1)


def test_given_positions_narrow_the_default_waist_but_not_the_same_waist_given(small):
    keys = {"ports": at(-15, 15), "metasurface.optimize.steps": 10}
    stages.setups(small(keys | {"metasurface.waist": None}))
    with pytest.raises(InputError, match="overlap"):
        stages.setups(small(keys | {"metasurface.waist": "50 um"}))


@given(st.sets(st.tuples(st.integers(-12, 12), st.sampled_from("xy")), min_size=1, max_size=32))
def test_spots_that_are_laid_out_are_apart_and_on_the_surface(modes):
    ports, settings = (
        [Port(charge=c, polarization=p) for c, p in modes],
        MetasurfaceSettings(planes=4),
    )
    placed = arrange(specify(settings, Optics()), ports, Optics())
    spots = np.unique([complex(*port.position) for port in placed.ports]) / placed.waist
    assert len(spots) == len({charge for charge, _ in modes})
    assert (abs(spots[:, None] - spots) + 9 * np.eye(len(spots))).min() > 3.3
    half = 102.4e-6 * math.cos(placed.assembly.incidence)
    assert max(abs(spots.real).max(), abs(spots.imag).max()) + 2.19 < half / placed.waist


def places_of(ports):
    placed = arrange(specify(MetasurfaceSettings(planes=4), Optics()), ports, Optics())
    return np.array([complex(*port.position) for port in placed.ports])


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 3, 0, 1), (1, 0, 3, 2), (0, 2, 1, 3)])
def test_beams_that_leave_to_one_side_start_from_the_other_in_any_order(order):
    sides = np.exp(0.5j * np.pi * (np.array(order) + 0.5))
    parts = [{"hermite": pair} for pair in ([0, 0], [1, 0], [0, 1], [1, 1])]
    weights = [np.outer([1, np.sign(one.imag)], [1, np.sign(one.real)]).ravel() for one in sides]
    places = places_of([Port(mode={"parts": parts, "weights": row.tolist()}) for row in weights])
    assert places / abs(places) == pytest.approx(-sides)


@pytest.mark.parametrize("charges", [(-1, 0, 1), (3, -2, 40, 1), tuple(range(-4, 5))])
def test_vortices_stand_around_the_ring_in_the_order_of_their_charges(charges):
    turns = np.angle(places_of([Port(charge=charge) for charge in charges])) % (2 * np.pi)
    assert turns.argsort().tolist() == np.argsort(charges).tolist()


def at(*places):
    return [{"charge": n, "position": [f"{x} um", "0 um"]} for n, x in enumerate(places)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ports.1.position": ["5 um", "0 um"]}, "port 1 has a position and port 0 has none"),
        ({"ports": at(-2, 2)}, "ports 0 and 1 overlap"),
        ({"ports": at(-20, 60)}, "port 1 lies off the surface"),
        ({"metasurface.atoms": 16}, r"need \d+ atoms a side"),
        ({"metasurface.atoms": 4096}, r"about [\d.]+ GB"),
        ({"metasurface.min_feature": "600 nm"}, "within the design rules"),
        ({"metasurface.optimize.tolerance.band": "200 nm"}, "band is too wide: wavelength 1210 nm"),
        ({"metasurface.optimize.tolerance.size_sigma": "60 nm"}, "take every atom out"),
        ({"metasurface.cell": "gold", "metasurface.optimize.mirror": "glod"}, "did you mean"),
    ],
)
def test_what_cannot_be_optimised_is_refused_before_any_work(small, keys, message):
    with pytest.raises(InputError, match=message):
        stages.setups(small(keys))
