"""Remakes finite_array_3.json and finite_array_12.json: what silicon pillars scatter, by Meep.

It shares no code with oamlink. Lengths are in micrometres. A plane wave of unit amplitude,
polarised along x, arrives from the air. Each entry is the Fourier transform of the field that is
scattered into the glass, normalised to power and referred to the glass's face, in the direction
whose sines in air are given.

The 3 x 3 pillars have two mirror planes, and the 12 x 12 have random sizes. After the number of
pillars a side come the resolutions, in pixels per micrometre.

    python tests/reference/finite_array.py 3 10 20 30
    python tests/reference/finite_array.py 12 10 15 20
"""

import json
import sys
import time
from pathlib import Path

import meep as mp
import numpy as np

CASE = {
    "wavelength": 1.55, "period": 0.65, "height": 0.9, "pillar": 3.48, "glass": 1.444,
    "length": [[0.3, 0.2, 0.3], [0.25, 0.4, 0.25], [0.3, 0.2, 0.3]],
    "width": [[0.3, 0.35, 0.3], [0.4, 0.25, 0.4], [0.3, 0.35, 0.3]],
    "sines": [[0, 0], [0.3, 0], [0.6, 0], [0, 0.3], [0, 0.6]],
}  # fmt: skip
COUNT = int(sys.argv[1])
IS_SYMMETRIC = COUNT == 3
if not IS_SYMMETRIC:
    sizes = np.random.default_rng(0).choice([0.2, 0.25, 0.3, 0.35, 0.4], (2, COUNT, COUNT))
    CASE["length"], CASE["width"] = sizes.tolist()
K0, GLASS = 2 * np.pi / CASE["wavelength"], CASE["glass"]
SIDE, TALL, PML, DURATION = COUNT * CASE["period"] + 2.25, 4.0, 0.7, 130
FLOOR, SOURCE = -0.7, 1.0  # the glass's face and the source, in Meep's z
HALF, BELOW, ABOVE = (
    COUNT * CASE["period"] / 2 + 0.175,
    0.3,
    1.2,
)  # the closed box, about the pillars
E, H = (mp.Ex, mp.Ey, mp.Ez), (mp.Hx, mp.Hy, mp.Hz)


def simulation(resolution, pillars):
    """With no pillars, a thin periodic column is enough."""
    glass = mp.Block(
        (mp.inf, mp.inf, TALL), center=(0, 0, FLOOR - TALL / 2), material=mp.Medium(index=GLASS)
    )
    side = SIDE if pillars else 0
    pulse = mp.GaussianSource(1 / CASE["wavelength"], fwidth=0.4, is_integrated=True)
    return mp.Simulation(
        mp.Vector3(side, side, TALL),
        resolution,
        geometry=[glass, *pillars],
        sources=[mp.Source(pulse, mp.Ex, mp.Vector3(z=SOURCE), size=mp.Vector3(side, side))],
        boundary_layers=[mp.PML(PML, mp.ALL if pillars else mp.Z)],
        symmetries=[mp.Mirror(mp.X, -1), mp.Mirror(mp.Y)] if pillars and IS_SYMMETRIC else [],
        k_point=False if pillars else mp.Vector3(),
        dimensions=3,
        ensure_periodicity=False,
    )


def reverse_wave(points, sines):
    """E and H of the unit wave that comes up through the bare glass, against these sines."""
    size = np.hypot(*sines)
    u = -np.array([*sines, 0]) / size if size else np.array([-1.0, 0, 0])
    is_p, inside = not sines[1], points[..., 2] < 0
    cos_glass, cos_air = np.sqrt(GLASS**2 - size**2), np.sqrt(1 - size**2)  # each times its index
    below, above = (GLASS**2 / cos_glass, 1 / cos_air) if is_p else (cos_glass, cos_air)
    r = (below - above) / (below + above)
    e, h = 0, 0
    for where, kz, amplitude in (
        (inside, cos_glass, 1),
        (inside, -cos_glass, r),
        (~inside, cos_air, 1 + r),
    ):
        k = size * u + [0, 0, kz]
        field = np.array([1, 0, -k[0] / kz]) * amplitude / np.sqrt(below)
        phase = (where * np.exp(1j * K0 * points @ k))[..., None]
        e, h = e + phase * field, h + phase * np.cross(k, field)
    return e, h


def scattered(resolution):
    frequency = 1 / CASE["wavelength"]
    bare = simulation(resolution, [])
    probe = bare.add_dft_fields([mp.Ex], [frequency], center=mp.Vector3(z=FLOOR), size=mp.Vector3())
    bare.run(until=DURATION)
    arriving = bare.get_dft_array(probe, mp.Ex, 0).mean() * (1 + GLASS) / 2
    places = (np.arange(COUNT) - (COUNT - 1) / 2) * CASE["period"]
    pillars = [
        mp.Block(
            (CASE["length"][j][i], CASE["width"][j][i], CASE["height"]),
            center=(places[i], places[j], FLOOR + CASE["height"] / 2),
            material=mp.Medium(index=CASE["pillar"]),
        )
        for j, i in np.ndindex(COUNT, COUNT)
    ]
    sim, faces = simulation(resolution, pillars), []
    middle = np.array([0, 0, FLOOR + (ABOVE - BELOW) / 2])
    sides = np.array([2 * HALF, 2 * HALF, ABOVE + BELOW])
    for normal in np.vstack([np.eye(3), -np.eye(3)]):
        center, size = middle + normal * sides / 2, sides * (1 - abs(normal))
        where = mp.Volume(mp.Vector3(*center), mp.Vector3(*size))
        faces.append((normal, sim.add_dft_fields([*E, *H], [frequency], where=where)))
    sim.run(until=DURATION)
    # By reciprocity, the fields on any closed surface tell what leaves in each direction.
    found = np.zeros(len(CASE["sines"]), complex)
    for normal, monitor in faces:
        *axes, weights = sim.get_array_metadata(dft_cell=monitor)
        points = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 3) - [0, 0, FLOOR]
        e, h = (
            np.stack([sim.get_dft_array(monitor, c, 0).ravel() for c in part], -1)
            for part in (E, H)
        )
        for number, sines in enumerate(CASE["sines"]):
            e_back, h_back = reverse_wave(points, sines)
            flux = (np.cross(e, h_back) - np.cross(e_back, h)) @ normal
            found[number] -= weights.ravel() @ flux / 2 / arriving
    return found


if __name__ == "__main__":
    mp.verbosity(0)
    runs = []
    for resolution in map(int, sys.argv[2:]):
        start = time.process_time()
        found = scattered(resolution)
        pairs = np.stack([found.real, found.imag], -1).round(4).tolist()
        seconds = round(time.process_time() - start, 1)
        runs.append({"resolution": resolution, "seconds": seconds, "found": pairs})
        print(runs[-1], flush=True)
    content = {**CASE, "meep": mp.__version__, "runs": runs}
    Path(__file__).with_name(f"finite_array_{COUNT}.json").write_text(json.dumps(content) + "\n")
