"""A model's errors as a Dataset, and as the commands print them."""

from collections.abc import Sequence
from typing import Any

import xarray as xr

from waterorder.fitting.data import Labelled
from waterorder.fitting.scoring import Parity
from waterorder.fitting.splitting import effective_size


def error_table(parity: Parity, systems: Sequence[Labelled]) -> xr.Dataset:
    """The errors on the frames of some systems, with the labels and predictions that they come from."""
    labels, predictions = parity.energies
    scalars = parity.errors() | {
        "energy_mean_error_mev_per_atom": 1000 * (predictions - labels).mean(),
        "frames": len(labels),
        "effective_frames": round(effective_size(systems), 1),
    }
    points = {
        "energies": (("label_or_model", "frame"), parity.energies, {"units": "eV/atom"}),
        "forces": (("label_or_model", "component"), parity.forces, {"units": "eV/angstrom"}),
    }
    return with_units(xr.Dataset(scalars | points))


def with_units(table: xr.Dataset) -> xr.Dataset:
    """Give each variable that has none the unit that its name states."""
    for name, variable in table.variables.items():
        per = str(name).partition("_mev_per_")[2]
        variable.attrs.setdefault("units", f"meV/{per}" if per else "1")
    return table


def printed(table: xr.Dataset) -> dict[str, Any]:
    return {str(name): variable.item() for name, variable in table.items() if not variable.dims}
