"""The section on how well the quench defines a label."""

import pandas as pd

from waterorder.pipeline.wording import listing, number, shown
from waterorder.studies.local_order.chapter.view import View


def write(view: View) -> None:
    chapter, table, minimiser = view.chapter, view["label_agreement"], view.task.minimiser
    if not view["minimiser_agreement"]["samples"].any():
        chapter.limit(
            "No frame was also quenched with a second minimiser, which would show how far the labels depend on it."
        )
        return
    chapter.heading("How well is the class defined?")
    chapter.text(
        "A quench is a path down a rugged landscape, and a slightly different path can end in another minimum. So some "
        f"frames, labelled by {minimiser}, were quenched again in other ways. The balanced agreement is the share of "
        "labels that the second quench reproduces, with both classes weighing the same. It is no ceiling on the "
        "accuracy of a classifier: a good guess at a noisy label can beat a second noisy draw."
    )
    pairs = pd.concat([table, view["pooled_agreement"].assign(state="")] if len(view.titles) > 1 else [table])
    pairs["pair"] = pairs["second"].where(pairs["first"] == minimiser, pairs["first"] + " against " + pairs["second"])
    grid = pairs.pivot_table("balanced_agreement", "state", "pair", dropna=False, sort=False).map(number, digits=2)
    chapter.table(
        grid.rename(index=view.titles | {"": "All"}).rename_axis("State").reset_index(),
        "Balanced agreement with each second quench. Neighbours tend to change class together, so a figure from fewer "
        "than about ten frames is rough. A displacement is Gaussian noise on every coordinate.",
    )
    shares = view["minimiser_agreement"].query("samples > 0")
    other, verdicts = shares["second"].iloc[0], shares["same_populations"]
    columns = {
        "Frames": shares["snapshots"],
        "Same class": shown(shares, "agreement", 2),
        f"LD share, {minimiser}": shown(shares, "n_lsi", 3),
        f"LD share, {other}": shown(shares, "n_lsi_other_minimiser", 3),
        "Difference": shown(shares, "difference", 3),
        "Within error": verdicts.map({True: "yes", False: "no"}),
    }
    view.table(
        shares,
        columns,
        "Two minimisers may disagree on molecules and still give the same share. A difference counts when noise would "
        "give it less than once in a hundred.",
    )
    if len(apart := shares[verdicts.eq(False)]):
        chapter.warn(
            f"The low-density share depends on the minimiser {view.at(apart['state'])}: {minimiser} less {other} is "
            f"{listing(shown(apart, 'difference', 3))}."
        )
    if failed := table.loc[table["first"] == minimiser, "failed"].sum():
        chapter.limit(f"{failed} of the repeated quenches did not converge, and are left out of the agreements.")
