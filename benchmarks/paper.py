"""The time of the local-order study's `paper` preset on two cores, projected from timed parts on one."""

from entry_points import measured, seconds  # isort: skip (it sets the threads, so it comes first)

from pathlib import Path

import numpy as np
from classifiers import problem

from waterorder import units
from waterorder.classify import network, svm
from waterorder.classify.evaluate import feature_names
from waterorder.descriptors import PAPER, compute
from waterorder.dynamics import Simulation, start_box
from waterorder.dynamics.integrators import NoseHooverChain
from waterorder.plan import Plan
from waterorder.potentials import classical
from waterorder.quench import quench
from waterorder.settings import load
from waterorder.settings.files import read_config

TIMED_SNAPSHOTS = 24  # per temperature, 100 fs apart

settings = load(read_config(Path(__file__).parents[1] / "config/paper.yaml"))
plan, md, rng = Plan(settings), settings.md, np.random.default_rng(0)
work = dict.fromkeys(("MD", "quenches", "quenches by the other minimiser", "descriptors"), 0.0)
low_density = {}  # samples of the rarer class
for name in settings.temperatures:
    positions, cell = start_box(md.molecules, md.density_g_cm3, float(name), rng)
    potential = classical.build(settings.potential, md.molecules, cell)
    simulation = Simulation(NoseHooverChain(0.5, units.BOLTZMANN * float(name), 100.0), potential, positions, cell)
    simulation.draw_velocities(float(name), rng)
    simulation.advance(1)
    for method in ("lbfgs", "cg"):
        quench(potential, positions, cell, method, max_evaluations=1)
    compute(positions[::3], positions.reshape(-1, 3, 3)[:, 1:], cell, PAPER)

    scale, chunks, minima, described = plan.runs[name][0] / TIMED_SNAPSHOTS, [], [], []
    steps = 1000 * (md.equilibration_ps + md.production_ps) / md.timestep_fs
    work["MD"] += seconds(chunks.extend, simulation.record(200 * TIMED_SNAPSHOTS, 200)) * steps / simulation.step
    frames = chunks[0]["coordinates"]
    relaxed = (quench(potential, frame, cell).coordinates.reshape(-1, 3, 3) for frame in frames)
    work["quenches"] += scale * seconds(minima.extend, relaxed)
    checked = (quench(potential, frame, cell, "cg") for frame in frames[::12])
    work["quenches by the other minimiser"] += settings.quench.check_snapshots / 2 * seconds(list, checked)
    values = (compute(atoms[:, 0], atoms[:, 1:], cell, PAPER) for atoms in minima)
    work["descriptors"] += 2 * scale * seconds(described.extend, values)
    low_density[name] = scale * sum(np.sum(frame["lsi"] > settings.label.threshold_angstrom2) for frame in described)

measured(1)
md_job, quench_job, describe_job = (job - python for _, python, _, job in measured(1)[:3])
segments, blocks = len(plan.segments("equilibration") + plan.segments("production")), len(plan.blocks("300"))
per_temperature = segments * md_job + (blocks + 1) * quench_job + (2 * blocks + 1) * describe_job
work["starting jobs, loading kernels, files"] = len(settings.temperatures) * per_temperature

print("| work | CPU minutes | share |\n|---|---|---|")
for name, value in work.items():
    print(f"| {name} | {value / 60:.1f} | {value / sum(work.values()):.0%} |")
print(f"| **all, in minutes on two cores** | **{sum(work.values()) / 120:.0f}** | |\n", flush=True)

training, validation, test = problem(settings.classify.svm.training_samples)
grid = settings.classify.svm.model_dump(include={"c", "sigma"})
svm.search(*problem(200)[0], *problem(200)[1], **grid)
one_search = seconds(lambda: svm.search(*training, *validation, **grid).decision(test[0]))
searches = epoch = 0.0
for cells in settings.classify.jobs(settings.temperatures).values():
    cell, model = cells[0], settings.classify.job_settings(cells)["model"]
    if cell.model == "svm":
        searches += 2 * one_search
    elif cell.model == "network":
        recipe = {key: model[key] for key in ("layers", "activation", "learning_rate", "batch_size")}
        (x, y), *_ = problem(20_000, len(feature_names(cell)) * (2 if cell.window_fs else 1))

        def train(x=x, y=y, recipe=recipe):
            network.train(x, y, x[:2000], y[:2000], **recipe, max_epochs=2, patience=2, seed=0)

        train()
        balanced = 2 * sum(count for name, count in low_density.items() if cell.scope in ("pooled", name))
        epoch += seconds(train) / (2 * len(y)) * balanced * (0.6 + 0.9)  # the two splits' shares for training, at most
print("| default classifier cells, both splits | minutes on two cores |\n|---|---|")
print(f"| all SVM searches | {searches / 120:.1f} |")
print(f"| all networks, per 10 epochs | {10 * epoch / 120:.1f} |")
