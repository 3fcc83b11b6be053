"""Which reader a file needs. Its content decides, since names such as dump.water and conf.lmp say little."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from waterorder.core.errors import InputError
from waterorder.io.trajectories import dcd, gromacs, lammps, libraries, pdb, vasp, xyz
from waterorder.io.trajectories.snapshot import Record
from waterorder.io.trajectories.text import Truncated, is_compressed, opened

_NUMBER = r"[ \t]*[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_VASP_START = re.compile(rf".*\n{_NUMBER}.*\n(?:{_NUMBER}[ \t]{_NUMBER}[ \t]{_NUMBER}.*\n){{3}}")


class Format(NamedTuple):
    name: str
    reader: Callable[[Path], Iterator[Record]]
    binary: bool = False
    quick: bool = True  # whether its frames can be counted without parsing them

    def records(self, path: Path) -> Generator[Record]:
        if not (self.binary and is_compressed(path)):
            yield from self.reader(path)
            return
        with TemporaryDirectory() as folder:  # the decoders need a file in which they can seek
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


def _netcdf_records(path: Path) -> Iterator[Record]:
    from waterorder.io.trajectories import amber

    return amber.records(path)


def detect(path: Path) -> Format:
    start = b""
    with suppress(Truncated), opened(path, binary=True) as stream:  # the reader reports where it ends
        while len(start) < 16384 and (more := stream.read1(16384)):  # type: ignore[attr-defined]
            start += more
        if not start.strip():
            raise InputError(f"{path} is empty.")
    if not start:
        raise InputError(f"{path} is truncated: its compressed data ends before the first frame.")
    suffix = suffix_of(path)
    if suffix in libraries.TOPOLOGY_FORMATS:
        raise InputError(f"{path} is a topology. Name the trajectory, and give this file with `topology`.")
    if suffix in libraries.ASE_FORMATS:
        kind = libraries.ASE_FORMATS[suffix]
        return Format(f"ASE {kind}", partial(libraries.ase_file_records, kind=kind), True)
    found = _binary_format(start) or _text_format(start.decode("utf-8-sig", "replace"), suffix)
    if found is None:
        raise InputError(
            f"{path} is not in a known format. These are read: gro, xtc, trr, LAMMPS dump and data, DCD, Amber NetCDF, "
            "PDB, xyz and extxyz (also from CP2K, i-PI and SIESTA), XDATCAR, POSCAR, cif and ASE traj. "
            "Text must be ASCII or UTF-8."
        )
    return found


def _binary_format(start: bytes) -> Format | None:
    if start.startswith((b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")):
        return Format("Amber NetCDF", _netcdf_records, True)
    if start.startswith(gromacs.XTC_MAGIC):
        return Format("GROMACS xtc", gromacs.xtc_records, True)
    if start.startswith(gromacs.TRR_MAGIC):
        return Format("GROMACS trr", gromacs.trr_records, True)
    return Format("DCD", dcd.records, True) if start[4:8] == b"CORD" and 0 in start[:4] else None


def _text_format(text: str, suffix: str) -> Format | None:
    text = re.sub(r"\r\n?", "\n", text)
    if "\0" in text[:100]:
        return None
    if text.lstrip().startswith("ITEM:"):
        return Format("LAMMPS dump", lammps.dump_records)
    if re.search(r"^\s*\d+\s+atoms\b", text, re.MULTILINE) and re.search(r"\s(atom\s+types|xlo\s+xhi)\b", text):
        return Format("LAMMPS data", lammps.data_records)
    if suffix == ".gro" or re.match(r".*\n *\d+ *\n[ \d]{4}\d.{10}[ \d]{4}\d *-?\d+\.\d", text):
        return Format("GROMACS gro", gromacs.gro_records)
    if suffix == ".pdb" or re.search(r"^(ATOM  |HETATM|CRYST1)", text, re.MULTILINE):
        return Format("PDB", pdb.records)
    if _VASP_START.match(text) and suffix not in (".xyz", ".extxyz"):
        return Format("VASP", vasp.records)
    if re.match(r"\s*\d+[ \t]*\n", text) or suffix in (".xyz", ".extxyz", ".ani"):
        return Format("xyz", xyz.records)
    return None
