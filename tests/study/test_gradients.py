"""Gradients through a link, against finite differences of links that hold no tensor."""

import numpy as np
import pytest
import torch
from pytest import approx

import oamlink
from oamlink import Field, InputError, Link, Scenario, exact_ber
from oamlink.channels import Grid, Surface, ThinSurface, aperture, lens, shift

PORTS = [{"charge": 1}, {"charge": 2}]
LENS = {"focal_length": "200 mm", "diameter": "12 mm"}
MODES = Scenario(compare=["modes"], ports=PORTS, telescope=LENS, path={"offset": "0.3 mm"})
AIR = {"path.distance": 5.0, "path.cn2": 2e-11, "path.realizations": 3}
PATHS = {"still": {}, "air": AIR, "corrected": AIR | {"path.correction": "tip-tilt"}}
GRID = Grid(40, 8e-6)
SLM = {"name": "slm", "pitch": "8 um", "waist": "50 um", "mask": GRID.azimuth}
ONE_PORT = {"ports": [{"charge": 1, "angle": 0.0}]}
WEIGHTS = np.random.default_rng(1).normal(size=(2, 2, 2)) @ [1, 1j]


def score(h):
    """A real number that depends on every entry's size and phase."""
    weights = WEIGHTS[: h.shape[-2], : h.shape[-1]]
    return (h * (torch.tensor(weights) if torch.is_tensor(h) else weights)).real.mean()


def check(link, change, value, step, tolerance=3e-3, measure=lambda link: score(link.h())):
    """The gradient along a random direction, or by a number, is that of central differences."""
    value, rng = np.asarray(value), np.random.default_rng(0)
    direction = np.ones(())
    if value.ndim:
        direction = rng.normal(size=value.shape) + 1
        direction = (
            direction * np.exp(1j * rng.random(value.shape))
            if value.dtype.kind == "c"
            else direction
        )
    tensor = torch.tensor(value, requires_grad=True)
    found = measure(link.replace(change(tensor)))
    plain = (lambda x: x) if value.ndim else float
    assert found.item() == approx(measure(link.replace(change(plain(value)))), abs=1e-5)
    found.backward()
    high, low = (measure(link.replace(change(plain(value + s * direction)))) for s in (step, -step))
    expected = (high - low) / (2 * step)
    assert abs(high - low) > 1e-5 * abs(high)
    assert np.vdot(tensor.grad.numpy(), direction).real == approx(expected, rel=tolerance)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    ("key", "value", "step"),
    [
        ("path.transmitter_tilt", 2e-5, 1e-6),
        ("path.offset_y", 1e-4, 1e-5),
        ("telescope.aberrations.0.rms", 2e-7, 1e-8),
    ],
)
def test_by_alignment_and_aberrations(key, value, step, path):
    # A fine grid, which the differences then hardly feel moving.
    fine = {"telescope.aberrations": [{"noll": 5, "rms": 1e-7}], "path.grid_scale": 1.5}
    link = Link(MODES.replace(PATHS[path] | fine))
    check(link, lambda x: {key: x}, value, step, 3e-3 if path == "still" else 0.03)


@pytest.mark.parametrize(
    ("key", "value", "step"),
    [
        ("path.tilt", 2e-5, 1e-6),
        ("path.tilt_y", 0.0, 1e-6),
        ("path.transmitter_offset", 0.0, 1e-5),
        ("path.defocus", 1e-3, 1e-4),
        ("path.roll", 0.3, 1e-2),
        ("path.distance", 3.0, 0.05),
        ("path.attenuation", 1e3, 10.0),
        ("wavelength", 1.55e-6, 5e-9),
        ("telescope.focal_length", 0.2, 1e-3),
        ("metasurface.waist", 50e-6, 2e-7),
    ],
)
def test_by_any_continuous_key(key, value, step):
    check(Link(MODES), lambda x: {key: x}, value, step)


def test_by_the_strength_of_turbulence():
    check(Link(MODES.replace(AIR)), lambda x: {"path.cn2": x}, 2e-11, 5e-13, 0.02)


def test_by_a_tensor_within_a_table_and_on_a_design():
    ideal = MODES.replace({"compare": "ideal", "metasurface": {"atoms": 64, "waist": "15 um"}})
    terms = lambda x: {"receiver_telescope.aberrations": [{"noll": 7, "rms": x}]}  # noqa: E731
    check(Link(ideal), terms, 1e-7, 5e-9)


