"""Judging a learned order parameter's predictions on held-out frames, or on whole runs that are new to it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score, roc_curve

from waterorder.classify.accuracy import Accuracy, score
from waterorder.classify.grid import POOLED
from waterorder.classify.held_out import balanced_parts, natural_part
from waterorder.classify.labels import classes
from waterorder.classify.predictions import Runs
from waterorder.classify.probability import Reliability, logistic_fit, reliability
from waterorder.classify.samples import Labelled, Splitting, balanced_draw, shortage, values_at
from waterorder.core.provenance import seed_for
from waterorder.core.series import correlation, mean
from waterorder.two_state import markov

COLUMNS = [
    *("scope", "validation_accuracy", *Accuracy._fields, "roc_area", "test_samples", "brier_score"),
    *("calibration_error", "mean_p_ld", "n_lsi", "excess_share", "excess_share_error", "lsi_correlation", "note"),
]


class Assessment:
    """With `whole`, every frame is a test frame. Otherwise the runs are cut as for the honest split."""

    def __init__(self, runs: Runs, splitting: Splitting, threshold: float, seed: int, whole: bool = False) -> None:
        self.runs = runs
        self._labelled = [
            Labelled(classes(run["lsi"], threshold), float(np.diff(run["time"]).mean())) for run in runs.values()
        ]
        if whole:
            self._test_frames = [range(len(run.labels)) for run in self._labelled]
            rng = np.random.default_rng(seed_for(seed, "transfer", *runs))
            self.parts = {"test": balanced_draw(self._labelled, self._test_frames, rng)}
        else:
            self._cuts = [splitting.stretches(run) for run in self._labelled]
            self._test_frames = [cut.test for cut in self._cuts]
            self.parts = balanced_parts(self._labelled, splitting, seed)

    def column(self, quantity: str) -> list[np.ndarray]:
        return [run[quantity] for run in self.runs.values()]

    def has(self, quantity: str) -> bool:
        return all(quantity in run for run in self.runs.values())

    def rows(self, scores: Sequence[np.ndarray], *, calibrated: bool) -> Iterator[dict[str, Any]]:
        """How these balanced log odds do, pooled and in each run; and if `calibrated`, how the probabilities do."""
        everything = range(len(self.runs))
        for scope, numbers in [(POOLED, everything), *((name, [n]) for n, name in enumerate(self.runs))]:
            parts = {name: part[np.isin(part["run"], numbers)] for name, part in self.parts.items()}
            row: dict[str, Any] = {"scope": scope}
            if len(samples := parts.get("validation", parts["test"][:0])):
                row["validation_accuracy"] = np.mean((values_at(samples, scores) > 0) == samples["label"])
            samples = parts["test"]
            values = values_at(samples, scores)
            row |= {"test_samples": len(samples), "note": shortage({"test": len(samples)})}
            if not row["note"]:
                row |= score(samples, values > 0)._asdict() | {"roc_area": roc_auc_score(samples["label"], values)}
                row |= self._probabilities(numbers) if calibrated else {}
            yield row

    def reliability(self, numbers: Sequence[int] | None = None) -> Reliability:
        return reliability(*self._natural("natural", numbers))

    def roc(self) -> dict[str, np.ndarray]:
        """The shares of HD and of LD test samples that are called LD, as the cut on the balanced odds falls."""
        test, shares = self.parts["test"], np.linspace(0, 1, 201)
        false, true, _ = roc_curve(test["label"], values_at(test, self.column("balanced")))
        return {"hd_called_ld": shares, "ld_called_ld": np.interp(shares, false, true)}

    def with_history(self) -> list[np.ndarray] | None:
        """Balanced log odds that also use each molecule's earlier and later frames, through a hidden Markov model.

        Its states are the classes, and its transitions are counted in the training frames. A model errs alike in
        close frames, so validation samples set the weights of the present, the past and the future.
        """
        validation, terms = self.parts["validation"], []
        if shortage({"validation": len(validation)}):
            return None
        for run, cut, present in zip(self._labelled, self._cuts, self.column("balanced"), strict=True):
            counts = markov.transition_counts(run.labels[cut.training]).sum(axis=0) + 1
            terms.append(np.stack([present, present, present]))
            for span in (cut.validation, cut.test):
                terms[-1][1:, span] = markov.evidence(present[span], counts / counts.sum(axis=1, keepdims=True))
        scores = np.column_stack([values_at(validation, term) for term in zip(*terms, strict=True)])
        weights, offset = logistic_fit(scores, validation["label"])
        return [np.tensordot(weights, term, 1) + offset for term in terms]

    def _natural(self, quantity: str, numbers: Sequence[int] | None) -> tuple[np.ndarray, np.ndarray]:
        frames = [span if numbers is None or n in numbers else span[:0] for n, span in enumerate(self._test_frames)]
        return natural_part(self._labelled, frames, self.column(quantity))

    def _probabilities(self, numbers: Sequence[int]) -> Mapping[str, float]:
        log_odds, labels = self._natural("natural", numbers)
        row = {
            "brier_score": np.mean((expit(log_odds) - labels) ** 2, dtype=float),
            "calibration_error": self.reliability(numbers).calibration_error,
            "mean_p_ld": np.mean(expit(log_odds), dtype=float),
            "n_lsi": np.mean(labels),
        }
        if self.has("predicted_lsi"):
            row["lsi_correlation"] = correlation(*(self._natural(q, numbers)[0] for q in ("predicted_lsi", "lsi")))
        if len(numbers) == 1:
            run, span = self._labelled[numbers[0]], self._test_frames[numbers[0]]
            excess = np.where(run.labels < 0, np.nan, expit(self.column("natural")[numbers[0]]) - run.labels)[span]
            row["excess_share"], row["excess_share_error"] = mean(excess)[:2]
        return row
