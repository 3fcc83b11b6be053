"""How the `deep_potential` section divides into jobs. Like `plan`, it loads no array library."""

import math
from fractions import Fraction
from pathlib import Path
from typing import Any

from waterorder.core.provenance import seed_for
from waterorder.fitting import PAPER_FITTING
from waterorder.pipeline import costs, ledger
from waterorder.settings.deep_potential import PUBLISHED, DeepPotentialSettings, Labeller
from waterorder.studies.local_order.plan import DEEP_CODE

PUBLISHED_PARTS = "abcdef"
FORMAT_CODE = ("io/labelled_formats.py", "io/text.py")  # what only a job that reads a user's data uses
CONTROLS = ("consecutive", "decorrelated")


def scaled_fitting(fraction: float) -> list[int]:
    """The paper's fitting network for a fraction of the data."""
    return [math.ceil(Fraction(str(fraction)) * width) for width in PAPER_FITTING]


class DeepPlan:
    """The data sets are "main" and "control". A run is one simulation, and a fit one trained model."""

    def __init__(self, settings: DeepPotentialSettings, seed: int) -> None:
        self.settings, self.seed = settings, seed
        self.published = settings.data == [PUBLISHED]
        self.runs = {"main": {} if settings.data else self._states(), "control": self._controls()}
        self.fits = self._fits()

    def _run(self, name: str, **particular: Any) -> dict[str, Any]:
        shared = self.settings.sampling.model_dump(include={"molecules", "equilibration_ps"})
        return shared | particular | {"seed": seed_for(self.seed, "sample", name)}

    def _states(self) -> dict[str, dict[str, Any]]:
        sampling = self.settings.sampling
        return {
            (name := f"T{temperature:.10g}_rho{density:.10g}"): self._run(
                name,
                temperature_k=temperature,
                density_g_cm3=density,
                frames=sampling.frames_per_state,
                timestep_fs=1.0,  # coarse, but the displacements drown its error
                every=sampling.spacing_fs,
                spreads=[sampling.bond_spread_angstrom, sampling.angle_spread_degrees],
            )
            for temperature in sorted(sampling.temperatures_k)
            for density in sorted(sampling.densities_g_cm3)
        }

    def _controls(self) -> dict[str, dict[str, Any]]:
        """The two runs differ in nothing but the spacing of their frames."""
        control = self.settings.control
        state = {"temperature_k": control.temperature_k, "density_g_cm3": 0.997, "frames": control.frames}
        return {
            name: self._run(name, **state, timestep_fs=0.5, every=every, spreads=[0.0, 0.0])
            for name, every in zip(CONTROLS, (1, 2 * control.spacing_fs), strict=True)
            if control.frames
        }

    def _fits(self) -> dict[str, dict[str, Any]]:
        study = self.settings.study
        whole = {"fraction": 1.0, "share": study.test_share, "fold": 0}
        fits: dict[str, dict[str, Any]] = {"full": {"kind": "fixed"}}
        for fraction in sorted(study.fractions):
            percent = f"{100 * fraction:.10g}"
            fits[f"scaled_{percent}"] = {"kind": "scaled", "fraction": fraction, "fitting": scaled_fitting(fraction)}
            if fraction < 1:
                fits[f"fixed_{percent}"] = {"kind": "fixed", "fraction": fraction}
        for fold in range(study.folds):
            fits[f"fold_{fold + 1}"] = {"kind": "fold", "share": 1 / study.folds, "fold": fold}
        fits |= {name: {"kind": name} for name in self.runs["control"]}
        training = self.settings.training.model_dump(mode="json") | {"seed": seed_for(self.seed, "fit")}
        return {name: training | whole | particular for name, particular in fits.items()}

    def data_of(self, fit: str) -> str:
        return "control" if fit in CONTROLS else "main"

    def run(self, name: str) -> dict[str, Any]:
        return self.runs[self.data_of(name)][name]

    def labeller(self, run: str) -> Labeller:
        return self.settings.control.labeller if run in CONTROLS else self.settings.labeller

    def unused_by_labeller(self, run: str) -> tuple[str, ...]:
        """Hours of another program's work must not be lost to a change in our own code."""
        ours = () if self.labeller(run).is_ours else ("ase_calculator.py", "io/potential.py", "potentials")
        unused = () if self.labeller(run).calculator.endswith(".dp") else DEEP_CODE
        return (*FORMAT_CODE, "dynamics", "fitting/sampling.py", *ours, *unused)

    def label_settings(self, run: str, block: str) -> dict[str, Any]:
        labeller, start = self.labeller(run), int(block) * self.settings.block_frames
        return {
            "name": run,
            "frames": [start, min(start + self.settings.block_frames, self.run(run)["frames"])],
            "labeller": labeller.model_dump(mode="json"),
            "checksums": _checksums([labeller.calculator]),
        }

    def parts(self, data: str) -> list[str]:
        """The results that a data set is gathered from."""
        if data == "main" and self.published:
            return [f"results/deep/published/{part}.nc" for part in PUBLISHED_PARTS]
        return [
            f"results/deep/labelled/{name}/{block:04d}.nc"
            for name, run in self.runs[data].items()
            for block in range(math.ceil(run["frames"] / self.settings.block_frames))
        ]

    def gather_settings(self, data: str) -> dict[str, Any]:
        settings = self.settings
        if self.parts(data):
            return {"paths": [], "reading": {}, "bad_frames": settings.bad_frames}
        paths = settings.data or []
        # CP2K's forces and cells lie beside its positions.
        beside = [
            file
            for path in map(Path, paths)
            for other in ("-pos-", "-frc-")
            if other in path.name
            for file in sorted(path.parent.iterdir())
            if file.name.startswith(path.name.partition(other)[0]) and file.suffix in (path.suffix, ".cell")
        ]
        return {
            "paths": paths,
            "reading": settings.reading.model_dump(mode="json"),
            "bad_frames": settings.bad_frames,
            "checksums": _checksums([*paths, *beside, settings.reading.cell]),
        }

    def download_settings(self, part: str) -> dict[str, Any]:
        source = self.settings.published_source
        local = [Path(source, "data", "raw_data", part), Path(source, part)]
        return {"source": source, "part": part, "checksums": _checksums(local)}

    def origin(self) -> str:
        """Where the main data comes from, for the report."""
        if self.published:
            return "The frames are the SCAN set of Torres et al., J. Phys. Chem. B 125, 10772 (2021)."
        if self.settings.data:
            return f"The frames were read from {', '.join(self.settings.data)}."
        sampling = self.settings.sampling
        return (
            f"The frames are snapshots of TTM3-F water {sampling.spacing_fs} fs apart, with O-H lengths widened to a "
            f"spread of {sampling.bond_spread_angstrom:g} Å, labelled by {self.settings.labeller.described()}."
        )

    def sample_cost(self, name: str) -> costs.Cost:
        run = self.run(name)
        steps = run["frames"] * run["every"] + 1000 * run["equilibration_ps"] / run["timestep_fs"]
        return costs.force_calls(steps, "ttm3f", "single", run["molecules"])

    def label_cost(self, run: str) -> costs.Cost:
        frames = min(self.settings.block_frames, self.run(run)["frames"])
        return costs.Cost(frames * 0.2, 1000) if self.labeller(run).is_ours else costs.Cost(frames * 3600, 8000)

    def fit_cost(self) -> costs.Cost:
        """For the paper's 18,000 frames, since the size of a user's data is known only once it is read."""
        training = self.settings.training
        steps = training.steps or {"fast": 40_000, "paper": 2_000_000}[training.recipe]
        return costs.Cost(600 + 0.04 * steps, 3000)


def _checksums(candidates: list[Any]) -> list[str]:
    """Of those that are paths of something."""
    return [ledger.checksum(path) for path in candidates if isinstance(path, str | Path) and Path(path).exists()]
