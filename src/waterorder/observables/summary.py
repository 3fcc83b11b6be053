"""From the samples of a run to every property that they allow, and a note on each that they do not."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import xarray as xr

from waterorder.core import series
from waterorder.observables import diffusion, spectrum, structure
from waterorder.observables.blocks import BLOCKS, Samples, UnavailableError, Variables, mean_of, measured, rate_of

_BRIEF = 4000.0  # fs: in a shorter run, the blocks are shorter than the life of a hydrogen bond


def join(parts: Sequence[Samples]) -> Samples:
    """The samples of consecutive segments as those of one run."""
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: np.concatenate([part[name] for part in parts if name in part]) for name in names}


@contextmanager
def noting(notes: list[str], subject: str) -> Iterator[None]:
    """Turn an unavailable property into a note."""
    try:
        yield
    except UnavailableError as reason:
        notes.append(f"No {subject}: {reason}.")


def summarise(samples: Samples, notes: Sequence[str] = (), fluidity: float | None = None) -> xr.Dataset:
    """The properties, each beside its `_error`. The attribute `notes` has a line for each caveat.

    Besides those of `Pairs`, `Paths` and `Vibrations`, the samples may hold `time` (fs), `density` and
    `conserved_energy` (eV per molecule) of each frame, and the `bulk_cell` that diffusion is corrected for.
    """
    notes, variables = list(notes), Variables()
    if "density" in samples:
        densities = samples["density"]
        value, error, long_enough = mean_of(densities)
        density = measured("density", value, error, "g/cm3")
        change, drifting = series.drift(densities, BLOCKS * np.arange(len(densities)) // len(densities))
        if error and drifting:
            notes.append(f"The density is not steady: it changes by {change.value:+.3f} g/cm³ over the run.")
        elif not long_enough:
            notes.append("The run is short for the density's fluctuations, so its error is a lower bound.")
        variables |= _provisional(density) if error and (drifting or not long_enough) else density
    if "pairs" in samples:
        curves = structure.pair_distributions(samples)
        if "time" in samples and np.ptp(samples["time"]) < _BRIEF:
            notes.append(f"The run is under {_BRIEF / 1000:g} ps, so the errors of g(r) are lower bounds.")
            curves = _provisional(curves)
        variables |= curves
    if "centres" in samples:
        with noting(notes, "diffusion coefficient"):
            variables |= diffusion.displacement_curve(samples)
            variables |= diffusion.self_diffusion(samples, variables["msd"][1])
    if "diffusion" in variables and "bulk_cell" in samples:
        with noting(notes, "finite-size correction"):
            value, error = variables["diffusion"][1], variables["diffusion_error"][1]
            variables |= diffusion.unbounded_diffusion(value, error, samples["bulk_cell"][0], fluidity)
    if "power" in samples:
        with noting(notes, "spectrum"):
            variables |= spectrum.vibrational_spectrum(samples)
    if len(samples.get("conserved_energy", ())) >= 2 * BLOCKS:
        rate = rate_of(1000 * samples["conserved_energy"], samples["time"] / 1000)
        variables |= measured("energy_drift", *rate, "meV/molecule/ps")
    return xr.Dataset(variables, attrs={"notes": "\n".join(notes)})


def _provisional(variables: Variables) -> Variables:
    """Mark results whose errors are too uncertain to judge by."""
    return {name: (*data, attributes | {"provisional": 1}) for name, (*data, attributes) in variables.items()}
