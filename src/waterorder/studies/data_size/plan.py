"""How the `deep_potential` section divides into jobs. It loads no array library."""

import math
from fractions import Fraction
from pathlib import Path
from typing import Any

from waterorder.core.provenance import seed_for
from waterorder.fitting import PAPER_FITTING
from waterorder.pipeline import costs, ledger
from waterorder.settings.deep_potential import PUBLISHED, DeepPotentialSettings, Labeller, ReadingSettings
from waterorder.studies.data_size.tasks import (
    DataSizeStudy,
    Download,
    Fit,
    Gathering,
    Labelling,
    Sampling,
    checksums_of,
)

PUBLISHED_PARTS = "abcdef"
CONTROLS = ("consecutive", "decorrelated")
CONTROL_DENSITY = 0.997  # g/cm³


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

    def snapshots(self, state: tuple[float, float], frames: int, seed: int, widened: bool = True) -> Sampling:
        """A run of decorrelated frames, at a temperature and a density. Path integrals need no widening."""
        sampling = self.settings.sampling
        beads, spreads = (
            sampling.beads if widened else 1,
            (sampling.bond_spread_angstrom, sampling.angle_spread_degrees),
        )
        own = {"beads": beads, "spreads": spreads if widened and beads == 1 else (0, 0)}
        return self._run(state, frames=frames, timestep_fs=1, every=sampling.spacing_fs, seed=seed, **own)

    def control(self, frames: int, every: int, seed: int) -> Sampling:
        """A run at the control's state, with a frame after every so many steps of 0.5 fs."""
        state = self.settings.control.temperature_k, CONTROL_DENSITY
        return self._run(state, frames=frames, timestep_fs=0.5, every=every, spreads=(0, 0), seed=seed)

    def _run(self, state: tuple[float, float], **particular: Any) -> Sampling:
        shared = self.settings.sampling.model_dump(include={"molecules", "equilibration_ps"})
        return Sampling(temperature_k=state[0], density_g_cm3=state[1], **shared, **particular)

    def _states(self) -> dict[str, Sampling]:
        sampling = self.settings.sampling
        states = {"T{:.10g}_rho{:.10g}".format(*state): state for state in sampling.states}
        return {
            name: self.snapshots(state, sampling.frames_per_state, seed_for(self.seed, "sample", name))
            for name, state in states.items()
        }

    def _controls(self) -> dict[str, Sampling]:
        control = self.settings.control
        return {
            name: self.control(control.frames, every, seed_for(self.seed, "sample", name))
            for name, every in zip(CONTROLS, (1, 2 * control.spacing_fs), strict=True)
            if control.frames
        }

    def _fits(self) -> dict[str, Fit]:
        study = self.settings.study
        fits: dict[str, dict[str, Any]] = {"full": {"kind": "fixed"}}
        for fraction in sorted(study.fractions):
            percent = f"{100 * fraction:.10g}"
            fits[f"scaled_{percent}"] = {"kind": "scaled", "fraction": fraction, "fitting": scaled_fitting(fraction)}
            if fraction < 1:
                fits[f"fixed_{percent}"] = {"kind": "fixed", "fraction": fraction}
        for fold in range(study.folds):
            fits[f"fold_{fold + 1}"] = {"kind": "fold", "share": 1 / study.folds, "fold": fold}
        fits |= {name: {"kind": name} for name in self.runs["control"]}
        fits |= {
            f"{name}_seed{repeat}": fit | {"seed": seed_for(self.seed, "fit", repeat), "repeat": repeat}
            for name, fit in fits.items()
            for repeat in range(2, self.settings.seeds + 1)
            if fit["kind"] == "fixed"
        }
        whole = {"fraction": 1.0, "share": study.test_share, "fold": 0, "seed": seed_for(self.seed, "fit")}
        return {name: Fit.model_validate(dict(self.settings.training) | whole | own) for name, own in fits.items()}

    def file_of(self, fit: str, folder: str) -> str:
        """A fit's file among the "models" or the "fits". Identical trainings share that of the first, unless they
        have their own already."""
        first = next(name for name, other in self.fits.items() if other.same_as(self.fits[fit]))
        name = fit if Path(f"results/deep/fits/{fit}.nc").exists() else first
        return f"results/deep/{folder}/{name}.{'dp' if folder == 'models' else 'nc'}"

    def data_of(self, name: str) -> str:
        """Of a run or a fit."""
        return "control" if name in CONTROLS else "main"

    def labeller(self, name: str) -> Labeller:
        """Of a run or a fit."""
        return self.settings.control.labeller if name in CONTROLS else self.settings.labeller

    def sampling(self, run: str) -> Sampling:
        return self.runs[self.data_of(run)][run]

    def labelling(self, run: str, block: str) -> Labelling:
        labeller, start = self.labeller(run), int(block) * self.settings.block_frames
        stop = min(start + self.settings.block_frames, self.sampling(run).frames)
        return Labelling(name=run, frames=(start, stop), labeller=labeller, checksums=checksums_of(labeller))

    def parts(self, data: str) -> list[str]:
        """The results that a data set is gathered from."""
        if data == "main" and self.published:
            return [f"results/deep/published/{part}.nc" for part in PUBLISHED_PARTS]
        return [
            f"results/deep/labelled/{name}/{block:04d}.nc"
            for name, run in self.runs[data].items()
            for block in range(math.ceil(run.frames / self.settings.block_frames))
        ]

    def gathering(self, data: str) -> Gathering:
        if self.parts(data):
            return Gathering(paths=[], reading=ReadingSettings(), bad_frames=self.settings.bad_frames)
        paths, reading = self.settings.data or [], self.settings.reading
        # CP2K's forces and cells lie beside its positions.
        beside = [
            file
            for path in map(Path, paths)
            for other in ("-pos-", "-frc-")
            if other in path.name
            for file in sorted(path.parent.iterdir())
            if file.name.startswith(path.name.partition(other)[0]) and file.suffix in (path.suffix, ".cell")
        ]
        checksums = _checksums([*paths, *beside, reading.cell])
        return Gathering(paths=paths, reading=reading, bad_frames=self.settings.bad_frames, checksums=checksums)

    def download(self, part: str) -> Download:
        source = self.settings.published_source
        local = [Path(source, "data", "raw_data", part), Path(source, part)]
        return Download(source=source, part=part, checksums=_checksums(local))

    def study(self) -> DataSizeStudy:
        settings = self.settings
        return DataSizeStudy(
            fits=self.fits,
            study=settings.study,
            origin=self._origin(),
            control_labeller=settings.control.labeller,
        )

    def _origin(self) -> str:
        if self.published:
            return "The frames are the SCAN set of Torres et al., J. Phys. Chem. B 125, 10772 (2021)."
        if self.settings.data:
            return f"The frames were read from {', '.join(self.settings.data)}."
        sampling = self.settings.sampling
        widened = f"with O-H lengths widened to a spread of {sampling.bond_spread_angstrom:g} Å"
        quantum = f"each one bead of a path integral with {sampling.beads}" if sampling.beads > 1 else widened
        return (
            f"The frames are snapshots of TTM3-F water {sampling.spacing_fs} fs apart, {quantum}, labelled by "
            f"{self.settings.labeller.described()}."
        )

    def label_cost(self, name: str, frames: int) -> costs.Cost:
        return costs.Cost(frames * 0.2, 1000) if self.labeller(name).is_ours else costs.Cost(frames * 3600, 8000)

    def fit_cost(self) -> costs.Cost:
        """For the paper's 18,000 frames, since the size of a user's data is known only once it is read."""
        training = self.settings.training
        steps = training.steps or {"fast": 40_000, "paper": 2_000_000}[training.recipe]
        return costs.Cost(600 + 0.04 * steps, 3000)


def sampling_cost(*runs: Sampling) -> costs.Cost:
    steps = sum(2000 + run.frames * run.every + 1000 * run.equilibration_ps / run.timestep_fs for run in runs)
    return costs.force_calls(steps * runs[0].beads, "ttm3f", "single", runs[0].molecules)


def _checksums(candidates: list[Any]) -> list[str]:
    """Of those that are paths of something."""
    return [ledger.checksum(path) for path in candidates if isinstance(path, str | Path) and Path(path).exists()]
