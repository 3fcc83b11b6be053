import re

from waterorder.classify.grid import POOLED

CLASSIFIER_JOBS = settings.classify.jobs(TEMPERATURES)


def classifier_temperatures(wildcards):
    scopes = {cell.scope for cell in CLASSIFIER_JOBS[wildcards.cells]}
    return sorted(TEMPERATURES if POOLED in scopes else scopes, key=float)


def classifier_shards(wildcards):
    structures = sorted({"inherent"} | {cell.input for cell in CLASSIFIER_JOBS[wildcards.cells]})
    return {f"{s}_{t}": shards(s, t) for s in structures for t in classifier_temperatures(wildcards)}


def classifier_settings(wildcards):
    return {
        "temperatures": classifier_temperatures(wildcards),
        **settings.classify.job_settings(CLASSIFIER_JOBS[wildcards.cells]),
        "threshold": settings.label.threshold_angstrom2,
        "seed": settings.seed,
    }


def classifier_code(wildcards):
    model = CLASSIFIER_JOBS[wildcards.cells][0].model
    return code(
        "classify.py",
        without=[
            f"classify/{other}.py" for other in ("svm", "perceptron") if other != model.replace("network", "perceptron")
        ],
    )


def classifier_cost(wildcards):
    samples = sum(map(plan.samples, classifier_temperatures(wildcards)))
    return costs.Cost(*settings.classify.job_cost(CLASSIFIER_JOBS[wildcards.cells], samples))


def chapters(wildcards):
    """Those of the studies named as targets; for `all` or a file, of every study that the config sets up."""
    targets = set(map(str, workflow.dag_settings.targets))
    # A workflow that uses ours as a module may put a prefix on the rules' names.
    studies = {study for study in STUDY_CHAPTERS for target in targets if target.endswith(study)}
    if not studies or "all" in targets:
        studies |= set(STUDY_CHAPTERS) if DEEP_POTENTIAL_ENABLED else {"local_order"}
    wanted = dict.fromkeys(name for study, names in STUDY_CHAPTERS.items() if study in studies for name in names)
    return [f"results/chapters/{name}.html" for name in wanted]
