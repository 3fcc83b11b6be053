"""The same work through Python, the command and the workflow, in CPU time on one core with warm caches."""

from kernels import cpu_seconds  # isort: skip (it sets the threads, so it comes first)

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

import waterorder
from waterorder.descriptors import PAPER

WARM_UP = 2000  # steps that a new box takes first
MD, INHERENT = "results/trajectories/T300/production_0000.nc", "results/inherent/T300/0000.nc"
LABELLED = Path(__file__).parents[1] / "tests/reference/formats/1/labelled.nc"  # 30 frames of 8 molecules
SHARD = "results/descriptors/thermal/T300/0000.nc"


def seconds(function, *arguments) -> float:
    start = cpu_seconds()
    function(*arguments)
    return cpu_seconds() - start


class Folder:
    """A workflow whose first MD job and first block hold so many snapshots of TTM3-F water at 300 K."""

    def __init__(self, path: Path, snapshots: int) -> None:
        self.path, md = path, {"equilibration_ps": 0, "segment_snapshots": snapshots}
        config = {
            "temperatures_k": [300],
            "block_snapshots": snapshots,
            "md": md | {"production_ps": 4, "timestep_fs": 0.5, "snapshot_spacing_fs": 25},
        }
        (path / "config.yaml").write_text(yaml.safe_dump(config))

    def command(self, words: str) -> float:
        line = ["waterorder", *words.split(), "--threads", "1"]
        return seconds(lambda: subprocess.run(line, cwd=self.path, check=True, capture_output=True))

    def job(self, target: str) -> float:
        """One job, less the time that Snakemake takes to start, which a run pays once."""
        return self.command(f"run {target} --force") - self.command(f"run {target} --dry-run")


def rows(path: Path, snapshots: int) -> list[tuple[str, float, float, float | None]]:
    folder, steps = Folder(path, snapshots), 50 * snapshots
    new_box = "--molecules 128 --density 1.001 --temperature 300"
    md = (
        seconds(
            lambda: waterorder.simulate(potential="ttm3f", molecules=128, density=1.001, temperature=300, steps=steps)
        ),
        folder.command(f"simulate --potential ttm3f {new_box} --steps {steps} -o md.nc"),
        folder.job(MD),
    )
    relaxing = (
        seconds(lambda: waterorder.quench(path / MD, threads=1)),
        folder.command(f"quench {MD} --potential ttm3f -o inherent.nc"),
        folder.job(INHERENT),
    )
    describing = (
        seconds(lambda: waterorder.describe(path / MD, PAPER, threads=1)),
        folder.command(f"describe {MD} --descriptors {','.join(PAPER)} -o shard.nc"),
        folder.job(SHARD),
    )
    observing = seconds(waterorder.observe, path / MD), folder.command(f"observe {MD} -o observed.nc"), None
    return [
        (f"MD, {WARM_UP + steps:,} steps", *md),
        (f"quench, {snapshots}", *relaxing),
        (f"describe, {snapshots}", *describing),
        (f"observe, {snapshots}", *observing),
    ]


def deep_rows(steps: int) -> list[tuple[str, float, float, float | None]]:
    with TemporaryDirectory() as temporary:
        folder, model = Folder(Path(temporary), 1), Path(temporary, "python.dp")
        section = {"data": str(LABELLED), "training": {"steps": steps}}
        (folder.path / "config.yaml").write_text(yaml.safe_dump({"deep_potential": section}))
        data = "results/deep/data/main.nc"
        folder.command(f"run {data}")
        training = (
            seconds(lambda: waterorder.train(LABELLED, test_share=0.1, steps=steps, probe=False, output=model)),
            folder.command(f"train {data} --test-share 0.1 --steps {steps} --no-probe -o model.dp"),
            folder.job("results/deep/models/full.dp"),
        )
        scoring = (
            seconds(waterorder.evaluate, model, LABELLED),
            folder.command(f"evaluate model.dp {data}"),
        )
        return [(f"train, {steps:,} steps", *training), ("evaluate that, 30", *scoring, None)]


def measured(snapshots: int) -> list[tuple[str, float, float, float | None]]:
    with TemporaryDirectory() as temporary:
        return rows(Path(temporary), snapshots)


if __name__ == "__main__":
    measured(1), deep_rows(10)  # these fill the caches
    print("| work, frames | Python (s) | command (s) | workflow job (s) |\n|---|---|---|---|")
    for name, *times in measured(1) + measured(100) + deep_rows(10) + deep_rows(3000):
        print(f"| {name} |", " | ".join("" if value is None else f"{value:.2f}" for value in times), "|")
