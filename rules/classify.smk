rule classify:
    """Fit and score some cells of the classifier grid, under the honest split and the paper's."""
    input:
        unpack(classifier_shards),
    output:
        accuracies="results/classifiers/{cells}.nc",
    log:
        "logs/classify/{cells}.log",
    wildcard_constraints:
        cells="|".join(map(re.escape, CLASSIFIER_JOBS)),
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(classifier_cost),
    params:
        settings=classifier_settings,
        code=classifier_code,
    script:
        "../workflow/scripts/classify.py"
