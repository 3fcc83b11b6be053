rule fit_trees:
    """Gradient-boosted trees on every descriptor of the thermal frames, and their predictions for held-out frames."""
    input:
        **{f"{s}_{name}": shards(s, name) for s in STRUCTURES for name in STATES},
    output:
        predictions="results/order_parameter/study/trees.nc",
    log:
        "logs/order_parameter/study/trees.log",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: order.trees_cost()),
    params:
        **task(order.trees_task()),
    script:
        "../workflow/scripts/fit_trees.py"


rule fit_graph:
    """Train the graph network. Its file is a model for `waterorder classify`."""
    input:
        **{key: unimported(files) for key, files in order.files("study").items()},
    output:
        model=MODEL,
    log:
        "logs/order_parameter/model.log",
    priority: 1  # the longest single job
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: order.graph_cost("study", training=True)),
    params:
        **task(order.graph_task()),
    script:
        "../workflow/scripts/fit_graph.py"


rule apply_graph:
    """A graph network's predictions for the study's held-out frames, or for the transfer runs."""
    input:
        unpack(lambda w: order.files(w.runs)),
        model=lambda w: [MODEL] if w.network == "graph" else [],
    output:
        predictions="results/order_parameter/{runs}/{network}.nc",
    log:
        "logs/order_parameter/{runs}/{network}.log",
    wildcard_constraints:
        runs="study|transfer",
        network="graph|shipped",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: order.graph_cost(w.runs, training=False)),
    params:
        **task(lambda w: order.predict_task(w.runs)),
    script:
        "../workflow/scripts/apply_graph.py"


rule transfer_simulate:
    """A run of another potential or size, which no model has seen."""
    input:
        previous=[],
        model=lambda w: plan.model_files(order.transfer_runs[w.run].potential),
    output:
        frames="results/transfer/{run}/thermal.nc",
        restart="results/transfer/{run}/restart.nc",
    log:
        "logs/transfer/{run}/simulate.log",
    wildcard_constraints:
        run="[^/]+",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: md_cost(order.transfer_md_task(w.run))),
        **GPU,
    params:
        **task(lambda w: order.transfer_md_task(w.run)),
    script:
        "../workflow/scripts/simulate.py"


rule transfer_quench:
    """Its labels, from its own potential."""
    input:
        snapshots=["results/transfer/{run}/thermal.nc"],
        model=lambda w: plan.model_files(order.transfer_runs[w.run].potential),
    output:
        inherent="results/transfer/{run}/inherent.nc",
    log:
        "logs/transfer/{run}/quench.log",
    wildcard_constraints:
        run="[^/]+",
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        **costs.resources(lambda w: order.transfer_quench_cost(w.run)),
        **GPU,
    params:
        **task(lambda w: order.transfer_quench_task(w.run)),
    script:
        "../workflow/scripts/quench.py"
