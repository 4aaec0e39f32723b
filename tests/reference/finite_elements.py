"""Remake the reference scattering matrices by finite elements, with no code of oamlink's.

    pip install ngsolve scipy
    python tests/reference/finite_elements.py tests/reference/cuboids.json [CASE ...] [--write]

It prints how far each case is from its stored result, and with --write it stores the new one.
README.md, beside this file, describes the keys of a case.

The electric field in one period is expanded in edge elements. Above and below the structure it is
a sum of plane waves, one for each diffraction order and polarisation, which leave without
reflection. Lengths are in nm in the file and in um here.
"""

import argparse
import json
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import ngsolve as ng
import numpy as np
from netgen import occ
from scipy.sparse.linalg import LinearOperator, gmres

NM = 1e-3
PADDING = 0.3  # of the shortest period: the clear space that is meshed above and below
FADED = 3.5  # nepers: an order that decays this much across the padding needs no wave of its own
SMALLEST_ENTRY = 0.002


def index_of(material):
    return complex(*material) if isinstance(material, list) else complex(material)


def is_metal(material):
    return index_of(material).imag > 1


def polygon(points, z):
    pen = occ.WorkPlane(occ.Axes((0, 0, z), n=occ.Z, h=occ.X)).MoveTo(*points[0])
    for point in points[1:]:
        pen.LineTo(*point)
    return pen.Close().Face()


def footprint(atom, z):
    """The face of one atom at height z."""
    length, width, radius = (atom.get(key, 0) * NM for key in ("length", "width", "corner"))
    pen = occ.WorkPlane(occ.Axes((0, 0, z), n=occ.Z, h=occ.X))
    if "outline" in atom:
        face = polygon(NM * np.array(atom["outline"]), z)
    elif atom.get("shape") == "ellipse":
        long, short = max(length, width) / 2, min(length, width) / 2
        face = (pen.Ellipse(long, short) if long > short else pen.Circle(long)).Face()
        face = face.Rotate(occ.Axis((0, 0, 0), occ.Z), 90 if width > length else 0)
    else:
        pen.MoveTo(radius - length / 2, -width / 2)
        for side in (length, width) * 2:
            pen.Line(side - 2 * radius)
            if radius:
                pen.Arc(radius, 90)
            else:
                pen.Rotate(90)
        face = pen.Face()
    if "hole" in atom:
        face -= footprint(atom["hole"], z)
    turned = face.Rotate(occ.Axis((0, 0, 0), occ.Z), atom.get("angle", 0))
    return turned.Move(occ.Vec(atom.get("x", 0) * NM, atom.get("y", 0) * NM, 0))


def body(atom, z, thickness):
    """One tier of an atom. With a `foot`, it is ruled from that outline up to its own."""
    if "foot" not in atom:
        return occ.Prism(footprint(atom, z), occ.Vec(0, 0, thickness))
    top, foot = atom, atom | atom["foot"]
    outer = [{key: end[key] for key in end.keys() - {"hole"}} for end in (foot, top)]
    wires = [footprint(end, at).wires[0] for end, at in zip(outer, (z, z + thickness), strict=True)]
    solid = occ.ThruSections(wires, solid=True)
    if "hole" in atom:
        solid -= body(top["hole"] | {"foot": foot["hole"]}, z, thickness)
    return solid


