"""Which reader a file needs. Its content decides, since names such as dump.water and conf.lmp say little."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from waterorder.core.errors import InputError
from waterorder.io.trajectories import (
    amber_text,
    dcd,
    dl_poly,
    gromacs,
    gromos,
    lammps,
    lammps_data,
    libraries,
    pdb,
    tinker,
    vasp,
    xyz,
)
from waterorder.io.trajectories.snapshot import Record
from waterorder.io.trajectories.text import Truncated, is_compressed, opened


class Format(NamedTuple):
    name: str
    reader: Callable[[Path], Iterator[Record]]
    unpacked: bool = False  # whether its reader needs a file that is not compressed
    quick: bool = True  # whether its frames can be counted without parsing them

    def records(self, path: Path) -> Generator[Record]:
        if not (self.unpacked and is_compressed(path)):
            yield from self.reader(path)
            return
        with TemporaryDirectory() as folder:
            plain, cut = Path(folder) / path.stem, True
            with suppress(Truncated), opened(path, binary=True) as source, plain.open("wb") as target:
                target.writelines(iter(source.read1, b""))  # type: ignore[attr-defined]
                cut = False
            yield from self.reader(plain)
        if cut:
            raise Truncated


def suffix_of(path: Path) -> str:
    """The extension, in lower case, under that of any compression."""
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix


def _imported(module: str, path: Path) -> Iterator[Record]:
    """The reader of a module whose library is slow to load."""
    return import_module(f"{__package__}.{module}").records(path)


# By a pattern for the start of the file; the first that matches wins.
_BINARY = {
    rb"CDF[\x01\x02\x05]": Format("Amber NetCDF", partial(_imported, "amber"), True),
    rb"\x89HDF": Format("HDF5", partial(_imported, "h5md"), True),
    rb"(\xdf\x65){4}": Format("gsd", partial(_imported, "hoomd"), True),
    re.escape(gromacs.XTC_MAGIC): Format("GROMACS xtc", gromacs.xtc_records, True),
    re.escape(gromacs.TRR_MAGIC): Format("GROMACS trr", gromacs.trr_records, True),
    rb"(T\0\0\0|\0\0\0T)CORD": Format("DCD", dcd.records, True),
    rb"(?s:.{8})DUMP(ATOM|CUSTOM)": Format("LAMMPS dump", partial(lammps.dump_records, binary=True), True),
}
_REAL = r"[ \t]*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\S)"
_VECTOR = rf"(?:{_REAL}){{3}}.*\n"
_TEXT = {
    r"\s*ITEM:": Format("LAMMPS dump", lammps.dump_records),
    r"(?=(?:.*\n)*?[ \t]*\d+\s+atoms\b)(?s:.*?)\s(atom\s+types|xlo\s+xhi)\b": Format(
        "LAMMPS data", lammps_data.records
    ),
    r".*\n *\d+ *\n[ \d]{4}\d.{10}[ \d]{4}\d *-?\d+\.\d": Format("GROMACS gro", gromacs.gro_records),
    r"(?:.*\n)*?((ATOM  |HETATM).{24} *-?\d+\.\d{3}|CRYST1)": Format("PDB", pdb.records),
    r"(?:.*\n)*?POSITION(RED)? *\n": Format("GROMOS", gromos.records),
    r"\s*vasp\.\d": Format("VASP OUTCAR", partial(vasp.output_records, kind="vasp-out"), True, False),
    r"(?:.*\n){0,2}\s*<modeling>": Format("vasprun", partial(vasp.output_records, kind="vasp-xml"), True, False),
    rf" *\d+\b.*\n(?:{_VECTOR})? *1 +[A-Za-z]\S*{_VECTOR} *2 ": Format("Tinker", tinker.records),
    r".*\n *\d+\b.*\n(?:[ \d-]{4}\.\d{7}){6} *\n": Format("Amber restart", amber_text.restart_records),
    r"(?:.*\n){0,2}timestep(?: +\d+){4} ": Format("DL_POLY HISTORY", dl_poly.history_records),
    rf".*\n *[012] +[0-7](?!\S).*\n(?:{_VECTOR}){{0,3}} *[A-Za-z].*\n *-?\d*\.": Format(
        "DL_POLY CONFIG", dl_poly.config_records
    ),
    rf".*\n{_REAL}.*\n(?:{_VECTOR}){{3}}[ \t]*(?:[A-Za-z]|[\d \t]+[\n!#])": Format("VASP", vasp.records),
    r"\s*\d+[ \t]*\n": Format("xyz", xyz.records),
}
_BY_NAME = {known.name: known for known in _TEXT.values()}
_SUFFIXES = {".gro": "GROMACS gro", ".pdb": "PDB", ".xyz": "xyz", ".extxyz": "xyz", ".ani": "xyz"}
_AMBER_TRAJECTORY = r".*\n(?:H?REMD.*\n)?(?:[ \d-]{4}\.\d{3}){10} *\n"


def detect(path: Path, atoms: int | None = None) -> Format:
    """`atoms` is the topology's count, without which a few formats cannot be read."""
    start = b""
    with suppress(Truncated), opened(path, binary=True) as stream:  # the reader reports where it ends
        while len(start) < 16384 and (more := stream.read1(16384)):  # type: ignore[attr-defined]
            start += more
        if not start.strip():
            raise InputError(f"{path} is empty.")
    if not start:
        raise InputError(f"{path} is truncated: its compressed data ends before the first frame.")
    text = re.sub(r"\r\n?", "\n", start.decode("utf-8-sig", "replace"))
    found = next((known for pattern, known in _BINARY.items() if re.match(pattern, start)), None)
    found = found or _by_name_or_text(path, text, atoms)
    if found is None and (kind := libraries.ase_format(path)):
        return Format(f"ASE {kind}", partial(libraries.ase_file_records, kind=kind), unpacked=True, quick=False)
    if found is None:
        raise InputError(f"Cannot read {path}: {libraries.UNKNOWN_FORMAT}")
    return found


def _by_name_or_text(path: Path, text: str, atoms: int | None) -> Format | None:
    suffix = suffix_of(path)
    if (
        kind := "CRD"
        if text.startswith("*") and suffix in (".crd", ".cor")
        else libraries.MDANALYSIS_FORMATS.get(suffix)
    ):
        return Format(f"MDAnalysis {kind}", partial(libraries.mdanalysis_records, kind=kind, atoms=atoms), True)
    if suffix in libraries.TOPOLOGY_FORMATS:
        raise InputError(f"{path} is a topology. Name the trajectory instead. Give this file with `topology`.")
    if "\0" in text[:100] or suffix == ".cif":
        return None
    if re.match(_AMBER_TRAJECTORY, text):
        if not atoms:
            raise InputError(f"{path} is an Amber trajectory, which does not count its atoms. Give its `topology`.")
        return Format("Amber mdcrd", partial(amber_text.trajectory_records, atoms=atoms))
    found = next((known for pattern, known in _TEXT.items() if re.match(pattern, text)), None)
    named = _BY_NAME.get(_SUFFIXES.get(suffix, ""))
    return named if named and (found is None or found.name in ("VASP", "xyz")) else found
