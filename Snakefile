from snakemake.utils import min_version

min_version("9.27")


configfile: workflow.source_path("config/config.yaml")


include: "rules/common.smk"
include: "rules/simulate.smk"
include: "rules/quench.smk"
include: "rules/describe.smk"
include: "rules/classify.smk"
include: "rules/order_parameter.smk"
include: "rules/report.smk"
include: "rules/deep.smk"
include: "rules/validation.smk"
include: "rules/active.smk"


rule all:
    """Every study that the config sets up."""
    default_target: True
    input:
        "results/report.html",
        chapters,


rule local_order:
    """Two kinds of local order: simulate, quench, describe, classify."""
    input:
        "results/report.html",
        chapters,


rule deep_potential:
    """How much data a deep potential needs: gather, train, sweep, cross-validate."""
    input:
        "results/report.html",
        chapters,


rule validation:
    """Whether a potential can be trusted: simulate, observe, judge, and mend by active learning."""
    input:
        "results/report.html",
        chapters,


guard_results()
