"""The integral solver against Fourier modal (RCWA) solvers: an ellipse, a cross and an I-beam.

They come with the `rcwa` extra. Each gets more harmonics until it is as near to the finite-element
result as oamlink is, or has taken `PATIENCE` times as long. Compiling and drawing the atom are not
counted against them, and only their two diagonal Jones entries are judged.
"""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import shapely

from harness import Figure, duration
from oamlink.core.threads import one_blas_thread, one_torch_thread
from oamlink.designer import Cell, solve
from oamlink.designer.cell.geometry import as_polygons

REFERENCE = Path(__file__).parents[1] / "tests/reference"
CASES = json.loads((REFERENCE / "atoms.json").read_text())
CASES |= json.loads((REFERENCE / "many_sizes.json").read_text())
PATIENCE, NM = 40, 1e-9

Job = Callable[[], np.ndarray]


class Atom:
    """A case of the finite-element results, in nm. Its cell allows sizes up to `largest`."""

    def __init__(self, case: dict, largest: float) -> None:
        (atom,), ((self.index, self.height),) = case["atoms"], case["tiers"]
        self.period, self.wavelength = case["lattice"][0][0], case["wavelength"]
        self.substrate = case["substrate"]
        self.found = case.get("found", {})
        # The peers' light starts at the atom's top.
        self.to_foot = np.exp(-2j * np.pi * self.height / self.wavelength)
        named = case.get("named", atom)
        wavelength = self.wavelength * NM
        self.cell = Cell(
            period=self.period * NM,
            mode="transmission",
            band={"from": wavelength, "to": wavelength, "points": 1},
            atom={"shape": named.get("shape", "rectangle"), "material": {"n": self.index}}
            | {"wall_angle": np.radians(case.get("wall", 90))}
            | {"height": self.height * NM, "max_size": largest * NM},
            layers=[{"material": {"n": self.substrate}}],
        )
        self.sizes = {name: named[name] * NM for name in self.cell.atom.shape.parameters}
        self.angle = np.radians(atom.get("angle", 0))

    @property
    def expected(self) -> np.ndarray:
        return np.array([complex(*self.found[f"t 0 0 {entry}"]) for entry in ("xx", "yy")])

    def permittivity(self, pixels: int = 256, samples: int = 4, depth: float = 0) -> np.ndarray:
        """Its section [x, y] a share of the way down. A pixel is the mean of some samples."""
        x = ((np.arange(samples * pixels) + 0.5) / (samples * pixels) - 0.5) * self.period
        own = (x[:, None] + 1j * x) * np.exp(-1j * self.angle)
        sizes = np.c_[list(self.sizes.values())] + depth * self.cell.atom.flare
        outline = self.cell.atom.shape.smooth_outline(*sizes / NM)
        inside = shapely.contains_xy(as_polygons(outline).item(), own.real, own.imag)
        shares = inside.reshape(pixels, samples, pixels, samples).mean(axis=(1, 3))
        return 1 + (self.index**2 - 1) * shares


def with_oamlink(atom: Atom) -> Job:
    nudges = iter(1 + 1e-7 * np.arange(100))  # so that no call finds its atom's basis kept

    def job() -> np.ndarray:
        sizes = atom.sizes | {"length": atom.sizes["length"] * next(nudges)}
        return solve(atom.cell, angle=atom.angle, **sizes).jones[0].diagonal()

    return job


def with_fmmax(atom: Atom, order: int, slices: int = 1) -> Job:
    import fmmax
    import jax
    import jax.numpy as jnp

    lattice = fmmax.LatticeVectors(u=atom.period / 1e3 * fmmax.X, v=atom.period / 1e3 * fmmax.Y)
    expansion = fmmax.generate_expansion(lattice, round(np.pi * order**2))
    eigensolve = partial(
        fmmax.eigensolve_isotropic_media,
        jnp.asarray(atom.wavelength / 1e3),
        jnp.zeros(2),
        lattice,
        expansion=expansion,
        formulation=fmmax.Formulation.JONES_DIRECT_FOURIER,
    )
    zeroth = jnp.array([expansion.num_terms, 0])  # amplitudes are those of Hx, then of Hy

    @jax.jit
    def transmit(pillar: jax.Array) -> jax.Array:
        layers = [
            eigensolve(eps)
            for eps in (jnp.ones((1, 1)), *pillar, jnp.full((1, 1), atom.substrate**2))
        ]
        thickness = [
            jnp.asarray(height) for height in (0.0, *[atom.height / 1e3 / slices] * slices, 0.0)
        ]
        return fmmax.stack_s_matrix(layers, thickness).s11[zeroth, zeroth]

    # Grey pixels would stall its error at 0.007. Those of 1 nm fit straight edges exactly.
    depths = (np.arange(slices) + 0.5) / slices
    pillar = jnp.asarray([atom.permittivity(round(atom.period), 1, depth) for depth in depths])
    compiled = transmit.lower(pillar).compile()
    return lambda: np.asarray(compiled(pillar)) * atom.to_foot / np.sqrt(atom.substrate)


