from waterorder.studies.data_size.plan import FORMAT_CODE
from waterorder.studies.data_size.plan import PUBLISHED_PARTS
from waterorder.studies.data_size.plan import DeepPlan
from waterorder.studies.local_order.plan import DEEP_CODE

deep = DeepPlan(settings.deep_potential, settings.seed)

# Whoever brings a trajectory and no training data has asked about local order alone.
DEEP_POTENTIAL_ENABLED = bool(settings.deep_potential.data or not settings.trajectories)


rule deep_sample:
    """Snapshots of one state of TTM3-F water, with O-H bonds as wide as zero-point motion makes them."""
    output:
        frames="results/deep/sampled/{run}.nc",
    log:
        "logs/deep/sample/{run}.log",
    wildcard_constraints:
        run=r"[^/]+",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: deep.sample_cost(w.run)),
        **GPU,
    params:
        settings=lambda w: deep.run(w.run),
        code=code("deep_sample.py", without=(*DEEP_CODE, "ase_calculator.py")),
    script:
        "../workflow/scripts/deep_sample.py"


rule deep_label:
    """Energies, forces and virials for one block of snapshots."""
    input:
        frames="results/deep/sampled/{run}.nc",
    output:
        labelled="results/deep/labelled/{run}/{block}.nc",
    log:
        "logs/deep/label/{run}/{block}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: deep.label_cost(w.run)),
    params:
        settings=lambda w: deep.label_settings(w.run, w.block),
        code=lambda w: code("deep_label.py", without=deep.unused_by_labeller(w.run)),
    script:
        "../workflow/scripts/deep_label.py"


rule deep_download:
    """One state of the second paper's SCAN set, with its checksums verified."""
    output:
        labelled="results/deep/published/{part}.nc",
    log:
        "logs/deep/download/{part}.log",
    wildcard_constraints:
        part=f"[{PUBLISHED_PARTS}]",
    # Compute nodes often have no network.
    localrule: True
    conda:
        "../envs/environment.yaml"
    threads: 1
    params:
        settings=lambda w: deep.download_settings(w.part),
        code=code("deep_download.py", without=FORMAT_CODE),
    script:
        "../workflow/scripts/deep_download.py"


rule deep_data:
    """Read a data set once, whatever its format, and check every frame."""
    input:
        parts=lambda w: deep.parts(w.data),
    output:
        data="results/deep/data/{data}.nc",
    log:
        "logs/deep/data/{data}.log",
    wildcard_constraints:
        data="main|control",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.Cost(seconds=300, megabytes=2000)),
    params:
        settings=lambda w: deep.gather_settings(w.data),
        code=code("deep_data.py", without=("stages/train.py", "fitting/scoring.py", "fitting/recipe.py")),
    script:
        "../workflow/scripts/deep_data.py"


rule deep_fit:
    """Train and score one model of the sweep, the folds or the control. An interrupted job resumes."""
    input:
        data=lambda w: f"results/deep/data/{deep.data_of(w.fit)}.nc",
    output:
        model="results/deep/models/{fit}.dp",
        scores="results/deep/fits/{fit}.nc",
    log:
        "logs/deep/fit/{fit}.log",
    wildcard_constraints:
        fit="|".join(deep.fits).replace(".", r"\."),
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: deep.fit_cost()),
        **GPU,
    params:
        settings=lambda w: deep.fits[w.fit],
        code=code("deep_fit.py", without=(*FORMAT_CODE, "fitting/checks.py")),
    script:
        "../workflow/scripts/deep_fit.py"


rule deep_potential_chapter:
    """The data-size study's tables, figures and chapter of the report."""
    input:
        fits=expand("results/deep/fits/{fit}.nc", fit=deep.fits),
        data=expand("results/deep/data/{data}.nc", data=["main", "control"] if deep.runs["control"] else ["main"]),
    output:
        chapter="results/chapters/deep_potential.html",
        tables=expand("results/tables/deep_{name}.csv", name=["control", "data", "folds", "frames_needed", "sweep"]),
        figures=expand("results/figures/deep_{name}.png", name=["errors_by_size", "learning_curves", "parity"]),
    log:
        "logs/deep/chapter.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.Cost(seconds=120, megabytes=1500)),
    params:
        settings={
            "origin": deep.origin(),
            "recipe": settings.deep_potential.training.recipe,
            "control_labeller": settings.deep_potential.control.labeller.described(),
            "targets": {
                "force": settings.deep_potential.study.target_force_mev_per_angstrom,
                "energy": settings.deep_potential.study.target_energy_mev_per_atom,
            },
        },
        code=code("deep_chapter.py", without=FORMAT_CODE),
    script:
        "../workflow/scripts/deep_chapter.py"