class Structure:
    """The mesh of one period, the index of each region, and the two planes where waves leave."""

    def __init__(self, case):
        self.case, self.indices = case, {}
        self.vectors = NM * np.array(case["lattice"], float)
        self.padding = PADDING * np.linalg.norm(self.vectors, axis=1).min()
        posts, z = [], 0.0
        for material, thickness in case["tiers"]:
            posts += [self.post(atom, z, thickness * NM, material) for atom in case["atoms"]]
            z += thickness * NM
        top, cover = z + self.padding, case.get("cover", 1)
        around = self.slab(0, top)
        for post in posts:
            around -= post
        layers, z = [self.fill(around, cover)], 0.0
        # A metal needs no mesh: its surface impedance is nearly the same for every order.
        below = [] if is_metal(case["substrate"]) else [[case["substrate"], self.padding / NM]]
        for material, thickness in case.get("films", []) + below:
            z -= thickness * NM
            layers.append(self.fill(self.slab(z, thickness * NM), material))
        self.planes = {
            "cover": (top, index_of(cover)),
            "substrate": (z, index_of(case["substrate"])),
        }
        solids = posts + layers
        if case.get("mirror"):
            half = occ.Box((-9, 0, -9), (9, 9, 9))
            solids = [self.cut(solid, half) for solid in solids]
        self.mesh = self.generate(occ.Glue(solids))

    def cut(self, solid, half):
        """The part of a solid in y > 0. The edges that the cut makes are not singular."""
        part = solid * half
        for piece in (*part.edges, *part.vertices):
            if abs(piece.center.y) < 1e-7:
                piece.hpref = 0
        return part

    def fill(self, solid, material):
        name = f"region{len(self.indices)}"
        self.indices[name] = index_of(material)
        solid.mat(name)
        return solid

    def slab(self, z, thickness):
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) @ self.vectors / 2
        return occ.Prism(polygon(corners, z), occ.Vec(0, 0, thickness))

    def post(self, atom, z, thickness, material):
        solid = self.fill(body(atom, z, thickness), material)
        if is_metal(material):  # its field is singular at its edges, so elements shrink there
            solid.maxh, solid.edges.maxh = 120 * NM, self.case["edge"] * NM
            solid.edges.hpref = solid.vertices.hpref = 1
        else:
            solid.maxh = self.case["wavelength"] * NM / abs(index_of(material)) / 2.6
            solid.edges.maxh = self.case["wavelength"] * NM / abs(index_of(material)) / 5
        return solid

    def generate(self, shape):
        def faces_at(point):
            found = [f for f in shape.faces if np.allclose([f.center.x, f.center.y], point)]
            return sorted(found, key=lambda face: face.center.z)

        periods = self.vectors
        if self.case.get("mirror"):
            periods = periods[:1]
            for face in shape.faces:
                if np.isclose(face.center.y, [0, self.vectors[1, 1] / 2]).any():
                    face.name = "mirror"
        middle = np.array([0, self.vectors[1, 1] / 4 if self.case.get("mirror") else 0])
        for number, vector in enumerate(periods):
            shift = occ.gp_Trsf.Translation(occ.Vec(*vector, 0))
            ends = faces_at(middle - vector / 2), faces_at(middle + vector / 2)
            for first, second in zip(*ends, strict=True):
                first.Identify(second, f"period{number}", occ.IdentificationType.PERIODIC, shift)
        for name, (z, _) in self.planes.items():
            for face in shape.faces:
                if abs(face.center.z - z) < 1e-7:
                    face.name = name
        largest = min(0.3, self.case["wavelength"] * NM / 4.8)
        geometry = occ.OCCGeometry(shape)
        mesh = ng.Mesh(geometry.GenerateMesh(maxh=largest, grading=0.6, curvaturesafety=1.5))
        if any(is_metal(material) for material, _ in self.case["tiers"]):
            mesh.RefineHP(self.case.get("levels", 3), 0.25)
        if any("shape" in atom or "corner" in atom for atom in self.case["atoms"]):
            mesh.Curve(3)
        return mesh

    def space(self, bloch):
        """Edge elements whose field repeats with the phase exp(i bloch . r)."""
        order = self.case.get("order", 3)
        edges = ng.HCurl(self.mesh, order=order, complex=True, dirichlet="mirror")
        if not bloch.any():
            return ng.Periodic(edges)
        phases = {}
        for pair, number in self.mesh.GetPeriodicNodePairs(ng.VERTEX):
            start, end = (np.array(self.mesh.vertices[vertex].point[:2]) for vertex in pair)
            phases[number] = np.exp(1j * bloch @ (end - start))
        return ng.Periodic(edges, phase=[phases[number] for number in sorted(phases)])


@dataclass(frozen=True)
class Wave:
    """A plane wave that leaves through one of the two planes; "x" is p and "y" is s."""

    plane: str
    order: tuple[int, int]
    polarization: str
    k: np.ndarray  # along the plane
    kz: complex
    direction: np.ndarray  # of the electric field along the plane
    admittance: complex


def waves_of(structure, k0, bloch):
    """The orders that still have some amplitude when they reach each plane."""
    reciprocal = 2 * np.pi * np.linalg.inv(structure.vectors).T
    for plane, (_, index) in structure.planes.items():
        for order in product(range(-24, 25), repeat=2):
            k = bloch + np.array(order) @ reciprocal
            kz = np.sqrt((index * k0) ** 2 - k @ k + 0j)
            if k @ k - (index.real * k0) ** 2 > (FADED / structure.padding) ** 2:
                continue
            p = k / np.linalg.norm(k) * (-1 if k[0] < 0 else 1) if k.any() else np.array([1.0, 0])
            yield Wave(plane, order, "x", k, kz, p, (index * k0) ** 2 / kz)
            yield Wave(plane, order, "y", k, kz, np.array([-p[1], p[0]]), kz)


