"""The comment line of an extended xyz frame: its keys, its columns, and the units that it declares or implies."""

import re
from functools import cached_property, lru_cache

import numpy as np

from waterorder.core.units import BOHR, HARTREE
from waterorder.io.trajectories import lammps
from waterorder.io.trajectories.snapshot import ENERGY_UNITS, unit_size
from waterorder.io.trajectories.text import table

TRUTH = {"t": True, "true": True, "f": False, "false": False}

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_PAIR = re.compile(
    rf"""({_QUOTED}|(?<![^\s,])[^\s=",]+)\s*=\s*({_QUOTED}|'[^']*'|\{{[^}}]*\}}|\[\s*\[.*?\]\s*\]|\[[^\]]*\]|\S+)"""
)
_DECLARATION = re.compile(r"(?:(?:ref_|dft_)?(\w+?)[-_. ]?units?|units?[-_. ]?(\w+))")
_SYNONYMS = {"forces": "force", "energies": "energy", "velocities": "velocity", "vel": "velocity", "velo": "velocity"}
_SYNONYMS |= dict.fromkeys(("pos", "position", "positions", "coordinates", "distance"), "length")
_ATOMIC_TIME = 0.024188843265857  # fs
_ATOMIC = {"length": BOHR, "energy": HARTREE, "virial": HARTREE, "force": HARTREE / BOHR, "stress": HARTREE / BOHR**3}
_ATOMIC |= {"time": _ATOMIC_TIME, "velocity": BOHR / _ATOMIC_TIME}
_ATOMIC_NAMES = ("au", "a.u.", "atomic", "atomic_unit", "atomic_units")


class Comment:
    """It is parsed only as far as it is asked."""

    def __init__(self, line: str) -> None:
        self.line = line
        self.lammps_style: str | None = None  # the `units` of the run, as far as its file's frames tell

    @property
    def is_lammps(self) -> bool:
        return "Timestep" in self.line and self._pairs.get("Timestep", "").isdecimal()

    @property
    def is_cp2k(self) -> bool:
        return {"Step", "Energy"} <= self._pairs.keys()

    @property
    def _relabelled(self) -> bool:
        """Whether another program has added an energy, so that the forces and the stress are its own too."""
        return any(
            "energy" in key.lower() for key in self._pairs.keys() - {"Energy" * self.is_cp2k, "Potential_energy"}
        )

    @cached_property
    def _pairs(self) -> dict[str, str]:
        line = self.line.replace(": ", "=") if self.line.lstrip().startswith("Atoms. Timestep:") else self.line
        return {_unquoted(key): _unquoted(text) for key, text in _PAIR.findall(line)}

    @cached_property
    def keys(self) -> dict[str, str]:
        """The values as text, by name in lower case."""
        return {key.lower(): text for key, text in sorted(self._pairs.items())}  # "energy" wins over "Energy"

    @property
    def columns(self) -> dict[str, list[int]]:
        """The places in a row of each property, by name in lower case."""
        return _spans(self.keys.get("properties", "species:S:1:pos:R:3"))

    def array(self, key: str) -> np.ndarray:
        """A key's numbers in a row, however they are quoted, bracketed or separated."""
        return np.array(re.findall(r"[^\s,\[\]]+", self.keys[key].lower().replace("d", "e")), float)

    def column(self, rows: list[str], name: str) -> np.ndarray:
        return table(rows, {name: (float, self.columns[name])})[name]

    def unit(self, quantity: str) -> float | None:
        """The size in Å, fs and eV of the unit of length, energy, force, virial, stress, time or velocity.

        It is None if the line neither declares it nor comes from CP2K or LAMMPS. LAMMPS's stress is a pressure, so the
        size of its unit is negative.
        """
        if (text := self._declared.get(quantity)) is not None:
            return _ATOMIC[quantity] if text.lower() in _ATOMIC_NAMES else unit_size(text)
        named = self.keys.get("units", "").lower()
        if named in _ATOMIC_NAMES:
            return _ATOMIC[quantity]
        if named not in lammps.STYLES and quantity in ("energy", "force", "stress") and self._relabelled:
            return None
        if style := lammps.STYLES.get(named or (self.is_lammps and self.lammps_style) or ""):
            sizes = {"length": style.length, "time": style.time, "energy": style.energy, "stress": -style.pressure}
            return (sizes | {"force": style.energy / style.length, "velocity": style.velocity}).get(quantity)
        return {"energy": HARTREE, "force": HARTREE / BOHR, "time": 1.0}.get(quantity) if self.is_cp2k else None

    @cached_property
    def _declared(self) -> dict[str, str]:
        """From keys such as energy-unit=hartree, or units="energy: hartree, forces: eV/A", or units=hartree."""
        listed = self.keys.get("units", self.keys.get("unit", "")).lower()
        pairs = re.findall(r"(\w+)['\"]?\s*[:=]\s*['\"]?([^\s,;'\"}]+)", listed)
        words = [] if pairs else re.split(r"[\s,;]+", listed)
        pairs += [("energy", word) for word in words if word in ENERGY_UNITS]
        pairs += [
            (m[1] or m[2], text)
            for key, text in self.keys.items()
            if "unit" in key and (m := _DECLARATION.fullmatch(key))
        ]
        return {_SYNONYMS.get(name.lower(), name.lower()): text for name, text in pairs}

    def scalars(self) -> dict[str, float]:
        """The keys that are one number, with `time` in fs and `energy` in eV if their units are known."""
        names = {"time": "time", "energy": "energy", "step": "step"}
        if self.is_lammps:
            names |= {"temperature": "temperature", "timestep": "step"}
            names |= {} if self._relabelled else {"potential_energy": "energy"}
        stale = {"pbc", "PBC", "Energy" * (self.is_cp2k and self._relabelled)}
        found = {names.get(key.lower(), key): _scalar(text) for key, text in self._pairs.items() if key not in stale}
        scalars = {name: value for name, value in found.items() if value is not None}
        for name in scalars.keys() & {"time", "energy"}:
            if unit := self.unit(name):
                scalars[name] *= unit
            elif self.is_lammps and scalars[name] and not (name == "energy" and self._relabelled):
                del scalars[name]
        for name in scalars.keys() & {"time_fs", "time_ps", "time_ns"}:
            scalars["time"] = scalars.pop(name) * unit_size(name.removeprefix("time_"))
        return scalars


def _unquoted(text: str) -> str:
    if text[0] == '"' == text[-1]:
        return re.sub(r"\\(.)", r"\1", text[1:-1]) if "\\" in text else text[1:-1]
    return text.strip("'{}")


@lru_cache
def _spans(properties: str) -> dict[str, list[int]]:
    fields = properties.lower().split(":")
    ends = np.cumsum([int(width) for width in fields[2::3]]).tolist()
    if max(ends, default=0) > 100_000:
        raise ValueError(f"Properties claims {max(ends)} columns")
    return {name: list(range(start, end)) for name, start, end in zip(fields[::3], [0, *ends], ends, strict=False)}


def _scalar(text: str) -> float | None:
    if text.lower() in TRUTH:
        return TRUTH[text.lower()]
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text.lower().replace("d", "e"))
    except ValueError:
        return None