def with_torcwa(atom: Atom, order: int) -> Job:
    import torch
    import torcwa

    pillar = torch.tensor(atom.permittivity(), dtype=torch.float32)

    def job() -> np.ndarray:
        cell = torcwa.rcwa(
            1 / atom.wavelength, [order] * 2, [atom.period] * 2, device=torch.device("cpu")
        )
        cell.add_output_layer(eps=atom.substrate**2)
        cell.set_incident_angle(0.0, 0.0)
        cell.add_layer(atom.height, eps=pillar)
        cell.solve_global_smatrix()
        entries = [cell.S_parameters([0, 0], polarization=entry).item() for entry in ("xx", "yy")]
        return np.array(entries) * atom.to_foot

    return job


def with_meent(atom: Atom, order: int) -> Job:
    import meent

    pillar = np.sqrt(atom.permittivity()).T[None]

    def job() -> np.ndarray:
        cell = meent.call_mee(
            backend=0,
            pol=0,
            n_bot=atom.substrate,
            fto=[order] * 2,
            period=[atom.period] * 2,
            wavelength=atom.wavelength,
            thickness=[atom.height],
            ucell=pillar,
            enhanced_dfs=False,
        )
        found = cell.conv_solve()
        p, s = found.res_tm_inc.T_p[order, order], found.res_te_inc.T_s[order, order]
        # Its time goes as exp(+i omega t), and its p amplitude is i times that of H.
        return (
            np.conj([-1j * p / np.sqrt(atom.substrate), s * np.sqrt(atom.substrate)]) * atom.to_foot
        )

    return job


def measure(job: Job, expected: np.ndarray, repeats: int) -> tuple[float, float]:
    """The error, and the least processor time of all threads together."""
    times = []
    with one_blas_thread(), one_torch_thread():
        for _ in range(repeats):
            started = time.process_time()
            error = float(np.abs(job() - expected).max())
            times.append(time.process_time() - started)
    return error, min(times)


def race(atom: Atom, peers: dict[str, Callable[[Atom, int], Job]], lead: float) -> Iterator[Figure]:
    """`lead` is how many times as fast the manual says that oamlink is."""
    kind = atom.cell.atom.shape.kind
    our_error, ours = measure(with_oamlink(atom), atom.expected, 10)
    print(f"\n| {kind} | highest order | error | time | over ours |\n" + "| --- " * 5 + "|")
    print(f"| oamlink | | {our_error:.4f} | {duration(ours)} | 1 |")
    if kind == "ellipse":
        yield Figure("a silicon ellipse at one wavelength, ms", 1e3 * ours, 0, 50)
    for name, peer in peers.items():
        if not find_spec(name):
            print(f"| {name} | not installed | | | |")
            continue
        for order in range(5, 20, 2):
            error, theirs = measure(peer(atom, order), atom.expected, 2 if order <= 5 else 1)
            print(f"| {name} | {order} | {error:.4f} | {duration(theirs)} | {theirs / ours:.1f} |")
            if error <= our_error or theirs > PATIENCE * ours:
                break
        yield Figure(f"{kind}: times as fast as {name} at equal error", theirs / ours, lead, np.inf)


def cases() -> Iterator[Figure]:
    peers = {"fmmax": with_fmmax, "torcwa": with_torcwa, "meent": with_meent}
    yield from race(Atom(CASES["silicon-ellipse"], 500), peers, 30)
    yield from race(Atom(CASES["silicon-cross-of-four-sizes"], 540), {"fmmax": with_fmmax}, 6)
    yield from race(Atom(CASES["titania-i-beam-280x340-550"], 340), {"fmmax": with_fmmax}, 8)
