from pathlib import Path

from waterorder.pipeline.document import is_whole
from waterorder.settings.sampling import METHOD_NAMES
from waterorder.studies.local_order.analysis.request import AnalysisTask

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
    "shares",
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


rule observe_state:
    """The density, g(r), diffusion and correlation in space of one state's thermal frames."""
    input:
        frames=lambda w: list(dict.fromkeys(plan.whole_run("thermal", state(w)).files)),
    output:
        properties="results/observed/{state}.nc",
    log:
        "logs/observe/{state}.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: costs.descriptors(plan.samples(state(w)))),
    params:
        **task(),
    script:
        "../workflow/scripts/local_order_observe.py"


rule local_order_chapter:
    """Analyse the local-order study, and write its tables, figures and chapter of the report."""
    input:
        **{f"{s}_{name}": shards(s, name) for s in STRUCTURES for name in STATES},
        **{f"{block}_{name}": check_shard(name, block) for name in STATES for block in plan.checks(name)},
        **{f"equilibration_{name}": equilibration(name) for name in STATES},
        **{f"observed_{name}": [f"results/observed/{STATES[name].folder}.nc"] for name in STATES},
        frames=plan.whole_run("thermal", next(iter(STATES))).files[:1],
        accuracies=expand("results/classifiers/{cells}.nc", cells=order.classifiers),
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
        **costs.resources(lambda w: costs.descriptors(sum(map(plan.samples, STATES)))),
    params:
        **task(
            AnalysisTask(
                states=STATES.values(),
                **order.shared_settings(),
                two_state=settings.two_state,
                minimiser=METHOD_NAMES[settings.quench.method],
                checks={block: check.name for name in STATES for block, check in plan.checks(name).items()},
                transfer_runs=order.transfer_runs,
                transfer_equilibration_ps=settings.transfer.equilibration_ps,
                shipped_withheld=order.shipped_withheld,
            )
        ),
    script:
        "../workflow/scripts/local_order_chapter.py"


rule report:
    """Join the studies' chapters into one page."""
    input:
        chapters=chapters,
    output:
        page="results/report.html",
        answers="results/answers.txt",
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
        **task(),
    script:
        "../workflow/scripts/report.py"
