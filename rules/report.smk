# The chapters that each target reports. A rule file included after this one may add its own.
STUDY_CHAPTERS = {"local_order": ["local_order"], "deep_potential": ["deep_potential"]}

LOCAL_ORDER_TABLES = [
    "accuracy",
    "equilibration",
    "free_energy",
    "lsi_peaks",
    "minimiser_agreement",
    "runs",
    "table2_inherent_accuracy",
    "table3_thermal_accuracy",
    "table4_populations",
    "table5_waiting_times",
]
LOCAL_ORDER_FIGURES = [
    "equilibration",
    "fig02_lsi_distribution",
    "fig03_order_parameters",
    "fig06_accuracy_by_temperature",
    "fig07_inherent_energy",
    "fig08_lsi_in_time",
    "fig09_time_averaging",
    "fig10_free_energy",
    "fig13_averaged_lsi",
]


rule local_order_chapter:
    """Fit the two-state model, and write the local-order study's tables, figures and chapter of the report."""
    input:
        **{f"{s}_{t}": shards(s, t) for s in ("thermal", "inherent") for t in TEMPERATURES},
        **{f"requenched_{t}": requenched(t) for t in TEMPERATURES},
        **{f"equilibration_{t}": equilibration(t) for t in TEMPERATURES},
        accuracies=expand("results/classifiers/{cells}.nc", cells=CLASSIFIER_JOBS),
    output:
        chapter="results/chapters/local_order.html",
        tables=expand("results/tables/{name}.csv", name=LOCAL_ORDER_TABLES),
        figures=expand("results/figures/{name}.png", name=LOCAL_ORDER_FIGURES),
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
            "threshold": settings.label.threshold_angstrom2,
            "gap_fs": settings.classify.gap_fs,
            "classify_block_fs": settings.classify.block_fs,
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
