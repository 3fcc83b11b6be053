"""The user's own force field, from a GROMACS, Amber or OpenMM file. OpenMM is loaded only when it is built."""

from __future__ import annotations

import copy
import math
import os
import re
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from waterorder.core.errors import InputError
from waterorder.potentials.description import Description, Precision
from waterorder.potentials.rigid_models import RIGID_MODELS

if TYPE_CHECKING:
    import numpy as np

    from waterorder.core.system import System
    from waterorder.potentials.contract import Potential

SUFFIXES = (".top", ".prmtop", ".parm7", ".xml")

_CUTOFF, _SWITCH = 1.0, 0.2  # nm; Lennard-Jones terms fade out over the last stretch
_WIDEST_CUTOFF = 0.47  # of the cell's width, so that it may shrink a little
_EWALD_ERROR = {"single": 1e-4, "double": 1e-6}
_INCLUDE = re.compile(r'\s*#\s*include\s+["<](.+?)[">]')
_ATOM_TYPE = re.compile(r"(\s[-+.\d]+\s+[-+.\d]+)(?=\s+[ADSV]\s+[-+.\d]\S*\s+[-+.\d]\S*\s*$)")
_ONLY_MOLECULE = re.compile(r"(\[\s*molecules\s*\]\s+\S+)\s+\d+\s*\Z")
# OpenMM passes over these sections in silence.
_IGNORED = re.compile(r"^\s*\[\s*(\w*polarization|intermolecular_interactions|pairs_nb)\s*\]", re.MULTILINE)


def force_field(source: Any) -> Description:
    """From the path of a file, or from an `openmm.System`."""
    name = source if isinstance(source, str) else "<OpenMM system>"
    files = {source: None} if isinstance(source, str) else {}
    if name.endswith(".top") and Path(name).is_file():
        files |= dict.fromkeys(str(path) for path, _ in _gromacs_lines(Path(name)))
    builder, constrainer = partial(_built, name, source), partial(_constrained, name, source)
    return Description(
        name, f"the force field {name}", builder, 5.0, tuple(files), molecular=False, constrainer=constrainer
    )


def _constrained(name: str, source: Any, system: System) -> System:
    model = _model(name, source, system, None, "single")
    from waterorder.potentials.openmm_engine import Match

    return Match(name, model, system).constrained()


def _built(
    name: str, source: Any, system: System, positions: np.ndarray, cell: np.ndarray | None, precision: Precision
) -> Potential:
    model = _model(name, source, system, cell, precision)
    from waterorder.potentials.external import External
    from waterorder.potentials.openmm_engine import OpenMM

    return External.tried(OpenMM(name, model, system, cell is not None, precision), positions, cell)


def _model(name: str, source: Any, system: System, cell: np.ndarray | None, precision: Precision) -> Any:
    """A new `openmm.System`. One that the user made keeps its own cutoffs."""
    if not find_spec("openmm"):
        raise InputError(f"The force field {name} needs OpenMM: pip install 'waterorder[openmm]'.")
    from openmm import XmlSerializer, app

    from waterorder.potentials.openmm_engine import reduced

    box, options = None, {"nonbondedMethod": app.NoCutoff}
    if cell is not None:
        box = reduced(cell)[0] / 10
        cutoff = min(_CUTOFF, _WIDEST_CUTOFF * box.diagonal().min())
        options = {
            "nonbondedMethod": app.PME,
            "nonbondedCutoff": cutoff,
            "switchDistance": cutoff - _SWITCH,
            "ewaldErrorTolerance": _EWALD_ERROR[precision],
        }
    try:
        if not isinstance(source, str):
            return copy.deepcopy(source)
        text = Path(source).read_text(encoding="utf-8", errors="replace")
        if text.startswith("%VERSION"):  # Amber's topologies are often called .top too
            return _amber(source, system, box, options)
        if not source.endswith(".xml"):
            return _gromacs(Path(source), system, box, options)
        if "<ForceField" in text:
            return _from_templates(source, system, box, options)
        if "<System" not in text:
            raise ValueError("it holds neither a serialised System nor a ForceField")
        return XmlSerializer.deserialize(text)
    except Exception as error:  # OpenMM's parsers raise every kind
        raise InputError(f"Cannot read the force field {name}: {error}") from error


