from pathlib import Path

from waterorder.pipeline.document import is_whole
from waterorder.settings.sampling import METHOD_NAMES

# The chapters that each target reports. A rule file included after this one may add its own.
STUDY_CHAPTERS = {"local_order": ["local_order"], "deep_potential": ["deep_potential"]}

LOCAL_ORDER_TABLES = [
    "accuracy",
    "bimodality",
    "calibration",
    "dwell_times",
    "equilibration",
    "feature_importance",
    "free_energy",
    "label_agreement",
    "lsi_peaks",
    "minimiser_agreement",
    "order_parameters",
    "runs",
    "table2_inherent_accuracy",
    "table3_thermal_accuracy",
    "table4_populations",
    "table5_waiting_times",
    "transfer",
]

# Which tables and figures a chapter has depends on its data, so the chapter itself records them.
if workflow.is_main_process:
    for chapter in Path("results/chapters").glob("*.html"):
        if not is_whole(chapter):
            chapter.unlink()


rule local_order_chapter:
    """Fit the two-state model, and write the local-order study's tables, figures and chapter of the report."""
    input:
        **{f"{s}_{t}": shards(s, t) for s in ("thermal", "inherent") for t in TEMPERATURES},
        **{
            f"{block}_{t}": [f"results/descriptors/inherent/T{t}/{block}.nc"]
            for t in TEMPERATURES
            for block in plan.checks(t)
        },
        **{f"equilibration_{t}": equilibration(t) for t in TEMPERATURES},
        accuracies=expand("results/classifiers/{cells}.nc", cells=CLASSIFIER_JOBS),
        predictions=expand("results/order_parameter/study/{model}.nc", model=order.models),
        transfer=expand("results/order_parameter/transfer/{model}.nc", model=order.transferred),
    output:
        chapter="results/chapters/local_order.html",
        tables=expand("results/tables/{name}.csv", name=LOCAL_ORDER_TABLES),
    log:
        "logs/local_order_chapter.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.descriptors(sum(map(plan.samples, TEMPERATURES)))),
    params:
        settings={
            "temperatures": sorted(TEMPERATURES, key=float),
            "potential": settings.potential,
            "supplied": bool(settings.trajectories),
            "minimiser": METHOD_NAMES[settings.quench.method],
            "checks": {block: check.name for t in TEMPERATURES for block, check in plan.checks(t).items()},
            "shipped_withheld": order.shipped_withheld,
            "transfer_runs": {name: list(run) for name, run in order.transfer_runs.items()},
            "transfer_equilibration_ps": settings.transfer.equilibration_ps,
            **order.shared_settings(),
            **settings.two_state.model_dump(mode="json"),
        },
        code=code("local_order_chapter.py"),
    script:
        "../workflow/scripts/local_order_chapter.py"


rule report:
    """Join the studies' chapters into one page."""
    input:
        chapters=chapters,
    output:
        page="results/report.html",
    log:
        "logs/report.log",
    # Its inputs follow the command line's targets, which a job on another node does not see.
    localrule: True
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.Cost()),
    params:
        code=code("report.py"),
    script:
        "../workflow/scripts/report.py"
