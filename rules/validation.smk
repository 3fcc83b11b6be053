from waterorder.studies.local_order.plan import DEEP_CODE
from waterorder.settings import BUILT_IN_POTENTIALS
from waterorder.studies.validation.plan import ValidationPlan

validation = or_exit(lambda: ValidationPlan(settings, deep))
STUDY_CHAPTERS["validation"] = ["validation"] if validation.models else []
STUDY_CHAPTERS["deep_potential"] += STUDY_CHAPTERS["validation"]


rule validation_start:
    """The box that every model starts from: ice Ih, or a liquid that TTM3-F has settled."""
    output:
        box="results/validation/start/{start}.nc",
    log:
        "logs/validation/start/{start}.log",
    wildcard_constraints:
        start=r"ice|T[0-9.]+",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.force_calls(6000, "ttm3f", "single", settings.validation.molecules)),
        **GPU,
    params:
        settings=lambda w: validation.start_settings(w.start),
        code=code("validation_start.py", without=("potentials/deep", "io/dp_model.py", "observables")),
    script:
        "../workflow/scripts/validation_start.py"


rule validation_run:
    """One segment of one model's run. If the model breaks down, the job succeeds and records when and why."""
    input:
        start=lambda w: f"results/validation/start/{settings.validation.start(w.run)}.nc",
        previous=lambda w: validation.segment_files(w.model, w.run)[: int(w.segment)][-1:],
        model=lambda w: [validation.models[w.model].source] if validation.models[w.model].made else [],
    output:
        samples="results/validation/runs/{model}/{run}/{segment}.nc",
    log:
        "logs/validation/runs/{model}/{run}/{segment}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: validation.segment_cost(w.model, w.run, w.segment)),
        **GPU,
    params:
        settings=lambda w: validation.segment_settings(w.model, w.run, w.segment),
        code=lambda w: code("validation_run.py", without=DEEP_CODE if w.model in BUILT_IN_POTENTIALS else ()),
    script:
        "../workflow/scripts/validation_run.py"


rule validation_chapter:
    """Each model's properties and verdicts, and the data size from which each property has converged."""
    input:
        **{
            f"{name}/{run}": validation.segment_files(name, run)
            for name in validation.models
            for run in validation.runs(name)
        },
        **{name: f"results/deep/fits/{name}.nc" for names in validation.tested_series().values() for name in names},
    output:
        chapter="results/chapters/validation.html",
        tables=expand(
            "results/tables/validation_{name}.csv",
            name=["convergence", "curves", "properties", "stability", "verdicts"],
        ),
        figures=expand(
            "results/figures/validation_{name}.png", name=["density", "diffusion", "rdf", "rdf_error", "spectrum"]
        ),
    log:
        "logs/validation/chapter.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: validation.chapter_cost()),
    params:
        settings=validation.chapter_settings(),
        code=code("validation_chapter.py"),
    script:
        "../workflow/scripts/validation_chapter.py"