def test_a_gaussians_loss_has_the_slope_of_its_closed_form():
    link = Link(MODES.replace({"ports": [{"charge": 0}], "path": {"distance": 0.0}}))
    offset = torch.tensor(5e-4, dtype=torch.float64, requires_grad=True)
    link.replace({"path.offset": offset}).loss_db().sum().backward()
    waist = 1.55e-6 * 0.2 / (np.pi * 50e-6)
    assert offset.grad.item() == approx(20 * 5e-4 / waist**2 / np.log(10), rel=1e-4)


@pytest.mark.parametrize("path", ["still", "air"])
@pytest.mark.parametrize("key", ["compare.0.mask", "compare.0.receiver.mask"])
def test_by_every_pixel_of_a_mask(key, path):
    link = Link(MODES.replace({"compare": [SLM | {"fill_factor": 0.9}]} | ONE_PORT | PATHS[path]))
    check(link, lambda x: {key: x}, GRID.azimuth, 0.01)


def test_by_a_row_of_jones_maps_with_a_matched_receiver():
    spiral = 0.8 * np.multiply.outer(np.eye(2), np.exp(1j * GRID.azimuth))
    port = {"charge": 1, "angle": 0.0, "polarization": "30 deg", "input_polarization": "30 deg"}
    entry = SLM | {"mask": np.array([spiral, abs(spiral)]), "spacing": "1 mm"}
    link = Link(MODES.replace({"compare": [entry], "ports": [port]}))
    check(link, lambda x: {"compare.0.mask": x}, entry["mask"], 0.003)


@pytest.mark.parametrize("path", ["still", "air"])
def test_by_a_modes_weights(path):
    mode = {"parts": [{"charge": 1}, {"charge": -1}, {"charge": 0}]}
    link = Link(MODES.replace({"ports": [{"mode": mode}]} | PATHS[path]))
    check(link, lambda x: {"ports.0.mode.weights": x}, [1, 0.5j, 0.2], 0.01, 0.01)


def test_by_a_fields_values():
    grid = Grid(32, 4e-4)
    beam = (1 + 200j * grid.x) * np.exp(-((grid.radius / 2e-3) ** 2))
    port = {"mode": {"file": beam, "pitch": 4e-4, "waist": 2e-3}}
    link, smooth = Link(MODES.replace({"ports": [port]})), beam * grid.y / 2e-3

    def field(amount):
        make = torch.tensor if torch.is_tensor(amount) else np.array
        return {"ports.0.mode.file": make(beam) + amount * make(smooth)}

    check(link, field, 0.3, 0.02, 0.01)


class Relief(Surface):
    """Written with numpy alone."""

    depth: np.ndarray
    scale: float = 1.0

    def forward(self, fields):
        return fields.with_values(fields.values * np.exp(1j * self.scale * self.depth))

    def adjoint(self, fields):
        return fields.with_values(fields.values * np.exp(-1j * self.scale * self.depth))

    def gradient(self, arriving, wanted):
        terms = wanted.values.conj() * 1j * self.scale * self.forward(arriving).values
        return terms.real.reshape(-1, *self.depth.shape).sum(axis=0)


def test_by_the_geometry_and_the_numbers_of_your_own_surface():
    entry = {"name": "own", "surfaces": [Relief(depth=GRID.azimuth)] * 2, "spacing": "1 mm"}
    sizes = {"pitch": "8 um", "atoms": 40, "waist": "50 um"}
    link = Link(MODES.replace({"compare": [entry | sizes], "ports": [{"charge": 2, "angle": 0.0}]}))
    check(link, lambda x: {"compare.0.surfaces.0.depth": x}, GRID.azimuth, 0.01)
    check(link, lambda x: {"compare.0.surfaces.1.scale": x}, 0.9, 0.005)


class Bowl(ThinSurface):
    curvature: torch.Tensor

    def transmission(self, grid, wavelength):
        return torch.exp(1j * self.curvature * torch.tensor(grid.radius**2))


