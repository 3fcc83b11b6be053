"""Each model's overall answer, in words."""

import math

import xarray as xr

from waterorder.observables.verdicts import AGREES, DIFFERS, TOO_SHORT, UNSTABLE
from waterorder.studies.validation.judging import EXPERIMENT, NO_REFERENCE, REFERENCE, ZERO, run_label


def answer(found: xr.Dataset, label: str) -> str:
    """From the analysis. It says for how long a model was stable, since no run shows more."""
    model = found.sel(model=label)
    standard = str(model["standard"].item())
    if model["answer"] == UNSTABLE:
        run = model.sel(run=model["breakdown_ps"].idxmin())
        place = run_label(str(run["run"].item()))
        return (
            f"Reject {label}: it broke down after {run['breakdown_ps']:.3g} ps ({place}), when {run['cause'].item()}."
        )
    table = model[["verdict", "needs_ps"]].to_dataframe().dropna(subset="verdict").reset_index()
    table = table[table["against"].isin([EXPERIMENT if standard == EXPERIMENT else REFERENCE, ZERO])]
    total, longest = model["planned_ps"].sum(), model["planned_ps"].max()
    stable = f"was stable for the {total:g} ps that it ran" + f" (at most {longest:g} ps in one run)" * bool(
        total > longest
    )
    role = "a model of real water" if standard == EXPERIMENT else f"a stand-in for {standard}"
    if model["answer"] == DIFFERS:
        faults = "; ".join(table["property"][table["verdict"] == DIFFERS])
        return f"Reject {label} as {role} where these matter: {faults}. It {stable}."
    if model["answer"] == AGREES:
        scope = (
            "in the states that were run" if table["property"].str.startswith("density").any() else "at fixed volume"
        )
        return f"Trust {label} as {role} {scope}: it {stable}, and every property agrees."
    if (table["verdict"] == NO_REFERENCE).any():
        reason = f"its reference {standard} broke down"
    elif (table["against"] == ZERO).all():
        reason = "it has no reference, and no experiment is known for this state"
    else:
        bound = "at least" if (table["verdict"] == TOO_SHORT).any() else "about"
        reason = f"to judge it as {role} takes runs of {bound} {rounded_up(table['needs_ps'].max()):g} ps"
    return f"No answer yet for {label}: it {stable}, but {reason}."


def rounded_up(length: float) -> float:
    """To one digit, which is all that an estimate of a run's length is good for."""
    unit = 10 ** math.floor(math.log10(length))
    return unit * math.ceil(length / unit - 1e-9)
