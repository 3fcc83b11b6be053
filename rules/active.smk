from waterorder.studies.data_size.plan import FORMAT_CODE
from waterorder.studies.local_order.plan import DEEP_CODE
from waterorder.studies.validation.plan import TESTS
from waterorder.studies.validation.plan import ActivePlan

active = ActivePlan(settings, deep)
if settings.active_learning.rounds:
    STUDY_CHAPTERS["validation"].append("active_learning")
    STUDY_CHAPTERS["deep_potential"].append("active_learning")


wildcard_constraints:
    batch=r"[a-z]+_\d+",
    number=r"\d+",
    member=r"\d+",


rule active_sample:
    """Frames chosen without a model: the first, the test sets, and a round of random or correlated sampling."""
    output:
        frames="results/active/frames/{batch}.nc",
    log:
        "logs/active/frames/{batch}.log",
    wildcard_constraints:
        batch=r"(initial|thermal|widened|random|correlated)_\d+",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: active.sample_cost(w.batch)),
        **GPU,
    params:
        settings=lambda w: active.sample_settings(w.batch),
        code=code("active_sample.py", without=(*DEEP_CODE, "ase_calculator.py")),
    script:
        "../workflow/scripts/active_sample.py"


rule active_explore:
    """The last round's committee runs in every state, and ranks the frames by its disagreement."""
    input:
        committee=lambda w: active.committee(int(w.number)),
    output:
        frames="results/active/frames/active_{number}.nc",
    log:
        "logs/active/frames/active_{number}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: active.explore_cost()),
        **GPU,
    params:
        settings=lambda w: active.explore_settings(int(w.number)),
        code=code("active_explore.py"),
    script:
        "../workflow/scripts/active_explore.py"


rule active_label:
    """Label one batch with the configured labeller."""
    input:
        frames="results/active/frames/{batch}.nc",
    output:
        labelled="results/active/labelled/{batch}.nc",
    log:
        "logs/active/label/{batch}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: active.label_cost(w.batch)),
    params:
        settings=lambda w: active.label_settings(w.batch),
        code=code("active_label.py", without=deep.unused_by_labeller("active")),
    script:
        "../workflow/scripts/active_label.py"


rule active_fit:
    """Train and score one model on all that its sampling has labelled up to a round."""
    input:
        **{test: f"results/active/labelled/{test}_0.nc" for test in TESTS},
        data=lambda w: active.data(w.batch),
    output:
        model="results/active/models/{batch}_{member}.dp",
        scores="results/active/scores/{batch}_{member}.nc",
    log:
        "logs/active/fit/{batch}_{member}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: deep.fit_cost()),
        **GPU,
    params:
        settings=lambda w: active.fit_settings(w.member),
        code=code("active_fit.py", without=FORMAT_CODE),
    script:
        "../workflow/scripts/active_fit.py"


rule active_learning_chapter:
    """Compare active, random and correlated sampling at equal numbers of labels."""
    input:
        scores=["results/active/scores/{}_{}_{}.nc".format(*fit) for fit in active.fits()],
        explorations=[f"results/active/frames/active_{n + 1}.nc" for n in range(settings.active_learning.rounds)],
    output:
        chapter="results/chapters/active_learning.html",
        tables=expand("results/tables/active_{name}.csv", name=["errors", "rounds"]),
        figure="results/figures/active_errors.png",
    log:
        "logs/active/chapter.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.Cost()),
    params:
        settings={
            "fits": [list(fit) for fit in active.fits()],
            "initial": settings.active_learning.initial,
            "labeller": settings.deep_potential.labeller.described(),
        },
        code=code("active_chapter.py"),
    script:
        "../workflow/scripts/active_chapter.py"