def test_through_inserted_steps_in_turbulence():
    def coupled(curvature):
        link = Link(MODES.replace(AIR)).insert_step("bowl", Bowl(curvature=curvature), "path")
        iris = lambda light: aperture(shift(light, x=1e-4), 9e-3)  # noqa: E731
        return score(link.insert_step("iris", iris, "bowl").h())

    curvature = torch.tensor(2e4, dtype=torch.float64, requires_grad=True)
    coupled(curvature).backward()
    high, low = (coupled(curvature.detach() + step) for step in (1e3, -1e3))
    assert curvature.grad.item() == approx((high - low).item() / 2e3, rel=3e-3)


def test_a_function_multiplies_the_light_by_a_tensor_as_a_surface_does():
    curvature = torch.tensor(2e4, dtype=torch.float64, requires_grad=True)
    surface = Bowl(curvature=curvature)

    def function(light):
        return light * surface.transmission(light.grid, light.wavelength)

    slopes = [
        torch.autograd.grad(score(Link(MODES).insert_step("bowl", one, "path").h()), curvature)[0]
        for one in (surface, function)
    ]
    assert slopes[1].item() == approx(slopes[0].item(), rel=1e-4) and slopes[0].item()


def test_of_the_light_after_a_step():
    def middle(link):
        return 1e3 * link.fields(after="path")[0, 0].centroid()[0]

    link = Link(MODES.replace({"compare": [SLM], "path.distance": 2.0} | ONE_PORT))
    check(link, lambda x: {"path.transmitter_tilt": x}, 1e-5, 3e-6, 0.02, middle)


def test_a_field_of_a_tensor_keeps_its_gradient_through_the_elements():
    def peak(values):
        light = lens(Field(values, 5e-5, 1.55e-6).normalized(), 0.5)
        return oamlink.propagate(light, 0.05).intensity[3:5, 3:5].sum() * 1e-8

    values = torch.tensor(np.exp(-(Grid(8, 0.5).radius ** 2)) + 0j, requires_grad=True)
    assert torch.autograd.gradcheck(peak, values)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"modulation": "16qam", "phases": "drifting"},
        {"modulation": "8psk", "equalizer": "mmse"},
        {"modulation": "ook"},
    ],
)
def test_of_the_exact_ber_by_h_and_by_its_level(keys):
    rng = np.random.default_rng(2)
    h = np.eye(3) * 0.8 + 0.06 * rng.normal(size=(2, 3, 3, 2)) @ [1, 1j]
    direction, levels = rng.normal(size=(*h.shape, 2)) @ [1, 1j], np.array([-14.0, -17.0])
    tensors = [torch.tensor(values, requires_grad=True) for values in (h, levels)]
    found = exact_ber(tensors[0], noise_db=tensors[1], **keys)
    assert found.detach().numpy() == approx(exact_ber(h, noise_db=levels, **keys), rel=1e-12)
    found.log().sum().backward()

    def total(change, rise):
        return np.log(exact_ber(h + change * direction, noise_db=levels + rise, **keys)).sum()

    by_h, by_level = (
        (total(2e-5, 0) - total(-2e-5, 0)) / 4e-5,
        (total(0, 0.01) - total(0, -0.01)) / 0.02,
    )
    assert np.vdot(tensors[0].grad.numpy(), direction).real == approx(by_h, rel=5e-3)
    assert tensors[1].grad.sum().item() == approx(by_level, rel=5e-3)


def test_the_slope_of_qpsk_is_its_closed_form():
    snr_db = torch.tensor(8.0, dtype=torch.float64, requires_grad=True)
    exact_ber([[1.0]], snr_db).sum().backward()
    q = 10**0.4
    assert snr_db.grad.item() == approx(
        -np.exp(-(q**2) / 2) / (2 * np.pi) ** 0.5 * q * np.log(10) / 20
    )


def test_of_the_ber_of_a_link():
    def ber(link):
        return 1e3 * exact_ber(link.h(), noise_db=-12.0).mean()

    check(Link(MODES), lambda x: {"path.tilt": x}, 2e-5, 2e-7, 3e-3, ber)


def test_what_has_no_gradient_is_refused():
    ideal = Link(MODES.replace({"compare": "ideal", "metasurface": {"atoms": 64, "waist": 15e-6}}))
    with pytest.raises(InputError, match=r"metasurface\.waist has no gradient"):
        ideal.replace({"metasurface.waist": torch.tensor(15e-6, requires_grad=True)}).h()
    mode = {"parts": PORTS, "weights": torch.ones(2, requires_grad=True)}
    with pytest.raises(InputError, match="no gradient follows"):
        ideal.replace({"ports": [{"mode": mode}]})