def responder(structure, k0, bloch, waves):
    """A function from sheets of current, one for each wave, to the waves' amplitudes.

    Here each plane absorbs as if every wave met it head on, which keeps the matrix sparse.
    """
    space = structure.space(bloch)
    field, test = space.TnT()
    permittivity = structure.mesh.MaterialCF({key: n**2 for key, n in structure.indices.items()})
    form = ng.BilinearForm(space, symmetric=not bloch.any(), condense=True)
    form += (ng.curl(field) * ng.curl(test) - k0**2 * permittivity * field * test) * ng.dx
    for plane, (_, index) in structure.planes.items():
        form += -1j * k0 * index * field.Trace() * test.Trace() * ng.ds(plane)
    matrix = form.Assemble().mat
    method = "umfpack" if bloch.any() else "sparsecholesky"
    inverse = matrix.Inverse(space.FreeDofs(coupling=True), inverse=method)
    on_planes = np.flatnonzero(list(space.GetDofs(structure.mesh.Boundaries("cover|substrate"))))
    sheets, is_mirrored = [], structure.case.get("mirror", False)
    for wave in waves:
        across = [ng.exp(1j * wave.k[1] * ng.y)] * 2
        if is_mirrored:  # the part of the wave whose x field is odd in y, and whose y field is even
            across = [1j * ng.sin(wave.k[1] * ng.y), ng.cos(wave.k[1] * ng.y)]
        along = [float(part) * factor for part, factor in zip(wave.direction, across, strict=True)]
        current = ng.CF((*along, 0)) * ng.exp(1j * wave.k[0] * ng.x)
        sheet = ng.LinearForm(current * test.Trace() * ng.ds(wave.plane, bonus_intorder=4))
        sheets.append(sheet.Assemble().vec.FV().NumPy()[on_planes])
    sheets, area = np.array(sheets), abs(np.linalg.det(structure.vectors))
    area /= 2 if is_mirrored else 1
    source, solution = matrix.CreateColVector(), matrix.CreateColVector()
    source[:] = 0

    def respond(currents):
        source.FV().NumPy()[on_planes] = currents @ sheets
        solution.data = inverse * source
        return sheets.conj() @ solution.FV().NumPy()[on_planes] / area

    return respond


def sound_structure(case):
    """Refining towards the edges flattens an element of some meshes, so try finer ones in turn."""
    for shrink in 0.9 ** np.arange(12):
        structure = Structure(case | {"edge": shrink * case.get("edge", 90)})
        if ng.Integrate(1, structure.mesh, element_wise=True).NumPy().min() > 1e-16:
            return structure
    raise SystemExit('every mesh has a flat element: give another "edge"')


def scatter(case):
    """The entries of the scattering matrix, normalised to power and referred to z = 0."""
    structure, lit = sound_structure(case), case.get("lit_from", "cover")
    k0 = 2 * np.pi / (case["wavelength"] * NM)
    sine = np.sin(np.radians(case.get("theta", 0)))
    bloch = np.array([k0 * structure.planes[lit][1].real * sine, 0.0])
    waves = list(waves_of(structure, k0, bloch))
    if case.get("mirror"):  # a p wave in the x-z plane has the other symmetry
        waves = [wave for wave in waves if wave.k[1] or wave.polarization == "y"]
    respond = responder(structure, k0, bloch, waves)
    # A sheet of current makes up the difference between a wave's admittance and its plane's.
    excess = 1j * np.array([w.admittance - k0 * structure.planes[w.plane][1] for w in waves])
    exact = LinearOperator((len(waves),) * 2, lambda a: a - respond(excess * a), dtype=complex)
    to_origin = [np.exp(-1j * w.kz * abs(structure.planes[w.plane][0])) for w in waves]
    found = {}
    for number, incident in enumerate(waves):
        if (incident.plane, incident.order) != (lit, (0, 0)):
            continue
        unit = np.eye(len(waves))[number]
        drive = respond(-2j * incident.admittance * unit)
        total, failed = gmres(exact, drive, rtol=1e-6, restart=len(waves), maxiter=2)
        if failed:
            raise SystemExit("the amplitudes of the orders did not converge")
        for wave, amplitude, shift in zip(waves, total - unit, to_origin, strict=True):
            entry = amplitude * np.sqrt(wave.admittance / incident.admittance)
            entry *= shift * to_origin[number]
            if abs(wave.kz.imag) < 1e-9 and abs(entry) > SMALLEST_ENTRY:
                side, (m, n) = "r" if wave.plane == lit else "t", wave.order
                key = f"{side} {m} {n} {wave.polarization}{incident.polarization}"
                found[key] = [round(entry.real, 4), round(entry.imag, 4)]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("cases", nargs="*", help="all of them, if none is named")
    parser.add_argument("--write", action="store_true", help="store the results in the file")
    options = parser.parse_args()
    cases = json.loads(options.file.read_text())
    for name in options.cases or cases:
        stored, found = cases[name].get("found", {}), scatter(cases[name])
        changes = [
            abs(complex(*found.get(key, [0])) - complex(*stored.get(key, [0])))
            for key in stored or found
        ]
        print(f"{name}: {max(changes):.4f} from the stored result", flush=True)
        cases[name]["found"] = found
        if options.write:
            lines = [f" {json.dumps(key)}: {json.dumps(case)}" for key, case in cases.items()]
            options.file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
