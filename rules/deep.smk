from waterorder.studies.data_size.plan import PUBLISHED_PARTS, DeepPlan, sampling_cost

deep = DeepPlan(settings.deep_potential, settings.seed)

# Whoever brings a trajectory and no training data has asked about local order alone.
DEEP_POTENTIAL_ENABLED = bool(settings.deep_potential.data or not (settings.trajectories or settings.states))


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
        **costs.resources(lambda w: sampling_cost(deep.sampling(w.run))),
        **GPU,
    params:
        **task(lambda w: deep.sampling(w.run)),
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
        **costs.resources(lambda w: deep.label_cost(w.run, len(range(*deep.labelling(w.run, w.block).frames)))),
    params:
        **task(lambda w: deep.labelling(w.run, w.block)),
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
        **task(lambda w: deep.download(w.part)),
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
        **task(lambda w: deep.gathering(w.data)),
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
        **task(lambda w: deep.fits[w.fit]),
    script:
        "../workflow/scripts/deep_fit.py"


rule deep_potential_chapter:
    """The data-size study's tables, figures and chapter of the report."""
    input:
        **{name: deep.file_of(name, "fits") for name in deep.fits},
        data=expand("results/deep/data/{data}.nc", data=["main", "control"] if deep.runs["control"] else ["main"]),
    output:
        chapter="results/chapters/deep_potential.html",
    log:
        "logs/deep/chapter.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.Cost(seconds=120, megabytes=1500)),
    params:
        **task(deep.study()),
    script:
        "../workflow/scripts/deep_chapter.py"
