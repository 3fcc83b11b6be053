from waterorder.studies.validation.active_learning.plan import TESTS, ActivePlan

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
        **costs.resources(lambda w: sampling_cost(*active.batch(w.batch).runs)),
        **GPU,
    params:
        **task(lambda w: active.batch(w.batch)),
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
        **costs.resources(lambda w: active.exploration_cost()),
        **GPU,
    params:
        **task(lambda w: active.exploration(int(w.number))),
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
        **costs.resources(lambda w: deep.label_cost(w.batch, active.count(w.batch))),
    params:
        **task(lambda w: active.labelling(w.batch)),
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
        **task(lambda w: active.training(w.member)),
    script:
        "../workflow/scripts/active_fit.py"


rule active_learning_chapter:
    """Compare active, random and correlated sampling at equal numbers of labels."""
    input:
        scores=["results/active/scores/{}_{}_{}.nc".format(*fit) for fit in active.study().fits],
        explorations=[f"results/active/frames/active_{n + 1}.nc" for n in range(settings.active_learning.rounds)],
    output:
        chapter="results/chapters/active_learning.html",
    log:
        "logs/active/chapter.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.Cost()),
    params:
        **task(active.study()),
    script:
        "../workflow/scripts/active_chapter.py"