def _gromacs_lines(path: Path, parents: tuple[Path, ...] = ()) -> Iterator[tuple[Path, str]]:
    """A topology's lines and their files, with the user's own includes in place. GROMACS's are left to OpenMM."""
    folders = [path.parent, *map(Path, filter(None, os.environ.get("GMXLIB", "").split(os.pathsep)))]
    for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        candidates = [folder / found[1] for folder in folders] if (found := _INCLUDE.match(line)) else []
        if (included := next(filter(Path.is_file, candidates), None)) is None:
            yield path, line.partition(";")[0]
        elif included.resolve() not in parents:
            yield from _gromacs_lines(included, (*parents, path.resolve()))


def _gromacs(path: Path, system: System, box: np.ndarray | None, options: dict[str, Any]) -> Any:
    from openmm import app

    def with_points(
        mass_and_charge: re.Match[str],
    ) -> str:  # OpenMM takes any one-character field for the particle type
        return "".join(f" {float(number)}" for number in mass_and_charge[1].split())

    # OpenMM defines FLEXIBLE, which GROMACS does not, and it would then guess from names which water is rigid.
    text = "\n".join(["#undef FLEXIBLE", *(_ATOM_TYPE.sub(with_points, line) for _, line in _gromacs_lines(path))])
    if found := _IGNORED.search(text):
        raise ValueError(f"OpenMM does not support [ {found[1]} ]")
    if system.is_pure:  # a topology of water alone serves any amount of it
        text = _ONLY_MOLECULE.sub(rf"\1 {system.molecules}", text)
    with TemporaryDirectory() as folder:
        (whole := Path(folder, path.name)).write_text(text, encoding="ascii", errors="replace")
        return app.GromacsTopFile(str(whole), periodicBoxVectors=box).createSystem(rigidWater=False, **options)


def _amber(path: str, system: System, box: np.ndarray | None, options: dict[str, Any]) -> Any:
    """Amber marks rigid water by a bond between its hydrogens. ParmEd leaves that out, so we know the models too."""
    from openmm import app, unit

    from waterorder.potentials.openmm_engine import Match

    model = app.AmberPrmtopFile(path, periodicBoxVectors=box).createSystem(rigidWater=False, **options)
    forces = {type(force).__name__: force for force in model.getForces()}
    bonds = map(forces["HarmonicBondForce"].getBondParameters, range(forces["HarmonicBondForce"].getNumBonds()))
    lengths = {frozenset((a, b)): length / unit.angstrom for a, b, length, _ in bonds}
    for o, a, b in system.waters(Match(path, model, system).particles[:, None])[..., 0].tolist():
        bond = lengths[frozenset((o, a))]
        charge = forces["NonbondedForce"].getParticleParameters(a)[0] / unit.elementary_charge
        known = (
            m.geometry for m in RIGID_MODELS.values() if math.dist((m.geometry.bond, m.charge), (bond, charge)) < 5e-4
        )
        spans = (2 * bond * math.sin(math.radians(geometry.angle / 2)) for geometry in known)
        if span := lengths.get(frozenset((a, b))) or next(spans, None):
            for first, second, length in ((o, a, bond), (o, b, bond), (a, b, span)):
                model.addConstraint(first, second, length * unit.angstrom)
    return model


def _from_templates(path: str, system: System, box: np.ndarray | None, options: dict[str, Any]) -> Any:
    """A ForceField file needs residues, which we know for water and for ions of one atom."""
    import numpy as np
    from openmm import app

    topology, field, residues = app.Topology(), app.ForceField(path), {}
    chain, water_atoms = topology.addChain(), 3 * system.molecules
    for atom in np.argsort(system.places):
        element = app.Element.getByAtomicNumber(int(system.numbers[atom]))
        if (key := atom // 3 if atom < water_atoms else atom) not in residues:
            residues[key] = topology.addResidue("HOH" if atom < water_atoms else element.symbol, chain)
        topology.addAtom(("O", "H1", "H2")[atom % 3] if atom < water_atoms else element.symbol, element, residues[key])
    topology.createStandardBonds()
    topology.setPeriodicBoxVectors(box)
    shapes = np.resize([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]], (len(system), 3))  # any, from which to place the sites
    modeller = app.Modeller(topology, shapes)
    try:
        modeller.addExtraParticles(field)
    except ValueError as error:
        raise ValueError(f"{error} For more than water and simple ions, give a serialised System.") from error
    return field.createSystem(modeller.topology, **options)
