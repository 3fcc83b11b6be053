"""A model's errors as a Dataset, and as the commands print them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from waterorder.fitting.data import Labelled
from waterorder.fitting.scoring import Parity
from waterorder.fitting.splitting import effective_size

_FORCE = "force_rmse_mev_per_angstrom"
_WORST = 5  # frames that are printed


def error_table(parity: Parity, systems: Sequence[Labelled], elements: Sequence[str]) -> xr.Dataset:
    """The errors on the frames of some systems: in all, by the model's elements, by system and by frame."""
    system = np.repeat(np.arange(len(systems)), list(map(len, systems)))
    types = [np.sort([elements.index(symbol) for symbol in each.symbols]) for each in systems]
    kind = np.concatenate([np.tile(kinds, len(each)) for kinds, each in zip(types, systems, strict=True)])
    frame = np.repeat(np.arange(len(system)), np.array(list(map(len, types)))[system])
    energy, force, virial = (1000 * np.diff(values, axis=0)[0].astype(float) for values in parity)
    force, virial = (force**2).reshape(-1, 3).mean(axis=1), (virial**2).mean(axis=(1, 2))

    def rms(squares: np.ndarray, by: np.ndarray) -> np.ndarray:
        return np.sqrt(pd.Series(squares).groupby(by).mean().to_numpy())

    variables: dict[str, Any] = parity.errors() | {
        "energy_mean_error_mev_per_atom": energy.mean(),
        "frames": len(energy),
        "effective_frames": round(effective_size(systems), 1),
        f"element_{_FORCE}": ("element", rms(force, kind)),
        "system_name": ("system", [each.name for each in systems]),
        "system_frames": ("system", np.bincount(system)),
        "system_energy_rmse_mev_per_atom": ("system", rms(energy**2, system)),
        f"system_{_FORCE}": ("system", rms(force, system[frame])),
        "system_virial_rmse_mev_per_atom": ("system", rms(virial, system)),
        "frame_system": ("frame", system),
        "frame_number": ("frame", np.concatenate([each.numbers for each in systems])),
        "frame_energy_error_mev_per_atom": ("frame", energy),
        f"frame_{_FORCE}": ("frame", rms(force, frame)),
        "frame_virial_rmse_mev_per_atom": ("frame", np.sqrt(virial)),
        "energies": (("label_or_model", "frame"), parity.energies, {"units": "eV/atom"}),
        "forces": (("label_or_model", "component"), parity.forces, {"units": "eV/angstrom"}),
    }
    return with_units(xr.Dataset(variables, {"element": [elements[place] for place in np.unique(kind)]}))


def with_units(table: xr.Dataset) -> xr.Dataset:
    """Give each variable that has none the unit that its name states."""
    for name, variable in table.variables.items():
        per = str(name).partition("_mev_per_")[2]
        variable.attrs.setdefault("units", f"meV/{per}" if per else "1")
    return table


def by_frame(table: xr.Dataset) -> pd.DataFrame:
    return _along(table, "frame")


def printed(table: xr.Dataset) -> dict[str, Any]:
    """What a system lacks, such as virials, is left out."""

    def records(rows: pd.DataFrame) -> list[dict[Any, Any]]:
        return [{name: value for name, value in row.items() if pd.notna(value)} for row in rows.to_dict("records")]

    return {str(name): variable.item() for name, variable in table.items() if not variable.dims} | {
        "by_element": _along(table, "element").to_dict("index"),
        "by_system": records(_along(table, "system")),
        "worst_frames": records(by_frame(table).nlargest(_WORST, _FORCE)),
    }


def _along(table: xr.Dataset, dimension: str) -> pd.DataFrame:
    names = [name for name, variable in table.items() if variable.dims == (dimension,)]
    return table[names].to_dataframe().rename(columns=lambda name: name.removeprefix(f"{dimension}_"))
