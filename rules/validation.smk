from waterorder.studies.validation.plan import chapter_cost, planned, segment_cost, segment_files
from waterorder.studies.validation.preflight import check_files

validation = or_exit(lambda: planned(settings, deep))
or_exit(lambda: check_files(deep, validation))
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
        **task(lambda w: validation.start(w.start)),
    script:
        "../workflow/scripts/validation_start.py"


rule validation_run:
    """One segment of one model's run. If the model breaks down, the job succeeds and records when and why."""
    input:
        start=lambda w: f"results/validation/start/{validation.start_name(w.run)}.nc",
        previous=lambda w: segment_files(validation, w.model, w.run)[: int(w.segment)][-1:],
        model=lambda w: [*filter(None, [validation.models[w.model].file])],
    output:
        samples="results/validation/runs/{model}/{run}/{segment}.nc",
    log:
        "logs/validation/runs/{model}/{run}/{segment}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: segment_cost(validation, w.model, w.run, w.segment)),
        **GPU,
    params:
        **task(lambda w: validation.segments(w.model, w.run)[int(w.segment)]),
    script:
        "../workflow/scripts/validation_run.py"


rule validation_chapter:
    """Each model's properties and verdicts, and the data size from which each property has converged."""
    input:
        **{
            f"{name}/{run}": segment_files(validation, name, run)
            for name in validation.models
            for run in validation.runs(name)
        },
        **{f"{name}.dp": model.file for name, model in validation.models.items() if model.file},
        **{name: deep.file_of(name, "fits") for names in validation.series.values() for name in names},
    output:
        chapter="results/chapters/validation.html",
    log:
        "logs/validation/chapter.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: chapter_cost(validation)),
    params:
        **task(validation),
    script:
        "../workflow/scripts/validation_chapter.py"
