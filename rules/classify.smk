rule classify:
    """Fit and score some cells of the classifier grid, under the honest split and the paper's."""
    input:
        unpack(classifier_shards),
    output:
        accuracies="results/classifiers/{cells}.nc",
    log:
        "logs/classify/{cells}.log",
    wildcard_constraints:
        cells="|".join(map(re.escape, order.classifiers)),
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: order.classify_cost(w.cells)),
    params:
        **task(lambda w: order.classify_task(w.cells)),
    script:
        "../workflow/scripts/classify.py"
